"""One seat of a turn-taking game, as an env in which others make the moves between its own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from maskteach.agents.other_seat import GameEnv, OtherSeat, Wrap
from maskteach.agents.sides import Standings, tally_names
from maskteach.envs.batches import stack_steps
from maskteach.envs.protocols import Step, Steps
from maskteach.masks.layout import Array
from maskteach.masks.survey import KEY

MOST_LATER_MOVES = 1000
"""For so many moves the others play on after the seat is out, to see who wins."""


def mask_in(obs: Any, info: dict[str, Any]) -> Any:
    """The game's own mask, if it has one in a usual place."""
    return obs.get(KEY, info.get(KEY)) if isinstance(obs, dict) else info.get(KEY)


@dataclass(frozen=True)
class Turn:
    """What an opponent goes by."""

    seat: Any
    """The learner's."""
    agent: Any
    obs: Any
    info: dict[str, Any]
    is_first: bool
    """Whether it is that agent's first move in this game."""
    env: Any = None
    """That agent's own, with its wrappers."""

    @property
    def mask(self) -> Any:
        return mask_in(self.obs, self.info)


Opponent = Callable[[Sequence[Turn]], Sequence[Any]]
"""Gives an action for each turn. Those of all the games that it plays in come together."""


def at_random(turns: Sequence[Turn]) -> list[Any]:
    return [turn.env.unwrapped.draw(turn.seat.np_random) for turn in turns]


def named(info: dict[str, Any], agent: Any, agents: Sequence[Any]) -> dict[str, Any]:
    """An agent's info, with which one it is."""
    return {"agent": agent, "agent_index": agents.index(agent)} | info


