"""A new task for each episode, on any env with `sample_tasks(n)` and `reset_task(task)`."""

from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from maskteach.envs.protocols import SamplesTasks, SetsTasks, Task, offered
from maskteach.errors import RunError
from maskteach.masks.survey import Env

PATIENCE = 2
"""The failures in a row after which a curriculum goes back."""


def apply_task(env: Env, task: Task) -> None:
    """Sets the task of an env's following episodes."""
    if (setter := offered(env, SetsTasks)) is None:
        raise RunError(
            f"{env.unwrapped} has no tasks: it needs the methods sample_tasks(n) and reset_task(task)"
        )
    try:
        setter.reset_task(task)
    except (ValueError, TypeError, KeyError) as cause:
        raise RunError(f"the env refuses the task {task}: {cause}") from cause


class TaskFamily(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Draws each episode's task from `tasks`, or if that is None from the env, and gives `info["task"]`.

    A reset's seed fixes the task too. `reset(options={"task": ...})` plays a given one.

    Args:
        env: An env with `reset_task(task)`.
        tasks: The tasks to draw from; None to ask the env's `sample_tasks(n)`.
        curriculum: Take the tasks in their order, from easy to hard. A success leads to the next, and two failures in
            a row to the one before. After the last, any may come. An episode's last `info["is_success"]` decides.
    """

    keeps_actions = True

    def __init__(self, env: Env, tasks: Sequence[Task] | None = None, curriculum: bool = False) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, tasks=tasks, curriculum=curriculum)
        super().__init__(env)
        self.task: Task = {}
        self.curriculum = curriculum
        if tasks is None and curriculum:
            raise RunError("a curriculum needs a list of tasks, from easy to hard; give `tasks`")
        self._sampler = offered(env, SamplesTasks)
        self._rng = np.random.default_rng()
        self.set_tasks(tasks)

    def set_tasks(self, tasks: Sequence[Task] | None) -> None:
        """Replaces the tasks, from the next episode on.

        Args:
            tasks: As for the wrapper itself.
        """
        if tasks is None and self._sampler is None:
            raise RunError(f"{self.unwrapped} has no tasks to sample: it needs the method sample_tasks(n)")
        if tasks is not None and not tasks:
            raise RunError("the list of tasks is empty; give at least one")
        for task in [*(tasks or ()), *([self.task] if self.task else ())]:
            apply_task(self.env, task)
        self.tasks, self.level, self._failures = tasks, 0, 0

    def note_ending(self, info: Mapping[str, Any]) -> None:
        """Moves along the curriculum. `step` calls it; so does whoever ends an episode, or steps the env, by other means.

        Args:
            info: The last of an episode.
        """
        if not (self.curriculum and self.tasks):
            return
        if not {"is_success", "ended_by_lesson"} & info.keys():
            raise RunError(
                'a curriculum goes by info["is_success"], which this env does not give at an episode\'s end'
            )
        self._failures = 0 if info.get("is_success") else self._failures + 1
        if not self._failures:
            is_last = self.level + 1 == len(self.tasks)
            self.level = int(self._rng.integers(len(self.tasks))) if is_last else self.level + 1
        elif self._failures == PATIENCE:
            self.level, self._failures = max(self.level - 1, 0), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Draws the next task, or takes `options["task"]`, and sets it before the env resets."""
        options = dict(options or {})
        if seed is not None:
            self._rng = np.random.default_rng([seed, 1])
        if "task" in options:
            self.task = options.pop("task")
        elif self.tasks is not None:
            self.task = self.tasks[
                self.level if self.curriculum else int(self._rng.integers(len(self.tasks)))
            ]
        else:
            if seed is not None:
                self.env.reset(seed=seed)  # seeds the generator that the env samples with
            assert self._sampler is not None
            [self.task] = self._sampler.sample_tasks(1)
        apply_task(self.env, self.task)
        obs, info = self.env.reset(seed=seed, options=options or None)
        return obs, info | {"task": self.task}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """The info gains the episode's `task`."""
        obs, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            self.note_ending(info)
        return obs, reward, terminated, truncated, info | {"task": self.task}
