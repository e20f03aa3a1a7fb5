"""A range's time in range, and whether the policy presses against one of its ends."""

from collections import deque

MEMORY, LEAST, OFTEN = 150, 15, 0.5


def pressed_side(bits: int, choice: int, size: int) -> int:
    """-1 or 1 for the lowest or highest of the allowed commands, where there is a command beyond it."""
    if bits.bit_count() <= 2:  # so narrow a band is all edge
        return 0
    if choice > 0 and not bits >> choice - 1 & 1:
        return -1
    return int(choice + 1 < size and not bits >> choice + 1 & 1)


class Gauge:
    """How one range fared in the latest decisions that it governed."""

    def __init__(self) -> None:
        self.inside: deque[bool] = deque(maxlen=MEMORY)
        self.pushes: deque[int] = deque(maxlen=MEMORY)

    @property
    def time_in_range(self) -> float | None:
        return sum(self.inside) / len(self.inside) if self.inside else None

    @property
    def pressed(self) -> int:
        """-1 or 1 if the policy mostly wants the lowest or highest command that the range allows, else 0."""
        enough = max(LEAST, OFTEN * len(self.pushes))
        return next((side for side in (-1, 1) if self.pushes.count(side) >= enough), 0)
