"""`ppo.coach`: a run looks at how its policy plays, and changes how it learns. docs/runs.md describes what it does.

All that it remembers is in the learner's `coaching`, and it waits for each score that it goes by. So a seed gives one run.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from maskteach.lesson.paths import moves
from maskteach.lesson.schema import Lesson
from maskteach.training.best_model import BestModel
from maskteach.training.open_run import OpenRun
from maskteach.training.validation import Request, Scores
from maskteach.training.yielding import STALLED, TOO_LATE, Yielding, always_falls

LOOKS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
"""The shares of a run after which it looks."""
SLOW = 0.8
"""In metres a second. A body that is slower counts as staying on the spot."""
DIVE = 3.0
"""The seconds within which a body that always falls counts as diving."""
EPISODES = 4
SEED = 1_500_000
RENT = 0.9
"""Of what a step has paid a body that stays on the spot, the share that is then taken off."""
NOVELTY = 1.0
"""What a state pays for each squared standard deviation from the usual, as a share of what a step has paid."""
RENT_LASTS = 0.3
"""The share of the run over which those fade."""
STRICTNESS, STRICT_UNTIL = 3.0, (0.25, 0.4)
"""What the cost of advice is multiplied by, and the shares of the run between which that fades."""
WIDER = 2
WARM_UP = 0.05
"""The share of the run in which a lesson that works is left alone, while the critic and the normaliser learn."""
FIRST_PACE, GENTLE_SPREAD = 0.1, 0.15
LEEWAY = 0.05
"""The share of the best score by which a later one may lie below it, before that counts as harm."""


class Coach:
    """`settle` takes in the validations that are under way."""

    def __init__(self, run: OpenRun, best: BestModel, settle: Callable[[], None]) -> None:
        self._run, self._best, self._settle = run, best, settle
        self._state = run.learner.coaching
        self._yielding = Yielding(run, self._play)

    @property
    def is_gentle(self) -> bool:
        """Whether it goes by each validation."""
        return "pace" in self._state

    def after_update(self) -> list[str]:
        """Gives what it has done, in words."""
        state, done = self._state, self._run.steps / self._run.learner.total
        if not self._run.steps:
            return list(self._begin()) or list(self._insist())
        if "strictness" in state:
            state["strictness"] = min(
                float(np.interp(done, STRICT_UNTIL, (STRICTNESS, 1))), state["strictness"]
            )
        if self.is_gentle:
            if not state["pace"] and done >= WARM_UP:
                state["pace"] = FIRST_PACE
            return list(self._keep_gains())
        if "charged_at" in state:
            left = max(1 - (done - state["charged_at"]) / RENT_LASTS, 0)
            state |= {name: left * state.get(f"first_{name}", 0) for name in ("rent", "novelty")}
        return [] if done > TOO_LATE else list(self._yielding.watch()) or list(self._look(done))

    def _look(self, done: float) -> Iterator[str]:
        due = sum(done >= share for share in LOOKS)
        if due <= self._state.get("looks", 0):
            return
        self._state["looks"] = due
        if not (scores := self._play()):
            return
        if due > 1:
            yield from list(self._yielding.loosen(scores, done)) or self._yielding.move(scores)
        yield from self._search_wider(scores) if "moves_tried" in scores else self._get_out(scores, done)

    def _play(self) -> Scores | None:
        self._settle()
        [scores] = self._best.play([Request(self._run.snapshot(), range(SEED, SEED + EPISODES), ranges=True)])
        return scores

    def _begin(self) -> Iterator[str]:
        lesson = self._run.lesson
        if not (
            isinstance(lesson, Lesson)
            and (lesson.reflexes or any(each.reflexes for each in lesson.phases.values()))
        ):
            return
        self._settle()
        rows = self._run.folder.validations()
        if rows and rows[0]["validation"].get("successes"):
            self._state |= {"pace": 0.0, "seen": 0, "best": rows[0]["validation"]["mean_return"]}
            self._run.learner.set_spread(min(GENTLE_SPREAD, self._run.config.policy.spread))
            yield "the lesson succeeds untrained, so training starts gently"

    def _insist(self) -> Iterator[str]:
        """A policy that first learns to ignore the rhythm of the phases seldom finds it later. A stated strictness stands."""
        lesson = self._run.lesson
        if not isinstance(lesson, Lesson) or lesson.has_path or lesson.advice != "normal":
            return
        goals = [
            goal for phase in lesson.phases.values() for goal in phase.goals.values() if goal.flag is not None
        ]
        if goals and not any(isinstance(goal.advice, str) for goal in goals):
            self._state["strictness"] = STRICTNESS
            yield "its phases have goals, so at first straying from advice costs three times as much"

    def _keep_gains(self) -> Iterator[str]:
        """Goes faster while validations gain, explores more while they do not, and goes back after one that is worse."""
        state, learner = self._state, self._run.learner
        if self._best.validated <= state["seen"]:
            return
        self._settle()
        state["seen"], score = (
            self._best.validated,
            self._run.folder.validations()[-1]["validation"]["mean_return"],
        )
        if score < state["best"] - LEEWAY * abs(state["best"]):
            learner.take_actor(self._run.folder.snapshot("best"))
            state["pace"] /= 2
            yield "that was worse, so the policy goes back to the best one, and learns half as fast"
        elif score > state["best"]:
            state["best"], state["pace"] = score, min(1.5 * state["pace"], 1)
        else:
            learner.set_spread(min(1.5 * learner.spread, self._run.config.policy.spread))

    def _search_wider(self, scores: Scores) -> Iterator[str]:
        """A path leads the way only while it can be kept to. One that is left waiting must be found by chance."""
        lesson, learner = self._run.lesson, self._run.learner
        assert isinstance(lesson, Lesson)
        lagging = {phase for move in moves(lesson) for phase in move.phases if move.may_lag(phase)}
        stuck = sum(each["episodes"] for each in scores["move_failures"] if each["phase"] in lagging)
        if 2 * stuck > scores["moves_tried"] and "widened" not in self._state:
            self._state["widened"] = 1
            learner.set_spread(WIDER * self._run.config.policy.spread)
            yield "it does not get to where its path waits, so it explores twice as widely"

    def _get_out(self, scores: Scores, done: float) -> Iterator[str]:
        state, figures = self._state, scores["diagnosis"]
        pay, length = scores["mean_return"] / scores["mean_steps"], scores["mean_steps"]
        has_stalled = length < STALLED * state.get("length", 0)
        state["length"] = max(length, state.get("length", 0))
        if done - state.get("charged_at", -math.inf) < RENT_LASTS * 0.9:
            return
        rent = novelty = 0.0
        seconds = figures.get("seconds") if pay > 0 else None
        if seconds and seconds > DIVE and abs(figures["distance"]) < SLOW * seconds:
            rent, words = RENT * pay, "it stays on the spot, so for a while staying up pays less"
        elif seconds and seconds < DIVE and has_stalled and always_falls(scores):
            rent, words = -pay, "it dives, so for a while staying up pays more"
        elif figures.get("ignores_orders") and "ground_share" not in figures:
            novelty, words = (
                NOVELTY * abs(pay),
                "it does not follow its orders, so for a while unusual states pay",
            )
        else:
            return
        state |= {
            "rent": rent,
            "first_rent": rent,
            "novelty": novelty,
            "first_novelty": novelty,
            "charged_at": done,
        }
        self._run.learner.renew_spread()
        yield f"{words}, and it explores anew"


def notes(rows: list[dict[str, Any]]) -> list[str]:
    """Those in a run's metrics."""
    return [f"step {row['steps']:,}: {note}" for row in rows for note in row.get("coach", ())]
