"""What the window works out beside the training: a verdict on each edit, hints for ranges, and tuned params."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from maskteach.evaluation.scores import evaluate
from maskteach.evaluation.trials import (
    Segment,
    Verdict,
    as_tried,
    judge,
    judge_nudge,
    run_trial,
    trial_config,
    trial_steps,
)
from maskteach.evaluation.tuning import Tuned, search
from maskteach.files.document import Key
from maskteach.lesson.fitting import Hint, find_hints
from maskteach.lesson.nudges import is_nudge
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import scoring
from maskteach.lesson.widening import unwidened
from maskteach.parallel.processes import give_way
from maskteach.rollout.diagnosis import diagnose
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.snapshot import Snapshot
from maskteach.ui.window.background import Background, Ended
from maskteach.ui.window.viewer import FIRST_SEED

SIDES = ("before", "after")
SETTLING = 0.7  # seconds without an edit before a trial starts, since a drag makes many
HINTS_EVERY = 8.0  # seconds; their episodes take a core from training
HINT_EPISODES = 6  # enough for each range's quantiles
FIRST_HINTS = 0.4  # the share of a run's steps until a policy's habits say something
HINTS_AFTER_EDIT = 0.1  # the same since the last edit
TUNING_STEPS = 50_000
DIAGNOSED_DECISIONS = 500
OVERTAKEN = 3
"""A verdict is retired once the run has trained on for so many times a trial's steps."""


@dataclass
class Trial:
    config: Config
    before: Lesson
    after: Lesson
    edits: int
    due: float | None
    """When it starts, unless another edit comes first; None once it has."""
    segments: dict[str, list[Segment]] = field(default_factory=lambda: {side: [] for side in SIDES})
    verdict: Verdict | None = None
    fault: str = ""
    edited_at: int = 0
    """The run's steps then."""

    @property
    def steps(self) -> int:
        """Those of one side in one try."""
        return trial_steps(self.config)


