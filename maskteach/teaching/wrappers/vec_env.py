"""Teachers for a VecEnv. They live beside the policy, so a mask costs no trip to a worker."""

import time
import warnings
from collections.abc import Sequence
from copy import copy, deepcopy
from functools import partial
from typing import Any, cast

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from maskteach.envs.batches import row
from maskteach.envs.odometer import Motion, Odometer
from maskteach.envs.protocols import decision_seconds, paths_of
from maskteach.envs.vec_proxy import VecProxy
from maskteach.envs.vec_stack import has_attr, in_env, innermost, survey_of, vec_layers
from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.masks.limits import are_alike, limits_in
from maskteach.masks.resizing import bounded_actions
from maskteach.masks.survey import KEY, METHOD, Env, has_method
from maskteach.sb3_private import env_indices
from maskteach.teaching.limits import EnvLink
from maskteach.teaching.options import EnvFacts, Options, Purpose
from maskteach.teaching.practice import Start
from maskteach.teaching.rewards import Outcome
from maskteach.teaching.step.path import FAILED
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.teachers import Teachers
from maskteach.teaching.types import LessonLike, declared
from maskteach.teaching.wrappers.front import BEHIND, TaughtFront, ending_info
from maskteach.teaching.wrappers.monitors import log_ending
from maskteach.teaching.wrappers.shaping import RELABEL, keep_costs, relabel

CALL = "call_teachers"


