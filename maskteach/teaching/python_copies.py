"""Each env's own copy of a Python teacher, which reads neither a stale self nor a stale env.

`deepcopy` alone would leave lambdas pointing at the original, and would freeze an env that the teacher holds.
"""

import copy
import inspect
import logging
import operator
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from maskteach.errors import LessonError
from maskteach.files.fields import listed
from maskteach.masks.survey import Env, layers

_SHARED = (type, ModuleType, logging.Logger, str, bytes, int, float, type(None))
_MUTABLE = (list, dict, set, np.ndarray)
_CONTAINERS = (list, tuple, set, frozenset, deque)
LARGEST_WATCHED = 1000
USE_MASK_FN = (
    "to read the env that is being masked, pass a function mask_fn(env), or a class that takes `env`"
)


class Copier:
    """Makes copies of `original` for `envs[0]`. Whichever of `envs` the original holds, a copy holds that one."""

    def __init__(self, original: Any, name: str, envs: Sequence[Env]) -> None:
        self.original = original
        own = {id(theirs): mine for env in envs[::-1] for theirs, mine in _counterparts(env, envs[0])}
        self._parts = list(_reachable(original, own).values())
        self._functions = [part for part in self._parts if isinstance(part, FunctionType)]
        captured = [value for function in self._functions for value in _captured(function)]
        held = [*self._parts, *captured]
        self._swaps = [(part, own[id(part)]) for part in held if id(part) in own]
        methods = [each for kind in type(original).__mro__ for each in vars(kind).values()]
        attributes = {name for part in held if not isinstance(part, _SHARED) for name in dir(part)}
        named = [value for each in (*self._functions, *methods) for value in _globals_read(each, attributes)]
        self.reads_env = bool(self._swaps) or any(id(value) in own for value in named)
        for value in named:
            if value is original and not isinstance(original, FunctionType | type):
                raise LessonError(
                    f"{name} reads itself through a global name, so each env's copy would mask by the "
                    "original's state; read `self`, and pass a class"
                )
            if isinstance(value, gym.Env) and own.get(id(value), value) is not value:
                raise LessonError(
                    f"{name} reads one env by a global name, but teaches several; {USE_MASK_FN}"
                )
        if any(isinstance(value, gym.Env) and id(value) not in own for value in (*held, *named)):
            raise LessonError(
                f"{name} holds an env that does not move with its episodes; {USE_MASK_FN}. "
                "To look ahead in an env of its own, pass a class that makes one"
            )
        self._settings = self._read_settings()

    def make(self) -> Any:
        self._settings = self._read_settings()
        return self._copied(self.original, {})

    def pass_on_changes(self, model: Any) -> None:
        """Gives a copy the attributes that were changed on the original since."""
        now = getattr(self.original, "__dict__", {})
        changed = [name for name, value in now.items() if not _is_same(value, self._settings.get(name, self))]
        for name in changed:
            setattr(model, name, self._copied(now[name], {id(self.original): model}))
        if changed:
            self._settings = self._read_settings()

    def _read_settings(self) -> dict[str, Any]:
        live = {id(theirs) for theirs, _ in self._swaps}
        return {
            name: _Contents(value) if _is_watched(value) and id(value) not in live else value
            for name, value in getattr(self.original, "__dict__", {}).items()
        }

    def _copied(self, value: Any, memo: dict[int, Any]) -> Any:
        memo |= {id(theirs): mine for theirs, mine in self._swaps}
        ours = {id(part) for part in self._parts} | memo.keys()
        # Functions come first, with empty cells, so that deepcopy puts them wherever the old ones stood.
        unfilled: list[tuple[CellType, Any]] = []
        renewed = [each for each in self._functions if any(id(part) in ours for part in _captured(each))]
        for function in renewed:
            cells = list(function.__closure__ or ())
            for index, cell in enumerate(cells):
                if any(id(content) in ours for content in _contents([cell])):
                    cells[index] = CellType()
                    unfilled.append((cells[index], cell.cell_contents))
            new = FunctionType(function.__code__, function.__globals__, function.__name__, None, tuple(cells))
            new.__defaults__, new.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
            new.__dict__.update(vars(function))
            memo[id(function)] = new
        for part in self._parts:
            if isinstance(part, BuiltinMethodType) and isinstance(part.__self__, _MUTABLE):
                memo[id(part)] = getattr(copy.deepcopy(part.__self__, memo), part.__name__)
        result = copy.deepcopy(value, memo)
        for cell, content in unfilled:
            cell.cell_contents = copy.deepcopy(content, memo)
        for function in renewed:
            memo[id(function)].__defaults__ = tuple(
                memo.get(id(each), each) for each in function.__defaults__ or ()
            )
        return result


