"""A team that moves at once, as one env for each of its members. They can only be stepped together."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import create_empty_array, iterate

from maskteach.agents.seat import Opponent, Turn, mask_in, named
from maskteach.agents.sides import Standings
from maskteach.envs.batches import stack_steps
from maskteach.envs.protocols import ABSENT, WAITING, Step, Steps
from maskteach.envs.seeding import generators_in, reseed
from maskteach.errors import RunError
from maskteach.masks.actions import ActionCodec, is_discrete
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env

LARGEST_STATE = 4096
"""A shared state of more values is mostly a picture, which takes long to draw, and is left out of the info."""
Sight = tuple[Any, dict[str, Any]]


def members_of(env: Env) -> Sequence[Env]:
    """The whole team of a member; any other env alone."""
    return env.unwrapped.team.members if isinstance(env.unwrapped, Member) else [env]


def shared_state(game: Any) -> dict[str, Any]:
    space = getattr(game, "state_space", None)
    return {"state": game.state()} if space is not None and np.prod(space.shape or 1) <= LARGEST_STATE else {}


def is_waiting(turns: Any, agent: Any, obs: Any, info: dict[str, Any]) -> bool:
    """Whether an agent in the game has no move now: it is not observed, its mask is empty, or another has the turn."""
    if obs is None or (turns is not None and turns.agent_selection != agent):
        return True
    mask = mask_in(obs, info)
    if mask is None:
        return False
    parts = mask.values() if isinstance(mask, dict) else mask if isinstance(mask, tuple) else [mask]
    return not any(np.any(part) for part in parts)


def turns_in(game: Any) -> Any:
    """The AECEnv inside a game from PettingZoo's `turn_based_aec_to_parallel`; None for any other."""
    while game is not None and type(game).__name__ != "turn_based_aec_to_parallel_wrapper":
        game = vars(game).get("env")
    return None if game is None else game.aec_env


def idle_action(space: gym.Space[Any]) -> Any:
    """For a game that observes a waiting agent, and so may look for its action."""
    codec = ActionCodec(space) if is_discrete(space) else None
    return space.sample() if codec is None else codec.decode_one([0] * len(codec.sizes))


class Team:
    """All the agents of a game that move at once, whether they play together or not."""

    def __init__(self, game: Any) -> None:
        self.game, self.agents = game, list(game.possible_agents)
        self.members = [Member(self, agent) for agent in self.agents]
        self.standings = Standings(game)
        self.seen: dict[Any, Sight] = {}
        """The observation and info of each agent that is in the game now."""
        self.rng = np.random.default_rng()
        self.opponent: Opponent | None = None
        self.rivals: set[Any] = set()
        """In scoring, the agents of the other sides. The opponent moves them, if there is one."""
        self._turns = turns_in(game)
        self._observed: set[Any] = set()
        self._moved: set[Any] = set()
        self._owed: dict[Any, float] = {}

    def reset(self, seed: int | None, options: dict[str, Any] | None) -> None:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
            reseed(generators_in(self.game), seed)
        self.seen, self._moved, self._owed = {}, set(), {}
        self._see(*self.game.reset(seed=int(self.rng.integers(2**31)), options=options))
        self.standings.begin(self.seen)

    def _see(self, observations: dict[Any, Any], infos: dict[Any, Any]) -> dict[Any, Sight]:
        """For those who were in the game or are now. One that is not observed keeps what it saw last."""
        shared, present, seen = shared_state(self.game), set(self.game.agents), {}
        self._observed = {agent for agent in present if observations.get(agent) is not None}
        for member in self.members:
            agent = member.agent
            if agent not in present and agent not in self.seen:
                continue
            obs, info = observations.get(agent), named(shared | infos.get(agent, {}), agent, self.agents)
            waits = agent in present and is_waiting(self._turns, agent, obs, info)
            if obs is None:
                obs, earlier = self.seen.get(agent) or (member.blank, {})
                info = {key: value for key, value in earlier.items() if key != WAITING} | info
            seen[agent] = obs, (info | {WAITING: True} if waits else info)
        self.seen = {agent: seen[agent] for agent in self.game.agents}
        return seen

    def unplayed(self, actions: Container[Any]) -> list[Any]:
        """The agents in the game for which neither these actions nor the opponent has a move."""
        played = self.rivals if self.opponent else ()
        return [agent for agent in self.seen if agent not in actions and agent not in played]

    def _moves(self, actions: dict[Any, Any]) -> dict[Any, Any]:
        movers = [agent for agent, (_, info) in self.seen.items() if WAITING not in info]
        turns = [
            Turn(member, member.agent, *self.seen[member.agent], member.agent not in self._moved, member)
            for member in (self.members if self.opponent else ())
            if member.agent in self.rivals and member.agent in movers
        ]
        if self.opponent and turns:
            actions = actions | dict(zip((turn.agent for turn in turns), self.opponent(turns), strict=True))
        self._moved.update(movers)
        return {
            agent: idle_action(self.game.action_space(agent)) if WAITING in info else actions[agent]
            for agent, (_, info) in self.seen.items()
            if agent in self._observed
        }

    def step(self, actions: dict[Any, Any]) -> dict[Any, Step]:
        """A member that is absent has an episode that ends when it joins, or when the game does.

        One that waits gets its rewards when it has the turn again.
        """
        present = list(self.seen)
        observations, rewards, terminations, truncations, infos = self.game.step(self._moves(actions))
        self.standings.pay(rewards, present)
        seen, results = self._see(observations, infos), {}
        for member in self.members:
            agent = member.agent
            if agent in present:
                obs, info = seen[agent]
                is_cut = bool(truncations.get(agent))
                ends = bool(terminations.get(agent)) or (agent not in self.seen and not is_cut)
                info = info | {"physics_steps": int(agent == present[0])}
                reward = self._owed.pop(agent, 0.0) + float(rewards.get(agent, 0))
                if ends or is_cut:
                    info.pop(WAITING, None)
                elif WAITING in info or agent not in self._moved:
                    self._owed[agent], reward = reward, 0.0
                results[agent] = obs, reward, ends, is_cut, info
        for member in self.members:
            agent = member.agent
            if agent not in present:
                ends = agent in self.seen or not self.seen
                results[agent] = member.blank, 0.0, ends, False, {ABSENT: True, "physics_steps": 0}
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
        return self._step_all([self], np.array([action]))[0]

    @staticmethod
    def batch_stepper(envs: Sequence["Member"], threads: int = 1) -> Callable[[Array, Array], Steps]:
        """The rows of a step hold whole teams."""
        return lambda rows, actions: stack_steps(Member._step_all([envs[row] for row in rows], actions))

    @staticmethod
    def _step_all(envs: Sequence["Member"], actions: Array) -> list[Step]:
        moves: dict[Team, dict[Any, Any]] = {}
        for env, action in zip(envs, actions.tolist() if actions.ndim == 1 else actions, strict=True):
            moves.setdefault(env.team, {})[env.agent] = action
        if any(team.unplayed(given) for team, given in moves.items()):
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
