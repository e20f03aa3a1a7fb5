"""A robot's mirror, known from the layout of its observation and checked by playing it."""

import numpy as np

from maskteach.bodies.mirror import Mirror, NoMirror
from maskteach.masks.layout import Array
from maskteach.robots.design import AHEAD
from maskteach.robots.env import Robot

DECISIONS = 10
UNLIKE = 0.08
"""In radians: how far a joint, or the trunk, may end from its mirror image."""


def robot_mirror(robot: Robot) -> Mirror:
    """For a robot that drives its legs alone. The flipped actions count all its servos, also the held ones."""
    anatomy, count = robot.anatomy, len(robot.anatomy.names)
    twins, turns = np.array([anatomy.control_twin(index) for index in range(count)]).T
    sides, feet = [leg.side for leg in anatomy.legs], robot.design.sensed + 4
    order = [
        *range(6),
        *(6 + block * count + twins for block in range(3)),
        *range(feet - 4, feet),
        *(feet + sides.index(leg.other_side) for leg in anatomy.legs),
    ]
    ground = feet + len(sides) + np.arange(2 * len(AHEAD) + 1 if robot.design.fitting.sees_ground else 0)
    sources = np.hstack([*order, np.roll(ground[:-1], len(AHEAD)), ground[-1:]])
    signs = np.hstack(
        [
            1,
            -1,
            1,
            -1,
            1,
            -1,
            *[turns] * 3,
            1,
            -1,
            1,
            1,
            np.ones(len(sides)),
            np.where(ground == len(sources) - 1, -1, 1),
        ]
    )
    commands = np.random.default_rng(0).uniform(-0.3, 0.3, count) / (1 + robot.design.fitting.whole_range)
    plain, mirrored = (_played(robot, each) for each in (commands, commands[twins] * turns))
    misses = np.abs(mirrored - plain[sources] * signs)[[*range(3), *range(6, 6 + count)]]
    if misses.max() > UNLIKE:
        name = [*["the trunk"] * 3, *anatomy.names][misses.argmax()]
        raise NoMirror(f"played in a mirror, {name} ends {np.degrees(misses.max()):.0f} degrees off")
    everywhere = (robot.design.whole.control_twin(index) for index in range(len(robot.design.servos)))
    flipped = [index for index, twin in enumerate(everywhere) if twin and twin[1] < 0]
    return Mirror(sources.tolist(), np.flatnonzero(signs < 0).tolist(), flipped)


def _played(robot: Robot, commands: Array) -> Array:
    robot.reset(seed=0)
    robot.data.qpos[:] = robot.model.key_qpos[0]
    return [robot.step(commands)[0] for _ in range(DECISIONS)][-1]
