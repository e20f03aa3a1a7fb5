"""The teacher of one env: one row of `Teachers`, to ask what is allowed and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from gymnasium import spaces

from maskteach.errors import LessonError, suggest
from maskteach.files.document import Key
from maskteach.graph.nodes import Node
from maskteach.lesson.names import Names
from maskteach.masks.actions import DEFAULT_BINS, ActionCodec
from maskteach.masks.layout import Array, Layout, Link, bits_of
from maskteach.teaching.explaining import Allowance, Explainer
from maskteach.teaching.limits import EnvLink
from maskteach.teaching.options import EnvFacts, Options, Purpose
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.step.parts import Part
from maskteach.teaching.step.path import Path, Trail
from maskteach.teaching.step.ranges import Span
from maskteach.teaching.teachers import Teachers
from maskteach.teaching.types import Info, LessonLike, Teaching, split, written


@dataclass(frozen=True, slots=True)
class RangeReading:
    """A joint's angle in degrees, a signal or a command, against the range that holds now."""

    key: Key
    name: str
    """The action or signal, with its side in place of its role."""
    value: float
    low: float
    high: float
    firm: bool
    sign: int = 1
    """-1 if all three are the negatives of the joint's own angles, as a role has them for an opposite joint."""

    @property
    def kind(self) -> str:
        """The key that the range stands under: "angles", "commands" or "goals"."""
        return str(self.key[-2])

    @property
    def off(self) -> float:
        """How far the value lies above the range; negative if it lies below."""
        return min(self.value - self.low, 0.0) or max(self.value - self.high, 0.0)

    @property
    def inside(self) -> bool:
        """Whether the value lies in the range."""
        return not self.off


class PathReading(NamedTuple):
    """A signal against its path. Turns count from the move's start."""

    signal: str
    value: float
    first: float
    """Its value as the move began."""
    origin: float
    wanted: float
    """Where the path is after the coming decision, on its way from `origin` to `target`."""
    target: float
    width: float
    is_lead: bool


