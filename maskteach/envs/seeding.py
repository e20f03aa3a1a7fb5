"""Letting a seed fix an episode, also in an env that draws its tasks without regard to `reset(seed=...)`."""

import gc
import random
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any
from weakref import ProxyType

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.masks.survey import Env

Generator = np.random.Generator | np.random.RandomState | random.Random
Start = tuple[Any, dict[str, Any]]
TURNS = 1111
"""Of tasks that come in turn, a seed gets its remainder by this. Those of validation and scoring lie 100 apart."""
PROBES = 3
"""The most resets that it takes to find that out."""
MOST_OBJECTS = 5000
MOST_ITEMS = 32
"""How much of an env is searched for generators, and how much of each list in it."""
_PLAIN = str, bytes, int, float, NoneType, np.ndarray, np.generic, type, ModuleType, CodeType, ProxyType


def generators_in(holder: object) -> list[Generator]:
    """Those that an env or a game holds, also inside its wrappers, helpers and closures. The nearest come first."""
    found: list[Generator] = []
    waiting, seen = deque([holder]), {id(holder): holder}
    while waiting and len(seen) < MOST_OBJECTS:
        for part in _parts_of(waiting.popleft()):
            if issubclass(type(part), _PLAIN) or id(part) in seen:
                continue
            seen[id(part)] = part
            if not isinstance(part, Generator):
                waiting.append(part)
            elif not isinstance(part, random.SystemRandom):
                found.append(part)
    return found


def _parts_of(holder: Any) -> list[Any]:
    kind = type(holder)
    if str(getattr(kind, "__module__", "")).partition(".")[0] in (
        "maskteach",
        "walker_env",
    ):  # these heed the seed
        return [getattr(holder, "__dict__", {}).get(name) for name in ("env", "game")]
    if isinstance(holder, spaces.Space):
        return [holder.np_random, getattr(holder, "spaces", None)]
    if isinstance(holder, FunctionType):
        return [holder.__closure__, holder.__defaults__]
    if isinstance(holder, dict):
        return list(islice(holder.values(), MOST_ITEMS))
    if isinstance(holder, list | tuple | deque):
        return list(islice(holder, MOST_ITEMS))
    if isinstance(holder, set | frozenset):  # their order differs between processes
        return []
    if not kind.__dictoffset__ or isinstance(holder, partial):
        return gc.get_referents(holder)
    # Learners draw from an env's two spaces, and Gymnasium's own generator is seeded apart.
    apart = ("action_space", "observation_space", "np_random")
    parts = [value for name, value in vars(holder).items() if str(name).lstrip("_") not in apart]
    if isinstance(holder, gym.Env):
        for scope in (kind, sys.modules.get(kind.__module__, kind)):  # all its copies share these
            parts += [value for value in vars(scope).values() if issubclass(type(value), Generator)]
    return parts


def reseed(generators: Sequence[Generator], seed: int, first: int = 1) -> None:
    """In place, and each with a stream of its own, which are numbered from `first`."""
    for number, generator in enumerate(generators, first):
        stream = np.random.SeedSequence(seed, spawn_key=[number])
        if isinstance(generator, np.random.Generator):
            bits: Any = type(generator.bit_generator)
            generator.bit_generator.state = bits(stream).state
        else:
            generator.seed(int(stream.generate_state(1)[0]))


@contextmanager
def generators_kept(env: Env) -> Iterator[None]:
    """Afterwards its generators are as they were, since a user's env may share them with the envs of training."""
    generators: list[Any] = [env.unwrapped.np_random, *generators_in(env)]
    states: list[Any] = [
        each.getstate() if isinstance(each, random.Random) else _state_of(each) for each in generators
    ]
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = state
            elif isinstance(generator, random.Random):
                generator.setstate(state)
            else:
                generator.set_state(state)


def _state_of(generator: Any) -> Any:
    is_new = isinstance(generator, np.random.Generator)
    return generator.bit_generator.state if is_new else generator.get_state(legacy=False)


@contextmanager
def shared_draws_from(seed: int) -> Iterator[None]:
    """What is drawn from `random` and `np.random` follows from this seed, and both are then left as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


class Seeder:
    """Starts episodes in copies of one env, so that other seeds give other episodes.

    It seeds the generators that an env holds. Where the copies still start alike, and each reset gives another
    start, their tasks come in turn, as from a list. A copy then passes over tasks until the seed's own comes.
    """

    def __init__(self) -> None:
        self.takes_turns = False
        """If so, only new envs can play the same episodes again."""
        self._resets: dict[int, int] = {}

    def start_all(self, envs: Sequence[Env], seeds: Sequence[int]) -> list[Start]:
        """A start for each env. The first call finds out whether their tasks come in turn."""
        is_first = not self._resets and "team_size" not in envs[0].metadata
        starts = list(map(self.start, envs, seeds))
        if is_first and len(starts) > 1 and seeds[0] != seeds[1] and _marks(starts[0]) == _marks(starts[1]):
            first, starts[0] = _marks(starts[0]), self.start(envs[0], seeds[0])
            self.takes_turns = _marks(starts[0]) != first
            if self.takes_turns:
                starts = list(map(self.start, envs, seeds))
        return starts

    def start(self, env: Env, seed: int) -> Start:
        generators = generators_in(env)
        if generators and id(env) not in self._resets:
            self._reset(
                env, seed
            )  # what it draws once and keeps, such as a map, stays as its maker seeded it
        while self.takes_turns and self._resets.get(id(env), 0) < PROBES + seed % TURNS:
            self._reset(env, seed)
        reseed([env.unwrapped.np_random, *generators], seed, first=0)
        return self._reset(env, seed)

    def _reset(self, env: Env, seed: int) -> Start:
        self._resets[id(env)] = self._resets.get(id(env), 0) + 1
        return env.reset(seed=seed)


def _marks(value: Any) -> Any:
    """The numbers and words in an observation or an info, in a form that can be compared."""
    if isinstance(value, dict):
        return {key: _marks(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_marks(part) for part in value]
    if isinstance(value, np.ndarray | np.generic | float):
        return np.asarray(value).tobytes()
    return value if isinstance(value, str | int) else None
