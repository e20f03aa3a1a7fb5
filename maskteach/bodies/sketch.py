"""Pictures of a body, drawn from its model's geometry with no need for OpenGL."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from mujoco import mjtGeom
from PIL import Image, ImageDraw

from maskteach.bodies.anatomy import Anatomy
from maskteach.bodies.shapes import AROUND, MOST_POINTS, geom_shape
from maskteach.masks.layout import Array

Colour = tuple[int, int, int]
Outline = tuple[Sequence[tuple[float, float]], Colour, Colour | None]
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
THING = (205, 180, 140)


class Sketch:
    """An orthographic camera that follows the trunk. Each geom is drawn as its convex outline."""

    def __init__(self, anatomy: Anatomy) -> None:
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
        self._scale, self._centre = SPAN / (high - low).max(), (low + high) / 2
        if anatomy.legs and self._floor is not None:
            self._centre[2] = self._floor + 0.55 * (high - low)[2]
        self._colours = [self._colour(geom, is_own) for geom, is_own in zip(self._geoms, own, strict=True)]
        axes = np.abs(posed.xaxis[[each.joint for each in anatomy.controls if each.is_angle]])
        self.view = (
            "side" if (axes[:, 1] > 0.99).all() else "above" if (axes[:, 2] > 0.99).all() else "aslant"
        )
        """One of VIEWS."""

    def _colour(self, geom: int, is_own: bool) -> Colour:
        model = self._anatomy.model
        owner = model.body_weldid[model.geom_bodyid[geom]]
        for limb in (*self._anatomy.legs, *self._anatomy.arms):
            if owner in model.jnt_bodyid[list(limb.joints)]:
                return LEFT if "left" in limb.side else RIGHT
        return TRUNK if is_own else THING

    def _in_world(self, data: Any) -> Array:
        turns = data.geom_xmat[self._geoms].reshape(-1, 3, 3)
        points: Array = self._points @ turns.transpose(0, 2, 1) + data.geom_xpos[self._geoms, None]
        return points

    def _camera(self) -> Array:
        """The world's directions that are right, down and away in the picture."""
        turn, rise = np.radians(VIEWS[self.view])
        right, ahead = np.array([np.cos(turn), np.sin(turn), 0]), np.array([-np.sin(turn), np.cos(turn), 0])
        away = np.cos(rise) * ahead - np.sin(rise) * np.array([0, 0, 1])
        return np.stack([right, np.cross(away, right), away])

    def _focus(self, data: Any) -> Array:
        trunk = self._anatomy.trunk
        return np.array([*data.xpos[trunk, :2], self._centre[2]]) if trunk else self._centre

    def in_frame(self, points: Array, data: Any) -> Array:
        """Pixels, and then the depth."""
        seen: Array = (points - self._focus(data)) @ self._camera().T * self._scale
        seen += np.array([SIZE[0] * 0.45, SIZE[1] * 0.56, 0])
        return seen

    def outlines(self, data: Any, down: Sequence[bool] = ()) -> list[Outline]:
        """Polygons from back to front. The feet that are `down` are green."""
        seen = self.in_frame(self._in_world(data), data)
        furthest = (seen[..., :2] @ AROUND.T).argmax(1)
        rims = np.take_along_axis(seen[..., :2], furthest[..., None], 1)
        rims = rims + self._scale * self._radii[:, None, None] * AROUND
        planted = {
            geom
            for leg, is_down in zip(self._anatomy.legs, down, strict=False)
            if is_down
            for geom in leg.foot
        }
        order = sorted(
            range(len(rims)), key=lambda at: (-round(seen[at, :, 2].mean()), self._colours[at] != LEFT)
        )
        shapes: list[Outline] = [
            (_corners(rims[at]), DOWN if self._geoms[at] in planted else self._colours[at], EDGE)
            for at in order
        ]
        return [*self._scenery(data), *shapes]

    def _scenery(self, data: Any) -> Iterator[Outline]:
        """The floor has a mark at every step of a round length, which shows the body move."""
        far = 2000.0
        yield [(-far, -far), (far, -far), (far, far), (-far, far)], SKY, None
        if self._floor is None:
            return
        focus, is_level = self._focus(data), VIEWS[self.view][1] == 0
        horizon = self.in_frame(np.array([*focus[:2], self._floor]), data)[1] if is_level else -far
        yield [(-far, horizon), (far, horizon), (far, far), (-far, far)], GROUND, None
        step, across = 2.0 ** round(math.log2(90 / self._scale)), int(self.view == "front")
        offsets = np.array(
            [each for each in product(range(-8, 9), repeat=2) if not (is_level and each[1 - across])]
        )
        places = (np.round(focus[:2] / step) + offsets) * step
        for x, y, _ in self.in_frame(
            np.column_stack([places, np.full(len(places), self._floor)]), data
        ).tolist():
            top, bottom = (y, y + 14) if is_level else (y - 2, y + 2)
            yield [(x - 2, top), (x + 2, top), (x + 2, bottom), (x - 2, bottom)], MARK, None

    def joint_poses(self, data: Any) -> dict[str, tuple[float, float, float, int]]:
        """For each hinge that faces the camera: its pivot, its limb's direction at angle 0, and which way it turns."""
        anatomy, model, poses = self._anatomy, self._anatomy.model, {}
        for name, control in zip(anatomy.names, anatomy.controls, strict=True):
            if control.is_angle and abs(facing := data.xaxis[control.joint] @ self._camera()[2]) > 0.5:
                limb = np.array([data.xanchor[control.joint], data.xipos[model.jnt_bodyid[control.joint]]])
                (x, y, _), (tip_x, tip_y, _) = self.in_frame(limb, data).tolist()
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
