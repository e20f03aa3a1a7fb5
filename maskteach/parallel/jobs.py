"""Independent jobs: in this process, in local processes, or as Ray tasks."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from multiprocessing.connection import wait
from typing import TypeVar

from maskteach.errors import RunError
from maskteach.parallel.cluster.tasks import run_tasks
from maskteach.parallel.processes import PULSE, Worker

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_jobs(
    function: Callable[[Job], Result], jobs: Iterable[Job], *, workers: int = 0, ray: str | None = None
) -> Generator[Result, None, None]:
    """`function(job)` for each job, in the jobs' order. Closing the iterator ends the jobs that still run.

    The function, jobs and results must be picklable, and carry all that they need: there may be no shared
    disk. A job is taken from `jobs` only when there is room to run it. A job's exception is raised here.

    Args:
        workers: How many local processes; they may have children of their own. With 0, jobs run here.
            With `ray`, how many jobs run at once; 0 for as many as the cluster has CPUs.
        ray: The address of a running Ray cluster.

    >>> list(run_jobs(abs, [-3, 2, -1], workers=2))
    [3, 2, 1]
    """
    if ray is None and not workers:
        yield from map(function, jobs)
        return
    finishing = (
        _in_processes(function, jobs, workers) if ray is None else run_tasks(function, jobs, ray, workers)
    )
    early: dict[int, Result] = {}
    turn = 0
    with closing(finishing):
        for number, result in finishing:
            early[number] = result
            while turn in early:
                yield early.pop(turn)
                turn += 1


def _in_processes(
    function: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Generator[tuple[int, Result], None, None]:
    """Each job's number and result, as they finish."""
    waiting = enumerate(jobs)
    children: list[Worker] = []
    busy: dict[Worker, int] = {}
    try:
        while True:
            while len(busy) < workers and (entry := next(waiting, None)):
                if len(children) == len(busy):
                    children.append(Worker(partial(partial, function), _blame))
                child = next(child for child in children if child not in busy)
                busy[child], job = entry
                child.send("__call__", job)
            if not busy:
                return
            wait([child.pipe for child in busy], PULSE)
            if ready := next((child for child in busy if child.is_ready(0)), None):
                yield busy.pop(ready), ready.receive()
    finally:
        for child in children:
            child.close()


def _blame(what: str, details: str) -> RunError:
    return RunError(f"a worker {what}{details or '; if memory ran out, use fewer workers'}")