class _Contents:
    """What a small list, dict, set or array held."""

    def __init__(self, value: Any) -> None:
        self.value, self.held = value, copy.copy(value)


def _is_watched(value: Any) -> bool:
    return (
        isinstance(value, _MUTABLE)
        and (value.size if isinstance(value, np.ndarray) else len(value)) <= LARGEST_WATCHED
    )


def _is_same(value: Any, before: Any) -> bool:
    if not isinstance(before, _Contents) or value is not before.value:
        return value is before
    if isinstance(value, np.ndarray):
        return bool(value.tobytes() == before.held.tobytes())
    if isinstance(value, set):
        return bool(value == before.held)
    now, then = ([*each, *each.values()] if isinstance(each, dict) else each for each in (value, before.held))
    return len(now) == len(then) and all(map(operator.is_, now, then))


def _counterparts(theirs: Env, mine: Env) -> Iterator[tuple[Any, Any]]:
    """The layers of two envs, and the lists and arrays of their states, in pairs."""
    yield from zip(list(layers(theirs))[::-1], list(layers(mine))[::-1], strict=False)
    for name, value in vars(theirs.unwrapped).items():
        if isinstance(value, _MUTABLE) and name in vars(mine.unwrapped):
            yield value, vars(mine.unwrapped)[name]


def _reachable(root: Any, ends: Container[int]) -> dict[int, Any]:
    """The objects that make up `root`, by id. Of what a function captures, only other functions do."""
    found: dict[int, Any] = {}
    waiting = [root]
    while waiting:
        part = waiting.pop()
        if id(part) in found or isinstance(part, _SHARED):
            continue
        found[id(part)] = part
        if isinstance(part, FunctionType):
            waiting += [each for each in _captured(part) if isinstance(each, FunctionType)]
        elif id(part) not in ends and not isinstance(part, gym.Env):
            waiting += _held_by(part)
    return found


def _held_by(part: Any) -> list[Any]:
    """Its attributes and items, the object of a method, and what a `partial` has been given."""
    slots = [name for kind in type(part).__mro__ for name in listed(vars(kind).get("__slots__"))]
    names = [
        *slots,
        *("__self__",) * inspect.isroutine(part),
        *("func", "args", "keywords") * isinstance(part, partial),
    ]
    items = part.values() if isinstance(part, dict) else part if isinstance(part, _CONTAINERS) else ()
    return [*items, *getattr(part, "__dict__", {}).values(), *(getattr(part, name, None) for name in names)]


def _contents(cells: Iterable[CellType]) -> Iterator[Any]:
    for cell in cells:
        with suppress(ValueError):  # it is still empty
            yield cell.cell_contents


def _captured(function: FunctionType) -> list[Any]:
    return [*_contents(function.__closure__ or ()), *(function.__defaults__ or ())]


def _globals_read(function: Any, attributes: Container[str]) -> list[Any]:
    """Before Python 3.12.8, `inspect` takes the `env` of `self.env` for a global too."""
    if isinstance(function, FunctionType):
        with suppress(ValueError):  # a cell is still empty
            found, own = inspect.getclosurevars(function).globals, function.__code__.co_varnames
            return [value for name, value in found.items() if name not in attributes and name not in own]
    return []
