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
from maskteach.sb3_private import env_indices
from maskteach.teaching.batch import Options, TeacherBatch
from maskteach.teaching.types import LessonLike
from maskteach.teaching.view import row
from maskteach.teaching.wrappers.env import ENDED

CALL = "call_teachers"


class TaughtVecEnv(VecEnvWrapper):
    """Made by `teach` and `ActionMaskCallback`, directly above the VecEnv that steps the envs."""

    def __init__(
        self,
        venv: VecEnv,
        lesson: LessonLike,
        options: Options,
        training: bool = True,
        needs_mask: bool = True,
    ) -> None:
        self.batch = TeacherBatch(
            lesson, venv.observation_space, venv.action_space, venv.num_envs, options, training
        )
        super().__init__(venv, self.batch.view.space, self.batch.codec.space)
        self.teachers = self.batch.teachers
        sizes = self.batch.codec.env_sizes
        self._fetched: list[Any] = []
        self._fetches = False
        if hasattr(venv, "envs"):
            own_masks = [OwnMask(sizes, env) for env in venv.envs]
        else:
            own_masks = OwnMask.in_workers(sizes, venv)
            self._fetches = venv.has_attr(METHOD)
        for index, own in enumerate(own_masks if self._fetches else ()):
            own.methods.append(partial(self._fetched.__getitem__, index))
        self.batch.attach(own_masks, needs_mask)
        self._choices: list[list[int]] = []
        self._started = time.time()
        self.has_begun = False

    def _rows(self, obs: Any) -> list[Any]:
        if self.batch.view.is_flat and obs.shape[1] <= 256:
            # A lesson reads a list faster than an array.
            rows: list[Any] = obs.tolist() if self.teachers[0].compiled else list(obs)
            return rows
        return [row(obs, index) for index in range(self.num_envs)]

    def reset(self) -> VecEnvObs:
        return self.begin(self.venv.reset())

    def begin(self, obs: Any) -> VecEnvObs:
        """Starts every teacher on envs that have just been reset."""
        self._fetch_masks()
        self.has_begun = True
        for teacher, first, info in zip(self.teachers, self._rows(obs), self.venv.reset_infos, strict=True):
            teacher.begin(first, info)
        return self._present(obs)

    def _fetch_masks(self) -> None:
        if self._fetches:
            self._fetched[:] = self.venv.env_method(METHOD)

    def _present(self, obs: Any) -> VecEnvObs:
        self.reset_infos = self.venv.reset_infos
        shown: VecEnvObs = self.batch.view.batch(obs, self.teachers)
        return shown

    def step_async(self, actions: Array) -> None:
        choices = self.batch.choices(actions, self.num_envs)
        self._choices = choices.tolist()
        self.venv.step_async(self.batch.env_actions(choices))

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, dones, infos = self.venv.step_wait()
        self._fetch_masks()
        steps = zip(
            self.teachers,
            self._choices,
            self._rows(obs),
            rewards.tolist(),
            dones.tolist(),
            infos,
            strict=True,
        )
        infos, shapings = [], []
        for index, (teacher, choices, seen, reward, done, info) in enumerate(steps):
            # On done, obs already belongs to the next episode, while info belongs to this one.
            last = info["terminal_observation"] if done else seen
            shaping, ends, info = teacher.follow(choices, last, reward, done, info)
            infos.append(info)
            shapings.append(shaping)
            if done:
                info["TimeLimit.truncated"] = info.get("TimeLimit.truncated", False) and not ends
            elif ends:
                dones[index] = True
                last = self._end(index, obs, info)
                seen = row(obs, index)
            else:
                continue
            info["terminal_observation"] = self.batch.view.one(last, teacher)
            teacher.begin(seen, self.venv.reset_infos[index])
        if any(shapings):
            rewards = rewards + np.array(shapings, np.result_type(rewards, np.float32))
        return self._present(obs), rewards, dones, infos

    def _end(self, index: int, obs: Any, info: dict[str, Any]) -> Any:
        """Resets one env and returns its last observation. Monitor misses this, so log it as Monitor would."""
        self.venv.reset_infos = list(self.venv.reset_infos)  # SubprocVecEnv's is a tuple
        [(first, self.venv.reset_infos[index])] = self.venv.env_method("reset", indices=index)
        self._fetch_masks()
        teacher = self.teachers[index]
        elapsed = round(time.time() - self._started, 6)
        episode = {"r": teacher.own_return, "l": teacher.decisions, "t": elapsed}
        info.update({ENDED: True, "TimeLimit.truncated": False, "episode": episode})
        if isinstance(obs, dict):
            last: Any = {key: part[index].copy() for key, part in obs.items()}
            for key, part in obs.items():
                part[index] = first[key]
        else:
            last, obs[index] = obs[index].copy(), first
        return last

    def action_masks(self) -> Array:
        return self.batch.masks()

    def set_lesson(self, lesson: LessonLike) -> None:
        self.batch.set_lesson(lesson)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in (METHOD, CALL) or self.venv.has_attr(attr_name)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == METHOD:
            masks = self.batch.masks()
            return list(masks if indices is None else masks[env_indices(self, indices)])
        if method_name == CALL:
            return [getattr(self.batch, args[0])(*args[1:])]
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
