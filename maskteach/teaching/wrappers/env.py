"""A teacher as a Gymnasium wrapper."""

import warnings
from functools import partial
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from maskteach.envs.odometer import Motion, Odometer
from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers
from maskteach.teaching.options import Options, Purpose
from maskteach.teaching.practice import Start
from maskteach.teaching.step.path import FAILED, FINISHED
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.teachers import Teachers
from maskteach.teaching.types import LessonLike
from maskteach.teaching.wrappers.front import BEHIND, TaughtFront, ending_info
from maskteach.teaching.wrappers.monitors import log_ending
from maskteach.teaching.wrappers.shaping import RELABEL, keep_costs, relabel


class TaughtEnv(TaughtFront, gym.Wrapper[Any, Any, Any, Any]):
    """Made by `teach`."""

    translates_masks = True

    def __init__(self, env: Env, lesson: LessonLike, options: Options, training: bool) -> None:
        super().__init__(env)
        self.batch = Teachers.of_envs([env], lesson, options, Purpose(training, is_users=True))
        self.teacher, self._odometer = Teacher.of(self.batch, 0), Odometer(env)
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
        """Starts an episode of the env and of its teacher, and gives the policy's view."""
        if seed is not None:
            self.batch.seed(seed)
        start = None if options else self.batch.draw_start(0 if seed is None else None)
        obs, info = self.env.reset(seed=seed, options=start.options if start else options)
        return self._begin(obs, info, start)

    def _begin(
        self, obs: Any, info: dict[str, Any], start: Start | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._is_over, self._restarted = False, None
        self.batch.reset(self.batch.all, [obs], [info])
        if start:
            self.batch.place(0, start, info)
        self._odometer.look()
        return self.batch.observe_one(0, obs), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Takes the policy's choices, one for each dimension, and gives its view and the reward for training."""
        if self._is_over and self._autoresets:  # also where only the lesson or a time limit has ended it
            obs, info = self.reset()
            return obs, 0.0, False, False, info
        self._check_in_step()
        batch, (choices, reports) = self.batch, self._choices_for(action)
        obs, reward, terminated, truncated, info = self.env.step(
            batch.codec.as_taken(batch.to_env(batch.all, choices)[0])
        )
        was_reset = self._odometer.follow(self._is_over or terminated or truncated) == Motion.RESET
        if self._is_over and was_reset:
            obs, info = self._begin(obs, info)
            return obs, reward, terminated, truncated, info
        outcome = batch.step(
            batch.all,
            [obs],
            [float(reward)],
            [terminated or truncated],
            [info | reports[0] if reports else info],
        )
        [info], [[*_, added, ends]] = outcome.infos, outcome.table.tolist()
        self._allow_for_lookahead()
        if added:
            reward = float(reward) + added
            keep_costs(obs)
        if ends and not terminated:
            info = info | ending_info(ends, self.batch)
            episode = None if truncated else log_ending(info, self.env)
            terminated, truncated = ends == FAILED, truncated or ends == FINISHED
            info = info | ({"episode": episode} if episode else {})
        self._is_over = terminated or truncated
        self._restarted = (obs, info) if self._is_over and was_reset else None
        self._widen(outcome)
        return batch.observe_one(0, obs), reward, terminated, truncated, info

    def action_masks(self) -> Array:
        """One flag for each choice, dimension after dimension: True where it is allowed."""
        if self._is_over and (self._autoresets or not self._restarted):
            # Gymnasium's vector envs ask, and then reset in place of a step, so any action will do.
            final = None if self._autoresets else self.batch.final_mask(0)
            return np.ones(self.batch.layout.width, bool) if final is None else final
        self._check_in_step()
        mask: Array = self._masks()[0]
        self._allow_for_lookahead()
        return mask

    def action_bounds(self) -> Array:
        """With `continuous`, the commands that the actions -1 and 1 stand for now, in the shape (2, dimensions)."""
        self._check_in_step()
        ends: Array = self.batch.allowed(self.batch.all).ends[0, self.batch.driven].T
        return ends

    def _allow_for_lookahead(self) -> None:
        """Whoever makes a mask from the env may step it, which is no stranger's doing."""
        if self.batch.limits[0].asks_env:
            self._odometer.look()

    def _check_in_step(self) -> None:
        if self._restarted:
            self._begin(*self._restarted)
        motion = self._odometer.look()
        if motion and self.batch.can_lag(0):
            if motion >= Motion.STEP:
                self.batch.abandon(0)
                raise MaskError(
                    f"{BEHIND}; call reset() on the taught env, and give the other an env of its own"
                )
            warnings.warn(f"{BEHIND}; step only the taught env", stacklevel=3)
