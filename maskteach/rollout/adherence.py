"""How closely play kept to a lesson's ranges: what each asked for, and what was observed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maskteach.files.document import Key
from maskteach.teaching.masker import RangeReading

BULK = (0.1, 0.9)
"""The quantiles between which values count as observed."""


@dataclass
class Sample:
    """Readings of one range, summed up so that samples can be added."""

    values: Counter[float] = field(default_factory=Counter)
    """How often each value came, rounded to three digits."""
    below: int = 0
    above: int = 0
    off: float = 0.0
    low: float = 0.0
    high: float = 0.0
    """Like `off` and `low`, a sum: the ends may be expressions."""

    def add(self, reading: RangeReading) -> None:
        off = reading.off
        self.values[float(f"{reading.value:.3g}")] += 1
        self.below += off < 0
        self.above += off > 0
        self.off += abs(off)
        self.low += reading.low
        self.high += reading.high

    def merge(self, other: "Sample") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def figures(self) -> dict[str, Any]:
        count = self.values.total()
        quantiles = [BULK[0], 0.5, BULK[1]]
        low, median, high = np.quantile(
            list(self.values), quantiles, weights=list(self.values.values()), method="inverted_cdf"
        ).tolist()
        return {
            "decisions": count,
            "asked": [round(self.low / count, 6), round(self.high / count, 6)],
            "observed": [low, high],
            "median": median,
            "below": self.below / count,
            "above": self.above / count,
            "off": self.off / count,
        }


class Adherence:
    """The readings of every range in one episode.

    A joint needs time to reach a new range, and lies outside on its way. So the `settled` samples leave
    out the decisions in which a value was still closing in, but for the last before the range stopped holding.
    """

    def __init__(self) -> None:
        self.samples: dict[Key, Sample] = {}
        self.settled: dict[Key, Sample] = {}
        self._closing: dict[tuple[Key, str], RangeReading | None] = {}
        """For each range that holds, its latest reading while it closes in, and then None."""

    def add(self, readings: Sequence[RangeReading]) -> None:
        """Takes in one decision."""
        before, self._closing = self._closing, {}
        for reading in readings:
            _sample(self.samples, reading.key).add(reading)
            place = reading.key, reading.name
            is_closing = reading.off != 0 and reading.kind != "commands"
            if place in before:
                last = before.pop(place)
                is_closing = is_closing and last is not None and 0 < reading.off / last.off < 1
            self._closing[place] = reading if is_closing else None
            if not is_closing:
                _sample(self.settled, reading.key).add(reading)
        for last in filter(None, before.values()):
            _sample(self.settled, last.key).add(last)


def _sample(samples: dict[Key, Sample], key: Key) -> Sample:
    return samples[key] if key in samples else samples.setdefault(key, Sample())


def range_figures(episodes: Iterable[Adherence]) -> list[dict[str, Any]]:
    """For each range that held at some time: its key, its figures, and those of its settled readings."""
    whole = Adherence()
    for episode in episodes:
        for total, part in ((whole.samples, episode.samples), (whole.settled, episode.settled)):
            for key, sample in part.items():
                _sample(total, key).merge(sample)
    return [
        {"key": list(key), **sample.figures(), "settled": whole.settled.get(key, sample).figures()}
        for key, sample in whole.samples.items()
    ]


def angle_figures(ranges: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    """Over all angle ranges: the share of readings inside, and the mean degrees outside."""
    angles = [each for each in ranges if each["key"][-2] == "angles"]
    if not (count := sum(each["decisions"] for each in angles)):
        return {"time_in_range": None, "degrees_off": None}
    outside = sum(round((each["below"] + each["above"]) * each["decisions"]) for each in angles)
    degrees = sum(each["off"] * each["decisions"] for each in angles)
    return {"time_in_range": (count - outside) / count, "degrees_off": degrees / count}
