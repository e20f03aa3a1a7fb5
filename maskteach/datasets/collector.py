"""A collection from start to finish: try what the schedule asks for, judge it, and store what is kept."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from gymnasium import spaces

from maskteach.datasets.recording import Recording, record_job
from maskteach.datasets.schedule import RETRIES, Attempt, Schedule, Slot
from maskteach.datasets.store import Recipe, Store, open_store
from maskteach.errors import RunError
from maskteach.evaluation.episodes import NO_VERDICT, EpisodeSpec, check_suite, jobs_for
from maskteach.evaluation.suite import Suite
from maskteach.lesson.loading import checksum_text, lesson_text
from maskteach.masks.actions import ActionCodec
from maskteach.parallel.jobs import run_jobs
from maskteach.runs.agent import Agent


def collect(
    agent: Agent,
    suites: Sequence[Suite],
    episodes: int,
    out: Path,
    *,
    min_length: int = 1,
    shuffle: int | None = None,
    workers: int = 0,
    ray: str | None = None,
    progress: Callable[[int], None] = lambda kept: None,
) -> dict[str, Any]:
    """Fills the dataset in `out` up to so many episodes, and says how that went."""
    if isinstance(agent.batch.codec.env_space, spaces.Tuple | spaces.Dict):
        raise RunError(
            "a dataset takes actions that are arrays, not a Tuple or Dict; give the env a MultiDiscrete"
        )
    for index, suite in enumerate(suites):
        if suite.name in [other.name for other in suites[:index]]:
            raise suite.error(("name",), f"two suites are named {suite.name!r}; give each once")
        check_suite(agent, suite)
    dumps = [suite.model_dump(mode="json") for suite in suites]
    recipe = Recipe(model=_fingerprint(agent), suites=dumps, min_length=min_length, shuffle=shuffle)
    schedule, tasks = Schedule(suites, shuffle), [suite.tasks() for suite in suites]
    with open_store(out, recipe) as store:
        for outcome in store.journal.outcomes:
            schedule.note(outcome)
        resumed = len(schedule.kept)
        while slots := schedule.pending(episodes):
            specs = [EpisodeSpec(tasks[slot.suite][slot.setting], schedule.seed(slot)) for slot in slots]
            waiting = iter(slots)
            with closing(run_jobs(record_job, jobs_for(agent, specs), workers=workers, ray=ray)) as batches:
                for batch in batches:
                    outcomes = [_judge(each, next(waiting), suites, min_length) for each in batch]
                    pairs = zip(batch, outcomes, strict=True)
                    store.add(outcomes, [each.arrays for each, outcome in pairs if outcome.verdict == "kept"])
                    for outcome in outcomes:
                        schedule.note(outcome)
                    progress(len(schedule.kept))
        if not schedule.kept:
            raise RunError(_nothing_kept(store.journal.outcomes))
        _publish(store, agent)
    return _report(store.journal.outcomes, schedule) | {"resumed": resumed}


def _fingerprint(agent: Agent) -> str:
    snapshot = agent.snapshot
    digest = hashlib.sha256(repr(snapshot.lesson and checksum_text(snapshot.lesson)).encode())
    for _, array in sorted((snapshot.weights | snapshot.normalizer).items()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _judge(recording: Recording, slot: Slot, suites: Sequence[Suite], min_length: int) -> Attempt:
    episode = recording.episode
    success = suites[slot.suite].succeeded(episode.total, episode.info)
    if recording.fault:
        return Attempt(slot=slot, seed=episode.seed, verdict="misbehaved", detail=recording.fault[:300])
    if not success:
        detail = NO_VERDICT if success is None else f"its return was {episode.total:.1f}"
        return Attempt(slot=slot, seed=episode.seed, verdict="failed", detail=detail)
    if episode.steps < min_length:
        detail = f"it had {episode.steps} steps, and --min-length is {min_length}"
        return Attempt(slot=slot, seed=episode.seed, verdict="short", detail=detail)
    return Attempt(slot=slot, seed=episode.seed, verdict="kept")


def _nothing_kept(outcomes: Sequence[Attempt]) -> str:
    words = {"failed": "did not succeed", "short": "were too short", "misbehaved": "met a fault of the env"}
    lines = [f"no episode could be kept, though each setting had {RETRIES + 1} tries; no dataset was written"]
    for verdict, word in words.items():
        if alike := [outcome for outcome in outcomes if outcome.verdict == verdict]:
            lines.append(f"  {len(alike)} {word} (the last: {alike[-1].detail})")
    return "\n".join([*lines, "see how the run does with `maskteach evaluate RUN --suite NAME`"])


def _publish(store: Store, agent: Agent) -> None:
    config, lesson = agent.config, agent.snapshot.lesson
    with agent.make_env() as env:
        facts = {key: config.to_data()[key] for key in ("env", "env_kwargs", "wrappers", "learner")}
        facts["mask_sizes"] = ActionCodec(env.action_space, config.bins).env_sizes
        store.publish(env, facts | {"lesson": lesson and lesson_text(lesson)})


def _report(outcomes: Sequence[Attempt], schedule: Schedule) -> dict[str, Any]:
    verdicts, suites = Counter(outcome.verdict for outcome in outcomes), schedule.suites
    shares = Counter(slot.suite for slot in schedule.kept)
    return {
        "episodes": verdicts["kept"],
        "suites": {suite.name: shares[index] for index, suite in enumerate(suites)},
        "tried": len(outcomes),
        "failed": verdicts["failed"],
        "short": verdicts["short"],
        "misbehaved": verdicts["misbehaved"],
        "faults": dict(Counter(each.detail for each in outcomes if each.verdict == "misbehaved")),
        "skipped": [
            {"suite": suites[suite].name, "task": suites[suite].tasks()[setting]}
            for suite, setting in schedule.given_up()
        ],
    }
