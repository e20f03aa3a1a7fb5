"""What every agent does, whatever runs its policy: its teacher follows the episode, and masks each action."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakSet

import numpy as np
from gymnasium.spaces import Discrete, flatdim

from maskteach.agents.seat import named
from maskteach.envs.batches import stack
from maskteach.envs.guard import Guard, post_guards
from maskteach.envs.observations import RAW_OBS, Part, flattened, with_raw_obs
from maskteach.envs.protocols import metadata_of
from maskteach.envs.statistics import Statistics, write_statistics
from maskteach.envs.units import Units
from maskteach.errors import MaskError
from maskteach.masks.finite import not_finite
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env
from maskteach.rollout.crowd import Crowd
from maskteach.rollout.play import Masks, Observations, Player, for_actor
from maskteach.rollout.team_play import make_player
from maskteach.runs.building import make_env
from maskteach.runs.config import Config
from maskteach.runs.crowds import TeamAgent
from maskteach.teaching import Teacher, Teachers, Teaching, declared


@dataclass(frozen=True)
class Inputs:
    """What the run's env gives at a reset, which an agent must know where it has no env."""

    mask_sources: frozenset[str]
    """Where the observation or info carries a mask, which a caller may then not leave out."""
    units: Units | None
    """Those of its bounds, if it gives any."""
    parts: Sequence[Part]
    """Of an observation that the run flattens by itself."""
    sensed: int = 0
    """How many of the observation's first values a real body can sense."""


class _Unsensed(dict[str, Any]):
    """The info of an onboard agent. Only signals on which no action depends can read what it lacks."""

    def __missing__(self, key: str) -> float:
        return 1.0


