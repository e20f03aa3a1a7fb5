"""Independent jobs: in this process, in local processes, or as Ray tasks."""

import traceback
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from maskteach.errors import InputError, RunError
from maskteach.runs.processes import CONTEXT, become_child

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
    if ray is not None:
        from maskteach.runs.cluster.tasks import run_tasks

        yield from run_tasks(function, jobs, ray, workers)
    elif workers:
        yield from _in_processes(function, jobs, workers)
    else:
        yield from map(function, jobs)


def _in_processes(
    function: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Generator[Result, None, None]:
    waiting = enumerate(jobs)
    processes: dict[Any, Any] = {}
    busy: dict[Any, int] = {}
    results: dict[int, Result] = {}
    turn = 0
    try:
        while True:
            while len(busy) < workers and (entry := next(waiting, None)):
                pipe = next((pipe for pipe in processes if pipe not in busy), None)
                if pipe is None:
                    pipe, theirs = CONTEXT.Pipe()
                    process = CONTEXT.Process(target=_serve, args=(theirs, function))
                    process.start()
                    processes[pipe] = process
                    theirs.close()
                busy[pipe], job = entry
                pipe.send(job)
            if not busy:
                return
            for pipe in wait(list(busy)):
                results[busy.pop(pipe)] = _receive(pipe, processes[pipe])
            while turn in results:
                yield results.pop(turn)
                turn += 1
    finally:
        for pipe, process in processes.items():
            process.kill()
            process.join()
            pipe.close()


def _receive(pipe: Any, process: Any) -> Any:
    try:
        worked, result = pipe.recv()
    except (EOFError, OSError):
        process.join(1)
        raise RunError(
            f"a worker died with exit code {process.exitcode}; if memory ran out, use fewer workers"
        ) from None
    if not worked:
        raise result
    return result


def _serve(pipe: Connection, function: Callable[[Any], Any]) -> None:
    become_child()
    try:
        while True:
            job = pipe.recv()
            try:
                pipe.send((True, function(job)))
            except Exception as error:
                pipe.send((False, portable(error)))
    except (EOFError, BrokenPipeError):
        pass


def portable(error: Exception) -> Exception:
    """The exception being handled, in a form that another process can unpickle and show."""
    if isinstance(error, InputError):
        return error
    return RunError(f"a worker failed:\n{traceback.format_exc(limit=-3).strip()}")
