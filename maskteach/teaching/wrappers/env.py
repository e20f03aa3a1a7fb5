"""A teacher as a Gymnasium wrapper."""

from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium import spaces

from maskteach.masks.layout import Array
from maskteach.masks.own import Env, OwnMask
from maskteach.teaching.batch import Options, TeacherBatch
from maskteach.teaching.types import LessonLike

ENDED = "ended_by_lesson"


class TaughtEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Made by `teach`."""

    translates_masks = True

    def __init__(self, env: Env, lesson: LessonLike, options: Options, training: bool = True) -> None:
        super().__init__(env)
        self.batch = TeacherBatch(lesson, env.observation_space, env.action_space, 1, options, training)
        self.teacher = self.batch.teachers[0]
        self.observation_space, self.action_space = self.batch.view.space, self.batch.codec.space
        self.batch.attach([OwnMask(self.batch.codec.env_sizes, env)], needs_mask=True)

    @property
    def spec(self) -> None:  # type: ignore[override]
        """None, because a lesson is no constructor argument from which Gymnasium could make this again."""
        return None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self.teacher.begin(obs, info)
        return self.batch.view.one(obs, self.teacher), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        choices = self.batch.choices(action, 1)
        own_action = self.batch.env_actions(choices)[0]
        is_single = isinstance(self.env.action_space, spaces.Discrete)
        obs, reward, terminated, truncated, info = self.env.step(int(own_action) if is_single else own_action)
        shaping, ends, info = self.teacher.follow(
            choices[0].tolist(), obs, float(reward), terminated or truncated, info
        )
        if shaping:
            reward = float(reward) + shaping
        if ends and not terminated:
            terminated, info = True, info | {ENDED: True}
        return self.batch.view.one(obs, self.teacher), reward, terminated, truncated, info

    def action_masks(self) -> Array:
        mask: Array = self.batch.masks()[0]
        return mask

    def set_lesson(self, lesson: LessonLike) -> None:
        self.batch.set_lesson(lesson)

    def call_teachers(self, method: str, *args: Any) -> Any:
        """Lets a callback reach the teachers through `env_method`, in whichever process they live."""
        return getattr(self.batch, method)(*args)
