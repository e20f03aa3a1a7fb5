"""A trained model with its lesson and normaliser, which cannot act without them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.masks.own import Env, OwnMask
from maskteach.runs.building import config_lesson, lesson_name, make_env, options_for
from maskteach.runs.config import Config, names_code
from maskteach.runs.folder import RunFolder
from maskteach.runs.model import load_weights, make_policy
from maskteach.runs.snapshot import Facts, Snapshot
from maskteach.teaching.group import Group
from maskteach.teaching.play import Player
from maskteach.teaching.teacher import Teacher


class Agent:
    """Made by `maskteach.load`. It takes the env's own observations, and gives the env's own actions.

    >>> from maskteach.runs.folder import TRAINED
    >>> agent = load(TRAINED)
    >>> env = agent.make_env()
    >>> obs, info = env.reset(seed=0)
    >>> agent.reset()
    >>> obs, reward, terminated, truncated, info = env.step(agent.act(obs, info))
    """

    def __init__(self, config: Config, snapshot: Snapshot, source: str = "the model") -> None:
        """A snapshot without weights gives the untrained policy."""
        self.config = config
        stage = snapshot.facts.stage
        lesson = config_lesson(config, stage) if names_code(lesson_name(config, stage)) else snapshot.lesson
        self._options = replace(options_for(config, lesson), links=snapshot.facts.links)
        with make_env(config) as env:
            self._group = Group(lesson, env.observation_space, env.action_space, 1, self._options, False)
            self._own = OwnMask(self._group.codec.env_sizes)
            self._needs_env = env.has_wrapper_attr("action_masks")
        self._group.gives_tables = True
        self.policy = make_policy(config, self._group)
        self._last: Sequence[int] | None = None
        self._is_reset = False
        self._source = source
        self.update(snapshot)

    @classmethod
    def untrained(cls, config: Config, lesson: Any) -> "Agent":
        return cls(config, Snapshot(Facts(), lesson, {}))

    def update(self, snapshot: Snapshot) -> None:
        """Takes the weights and normaliser of a later snapshot of the same run."""
        self.snapshot = snapshot
        if snapshot.weights or snapshot.facts.steps:
            load_weights(self.policy, snapshot, self._source)

    @property
    def lesson(self) -> Any:
        return self._group.lesson

    @property
    def teacher(self) -> Teacher:
        return self._group.teachers[0]

    def make_env(self, render_mode: str | None = None) -> Env:
        """A new env like those that the agent was trained on. It is untaught: the agent has the teacher."""
        return make_env(self.config, render_mode, self.snapshot.facts.stage)

    @cached_property
    def _mask_sources(self) -> set[str]:
        """Where the env's observation or info carries a mask, which a caller may then not leave out."""
        with self.make_env() as env:
            own = OwnMask(self._group.codec.env_sizes, env)
            own.read(*env.reset(seed=0))
        return own.seen

    def reset(self, env: Env | None = None) -> None:
        """Call at the start of each episode. Pass the env if its mask comes from `action_masks()`."""
        if env is not None:
            self._own = OwnMask(self._group.codec.env_sizes, env)
        self._own.seen |= self._mask_sources
        if self._needs_env and not self._own.methods:
            raise MaskError(
                "this agent needs its env's action_masks(); call agent.reset(env) with an env that has it"
            )
        self._last, self._is_reset = None, True

    def act(self, obs: Any, info: Mapping[str, Any], deterministic: bool = True) -> Any:
        """The action for the latest observation and info. Call it once for each step."""
        if not self._is_reset:
            raise MaskError(
                "the agent's teacher follows the episode; call agent.reset() at the start of each"
            )
        if self._last is None:
            self.teacher.reset(obs, info)
        else:
            self.teacher.step(self._last, obs, info)
        self.teacher.restrict(self._own.read(obs, info))
        actions = self.choose(self._group.view.one(obs, self.teacher), self._group.masks(), deterministic)
        [self._last] = self._group.choices(actions, 1).tolist()
        return self._group.codec.decode_one(self.teacher.route(self._last))

    def distribution(self, obs: Any, masks: Array) -> Any:
        """The policy's distribution for observations as a Player gives them."""
        with torch.no_grad():
            tensor, _ = self.policy.obs_to_tensor(self.snapshot.normalize(obs))
            return self.policy.get_distribution(tensor, masks)

    def choose(self, obs: Any, masks: Array, deterministic: bool = True) -> Array:
        """An actor for a Player."""
        with torch.no_grad():
            tensor, _ = self.policy.obs_to_tensor(self.snapshot.normalize(obs))
            return np.asarray(self.policy._predict(tensor, deterministic, masks).numpy())

    def player(self, envs: Sequence[Env], lesson: Any = None, training: bool = False) -> Player:
        """A Player that puts envs before the policy as its training did."""
        return Player(envs, lesson or self.lesson, self._options, training)


def load(run: str | os.PathLike[str], *, which: str = "best", allow_import: bool = False) -> Agent:
    """The agent of a run folder. Raises RunError. It unpickles nothing.

    Args:
        which: "best" by validation, or "last".
        allow_import: Lets a run import the modules that its config names as `module:Name`.
    """
    folder = RunFolder.open(run)
    return Agent(folder.config(allow_import), folder.snapshot(which), str(run))
