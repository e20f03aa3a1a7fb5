"""Batches of envs, in this process or in workers that are watched for hangs and deaths."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from maskteach.agents.team import members_of
from maskteach.envs.batches import row, stack, with_rows
from maskteach.envs.seeding import Seeder
from maskteach.envs.stepping import Stepper
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers
from maskteach.parallel.processes import CONTEXT, Worker
from maskteach.parallel.retries import Retries

START_TIMEOUT = 60.0


class WorkerError(RunError):
    """An env hung, died or raised in a worker."""


class EnvBatch:
    """Several envs that reset themselves when their episodes end. `send`, then `receive`, calls a method."""

    def __init__(self, make: Callable[[], Env], count: int, retry: float, threads: int) -> None:
        self._retry, self._retries, self._returns = retry, list[Retries](), np.zeros(count)
        with ExitStack() as made:
            self.envs: list[Env] = []
            while len(self.envs) < count:
                self.envs += (team := members_of(made.enter_context(make())))
            if len(self.envs) > count:
                raise RunError(
                    f"a team has {len(team)} agents, and each process needs whole teams; make `envs` a multiple of that, times any workers"
                )
            self.close = made.pop_all().close
        self._stepper, self._seeder = Stepper(self.envs, threads), Seeder()
        self._call: tuple[str, tuple[Any, ...]] = "", ()

    def send(self, method: str, *args: Any) -> None:
        self._call = method, args

    def receive(self) -> Any:
        return getattr(self, self._call[0])(*self._call[1])

    def reset(self, seeds: Sequence[int | None]) -> tuple[Any, list[dict[str, Any]]]:
        self._retries = [Retries(self._retry, seed) for seed in seeds if self._retry]
        self._returns[:] = 0
        given = [seed for seed in seeds if seed is not None]
        results = self._seeder.start_all(self.envs, given) if given else [env.reset() for env in self.envs]
        return stack([obs for obs, _ in results]), [info for _, info in results]

    def step(self, actions: Array) -> tuple[Any, Array, Sequence[dict[str, Any]], dict[int, dict[str, Any]]]:
        """Observations, rewards, infos, and for each env whose episode ended, the new episode's info."""
        obs, rewards, terminated, truncated, infos = self._stepper.step(actions)
        if self._retries:
            self._returns += rewards
        ended, firsts, restarts = (terminated | truncated).nonzero()[0].tolist(), [], {}
        for index in ended:
            last = {"terminal_observation": row(obs, index), "TimeLimit.truncated": not terminated[index]}
            infos[index] = infos[index] | last
            first, restarts[index] = self.restart(index, infos[index])
            firsts.append(first)
        if ended:
            obs = with_rows(obs, ended, stack(firsts))
        return obs, rewards.astype(np.float32), infos, restarts

    def restart(self, index: int, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if not self._retries:
            return self.envs[index].reset()
        seed = self._retries[index].next_seed(info, float(self._returns[index]))
        self._returns[index] = 0
        return self._seeder.start(self.envs[index], seed)

    def has(self, name: str) -> bool:
        return self.envs[0].has_wrapper_attr(name)

    def is_wrapped(self, kind: type, indices: Sequence[int]) -> list[bool]:
        return [any(isinstance(layer, kind) for layer in layers(self.envs[index])) for index in indices]

    def visit(self, function: Callable[[Env], Any], indices: Sequence[int]) -> list[Any]:
        return [function(self.envs[index]) for index in indices]

    def get(self, name: str, indices: Sequence[int]) -> list[Any]:
        return [self.envs[index].get_wrapper_attr(name) for index in indices]

    def call(self, name: str, indices: Sequence[int], args: Any, kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get(name, indices)]


class _ServedBatch(EnvBatch):
    """Says in shared memory when a step has gone on into a reset, so a hang there is named rightly."""

    def __init__(self, make: Callable[[], Env], count: int, retry: float, resetting: Any) -> None:
        super().__init__(make, count, retry, threads=1)
        self._resetting = resetting

    def start(self) -> None:
        """Answers once the envs are made."""

    def reset(self, seeds: Sequence[int | None]) -> tuple[Any, list[dict[str, Any]]]:
        np.random.seed(seeds[0])  # or every forked worker would draw the same from it
        return super().reset(seeds)

    def restart(self, index: int, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        self._resetting.value = True
        result = super().restart(index, info)
        self._resetting.value = False
        return result


class EnvWorker:
    """An EnvBatch in another process. The first `receive` waits for its envs to be made."""

    def __init__(
        self, make: Callable[[], Env], count: int, retry: float, number: int, timeout: float
    ) -> None:
        self.number, self.timeout = number, timeout
        self._resetting = CONTEXT.RawValue("b", False)
        self._worker = Worker(partial(_ServedBatch, make, count, retry, self._resetting), self._failure)
        self.send("start")

    def send(self, method: str, *args: Any) -> None:
        self._call = args[0] if method == "call" else method
        self._worker.send(method, *args)

    def receive(self) -> Any:
        timeout = max(self.timeout, START_TIMEOUT) if self._call == "start" else self.timeout
        if not self._worker.is_ready(timeout):
            raise self._failure(f"hung for {timeout:g} s", "; if it is only slow, raise `timeout`")
        return self._worker.receive()

    def _failure(self, what: str, more: str) -> RunError:
        return WorkerError(
            f"worker {self.number} {what} in {'reset' if self._resetting.value else self._call}(){more}"
        )

    def close(self) -> None:
        self._worker.close()
