"""Pictures of a body, drawn from its model's geometry with no need for OpenGL."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from mujoco import mjtGeom
from PIL import Image, ImageDraw

from maskteach.bodies.anatomy import Anatomy, Limb
from maskteach.bodies.shapes import AROUND, MOST_POINTS, geom_shape
from maskteach.masks.layout import Array

Colour = tuple[int, int, int]
Corners = Sequence[tuple[float, float]]
Outline = tuple[Corners, Colour, Colour | None]
SIZE = 600, 400
SPAN = 250
"""The pixels that the body's longest extent takes."""
VIEWS = {"side": (0, 0), "aslant": (25, 20), "front": (90, 0), "above": (0, 90)}
"""The camera's turn from the body's right side towards its front, and its rise, in degrees."""
SKY = (244, 247, 250)
GROUND = (216, 222, 208)
MARK = (178, 187, 168)
EDGE = (40, 48, 60)
TRUNK = (132, 146, 166)
RIGHT = (96, 112, 136)
LEFT = (200, 207, 218)
DOWN = (70, 160, 110)
LIT = (255, 210, 31)
THING = (205, 180, 140)
RISER = (188, 196, 178)


class Terrain(NamedTuple):
    """Ground that rises and falls along x."""

    corners: Sequence[tuple[float, float]]
    """Those of its surface, as x and z."""
    level: float
    """Its height beneath the body, without the steps."""


