"""A teacher as a Gymnasium wrapper."""

import warnings
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium import spaces

from maskteach.envs.actions import bounded_actions
from maskteach.envs.odometer import RESET
from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env
from maskteach.teaching.batch import Options, TeacherBatch
from maskteach.teaching.types import LessonLike
from maskteach.teaching.widening import Widener
from maskteach.teaching.wrappers.monitors import log_ending

ENDED = "ended_by_lesson"
BEHIND = "something else has stepped or reset the env, so its teacher's masks lag behind the episode"


class TaughtEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Made by `teach`."""

    translates_masks = True

    def __init__(self, env: Env, lesson: LessonLike, options: Options, training: bool = True) -> None:
        super().__init__(env)
        self.batch = TeacherBatch(
            lesson, env.observation_space, bounded_actions(env), [env], options, training
        )
        self.teacher = self.batch.teachers[0]
        self.observation_space, self.action_space = self.batch.view.space, self.batch.action_space
        self.teacher.needs_mask = self.teacher.is_alone = True
        self.batch.widener = Widener() if training else None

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
        self._check_in_step()
        choices, reports = self.batch.take_actions(action)
        own_action = self.batch.env_actions(choices)[0]
        is_single = isinstance(self.env.action_space, spaces.Discrete)
        obs, reward, terminated, truncated, info = self.env.step(int(own_action) if is_single else own_action)
        info = info | reports[0] if reports else info
        shaping, ends, info = self.teacher.follow(
            choices[0].tolist(), obs, float(reward), terminated or truncated, info
        )
        if shaping:
            reward = float(reward) + shaping
        if ends and not terminated:
            episode = None if truncated else log_ending(info, self.env)
            terminated, info = True, info | {ENDED: True} | ({"episode": episode} if episode else {})
        self.batch.after_step([self.teacher] if terminated or truncated else [])
        return self.batch.view.one(obs, self.teacher), reward, terminated, truncated, info

    def action_masks(self) -> Array:
        self._check_in_step()
        mask: Array = self.batch.masks()[0]
        return mask

    def action_bounds(self) -> Array:
        """With `continuous`, the commands that the actions -1 and 1 stand for now, in two rows."""
        self._check_in_step()
        ends: Array = self.batch.allowed().ends[0, self.batch.driven].T
        return ends

    def _check_in_step(self) -> None:
        if (moves := self.teacher.moves_of_others()) >= RESET:
            self.teacher.abandon()
            raise MaskError(f"{BEHIND}; call reset() on the taught env, and give the other an env of its own")
        if moves:
            warnings.warn(f"{BEHIND}; step only the taught env", stacklevel=3)

    def set_lesson(self, lesson: LessonLike) -> None:
        self.batch.set_lesson(lesson)

    def call_teachers(self, method: str, *args: Any) -> Any:
        """Lets a callback reach the teachers through `env_method`, in whichever process they live."""
        return getattr(self.batch, method)(*args)
