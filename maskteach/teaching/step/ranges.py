"""What a range comes to: as a rule, an interval of commands; as advice, a pull and a price for straying."""

import math
from itertools import pairwise
from typing import NamedTuple

from maskteach.graph.nodes import (
    Node,
    Value,
    clip,
    constant,
    equal,
    floor,
    label,
    select,
    total,
    truth,
    where,
)
from maskteach.lesson.goals import shortfall
from maskteach.lesson.schema import Joint
from maskteach.teaching.step.moment import Moment, Place
from maskteach.teaching.step.parts import BINDING, Part


class Level(NamedTuple):
    """What a strictness means."""

    reach: float
    """How far a band's centre can move from the middle of what the rules allow, as a share of the way."""
    cost: float
    """Multiplies the price of straying."""


LEVELS = {"loose": Level(0.25, 0.3), "normal": Level(0.5, 1.0), "strict": Level(0.6, 3.0)}
TARGET_REACH = 0.9
"""`Level.reach` where commands are target angles. With less, a pose near the end of their span is never asked for."""
PULL = 2.0
"""Times a joint's gain."""
WRONG_FLAG = 0.2
"""The cost of a decision in which a goal of `true` or `false` is missed."""
JUST_MISSED = 0.25
"""The share of that for a condition that is all but met."""
Interval = tuple[Node, Node]
"""The lowest and the highest command. With the first above the second, nothing is allowed."""


class Span:
    """One range, or a reflex without one, at one moment. Its angles and commands are the env's."""

    def __init__(self, moment: Moment, part: Part) -> None:
        self.moment, self.part, self.scope = moment, part, moment.scopes[part.assignment]
        self.name = str(part.key[-1])
        ends = (-1.0, 1.0) if part.value is None else part.value.range
        self.low, self.high = (self.scope.number(part.key, end, part.names) for end in ends)
        self.joint = part.names.joint(self.name, part.key) if part.kind == "angles" else None
        widen = moment.bound.lesson.widen
        self.slack = widen.by * widen.at if widen else 0.0

    def _reflex(self) -> Node:
        """The lesson's and the phase's, and a joint's damping."""
        part, scope, joint = self.part, self.scope, self.joint
        reflexes = self.moment.bound.reflexes[part.assignment]
        phases = part.phases if len(part.phases) == 1 else range(len(self.moment.bound.phases))
        by_phase = [scope.sum_of(reflexes.get((part.dimension, phase), ())) for phase in phases]
        reflex = scope.sum_of(reflexes.get((part.dimension, None), ())) + select(
            self.moment.values["phase"], by_phase
        )
        if joint and joint.damping:
            speed = scope.named(part.names.speed_name(self.name, part.key), part.key, part.names)
            return reflex + -math.radians(joint.sign * joint.damping) * speed
        return reflex

    def _for_policy(self, value: Node) -> Node:
        return label(Place(self.part.key), value * self.part.sign)

    def pull(self) -> tuple[Node, float]:
        """The command that the policy is leaned towards, and how far its band can move."""
        joint, middle = self.joint, (self.low + self.high) / 2.0
        if joint and joint.targets:
            middle = joint.sign * ((_as_command(self.low, joint) + _as_command(self.high, joint)) / 2.0)
        elif joint:
            middle = math.radians(joint.sign * joint.gain * PULL) * (
                middle - self.scope.value(self.part.signal)
            )
        reach = TARGET_REACH if joint and joint.targets else LEVELS[str(self.part.strictness)].reach
        return self._for_policy(middle + self._reflex()), reach

    def interval(self) -> tuple[Interval, Node]:
        """What a rule allows the policy, and whether a command just outside would break it.

        Where that would not, the ends go to the nearest bin.
        """
        part, joint, is_limit = self.part, self.joint, constant(0.0)
        if joint:
            firm = part.value.firm
            low, high = self._spring(joint, self._reflex() * joint.sign, 0.0 if firm else self.slack)
            if firm:
                (low, high), is_limit = self._firm(joint, low, high)
            low, high = (low, high) if joint.sign > 0 else (-high, -low)
        elif part.strictness == BINDING:
            low, high = _band(self.low, self.high, self._reflex(), 0.0 if part.value is None else self.slack)
        else:
            low, high = _band(self.low, self.high, 0.0, 0.0)
            is_beyond, is_limit = (self.low > 1.000001) | (self.high < -1.000001), constant(1.0)
            low, high = where(is_beyond, 1.0, low), where(is_beyond, -1.0, high)
        if not self.moment.bound.is_exact(part.dimension):
            half, stays = (self.moment.bound.sizes[part.dimension] - 1) / 2, is_limit | (low > high)
            low, high = (
                where(stays, end, (floor(end * half + (half + 0.5)) - half) / max(half, 0.5))
                for end in (low, high)
            )
        low, high = map(self._for_policy, (low, high) if part.sign > 0 else (high, low))
        return (low, high), is_limit

    def _spring(self, joint: Joint, reflex: Node, slack: float) -> Interval:
        """The commands that a spring pulling to some angle in the range would give."""
        if joint.targets:
            return _band(_as_command(self.low, joint), _as_command(self.high, joint), reflex, slack)
        gain = math.radians(joint.gain)
        return _band(
            gain * self.low,
            gain * self.high,
            reflex - gain * self.scope.value(self.part.signal),
            slack,
            joint.cap,
        )

    def _firm(self, joint: Joint, low: Node, high: Node) -> tuple[Interval, Node]:
        """Only strong commands back, if at its latest speed the joint would leave the range with the next decision."""
        ahead = 2.0 * self.scope.value(self.part.signal) - self.moment.values["past", self.part.signal]
        up, down = constant(joint.firm_command), constant(-joint.firm_command)
        if joint.targets:  # a target at the range's far end, or beyond
            up, down = (clip(_as_command(end, joint), -1.0, 1.0) for end in (self.high, self.low))
        is_under, is_over = ahead < self.low, ahead > self.high
        ends = (
            where(is_under, up, where(is_over, -1.0, low)),
            where(is_under, 1.0, where(is_over, down, high)),
        )
        return ends, is_under | is_over

    def value(self) -> Node:
        """What the range speaks of: an angle, a signal, or the command that the policy has chosen."""
        part = self.part
        if part.kind == "commands":
            half = max(self.moment.bound.sizes[part.dimension] - 1, 1) / 2
            return part.sign * (self.moment.values["choices"][part.dimension] / half - 1.0)
        if part.is_condition:
            return truth(self.scope.number(part.key, part.signal, part.names))
        value = self.scope.value(self.part.signal)
        return value if part.value.flag is None else truth(value)

    def cost(self) -> Node:
        part, value, weight = self.part, self.value(), LEVELS[str(self.part.strictness)].cost
        if part.value.flag is not None:
            missed = (
                self.scope.number(part.key, shortfall(part.signal, part.value.flag), part.names)
                if part.is_condition
                else 1.0
            )
            return where(
                equal(value, part.value.flag),
                0.0,
                weight * WRONG_FLAG * (JUST_MISSED + (1 - JUST_MISSED) * missed),
            )
        off = where(value >= self.low, value - self.high, self.low - value)
        if (
            part.kind == "angles"
        ):  # by the square, so that balancing just outside is cheap, and another gait is dear
            cost = weight * 0.0003 * off * off
        elif part.kind == "commands":
            cost = weight * 0.12 * off
        else:  # it levels off, or a goal that starts far away would make ending the episode pay
            cost = weight * 0.2 * off / (off + 2.0 * abs(self.high - self.low))
        return label(Place(part.key), where(off <= 0.0, 0.0, cost))


