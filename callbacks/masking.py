"""The callback that hands a teacher's masks to a learner."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakKeyDictionary

from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from maskteach.callbacks.claiming import lend_policy, store_settled
from maskteach.callbacks.first_observation import raw_observation
from maskteach.callbacks.marking import check_mark, mark, remind_later
from maskteach.callbacks.reporting import check_evaluation, check_order, log_teaching
from maskteach.envs.vec_stack import has_attr, place_for_teacher
from maskteach.errors import MaskError
from maskteach.lesson.widening import unwidened, widened
from maskteach.policy.buffers import fit_to_layout
from maskteach.policy.head import TaughtHead
from maskteach.sb3_private import last_observation, restart_episodes
from maskteach.teaching import (
    STEPS,
    LessonLike,
    Options,
    Setup,
    Tally,
    Teaching,
    as_lesson,
    is_auto,
    split,
)
from maskteach.teaching.wrappers.shaping import keep_infos
from maskteach.teaching.wrappers.vec_env import CALL, TaughtVecEnv, find_taught


@dataclass
class _Attachment:
    """Teachers that a callback put under a model's env for one `learn()`."""

    wrapper: TaughtVecEnv
    started: float
    last_obs: Any = None
    """The model's observation when they were taken out, if they can go on from there."""


REPORT_EVERY = 1024
_ATTACHMENTS: WeakKeyDictionary[BaseAlgorithm, _Attachment] = WeakKeyDictionary()


