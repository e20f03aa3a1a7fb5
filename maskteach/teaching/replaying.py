"""Steps that are past: all that a lesson went by in them, so that another lesson can judge them later."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maskteach.envs.units import Units
from maskteach.errors import LessonError
from maskteach.graph.nodes import Node
from maskteach.lesson.names import recall
from maskteach.masks.layout import Array
from maskteach.teaching.limits import EnvLink
from maskteach.teaching.options import Purpose
from maskteach.teaching.step.allowing import Allowing
from maskteach.teaching.step.following import Check
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.step.ranges import straying_cost
from maskteach.teaching.teachers import Teachers
from maskteach.teaching.types import Info, Rows, written

Ends = tuple[float, float]


class LessonState(NamedTuple):
    phase: str
    swapped: bool
    steps: Sequence[float]
    """In the phase, and in the episode."""
    obs: Any
    info: Info
    own: Sequence[Ends] | None
    """The commands that the env and Python teachers allowed; None for all."""
    recalled: Mapping[str, float]


class StateRecorder:
    """Keeps where each env's latest step began and ended, while a lesson teaches."""

    def __init__(self, teachers: Teachers) -> None:
        self._teachers, teachers.recorder = teachers, self
        self.steps: list[list[LessonState | None]] = [[None, None] for _ in teachers.all]
        self.final_ends: list[Array | None] = [None] * len(teachers)
        """What the last state of each env's latest episode allowed, if anything, in the shape (dimensions, 2)."""

    def before(self, rows: Rows) -> None:
        for row in rows:
            self.steps[row][0] = self._state(row)

    def after(self, rows: Rows, over: Rows) -> None:
        teachers = self._teachers
        teachers.settle([row for row in rows if row not in over])
        for row in over:
            is_open = teachers.final_mask(row) is not None
            self.final_ends[row] = teachers.table.get("ends", [row]).reshape(-1, 2) if is_open else None
        for row in rows:
            self.steps[row][1] = self._state(row)

    def _state(self, row: int) -> LessonState | None:
        teachers, own = self._teachers, None
        table, why, has_flags = teachers.table, teachers.explainer(row), teachers.limits.has_flags
        if not written(teachers.lesson):
            return None
        if has_flags or teachers.units:

            def nodes(now: Moment) -> list[Node]:
                return [
                    end for each in Allowing(now, has_flags, teachers.units).own() for end in each.band.ends
                ]

            ends = table.look(("own", has_flags, teachers.units), row, nodes)
            own = list(zip(ends[::2], ends[1::2], strict=True))
        steps = [table.number(name, row) for name in ("steps", "episode_steps")]
        return LessonState(
            why.phase, bool(table.number("swapped", row)), steps, *table.seen(row), own, why.recalled()
        )


class Judge:
    """The present lesson's view of such steps. It raises LessonError or MaskError where it cannot judge one."""

    def __init__(self, teachers: Teachers) -> None:
        options = replace(teachers.options, show=(), history=(), python_teachers=(), scales_rewards=False)
        space, purpose = teachers.codec.env_space, Purpose(training=True)
        self._teachers = Teachers(teachers.lesson, None, space, [EnvLink()], teachers.facts, options, purpose)

    def judge(
        self, before: LessonState, choices: Sequence[float], after: LessonState
    ) -> tuple[Array, float, Array]:
        """What was allowed before a step, the cost of straying in it, and what is allowed after it."""
        table, allowed = self._teachers.table, self._allowed(before)
        table.put("choices", [0], choices)
        cost = self._cost(of_commands=True)
        later = self._allowed(after)
        return allowed, cost + self._cost(of_commands=False), later

    def _cost(self, of_commands: bool) -> float:
        table, key = self._teachers.table, ("cost", of_commands)
        program = table.reader(key, 0, lambda now: [straying_cost(now, of_commands)])
        cost = float(program.read(table.array, np.arange(1))[0, 0])
        if not np.isfinite(cost):
            raise table.fault(0, [Check(("phases",), "an end of the range is not finite", program.nodes[0])])
        return cost

    def _allowed(self, state: LessonState) -> Array:
        teachers, table = self._teachers, self._teachers.table
        bound, lesson = table.bound, table.bound.lesson
        if lesson.phases and not state.phase:
            raise LessonError("their phase is gone, or has another name")
        for name in (*lesson.memory, *(name for name in bound.names[0].hidden if recall(name)[0])):
            if name not in state.recalled:
                raise LessonError(f"{name} was not kept with them")
        values: dict[Any, Any] = {("value", name): state.recalled[name] for name in lesson.memory}
        values |= {("order", name): state.recalled.get(name, 0.0) for name in lesson.orders}
        values |= {"phase": bound.phases.index(state.phase if lesson.phases else ""), "grouping": 0}
        values |= {
            "swapped": state.swapped and bool(lesson.roles),
            "steps": state.steps[0],
            "episode_steps": state.steps[1],
        }
        for name, value in (
            values | {"last": [state.recalled.get(f"last({each.name})", -1.0) for each in lesson.actions]}
        ).items():
            table.put(name, [0], value)
        table.take_in([0], [state.obs], [state.info])
        table.follow([0], "look_again", (), False)
        self._restrict(np.array(state.own or [(-1.0, 1.0)] * len(bound.sizes)))
        teachers.limits.put(table, [0])
        arguments = "allow", teachers.limits.has_flags, teachers.units
        for row in table.run([0], *arguments):
            table.raise_fault(row, *arguments)
            raise teachers.explainer(row).why_empty()
        return table.get("ends", [0]).reshape(-1, 2)

    def _restrict(self, ends: Array) -> None:
        """As if the env allowed these commands, which are in the policy's order."""
        teachers, bound = self._teachers, self._teachers.table.bound
        if teachers.table.is_mirrored(0):
            ends = np.array(
                [-ends[twin, ::-1] if twin in bound.flips else ends[twin] for twin in bound.twins]
            )
        codec, limits = teachers.env_codec, teachers.limits[0]
        ends = ends[bound.codec.added :]
        if teachers.is_exact:
            teachers.limits.units = teachers.units or Units.of_bins(codec)
            limits.bounds = np.ravel(codec.from_commands(ends.T))
        else:
            bins = np.rint((ends + 1) * (np.array(codec.sizes)[:, None] - 1) / 2).astype(int).tolist()
            limits.own, teachers.limits.has_flags = [(2 << last) - (1 << first) for first, last in bins], True
