"""Teachers for a VecEnv. They live beside the policy, so a mask costs no trip to a worker."""

import time
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.masks.own import METHOD, OwnMask
from maskteach.teaching.env import ENDED
from maskteach.teaching.group import Group, Options
from maskteach.teaching.rewards import BONUS, COST, FinalInfo
from maskteach.teaching.view import row

CALL = "call_teachers"


class TaughtVecEnv(VecEnvWrapper):
    """Made by `teach` and `ActionMaskCallback`, directly above the VecEnv that steps the envs."""

    def __init__(self, venv: VecEnv, lesson: Any, options: Options, training: bool = True) -> None:
        self.group = Group(
            lesson, venv.observation_space, venv.action_space, venv.num_envs, options, training
        )
        super().__init__(venv, self.group.view.space, self.group.codec.space)
        self.teachers = self.group.teachers
        sizes = self.group.codec.env_sizes
        self._fetched: list[Any] = []
        self._fetches = False
        if hasattr(venv, "envs"):
            self._own = [OwnMask(sizes, env) for env in venv.envs]
        else:
            self._own = OwnMask.in_workers(sizes, venv)
            self._fetches = venv.has_attr(METHOD)
        if self._fetches:
            for index, own in enumerate(self._own):
                own.methods.append(partial(self._fetched.__getitem__, index))
        self._choices: list[list[int]] = []
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, dtype=int)
        self._is_shaped = [False] * self.num_envs
        self._started = time.time()
        self.has_begun = False

    def _rows(self, obs: Any) -> list[Any]:
        if self.group.view.is_flat and obs.shape[1] <= 256:
            rows: list[Any] = obs.tolist() if self.teachers[0].program else list(obs)  # a list is read faster
            return rows
        return [row(obs, index) for index in range(self.num_envs)]

    def reset(self) -> VecEnvObs:
        return self.begin(self.venv.reset())

    def begin(self, obs: Any) -> VecEnvObs:
        """Starts every teacher on envs that have just been reset."""
        rows, infos = self._rows(obs), self.venv.reset_infos
        self._returns[:] = self._lengths[:] = 0
        self._is_shaped, self.has_begun = [False] * self.num_envs, True
        for teacher, first, info in zip(self.teachers, rows, infos, strict=True):
            teacher.reset(first, info)
        return self._present(obs, rows, infos)

    def _present(self, obs: Any, rows: list[Any], infos: list[dict[str, Any]]) -> VecEnvObs:
        if self._fetches:
            self._fetched[:] = self.venv.env_method(METHOD)
        for teacher, own, seen, info in zip(self.teachers, self._own, rows, infos, strict=True):
            if (bits := own.read(seen, info)) is not None or teacher.lesson is None:
                self.group.restrict(teacher, bits)
        self.reset_infos = self.venv.reset_infos
        shown: VecEnvObs = self.group.view.batch(obs, self.teachers)
        return shown

    def step_async(self, actions: Array) -> None:
        choices = self.group.choices(actions, self.num_envs)
        self._choices = choices.tolist()
        self.venv.step_async(self.group.env_actions(choices))

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, dones, infos = self.venv.step_wait()
        self._returns += rewards
        self._lengths += 1
        rows, infos, latest = self._rows(obs), list(infos), list(infos)
        for index, (teacher, done, info) in enumerate(zip(self.teachers, dones.tolist(), infos, strict=True)):
            # On done, obs already belongs to the next episode, while info belongs to this one.
            last = info["terminal_observation"] if done else rows[index]
            bonus, ends = teacher.step(self._choices[index], last, info)
            if bonus:
                rewards[index] += bonus
                info[BONUS], self._is_shaped[index] = bonus, True
            if cost := teacher.script.cost:
                rewards[index] -= cost
                info[COST], self._is_shaped[index] = cost, True
            if not (done or ends):
                continue
            if done:
                latest[index] = self.venv.reset_infos[index]
                info["TimeLimit.truncated"] = info.get("TimeLimit.truncated", False) and not ends
            else:
                dones[index] = True
                last = self._end(index, obs, info)
                rows[index], latest[index] = row(obs, index), self.venv.reset_infos[index]
            info["terminal_observation"] = self.group.view.one(last, teacher)
            if self._is_shaped[index]:
                infos[index] = FinalInfo.of(info, float(self._returns[index]))
            self._returns[index] = self._lengths[index] = self._is_shaped[index] = False
            teacher.reset(rows[index], latest[index])
        return self._present(obs, rows, latest), rewards, dones, infos

    def _end(self, index: int, obs: Any, info: dict[str, Any]) -> Any:
        """Resets one env and returns its last observation. Monitor misses this, so log it as Monitor would."""
        self.venv.reset_infos = list(self.venv.reset_infos)  # SubprocVecEnv's is a tuple
        [(first, self.venv.reset_infos[index])] = self.venv.env_method("reset", indices=index)
        elapsed = round(time.time() - self._started, 6)
        episode = {"r": float(self._returns[index]), "l": int(self._lengths[index]), "t": elapsed}
        info.update({ENDED: True, "TimeLimit.truncated": False, "episode": episode})
        if isinstance(obs, dict):
            last: Any = {key: part[index].copy() for key, part in obs.items()}
            for key, part in obs.items():
                part[index] = first[key]
        else:
            last, obs[index] = obs[index].copy(), first
        return last

    def action_masks(self) -> Array:
        return self.group.masks()

    def set_lesson(self, lesson: Any) -> None:
        self.group.set_lesson(lesson)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in (METHOD, CALL) or self.venv.has_attr(attr_name)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == METHOD:
            masks = self.group.masks()
            return list(masks if indices is None else masks[list(self._get_indices(indices))])
        if method_name == CALL:
            return [getattr(self.group, args[0])(*args[1:])]
        return self.venv.env_method(method_name, *args, indices=indices, **kwargs)


def innermost_wrapper(venv: VecEnv) -> VecEnvWrapper | None:
    """The wrapper under which a teacher sees raw observations, if `venv` has any."""
    wrapper = None
    while isinstance(venv, VecEnvWrapper):
        if venv.action_space != venv.venv.action_space:
            raise MaskError(
                f"{type(venv).__name__} changes the actions, which would void masks; call teach() first"
            )
        wrapper, venv = venv, venv.venv
    return wrapper


def find_taught(venv: VecEnv) -> tuple[VecEnvWrapper | None, TaughtVecEnv | None]:
    """The TaughtVecEnv among the wrappers, after the wrapper that holds it."""
    holder = None
    while isinstance(venv, VecEnvWrapper):
        if isinstance(venv, TaughtVecEnv):
            return holder, venv
        holder, venv = venv, venv.venv
    return None, None
