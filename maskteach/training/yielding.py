"""The part of the coach that makes wrong ranges give way. docs/runs.md describes what it does."""

from collections.abc import Callable, Iterator

from maskteach.lesson.fitting import Hint, at_odds, find_hints, fitted_lesson, loosened, normal_angles
from maskteach.lesson.loading import edit_lesson
from maskteach.lesson.schema import Lesson
from maskteach.training.open_run import OpenRun
from maskteach.training.validation import Scores

STALLED = 1.2
"""Episodes that have not grown by this factor since the last look have stalled."""
WATCH_EVERY = 4
"""In updates."""
THROWN, UP = 0.5, 1.0
"""In seconds. A body that falls within the first is thrown down by its commands, until it stays up for the second."""
TOO_LATE = 0.7
"""A run that is resumed beyond this has no time to learn anew."""
EXCUSED = 0.2
"""The share of the run for which straying from loosened ranges is free, so that it shows where the joints belong."""
STUCK_SHARE, STUCK_UPDATES = 0.3, 50
"""A run that has gained little by both of these is stuck."""
WILD = 40.0
"""In degrees. A range that lies so far from its joint, once the body stays up, would throw it down again."""


class Yielding:
    """`play` scores the policy as it is now. Each method gives what it has done, in words."""

    def __init__(self, run: OpenRun, play: Callable[[], Scores | None]) -> None:
        self._run, self._play, self._state = run, play, run.learner.coaching

    @property
    def _lesson(self) -> Lesson | None:
        """None if a person has edited it in this run, and so is in charge of it."""
        is_edited = any(each.cause == "edit" for each in self._run.folder.record.lessons)
        return self._run.lesson if isinstance(self._run.lesson, Lesson) and not is_edited else None

    def watch(self) -> Iterator[str]:
        """While the body is thrown down, joints have no time to reach their ranges. Only the farthest is to blame.

        Straying is free meanwhile, or the policy learns to fall before the phase whose range is wrong.
        """
        state, learner = self._state, self._run.learner
        if state.get("excused_until") and not self._lesson:
            state["excused_until"] = 0
        if "stays_up" in state or learner.updates % WATCH_EVERY:
            return
        has_stalled, is_down = self._has_stalled(), "is_down" in state
        if not (has_stalled or is_down):
            return
        lesson = self._lesson
        scores = self._play() if lesson and not lesson.has_path and normal_angles(lesson) else None
        hints = at_odds(lesson, find_hints(lesson, scores["ranges"])) if lesson and scores and is_down else []
        if not (scores and _falls_within(scores, UP if is_down else THROWN)):
            state |= {"stays_up": 1, "excused_until": 0}
            yield from self._drop([hint for hint in hints if hint.off > WILD])
        elif not is_down:
            state |= {"is_down": 1, "excused_until": TOO_LATE * learner.total}
            yield "the body falls at once, so straying from advice costs nothing until it stays up"
        elif has_stalled and hints:
            yield from self._drop([max(hints, key=lambda each: each.off)])

    def _drop(self, hints: list[Hint]) -> Iterator[str]:
        for hint in hints:
            assert self._lesson
            self._begin_anew(edit_lesson(self._lesson, hint.key, None))
            yield f"{_name(hint)} throws the body down, and is dropped"

    def _has_stalled(self) -> bool:
        """By the length of the training episodes since it was last asked."""
        state, steps, episodes = self._state, self._run.steps, self._run.learner.monitor.totals["episodes"]
        length = (steps - state.get("watched_steps", 0)) / max(episodes - state.get("watched_episodes", 0), 1)
        has_stalled = length < STALLED * state.get("watched_length", 0)
        state |= {"watched_steps": steps, "watched_episodes": episodes, "watched_length": length}
        return has_stalled

    def move(self, scores: Scores) -> Iterator[str]:
        if not (lesson := self._lesson):
            return
        hints = at_odds(lesson, find_hints(lesson, scores["ranges"]))
        self._run.set_lesson(fitted_lesson(lesson, hints), "yield")
        for hint in hints:
            asked, fitted = (f"[{low:g}, {high:g}]" for low, high in (hint.asked, hint.fitted))
            yield f"{_name(hint)} fights the task, and gives way from {asked} to {fitted}"

    def loosen(self, scores: Scores, done: float) -> Iterator[str]:
        """Normal advice can hold a joint so near to a wrong range that nothing shows which range is wrong."""
        if done < STUCK_SHARE or self._run.learner.updates < STUCK_UPDATES:
            return
        if not (always_falls(scores) or ("distance" in scores["diagnosis"] and scores["mean_return"] < 0)):
            return
        lesson, rows = self._lesson, self._run.folder.validations()
        if not lesson or lesson.has_path or not normal_angles(lesson) or not rows or rows[0]["steps"]:
            return
        first = rows[0]["validation"]["mean_return"]
        best = max(scores["mean_return"], *(row["validation"]["mean_return"] for row in rows))
        if best < first + abs(first):
            self._begin_anew(loosened(lesson))
            self._state |= {"stays_up": 1, "excused_until": (done + EXCUSED) * self._run.learner.total}
            yield "it has gained little, so a range may be wrong: the angles become loose advice"

    def _begin_anew(self, lesson: Lesson) -> None:
        learner = self._run.learner
        self._run.set_lesson(lesson, "yield")
        self._state |= {"began": learner.steps, "watched_length": 0}
        learner.renew_spread()


def always_falls(scores: Scores) -> bool:
    return {each["ending"] for each in scores["diagnosis"]["endings"]} == {"fell"}


def _falls_within(scores: Scores, seconds: float) -> bool:
    return always_falls(scores) and scores["diagnosis"].get("seconds", seconds) < seconds


def _name(hint: Hint) -> str:
    return ".".join(map(str, hint.key))
