"""The VecEnv of a run: several envs to a process, and no value that is not finite."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from maskteach.envs.batches import stack
from maskteach.envs.infos import joined
from maskteach.envs.statistics import Statistics, pooled, read_statistics, write_statistics
from maskteach.errors import RunError
from maskteach.masks.finite import not_finite
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env
from maskteach.parallel.env_workers import EnvBatch, EnvWorker, WorkerError
from maskteach.sb3_private import env_indices, take_seeds


def shared_out(envs: int, parts: int, team: int = 1) -> list[range]:
    """The numbers of the envs that each process gets: whole teams, and at least one.

    >>> shared_out(6, 2, team=2)
    [range(0, 4), range(4, 6)]
    """
    teams = np.array_split(range(0, envs, team), min(parts, -(-envs // team)))
    return [range(int(each[0]), min(int(each[-1]) + team, envs)) for each in teams]


class RunVecEnv(VecEnv):
    """With no workers, all envs live here. Results do not depend on how the envs are shared out.

    Where the env gives its infos as arrays, a step gives `Infos`, with a dict only for each episode that has ended.
    Envs that live here, and are stepped in one call, may use so many `threads`.
    """

    def __init__(
        self,
        make: Callable[[], Env],
        count: int,
        workers: int = 0,
        timeout: float = 60.0,
        retry: float = 0.0,
        threads: int = 1,
    ) -> None:
        self._spans = shared_out(count, max(workers, 1))
        self._batches: list[EnvBatch | EnvWorker] = []
        self._is_busy = False
        try:
            if workers:
                self._batches += [
                    EnvWorker(make, len(span), retry, number, timeout)
                    for number, span in enumerate(self._spans)
                ]
                for batch in self._batches:
                    batch.receive()
            else:
                self._batches.append(local := EnvBatch(make, count, retry, threads))
                self.envs = local.envs
            self.num_envs = count
            super().__init__(
                count, self.get_attr("observation_space", 0)[0], self.get_attr("action_space", 0)[0]
            )
            self.team_size: int = self.get_attr("metadata", 0)[0].get("team_size", 1)
            self._statistics: Statistics = self._each("visit", read_statistics, 0)[0]
        except BaseException:
            self.close()
            raise

    def reset(self) -> VecEnvObs:
        seeds, self._is_busy = take_seeds(self), True
        for batch, span in zip(self._batches, self._spans, strict=True):
            batch.send("reset", seeds[span.start : span.stop])
        results = [batch.receive() for batch in self._batches]
        self._is_busy = False
        self.reset_infos = [info for _, infos in results for info in infos]
        obs: VecEnvObs = _finite(_joined([obs for obs, _ in results]), "obs")
        return obs

    def step_async(self, actions: Array) -> None:
        self._is_busy = True
        for batch, span in zip(self._batches, self._spans, strict=True):
            batch.send("step", actions[span.start : span.stop])

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, infos, restarts = zip(
            *[batch.receive() for batch in self._batches], strict=True
        )
        self._is_busy = False
        dones = np.zeros(self.num_envs, dtype=bool)
        for span, restarted, part in zip(self._spans, restarts, infos, strict=True):
            for index, info in restarted.items():
                _finite(stack([part[index]["terminal_observation"]]), "the last obs", span[index])
                dones[span[index]], self.reset_infos[span[index]] = True, info
        obs = _finite(_joined(observations), "obs")
        return obs, _finite(_joined(rewards), "reward"), dones, joined(infos)

    def _each(self, method: str, name: Any, indices: VecEnvIndices, *args: Any) -> list[Any]:
        wanted, asked = env_indices(self, indices), []
        for batch, span in zip(self._batches, self._spans, strict=True):
            if own := [index - span.start for index in wanted if index in span]:
                batch.send(method, name, own, *args)
                asked.append(batch)
        return [result for batch in asked for result in batch.receive()]

    def statistics(self) -> Statistics:
        """Those of the envs' wrappers, pooled. After a step that never came back, those that were read last."""
        if self._statistics and not self._is_busy:
            with suppress(WorkerError):
                self._statistics = pooled(self._each("visit", read_statistics, None))
        return self._statistics

    def restore_statistics(self, statistics: Statistics) -> None:
        if statistics:
            self._each("visit", partial(write_statistics, statistics, share=1 / self.num_envs), None)

    def has_attr(self, attr_name: str) -> bool:
        self._batches[0].send("has", attr_name)
        return bool(self._batches[0].receive())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._each("get", attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        return self._each("call", method_name, indices, args, kwargs)

    def visit_env(self, index: int, function: Callable[[Env], Any]) -> Any:
        """`function(env)`, called where that env lives."""
        return self._each("visit", function, index)[0]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: Any = None
    ) -> list[bool]:
        return self._each("is_wrapped", wrapper_class, indices)

    def close(self) -> None:
        while self._batches:
            self._batches.pop().close()


def _joined(parts: Any) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)


def _finite(batch: Any, name: str, first_env: int = 0) -> Any:
    if fault := not_finite(batch, name, is_batch=True):
        raise RunError(f"{fault[1]} in env {first_env + fault[0]}")
    return batch