class Seat(GameEnv):
    """A step runs from one of its moves to the next, and pays all the rewards that came to it between them.

    A seed picks the seat in turn among those that are taken, and without one it is drawn.
    """

    def __init__(self, game: Any) -> None:
        self.game, self.agents = game, list(game.possible_agents)
        self.observation_space = game.observation_space(self.agents[0])
        self.action_space = game.action_space(self.agents[0])
        self.render_mode = getattr(game, "render_mode", None)
        self.standings = Standings(game)
        self.random_moves: Opponent = at_random
        """Whoever teaches this seat puts moves here that keep to the lesson."""
        self.opponent: Opponent | None = None
        self.partner: Opponent | None = None
        """Without a partner the opponent makes those moves too, and without an opponent they are random."""
        self.wrap: Wrap | None = None
        self.wrap_opponent: Wrap | None = None
        """For an opponent that was trained with other wrappers."""
        self._others: dict[tuple[Any, Wrap | None], OtherSeat] = {}
        self._no_tallies = dict.fromkeys(tally_names(self.agents), 0)
        self.metadata = {
            "render_modes": game.metadata.get("render_modes", []),
            "render_fps": game.metadata.get("render_fps"),
            "has_time_limit": True,
            "seats": len(self.agents),
            "episode_metrics": dict.fromkeys(self._no_tallies, "sum"),
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.action_space.seed(seed)
        pick = self.np_random.integers(2**30) if seed is None else seed
        for _ in range(100):  # an opponent may end a game of cards before this seat has moved
            self._deal(int(pick), options)
            _wait_for_turns([self])
            if self._ending is None:
                return self._obs, self._info | self._no_tallies
        raise ValueError(f"a hundred games in a row ended before {self.agent} could move")

    def _deal(self, pick: int, options: dict[str, Any] | None) -> None:
        for other in self._others.values():
            other.leave()
        self._seed = int(self.np_random.integers(2**31))
        self.game.reset(seed=self._seed, options=options)
        seated = [agent for agent in self.agents if agent in self.game.agents]
        self.agent = seated[pick % len(seated)]
        self.standings.begin(seated)
        self._obs: Any = None
        self._info: dict[str, Any] = {}
        self._ending: tuple[bool, bool] | None = None
        """Once the seat is out: whether it is terminated, and whether truncated."""
        self._asked, self._paid, self._moves = set[Any](), 0.0, 0

    def step(self, action: Any) -> Step:
        return self._step_all([self], [action])[0]

    @staticmethod
    def batch_stepper(envs: Sequence["Seat"], threads: int = 1) -> Callable[[Array, Array], Steps]:
        """The opponents of all the games then choose their moves at once."""
        return lambda rows, actions: stack_steps(Seat._step_all([envs[row] for row in rows], actions))

    @staticmethod
    def _step_all(envs: Sequence["Seat"], actions: Array | Sequence[Any]) -> list[Step]:
        for env, action in zip(envs, actions, strict=True):
            env._move(action)
        _wait_for_turns(envs)
        return [env._result() for env in envs]

    def _move(self, action: Any) -> None:
        game = self.game
        game.step(int(action) if isinstance(self.action_space, gym.spaces.Discrete) else action)
        self._moves += 1
        self.standings.pay(game.rewards, [*self.standings.result.returns, *game.agents])

    def _is_out(self, agent: Any) -> bool:
        return bool(self.game.terminations.get(agent, True) or self.game.truncations.get(agent))

    def _next_turn(self) -> Turn | None:
        """That of another seat; None once it is its own, or the game is over."""
        game = self.game
        while True:
            if self._ending is None and self._is_out(self.agent):
                self._end(game.terminations.get(self.agent, True), game.truncations.get(self.agent))
            if self._ending and (self._moves > MOST_LATER_MOVES or all(map(self._is_out, game.agents))):
                return None
            agent = game.agent_selection
            if self._is_out(agent):
                game.step(None)
                continue
            obs, _, _, _, info = game.last()
            info = named(info, agent, self.agents)
            if agent == self.agent:
                self._obs, self._info = obs, info
                return None
            other = self._other(agent)
            other.attend(
                obs, self.standings.result.returns.get(agent, 0.0), info, self._seed + info["agent_index"]
            )
            if other.is_cut:
                if self._ending is None:
                    self._end(False, True)
                return None
            if other.moves:  # a wrapper moves by itself, or repeats a move
                self._move(other.moves.pop())
                continue
            assert other.sight is not None
            is_first = agent not in self._asked
            self._asked.add(agent)
            return Turn(self, agent, *other.sight, is_first, other.outer)

    def _end(self, terminated: Any, truncated: Any) -> None:
        """Takes the seat's last look. A game need show an agent nothing until it selects that agent."""
        game, obs = self.game, None
        self._ending = bool(terminated), bool(truncated)
        self._info = named(game.infos.get(self.agent, self._info), self.agent, self.agents)
        with suppress(Exception):
            obs = game.observe(self.agent)
        if obs is None:
            while game.agents and game.agent_selection != self.agent and self._is_out(game.agent_selection):
                game.step(None)
            if game.agents and game.agent_selection == self.agent:
                obs = game.observe(self.agent)
        if obs is not None:
            self._obs = obs

    def _is_partner(self, agent: Any) -> bool:
        return self.partner is not None and agent in self.standings.side_of(self.agent)

    def _other(self, agent: Any) -> OtherSeat:
        wrap = self.wrap if self._is_partner(agent) else self.wrap_opponent or self.wrap
        if (agent, wrap) not in self._others:
            self._others[agent, wrap] = OtherSeat(self, agent, wrap)
        return self._others[agent, wrap]

    def _mover(self, agent: Any) -> Opponent:
        return (self.partner if self._is_partner(agent) else self.opponent) or self.random_moves

    def tallies(self) -> dict[str, int]:
        """The seat's win, draw or loss, as the game stands."""
        return self._no_tallies | {f"{self.standings.outcome(self.agent)}_as_{self.agent}": 1}

    def _result(self) -> Step:
        total = self.standings.result.returns[self.agent]
        tallies = self._no_tallies if self._ending is None else self.tallies()
        info = self._info | {"physics_steps": self._moves} | tallies
        reward, self._paid, self._moves = total - self._paid, total, 0
        terminated, truncated = self._ending or (False, False)
        return self._obs, reward, terminated, truncated, info

    def close(self) -> None:
        while self._others:
            _, other = self._others.popitem()
            other.leave()
            other.outer.close()
        self.game.close()


def _wait_for_turns(seats: Sequence[Seat]) -> None:
    while seats:
        turns: dict[Opponent, list[Turn]] = {}
        for seat in seats:
            turn = seat._next_turn()
            if turn is not None:
                turns.setdefault(seat._mover(turn.agent), []).append(turn)
        for mover, own in turns.items():
            for turn, action in zip(own, mover(own), strict=True):
                other = turn.env.unwrapped
                other.choose(action)
                if other.moves:
                    turn.seat._move(other.moves.pop())
        seats = [turn.seat for own in turns.values() for turn in own]