class Feedback:
    def __init__(self, gives_verdicts: bool) -> None:
        self._background = Background()
        self.gives_verdicts = gives_verdicts
        self.trial: Trial | None = None
        self.hints: dict[Key, Hint] = {}
        self.tuning: float | None = None
        """How far a search of the params has come, from 0 to 1."""
        self.tuned: Ended | None = None
        self._hinted, self._hints_due = -1, 0.0
        self.is_overtaken = False
        self.diagnosis: dict[str, Any] | None = None
        self._diagnosed: int | None = None
        self._diagnosis_due = 0.0

    def close(self) -> None:
        self._background.close()

    def note_edit(self, config: Config, before: Lesson, after: Lesson, steps: int = 0) -> None:
        """Edits that follow each other before a verdict is in are judged together."""
        old, edits = self.trial, 1
        before, after = unwidened(before), unwidened(after)
        if before == after:
            return
        if old and not old.fault and not (old.verdict and old.verdict.word) and old.after == before:
            before, edits = old.before, old.edits + 1
        self.drop_trial()
        self._background.cancel("hints")
        self._background.cancel("diagnosis")
        self.diagnosis = self._diagnosed = None
        if self.gives_verdicts and before != after:
            self.trial = Trial(config, before, after, edits, time.monotonic() + SETTLING, edited_at=steps)
            if scoring(before) != scoring(after):
                self.trial.due, self.trial.fault = (
                    None,
                    "The edit changes the task, so its scores cannot be compared.",
                )

    def retire_trial(self, rows: list[dict[str, Any]]) -> None:
        """Once the run has been validated after more training than the trials had, it is the better evidence."""
        trial = self.trial
        if trial and trial.verdict and trial.verdict.word:
            checked = max((row["steps"] for row in rows if "validation" in row), default=0)
            if checked - trial.edited_at > OVERTAKEN * trial.steps:
                self.drop_trial()
                self.is_overtaken = True

    def diagnose(self, config: Config, snapshot: Snapshot) -> None:
        steps = snapshot.metadata.steps
        if (
            self._diagnosed != steps
            and time.monotonic() >= self._diagnosis_due
            and "diagnosis" not in self._background.running
        ):
            self._diagnosed = steps
            self._background.start("diagnosis", _diagnosis, config, snapshot)

    def drop_trial(self) -> None:
        self.trial, self.is_overtaken = None, False
        for side in SIDES:
            self._background.cancel(side)

    def toggle_verdicts(self) -> None:
        self.gives_verdicts = not self.gives_verdicts
        self.drop_trial()

    def forget_policy(self) -> None:
        self._background.cancel("hints")
        self._background.cancel("diagnosis")
        self.hints, self._hinted, self.diagnosis, self._diagnosed = {}, -1, None, None

    def look_for_hints(self, config: Config, snapshot: Snapshot, edited_at: int) -> None:
        """Has the policy play, if it has learned enough and nothing else is waited for."""
        steps, now = snapshot.metadata.steps, time.monotonic()
        is_ripe = steps >= FIRST_HINTS * config.steps and steps - edited_at >= HINTS_AFTER_EDIT * config.steps
        if (
            snapshot.lesson
            and is_ripe
            and steps != self._hinted
            and now >= self._hints_due
            and not self._background.running
        ):
            self._hinted = steps
            if any(span for _, block in snapshot.lesson.limits() for span in block.ranges()):
                self._background.start("hints", _hints, config, snapshot)

    def toggle_tuning(self, config: Config, snapshot: Snapshot) -> None:
        if self.tuning is None:
            self._background.start("tune", _tune, config, snapshot)
        else:
            self._background.cancel("tune")
        self.tuning = 0.0 if self.tuning is None else None

    def poll(self) -> None:
        if (trial := self.trial) and trial.due is not None and time.monotonic() >= trial.due:
            trial.due = None
            for side, lesson in zip(SIDES, (trial.before, trial.after), strict=True):
                self._background.start(side, _try, trial.config, (trial.before, trial.after), lesson)
        for name, news in self._background.news():
            if name == "hints":
                self.hints = {hint.key: hint for hint in news.result or () if hint.is_written_out}
                self._hints_due = time.monotonic() + HINTS_EVERY
            elif name == "diagnosis":
                self.diagnosis, self._diagnosis_due = news.result, time.monotonic() + HINTS_EVERY
            elif name == "tune":
                self.tuning, self.tuned = (None, news) if isinstance(news, Ended) else (news, None)
            elif trial:
                self._weigh(trial, name, news)

    def _weigh(self, trial: Trial, side: str, news: Segment | Ended) -> None:
        if isinstance(news, Segment):
            trial.segments[side].append(news)
            weigh = judge_nudge if is_nudge(trial.before, trial.after) else judge
            trial.verdict = weigh(*trial.segments.values()) if all(trial.segments.values()) else None
        elif news.fault:
            trial.fault = f"The lesson {side} the edit cannot be tried: {news.fault}"
        if trial.fault or (trial.verdict and trial.verdict.is_final):
            for each in SIDES:
                self._background.cancel(each)


def _try(
    report: Callable[[Segment], None], config: Config, both: tuple[Lesson, Lesson], lesson: Lesson
) -> None:
    run_trial(report, trial_config(config, both), as_tried(lesson, both[lesson == both[0]]))


def _hints(_: object, config: Config, snapshot: Snapshot) -> list[Hint]:
    give_way()
    assert snapshot.lesson is not None
    return find_hints(snapshot.lesson, evaluate(Agent(config, snapshot), HINT_EPISODES, FIRST_SEED)["ranges"])


def _diagnosis(_: object, config: Config, snapshot: Snapshot) -> dict[str, Any]:
    give_way()
    agent = Agent(config, snapshot)
    with agent.make_env() as env:
        player = agent.player([env], training=not snapshot.metadata.steps)
        episodes = player.play(range(FIRST_SEED, FIRST_SEED + 3), agent.choose, limit=DIAGNOSED_DECISIONS)
        found = diagnose(player, episodes, player.take_tally())
    return found | {"model_steps": snapshot.metadata.steps}


def _tune(report: Callable[[float], None], config: Config, snapshot: Snapshot) -> Tuned:
    return search(
        config, snapshot, TUNING_STEPS, episodes=5, progress=lambda steps, _: report(steps / TUNING_STEPS)
    )
