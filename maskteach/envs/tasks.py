"""A new task for each episode, on any env with `sample_tasks(n)` and `reset_task(task)`."""

from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from maskteach.envs.protocols import SamplesTasks, SetsTasks, Task, offered
from maskteach.errors import RunError
from maskteach.masks.survey import Env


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
    """

    keeps_actions = True

    def __init__(self, env: Env, tasks: Sequence[Task] | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, tasks=tasks)
        super().__init__(env)
        self.task: Task = {}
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
        self.tasks = tasks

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
            self.task = self.tasks[int(self._rng.integers(len(self.tasks)))]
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
        return obs, reward, terminated, truncated, info | {"task": self.task}
