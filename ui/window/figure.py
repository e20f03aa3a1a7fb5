"""A stick figure in the middle of a phase's ranges, with each range as an arc."""

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import Any

from PIL import Image, ImageDraw

from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson
from maskteach.ui.window.style import BLUE, CARD, INK, MUTED, NAVY, YELLOW

Figure = Mapping[str, Mapping[str, Any]]
"""An env's `metadata["figure"]`: for each joint its `parent`, its limb's `length`, and `zero` in degrees."""
Ranges = Mapping[str, tuple[float, float, bool]]
"""Low, high and firm, by joint."""
Point = tuple[float, float]
FINE = 3  # Tk draws no smooth lines, so pictures are drawn this much larger and then reduced


def along(start: Point, degrees: float, length: float) -> Point:
    angle = math.radians(degrees)
    return start[0] + length * math.cos(angle), start[1] - length * math.sin(angle)


def dot(draw: ImageDraw.ImageDraw, centre: Point, radius: float, colour: str) -> None:
    x, y = centre
    draw.ellipse((x - radius, y - radius, x + radius, y + radius), colour)


def limb(draw: ImageDraw.ImageDraw, start: Point, end: Point, colour: str, width: float) -> None:
    draw.line((start, end), colour, round(width))
    for point in (start, end):
        dot(draw, point, width / 2, colour)


class Pose:
    """A figure in the middle of some ranges, placed in a picture of this size. The scale suits any pose within `limits`."""

    def __init__(
        self, figure: Figure, ranges: Ranges, limits: Mapping[str, tuple[float, float]], size: tuple[int, int]
    ) -> None:
        self.figure, self.ranges, self.size = figure, ranges, size
        ends = [
            _limbs(
                figure,
                {
                    name: low + (high - low) * shares[bool(figure[name]["parent"])]
                    for name, (low, high) in limits.items()
                    if name in figure
                },
            )
            for shares in product((0, 0.25, 0.5, 0.75, 1), repeat=2)
        ]
        xs, ys = zip((0.0, 0.0), *(tip for each in ends for _, _, tip in each.values()), strict=True)
        self.scale = min(
            (size[0] - 14) / (max(xs) - min(xs) or 1e-9), (size[1] - 16) / (max(ys) - min(ys) or 1e-9)
        )
        self.root = (
            size[0] / 2 - self.scale * (min(xs) + max(xs)) / 2,
            size[1] / 2 - self.scale * (min(ys) + max(ys)) / 2,
        )
        middles = {name: sum(ends) / 2 for name, ends in limits.items()} | {
            name: (low + high) / 2 for name, (low, high, _) in ranges.items()
        }
        self.limbs = {
            name: (self._place(pivot), zero, self._place(tip))
            for name, (pivot, zero, tip) in _limbs(figure, middles).items()
        }
        """For each joint: its pivot, its limb's direction at angle 0, and that limb's tip."""
        self.tips = {name: tip for name, (_, _, tip) in self.limbs.items()}

    def _place(self, point: Point) -> Point:
        return self.root[0] + self.scale * point[0], self.root[1] + self.scale * point[1]

    def angle_to(self, name: str, point: Point) -> float:
        """The joint's angle at which its limb points there."""
        (x, y), zero, _ = self.limbs[name]
        return (math.degrees(math.atan2(y - point[1], point[0] - x)) - zero + 180) % 360 - 180

    def draw(self, lit: Collection[str], handles: Collection[str] = ()) -> Image.Image:
        """The limbs of the `lit` joints are yellow."""
        image = Image.new("RGB", (self.size[0] * FINE, self.size[1] * FINE), CARD)
        draw = ImageDraw.Draw(image, "RGBA")
        fine = {name: (_fine(pivot), zero, _fine(tip)) for name, (pivot, zero, tip) in self.limbs.items()}
        for name in self.ranges.keys() & fine.keys():
            ((x, y), zero, tip), (low, high, firm) = fine[name], self.ranges[name]
            radius = 0.8 * math.dist((x, y), tip)
            box, angles = (
                (x - radius, y - radius, x + radius, y + radius),
                (-zero - max(low, high), -zero - low),
            )
            draw.pieslice(box, *angles, BLUE + "48")
            draw.arc(box, *angles, NAVY if firm else BLUE, FINE * (4 if firm else 2))
        for is_lit in (False, True):
            limbs = [each for name, each in fine.items() if (name in lit) == is_lit]
            for colour, thickness in ((INK, 6), (YELLOW, 4)) if is_lit else ((MUTED, 4),):
                for pivot, _, tip in limbs:
                    limb(draw, pivot, tip, colour, thickness * FINE)
            for _, _, tip in limbs if handles else ():
                dot(draw, tip, 5.5 * FINE, INK if is_lit else MUTED)
                dot(draw, tip, 4 * FINE, CARD)
        dot(draw, _fine(self.root), 5 * FINE, INK)
        return image.reduce(FINE)


def _fine(point: Point) -> Point:
    return point[0] * FINE, point[1] * FINE


def _limbs(figure: Figure, angles: Mapping[str, float]) -> dict[str, tuple[Point, float, Point]]:
    found: dict[str, tuple[Point, float, Point]] = {}

    def place(name: str) -> tuple[Point, float, Point]:
        if name not in found:
            pivot, zero = (0.0, 0.0), figure[name]["zero"]
            if parent := figure[name]["parent"]:
                _, turn, pivot = place(parent)
                zero += turn + angles.get(parent, 0)
            found[name] = pivot, zero, along(pivot, zero + angles.get(name, 0), figure[name]["length"])
        return found[name]

    return {name: place(name) for name in figure}


def lit_joints(names: Collection[str], sides: Iterable[str]) -> set[str]:
    """The joints on these sides of the body."""
    return {name for side in sides for name in names if f"_{side}_" in f"_{name}_"}


def joint_limits(lesson: Lesson) -> dict[str, tuple[float, float]]:
    """For each action that is a joint."""
    entries = {
        each.name: Names(lesson).joint_entry(each.name)
        for each in lesson.actions
        if each.name in lesson.signals
    }
    return {name: lesson.joints[entry].limits for name, entry in entries.items() if entry in lesson.joints}
