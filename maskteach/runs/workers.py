"""Batches of envs, in this process or in workers that are watched for hangs and deaths."""

import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from maskteach.envs.stepping import stepper
from maskteach.errors import InputError, RunError
from maskteach.masks.layout import Array
from maskteach.masks.own import Env, layers
from maskteach.runs.processes import CONTEXT, Child, send
from maskteach.teaching.view import stack

START_TIMEOUT = 60.0


class WorkerError(RunError):
    """An env hung, died or raised in a worker."""


class Batch:
    """Several envs that reset themselves when their episodes end. `send`, then `receive`, calls a method."""

    def __init__(self, make: Callable[[], Env], count: int) -> None:
        self.envs = [make() for _ in range(count)]
        self._step = stepper(self.envs[0])
        self._call: tuple[str, tuple[Any, ...]] = "", ()

    def send(self, method: str, *args: Any) -> None:
        self._call = method, args

    def receive(self) -> Any:
        return getattr(self, self._call[0])(*self._call[1])

    def reset(self, seeds: Sequence[int | None]) -> tuple[Any, list[dict[str, Any]]]:
        results = [env.reset(seed=seed) for env, seed in zip(self.envs, seeds, strict=True)]
        return stack([obs for obs, _ in results]), [info for _, info in results]

    def step(self, actions: Array) -> tuple[Any, Array, list[dict[str, Any]], dict[int, dict[str, Any]]]:
        """Observations, rewards, infos, and for each env whose episode ended, the new episode's info."""
        observations, rewards, infos, restarts = [], [], [], {}
        for index, (obs, reward, terminated, truncated, info) in enumerate(self._step(self.envs, actions)):
            if terminated or truncated:
                info = info | {
                    "terminal_observation": obs,
                    "TimeLimit.truncated": truncated and not terminated,
                }
                obs, restarts[index] = self.restart(index)
            observations.append(obs)
            rewards.append(reward)
            infos.append(info)
        return stack(observations), np.array(rewards, dtype=np.float32), infos, restarts

    def restart(self, index: int) -> tuple[Any, dict[str, Any]]:
        return self.envs[index].reset()

    def has(self, name: str) -> bool:
        return self.envs[0].has_wrapper_attr(name)

    def is_wrapped(self, kind: type) -> bool:
        return any(isinstance(layer, kind) for layer in layers(self.envs[0]))

    def get(self, name: str, indices: Sequence[int]) -> list[Any]:
        return [self.envs[index].get_wrapper_attr(name) for index in indices]

    def call(self, name: str, indices: Sequence[int], args: Any, kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get(name, indices)]

    def close(self) -> None:
        for env in self.envs:
            env.close()


class _ServedBatch(Batch):
    """Says in shared memory when a step has gone on into a reset, so a hang there is named rightly."""

    resetting: Any

    def restart(self, index: int) -> tuple[Any, dict[str, Any]]:
        self.resetting.value = True
        result = super().restart(index)
        self.resetting.value = False
        return result


def _serve(pipe: Connection, make: Callable[[], Env], count: int, resetting: Any) -> None:
    try:
        batch = _ServedBatch(make, count)
        batch.resetting = resetting
        pipe.send((True, None))
        while True:
            method, args = pipe.recv()
            send(pipe, (True, getattr(batch, method)(*args)))
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:
        pipe.send((False, error if isinstance(error, InputError) else traceback.format_exc(limit=-3).strip()))


class Worker:
    """A Batch in another process."""

    def __init__(self, make: Callable[[], Env], count: int, number: int, timeout: float) -> None:
        self.number, self.timeout = number, timeout
        self._resetting = CONTEXT.RawValue("b", False)
        self._child = Child(
            _serve,
            make,
            count,
            self._resetting,
            death=lambda code: self._failure(f"died with exit code {code}", ""),
        )
        self._call, self._is_waiting = "start", True

    def send(self, method: str, *args: Any) -> None:
        self._call, self._is_waiting = args[0] if method == "call" else method, True
        self._child.send((method, args))

    def receive(self) -> Any:
        timeout = max(self.timeout, START_TIMEOUT) if self._call == "start" else self.timeout
        if not self._child.is_ready(timeout):
            raise self._failure(f"hung for {timeout:g} s", "; if it is only slow, raise `timeout`")
        worked, result = self._child.receive()
        if not worked:
            raise result if isinstance(result, InputError) else self._failure("failed", f":\n{result}")
        self._is_waiting = False
        return result

    def _failure(self, what: str, more: str) -> RunError:
        return WorkerError(
            f"worker {self.number} {what} in {'reset' if self._resetting.value else self._call}(){more}"
        )

    def close(self) -> None:
        try:
            if not self._is_waiting:
                self.timeout = min(self.timeout, 5)
                self.send("close")
                self.receive()
        except RunError:
            pass
        self._child.close()
