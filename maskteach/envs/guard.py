"""Checking the action that an env really gets, beneath each wrapper that could change or repeat it."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from maskteach.envs.odometer import Odometer
from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.limits import ROUNDING, Limits, are_alike, limits_in
from maskteach.masks.survey import BYSTANDERS, Env, Transparent, changes_actions, layers, says_it_repeats

REFUSAL = "refused_action"
"""The key in `info` by which a guard in a worker tells the teacher, since an error there would be lost."""
EXECUTED = "action_beneath_wrappers"
"""The key in `info` of the action that the env got, where a wrapper has passed on another than was chosen."""
MOST_HELD = 1000
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


@dataclass(frozen=True)
class Permit:
    """What a teacher's rules allow at one decision, in terms of the outermost wrapper's actions."""

    action: Any
    """The one that was chosen."""
    codec: ActionCodec
    limits: Callable[[], Sequence[tuple[float, float, int]]]
    """Gives each dimension's lowest and highest command, and the bits of its choices."""
    refuses: bool = True
    """Whether any other action must be a wrapper's doing. A person may override a loaded agent's."""

    def allows(self, action: Any) -> bool:
        """A value between two bins needs both. With None, it says whether any action would do."""
        rows = zip(self.limits(), self.codec.env_sizes, strict=True)
        if action is None:
            return all(limits == (-1, 1, (1 << size) - 1) for limits, size in rows)
        try:
            choices = self.codec.encode(action).round(5).tolist()
        except MaskError:
            return False
        return all(
            bits >> math.floor(choice) & bits >> math.ceil(choice) & 1
            and (size == 1 or low - ROUNDING <= 2 * choice / (size - 1) - 1 <= high + ROUNDING)
            for ((low, high, bits), size), choice in zip(rows, choices, strict=True)
        )