class BaseAgent:
    """It takes the env's own observations, and gives the env's own actions. It imports no torch."""

    remembers = False
    """Whether its policy has a state."""

    def __init__(self, config: Config, batch: Teachers, stage: int, needs_env: bool) -> None:
        self.config, self.batch, self.stage, self.needs_env = config, batch, stage, needs_env
        self._env: Env | None = None
        batch.use_env(None)
        batch.hold(batch.all, {})
        batch.is_overridden = True
        self._is_reset = self._has_acted = False
        self._game: Any = None
        self._guards: WeakSet[Guard] = WeakSet()
        """Those of the envs that it has made, which a user may step without handing them back."""
        self.statistics: Statistics = {}
        """Those of the config's wrappers."""
        self._played: Sequence[Env] = ()

    def choose(self, obs: Observations, masks: Masks, deterministic: bool = True) -> Array:
        """An actor for a Player."""
        raise NotImplementedError

    def chances(self, obs: Observations, masks: Masks, choices: Array) -> list[Array]:
        """For each of the policy's dimensions, the probabilities (batch, its size), after the earlier of these choices."""
        raise NotImplementedError

    @property
    def is_mixed(self) -> bool:
        """Whether it draws its actions unless it is told otherwise, as the config's `validation.sample` says."""
        return self.config.validation.sample

    @property
    def inputs(self) -> Inputs:
        raise NotImplementedError

    @property
    def servos(self) -> Mapping[str, Any]:
        """For a robot: its `joints` in the order of the action, their gains and targets, and the rate."""
        with self.make_env() as env:
            metadata = metadata_of(env)
        return metadata.get("servos", {})

    @property
    def mask_sources(self) -> frozenset[str]:
        """Where the observation or info of the run's env carries a mask."""
        return self.inputs.mask_sources

    def take_statistics(self, statistics: Statistics) -> None:
        """For the envs that it makes from now on, and those of its latest Player."""
        self.statistics = statistics
        for env in self._played:
            write_statistics(statistics, env)

    @property
    def lesson(self) -> Teaching:
        """The lesson that the model was trained under, its Python teacher, or None."""
        return self.batch.lesson

    @property
    def teacher(self) -> Teacher:
        """The teacher that follows the episode, to ask for its phase or for `explain()`."""
        return Teacher.of(self.batch, 0)

    def make_env(self, render_mode: str | None = None) -> Env:
        """A new env like those that the agent was trained on. It is untaught: the agent has the teacher.

        Args:
            render_mode: As for `gymnasium.make`.
        """
        write_statistics(self.statistics, env := make_env(self.config, render_mode, self.stage))
        self._guards.update(post_guards(env))
        Crowd(self.batch, self.remembers).join([env], self.choose)
        return env

    def reset(self, env: Env | None = None) -> None:
        """Call at the start of each episode.

        Args:
            env: The env, if its mask comes from `action_masks()`; or the game, if the lesson reads which agent it is.
                Where each action has `features`, it may have another number of choices than in training.
        """
        if declared(self.lesson).claims:
            raise MaskError(
                "this lesson's claims hold between agents, so they act together; use agent.team(env)"
            )
        self._game, env = (env, None) if hasattr(env, "agent_selection") else (None, env)
        self._env = self._env if env is None else env
        inputs = self.inputs
        if env is not None and self.batch.view.tables and env.action_space != self.batch.codec.env_space:
            self._resize(env)
        self.batch.use_env(self._env, inputs.mask_sources, inputs.units)
        if self.needs_env and not (self._env and self.batch.asks_env):
            raise MaskError(
                "this agent needs its env's action_masks(); call agent.reset(env) with an env that has it"
            )
        self._is_reset, self._has_acted = True, False

    def _resize(self, env: Env) -> None:
        resized, lesson = self.batch.for_env(env), declared(self.lesson)
        pairs = zip(lesson.actions, resized.layout.sizes, self.batch.layout.sizes, strict=True)
        fixed = [
            action.name for action, new, old in pairs if new != old and action.name not in lesson.features
        ]
        if fixed or self.batch.view.shows_obs:
            raise MaskError(
                f"this agent was trained on {self.batch.codec.env_space}, and the env has {env.action_space}; "
                "only a policy that has `features` for each action, and is not shown `obs`, takes other sizes"
            )
        self.batch = resized

    def probabilities(self) -> Array | list[Array]:
        """Those of all choices at the latest `act`: an array for a Discrete action, or else one for each of the lesson's actions."""
        if not self._has_acted:
            raise MaskError("these are the probabilities of the latest decision; call agent.act() first")
        tables = self.teacher.routed_tables([each[0] for each in self.chances(*self._latest)])
        return tables[0] if len(tables) == 1 and isinstance(self.batch.codec.env_space, Discrete) else tables

    def team(self, env: Any) -> TeamAgent:
        """What moves all the agents of one game: `team.act(observations, infos)` gives their actions.

        Args:
            env: A ParallelEnv of PettingZoo, with any number of agents.
        """
        return TeamAgent(Crowd(self.batch, self.remembers), self.choose, env)

    def order(self, /, **values: Any) -> None:
        """Sets orders, which hold until they are set again. One that has not been set is 0, or its first choice.

        Args:
            values: For each order, a number or the name of a choice; or a list of them, to follow in turn.
        """
        self.teacher.order(**values)

    def act(
        self, obs: Any, info: Mapping[str, Any], deterministic: bool | None = None, executed: Any = None
    ) -> Any:
        """The action for the latest observation and info. Call it once for each step.

        Args:
            obs: As the env gave it, neither normalised nor mirrored.
            info: What came with it.
            deterministic: Take the policy's typical action; else draw one. By default it draws only if `is_mixed`.
            executed: The action that the env was given, if not the one that the last call returned. The
                lesson's `last`, `since` and memory then go by it. It may be one that the lesson forbade.
        """
        if not self._is_reset:
            raise MaskError(
                "the agent's teacher follows the episode; call agent.reset() at the start of each"
            )
        is_flat = RAW_OBS in info or (isinstance(obs, np.ndarray) and obs.shape == self._flat_shape)
        if self.inputs.parts and not is_flat and self.batch.view.shows_obs:
            obs, info = flattened(self.inputs.parts, obs), with_raw_obs(obs, dict(info))
        if self.config.onboard and np.shape(obs) == (self.inputs.sensed,):
            obs = np.pad(obs, (0, self._unsensed), constant_values=1)
        if fault := not_finite(obs, "obs"):
            raise MaskError(f"{fault[1]}, so the agent cannot choose an allowed action")
        info = _Unsensed(info) if self.config.onboard else dict(info)
        if game := self._game:
            info = named(info, game.agent_selection, game.possible_agents)
        batch, rows = self.batch, self.batch.all
        if self._has_acted and executed is not None:
            batch.override(0, executed)
        if self._has_acted:
            batch.step(rows, [obs], None, [False], [info])
        else:
            batch.reset(rows, [obs], [info])
        seen, limits = for_actor(batch, rows, stack([obs]), self.remembers)
        is_typical = not self.is_mixed if deterministic is None else deterministic
        choices = batch.as_choices(self.choose(seen, limits, is_typical), 1)
        self._has_acted, self._latest = True, (seen, limits, choices)
        [action] = batch.to_env(rows, choices)
        for guard in self._guards:
            guard.permit = batch.permit(0, choices[0], action)
        return batch.codec.as_taken(action)

    @property
    def _unsensed(self) -> int:
        return flatdim(self.batch.view.space) - len(self.batch.view.names) - self.inputs.sensed

    @cached_property
    def _flat_shape(self) -> tuple[int]:
        return (sum(flatdim(space) for _, space in self.inputs.parts),)

    def player(self, envs: Sequence[Env], lesson: Teaching = None, training: bool = False) -> Player:
        """A Player that puts envs before the policy as its training did."""
        self._played = envs
        self.take_statistics(self.statistics)
        player = make_player(envs, lesson or self.lesson, self.batch.options, training)
        player.remembers, player.choose_again = self.remembers, self.choose
        player.batch.hold(player.batch.all, self.batch.orders[0].given or None)
        return player