class Teacher:
    """Runs a lesson, or a Python teacher, for one env.

    `teach` and `ActionMaskCallback` make these. Masks and actions are the policy's: choices count
    from 0 and, with `mirror`, the two sides trade places while the roles are swapped.

    Args:
        lesson: A shipped name, a path, a dict, a Lesson or a Python teacher; or a list of one lesson and
            Python teachers, whose masks all hold. None allows everything.
        action_space: The env's own.
        mirror: Swap the two sides' actions with the roles.
        bins: The number of choices for each dimension of a Box action space.
        training: Whether the lesson may pay bonuses, charge for straying from advice and end episodes.
        links: The (earlier, later) pairs of dependent dimensions; by default the lesson's.
        decision_seconds: How long one decision lasts, for a lesson that reads `seconds`.

    >>> import gymnasium as gym, maskteach, walker_env
    >>> env = maskteach.teach(gym.make("maskteach/Walker-v0"), "walker")
    >>> _ = env.reset(seed=0)
    >>> env.teacher.phase, env.teacher.roles["swinging"]
    ('lift_leg', 'right')
    """

    def __init__(
        self,
        lesson: LessonLike,
        action_space: spaces.Space[Any],
        *,
        mirror: bool = False,
        bins: int = DEFAULT_BINS,
        training: bool = True,
        links: Sequence[Link] = (),
        decision_seconds: float | None = None,
    ) -> None:
        lead, others = split(lesson)
        options = Options(mirror, bins=bins, links=tuple(links), python_teachers=others)
        self.batch = Teachers(
            lead, None, action_space, [EnvLink()], EnvFacts(decision_seconds), options, Purpose(training)
        )
        self.row = 0

    @classmethod
    def of(cls, batch: Teachers, row: int) -> "Teacher":
        """The view of one row."""
        teacher = cls.__new__(cls)
        teacher.batch, teacher.row = batch, row
        return teacher

    @property
    def lesson(self) -> Teaching:
        """The lesson, the Python teacher in its place, or None."""
        return self.batch.lesson

    @property
    def layout(self) -> Layout:
        """Where each dimension's flags stand in a mask."""
        return self.batch.layout

    @property
    def codec(self) -> ActionCodec:
        """What turns the policy's choices into the env's actions."""
        return self.batch.codec

    @property
    def decision_seconds(self) -> float | None:
        """How long a decision lasts, if the env says so."""
        return self.batch.facts.decision_seconds

    @property
    def phase(self) -> str:
        """The phase that the episode is in; empty if there are none."""
        return self.batch.explainer(self.row).phase

    @property
    def swapped(self) -> bool:
        """Whether the roles have the other sides than at the start."""
        return bool(self.batch.table.number("swapped", self.row))

    @property
    def fired(self) -> tuple[str, str] | None:
        """The source and the target of the transition that the latest step made, if it made one."""
        return self.batch.table.fired(self.row)

    @property
    def decisions(self) -> int:
        """How many this episode has had."""
        return int(self.batch.table.number("decisions", self.row))

    @property
    def names(self) -> Names:
        """What the lesson's names stand for under the roles as they are."""
        return self.batch.table.bound.names[self.batch.table.assignment(self.row)]

    @property
    def roles(self) -> dict[str, str]:
        """The side that each role stands for now. Several are joined by commas."""
        return {role: ", ".join(sides) for role, sides in self.names.sides.items()}

    @property
    def memory(self) -> dict[str, float]:
        """The values of the lesson's memory and orders, and of each `last` that it reads."""
        return self.batch.explainer(self.row).recalled()

    @property
    def mask(self) -> Array:
        """One flag per choice, dimension after dimension."""
        mask: Array = self.batch.masks([self.row])[0]
        return mask

    @property
    def cost(self) -> float:
        """What the latest step cost for straying from advice. It stays 0 outside training."""
        return float(self.batch.table.get("outcome", [self.row])[0, 2])

    def reset(self, obs: Any, info: Info) -> None:
        """Starts an episode at its first observation."""
        self.batch.reset([self.row], [obs], [info])

    def step(self, action: Sequence[float], obs: Any, info: Info) -> tuple[float, bool]:
        """Takes in one step: the choices made and what followed. Returns the bonus, and whether to end."""
        self.batch.choose([self.row], [action])
        outcome = self.batch.step([self.row], [obs], None, [False], [info])
        return float(outcome.bonuses[0]), bool(outcome.ends[0])

    def order(self, /, **values: Any) -> None:
        """Sets orders, which hold until they are set again. From then on none is drawn, and the rest are at rest.

        Args:
            values: For each order, a number or the name of a choice; or a list of them, to follow in turn.
        """
        self.batch.order([self.row], values)

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson in mid-episode. If the new one is refused, the old one stays.

        Args:
            lesson: A shipped name, a path, a dict, a Lesson or a Python teacher.
        """
        self.batch.set_lesson(lesson)

    def go_to(self, phase: str) -> None:
        """Moves to a phase now, whatever the transitions say.

        Args:
            phase: Its name.
        """
        lesson, table = written(self.lesson), self.batch.table
        if lesson is None:
            raise LessonError("only a lesson has phases to go to")
        if phase not in lesson.phases:
            raise LessonError(f"unknown phase {phase!r}; {suggest(phase, lesson.phases)}")
        table.put("phase", [self.row], table.bound.machine.numbers[phase])
        table.put("steps", [self.row], 1)
        table.begin_path(self.row)
        self.batch.look_again([self.row])

    @property
    def why(self) -> Explainer:
        """For questions about the mask, which is worked out first."""
        self.batch.settle([self.row])
        return self.batch.explainer(self.row)

    def explain(self, action: Any = None) -> str:
        """Which rule forbids an action now; with no action, why each forbidden choice is.

        Args:
            action: One choice for each dimension, counted from 0.
        """
        return self.why.explain(action)

    def action_names(self) -> list[str]:
        """The action that each dimension of the mask drives now."""
        return self.batch.explainer(self.row).action_names()

    def choice_name(self, dimension: int, choice: int) -> str:
        """A choice of one dimension, in the lesson's words."""
        return self.batch.explainer(self.row).choice_name(dimension, choice)

    def allows(self, action: Sequence[int]) -> bool:
        """Whether the mask allows these choices, one for each dimension."""
        return self.layout.allows(bits_of(self.mask), action)

    def allowances(
        self, dimension: int, earlier: Sequence[int] = (), with_advice: bool = False
    ) -> list[Allowance]:
        """What each thing that can forbid allows a dimension now, given the choices made before it."""
        return self.why.allowances(dimension, earlier, with_advice)

    def routed(self, choices: Sequence[Any]) -> list[Any]:
        """The policy's choices in the env's order, or the other way round."""
        table = self.batch.table
        return table.bound.mirrored(choices) if table.is_mirrored(self.row) else list(choices)

    def routed_tables(self, tables: Sequence[Array]) -> list[Array]:
        """The same for a value for each choice of each dimension."""
        bound, is_mirrored = self.batch.table.bound, self.batch.table.is_mirrored(self.row)
        return (
            [tables[twin][:: -1 if twin in bound.flips else 1] for twin in bound.twins]
            if is_mirrored
            else list(tables)
        )

    def env_mask(self, choices: Sequence[int] = ()) -> list[int]:
        """The bits of each dimension in the env's order. Those of a dependent one follow from the policy's `choices`."""
        why = self.why
        return why.routed_bits(
            [why.options(dimension, choices) for dimension in range(len(self.layout.sizes))]
        )

    def value(self, expression: str) -> float:
        """What a signal, or an expression that the lesson has, comes to now."""
        table = self.batch.table
        return table.look(
            ("value", expression),
            self.row,
            lambda now: [now.number((), expression)],
        )[0]

    def signals(self) -> dict[str, float]:
        """The value of each of the lesson's signals that is one number."""
        names = list(self.batch.table.bound.lesson.signals)

        def nodes(now: Moment) -> list[Node]:
            return [now.value(name) for name in names]

        values = zip(names, self.batch.table.look("signals", self.row, nodes), strict=True)
        return {name: value for name, value in values if not math.isnan(value)}

    def following(self) -> dict[str, tuple[float, float]]:
        """For each order that the reward holds a value against, that value and its target at the latest step."""
        values = self.batch.table.followed([self.row]).reshape(-1, 2).tolist()
        return dict(zip(self.batch.table.bound.followed, map(tuple, values), strict=True))

    def path(self) -> tuple[float, list[PathReading]]:
        """How much of this phase's path lies behind after the coming decision, from 0 to 1, and each of its signals."""
        table = self.batch.table

        def nodes(now: Moment) -> list[Node]:
            path = Path(now)
            return [path.share, *(each for trail in path.trails.values() for each in trail)]

        share, *numbers = table.look("path", self.row, nodes)
        rows, found = iter(numbers), []
        for signal in table.bound.path_signals:
            is_on, value, first, origin, wanted, target, width, is_lead = islice(rows, len(Trail._fields))
            found += [PathReading(signal, value, first, origin, wanted, target, width, is_lead == 1)] * int(
                is_on
            )
        return share, found

    @property
    def strayed(self) -> list[str]:
        """The signals that were too far from their path after the latest step; and "fell", if that fails the move."""
        table = self.batch.table
        flags = table.get("strayed", [self.row])[0] if table.bound.moves and self.decisions else ()
        return [name for name, flag in zip([*table.bound.path_signals, "fell"], flags, strict=False) if flag]

    def ranges(self) -> list[RangeReading]:
        """Each joint's angle against the range that holds now."""
        return [reading for reading in self.readings() if reading.kind == "angles"]

    def readings(self, choices: Sequence[float] = ()) -> list[RangeReading]:
        """The angles and goals against their ranges; with choices, also the commands that are advised."""
        table, found = self.batch.table, []
        place = table.assignment(self.row), int(table.number("phase", self.row))
        parts = table.bound.ranges_in(*place)

        def nodes(now: Moment) -> list[Node]:
            spans = [Span(now, part) for part in parts]
            return [
                each for span in spans for each in (now.holds(span.part), span.value(), span.low, span.high)
            ]

        numbers = iter(table.look(("ranges", place), self.row, nodes) if parts else ())
        for part in parts:
            holds, value, low, high = islice(numbers, 4)
            if holds == 1 and part.kind != "commands":
                name, sign = part.signal.removeprefix("-"), -1 if part.signal[0] == "-" else 1
                found.append(RangeReading(part.key, name, value, low, high, part.value.firm, sign))
            elif holds == 1 and len(choices):
                found.append(self._command_reading(part, choices[part.dimension], low, high))
        return found

    def _command_reading(self, part: Part, choice: float, low: float, high: float) -> RangeReading:
        command = part.sign * round(2 * choice / max(self.layout.sizes[part.dimension] - 1, 1) - 1, 9)
        return RangeReading(
            part.key,
            part.names.action_name(str(part.key[-1]), part.key),
            command,
            low,
            high,
            False,
            part.sign,
        )