class Guard:
    """Stands beneath `holder`, and lets no action pass that a rule, or the masks and bounds from inside, forbid.

    Where a wrapper that is named for repeating passes on an old action which a rule now forbids, the env gets the
    chosen one. Where it repeats one that the env has come to forbid, the env stands still for that step.
    Any other forbidden action is an error, while a teacher has armed the guard.
    """

    def __init__(self, holder: gym.Wrapper[Any, Any, Any, Any]) -> None:
        self.env, self.limits = holder.env, Limits(holder.env)
        self.is_armed = self.is_in_worker = False
        self.action: Any = None
        """The latest that it has passed in this episode."""
        self.suspects: list[str] = []
        """The wrappers above it that could be to blame."""
        self.inner: list[Guard] = []
        self.outer: list[Guard] = []
        """Those above it, the nearest first."""
        self.permit: Permit | None = None
        self.row = 0
        """In a worker, the number of its env."""
        self._keeps_space = holder.action_space == holder.env.action_space
        self._converts = not self._keeps_space or getattr(holder, "converts_actions", False)
        self._repeats = says_it_repeats(type(holder).__name__)
        self._unchanged: tuple[Any, Any] = None, None
        """The latest action that the wrapper passed on as it got it, and the outermost action that this stood for."""
        self._judged: Permit | None = None
        self._latest: tuple[Any, dict[str, Any]] | None = None
        self._is_over, self._held = False, 0
        self._odometer = Odometer(self.env)

    def reset(self, *args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.is_armed &= self.is_in_worker  # the episode may be one that no teacher follows
        self.action, self._is_over, self.permit = None, False, None
        self._see(*(result := self.env.reset(*args, **kwargs)), is_step=False)
        return result

    def step(self, action: Any) -> Step:
        permit = self.permit
        if permit is None or self._converts:
            return self._step(action)
        # Rules are judged once for a decision. A wrapper's further steps may be an opponent's moves.
        is_first, self._judged = self._judged is not permit, permit
        asked = self.outer[0].action if self.outer else permit.action
        if are_alike(action, asked):
            self._unchanged = copy.deepcopy(asked), permit.action
            return self._step(action)
        is_old = are_alike(action, self._unchanged[0])
        if not (
            is_old if self._repeats and not permit.refuses else self._repeats or (is_first and permit.refuses)
        ):
            return self._step(action)
        meant = action
        if any(guard._converts for guard in self.outer):
            meant = self._unchanged[1] if is_old else None
        if not permit.allows(meant):
            return self._step(asked) if self._repeats else self._refuse(action, "a rule of the teacher")
        *result, info = self._step(action)
        return *result, info | ({EXECUTED: meant} if is_first and meant is not None else {})  # type: ignore[return-value]

    def _step(self, action: Any) -> Step:
        if self.limits.given and self._odometer.look():  # a wrapper has stepped the bare env
            self.limits.given = {}
        if not self._is_over and (source := self.limits.forbidder(action)):
            if self._latest and self._is_repeated(action):
                self._held += 1
                return self._latest[0], 0.0, False, False, dict(self._latest[1])
            if self.is_armed:
                return self._refuse(action, f"the env's {source}")
        self.action, self._held = action.copy() if isinstance(action, np.ndarray) else action, 0
        result = self.env.step(action)
        self._is_over = result[2] or result[3]
        self._see(result[0], result[4], is_step=True)
        return result

    def _see(self, obs: Any, info: dict[str, Any], is_step: bool) -> None:
        self._latest = obs, info
        self.limits.given = given = limits_in(obs, info)
        if given:
            self._odometer.note(is_last=self._is_over or not is_step)
            for inner in self.inner:
                inner.take_over(given)

    def take_over(self, given: dict[str, Any]) -> None:
        """Removes what has come through this guard unchanged, since that speaks of the actions here."""
        for source, value in self.limits.given.items():
            if source in given and are_alike(value, given[source]):
                del given[source]

    def arm(self, obs: Any, info: Mapping[str, Any]) -> None:
        """Takes what came out on top. A wrapper that has renewed a mask knows better than the guard."""
        self.is_armed, self.permit = True, None
        if (given := self.limits.given) and self._keeps_space:
            for source, value in limits_in(obs, info).items():
                if source in given and not are_alike(value, given[source]):
                    del given[source]

    def _is_repeated(self, action: Any) -> bool:
        is_same = self.action is None or are_alike(action, self.action)
        return is_same and self._held < MOST_HELD and any(map(says_it_repeats, self.suspects))

    def _refuse(self, action: Any, source: str) -> Step:
        message = (
            f"{' or '.join(self.suspects)} passes on the action {action!s:.60}, which {source} forbids. "
            "To hold actions, use maskteach.envs.ActionRepeat. A wrapper that changes them must give the mask or "
            "bounds for its own actions, and set converts_actions = True if a lesson speaks of those; "
            "set keeps_actions = True on one that is not to be checked"
        )
        if not (self.is_in_worker and self._latest):
            raise MaskError(message)
        warnings.warn(message, stacklevel=2)  # in case a wrapper drops the info
        return self._latest[0], 0.0, False, True, self._latest[1] | {REFUSAL: message}


class _Guarded(Transparent):
    """To the wrapper that holds it, it is the env inside."""

    _guard: Guard

    def __init__(self, guard: Guard) -> None:
        vars(self).update(vars(gym.Wrapper(guard.env)), _guard=guard)

    def reset(self, *args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        return self._guard.reset(*args, **kwargs)

    def step(self, action: Any) -> Step:
        return self._guard.step(action)

    def take_permits(self, permits: Sequence[Permit | None]) -> None:
        """A VecEnv calls this in all its workers at once, with one for each env."""
        for guard in (self._guard, *self._guard.inner):
            guard.permit = permits[guard.row]

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "env" not in vars(self):
            raise AttributeError(name)
        return getattr(self.env, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.env, name, value)

    def __copy__(self) -> Env:
        return copy.copy(self.env)

    def __str__(self) -> str:
        return str(self.env)


def is_suspect(layer: Env) -> bool:
    """Whether it is a wrapper that might pass on another action than it got, or pass on more than one."""
    name = type(layer).__name__
    if not isinstance(layer, gym.Wrapper) or name in BYSTANDERS or getattr(layer, "keeps_actions", False):
        return False
    return (
        says_it_repeats(name) or changes_actions(layer) or not layer.step.__module__.startswith("gymnasium.")
    )


def post_guards(env: Env, everywhere: bool = False) -> list[Guard]:
    """Puts a guard beneath each wrapper that is known to change or repeat actions, and gives all the guards.

    `everywhere` adds those beneath the other suspects. That waits until a rule, a mask or bounds have shown, so that
    nothing comes between the wrappers of an env that has none.
    """
    stack = list(layers(env))
    guards: list[Guard] = []
    for depth, layer in reversed(list(enumerate(stack))):
        is_due = everywhere or changes_actions(layer) or says_it_repeats(type(layer).__name__)
        if isinstance(layer, gym.Wrapper) and is_due and is_suspect(layer) and not guard_beneath(layer):
            layer.env = _Guarded(Guard(layer))
        if guard := guard_beneath(layer):
            guard.suspects = [type(each).__name__ for each in stack[: depth + 1] if is_suspect(each)]
            guard.inner = guards.copy()
            guards.append(guard)
    for index, guard in enumerate(guards):
        guard.outer = guards[index + 1 :]
    return guards


def guard_beneath(layer: Env) -> Guard | None:
    inner = layer.env if isinstance(layer, gym.Wrapper) else None
    return inner._guard if isinstance(inner, _Guarded) else None


def arm_in_worker(is_armed: bool, everywhere: bool, row: int, env: Env) -> bool:
    """For an env whose teacher lives in another process. Says whether it has any guard."""
    for guard in (guards := post_guards(env, everywhere)):
        guard.is_armed, guard.is_in_worker, guard.row, guard.permit = is_armed, True, row, None
    return bool(guards)
