"""Short training trials, and whether they show one lesson to be better than another.

Given time, a learner overcomes poor advice. So a trial holds it to the lesson more strictly than a run does.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from statistics import fmean, stdev
from typing import Any, Literal

from maskteach.envs.protocols import EnvMetadata, metadata_of
from maskteach.errors import InputError
from maskteach.lesson import authoring
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.robots import ROBOT_ID
from maskteach.runs.agent import Agent
from maskteach.runs.building import make_env
from maskteach.runs.config import Config
from maskteach.runs.defaults import fresh_config
from maskteach.runs.snapshot import Metadata
from maskteach.teaching import Teacher, shaping
from maskteach.training.learner import Learner
from maskteach.training.stack import Stop

MOST_STEPS = 25_000  # of one try, which a person waits for
SEGMENTS = 25  # a try reports in so many parts, whose scatter gives its noise
TRIES = 3  # the most that a close verdict takes
EARLIEST = 22  # the segments of a try before it can be judged
JUDGED = 0.4  # the share of those, from its end, that count
MARGIN = 0.3  # what a difference must exceed after one try, as a share of what has been learned
LEAST_MARGIN = 0.25  # the same after many tries
ALWAYS = 0.95
"""If both sides fall in this share of their episodes, neither has found its gait, so only a wide gap to a side that earns something counts."""
STRICTNESS = 3.0
"""What a trial multiplies the cost of straying from advice by."""
_SAC = {"learner": "sac", "policy": {"kind": "taught", "layers": [64, 64], "critic_layers": [128, 128]}}
_QUICK = {"updates": 0.1875, "learning_starts": 500, "learning_rate": 2e-3, "tau": 0.05, "pessimism": 0.5}
Word = Literal["better", "worse", "too close to tell", "too early to tell"]


@dataclass
class Segment:
    """What happened in one twenty-fifth of a try."""

    steps: int = 0
    reward: float = 0.0
    """The env's own, summed, with each fall at the cost that the env or the config names."""
    returns: list[float] = field(default_factory=list)
    falls: int | None = None
    """None for an env that does not say when it falls."""
    degrees: list[float] = field(default_factory=list)
    prices_falls: bool = True
    """False where a fall only ends what the env pays, so that the reward a step would not show it."""


@dataclass(frozen=True)
class Figures:
    score: float | None
    falls: float | None
    """The share of episodes that ended in one."""
    degrees_off: float | None
    objective: float | None
    """What the verdict goes by: where falls have a cost, the reward a step; else the score."""


@dataclass(frozen=True)
class Verdict:
    word: Word | None
    """None while it is too early."""
    before: Figures
    after: Figures
    segments: int
    is_final: bool


