"""What the replays of all off-policy learners have: a count of rows, room to grow, and true last observations."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from maskteach.masks.layout import Array

LAST_OBS = "raw_terminal_observation"


class KeepsLastObservation(VecEnvWrapper):
    """Beneath VecNormalize. SB3 undoes the normalising of an episode's last observation, but not its clipping or rounding."""

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        _, _, dones, infos = result = self.venv.step_wait()
        for index in dones.nonzero()[0]:
            infos[index][LAST_OBS] = infos[index]["terminal_observation"]
        return result


class CountsRows:
    """For a replay buffer. A row is one step of all envs."""

    buffer_size: int
    n_envs: int
    rows = 0
    """How many were ever added."""
    most_rows = 0
    """Until it has room for so many, it grows when it is full."""

    def add(
        self: Any, obs: Any, next_obs: Any, action: Array, reward: Array, done: Array, infos: Any
    ) -> None:
        row = self.pos
        super().add(obs, next_obs, action, reward, done, infos)  # type: ignore[misc]
        for index in np.flatnonzero(done):
            if isinstance(last := infos[index].get(LAST_OBS), dict):
                for key, part in last.items():
                    self.next_observations[key][row, index] = part
            elif last is not None:
                self.next_observations[row, index] = last
        self.rows += 1
        if self.rows == self.buffer_size < self.most_rows:
            self.make_room(2 * self.rows)
            self.pos, self.full = self.rows, False

    def make_room(self: Any, rows: int) -> None:
        """For so many, as far as it may grow. No row has been overwritten yet."""

        def grown(column: Any) -> Any:
            if isinstance(column, dict):
                return {key: grown(part) for key, part in column.items()}
            if not (isinstance(column, np.ndarray) and column.shape[:2] == (self.buffer_size, self.n_envs)):
                return column
            larger = np.zeros((size, *column.shape[1:]), column.dtype)
            larger[: self.rows] = column[: self.rows]
            return larger

        if (size := min(rows, self.most_rows)) > self.buffer_size:
            vars(self).update(grown(vars(self)), buffer_size=size)
