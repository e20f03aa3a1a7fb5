"""Searching a lesson's params with CMA-ES, by the scores of a policy that does not learn meanwhile."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from cmaes import CMA

from maskteach.envs.seeding import Seeder
from maskteach.errors import LessonError, MaskError, RunError
from maskteach.lesson.loading import load_lesson, with_params
from maskteach.lesson.names import Names, expressions, recall
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import paying, sources
from maskteach.parallel.processes import Worker
from maskteach.parallel.retries import TRAINING_SEEDS
from maskteach.rollout.acting import drawing_from
from maskteach.rollout.play import MAX_DECISIONS
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.defaults import config_for, config_for_lesson
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.runs.watching import is_deterministic
from maskteach.training.validation import SCORING_SEED

GENERATIONS = 12  # episodes are cut so that this many fit the budget
SHORTEST = 100  # decisions; a shorter episode says too little of a gait
CHOOSING = 0.15  # the share of the budget that chooses between the result and the lesson as it was
FIRST_SPREAD = 0.25  # in ranges, so that the first generation reaches across most of each


@dataclass(frozen=True)
class Tuned:
    """What `tune` found. The scores are mean returns of whole episodes, on seeds that the search did not use."""

    lesson: Lesson
    params: dict[str, float]
    before: float
    after: float
    steps: int
    """The physics steps that the search took. The two scores took others."""
    horizon: int | None
    """The decisions after which the search cut its episodes short, if it cut any."""
    mean_steps: tuple[float, float]
    """The length of an episode, before and after."""


class _Try(NamedTuple):
    params: dict[str, float]
    seed: int
    limit: int


class _Outcome(NamedTuple):
    total: float
    steps: int
    decisions: int
    is_cut: bool = False
    fault: str = ""


class _Judge:
    def __init__(self, config: Config, snapshot: Snapshot) -> None:
        self.agent = Agent(config, snapshot)
        self.env, seeder = self.agent.make_env(), Seeder()
        with self.agent.make_env() as other:
            seeder.start_all([self.env, other], [0, 1])
        self._takes_turns = seeder.takes_turns

    def play(self, tries: Sequence[_Try]) -> list[_Outcome]:
        return list(map(self._play, tries))

    def _play(self, each: _Try) -> _Outcome:
        agent, player = self.agent, None
        assert agent.snapshot.lesson is not None
        act = partial(agent.choose, deterministic=is_deterministic(agent))
        if self._takes_turns:
            self.env.close()
            self.env = agent.make_env()
        try:
            player = agent.player([self.env], with_params(agent.snapshot.lesson, each.params))
            player.seeder.takes_turns = self._takes_turns
            with drawing_from(each.seed):
                [episode] = player.play([each.seed], act, limit=each.limit, ranges=False)
        except (LessonError, MaskError) as error:
            steps = player.slots[0].episode.steps if player else 0
            return _Outcome(-math.inf, max(steps, 1), 0, fault=str(error))
        return _Outcome(episode.total, episode.steps, episode.decisions, episode.ending == "cut")

    def close(self) -> None:
        self.env.close()


def _in_worker(config: Config, snapshot: Snapshot) -> _Judge:
    torch.set_num_threads(1)
    return _Judge(config, snapshot)


def _spread_over(workers: Sequence[Worker], tries: Sequence[_Try]) -> list[_Outcome]:
    for index, worker in enumerate(workers):
        worker.send("play", tries[index :: len(workers)])
    shares = [worker.receive() for worker in workers]
    return [shares[index % len(workers)][index // len(workers)] for index in range(len(tries))]


def tunable(lesson: Lesson) -> dict[str, tuple[float, float]]:
    """The params that have a range to search, and no say in what an action earns."""
    fixed = scoring_params(lesson)
    return {
        name: each.range
        for name, each in lesson.params.items()
        if each.range and each.range[0] < each.range[1] and name not in fixed
    }


def scoring_params(lesson: Lesson) -> list[str]:
    """Those by which the same actions could earn another reward, or that only say how training pays and ends."""
    rewards = paying(lesson)
    behind = [each for definitions in sources(lesson, rewards).values() for each in definitions]
    read, names = {name for each in (*rewards, *behind) for name in each.names}, Names(lesson)
    # These follow the phase, so the reward then changes with whatever times the transitions.
    goes_by_phase = any(
        name == "steps"
        or (name not in names.slots and names.resolve(name) != name)
        or recall(name)[1] == lesson.selector
        for name in read
    )
    of_training, others = [], []
    for key, expression in expressions(lesson):
        if key[0] == "end" or (key[0], key[-1]) == ("phases", "bonus"):
            of_training.append(expression)
        elif goes_by_phase and (key[0] == "roles_when" or key[0::2][:2] == ("phases", "next")):
            rewards.append(expression)
        elif key[0] != "reward":
            others.append(expression)
    gains = {value for joint in lesson.joints.values() for value in (joint.gain, joint.damping)}
    idle = sources(lesson, of_training).keys() - sources(lesson, others).keys() - gains
    fixed = sources(lesson, rewards).keys() | idle
    return [name for name in lesson.params if name in fixed]


def tune(
    lesson: Any,
    config: str | os.PathLike[str] | None = None,
    *,
    steps: int = 50_000,
    seed: int = 0,
    horizon: int | None = None,
    episodes: int = 10,
    workers: int | None = None,
    progress: Callable[[int, float], None] | None = None,
) -> Tuned:
    """Searches the params that have a range, for the best score of the untrained policy.

    It is for a handful of gains and timings. The result has `lesson`, `params`, and the scores `before` and `after`.
    A param that the lesson's `reward` depends on keeps its value. If nothing better is found, its lesson is the one given.

    Args:
        lesson: A shipped name, a path, a dict or a Lesson.
        config: A config's file or shipped name; by default that of the lesson's env.
        steps: The most physics steps that the search may take.
        seed: The same seed gives the same result, with any number of workers.
        horizon: Cuts the search's episodes after so many decisions. By default, as the budget needs.
        episodes: How many whole episodes give each of the two scores.
        workers: How many processes play; 0 for this one. By default one for each core.
        progress: Called after each generation, with the steps so far and the generation's best return.
    """
    loaded = load_lesson(lesson)
    settings = config_for_lesson(loaded) if config is None else config_for(os.fspath(config), None)
    return search(
        settings, Snapshot(Metadata(), loaded, {}), steps, seed, horizon, episodes, workers, progress
    )


def search(
    config: Config,
    snapshot: Snapshot,
    steps: int,
    seed: int = 0,
    horizon: int | None = None,
    episodes: int = 10,
    workers: int | None = None,
    progress: Callable[[int, float], None] | None = None,
) -> Tuned:
    """`tune` for the policy and the lesson of a snapshot."""
    lesson = snapshot.lesson
    assert lesson is not None
    if not (ranges := tunable(lesson)):
        fixed = ", ".join(name for name in scoring_params(lesson) if lesson.params[name].range)
        but = f" but {fixed}, which would change the reward and not the actions" if fixed else ""
        raise lesson.error(
            ("params",), f"no param has a range to search{but}; write one as {{value: 1, range: [0, 3]}}"
        )
    if min(steps, episodes, horizon or 1) < 1:
        raise RunError("steps, episodes and horizon must each be 1 or more")
    config = config.changed(
        {"lesson": None, "stages": [each.model_dump() | {"lesson": None} for each in config.stages]}
    )
    with ExitStack() as stack:
        play: Callable[[Sequence[_Try]], list[_Outcome]]
        if workers == 0:
            play = stack.enter_context(closing(_Judge(config, snapshot))).play
        else:
            make, many = partial(_in_worker, config, snapshot), workers or min(os.cpu_count() or 1, 8)
            play = partial(_spread_over, [stack.enter_context(closing(Worker(make))) for _ in range(many)])
        searcher = _Search(lesson, ranges, play, steps, seed, horizon)
        found = searcher.run(progress)
        seeds = range(SCORING_SEED, SCORING_SEED + episodes)
        before = _sound(play([_Try({}, each, MAX_DECISIONS) for each in seeds]))
        after = _sound(play([_Try(found, each, MAX_DECISIONS) for each in seeds])) if found else before
    tuned = with_params(lesson, found) if found else lesson
    old, new = (
        [fmean(getattr(each, name) for each in played) for name in ("total", "steps")]
        for played in (before, after)
    )
    params = {name: tuned.params[name].value for name in ranges}
    cut = searcher.horizon if searcher.has_cut else None
    return Tuned(tuned, params, old[0], new[0], searcher.spent, cut, (old[1], new[1]))


def _sound(outcomes: list[_Outcome]) -> list[_Outcome]:
    if fault := next((each.fault for each in outcomes if each.fault), None):
        raise LessonError(fault)
    return outcomes


class _Search:
    """Each param is searched from 0 to 1 of its range. A generation's members all play one new seed."""

    def __init__(
        self,
        lesson: Lesson,
        ranges: dict[str, tuple[float, float]],
        play: Callable[[Sequence[_Try]], list[_Outcome]],
        steps: int,
        seed: int,
        horizon: int | None,
    ) -> None:
        self.ranges, self._play, self.budget = ranges, play, steps
        self.spent, self.has_cut = 0, False
        self._seeds: Iterator[int] = count(TRAINING_SEEDS + int(np.random.default_rng(seed).integers(2**30)))
        start = [(lesson.params[name].value - low) / (high - low) for name, (low, high) in ranges.items()]
        start += [0.5] * (len(start) == 1)  # CMA-ES needs two dimensions
        self.cma = CMA(
            np.clip(start, 0.01, 0.99), FIRST_SPREAD, np.array([[0, 1]] * len(start)), seed=seed % 2**32
        )
        [first] = _sound(self.play([{}], 1))
        self.stride = first.steps
        """The physics steps of a decision."""
        share = int((1 - CHOOSING) * steps / self.stride / self.cma.population_size)
        self.horizon = horizon or min(max(share // GENERATIONS, min(SHORTEST, share // 3)), MAX_DECISIONS)
        if not 0 < self.horizon <= share - 1:
            raise RunError(
                f"{steps:,} steps are too few for one generation of {self.cma.population_size} episodes; give more"
            )

    def play(self, members: Sequence[dict[str, float]], limit: int) -> list[_Outcome]:
        seed = next(self._seeds)
        outcomes = self._play([_Try(params, seed, limit) for params in members])
        self.spent += sum(each.steps for each in outcomes)
        return outcomes

    def _params(self, point: Any) -> dict[str, float]:
        """Rounded to about a thousandth of each range, so that they can be read."""
        return {
            name: min(
                max(round(float(low + share * (high - low)), 3 - math.ceil(math.log10(high - low))), low),
                high,
            )
            for (name, (low, high)), share in zip(self.ranges.items(), point, strict=False)
        }

    def _fits(self, episodes: int, budget: float) -> bool:
        return self.spent + episodes * self.horizon * self.stride <= budget

    def run(self, progress: Callable[[int, float], None] | None) -> dict[str, float]:
        """The params found; none if they do no better than the lesson's own."""
        size, best = self.cma.population_size, self.cma.mean
        while (
            self._fits(size, (1 - CHOOSING) * self.budget)
            and self._fits(size + 3, self.budget)
            and not self.cma.should_stop()
        ):
            points = [self.cma.ask() for _ in range(size)]
            outcomes = self.play(list(map(self._params, points)), self.horizon)
            self.has_cut |= any(each.is_cut for each in outcomes)
            totals = [each.total for each in outcomes]
            self.cma.tell([(point, min(-total, 1e30)) for point, total in zip(points, totals, strict=True)])
            best = points[int(np.argmax(totals))]
            if progress:
                progress(self.spent, max(totals))
        finalists, totals = [{}, self._params(self.cma.mean), self._params(best)], [0.0] * 3
        for _ in range(50):
            if not self._fits(len(finalists), self.budget):
                break
            totals = [
                total + each.total
                for total, each in zip(totals, self.play(finalists, self.horizon), strict=True)
            ]
        return finalists[int(np.argmax(totals))]
