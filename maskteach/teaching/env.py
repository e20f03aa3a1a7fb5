"""A teacher as a Gymnasium wrapper."""

from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium import spaces

from maskteach.masks.layout import Array
from maskteach.masks.own import Env, OwnMask
from maskteach.teaching.group import Group, Options
from maskteach.teaching.rewards import BONUS, COST, FinalInfo

ENDED = "ended_by_lesson"


class TaughtEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Made by `teach`."""

    translates_masks = True

    def __init__(self, env: Env, lesson: Any, options: Options, training: bool = True) -> None:
        super().__init__(env)
        self.group = Group(lesson, env.observation_space, env.action_space, 1, options, training)
        self.teacher = self.group.teachers[0]
        self.observation_space, self.action_space = self.group.view.space, self.group.codec.space
        self._own = OwnMask(self.group.codec.env_sizes, env)
        self._return, self._is_shaped = 0.0, False

    @property
    def spec(self) -> None:  # type: ignore[override]
        """None, because a lesson is no constructor argument from which Gymnasium could make this again."""
        return None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._return, self._is_shaped = 0.0, False
        self.teacher.reset(obs, info)
        self.group.restrict(self.teacher, self._own.read(obs, info))
        return self.group.view.one(obs, self.teacher), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        choices = self.group.choices(action, 1)
        own_action = self.group.env_actions(choices)[0]
        is_single = isinstance(self.env.action_space, spaces.Discrete)
        obs, reward, terminated, truncated, info = self.env.step(int(own_action) if is_single else own_action)
        bonus, ends = self.teacher.step(choices[0].tolist(), obs, info)
        if not (terminated or truncated or ends):  # after the last step the env's mask may well be empty
            self.group.restrict(self.teacher, self._own.read(obs, info))
        self._return += float(reward)
        if bonus:
            reward, info = float(reward) + bonus, info | {BONUS: bonus}
        if cost := self.teacher.script.cost:
            reward, info = float(reward) - cost, info | {COST: cost}
        self._is_shaped |= bool(bonus or cost)
        if ends and not terminated:
            terminated, info = True, info | {ENDED: True}
        if self._is_shaped and (terminated or truncated):
            info = FinalInfo.of(info, self._return)
        return self.group.view.one(obs, self.teacher), reward, terminated, truncated, info

    def action_masks(self) -> Array:
        mask: Array = self.group.masks()[0]
        return mask

    def set_lesson(self, lesson: Any) -> None:
        self.group.set_lesson(lesson)

    def call_teachers(self, method: str, *args: Any) -> Any:
        """Lets a callback reach the group through `env_method`, in whichever process it lives."""
        return getattr(self.group, method)(*args)
