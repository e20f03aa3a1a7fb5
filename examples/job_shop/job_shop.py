"""A job shop as a plain Gymnasium env. Each job visits every machine once, in its own order."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from PIL import Image, ImageColor, ImageDraw

OF_JOBS = ("left", "work", "ready", "machine", "takes", "then_machine", "then_takes")
OF_MACHINES = ("free", "load", "queue")


class JobShop(gym.Env):
    """An action starts a job's next operation, as early as it can start.

    The reward is the fall in a lower bound on the makespan, so a return of -100 is a schedule that ends 100 later than
    the first bound. `reset(options={"machines": ..., "times": ...})` takes a shop in place of a random one.

    | For each job | | For each machine | |
    |---|---|---|---|
    | `left`, `work` | its operations left, and their time | `free` | when its last operation ends |
    | `ready` | when its last operation ends | `load` | the time of all that it has left |
    | `machine`, `takes` | its next operation | `queue` | that of the jobs that need it next |
    | `then_machine`, `then_takes` | the one after | | |
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15, "episode_metrics": {"makespan": "mean"}}  # noqa: RUF012

    def __init__(self, jobs: int = 10, machines: int = 10, render_mode: str | None = None) -> None:
        self.shape, self.render_mode = (jobs, machines), render_mode
        self.action_space = spaces.Discrete(jobs)
        sizes = dict.fromkeys(OF_JOBS, jobs) | dict.fromkeys(OF_MACHINES, machines)
        self.observation_space = spaces.Dict(
            {key: spaces.Box(0, np.inf, (size,)) for key, size in sizes.items()}
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        machines = np.array(options["machines"]) if options else self.np_random.random(self.shape).argsort(1)
        times = np.array(options["times"]) if options else self.np_random.integers(1, 100, self.shape)
        self._routes = [
            [*zip(*pair, strict=True), (0, 0), (0, 0)]
            for pair in zip(machines.tolist(), times.tolist(), strict=True)
        ]
        self._jobs = np.zeros((len(OF_JOBS), self.shape[0]), np.float32)
        self._machines = np.zeros((len(OF_MACHINES), self.shape[1]), np.float32)
        self._machines[1] = np.bincount(machines.ravel(), times.ravel(), self.shape[1])
        for job, route in enumerate(self._routes):
            self._jobs[:, job] = self.shape[1], times[job].sum(), 0, *route[0], *route[1]
            self._machines[2, route[0][0]] += route[0][1]
        self._bound = float(max(self._jobs[1].max(), self._machines[1].max()))
        self.schedule: list[tuple[int, int, float, float]] = []
        """The job, the machine, the start and the end of each operation so far."""
        return self._observation(), {"makespan": self._bound}

    def step(self, action: Any) -> Any:
        job, route = int(action), self._routes[int(action)]
        machine, takes = route.pop(0)
        left, work, ready = self._jobs[:3, job].tolist()
        free, load, queue = self._machines[:, machine].tolist()
        end = max(ready, free) + takes
        self._jobs[:, job] = left - 1, work - takes, end, *route[0], *route[1]
        self._machines[:, machine] = end, load - takes, queue - takes
        self._machines[2, route[0][0]] += route[0][1]
        self.schedule.append((job, machine, end - takes, end))
        before, self._bound = self._bound, max(self._bound, end + work - takes, end + load - takes)
        is_done = len(self.schedule) == self.shape[0] * self.shape[1]
        return self._observation(), before - self._bound, is_done, False, {"makespan": self._bound}

    def action_masks(self) -> np.ndarray:
        return self._jobs[0] > 0

    def _observation(self) -> dict[str, np.ndarray]:
        return dict(zip(OF_JOBS + OF_MACHINES, [*self._jobs.copy(), *self._machines.copy()], strict=True))

    def render(self) -> np.ndarray:
        """A Gantt chart, with a row for each machine and a colour for each job."""
        jobs, machines = self.shape
        image = Image.new("RGB", (640, 70 + 22 * machines), "white")
        draw, scale = ImageDraw.Draw(image), 560 / self._bound

        def block(job: int, left: float, right: float, top: float) -> None:
            colour = ImageColor.getrgb(f"hsl({job * 360 // jobs}, 60%, {55 + 15 * (job % 2)}%)")
            draw.rectangle((left, top, right, top + 19), colour, "white")
            if right - left > 15:
                draw.text((left + 3, top + 4), str(job), "black")

        for job in range(jobs):  # the key
            block(job, 230 + 400 * job / jobs, 230 + 400 * (job + 1) / jobs, 8)
        for machine in range(machines):
            draw.text((6, 68 + 22 * machine), f"machine {machine}", "black")
        for job, machine, start, end in self.schedule:
            block(job, 70 + start * scale, 70 + end * scale, 64 + 22 * machine)
        words = f"ends at {self._bound:.0f}" + " or later" * bool(self._jobs[0].any())
        draw.text((630, 40), words, "black", anchor="ra", font_size=13)
        return np.asarray(image)


gym.register("JobShop-v0", JobShop)
