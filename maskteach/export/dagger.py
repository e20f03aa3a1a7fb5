"""A graduation from start to finish. The method is DAgger: the student plays, and the agent corrects it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from maskteach.errors import RunError
from maskteach.evaluation.episodes import BATCH
from maskteach.export.interface import Interface, read_interface
from maskteach.export.onnx_file import write_onnx
from maskteach.export.practice import Practice, dataset_examples, practise
from maskteach.export.rules import OWN_MASK, refusal, student_limits
from maskteach.export.student import Examples, Student, fit
from maskteach.parallel.retries import TRAINING_SEEDS
from maskteach.rollout.play import Episode
from maskteach.runs.adapters.base import settled
from maskteach.runs.agent import Agent
from maskteach.teaching import declared
from maskteach.training.validation import SCORING_SEED

SAMPLES_PER_UPDATE = 15


@dataclass(frozen=True)
class DaggerSettings:
    rounds: int
    """How often the student plays and learns again, after it has learnt from the agent's episodes."""
    samples: int
    """The least number of decisions that a round adds."""
    valid_weight: float
    seed: int
    episodes: int
    """How many episodes score the finished student."""
    dataset: Path | None = None
    allow_rule_breaks: bool = False
    """Whether to write a student whose file cannot keep every rule."""


def graduate(
    agent: Agent, settings: DaggerSettings, out: Path, progress: Callable[[str], None] = lambda line: None
) -> dict[str, Any]:
    """Writes the student to `out`, and gives its scores on seeds that it has not seen. Raises RunError."""
    if declared(agent.lesson).orders:
        raise RunError(
            "a student sees the env's observation alone, and so takes no orders; use `maskteach export`"
        )
    if any(not name.endswith(".return_rms") for name in agent.statistics):  # rewards are nothing to a student
        raise RunError(
            "a wrapper of this run keeps statistics, which a student's file cannot hold; use `maskteach export`"
        )
    with agent.make_env() as env:
        sensed = agent.inputs.sensed if agent.config.onboard else None
        interface = read_interface(env, agent.config.bins, sensed)
        batch = agent.player([env]).batch
        parts = (
            [dataset_examples(settings.dataset, env, agent.config.bins, interface)]
            if settings.dataset
            else []
        )
    allowed, unkept = student_limits(agent, interface)
    if unkept and not settings.allow_rule_breaks:
        raise refusal(unkept[0])
    known = settled(agent.config, batch).policy.ordered or ()
    ordered = [dimension + batch.codec.added in known for dimension in interface.commands]
    has_own_mask = agent.needs_env or agent.mask_sources
    shaken = [is_ordered and not has_own_mask for is_ordered in ordered]
    seeds = count(TRAINING_SEEDS + int(np.random.default_rng(settings.seed).integers(2**30)))
    updates = max(settings.samples // SAMPLES_PER_UPDATE, 1)

    def check(played: Sequence[Practice]) -> None:
        if OWN_MASK not in unkept and any(practice.met_own_mask for practice in played):
            if not settings.allow_rule_breaks:
                raise refusal(OWN_MASK)
            unkept.append(OWN_MASK)

    def play(student: Student | None, who: str) -> None:
        played = _gather(_batches(agent, interface, student, seeds, shaken), settings.samples)
        check(played)
        parts.extend(practice.examples for practice in played)
        episodes = [each for practice in played for each in practice.episodes]
        calm = [each for each in episodes if not (student and any(shaken) and each.seed % 2)]
        scores = _scores(calm or episodes, played)
        progress(f"{who}: return {scores['mean_return']:.1f}, {scores['outside_mask']:.1%} outside the mask")

    if not parts:
        play(None, "the agent")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        student = Student(interface, Examples.joined(parts).observations, allowed)
        for number in range(1, settings.rounds + 1):
            fit(student, Examples.joined(parts), ordered, updates, settings.valid_weight)
            play(student, f"round {number} of {settings.rounds}")
        fit(student, Examples.joined(parts), ordered, 4 * updates, settings.valid_weight)
    test = list(_batches(agent, interface, student, range(SCORING_SEED, SCORING_SEED + settings.episodes)))
    check(test)
    scores = _scores([episode for practice in test for episode in practice.episodes], test)
    faults = [fault for practice in test for fault in practice.faults]
    if (scores["lesson_breaks"] or faults) and not settings.allow_rule_breaks:
        raise refusal(f"what the env refused in {faults[0]}" if faults else "the rules that it broke in play")
    write_onnx(student, interface, agent.config.env, out)
    return {
        "examples": sum(map(len, parts)),
        "frame_skip": interface.frame_skip,
        "wrappers": list(interface.wrappers),
        "seed": SCORING_SEED,
        **scores,
        "unkept_rules": unkept,
        "env_faults": faults,
    }


def _batches(
    agent: Agent,
    interface: Interface,
    student: Student | None,
    seeds: Iterable[int],
    shaken: Sequence[bool] = (),
) -> Iterator[Practice]:
    waiting = iter(seeds)
    while batch := list(islice(waiting, min(BATCH, 2 * agent.config.envs))):
        yield practise(agent, interface, student, batch, shaken)


def _gather(batches: Iterator[Practice], samples: int) -> list[Practice]:
    played = []
    while samples > 0:
        played.append(next(batches))
        samples -= len(played[-1].examples)
    return played


def _scores(episodes: Sequence[Episode], played: Sequence[Practice]) -> dict[str, Any]:
    returns = [episode.total for episode in episodes]
    decisions = sum(episode.decisions * episode.agents for episode in episodes)
    return {
        "episodes": len(episodes),
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "lesson_breaks": sum(each.breaks[episode.seed] for each in played for episode in episodes)
        / decisions,
        "outside_mask": sum(episode.violations for episode in episodes) / decisions,
        "returns": returns,
    }
