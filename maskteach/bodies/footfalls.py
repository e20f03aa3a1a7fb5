"""What a body's feet did: each one's time on the ground, and the name of a gait that goes nowhere."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

Footfalls = Counter[tuple[bool, ...]]
"""For each way that the feet can touch the ground, the decisions after which they did."""
SLOWEST = 0.15  # metres a second, below which a body stays on the spot
LONG_ENOUGH = 3.0  # seconds; a shorter episode shows no gait
OFTEN = 0.1  # a share of the time
HARDLY = 0.02  # the same


def footfall_figures(feet: Sequence[str], footfalls: Footfalls) -> dict[str, Any]:
    """`flight` is the share of the time with no foot on the ground."""
    total = footfalls.total()
    downs = [sum(count for down, count in footfalls.items() if down[index]) for index in range(len(feet))]
    return {
        "ground_share": {foot: down / total for foot, down in zip(feet, downs, strict=True)},
        "flight": footfalls[(False,) * len(feet)] / total,
        "together": _correlations(feet, footfalls),
    }


def _correlations(feet: Sequence[str], footfalls: Footfalls) -> dict[str, float]:
    """Of each two feet's contacts: 1 if they touch together, -1 if in turn, and 0 if either never changes."""
    spread = np.atleast_2d(
        np.cov(np.array(list(footfalls), float).T, fweights=list(footfalls.values()), bias=True)
    )
    return {
        f"{feet[a]} {feet[b]}": float(spread[a, b] / (math.sqrt(spread[a, a] * spread[b, b]) or math.inf))
        for a, b in combinations(range(len(feet)), 2)
    }


def gait_findings(figures: dict[str, Any], distance: float | None, seconds: float) -> list[str]:
    """`distance` and `seconds` are those of a mean episode."""
    if seconds < LONG_ENOUGH:
        return []
    shares = figures["ground_share"]
    if distance is not None and abs(distance) < SLOWEST * seconds:
        verb = (
            "hops" if figures["flight"] > OFTEN else "stands" if max(shares.values()) > 1 - OFTEN else "steps"
        )
        return [f"the body {verb} on the spot: it covers {abs(distance):.1f} m in {seconds:.0f} s"]
    return [
        f"{foot} is {'hardly ever' if share < HARDLY else 'nearly always'} true: that foot "
        + ("does not carry the body" if share < HARDLY else "is dragged")
        for foot, share in shares.items()
        if not HARDLY <= share <= 1 - HARDLY
    ]
