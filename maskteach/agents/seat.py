"""One seat of a turn-taking game, as an env in which opponents make the moves between its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from maskteach.envs.protocols import Step
from maskteach.masks.layout import Array
from maskteach.masks.survey import KEY

OUTCOMES = ("losses", "draws", "wins")


@dataclass(frozen=True)
class Turn:
    """What an opponent goes by."""

    seat: "Seat"
    agent: Any
    obs: Any
    info: dict[str, Any]
    is_first: bool
    """Whether it is that agent's first move in this game."""

    @property
    def mask(self) -> Any:
        """The game's own, if it has one."""
        return self.obs.get(KEY, self.info.get(KEY)) if isinstance(self.obs, dict) else self.info.get(KEY)


Opponent = Callable[[Sequence[Turn]], Sequence[Any]]
"""Gives an action for each turn. Those of all the games that it plays in come together."""


def at_random(turns: Sequence[Turn]) -> list[Any]:
    return [
        turn.seat.action_space.sample()
        if turn.mask is None
        else turn.seat.np_random.choice(np.flatnonzero(turn.mask))
        for turn in turns
    ]


def named(info: dict[str, Any], agent: Any, agents: Sequence[Any]) -> dict[str, Any]:
    """An agent's info, with which one it is."""
    return {"agent": agent, "agent_index": agents.index(agent)} | info


class Seat(gym.Env[Any, Any]):
    """A step runs from one of its moves to the next, and pays all the rewards that came to it between them.

    A seed picks the seat in turn, and without one it is drawn. A game is won by the one highest return.
    """

    def __init__(self, game: Any) -> None:
        self.game, self.agents = game, list(game.possible_agents)
        self.observation_space = game.observation_space(self.agents[0])
        self.action_space = game.action_space(self.agents[0])
        self.render_mode = getattr(game, "render_mode", None)
        self.opponent: Opponent = at_random
        self._tallies = [f"{outcome}_as_{agent}" for agent in self.agents for outcome in reversed(OUTCOMES)]
        self.metadata = {
            "render_modes": game.metadata.get("render_modes", []),
            "render_fps": game.metadata.get("render_fps"),
            "has_time_limit": True,
            "seats": len(self.agents),
            "episode_metrics": dict.fromkeys(self._tallies, "sum"),
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.action_space.seed(seed)
        self.agent = self.agents[
            (self.np_random.integers(2**30) if seed is None else seed) % len(self.agents)
        ]
        for _ in range(100):  # an opponent may end a game of cards before this seat has moved
            self.game.reset(seed=int(self.np_random.integers(2**31)), options=options)
            self._returns, self._moved, self._paid, self._moves = (
                dict.fromkeys(self.agents, 0.0),
                set[Any](),
                0.0,
                0,
            )
            _wait_for_turns([self])
            if not self._is_over:
                obs, _, _, _, info = self.game.last()
                return obs, named(info, self.agent, self.agents)
        raise ValueError(f"a hundred games in a row ended before {self.agent} could move")

    def step(self, action: Any) -> Step:
        return self.step_many([self], np.array([action]))[0]

    @staticmethod
    def step_many(envs: Sequence["Seat"], actions: Array) -> list[Step]:
        for env, action in zip(envs, actions, strict=True):
            env._move(action)
        _wait_for_turns(envs)
        return [env._result() for env in envs]

    def _move(self, action: Any) -> None:
        self._moved.add(self.game.agent_selection)
        self.game.step(int(action) if isinstance(self.action_space, gym.spaces.Discrete) else action)
        self._moves += 1
        for agent, reward in self.game.rewards.items():
            self._returns[agent] += float(reward)

    @property
    def _is_over(self) -> bool:
        return bool(self.game.terminations[self.agent] or self.game.truncations[self.agent])

    def _next_turn(self) -> Turn | None:
        """That of an opponent; None once it is its own, or it has no more."""
        game = self.game
        while not self._is_over and (agent := game.agent_selection) != self.agent:
            obs, _, terminated, truncated, info = game.last()
            if not (terminated or truncated):
                return Turn(self, agent, obs, named(info, agent, self.agents), agent not in self._moved)
            game.step(None)
        return None

    def _result(self) -> Step:
        game, agent, total = self.game, self.agent, self._returns[self.agent]
        info = named(game.infos[agent], agent, self.agents) | {"physics_steps": self._moves}
        if self._is_over:
            best = max((each for other, each in self._returns.items() if other != agent), default=0.0)
            outcome = f"{OUTCOMES[1 + (total > best) - (total < best)]}_as_{agent}"
            info |= {name: int(name == outcome) for name in self._tallies}
        reward, self._paid, self._moves = total - self._paid, total, 0
        return (
            game.observe(agent),
            reward,
            bool(game.terminations[agent]),
            bool(game.truncations[agent]),
            info,
        )

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()


def _wait_for_turns(seats: Sequence[Seat]) -> None:
    while turns := [turn for seat in seats if (turn := seat._next_turn())]:
        for opponent in dict.fromkeys(turn.seat.opponent for turn in turns):
            own = [turn for turn in turns if turn.seat.opponent is opponent]
            for turn, action in zip(own, opponent(own), strict=True):
                turn.seat._move(action)
        seats = [turn.seat for turn in turns]
