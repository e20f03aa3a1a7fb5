"""Scoring an agent on the env's own reward, and recording it."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import torch

from maskteach.envs.protocols import Task, metadata_of
from maskteach.errors import RunError, suggest
from maskteach.evaluation.episodes import (
    NO_VERDICT,
    EpisodeSpec,
    Job,
    check_suite,
    envs_for,
    jobs_for,
    task_env,
    with_tasks,
)
from maskteach.evaluation.suite import Suite
from maskteach.lesson.schema import Lesson
from maskteach.masks.survey import Env
from maskteach.parallel.jobs import run_jobs
from maskteach.rollout.cycles import Cycle, trace, usual_cycles
from maskteach.rollout.drawing import record_gif
from maskteach.rollout.play import Episode, summarize
from maskteach.runs.agent import Agent
from maskteach.runs.watching import is_deterministic
from maskteach.training.validation import MOST_ENVS, SCORING_SEED


def on_stock_env(agent: Agent) -> Agent:
    """The same agent, for the unmodified env that its own names in `metadata["stock_env"]`."""
    with agent.make_env() as env:
        stock = metadata_of(env).get("stock_env")
    if stock is None:
        raise RunError(f"--stock: {agent.config.env} has no stock version; leave the flag out")
    return Agent(with_tasks(agent.config, ()).changed({"env": stock}), agent.snapshot)


def evaluate(agent: Agent, episodes: int, seed: int = SCORING_SEED) -> dict[str, Any]:
    """Episode i uses the seed `seed + i`, and the policy's deterministic actions."""
    with ExitStack() as stack:
        count = min(episodes, MOST_ENVS, 2 * agent.config.envs)
        envs = [stack.enter_context(agent.make_env()) for _ in range(count)]
        played = agent.player(envs).play(range(seed, seed + episodes), agent.choose)
        return summarize(played, envs[0]) | {"seed": seed, "env": agent.config.env}


def evaluate_suite(
    agent: Agent,
    suite: Suite,
    workers: int = 0,
    ray: str | None = None,
    progress: Callable[[int], None] = lambda episodes: None,
) -> dict[str, Any]:
    """Plays every setting on every seed. Gives the scores of the whole, of each setting, and the worst episode."""
    check_suite(agent, suite)
    specs = [EpisodeSpec(task, seed) for task in suite.tasks() for seed in suite.seeds]
    played: list[Episode] = []
    with closing(run_jobs(_play, jobs_for(agent, specs), workers=workers, ray=ray)) as batches:
        for batch in batches:
            played += batch
            progress(len(played))
    _check_infos(suite, played)
    size = len(suite.seeds)
    worst, episode = min(zip(specs, played, strict=True), key=lambda pair: pair[1].total)
    with agent.make_env() as env:
        settings = [
            {"task": task} | _scores(suite, played[index * size : (index + 1) * size], env)
            for index, task in enumerate(suite.tasks())
        ]
        whole = _scores(suite, played, env)
    return {
        "env": agent.config.env,
        "suite": suite.name,
        "seeds": list(suite.seeds),
        **whole,
        "settings": settings,
        "worst": {"task": worst.task, "seed": worst.seed, "return": episode.total},
    }


def _play(job: Job) -> list[Episode]:
    agent = Agent(job.config, job.snapshot)
    with envs_for(agent, job.specs) as envs:
        return agent.player(envs).play([spec.seed for spec in job.specs], agent.choose)


def _check_infos(suite: Suite, played: Sequence[Episode]) -> None:
    """An env may give a key only at some endings, so only one that it never gave is a fault."""
    keys = {str(key): None for episode in played for key in episode.info}
    if suite.success_return is None and "is_success" not in keys:
        raise suite.error((), NO_VERDICT)
    for key in suite.endings:
        if key not in keys:
            raise suite.error(("endings",), f"no episode ended with info[{key!r}]; {suggest(key, keys)}")


def _scores(suite: Suite, played: Sequence[Episode], env: Env) -> dict[str, Any]:
    successes = sum(bool(suite.succeeded(episode.total, episode.info)) for episode in played)
    endings = {}
    for key in suite.endings:
        values = Counter(str(episode.info[key]) for episode in played if episode.info.get(key) is not None)
        endings[key] = {value: count for value, count in values.most_common() if value}
    return {"success_rate": successes / len(played)} | summarize(played, env) | {"endings": endings}


def gait_cycles(agent: Agent, seed: int) -> list[Cycle]:
    """The usual cycles of one episode."""
    if isinstance(agent.lesson, Lesson):
        with agent.make_env() as env:
            cycles = usual_cycles(trace(agent.player([env]), agent.choose, seed))
        if any(frame.readings for stay in cycles[len(cycles) // 2] for frame in stay):
            return cycles
    raise RunError("--plot: this run has no angles, goals or advised commands to draw; leave the flag out")


def record(agent: Agent, seed: int, path: Path, task: Task | None = None) -> Episode:
    with closing(task_env(agent, task or {}, "rgb_array")) as env:
        return record_gif(agent.player([env]), agent.choose, seed, path)


def record_preview(agent: Agent, seed: int, path: Path, limit: int) -> Episode:
    """As an untrained policy plays in training."""
    torch.manual_seed(seed)
    act = partial(agent.choose, deterministic=is_deterministic(agent))
    with closing(agent.make_env("rgb_array")) as env:
        return record_gif(agent.player([env], training=True), act, seed, path, limit)
