"""The orders of one env: drawn at random, or given by a person."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from maskteach.errors import LessonError, suggest
from maskteach.files.fields import fold, listed, parse_number
from maskteach.lesson.schema import Order

SECONDS = 3.0
"""How long orders last. Drawn ones last up to a third more, or less."""
DECISIONS = 150
"""The same, in an env that does not say how long its steps are. Drawn ones last so long at least, or a slow change would never pay."""
FEWEST_DECISIONS = 25
ALL_AT_REST = 0.1
"""The share of draws in which every order with a range is at rest."""
AT_REST = 0.2
"""The share of the other draws in which any one of them is, since people mostly order one thing at a time."""
Declared = Mapping[str, Order]
Given = dict[str, list[float]]
"""For each order that has been set, its values in turn. A choice is its number."""


def read_orders(declared: Declared, given: Mapping[str, Any]) -> Given:
    """Raises LessonError for an order that the lesson lacks, or a value that it does not allow."""
    if given and not declared:
        raise LessonError(f"cannot order {next(iter(given))}: the lesson has no `orders`")
    found = {}
    for spelled, values in given.items():
        if (name := fold(spelled)) not in declared:
            raise LessonError(f"unknown order {spelled!r}; {suggest(name, declared)}")
        plain = values.tolist() if hasattr(values, "tolist") else values
        found[name] = [_value(name, declared[name], value) for value in listed(plain) or [None]]
    return found


def _value(name: str, order: Order, value: Any) -> float:
    if order.range is None:
        if fold(value) not in order.choices:
            raise LessonError(f"the order {name} cannot be {value!r}; {suggest(fold(value), order.choices)}")
        return float(order.choices.index(fold(value)))
    try:
        number = parse_number(value)
    except ValueError as cause:
        raise LessonError(f"the order {name}: {cause}") from None
    low, high = order.range
    if not low - (rounding := 1e-6 * (high - low)) <= number <= high + rounding:
        raise LessonError(
            f"the order {name} is {number:g}, but its range is [{low:g}, {high:g}]; keep within it"
        )
    return number


class Orders:
    """Once any is given, none is drawn, and those that are not given stay at rest."""

    def __init__(self) -> None:
        self.given: Given | None = None
        self._drawn: dict[str, float] = {}
        self._seed: int | None = None
        self._rng: np.random.Generator | None = None
        self._left = self._turn = 0

    def seed(self, seed: int) -> None:
        self._seed, self._rng = seed, None

    def values(self, declared: Declared) -> dict[str, float]:
        turns = self.given if self.given is not None else {name: [each] for name, each in self._drawn.items()}
        return {
            name: order.within(turns[name][self._turn % len(turns[name])] if name in turns else 0.0)
            for name, order in declared.items()
        }

    def start(self, declared: Declared, decision_seconds: float | None) -> None:
        self._turn, self._left = -1, 0
        self.tick(declared, decision_seconds)

    def tick(self, declared: Declared, decision_seconds: float | None) -> bool:
        """Call after each decision. Says whether there are new orders."""
        self._left -= 1
        if self._left > 0:
            return False
        length = max(SECONDS / decision_seconds, FEWEST_DECISIONS) if decision_seconds else DECISIONS
        self._turn, self._left = self._turn + 1, round(length)
        if self.given is None:
            # With no seed it follows numpy's own generator, which SB3 seeds.
            seed = np.random.randint(2**31) if self._seed is None else self._seed
            rng = self._rng = self._rng or np.random.default_rng([seed, 2])
            length = max(length, DECISIONS)
            self._left, rests = round(length * rng.uniform(2 / 3, 4 / 3)), rng.random() < ALL_AT_REST
            self._drawn = {name: _draw(order, rng, rests) for name, order in declared.items()}
        return True


def _draw(order: Order, rng: np.random.Generator, rests: bool) -> float:
    if order.range is None:
        return float(rng.integers(len(order.choices)))
    rests |= rng.random() < AT_REST
    return 0.0 if rests and order.within(0.0) == 0 else rng.uniform(*order.range)
