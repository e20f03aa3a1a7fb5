"""Episodes with a given task and seed, in batches that another process or machine can play."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from maskteach.envs.protocols import Task
from maskteach.envs.tasks import apply_task
from maskteach.errors import RunError
from maskteach.evaluation.suite import Suite
from maskteach.masks.survey import Env
from maskteach.runs.agent import Agent
from maskteach.runs.building import make_env
from maskteach.runs.config import Config
from maskteach.runs.snapshot import Snapshot

BATCH = 10
"""Envs that are stepped together. It does not depend on the workers, so neither do the results."""
NO_VERDICT = 'the env gives no info["is_success"]; name the return that counts as one with `success_return`'


@dataclass(frozen=True)
class EpisodeSpec:
    task: Task
    """Empty for the tasks that the run was trained on."""
    seed: int


@dataclass(frozen=True)
class Job:
    config: Config
    snapshot: Snapshot
    specs: Sequence[EpisodeSpec]


def jobs_for(agent: Agent, specs: Sequence[EpisodeSpec]) -> Iterator[Job]:
    size = min(BATCH, 2 * agent.config.envs)
    for start in range(0, len(specs), size):
        yield Job(agent.config, agent.snapshot, specs[start : start + size])


def with_tasks(config: Config, tasks: Sequence[Task]) -> Config:
    """The config with these tasks at every stage."""
    stages: list[dict[str, Any]] = [stage.model_dump() | {"tasks": ()} for stage in config.stages]
    return config.changed({"tasks": tasks, "sample_tasks": False, "curriculum": False, "stages": stages})


def task_env(agent: Agent, task: Task, render_mode: str | None = None) -> Env:
    if not task:
        return agent.make_env(render_mode)
    return make_env(with_tasks(agent.config, [task]), render_mode, agent.snapshot.metadata.stage)


@contextmanager
def envs_for(agent: Agent, specs: Sequence[EpisodeSpec]) -> Iterator[list[Env]]:
    """A new env for each trial, so that nothing of one task or episode lingers in the next."""
    with ExitStack() as stack:
        yield [stack.enter_context(task_env(agent, spec.task)) for spec in specs]


def check_suite(agent: Agent, suite: Suite) -> None:
    """Refuses a suite with a task that the env refuses, before anything is played."""
    with agent.make_env() as env:
        try:
            for task in filter(None, suite.tasks()):
                apply_task(env, task)
        except RunError as cause:
            raise suite.error(("settings",), str(cause)) from None
