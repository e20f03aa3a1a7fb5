"""Stepping several envs of one kind, in one call where the env offers that."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.envs.batches import rows_of, stack_steps
from maskteach.envs.infos import Infos
from maskteach.envs.protocols import Steps, StepsMany
from maskteach.envs.tasks import TaskFamily
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers

_CHECKS = ("Contract", "OrderEnforcing", "PassiveEnvChecker")


class Stepper:
    """Steps copies of one env: by its `batch_stepper`, unless a wrapper or a subclass has a say in `step`."""

    def __init__(self, envs: Sequence[Env], threads: int = 1) -> None:
        self._envs, self._all_rows = envs, np.arange(len(envs))
        self._is_discrete = isinstance(envs[0].action_space, spaces.Discrete)
        self._step_together: Callable[[Array, Array], Steps] | None = None
        base = envs[0].unwrapped
        if isinstance(base, StepsMany) and all(_is_bare(env, type(base)) for env in envs):
            self._step_together = base.batch_stepper([env.unwrapped for env in envs], threads)
        families = [
            next((each for each in layers(env) if isinstance(each, TaskFamily)), None) for env in envs
        ]
        self._families = [each for each in families if each]
        if 0 < len(self._families) < len(envs):
            self._step_together = None

    def step(
        self, actions: Array, rows: Array | None = None
    ) -> tuple[Any, Array, Array, Array, Infos | list[dict[str, Any]]]:
        """The observations [n, ...], rewards [n], terminated [n], truncated [n] and infos. No env is reset.

        Args:
            actions: [n, ...].
            rows: [n], the indices of the envs, each at most once; None for all.
        """
        rows = self._all_rows if rows is None else rows
        if self._step_together:
            obs, rewards, terminated, truncated, given = self._step_together(rows, actions)
        else:
            obs, rewards, terminated, truncated, given = stack_steps(self.step_each(actions, rows))
        infos = Infos(dict(given), len(rows)) if isinstance(given, Mapping) else list(given)
        if self._step_together and self._families:
            tasks = np.fromiter((self._families[row].task for row in rows.tolist()), object, len(rows))
            if isinstance(infos, Infos):
                infos.add("task", tasks)
            else:
                infos = [info | {"task": task} for info, task in zip(infos, tasks, strict=True)]
            for at in (terminated | truncated).nonzero()[0].tolist():
                self._families[rows[at]].note_ending(infos[at])
        return obs, rewards, terminated, truncated, infos

    def step_each(self, actions: Array, rows: Array) -> list[Any]:
        """The same, as what each env's own `step` gives."""
        if self._step_together:
            obs, *columns, infos = self.step(actions, rows)
            return list(zip(rows_of(obs), *(each.tolist() for each in columns), infos, strict=True))
        plain = actions.tolist() if self._is_discrete else actions  # some envs refuse numpy's integers
        return [self._envs[row].step(each) for row, each in zip(rows.tolist(), plain, strict=True)]


def _is_bare(env: Env, kind: type) -> bool:
    """Whether it is of this kind, and its steps are those that `batch_stepper` was written for."""
    *wrappers, base = layers(env)
    owner = next(each for each in kind.__mro__ if "step" in vars(each))
    only_watch = all(type(each).__name__ in _CHECKS or type(each) is TaskFamily for each in wrappers)
    return type(base) is kind and "batch_stepper" in vars(owner) and only_watch