def trial_steps(config: Config) -> int:
    return min(MOST_STEPS, max(config.steps // 4, SEGMENTS * config.envs))


def _fall_cost(config: Config, metadata: EnvMetadata) -> float | None:
    return metadata.get("early_fall_cost", config.reward.fall_cost)


def trial_config(config: Config, lessons: Sequence[Lesson]) -> Config:
    """SAC, which learns most from few steps, if it can take the env and these lessons; else the run's learner."""
    config = config.changed(
        {
            "steps": trial_steps(config),
            "threads": 1,
            "actors": 0,
            "num_workers": 0,
        }
    )
    if config.env == ROBOT_ID:  # its steps are cheap, and in so few SAC only falls
        return config
    has_falls = config.reward.fall_cost is not None
    with make_env(config) as env:
        fall_cost = _fall_cost(config, metadata_of(env))
    reward = {
        "scale": "auto" if config.reward.scale == "auto" else 1,
        "fall_cost": fall_cost if has_falls else None,
        "final_fall_cost": None,
        "final_effort_cost": None,
    }
    sac = (
        type(config.sac)().model_dump()
        | _QUICK
        | {"gamma": 0.95 if has_falls else 0.98, "buffer_size": MOST_STEPS}
    )
    quick = config.changed(
        _SAC | {"envs": min(config.envs, 16 if has_falls else 4), "reward": reward, "sac": sac}
    )
    with suppress(InputError):
        for lesson in lessons:
            Agent.untrained(fresh_config(quick, lesson), lesson)
        return quick
    return config


def as_tried(lesson: Lesson, other: Lesson) -> Lesson:
    """Without the rules of goals that both have. They refine a gait once it is found, and held strictly they make falling pay."""
    for index in reversed(range(len(lesson.rules))):
        rule = lesson.rules[index]
        if rule in other.rules and set(rule.model_dump(exclude_defaults=True)) <= {"name", "when", "goals"}:
            lesson = authoring.removed(lesson, ("rules", index))
    return lesson


def run_trial(report: Callable[[Segment], None], config: Config, lesson: Lesson) -> None:
    """Trains a fresh policy TRIES times, on the same seeds for any lesson."""
    config = fresh_config(config, lesson)
    for number in range(TRIES):
        with closing(
            Learner(
                config.changed({"seed": (config.seed + number + 1) % 2**31, "actors": 0}), lesson, Metadata()
            )
        ) as learner:
            learner.monitor.strictness = STRICTNESS
            recorder = _Recorder(learner, report)
            learner.monitor.watcher = recorder.see
            learner.learn(recorder.after_step, lambda _: None)


class _Recorder:
    def __init__(self, learner: Learner, report: Callable[[Segment], None]) -> None:
        self.learner, self.report = learner, report
        self.fall_cost = _fall_cost(learner.config, learner.metadata)
        self.segment, self.reported, self.calls = Segment(), 0, 0

    def see(self, rewards: Array, dones: Array, infos: Sequence[dict[str, Any]]) -> None:
        segment, batch = self.segment, self.learner.batch
        fall_cost = self.fall_cost
        for total, reward, done, info in zip(
            batch.last_returns.tolist(), rewards.tolist(), dones, infos, strict=True
        ):
            segment.steps += info.get("physics_steps", 1)
            segment.reward += (
                -fall_cost if fall_cost is not None and info.get("fell") else reward - shaping(info)
            )
            if "fell" in info:
                segment.falls = (segment.falls or 0) + bool(info["fell"])
            if done:
                segment.returns.append(total)
        self.calls, segment.prices_falls = self.calls + 1, fall_cost is not None
        segment.degrees += [abs(each.off) for each in Teacher.of(batch, self.calls % len(batch)).ranges()]

    def after_step(self, _: bool) -> None:
        while self.reported < min(self.learner.steps * SEGMENTS // self.learner.total, SEGMENTS):
            self.report(self.segment)
            self.segment, self.reported = Segment(), self.reported + 1
        if self.reported == SEGMENTS:
            raise Stop


def figures(segments: Sequence[Segment]) -> Figures:
    returns = [total for each in segments for total in each.returns]
    degrees = [off for each in segments for off in each.degrees]
    falls = [each.falls for each in segments if each.falls is not None]
    score = fmean(returns) if returns else None
    is_priced = bool(falls) and all(each.prices_falls for each in segments)
    objective = (
        sum(each.reward for each in segments) / sum(each.steps for each in segments) if is_priced else score
    )
    fallen = sum(falls) / len(returns) if falls and returns else None
    return Figures(score, fallen, fmean(degrees) if degrees else None, objective)


def judge(before: Sequence[Segment], after: Sequence[Segment]) -> Verdict:
    """From the segments that two trials have reported so far."""
    count = min(len(before), len(after))
    tries = [range(start, min(start + SEGMENTS, count)) for start in range(0, count, SEGMENTS)]
    ripe = [each for each in tries if len(each) >= EARLIEST]
    late = [index for each in ripe or tries for index in each[-math.ceil(JUDGED * len(each)) :]]
    old, new = (figures([side[index] for index in late]) for side in (before, after))
    word: Word | None = None
    if ripe:
        word = "too close to tell"
        start = figures(
            [side[index] for side in (before, after) for each in ripe for index in each[:2]]
        ).objective
        if old.objective is not None and new.objective is not None:
            best = max(old.objective, new.objective)
            scale = max(abs(best), best - (best if start is None else start))
            margin = max(MARGIN / math.sqrt(len(ripe)), LEAST_MARGIN) * scale
            if abs(gap := new.objective - old.objective) > max(margin, 2 * _noise(before, after, late)):
                word = "better" if gap > 0 else "worse"
        is_plain = word != "too close to tell" and max(old.objective or 0, new.objective or 0) > 0
        if _always_fall(old, new) and not is_plain:
            word = "too early to tell"
    is_clear = word in ("better", "worse") and count % SEGMENTS == 0
    return Verdict(word, old, new, count, is_clear or count == TRIES * SEGMENTS)


def judge_nudge(before: Sequence[Segment], after: Sequence[Segment]) -> Verdict:
    """As `judge`, but every try must say the same by itself.

    Even the least change sends training down another path, so after a nudge a gap is most often chance.
    """
    verdict = judge(before, after)
    if verdict.word and _always_fall(verdict.before, verdict.after):
        return replace(verdict, word="too early to tell")
    ends = range(SEGMENTS, verdict.segments + 1, SEGMENTS)
    words = {judge(before[end - SEGMENTS : end], after[end - SEGMENTS : end]).word for end in ends}
    is_unsure = len(words) > 1 or "too close to tell" in words
    if len(ends) == TRIES and not is_unsure:
        return replace(verdict, word=words.pop(), is_final=True)
    return replace(verdict, word=verdict.word and "too close to tell", is_final=is_unsure)


def _always_fall(before: Figures, after: Figures) -> bool:
    return min(before.falls or 0, after.falls or 0) >= ALWAYS


def _noise(before: Sequence[Segment], after: Sequence[Segment], late: Sequence[int]) -> float:
    """The standard error of the difference, from how it varies between segments."""
    errors = []
    for side in (before, after):
        objectives = [
            objective for index in late if (objective := figures([side[index]]).objective) is not None
        ]
        errors.append(stdev(objectives) / math.sqrt(len(objectives)) if len(objectives) > 1 else math.inf)
    return math.hypot(*errors)
