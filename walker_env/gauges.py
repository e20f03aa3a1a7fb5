"""Measures a walker for `info`. Both envs use it, so they report the same numbers."""

from math import cos, sin
from typing import Any

from walker_env.engine import original, raw
from walker_env.interface import Info
from walker_env.terrain import Terrain

LEAD = 0.3  # radians by which one hip must be ahead of the other for its leg to lead

_HALF_SHIN: float = original.LEG_H / 2
_HIP_DROP: float = -original.LEG_DOWN  # from the hull's origin down to the hips
_FPS = float(original.FPS)

_x, _y, _length = raw.b2Vec2_x_get, raw.b2Vec2_y_get, raw.b2Vec2___Length
_angle, _joint_angle = raw.b2Body___GetAngle, raw.b2RevoluteJoint___GetJointAngle
_reaction = raw.b2Joint_GetReactionForce


class Gauges:
    """Reads one episode's bodies, and keeps its running totals."""

    def __init__(self, walker: Any, terrain: Terrain) -> None:
        self._world = walker.world  # owns the memory that the pointers below refer to
        self._terrain = terrain
        bodies = (walker.hull, walker.legs[1], walker.legs[3])
        self._bodies = [body.this for body in bodies]
        self._positions = [body.position.this for body in bodies]  # views, which stay current
        self._joints = [joint.this for joint in walker.joints]
        self._leader = 0  # +1 for the left leg, -1 for the right, 0 until either has led
        self._lead_swaps = 0
        self._start = _x(self._positions[0])

    def read(
        self, left_contact: bool, right_contact: bool, steps: int, fell: bool, finished: bool, truncated: bool
    ) -> Info:
        """The `info` of a decision that made `steps` physics steps. Call it once for each."""
        ground = self._terrain.ground
        hull, left_shin, right_shin = self._bodies
        hull_at, left_at, right_at = self._positions
        left_hip, left_knee, right_hip, right_knee = self._joints

        lead = _joint_angle(left_hip) - _joint_angle(right_hip)
        if abs(lead) > LEAD:
            leader = 1 if lead > 0 else -1
            self._lead_swaps += leader == -self._leader
            self._leader = leader

        pitch, hull_x = _angle(hull), _x(hull_at)
        hip_x, hip_y = hull_x + _HIP_DROP * sin(pitch), _y(hull_at) - _HIP_DROP * cos(pitch)
        # A shin's foot is at its centre plus (dx, dy), and its knee at the centre minus that.
        left_x, left_y, angle = _x(left_at), _y(left_at), _angle(left_shin)
        left_dx, left_dy = _HALF_SHIN * sin(angle), -_HALF_SHIN * cos(angle)
        right_x, right_y, angle = _x(right_at), _y(right_at), _angle(right_shin)
        right_dx, right_dy = _HALF_SHIN * sin(angle), -_HALF_SHIN * cos(angle)
        failed = fell or (truncated and not finished)
        return {
            "left_contact": left_contact,
            "right_contact": right_contact,
            "left_foot_x": left_x + left_dx - hip_x,
            "right_foot_x": right_x + right_dx - hip_x,
            "left_foot_y": left_y + left_dy - ground(left_x + left_dx),
            "right_foot_y": right_y + right_dy - ground(right_x + right_dx),
            "hip_height": hip_y - ground(hip_x),
            "left_knee_height": left_y - left_dy - ground(left_x - left_dx),
            "right_knee_height": right_y - right_dy - ground(right_x - right_dx),
            "left_force": _length(_reaction(left_knee, _FPS)),
            "right_force": _length(_reaction(right_knee, _FPS)),
            "physics_steps": steps,
            "fell": fell,
            "is_success": finished,
            "falls": 1 if fell else 0,
            "lead_swaps": self._lead_swaps,
            "distance": hull_x - self._start,
            "obstacle": self._terrain.obstacle_near(hull_x) if failed else "",
        }
