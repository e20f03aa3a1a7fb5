"""Collectors as Ray actors, each replaced when it is lost."""

import pickle
import warnings
from contextlib import suppress
from typing import Any

from maskteach.errors import InputError, RunError
from maskteach.parallel.cluster.connection import count_cpus, failure, join
from maskteach.parallel.replies import Reply, reply_to
from maskteach.runs.config import Config
from maskteach.training.distributed.collector import Collector, Rollout, RolloutRequest

PLACING_TIMEOUT = 180.0
CLOSING_TIMEOUT = 5.0
MOST_LOSSES = 3


class RolloutActor(Collector):
    """A Collector whose errors come back as replies."""

    def serve(self, request: RolloutRequest) -> Reply:
        return reply_to(self.collect, request)


class RayPool:
    """Actors for a run's envs: by default one for each CPU of the cluster."""

    name, rounds_up = "ray", True

    def __init__(self, address: str, envs: int, count: int | None = None) -> None:
        if count is not None and count > envs:
            raise InputError(f"--actors: {count} actors cannot share {envs} envs; raise `envs` in the config")
        self._ray = join(address)
        cpus = count_cpus(self._ray)
        if count is not None and count > cpus:
            raise InputError(
                f"--actors: the cluster has {cpus} CPUs, and each actor takes one; ask for fewer"
            )
        self.count = count or cpus
        self.handles: list[Any] = []
        self.figures: dict[str, int] = {}
        self._kind = self._ray.remote(RolloutActor)

    def _start(self, config: Config, span: range, cpus: int) -> Any:
        return self._kind.options(num_cpus=cpus, scheduling_strategy="SPREAD").remote(config, span)

    def _await_places(self) -> None:
        calls = [handle.__ray_ready__.remote() for handle in self.handles]
        if late := self._ray.wait(calls, num_returns=len(calls), timeout=PLACING_TIMEOUT)[1]:
            raise RunError(
                f"{len(late)} of {len(calls)} actors did not start within {PLACING_TIMEOUT:g} s; "
                "if the cluster is busy, ask for fewer with --actors"
            )

    def collect(self, config: Config, spans: list[range], request: RolloutRequest) -> list[Rollout]:
        """One batch for each span, in their order."""
        if not self.handles:
            self.handles = [self._start(config, span, cpus=1) for span in spans]
            self._await_places()
        shared, errors = self._ray.put(request), self._ray.exceptions
        busy = {handle.serve.remote(shared): index for index, handle in enumerate(self.handles)}
        rollouts: dict[int, Rollout] = {}
        losses = [0] * len(busy)
        while busy:
            [ready], _ = self._ray.wait(list(busy))
            index = busy.pop(ready)
            try:
                rollouts[index] = self._ray.get(ready).unwrap()
            except errors.RayTaskError as cause:
                raise failure(f"actor {index} failed", cause) from None
            except errors.RayError as cause:
                losses[index] += 1
                if losses[index] >= MOST_LOSSES:
                    raise failure(f"actor {index} was lost {MOST_LOSSES} times in a row", cause) from None
                self._replace(config, spans[index], index, request.snapshot.metadata.steps)
                busy[self.handles[index].serve.remote(shared)] = index
        batches = [rollouts[index] for index in range(len(rollouts))]
        self.figures = {
            "lost": sum(losses),
            "order_bytes": _size(request),
            "batch_bytes": sum(map(_size, batches)),
        }
        return batches

    def _replace(self, config: Config, span: range, index: int, steps: int) -> None:
        warnings.warn(f"step {steps}: actor {index} was lost; a new one takes its place", stacklevel=2)
        self._ray.kill(self.handles[index])
        # It reserves no CPU, so that it finds a place even if the old one's node is gone for good.
        self.handles[index] = self._start(config, span, cpus=0)

    def close(self) -> None:
        handles, self.handles = self.handles, []
        if not self._ray.is_initialized():
            return
        with suppress(self._ray.exceptions.RayError):
            if closing := [handle.close.remote() for handle in handles]:
                self._ray.wait(closing, num_returns=len(closing), timeout=CLOSING_TIMEOUT)
            for handle in handles:
                self._ray.kill(handle)


def _size(message: RolloutRequest | Rollout) -> int:
    """Its bytes as Ray pickles it, counted without copying its arrays."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
    return len(rest) + sum(memoryview(array).nbytes for array in arrays)
