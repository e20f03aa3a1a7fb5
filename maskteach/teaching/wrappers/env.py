"""A teacher as a Gymnasium wrapper."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.envs.odometer import Motion, Odometer
from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers
from maskteach.teaching.batch import Options, TeacherBatch
from maskteach.teaching.env_link import Use
from maskteach.teaching.types import LessonLike
from maskteach.teaching.wrappers.monitors import log_ending
from maskteach.teaching.wrappers.shaping import RELABEL, keep_costs, relabel

ENDED = "ended_by_lesson"
BEHIND = "something else has stepped or reset the env, or set its state, so its teacher's masks lag behind the episode"


class TaughtEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Made by `teach`."""

    translates_masks = True

    def __init__(self, env: Env, lesson: LessonLike, options: Options, use: Use) -> None:
        super().__init__(env)
        self.batch = TeacherBatch.beside([env], lesson, options, replace(use, is_alone=True))
        self.teacher, self._odometer = self.batch.teachers[0], Odometer(env)
        self.observation_space, self.action_space = self.batch.view.space, self.batch.action_space
        self._autoresets = any(isinstance(layer, gym.wrappers.Autoreset) for layer in layers(env))
        self._is_over = False
        self._restarted: tuple[Any, dict[str, Any]] | None = None
        """What a wrapper gave that ended an episode and began the next in one step."""
        if env.has_wrapper_attr(RELABEL):
            setattr(self, RELABEL, partial(relabel, self.batch, env.get_wrapper_attr(RELABEL)))

    @property
    def spec(self) -> None:  # type: ignore[override]
        """None, because a lesson is no constructor argument from which Gymnasium could make this again."""
        return None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self.batch.seed(seed)
        return self._begin(obs, info)

    def _begin(self, obs: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        self._is_over, self._restarted = False, None
        self.teacher.begin(obs, info)
        self._odometer.look()
        return self.batch.view.one(obs, self.teacher), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._is_over and self._autoresets:  # also where only the lesson or a time limit has ended it
            obs, info = self.reset()
            return obs, 0.0, False, False, info
        self._check_in_step()
        choices, reports = self.batch.take_actions(action)
        own_action = self.batch.env_actions(choices)[0]
        is_single = isinstance(self.env.action_space, spaces.Discrete)
        obs, reward, terminated, truncated, info = self.env.step(int(own_action) if is_single else own_action)
        was_reset = self._odometer.follow(self._is_over or terminated or truncated) == Motion.RESET
        if self._is_over and was_reset:
            obs, info = self._begin(obs, info)
            return obs, reward, terminated, truncated, info
        info = info | reports[0] if reports else info
        shaping, ends, info = self.teacher.follow(
            choices[0].tolist(),
            obs,
            float(reward),
            terminated or truncated,
            info,
            self.batch.gives_final_masks,
        )
        self._overlook()
        if shaping:
            reward = float(reward) + shaping
            keep_costs(obs)
        if ends and not terminated:
            episode = None if truncated else log_ending(info, self.env)
            terminated, info = True, info | {ENDED: True} | ({"episode": episode} if episode else {})
        self._is_over = terminated or truncated
        self._restarted = (obs, info) if self._is_over and was_reset else None
        self.batch.after_step([self.teacher] if self._is_over else [])
        return self.batch.view.one(obs, self.teacher), reward, terminated, truncated, info

    def action_masks(self) -> Array:
        if self._is_over and self._autoresets:  # the next action is not used
            return np.ones(self.batch.layout.width, bool)
        if (
            self._is_over and not self._restarted
        ):  # Gymnasium's vector envs ask, and then reset in place of a step
            return self.teacher.mask_after_end()
        self._check_in_step()
        mask: Array = self.batch.masks()[0]
        self._overlook()
        return mask

    def action_bounds(self) -> Array:
        """With `continuous`, the commands that the actions -1 and 1 stand for now, in two rows."""
        self._check_in_step()
        ends: Array = self.batch.allowed().ends[0, self.batch.driven].T
        return ends

    def _overlook(self) -> None:
        """Whoever makes a mask from the env may step it, to look ahead."""
        if self.teacher.asks_env:
            self._odometer.look()

    def _check_in_step(self) -> None:
        if self._restarted:
            self._begin(*self._restarted)
        motion = self._odometer.look() * self.teacher.can_lag
        if motion >= Motion.STEP:
            self.teacher.abandon()
            raise MaskError(f"{BEHIND}; call reset() on the taught env, and give the other an env of its own")
        if motion:
            warnings.warn(f"{BEHIND}; step only the taught env", stacklevel=3)

    def order(self, /, **values: Any) -> None:
        """Sets the lesson's orders, as `Teacher.order` does."""
        self.batch.order(values)

    def set_lesson(self, lesson: LessonLike) -> None:
        self.batch.set_lesson(lesson)

    def call_teachers(self, method: str | Callable[..., Any], *args: Any) -> Any:
        """Lets a callback reach the teachers through `env_method`, in whichever process they live."""
        return call(self.batch, method, *args)


def call(batch: TeacherBatch, method: str | Callable[..., Any], *args: Any) -> Any:
    """A method of the batch by its name, or a function of the batch."""
    return getattr(batch, method)(*args) if isinstance(method, str) else method(batch, *args)
