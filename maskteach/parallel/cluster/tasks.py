"""Independent jobs as Ray tasks."""

from collections.abc import Callable, Generator, Iterable
from typing import Any

from maskteach.parallel.cluster.connection import count_cpus, failure, join
from maskteach.parallel.replies import reply_to

RETRIES = 3


def run_tasks(
    function: Callable[[Any], Any], jobs: Iterable[Any], address: str, width: int
) -> Generator[tuple[int, Any], None, None]:
    """Each job's number and result, as they finish. A job whose worker or node is lost runs again."""
    ray = join(address)
    # Ray's own retries are off, since it would retry a job that runs out of memory without end.
    task = ray.remote(num_cpus=1, max_retries=0)(reply_to)
    shared, waiting = ray.put(function), enumerate(jobs)
    busy: dict[Any, tuple[int, Any, int]] = {}
    try:
        while True:
            while len(busy) < (width or count_cpus(ray)) and (entry := next(waiting, None)):
                busy[task.remote(shared, entry[1])] = *entry, RETRIES
            if not busy:
                return
            [ready], _ = ray.wait(list(busy))
            number, job, retries = busy.pop(ready)
            try:
                reply = ray.get(ready)
            except ray.exceptions.RayError as cause:
                if not retries or isinstance(cause, ray.exceptions.RayTaskError):
                    raise
                busy[task.remote(shared, job)] = number, job, retries - 1
            else:
                yield number, reply.unwrap()
    except ray.exceptions.RayError as cause:
        raise failure("a Ray task failed", cause) from None
    finally:
        for running in busy if ray.is_initialized() else ():
            ray.cancel(running, force=True)
