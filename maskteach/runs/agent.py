"""A trained model with its lesson and normaliser, which cannot act without them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from gymnasium.spaces import Discrete

from maskteach.errors import MaskError
from maskteach.lesson.loading import names_code
from maskteach.lesson.schema import Lesson
from maskteach.masks.finite import not_finite
from maskteach.masks.layout import Array
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env
from maskteach.rollout.acting import choose, has_memory
from maskteach.rollout.play import Player, for_actor
from maskteach.runs.building import config_lesson, lesson_name, make_env, options_for
from maskteach.runs.config import Config
from maskteach.runs.folder import RunFolder
from maskteach.runs.model import load_weights, make_policy
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching.batch import TeacherBatch
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.types import Teaching
from maskteach.teaching.view import stack


class Agent:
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
        self.config = config
        stage = snapshot.metadata.stage
        lesson = config_lesson(config, stage) if names_code(lesson_name(config, stage)) else snapshot.lesson
        self._options = replace(options_for(config, lesson), links=snapshot.metadata.links)
        with make_env(config) as env:
            self._batch = TeacherBatch(
                lesson, env.observation_space, env.action_space, [env], self._options, False
            )
        self._needs_env = bool(self.teacher.own_mask.methods or self.teacher.masker.reads_env)
        self._env: Env | None = None
        self.teacher.use_env(None)
        self._batch.supervise(strict=True, gives_tables=True)
        self.policy = make_policy(config, self._batch)
        self._last: Sequence[int] | None = None
        self._is_reset = False
        self._source = source
        self.update(snapshot)

    @classmethod
    def untrained(cls, config: Config, lesson: Teaching) -> "Agent":
        return cls(config, Snapshot(Metadata(), lesson if isinstance(lesson, Lesson) else None, {}))

    def update(self, snapshot: Snapshot) -> None:
        """Takes the weights and normaliser of a later snapshot of the same run."""
        self.snapshot = snapshot
        if snapshot.weights or snapshot.metadata.steps:
            load_weights(self.policy, snapshot, self._source)

    @property
    def lesson(self) -> Teaching:
        """The lesson that the model was trained under, its Python teacher, or None."""
        return self._batch.lesson

    @property
    def teacher(self) -> EnvTeacher:
        """The teacher that follows the episode, to ask for its phase or for `explain()`."""
        return self._batch.teachers[0]

    def make_env(self, render_mode: str | None = None) -> Env:
        """A new env like those that the agent was trained on. It is untaught: the agent has the teacher.

        Args:
            render_mode: As for `gymnasium.make`.
        """
        return make_env(self.config, render_mode, self.snapshot.metadata.stage)

    @cached_property
    def _mask_sources(self) -> set[str]:
        """Where the env's observation or info carries a mask, which a caller may then not leave out."""
        with self.make_env() as env:
            own = OwnMask(self._batch.codec.env_sizes, env)
            own.guesses = 0
            own.read(*env.reset(seed=0))
        return own.seen

    def reset(self, env: Env | None = None) -> None:
        """Call at the start of each episode.

        Args:
            env: The env, if its mask comes from `action_masks()`.
        """
        if env is not None and env is not self._env:
            self.teacher.use_env(env)
            self._env = env
        self.teacher.own_mask.seen |= self._mask_sources
        if self._needs_env and not (
            self.teacher.own_mask.methods or (self._env and self.teacher.masker.reads_env)
        ):
            raise MaskError(
                "this agent needs its env's action_masks(); call agent.reset(env) with an env that has it"
            )
        self._last, self._is_reset = None, True

    def act(self, obs: Any, info: Mapping[str, Any], deterministic: bool = True) -> Any:
        """The action for the latest observation and info. Call it once for each step.

        Args:
            obs: As the env gave it, neither normalised nor mirrored.
            info: What came with it.
            deterministic: Take the policy's typical action; else draw one.
        """
        if not self._is_reset:
            raise MaskError(
                "the agent's teacher follows the episode; call agent.reset() at the start of each"
            )
        if fault := not_finite(obs, "obs"):
            raise MaskError(f"{fault[1]}, so the agent cannot choose an allowed action")
        if self._last is None:
            self.teacher.begin(obs, info)
        else:
            self.teacher.follow(self._last, obs, 0.0, False, dict(info))
        batch = self._batch
        seen = batch.view.batch(stack([obs]), batch.teachers)
        actions = self.choose(*for_actor(batch, seen, batch.teachers, has_memory(self.policy)), deterministic)
        [self._last] = (choices := batch.choices(actions, 1)).tolist()
        [action] = batch.env_actions(choices)
        return int(action) if isinstance(batch.codec.env_space, Discrete) else action

    def distribution(self, obs: Any, masks: Array) -> Any:
        """A PPO policy's distribution, for observations as a Player gives them."""
        policy: Any = self.policy
        with torch.no_grad():
            return policy.get_distribution(policy.obs_to_tensor(self.snapshot.normalize(obs))[0], masks)

    def choose(self, obs: Any, masks: Any, deterministic: bool = True) -> Array:
        """An actor for a Player."""
        return choose(self.policy, obs, masks, self.snapshot.normalize, deterministic)

    def player(self, envs: Sequence[Env], lesson: Teaching = None, training: bool = False) -> Player:
        """A Player that puts envs before the policy as its training did."""
        player = Player(envs, lesson or self.lesson, self._options, training)
        player.remembers = has_memory(self.policy)
        return player


def load(run: str | os.PathLike[str], *, which: str = "best", allow_import: bool = False) -> Agent:
    """The agent of a run folder. Raises RunError. It unpickles nothing.

    Args:
        run: The folder that `maskteach train` wrote.
        which: "best" by validation, or "last".
        allow_import: Lets a run import the modules that its config names as `module:Name`.
    """
    folder = RunFolder.open(run)
    return Agent(folder.config(allow_import), folder.snapshot(which), str(run))
