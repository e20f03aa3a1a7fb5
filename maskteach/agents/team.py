"""A team that moves at once, as one env for each of its members. They can only be stepped together."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import create_empty_array, iterate

from maskteach.agents.seat import named
from maskteach.envs.protocols import ABSENT, Step
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env

LARGEST_STATE = 4096
"""A shared state of more values is mostly a picture, which takes long to draw, and is left out of the info."""


def members_of(env: Env) -> Sequence[Env]:
    """The whole team of a member; any other env alone."""
    return env.unwrapped.team.members if isinstance(env.unwrapped, Member) else [env]


def shared_state(game: Any) -> dict[str, Any]:
    space = getattr(game, "state_space", None)
    return {"state": game.state()} if space is not None and np.prod(space.shape or 1) <= LARGEST_STATE else {}


class Team:
    def __init__(self, game: Any) -> None:
        self.game, self.agents = game, list(game.possible_agents)
        self.members = [Member(self, agent) for agent in self.agents]
        self.seen: dict[Any, tuple[Any, dict[str, Any]]] = {}
        """The observation and info of each agent that is in the game now."""
        self.rng = np.random.default_rng()

    def reset(self, seed: int | None, options: dict[str, Any] | None) -> None:
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self._see(*self.game.reset(seed=int(self.rng.integers(2**31)), options=options))

    def _see(
        self, observations: dict[Any, Any], infos: dict[Any, Any]
    ) -> dict[Any, tuple[Any, dict[str, Any]]]:
        shared = shared_state(self.game)
        seen = {
            agent: (obs, named(shared | infos.get(agent, {}), agent, self.agents))
            for agent, obs in observations.items()
        }
        self.seen = {agent: seen[agent] for agent in self.game.agents}
        return seen

    def step(self, actions: dict[Any, Any]) -> dict[Any, Step]:
        """A member that is absent has an episode that ends when it joins, or when the game does."""
        present = list(self.seen)
        observations, rewards, terminations, truncations, infos = self.game.step(
            {agent: actions[agent] for agent in present}
        )
        seen, results = self._see(observations, infos), {}
        for member in self.members:
            if (agent := member.agent) in present:
                obs, info = seen.get(agent) or (member.blank, {})
                is_cut = bool(truncations.get(agent))
                ends = bool(terminations.get(agent)) or (agent not in self.seen and not is_cut)
                info = info | {"physics_steps": int(agent == present[0])}
                results[agent] = obs, float(rewards.get(agent, 0)), ends, is_cut, info
            else:
                results[agent] = (
                    member.blank,
                    0.0,
                    agent in self.seen or not self.seen,
                    False,
                    {ABSENT: True, "physics_steps": 0},
                )
            member.is_over = results[agent][2] or results[agent][3]
        return results


class Member(gym.Env[Any, Any]):
    """While its agent is not in the game it sees zeros, its info says that it is absent, and its action is dropped."""

    def __init__(self, team: Team, agent: Any) -> None:
        self.team, self.agent, self.is_over, game = team, agent, False, team.game
        self.observation_space, self.action_space = game.observation_space(agent), game.action_space(agent)
        self.render_mode = getattr(game, "render_mode", None)
        self.metadata = {
            "render_modes": [],
            **game.metadata,
            "has_time_limit": True,
            "team_size": len(team.agents),
        }
        self.blank = next(
            iterate(
                gym.vector.utils.batch_space(self.observation_space),
                create_empty_array(self.observation_space),
            )
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """The first member's starts a new game, unless only its own part in this one has ended."""
        if self is self.team.members[0] and (seed is not None or not (self.is_over and self.team.seen)):
            self.team.reset(seed, options)
        self.is_over = False
        return self.team.seen.get(self.agent) or (self.blank, {ABSENT: True})

    def step(self, action: Any) -> Step:
        return self.step_many([self], np.array([action]))[0]

    @staticmethod
    def step_many(envs: Sequence["Member"], actions: Array) -> list[Step]:
        moves: dict[Team, dict[Any, Any]] = {}
        for env, action in zip(envs, actions.tolist() if actions.ndim == 1 else actions, strict=True):
            moves.setdefault(env.team, {})[env.agent] = action
        if any(team.seen.keys() - given.keys() for team, given in moves.items()):
            raise RunError(
                "a team's members move at once; step its PettingZoo env, with the actions of agent.team()"
            )
        results = {team: team.step(given) for team, given in moves.items()}
        return [results[env.team][env.agent] for env in envs]

    def render(self) -> Any:
        return self.team.game.render()

    def close(self) -> None:
        if self is self.team.members[0]:
            self.team.game.close()
