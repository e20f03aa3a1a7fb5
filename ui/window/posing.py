"""A phase's stick figure, whose limbs can be dragged to move its ranges."""

import math
from collections.abc import Sequence

from maskteach.envs.protocols import metadata_of
from maskteach.lesson.names import Names
from maskteach.teaching import written
from maskteach.ui.window.figure import Pose, joint_limits, lit_joints
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.ranges import RangeRow
from maskteach.ui.window.sheet import Spot

SIZE = 140, 112
GRIP = 14  # pixels: how near a handle a drag must start
TIP = "Drag a round handle to pose this phase. The yellow ones are those of the first role."


class Poser:
    pose: Pose

    def __init__(self, panel: Panel, phase: str) -> None:
        self.panel, self.name = panel, ("figure", phase)
        self._drawn: object = None
        self._held = ""

    def draw(self, rows: Sequence[RangeRow], left: float, top: float) -> None:
        lesson, viewer, image = self.panel.session.shown, self.panel.session.viewer, None
        assert lesson is not None
        running = viewer.teacher.names
        names = (
            Names(running.lesson, grouping=running.grouping)
            if written(viewer.teacher.lesson)
            else Names(lesson)
        )
        found = [
            (row, each, str(row.key[-1]))
            for row in reversed(rows)
            for each in names.members(str(row.key[-1]))
        ]
        self._rows = {each.resolve(name): row for row, each, name in found}
        self._signs = {each.resolve(name): -1 if each.is_negated(name) else 1 for _, each, name in found}
        self.corner = left, top
        state = [row.field for row in rows], names.sides
        if self._drawn != state or not self.panel.has(self.name):
            self._drawn, ranges = state, dict[str, tuple[float, float, bool]]()
            for name, row in self._rows.items():
                low, high = sorted(self._signs[name] * end for end in row.values)
                ranges |= {name: (low, high, row.field.firm)} if row.field.span else {}
            self.pose = Pose(metadata_of(viewer.env)["figure"], ranges, joint_limits(lesson), SIZE)
            self._lit = lit_joints(self.pose.tips, next(iter(names.sides.values()), ()))
            image = self.pose.draw(self._lit, self._rows.keys() & self.pose.tips.keys())
        self._rows = {name: row for name, row in self._rows.items() if name in self.pose.tips}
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
            name: math.dist(point, self.pose.tips[name]) - 4 * (name in self._lit) for name in self._rows
        }
        near = [name for name in distances if distances[name] <= GRIP]
        self._held = min(near, key=distances.__getitem__, default="")
        self._has_moved = False
        if self._held:
            self._rows[self._held].hold()

    def _drag(self, _: float, is_final: bool) -> None:
        self._has_moved |= math.dist(self._point(), self._start) > 2
        if self._held and self._has_moved:
            self._rows[self._held].centre_on(
                self._signs[self._held] * self.pose.angle_to(self._held, self._point()), is_final
            )