class ActionMaskCallback(BaseCallback):
    """Masks a learner's actions with a lesson, within the env's own mask.

    The learner is MaskablePPO, MaskableDQN or MaskableRecurrentPPO; on a guarded env from `teach`, any.

    It teaches the model's env for the length of one `learn()`, and only masks: it neither mirrors
    nor changes a space. On an env from `teach`, it uses the teachers that are there.

    Args:
        lesson: A shipped name, a path, a dict, a Lesson or a Python teacher; or a list of one lesson and
            Python teachers, whose masks all hold. None for the env's own mask alone.
        verbose: As for any SB3 callback.
        reward_scale: As for `teach`.

    >>> import gymnasium as gym, walker_env
    >>> model = MaskablePPO("MlpPolicy", gym.make("maskteach/Walker-v0"), n_steps=64)
    >>> model.learn(64, callback=ActionMaskCallback("walker")).num_timesteps
    64
    """

    def __init__(
        self, lesson: LessonLike = None, verbose: int = 0, *, reward_scale: Literal["auto"] | None = None
    ) -> None:
        super().__init__(verbose)
        self._scales_rewards = is_auto(reward_scale)
        self.lesson, self._python_teachers = split(lesson)
        self._active = self._attached = False
        self._pending: list[Teaching] = []
        self._physics_steps = self._decisions = 0

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson for all envs at once, from their next step on.

        Call it between `learn()` calls, or from a callback. If it is refused, the old lesson stays.

        Args:
            lesson: As for the callback itself, but no list: Python teachers beside the lesson stay.
        """
        lesson = as_lesson(lesson)
        if self._active:
            check_order(self.model.policy, self._call("setup_under", lesson)[0])
            self._call("set_lesson", lesson)
            self._mark(lesson)
        else:
            self._pending = [lesson]
        self.lesson = lesson

    def _call(self, method: str, *args: Any) -> list[Any]:
        return self.training_env.env_method(CALL, method, *args)

    def _init_callback(self) -> None:
        takes_masks = isinstance(self.model, MaskablePPO) or hasattr(self.model, "takes_masks")
        options = self._call("setup")[0].options if has_attr(self.training_env, CALL) else Options()
        self._is_guarded = options.continuous or options.on_forbidden == "replace"
        if not (takes_masks or self._is_guarded):
            raise MaskError(
                f"{type(self.model).__name__} ignores masks; use sb3_contrib.MaskablePPO, maskteach.MaskableDQN or "
                'maskteach.MaskableRecurrentPPO, or teach() the env with continuous=True or on_forbidden="replace"'
            )
        keep_infos(getattr(self.model, "replay_buffer", None))  # teachers in workers cannot reach it
        self._active = self._attached = False
        attachment = _ATTACHMENTS.get(self.model)
        if attachment is not None and attachment.started != self.model.start_time:
            _detach(self.model, attachment)  # an exception may have left it in
        if has_attr(self.training_env, CALL):
            self._adopt()
        else:
            self._attach(attachment)
        is_meant, self._pending = bool(self._pending), []
        try:
            setup: Setup = self._call("setup")[0]
            if isinstance(policy := self.model.policy, TaughtHead) and policy.settle_order(
                list(setup.ordered)
            ):
                self.model.policy_kwargs = self.model.policy_kwargs | {"ordered": policy.ordered}
            check_order(self.model.policy, setup)
            fit_to_layout(self.model, setup.layout)
            self._for_claims(lend_policy, self.model)
            if not is_meant:
                check_mark(self.model, self.lesson)
        except MaskError:
            self._on_training_end()
            raise
        self._call("supervise", True)
        self._call("take_tally")  # what came before this training
        self._reported = self.model.num_timesteps
        self._active = True
        self._mark(self.lesson)

    def _mark(self, lesson: Teaching) -> None:
        mark(self.model, lesson)

    def _for_claims(self, function: Callable[..., None], model: BaseAlgorithm | None) -> None:
        """A team's teachers are in this process, since they stand above its VecEnv."""
        if (taught := find_taught(self.training_env)[1]) is not None:
            function(taught, model)

    def _adopt(self) -> None:
        setup: Setup = self._call("setup")[0]
        present = setup.lesson
        if self._python_teachers and len(self._python_teachers) != len(setup.options.python_teachers):
            raise MaskError("this env is taught already; give the Python teachers to teach(), and none here")
        if self._scales_rewards and not setup.options.scales_rewards:
            raise MaskError("this env is taught already; give reward_scale to teach(), and none here")
        if self._pending or (present is None and self.lesson is not None):
            self._call("set_lesson", self.lesson)
        elif self.lesson is None or self.lesson == unwidened(present):
            self.lesson = present
        elif self.lesson != present:
            raise MaskError(
                "this env is already taught another lesson; use ActionMaskCallback(), or set_lesson()"
            )

    def _attach(self, attachment: _Attachment | None) -> None:
        model, outer = self.model, self.training_env
        holder, base = place_for_teacher(outer)
        wrapper = TaughtVecEnv(
            base,
            self.lesson,
            Options(python_teachers=self._python_teachers, scales_rewards=self._scales_rewards),
            training=True,
        )
        if not wrapper.batch.view.is_own:
            raise MaskError(
                "the policy has to see this lesson's `orders`, `roles_when`, `toward`, `features` or `prefer`, and a "
                "callback cannot change the observation; build the model on maskteach.teach(env, lesson), and use ActionMaskCallback()"
            )
        if not wrapper.batch.codec.is_plain:
            raise MaskError(
                f"SB3 cannot mask {base.action_space} as this lesson needs, and a callback cannot change it; "
                "build the model on maskteach.teach(env, lesson), which adapts it"
            )
        goes_on = (
            attachment
            and attachment.last_obs is last_observation(model)
            and attachment.wrapper.batch.layout == wrapper.batch.layout
            and attachment.wrapper.batch.options == wrapper.batch.options
            and not attachment.wrapper.behind()
        )
        if attachment and goes_on and attachment.wrapper.venv is base:
            wrapper = attachment.wrapper
            wrapper.guard(True)
            if wrapper.batch.lesson != self.lesson:
                wrapper.set_lesson(self.lesson)
        elif (
            model.num_timesteps == 0
            and not wrapper.needs_reset
            and (first := raw_observation(model)) is not None
        ):
            wrapper.begin(first)
        if holder is None:
            model.env = wrapper
        else:
            holder.venv = wrapper
        wrapper.share_lesson()
        _ATTACHMENTS[model] = _Attachment(wrapper, model.start_time)
        self._attached = True
        if not wrapper.has_begun:
            restart_episodes(model)

    def _on_training_start(self) -> None:
        try:
            if not self.locals.get("use_masking", True):
                raise MaskError("use_masking=False would ignore the masks; drop it, or drop the callback")
            check_evaluation(self.locals.get("callback"), self.lesson, self._is_guarded)
        except MaskError:
            self._on_training_end()
            raise

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        self._for_claims(store_settled, self.model)
        decisions = self.model.num_timesteps - self._reported
        if (
            isinstance(self.model, OffPolicyAlgorithm) and decisions < REPORT_EVERY
        ):  # its rollouts are a few steps
            return
        self._report()

    def _report(self) -> None:
        tally: Tally = sum(self._call("take_tally"), Counter())
        self._physics_steps += tally[STEPS]
        self._decisions += self.model.num_timesteps - self._reported
        self._reported = self.model.num_timesteps
        log_teaching(self.model, self.lesson, tally)
        self._widen()

    def _widen(self) -> None:
        returns = [episode["r"] for episode in self.model.ep_info_buffer or ()]
        steps = round(self.model.num_timesteps * self._physics_steps / self._decisions)
        if (lesson := widened(self.lesson, steps, returns)) is not self.lesson:
            self.set_lesson(lesson)

    def _on_training_end(self) -> None:
        if self._active and has_attr(self.training_env, CALL):  # another callback may have attached them
            self._call("supervise", False)
            self._for_claims(lend_policy, None)
        if self._attached:
            attachment = _ATTACHMENTS[self.model]
            _detach(self.model, attachment)
            if self._active:
                remind_later(self.model)
            # After an early stop the model's observation is one step old, so the next learn() resets.
            is_current = self.locals.get("new_obs") is last_observation(self.model)
            attachment.last_obs = last_observation(self.model) if is_current else None
        self._active = self._attached = False


def _detach(model: BaseAlgorithm, attachment: _Attachment) -> None:
    assert model.env is not None
    holder, wrapper = find_taught(model.env)
    attachment.wrapper.share_lesson(False)
    attachment.wrapper.guard(False)
    if wrapper is attachment.wrapper and holder is None:
        model.env = attachment.wrapper.venv
    elif wrapper is attachment.wrapper and holder is not None:
        holder.venv = attachment.wrapper.venv