def straying_cost(moment: Moment, of_commands: bool) -> Node:
    """What it costs that the commands, or else the angles and signals, lie outside their advice. 0 outside training."""
    parts = moment.bound.parts if moment.bound.setting.training else ()
    charged = [
        part
        for part in parts
        if part.is_advice and part.is_range and (part.kind == "commands") == of_commands
    ]
    return total(where(moment.holds(part), Span(moment, part).cost(), 0.0) for part in charged)


def _as_command(angle: Node, joint: Joint) -> Node:
    """The command whose target is that angle, for a joint whose sign is 1."""
    assert joint.targets
    if len(joint.targets) == 2:
        return (angle - sum(joint.targets) / 2) / ((joint.targets[1] - joint.targets[0]) / 2)
    targets, step = joint.targets, 2 / (len(joint.targets) - 1)
    command = (angle - targets[0]) * (step / (targets[1] - targets[0])) - 1.0
    for at, (low, high) in enumerate(pairwise(targets[1:]), 1):
        command = where(angle > low, (angle - low) * (step / (high - low)) + (at * step - 1), command)
    return command


def _band(low: Node, high: Node, shift: Value, slack: float, cap: float = 1.0) -> Interval:
    """Both ends moved by `shift`, and outwards by `slack`. A range that runs from high to low stays empty."""
    is_empty = low > high
    return where(is_empty, low, clip(low + shift - slack, -1.0, cap)), where(
        is_empty, high, clip(high + shift + slack, -cap, 1.0)
    )