class Sketch:
    """An orthographic camera that follows the trunk. Each geom is drawn as its convex outline."""

    def __init__(self, anatomy: Anatomy, zoom: float = 1.0) -> None:
        self._anatomy, model, posed = anatomy, anatomy.model, anatomy.posed
        is_flat = np.isin(model.geom_type, [int(mjtGeom.mjGEOM_PLANE), int(mjtGeom.mjGEOM_HFIELD)])
        is_shown = ~is_flat & (model.geom_group < 3) & (model.geom_rgba[:, 3] > 0)
        self._geoms: list[int] = np.flatnonzero(is_shown if is_shown.any() else ~is_flat).tolist()
        points, radii = zip(*(geom_shape(model, geom) for geom in self._geoms), strict=True)
        self._points, self._radii = (
            np.array([np.resize(each, (MOST_POINTS, 3)) for each in points]),
            np.array(radii),
        )
        self._floor = float(posed.geom_xpos[is_flat, 2].max()) if is_flat.any() else None
        own = np.isin(model.geom_bodyid[self._geoms], anatomy.bodies or range(model.nbody))
        corners = self._in_world(posed)[own].reshape(-1, 3)
        low, high = corners.min(0) - max(radii), corners.max(0) + max(radii)
        self.span, self._centre = (high - low).max(), (low + high) / 2
        self._scale, self._own = zoom * SPAN / self.span, np.flatnonzero(own)
        if anatomy.legs and self._floor is not None:
            self._centre[2] = self._floor + 0.55 * (high - low)[2] + 0.6 * (1 - zoom) * self.span
        axes = np.abs(posed.xaxis[[each.joint for each in anatomy.controls if each.is_angle]])
        self.view = (
            "side" if (axes[:, 1] > 0.99).all() else "above" if (axes[:, 2] > 0.99).all() else "aslant"
        )
        """One of VIEWS."""
        self.turn: tuple[float, float] | None = None
        """The camera's turn and rise, in place of the view's."""
        self.lit: Collection[str] = ()
        """The sides whose limbs are yellow."""
        limbs = [self._limb(geom) for geom in self._geoms]
        self._colours = [
            (LEFT if "left" in limb.side else RIGHT) if limb else TRUNK if is_own else THING
            for limb, is_own in zip(limbs, own, strict=True)
        ]
        self._sides = [limb and limb.side for limb in limbs]
        self._soles = {
            leg.joints[-1]: [self._geoms.index(geom) for geom in leg.foot]
            for leg in anatomy.legs
            if len(leg.foot) > 1 and leg.joints and set(leg.foot) <= set(self._geoms)
        }
        """For the last joint of each foot that is made of several geoms, their places."""

    @property
    def bearings(self) -> tuple[float, float]:
        return self.turn or VIEWS[self.view]

    def _limb(self, geom: int) -> Limb | None:
        model, limbs = self._anatomy.model, (*self._anatomy.legs, *self._anatomy.arms)
        owner = model.body_weldid[model.geom_bodyid[geom]]
        return next((limb for limb in limbs if owner in model.jnt_bodyid[list(limb.joints)]), None)

    def _in_world(self, data: Any) -> Array:
        turns = data.geom_xmat[self._geoms].reshape(-1, 3, 3)
        points: Array = self._points @ turns.transpose(0, 2, 1) + data.geom_xpos[self._geoms, None]
        return points

    def camera(self) -> Array:
        """The world's directions that are right, down and away in the picture."""
        turn, rise = np.radians(self.bearings)
        right, ahead = np.array([np.cos(turn), np.sin(turn), 0]), np.array([-np.sin(turn), np.cos(turn), 0])
        away = np.cos(rise) * ahead - np.sin(rise) * np.array([0, 0, 1])
        return np.stack([right, np.cross(away, right), away])

    def focus(self, data: Any, terrain: Terrain | None = None) -> Array:
        """The point that the camera looks at."""
        trunk, level = self._anatomy.trunk, terrain.level if terrain else 0.0
        return np.array([*data.xpos[trunk, :2], self._centre[2] + level]) if trunk else self._centre

    def in_frame(self, points: Array, focus: Array) -> Array:
        """Pixels, and then the depth."""
        seen: Array = (points - focus) @ self.camera().T * self._scale
        seen += np.array([SIZE[0] * 0.45, SIZE[1] * 0.56, 0])
        return seen

    def _rims(self, data: Any, focus: Array) -> tuple[Array, list[int]]:
        """Each geom's outline, and their order from back to front."""
        seen = self.in_frame(self._in_world(data), focus)
        furthest = (seen[..., :2] @ AROUND.T).argmax(1)
        rims = np.take_along_axis(seen[..., :2], furthest[..., None], 1)
        depths = seen[..., 2].mean(1).round().tolist()
        order = sorted(range(len(rims)), key=lambda at: (-depths[at], self._colours[at] != LEFT))
        rims = rims + self._scale * self._radii[:, None, None] * AROUND
        for joint, parts in self._soles.items():  # one wedge, from the ankle to the sole
            corners = np.concatenate([*rims[parts], self.in_frame(data.xanchor[[joint]], focus)[:, :2]])
            rims[parts] = corners[(corners @ AROUND.T).argmax(0)]
        return rims, order

    def outlines(
        self, data: Any, down: Sequence[bool] = (), terrain: Terrain | None = None, focus: Array | None = None
    ) -> list[Outline]:
        """Polygons from back to front. The feet that are `down` are green."""
        focus = self.focus(data, terrain) if focus is None else focus
        rims, order = self._rims(data, focus)
        planted = {
            geom
            for leg, is_down in zip(self._anatomy.legs, down, strict=False)
            if is_down
            for geom in leg.foot
        }
        shapes: list[Outline] = [
            (
                _corners(rims[at]),
                DOWN
                if self._geoms[at] in planted
                else LIT
                if self._sides[at] in self.lit
                else self._colours[at],
                EDGE,
            )
            for at in order
        ]
        return [*self._scenery(focus), *(self._hill(terrain, focus) if terrain else ()), *shapes]

    def ghost(self, data: Any, focus: Array) -> list[Corners]:
        """The body alone, one body's length to the right of where it would be drawn."""
        rims, order = self._rims(data, focus)
        aside = np.array([1.15 * self._scale * min(self.span, 0.6 * SPAN / self._scale), 0])
        return [_corners(rims[at] + aside) for at in order if at in self._own]

    def _hill(self, terrain: Terrain, focus: Array) -> Iterator[Outline]:
        """A slice of it, as wide as the body is long."""
        far, near = focus[1] + 0.6 * self.span, focus[1] - 0.6 * self.span
        faces = [
            ([(x, far, z), (x, near, z), (to, near, up), (to, far, up)], RISER if x == to else GROUND)
            for (x, z), (to, up) in pairwise(terrain.corners)
        ]
        for corners, colour in [*faces, ([(x, near, z) for x, z in terrain.corners], MARK)]:
            pixels = _corners(self.in_frame(np.array(corners), focus)[:, :2])
            yield pixels, colour, None
            yield [*pixels[:2], *((x + 1, y + 1) for x, y in pixels[1::-1])], MARK, None

    def _scenery(self, focus: Array) -> Iterator[Outline]:
        """The floor has a mark at every step of a round length, which shows the body move."""
        far = 2000.0
        yield [(-far, -far), (far, -far), (far, far), (-far, far)], SKY, None
        if self._floor is None:
            return
        is_level = self.bearings[1] == 0
        horizon = self.in_frame(np.array([*focus[:2], self._floor]), focus)[1] if is_level else -far
        yield [(-far, horizon), (far, horizon), (far, far), (-far, far)], GROUND, None
        step, across = 2.0 ** round(math.log2(90 / self._scale)), int(abs(self.camera()[0, 1]) > 0.7)
        offsets = np.array(
            [each for each in product(range(-8, 9), repeat=2) if not (is_level and each[1 - across])]
        )
        places = (np.round(focus[:2] / step) + offsets) * step
        marks = np.column_stack([places, np.full(len(places), self._floor)])
        for x, y, _ in self.in_frame(marks, focus).tolist():
            top, bottom = (y, y + 14) if is_level else (y - 2, y + 2)
            yield [(x - 2, top), (x + 2, top), (x + 2, bottom), (x - 2, bottom)], MARK, None

    def joint_poses(
        self, data: Any, terrain: Terrain | None = None
    ) -> dict[str, tuple[float, float, float, int]]:
        """For each hinge that faces the camera: its pivot, its limb's direction at angle 0, and which way it turns."""
        anatomy, model, poses = self._anatomy, self._anatomy.model, {}
        for name, control in zip(anatomy.names, anatomy.controls, strict=True):
            if control.is_angle and abs(facing := data.xaxis[control.joint] @ self.camera()[2]) > 0.5:
                limb = np.array([data.xanchor[control.joint], data.xipos[model.jnt_bodyid[control.joint]]])
                (x, y, _), (tip_x, tip_y, _) = self.in_frame(limb, self.focus(data, terrain)).tolist()
                way, angle = -1 if facing > 0 else 1, data.qpos[model.jnt_qposadr[control.joint]]
                poses[name] = x, y, math.degrees(math.atan2(y - tip_y, tip_x - x) - way * angle), way
        return poses


def _corners(rim: Array) -> list[tuple[float, float]]:
    return list(map(tuple, rim.tolist()))


def picture(outlines: Sequence[Outline]) -> Array:
    """Drawn twice as large and then reduced, which makes it smooth."""
    image = Image.new("RGB", (2 * SIZE[0], 2 * SIZE[1]))
    draw = ImageDraw.Draw(image)
    for corners, fill, edge in outlines:
        points = [(2 * x, 2 * y) for x, y in corners]
        draw.polygon(points, fill)
        if edge:
            draw.line([*points, points[0]], edge, 2)
    return np.asarray(image.reduce(2))
