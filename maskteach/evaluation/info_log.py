"""Chosen keys of the info, summed up over episodes, to show what a policy does for its score."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from statistics import fmean
from typing import Any

import numpy as np

from maskteach.errors import RunError, suggest
from maskteach.masks.finite import not_finite
from maskteach.rollout.play import EnvSlot


class InfoLog:
    def __init__(self, keys: Sequence[str]) -> None:
        self._sums = dict.fromkeys(keys, 0.0)
        self._counts: Counter[str] = Counter()
        self._last: dict[str, dict[int, Any]] = {key: {} for key in keys}
        """The latest value in the episode of each seed."""
        self._known: set[Any] = set()

    def see(self, slot: EnvSlot) -> None:
        info, episode = slot.episode.info, slot.episode
        self._known.update(info)
        for key in self._sums.keys() & info.keys() if episode.decisions else ():
            value = (
                info[key].item()
                if isinstance(info[key], np.ndarray | np.generic) and info[key].size == 1
                else info[key]
            )
            if not isinstance(value, Real | str | None):
                raise RunError(f"--info: info[{key!r}] is {value!r:.40}, neither one number nor a word")
            self._last[key][episode.seed] = value
            if isinstance(value, Real):
                if fault := not_finite(value, f"info[{key!r}]"):
                    raise episode.error(fault[1])
                self._sums[key] += float(value)
                self._counts[key] += 1

    def figures(self) -> dict[str, dict[str, Any]]:
        """For a number, its mean over the steps and that of each episode's last. For a word, how often each was the last."""
        found: dict[str, dict[str, Any]] = {}
        for key, last in self._last.items():
            if not last:
                raise RunError(
                    f"--info: no step had info[{key!r}]; {suggest(key, sorted(map(str, self._known)))}"
                )
            if numbers := [float(value) for value in last.values() if isinstance(value, Real)]:
                found[key] = {"mean": self._sums[key] / self._counts[key], "at_end": fmean(numbers)}
            else:
                found[key] = {"endings": dict(Counter(map(str, last.values())).most_common())}
        return found