class TaughtVecEnv(TaughtFront, VecProxy):
    """Made by `teach` and `ActionMaskCallback`, directly above the VecEnv that steps the envs."""

    def __init__(
        self, venv: VecEnv, lesson: LessonLike, options: Options, training: bool, is_users: bool = True
    ) -> None:
        self._base = base = innermost(venv)
        envs = getattr(base, "envs", None)
        if envs and not (len(envs) == venv.num_envs and isinstance(envs[0], gym.Env)):
            envs = None
        space = venv.action_space
        if space == base.action_space and isinstance(space, gym.spaces.Box) and not space.is_bounded():
            space = bounded_actions(envs[0]) if envs else in_env(base, 0, bounded_actions) or space
        self._fetched: dict[str, Any] = {}
        purpose = Purpose(training, is_users, resets_itself=True)
        self.batch = Teachers(
            lesson, venv.observation_space, space, *self._reach(venv, envs), options, purpose
        )
        super().__init__(venv, self.batch.view.space, self.batch.codec.space)
        self.outcome = Outcome.of_nothing(None, [])
        """What the lesson made of the latest step."""
        self._odometers = [Odometer(env) for env in envs or () if is_users]
        self.action_space = self.batch.action_space
        self.choices: Array = np.empty(0)
        """Those of the latest step."""
        self._reports: list[dict[str, Any]] = []
        self._started = time.time()
        self._infos_seen: object = None
        self.has_begun = False
        self._first_infos: list[tuple[Any, Any]] = []
        """While the VecEnv has not shown that it renews `reset_infos`: those of the reset, with their masks then."""
        self._renews = bool(envs) or isinstance(base, DummyVecEnv | SubprocVecEnv)

    def _reach(self, venv: VecEnv, envs: Sequence[Env] | None) -> tuple[list[EnvLink], EnvFacts]:
        """It also finds the masks that come for all envs at once: from workers, or from a VecEnv's own method."""
        base, rows = self._base, range(venv.num_envs)
        self._fetchers = {
            f"{type(layer).__name__}.{METHOD}()": getattr(layer, METHOD)
            for layer in vec_layers(venv)
            if has_method(layer)
        }
        found = [] if envs else survey_of(base)
        is_wrappers = not self._fetchers and has_attr(venv, METHOD) and not has_attr(base, METHOD)
        if is_wrappers or (any(layer.has_method for layer in found) and not has_method(base)):
            self._fetchers[f"{METHOD}()"] = partial(venv.env_method, METHOD)
        methods = [[(name, partial(self._fetch, name, at)) for name in self._fetchers] for at in rows]
        if envs:
            return [EnvLink(envs[at], envs, methods=methods[at]) for at in rows], EnvFacts.of(envs[0])
        looks = [found.copy if at else partial(survey_of, base) for at in rows]  # one may speak for them all
        has_commands = has_attr(base, "underlying_actions")
        links = [
            EnvLink(None, (), partial(in_env, base, at), looks[at], methods[at], partial(_space_of, base, at))
            for at in rows
        ]
        return links, EnvFacts(
            in_env(base, 0, decision_seconds),
            base.env_method("underlying_actions", indices=0)[0] if has_commands else (),
            vars(base).get("team_size", 1),
            in_env(base, 0, paths_of),
        )

    def _fetch(self, name: str, index: int) -> Any:
        if name not in self._fetched:
            self._fetched[name] = self._fetchers[name]()
        if len(masks := self._fetched[name]) != self.num_envs:
            raise MaskError(f"{name} gives {len(masks)} rows; give one mask for each of {self.num_envs} envs")
        return masks[index]

    @property
    def teachers(self) -> list[Teacher]:
        """The teacher of each env."""
        return [Teacher.of(self.batch, row) for row in self.batch.all]

    def share_lesson(self, is_in_place: bool = True) -> None:
        """Lets the other seats of a game keep to the lesson, while this wrapper is in place."""
        if hasattr(self._base, "teach_opponents"):
            self._base.teach_opponents(self.batch if is_in_place else None)

    @property
    def needs_reset(self) -> bool:
        """Whether guards must see a reset, to learn which wrapper gives the masks and bounds."""
        if getattr(self._base, "has_opponents", False):  # they may have opened the games without the lesson
            return True
        has_key = isinstance(space := self.venv.observation_space, gym.spaces.Dict) and KEY in space.spaces
        limits = self.batch.limits[0]
        return bool(limits.guards or limits.has_remote_guards) and (
            has_key or bool(limits_in(None, self._base.reset_infos[0]))
        )

    def behind(self) -> dict[int, Motion]:
        """The envs that something else has moved."""
        if isinstance(self._base, SubprocVecEnv) and self.has_begun:  # it makes new infos at each step
            is_current = self._base.reset_infos is self._infos_seen
            return {} if is_current else dict.fromkeys(range(self.num_envs), Motion.STEP)
        motions = enumerate(each.look() for each in self._odometers)
        return {index: motion for index, motion in motions if motion and self.batch.can_lag(index)}

    def _catch_up(self) -> None:
        for index, motion in self.behind().items():
            if motion == Motion.CHANGE:  # a callback may have set the state that it wants
                warnings.warn(f"{BEHIND}; give whatever steps it an env of its own", stacklevel=3)
                continue
            warnings.warn(f"{BEHIND}; a new episode begins. Give the other an env of its own", stacklevel=3)
            self.batch.reset([index], [self._restart(index)], [self._base.reset_infos[index]])
            self._infos_seen = self._base.reset_infos
            self._look_anew()

    def _look_anew(self) -> None:
        for odometer in self._odometers:
            odometer.look()

    def _restart(self, index: int, start: Start | None = None) -> Any:
        arguments = {"options": start.options} if start else {}
        self._base.reset_infos = list(self._base.reset_infos)  # SubprocVecEnv's is a tuple
        try:
            [(first, self._base.reset_infos[index])] = self._base.env_method(
                "reset", indices=index, **arguments
            )
        except (AttributeError, NotImplementedError, TypeError) as cause:
            raise MaskError(
                f"{type(self._base).__name__} cannot reset one env alone ({cause}), so a lesson cannot end its "
                "episodes; remove `end: true`"
            ) from cause
        self._fetched.clear()
        return first

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Fixes the envs' next episodes, and the orders that are drawn."""
        seeds = self.venv.seed(seed)
        if seed is not None:
            self.batch.seed(seed)
        return seeds

    def reset(self) -> VecEnvObs:
        """Starts all episodes, and gives the policy's view, with the envs as the first axis."""
        return self.begin(self.venv.reset())

    def begin(self, obs: Any) -> VecEnvObs:
        """Starts every teacher on envs that have just been reset."""
        self._fetched.clear()
        self.has_begun = True
        if not self._renews:
            self._first_infos = [(info, deepcopy(limits_in(None, info))) for info in self._base.reset_infos]
        self.batch.reset(self.batch.all, _copied(obs), list(self._base.reset_infos))
        self._look_anew()
        return self._present(obs)

    def _present(self, obs: Any) -> VecEnvObs:
        self.reset_infos = self._infos_seen = self._base.reset_infos
        shown: VecEnvObs = self.batch.observe(self.batch.all, obs)
        return shown

    def step_async(self, actions: Array) -> None:
        """Takes the policy's choices, in the shape (envs, dimensions)."""
        batch = self.batch
        if not batch.was_asked:
            self._catch_up()
        self.choices, self._reports = self._choices_for(actions)
        actions = batch.to_env(batch.all, self.choices)
        if batch.limits[0].link.visit and batch.has_rules:
            guarded = [row for row in batch.all if batch.limits[row].has_remote_guards]
            if guarded:
                permits = [
                    batch.permit(row, self.choices[row], actions[row], is_sent=True) for row in batch.all
                ]
                self._base.env_method("take_permits", permits, indices=guarded)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        """The policy's view, the rewards for training (envs,), the ends (envs,) and the infos."""
        obs, rewards, dones, infos = self.venv.step_wait()
        self._fetched.clear()
        if self._reports:
            infos = [info | report for info, report in zip(infos, self._reports, strict=True)]
        batch, last, ended = self.batch, _copied(obs), dones.nonzero()[0].tolist()
        for index in ended:  # obs belongs to the next episode already, while info belongs to this one
            _put(last, index, infos[index]["terminal_observation"])
        self.outcome = outcome = batch.step(batch.all, last, rewards, dones, infos)
        infos, ended = outcome.infos, sorted({*ended, *outcome.over})
        starts = {index: batch.draw_start(index) for index in ended}
        for index, start in starts.items():
            info, ending = infos[index], outcome.ends[index]
            if not dones[index]:
                self._end(index, info)
                info.update({"terminal_observation": row(last, index), "TimeLimit.truncated": True})
            if start or not dones[index]:
                _put(obs, index, self._restart(index, start))
            dones[index] = True
            info["TimeLimit.truncated"] = bool(info.get("TimeLimit.truncated", False) and ending != FAILED)
            info["terminal_observation"] = batch.observe_one(index, info["terminal_observation"])
        if ended:
            batch.reset(ended, row(obs, ended), [self._first_info(index, infos[index]) for index in ended])
        for index, start in starts.items():
            if start:
                batch.place(index, start, self._base.reset_infos[index])
        for odometer, done in zip(self._odometers, dones, strict=False):
            odometer.follow(done)
        if batch.shapes_rewards:
            rewards = rewards + outcome.added.astype(np.result_type(rewards, np.float32))
            keep_costs(obs)
        self._widen(outcome)
        return self._present(obs), rewards, dones, infos

    def _first_info(self, index: int, last: dict[str, Any]) -> dict[str, Any]:
        """That of a new episode. SuperSuit never renews `reset_infos`, and adds it to the last step's info."""
        first = self._base.reset_infos[index]
        if self._renews:
            return first
        old, limits = self._first_infos[index]
        self._renews = first is not old or not all(
            are_alike(value, limits.get(source)) for source, value in limits_in(None, first).items()
        )
        if self._renews or not first:
            return first
        if limits:
            warnings.warn(
                f"{type(self._base).__name__} does not renew reset_infos, so an episode's first mask is taken from "
                "the info of the step that ended the one before, where SuperSuit puts it",
                stacklevel=2,
            )
        return last if limits else first | last

    def _end(self, index: int, info: dict[str, Any]) -> None:
        """Tells an env's monitors that the lesson has ended its episode, which they cannot see."""
        table = self.batch.table
        info.update(ending_info(self.outcome.ends[index], self.batch))
        episode = in_env(self._base, index, partial(log_ending, dict(info)))
        episode = episode or {
            "r": table.number("return", index),
            "l": int(table.number("decisions", index)),
            "t": round(time.time() - self._started, 6),
        }
        info["episode"] = episode

    def action_masks(self) -> Array:
        """Flags in the shape (envs, the sum of the dimensions' sizes)."""
        self._catch_up()
        self._fetched.clear()
        masks = self._masks()
        if self.batch.limits[0].asks_env:  # whoever makes a mask from the env may step it, to look ahead
            self._look_anew()
        return masks

    def guard(self, is_armed: bool) -> None:
        """Has the guards beneath the envs' wrappers refuse what is forbidden, or let it pass."""
        for limits in self.batch.limits:
            limits.arm(is_armed)

    def has_attr(self, attr_name: str) -> bool:
        """Says yes to `action_masks`, which MaskablePPO asks for."""
        return attr_name in (METHOD, CALL) or has_attr(self.venv, attr_name)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Answers `action_masks` itself, and passes any other call on to the envs."""
        if method_name == METHOD:
            masks = self.action_masks()
            return list(masks if indices is None else masks[env_indices(self, indices)])
        if method_name == "order" and declared(self.batch.lesson).orders:
            chosen = list(env_indices(self, indices))
            self.batch.order(chosen, kwargs)
            return [None] * len(chosen)
        if method_name == CALL:
            return [self.call_teachers(*args)]
        if method_name == RELABEL:
            rewards = self.venv.env_method(method_name, *args, indices=indices, **kwargs)
            return [relabel(self.batch, partial(_given, each), *args, **kwargs) for each in rewards]
        return self.venv.env_method(method_name, *args, indices=indices, **kwargs)


def _copied(obs: Any) -> Any:
    """Wrappers above may write into the batch that they are given."""
    return {key: _copied(part) for key, part in obs.items()} if isinstance(obs, dict) else copy(obs)


def _put(batch: Any, index: int, obs: Any) -> None:
    if isinstance(batch, dict):
        for key, part in batch.items():
            _put(part, index, obs[key])
    else:
        batch[index] = obs


def _given(value: Any, *_: Any) -> Any:
    return value


def _space_of(base: VecEnv, index: int) -> Any:
    return base.get_attr("action_space", index)[0] if isinstance(base, SubprocVecEnv) else base.action_space


def find_taught(venv: VecEnv) -> tuple[VecEnvWrapper | None, TaughtVecEnv | None]:
    """The TaughtVecEnv among the wrappers, after the wrapper that holds it."""
    *wrappers, last = vec_layers(venv)
    holder = cast(VecEnvWrapper, wrappers[-1]) if wrappers else None
    return (holder, last) if isinstance(last, TaughtVecEnv) else (None, None)
