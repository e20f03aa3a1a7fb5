"""Noticing that something else has moved an env, by reading the attributes that its steps are seen to change.

A wrapper cannot see those who hold the env inside it. But most envs and wrappers count their steps, or replace their state.
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from maskteach.masks.survey import Env, layers

SURVEYED_STEPS = 16
"""Reading every attribute is slow, so after this many steps only those that have changed are read."""
Attribute = tuple[int, str]
"""The number of a layer, and a name."""


class Motion(IntEnum):
    NONE = 0
    CHANGE = 1
    """Of something that steps change, and that may also have been set."""
    STEP = 2
    RESET = 3


class Odometer:
    def __init__(self, env: Env) -> None:
        self._layers, self._steps = list(layers(env)), 0
        self._ways: dict[Attribute, int] = {}
        """For each attribute that steps change, 1 or -1 if they all count it up or down; else 0."""
        self._seen: dict[Attribute, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_seen": {}}  # it may hold what the env leaves out of its own pickle

    def _changes(self) -> dict[Attribute, int]:
        """Since the last look: 1 or -1 for a whole number that has risen or fallen, and 0 for any other change."""
        keys: Iterable[Attribute] = self._ways
        if self._steps < SURVEYED_STEPS:
            keys = [(at, name) for at, layer in enumerate(self._layers) for name in vars(layer)]
        changes = {}
        for key in keys:
            now = self._layers[key[0]].__dict__.get(key[1])
            old = self._seen.setdefault(key, now)
            if old is not now and not (isinstance(now, (int, float)) and now == old):
                changes[key] = (now > old) - (now < old) if type(now) is type(old) is int else 0
                self._seen[key] = now
        return changes

    def _judged(self, changes: dict[Attribute, int]) -> Motion:
        motion = Motion.NONE
        for key, way in changes.items():
            usual = self._ways.get(key)
            if usual is not None:
                motion = max(motion, (Motion.CHANGE, Motion.STEP, Motion.RESET)[way * usual])
            elif not self._steps and way and self._seen[key] == max(way, 0):  # a count's first step, perhaps
                motion = max(motion, Motion.CHANGE if way > 0 else Motion.RESET)
        return motion

    def look(self) -> Motion:
        """What has happened since the last look."""
        changes = self._changes()
        return self._judged(changes) if changes else Motion.NONE

    def note(self, is_last: bool) -> None:
        """As `follow`, but quicker, for a caller that asks only whether anything has moved."""
        if self._steps > SURVEYED_STEPS:
            self._changes()
        else:
            self.follow(is_last)

    def follow(self, is_last: bool) -> Motion:
        """The same after a known step, which shows what steps change. An episode's last may hold a reset."""
        changes = self._changes()
        motion = self._judged(changes)
        if not is_last:
            for key in changes.keys() | self._ways.keys():
                way = changes.get(key, 0)
                self._ways[key] = way if not self._steps or self._ways.get(key) == way else 0
            self._steps += 1
        return motion
