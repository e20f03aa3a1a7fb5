"""A stick figure in the middle of a phase's ranges, with each range as an arc."""

import math
from collections.abc import Mapping
from typing import Any

from PIL import Image, ImageDraw

from maskteach.ui.window.style import BLUE, CARD, INK, MUTED, NAVY, YELLOW

Figure = Mapping[str, Mapping[str, Any]]
"""An env's `metadata["figure"]`: for each joint its `parent`, its limb's `length`, and `zero` in degrees."""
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


def draw_figure(
    figure: Figure, ranges: Mapping[str, tuple[float, float, bool]], lit: set[str], size: tuple[int, int]
) -> Image.Image:
    """`ranges` holds low, high and firm by joint. The limbs of the `lit` joints are yellow."""
    poses: dict[str, tuple[Point, float, float]] = {}

    def pose(name: str) -> tuple[Point, float, float]:
        """The joint's pivot, and its limb's direction at angle 0 and in mid-range."""
        if name not in poses:
            pivot, zero = (0.0, 0.0), figure[name]["zero"]
            if parent := figure[name]["parent"]:
                start, _, direction = pose(parent)
                pivot, zero = along(start, direction, figure[parent]["length"]), zero + direction
            poses[name] = pivot, zero, zero + sum(ranges.get(name, (0, 0))[:2]) / 2
        return poses[name]

    def reach(name: str | None) -> float:
        return float(figure[name]["length"] + reach(figure[name]["parent"])) if name else 0.0

    width, height = size[0] * FINE, size[1] * FINE
    tips = {name: along(pose(name)[0], pose(name)[2], figure[name]["length"]) for name in figure}
    xs, ys = zip((0.0, 0.0), *tips.values(), strict=True)
    scale = 0.84 * min(
        height / max(map(reach, figure)),
        height / (max(ys) - min(ys) or 1e-9),
        width / (max(xs) - min(xs) or 1e-9),
    )

    def place(point: Point) -> Point:
        x, y = point[0] - (min(xs) + max(xs)) / 2, point[1] - (min(ys) + max(ys)) / 2
        return width / 2 + scale * x, height / 2 + scale * y

    image = Image.new("RGB", (width, height), CARD)
    draw = ImageDraw.Draw(image, "RGBA")
    for name in ranges.keys() & figure.keys():
        (x, y), zero = place(poses[name][0]), poses[name][1]
        (low, high, firm), radius = ranges[name], scale * figure[name]["length"] * 0.8
        box, angles = (x - radius, y - radius, x + radius, y + radius), (-zero - max(low, high), -zero - low)
        draw.pieslice(box, *angles, BLUE + "48")
        draw.arc(box, *angles, NAVY if firm else BLUE, FINE * (4 if firm else 2))
    for is_lit in (False, True):
        names = [name for name in figure if (name in lit) == is_lit]
        for colour, thickness in ((INK, 6), (YELLOW, 4)) if is_lit else ((MUTED, 4),):
            for name in names:
                limb(draw, place(poses[name][0]), place(tips[name]), colour, thickness * FINE)
    dot(draw, place((0, 0)), 5 * FINE, INK)
    return image.reduce(FINE)
