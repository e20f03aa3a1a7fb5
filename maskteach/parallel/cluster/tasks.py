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
    task = ray.remote(num_cpus=1, max_retries=RETRIES)(reply_to)
    shared, waiting = ray.put(function), enumerate(jobs)
    busy: dict[Any, int] = {}
    try:
        while True:
            while len(busy) < (width or count_cpus(ray)) and (entry := next(waiting, None)):
                busy[task.remote(shared, entry[1])] = entry[0]
            if not busy:
                return
            [ready], _ = ray.wait(list(busy))
            yield busy.pop(ready), ray.get(ready).unwrap()
    except ray.exceptions.RayError as cause:
        raise failure("a Ray task failed", cause) from None
    finally:
        for running in busy if ray.is_initialized() else ():
            ray.cancel(running, force=True)
