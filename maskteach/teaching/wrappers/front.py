"""What the two taught envs share: the way from a learner's actions to the envs', and what a callback may change."""

import warnings
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.lesson.widening import RECENT, widened
from maskteach.masks.layout import Array, bits_of
from maskteach.teaching.claims import Chooser, claimed_dimension, keep_claims
from maskteach.teaching.rewards import Outcome
from maskteach.teaching.step.path import FINISHED
from maskteach.teaching.teachers import Teachers
from maskteach.teaching.types import STEPS, LessonLike, declared

ENDED = "ended_by_lesson"
BEHIND = "something else has stepped or reset the env, or set its state, so its teacher's masks lag behind the episode"


def ending_info(ending: float, batch: Teachers) -> dict[str, Any]:
    """What the last info gains when the lesson ends an episode."""
    return {ENDED: True} | ({"is_success": ending == FINISHED} if batch.table.bound.moves else {})


class TaughtFront:
    """The base of TaughtEnv and TaughtVecEnv."""

    batch: Teachers
    gives_tables = False
    """Whether the policy reads dependent masks."""
    chooser: Chooser | None = None
    """A learner's policy, for an agent whose choice another has claimed."""
    settled: list[tuple[Array, Array]]
    """The choices and masks of each step since there has been one, once the claims were kept."""
    _returns: deque[float] | None = None
    """The latest, while the lesson is widened here, and not by a callback or a trainer."""

    def order(self, /, **values: Any) -> None:
        """Sets the lesson's orders, as `Teacher.order` does."""
        self.batch.order(self.batch.all, values)

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson in mid-episode. If the new one is refused, the old one stays."""
        self.batch.set_lesson(lesson)

    def call_teachers(self, method: str | Callable[..., Any], *args: Any) -> Any:
        """Lets a callback reach the teachers in whichever process they live, by a method's name or by a function of them."""
        if isinstance(method, str):
            return getattr(self if hasattr(TaughtFront, method) else self.batch, method)(*args)
        return method(self.batch, *args)

    def give_final_masks(self) -> None:
        self.batch.gives_final_masks = True

    def take_up(self, training: bool, dependent: bool) -> bool:
        """For an env that is taught a second time. False if it cannot be scored as it is."""
        self.gives_tables |= dependent
        bound = self.batch.table.bound
        return training or not (self.batch.payer.is_scaled or bound.shapes_rewards or bound.can_end)

    def widen_by_itself(self) -> None:
        self._returns = deque(maxlen=RECENT)

    def supervise(self, is_strict: bool) -> None:
        """With `is_strict`, a forbidden action is an error whatever was asked for. The supervisor widens the lesson."""
        self._returns, self.gives_tables = None, self.gives_tables or is_strict
        self.batch.is_strict = is_strict or self.batch.options.on_forbidden == "error"

    def _masks(self) -> Array:
        if self.batch.layout.links and not self.gives_tables:
            raise MaskError(
                "this lesson has dependent masks (`given`), which only maskteach.TaughtPolicy can honour: train "
                "it with ActionMaskCallback, and to predict with it, call teach(..., dependent=True)"
            )
        return self.batch.masks(self.batch.all)

    def _choices_for(self, actions: Any) -> tuple[Array, list[dict[str, Any]]]:
        """The choices for a learner's actions, and under `on_forbidden="replace"`, what to add to each info."""
        batch, reports = self.batch, []
        if batch.options.continuous:
            return batch.allowed(batch.all).choices(actions), []
        choices = asked = batch.as_choices(actions, len(batch))
        if batch.options.on_forbidden == "replace":
            choices = batch.nearest(batch.all, asked)
            for pair in zip(asked, choices, strict=True):
                report: dict[str, Any] = {"action_replaced": bool((pair[0] != pair[1]).any())}
                if report["action_replaced"]:
                    batch.tally["replaced",] += 1
                    shaped = (each.reshape(batch.codec.space.shape or ()).copy()[()] for each in pair)
                    report["forbidden_action"], report["executed_action"] = shaped
                reports.append(report)
        if claimed_dimension(batch) is not None:
            teams = np.arange(len(choices)).reshape(-1, batch.facts.team_size).tolist()
            choices, masks = keep_claims(
                batch, batch.all, teams, choices, self.chooser or self._choose_blindly
            )
            if self.chooser:
                self.settled.append((choices, masks))
        return choices, reports

    def _choose_blindly(self, _: list[int], masks: Array) -> Array:
        warnings.warn(
            "an agent's choice was claimed by another, so it made an allowed one at random; ActionMaskCallback in "
            "training, and agent.team() for a run, let the policy choose again",
            stacklevel=2,
        )
        rng = np.random.default_rng(np.random.randint(2**31))
        return np.array([self.batch.layout.sample(bits_of(mask), rng) for mask in masks])

    def _widen(self, outcome: Outcome) -> None:
        batch = self.batch
        if self._returns is not None and declared(batch.lesson).widen:
            self._returns.extend(batch.payer.last_returns[outcome.over])
            lesson = widened(batch.lesson, batch.tally[STEPS], list(self._returns))
            if lesson is not batch.lesson:
                batch.set_lesson(lesson)
