"""A trained model with its lesson and normaliser, which cannot act without them."""

import os
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from maskteach.agents.other_seat import Wrap
from maskteach.agents.seat import Opponent
from maskteach.envs.observations import flattened_parts
from maskteach.envs.protocols import metadata_of
from maskteach.envs.statistics import of_wrappers
from maskteach.envs.units import find_units
from maskteach.errors import RunError
from maskteach.lesson.loading import names_code
from maskteach.masks.forms import BOUNDS
from maskteach.masks.layout import Array
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env
from maskteach.rollout.acting import choose, has_memory
from maskteach.rollout.crowd import Crowd, set_opponent
from maskteach.rollout.play import Masks, Observations, repeated
from maskteach.runs.acting import BaseAgent, Inputs
from maskteach.runs.building import config_lesson, lesson_name, make_env, options_for, wrap_seat
from maskteach.runs.config import Config
from maskteach.runs.defaults import with_lesson
from maskteach.runs.folder import RunFolder
from maskteach.runs.model import load_weights, make_policy
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching import Purpose, Teachers, Teaching, written

DRAWS = 100


class Agent(BaseAgent):
    """Made by `maskteach.load`. It takes the env's own observations, and gives the env's own actions.

    Args:
        config: The run's.
        snapshot: The model. One without weights gives the untrained policy.
        source: What errors call the model.

    >>> from maskteach.runs.folder import TRAINED
    >>> agent = load(TRAINED)
    >>> env = agent.make_env()
    >>> obs, info = env.reset(seed=0)
    >>> agent.reset()
    >>> obs, reward, terminated, truncated, info = env.step(agent.act(obs, info))
    """

    def __init__(self, config: Config, snapshot: Snapshot, source: str = "the model") -> None:
        stage = snapshot.metadata.stage
        lesson = config_lesson(config, stage) if names_code(lesson_name(config, stage)) else snapshot.lesson
        options = replace(options_for(config, lesson), links=snapshot.metadata.links)
        with make_env(config) as env:
            batch = Teachers.of_envs([env], lesson, options, Purpose())
        super().__init__(config, batch, stage, batch.asks_env)
        self.policy = make_policy(config, batch)
        self.remembers, self._source = has_memory(self.policy), source
        self.update(snapshot)

    @classmethod
    def untrained(cls, config: Config, lesson: Teaching) -> "Agent":
        """An agent with a fresh policy, which follows the lesson alone."""
        return cls(config, Snapshot(Metadata(), written(lesson), {}))

    def update(self, snapshot: Snapshot) -> None:
        """Takes the weights and normaliser of a later snapshot of the same run."""
        self.snapshot, self.stage = snapshot, snapshot.metadata.stage
        self.take_statistics(of_wrappers(snapshot.normalizer))
        if snapshot.orders:
            self.order(**snapshot.orders)
        if snapshot.weights or snapshot.metadata.steps:
            load_weights(self.policy, snapshot, self._source)

    def make_env(self, render_mode: str | None = None) -> Env:
        """A new env like those that the agent was trained on. It is untaught: the agent has the teacher.

        Args:
            render_mode: As for `gymnasium.make`.
        """
        env = super().make_env(render_mode)
        if self.snapshot.opponent:
            if not {"seats", "team_size"} & env.metadata.keys():
                raise RunError(f"--against: {self.config.env} is no PettingZoo game; leave the flag out")
            set_opponent(env, *self._opponent)
        return env

    @cached_property
    def _opponent(self) -> tuple[Opponent | None, Wrap | None]:
        """`random`, a run's folder, or a lesson. Those draw their moves, or each seat would have only one game."""
        if (name := self.snapshot.opponent).lower() == "random":
            return None, None
        if os.path.isdir(name):
            other = load(
                name,
                allow_import=set(RunFolder.open(name).config(True).imports()) <= set(self.config.imports()),
            )
            if other.config.env != self.config.env:
                raise RunError(f"--against: {name} plays {other.config.env}, not {self.config.env}")
        else:
            config = with_lesson(self.config.changed({"show": (), "mirror": None}), name)
            other = Agent.untrained(config, config_lesson(config))
        crowd, act = Crowd(other.batch, other.remembers), partial(other.choose, deterministic=False)
        statistics = other.statistics if os.path.isdir(name) else self.statistics
        return partial(crowd.as_opponent, act), partial(
            wrap_seat, other.config, other.stage, lambda: statistics
        )

    @cached_property
    def inputs(self) -> Inputs:
        """What the run's env gives at a reset, read from a new one."""
        with self.make_env() as env:
            own, codec = OwnMask(self.batch.codec, env), self.batch.env_codec
            own.guesses = 0
            obs, info = env.reset(seed=0)
            own.read(obs, info)
            units = find_units(info[BOUNDS], codec, self.batch.is_exact, env) if BOUNDS in info else None
            found = Inputs(
                frozenset(own.seen),
                units,
                flattened_parts(env),
                metadata_of(env).get("sensed", 0),
            )
        return found

    def distribution(self, obs: Any, masks: Any) -> Any:
        """A PPO policy's distribution, for observations as a Player gives them."""
        policy: Any = self.policy
        with torch.no_grad():
            return policy.get_distribution(policy.obs_to_tensor(self.snapshot.normalize(obs))[0], masks)

    def chances(self, obs: Observations, masks: Masks, choices: Array) -> list[Array]:
        """PPO's are exact. Those of the other learners are counted in a hundred draws, for a batch of one."""
        if not isinstance(self.policy, MaskableActorCriticPolicy):
            drawn = self.choose(*repeated(obs, masks, DRAWS), deterministic=False).reshape(DRAWS, -1).round()
            pairs = zip(drawn.T.astype(int), self.batch.layout.sizes, strict=True)
            return [np.bincount(each, minlength=size)[None] / DRAWS for each, size in pairs]
        distribution = self.distribution(obs, masks)
        with torch.no_grad():
            if hasattr(distribution, "probabilities"):
                return [each.numpy() for each in distribution.probabilities(torch.as_tensor(choices))]
        parts = getattr(distribution, "distributions", None) or [distribution.distribution]
        return [part.probs.numpy() for part in parts]

    def choose(self, obs: Observations, masks: Masks, deterministic: bool = True) -> Array:
        """The policy's choices, shape (batch, dimension), for what the teacher shows it and allows."""
        return choose(self.policy, obs, masks, self.snapshot.normalize, deterministic)


def load(run: str | os.PathLike[str], *, which: str = "best", allow_import: bool = False) -> Agent:
    """The agent of a run folder. `maskteach.load` describes the arguments."""
    folder = RunFolder.open(run)
    return Agent(folder.config(allow_import), folder.snapshot(which), str(run))
