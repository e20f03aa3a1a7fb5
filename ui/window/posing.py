"""A phase's stick figure, whose limbs can be dragged to move its ranges."""

import math
from collections.abc import Sequence

from maskteach.envs.protocols import metadata_of
from maskteach.lesson.names import Names
from maskteach.ui.window.figure import Pose, joint_limits, lit_joints
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.ranges import RangeRow
from maskteach.ui.window.sheet import Spot

SIZE = 140, 112
TIP = "Drag a round handle to pose this phase. The yellow limbs are those of the first role."


class Poser:
    def __init__(self, panel: Panel, phase: str) -> None:
        self.panel, self.name = panel, ("figure", phase)
        self._drawn: object = None
        self._held = ""

    def draw(self, rows: Sequence[RangeRow], left: float, top: float) -> None:
        lesson, image = self.panel.session.shown, None
        assert lesson is not None
        names, figure = Names(lesson), metadata_of(self.panel.session.viewer.env)["figure"]
        self._rows = {
            each.resolve(str(row.key[-1])): row
            for row in reversed(rows)
            for each in names.members(str(row.key[-1]))
        }
        self._rows = {name: row for name, row in self._rows.items() if name in figure}
        self.corner = left, top
        if self._drawn != (state := ([row.field for row in rows], names.sides)) or not self.panel.has(
            self.name
        ):
            self._drawn = state
            ranges = {
                name: (row.values[0], row.values[1], row.field.firm)
                for name, row in self._rows.items()
                if row.field.span
            }
            self._lit = lit_joints(figure, next(iter(names.sides.values()), ()))
            self.pose = Pose(figure, ranges, joint_limits(lesson), SIZE)
            image = self.pose.draw(self._lit, has_handles=True)
        self.panel.picture(self.name, self.corner, image)
        self.panel.spots[self.name] = Spot(
            (left, top, left + SIZE[0], top + SIZE[1]), TIP, self._grab, self._drag, "fleur"
        )

    def _point(self) -> tuple[float, float]:
        x, y = self.panel.pointer or (0, 0)
        return x - self.corner[0], y + self.panel.scrolled - self.corner[1]

    def _grab(self, _: float) -> None:
        """The nearest handle; of two in one place, the one on top."""
        self._start = point = self._point()
        distances = {
            name: math.dist(point, self.pose.limbs[name][2]) - 4 * (name in self._lit) for name in self._rows
        }
        self._held = min(distances, key=distances.__getitem__, default="")
        self._has_moved = False
        if self._held:
            self._rows[self._held].hold()

    def _drag(self, _: float, is_final: bool) -> None:
        self._has_moved |= math.dist(self._point(), self._start) > 2
        if self._held and self._has_moved:
            self._rows[self._held].centre_on(self.pose.angle_to(self._held, self._point()), is_final)
