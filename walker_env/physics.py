"""One episode's physics: Gymnasium's step, reward and observation, without their overhead."""

import operator
from typing import Any

from walker_env.engine import b2, original, raw
from walker_env.interface import COMMANDS

FINISH_X: float = (original.TERRAIN_LENGTH - original.TERRAIN_GRASS) * original.TERRAIN_STEP
FALL_REWARD = -100.0

_FPS = original.FPS
_SCALE = original.SCALE
_SECONDS = 1.0 / _FPS
_VELOCITY_ITERATIONS = 180  # Gymnasium's, for the same trajectories
_POSITION_ITERATIONS = 60  # the same
_VIEW_WIDTH = original.VIEWPORT_W / _SCALE
_VIEW_HEIGHT = original.VIEWPORT_H / _SCALE
_HIP_SPEED = float(original.SPEED_HIP)
_KNEE_SPEED = float(original.SPEED_KNEE)
_COST_PER_COMMAND = 0.00035 * original.MOTORS_TORQUE

_step_world = raw.b2World_Step
_x, _y = raw.b2Vec2_x_get, raw.b2Vec2_y_get
_angle, _spin = raw.b2Body___GetAngle, raw.b2Body___GetAngularVelocity
_joint_angle, _joint_speed = raw.b2RevoluteJoint___GetJointAngle, raw.b2RevoluteJoint___GetJointSpeed
_set_speed, _set_torque = raw.b2RevoluteJoint___SetMotorSpeed, raw.b2RevoluteJoint___SetMaxMotorTorque
_fixture_a, _fixture_b = raw.b2Contact___GetFixtureA, raw.b2Contact___GetFixtureB

_LEFT, _RIGHT, _HULL = range(3)


class Contacts(b2.b2ContactListener):  # type: ignore[misc]
    """Follows what touches the ground. Each list has the left shin, the right shin and the hull.

    `counts` is the truth. `flags` is what Gymnasium observes: it drops to 0 when any one contact ends,
    even if the shin still rests on the next edge.
    """

    # Box2D calls these for every contact in every step. A builtin is the cheapest thing to call.
    PreSolve = PostSolve = staticmethod(operator.is_)

    def __init__(self, left_shin: Any, right_shin: Any, hull: Any) -> None:
        super().__init__()
        self.counts = [0, 0, 0]
        self.flags = [0.0, 0.0, 0.0]
        bodies = (left_shin, right_shin, hull)
        self._parts = {int(body.fixtures[0].this): part for part, body in enumerate(bodies)}

    def BeginContact(self, contact: Any) -> None:
        part = self._part(contact)
        if part is not None:
            self.counts[part] += 1
            self.flags[part] = 1.0

    def EndContact(self, contact: Any) -> None:
        part = self._part(contact)
        if part is not None and part != _HULL:  # a hull that has touched has fallen for good
            self.counts[part] -= 1
            self.flags[part] = 0.0

    def _part(self, contact: Any) -> int | None:
        part = self._parts.get(int(_fixture_b(contact).this))
        return self._parts.get(int(_fixture_a(contact).this)) if part is None else part


class Physics:
    """Drives the bodies that Gymnasium's `reset` has just made.

    Args:
        walker: The env that holds the world, hull, legs and joints.
        motor_strength: Times the torque of every command.
        shoves: Changes to the hull's forward speed, by physics step.
    """

    def __init__(self, walker: Any, motor_strength: float, shoves: dict[int, float]) -> None:
        self.contacts = Contacts(walker.legs[1], walker.legs[3], walker.hull)
        walker.world.contactListener = self.contacts
        self._world, self._hull = walker.world, walker.hull
        self._joints = [joint.this for joint in walker.joints]
        # These two are views into the body, so they stay current.
        self._position, self._velocity = walker.hull.position.this, walker.hull.linearVelocity.this
        self._shoves = shoves
        self._motors = {  # bin -> direction, torque, cost
            i: (
                float((command > 0) - (command < 0)),
                original.MOTORS_TORQUE * abs(command) * motor_strength,
                _COST_PER_COMMAND * abs(command),
            )
            for i, command in enumerate(COMMANDS.tolist())
        }
        self.fell = self.finished = False
        self._score = 0.0
        self.steps = -1  # an episode starts after one step with the motors off
        self.advance([len(COMMANDS) // 2] * 4, 1)

    def shove(self, speed: float) -> None:
        self._shoves[self.steps + 1] = speed

    def advance(self, bins: list[int], steps: int) -> float:
        """Hold the joints' commands for `steps` physics steps, or to the episode's end; give the reward."""
        motors, world, hull, flags = self._motors, self._world.this, self._hull.this, self.contacts.flags
        left_hip, left_knee, right_hip, right_knee = self._joints
        way_0, torque_0, cost_0 = motors[bins[0]]
        way_1, torque_1, cost_1 = motors[bins[1]]
        way_2, torque_2, cost_2 = motors[bins[2]]
        way_3, torque_3, cost_3 = motors[bins[3]]
        cost = cost_0 + cost_1 + cost_2 + cost_3
        reward = 0.0
        for _ in range(steps):
            # Set before every step, as Gymnasium does, because it also wakes a walker that stood still.
            _set_speed(left_hip, way_0 * _HIP_SPEED)
            _set_torque(left_hip, torque_0)
            _set_speed(left_knee, way_1 * _KNEE_SPEED)
            _set_torque(left_knee, torque_1)
            _set_speed(right_hip, way_2 * _HIP_SPEED)
            _set_torque(right_hip, torque_2)
            _set_speed(right_knee, way_3 * _KNEE_SPEED)
            _set_torque(right_knee, torque_3)
            self.steps += 1
            if self.steps in self._shoves:
                self._hull.ApplyForceToCenter((self._shoves[self.steps] * self._hull.mass * _FPS, 0), True)
            _step_world(world, _SECONDS, _VELOCITY_ITERATIONS, _POSITION_ITERATIONS)

            x = _x(self._position)
            if flags[_HULL] or x < 0:
                self.fell = True
                return reward + FALL_REWARD
            score = 130 * x / _SCALE - 5.0 * abs(_angle(hull))
            reward += score - self._score - cost
            self._score = score
            if x > FINISH_X:
                self.finished = True
                break
        return reward

    def position(self) -> tuple[float, float]:
        """The hull's place in the world, in metres."""
        return _x(self._position), _y(self._position)

    def body_state(self) -> list[float]:
        """The 14 observations that come before the lidar."""
        hull, flags = self._hull.this, self.contacts.flags
        left_hip, left_knee, right_hip, right_knee = self._joints
        return [
            _angle(hull),
            2.0 * _spin(hull) / _FPS,
            0.3 * _x(self._velocity) * _VIEW_WIDTH / _FPS,
            0.3 * _y(self._velocity) * _VIEW_HEIGHT / _FPS,
            _joint_angle(left_hip),
            _joint_speed(left_hip) / _HIP_SPEED,
            _joint_angle(left_knee) + 1.0,
            _joint_speed(left_knee) / _KNEE_SPEED,
            flags[_LEFT],
            _joint_angle(right_hip),
            _joint_speed(right_hip) / _HIP_SPEED,
            _joint_angle(right_knee) + 1.0,
            _joint_speed(right_knee) / _KNEE_SPEED,
            flags[_RIGHT],
        ]
