"""How closely play kept to a lesson's ranges: what each asked for, and what was observed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from maskteach.files.document import Key
from maskteach.teaching import RangeReading

BULK = (0.1, 0.9)
"""The quantiles between which values count as observed."""
TURN = 5.0
"""The degrees that tell a swing from a wobble."""


@dataclass
class Sample:
    """Readings of one range, summed up so that samples can be added."""

    values: Counter[float] = field(default_factory=Counter)
    """How often each value came, rounded to three digits."""
    below: int = 0
    above: int = 0
    passing: int = 0
    """How many stand for a joint that swung through the range later."""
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


@dataclass
class _Sweep:
    """A stay in which a joint lagged behind its range, followed on through the joint's next range."""

    stay: list[RangeReading]
    way: float
    """1 if the range lay above the joint, -1 if below, and 0 if the joint did not lag."""
    furthest: float
    next_key: Key = ()


class Adherence:
    """The readings of every range in one episode.

    `samples` has them all. `settled` is for hints, and says where a value went and not how it got there:

    - It leaves out the decisions in which a value was still closing in, but for the last of its stay.
    - A joint that lagged behind a range, and under the next one swung more than half a width past it, counts
      with the furthest angle of that swing. Such a range stands in the middle of a swing, and its pull is too weak, not too strong.
    """

    def __init__(self) -> None:
        self.samples: dict[Key, Sample] = {}
        self.settled: dict[Key, Sample] = {}
        self._stays: dict[tuple[Key, str], list[RangeReading]] = {}
        self._sweeps: list[_Sweep] = []

    def add(self, readings: Sequence[RangeReading]) -> None:
        """Takes in one decision."""
        ended, self._stays = self._stays, {}
        for reading in readings:
            _sample(self.samples, reading.key).add(reading)
            stay = self._stays[reading.key, reading.name] = ended.pop((reading.key, reading.name), [])
            stay.append(reading)
        for stay in ended.values():
            self._sweeps.append(_Sweep(stay, _lag(stay), stay[-1].value))
        angles = {reading.name: reading for reading in readings if reading.kind == "angles"}
        self._sweeps = [
            sweep for sweep in self._sweeps if self._goes_on(sweep, angles.get(sweep.stay[0].name))
        ]

    def finish(self) -> None:
        """Settles what was under way when the episode ended."""
        self.add([])

    def _goes_on(self, sweep: _Sweep, now: RangeReading | None) -> bool:
        last, way = sweep.stay[-1], sweep.way
        if way and now is not None:
            sweep.next_key, gain = sweep.next_key or now.key, way * (now.value - sweep.furthest)
            if now.key == sweep.next_key and gain > -TURN:
                sweep.furthest += way * max(gain, 0)
                return True
        sample, turning = _sample(self.settled, last.key), replace(last, value=sweep.furthest)
        if way * turning.off > max((last.high - last.low) / 2, TURN):
            sample.passing += len(sweep.stay)
            settled = [turning] * len(sweep.stay)
        else:
            settled = _after_closing_in(sweep.stay)
        for reading in settled:
            sample.add(reading)
        return False


def _lag(stay: list[RangeReading]) -> float:
    """The way to the range, for a joint that lay mostly on one side of it and did not come from the other; else 0."""
    total = sum(reading.off for reading in stay)
    return -math.copysign(1, total) if stay[0].kind == "angles" and total and total * stay[0].off >= 0 else 0


def _after_closing_in(stay: list[RangeReading]) -> list[RangeReading]:
    if stay[0].kind == "commands" or not stay[0].off:
        return stay
    arrived = (i for i in range(1, len(stay)) if not 0 < stay[i].off / stay[i - 1].off < 1)
    return stay[next(arrived, -1) :]


def _sample(samples: dict[Key, Sample], key: Key) -> Sample:
    return samples[key] if key in samples else samples.setdefault(key, Sample())


def range_figures(episodes: Iterable[Adherence]) -> list[dict[str, Any]]:
    """For each range that held at some time: its key, its figures, and those of its settled readings."""
    whole = Adherence()
    for episode in episodes:
        episode.finish()
        for total, part in ((whole.samples, episode.samples), (whole.settled, episode.settled)):
            for key, sample in part.items():
                _sample(total, key).merge(sample)
    return [
        {"key": list(key), **sample.figures(), "settled": _settled_figures(whole.settled[key])}
        for key, sample in whole.samples.items()
    ]


def _settled_figures(sample: Sample) -> dict[str, Any]:
    return sample.figures() | {"passing": sample.passing / sample.values.total()}


def angle_figures(ranges: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    """Over all angle ranges: the share of readings inside, and the mean degrees outside."""
    angles = [each for each in ranges if each["key"][-2] == "angles"]
    if not (count := sum(each["decisions"] for each in angles)):
        return {"time_in_range": None, "degrees_off": None}
    outside = sum(round((each["below"] + each["above"]) * each["decisions"]) for each in angles)
    degrees = sum(each["off"] * each["decisions"] for each in angles)
    return {"time_in_range": (count - outside) / count, "degrees_off": degrees / count}
