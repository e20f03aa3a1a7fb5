"""What a lesson holds. docs/lessons.md describes each key."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PrivateAttr, model_serializer, model_validator

from maskteach.errors import LessonError
from maskteach.files.document import Key, Source
from maskteach.files.fields import (
    MAX_NAME,
    NUMBER,
    KeyFault,
    Keys,
    Listed,
    Model,
    Name,
    Number,
    Whole,
    fold,
    listed,
    parse_whole,
    plain_signs,
)
from maskteach.lesson.spelling import (
    Arrays,
    Bounds,
    Choices,
    Expr,
    Formulas,
    PerChoice,
    Roles,
    Setting,
    Strictness,
    is_numbered,
    parse_advice,
    parse_bounds,
    parse_conditions,
    parse_goals,
    parse_named_lists,
    parse_rising,
    parse_starts,
    parse_strictness,
)

FORMAT = 2
MAX_PHASES = 200
MAX_PATH_SIGNALS = 32
MAX_FEATURES = 100
_SPAN = re.compile(r"[0-9]{1,6}(:[0-9]{1,6})?")


RangeKind = Literal["angles", "commands", "goals"]


class Action(Model):
    """One action dimension, written `name` or `{name: [its choices]}`."""

    name: Name
    choices: tuple[Name, ...] = ()

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, Mapping) and len(value) == 1:
            [(name, choices)] = value.items()
            if any(map(is_numbered, listed(choices))):
                raise ValueError("`allow` and `forbid` would read this name as a number; put a letter in it")
            return {"name": name, "choices": choices or ()}
        return {"name": value}

    @model_serializer
    def _short(self) -> Any:
        return {self.name: list(self.choices)} if self.choices else self.name


class Param(Model):
    """A named number, written `1.3` or `{value: 1.3, range: [0, 3]}`."""

    value: Number
    range: Bounds | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"value": value}

    @model_validator(mode="after")
    def _within(self) -> Self:
        if self.range and not self.range[0] <= self.value <= self.range[1]:
            raise ValueError(f"{self.value:g} lies outside its range {list(self.range)}; change one of them")
        return self

    @model_serializer
    def _short(self) -> Any:
        return {"value": self.value, "range": list(self.range)} if self.range else self.value


class Order(Model):
    """A value that is set while the agent runs: `{range: [-1, 1]}` or `{choices: [trot, pace]}`, or the list alone."""

    range: Bounds | None = None
    choices: Annotated[tuple[Name, ...], Listed, Field(max_length=MAX_PHASES)] = ()

    @classmethod
    def expand(cls, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            return value
        return {
            "range" if any(NUMBER.fullmatch(plain_signs(str(each))) for each in value) else "choices": value
        }

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.range) == bool(self.choices):
            raise ValueError("give either `range: [low, high]` or `choices: [...]`")
        if len(set(self.choices)) < len(self.choices) or not all(map(str.isidentifier, self.choices)):
            raise KeyFault("choices", "each needs a name of its own, with a letter first")
        return self

    def within(self, value: float) -> float:
        """The nearest value that it can have. That nearest to 0 is its rest; a choice is its number."""
        low, high = self.range or (0.0, len(self.choices) - 1.0)
        return min(max(value, low), high)


class Range(Model):
    """Written `[low, high]` or `{range: [low, high], advice: strict, firm: true, when: ...}`."""

    range: Annotated[tuple[Any, Any], BeforeValidator(parse_bounds)]
    firm: bool = False
    advice: Annotated[Strictness | Literal[True] | None, BeforeValidator(parse_advice)] = None
    """How strictly this range is taken; True for as strictly as the lesson says."""
    when: Expr = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"range": parse_bounds(value)}

    @property
    def flag(self) -> bool | None:
        """What a goal that is written `true` or `false` asks for."""
        return {("true", "true"): True, ("false", "false"): False}.get(self.range)

    @model_serializer
    def _short(self) -> Any:
        ends = list(self.range) if self.flag is None else self.flag
        given = {"firm": self.firm or None, "advice": self.advice, "when": self.when}
        more = {key: value for key, value in given.items() if value is not None}
        return {"range": ends, **more} if more else ends


class Joint(Model):
    limits: Bounds
    targets: Annotated[tuple[Number, ...], BeforeValidator(parse_rising)] | None = None
    """Where a command is a target angle, those that evenly spaced commands from -1 to 1 stand for."""
    opposite: bool = False
    """Whether its angle is the negative of its twins' in the same pose."""
    gain: Setting = 1.0
    damping: Setting = 0.0
    sign: Annotated[Literal[1, -1], BeforeValidator(parse_whole)] = 1
    cap: Annotated[Number, Field(ge=0, le=1)] = 1.0
    firm_command: Annotated[Number, Field(gt=0, le=1)] = 0.6

    @model_validator(mode="after")
    def _one_kind_of_command(self) -> Self:
        if self.targets and len(set(self.targets)) < len(self.targets):
            raise KeyFault("targets", "different commands must stand for different angles; move them apart")
        for name in ("gain", "damping", "cap", "firm_command") if self.targets else ():
            if getattr(self, name) != Joint.model_fields[name].default:
                raise KeyFault(name, "this joint's command is a target angle, which needs none; remove it")
        return self

    def negated(self) -> "Joint":
        """The same joint, with its angle counted the other way."""
        ends = {
            name: each and tuple(-end for end in reversed(each))
            for name, each in (("limits", self.limits), ("targets", self.targets))
        }
        return self.model_copy(update=ends | {"sign": -self.sign})


class Memory(Model):
    """A value that is `start` after a reset, and `next` after each step."""

    start: Expr = 0.0
    next: Expr = None
    """Without it, the value stays as it started."""


class Limits(Model):
    """What a phase or a rule allows."""

    angles: Annotated[dict[Name, Range], Keys] = Field(default_factory=dict)
    commands: Annotated[dict[Name, Range], Keys] = Field(default_factory=dict)
    goals: Annotated[dict[str, Range], BeforeValidator(parse_goals)] = Field(default_factory=dict)
    allow: Choices = Field(default_factory=dict)
    forbid: Choices = Field(default_factory=dict)
    only: Annotated[dict[Name, PerChoice], Keys] = Field(default_factory=dict)

    def ranges(self) -> Iterator[tuple[RangeKind, str, Range]]:
        """Each range, after the key that it stands under and its name."""
        for kind in get_args(RangeKind):
            for name, span in getattr(self, kind).items():
                yield kind, name, span


class Rule(Limits):
    name: Annotated[str, Field(max_length=MAX_NAME)] = ""
    when: Expr = None
    given: Annotated[Choices, Field(max_length=1)] = Field(default_factory=dict)


class Transition(Model):
    may: Expr = None
    must: Expr = None
    swap_roles: bool = False
    end: bool = False
    bonus: Expr = 0.0

    @model_validator(mode="after")
    def _can_fire(self) -> Self:
        if self.may is None and self.must is None:
            raise ValueError("this transition can never fire; give it `may` or `must`")
        return self


class Timed(Transition):
    """The one that `lasts` stands for. It is added as a lesson loads, and is never written."""


class Phase(Limits):
    lasts: Annotated[Number, Field(gt=0, le=3600)] | None = None
    toward: Annotated[Formulas, Field(max_length=MAX_PATH_SIGNALS)] = Field(default_factory=dict)
    begins: Annotated[dict[Name, Bounds], Keys, BeforeValidator(parse_starts), Field(alias="from")] = Field(
        default_factory=dict
    )
    choice: Annotated[Whole, Field(ge=0, le=1000)] | None = None
    final: bool = False
    rules: Annotated[tuple[Rule, ...], Listed] = ()
    reflexes: Formulas = Field(default_factory=dict)
    next: Annotated[dict[Name, Transition], Keys] = Field(default_factory=dict)


class Mirror(Model):
    swap: Annotated[tuple[str, ...], Listed] = ()
    flip: Annotated[tuple[Name, ...], Listed] = ()
    """Indices and slices of the observation, and names of actions and orders, whose signs change."""

    @model_validator(mode="after")
    def _in_pairs(self) -> Self:
        if len(self.swap) % 2 or not all(re.fullmatch(r"\d{1,6}:\d{1,6}", part) for part in self.swap):
            raise ValueError('swap takes slices in pairs, such as ["4:9", "9:14"]')
        spans = [span for pair in self.pairs() for span in pair]
        ordered = sorted(spans, key=lambda span: span.start)
        if any(len(a) != len(b) or not a for a, b in self.pairs()):
            raise ValueError("the two slices of a pair must have the same length, of 1 or more")
        if any(a.stop > b.start for a, b in zip(ordered[:-1], ordered[1:], strict=True)):  # noqa: RUF007
            raise ValueError("the slices overlap")
        return self

    def flipped_entries(self) -> list[int]:
        """Those of the observation."""
        spans = [[*map(int, each.split(":"))] for each in self.flip if _SPAN.fullmatch(each)]
        return sorted(
            {index for first, *stop in spans for index in range(first, stop[0] if stop else first + 1)}
        )

    def flipped_actions(self) -> list[str]:
        return [each for each in self.flip if not _SPAN.fullmatch(each)]

    def pairs(self) -> list[tuple[range, range]]:
        spans = [range(*map(int, part.split(":"))) for part in self.swap]
        return list(zip(spans[::2], spans[1::2], strict=True))


class Widen(Model):
    """Advice opens by `by * at`; training moves `at` from 0 to 1."""

    by: Annotated[Number, Field(ge=0, le=2)]
    steps: Bounds | None = None
    returns: Bounds | None = None
    at: Annotated[Number, Field(ge=0, le=1)] = 0.0

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if (self.steps is None) == (self.returns is None):
            raise ValueError("give either `steps: [from, to]` or `returns: [from, to]`")
        return self


class Lesson(Model):
    """Phases, and what is allowed in each. Immutable: an edit makes a new lesson.

    `load_lesson` makes one. Its attributes are the keys of a lesson file, which docs/lessons.md describes.
    """

    format: Annotated[Whole, Field(ge=1, le=FORMAT)] = 1
    name: Name = "lesson"
    env: str = ""
    config: str = ""
    advice: Annotated[Strictness, BeforeValidator(parse_strictness)] = "normal"
    params: Annotated[dict[Name, Param], Keys] = Field(default_factory=dict)
    signals: Arrays = Field(default_factory=dict)
    memory: Annotated[dict[Name, Memory], Keys] = Field(default_factory=dict)
    orders: Annotated[dict[Name, Order], Keys] = Field(default_factory=dict)
    reward: Expr = None
    actions: Annotated[tuple[Action, ...], Listed, BeforeValidator(parse_named_lists), Field(min_length=1)]
    held: Annotated[tuple[Name, ...], Listed] = ()
    """Further actions. Those that a range, rule or reflex names are added to `actions` as the lesson loads."""
    selector: Name | None = None
    roles: Roles = Field(default_factory=dict)
    roles_when: Annotated[dict[str, Roles], BeforeValidator(parse_conditions)] = Field(default_factory=dict)
    mirror: Mirror | None = None
    joints: Annotated[dict[Name, Joint], Keys] = Field(default_factory=dict)
    start: Name | None = None
    phases: Annotated[dict[Name, Phase], Keys] = Field(default_factory=dict)
    phase_flags: Annotated[Literal["by_choice", "as_listed"], BeforeValidator(fold)] = "by_choice"
    rules: Annotated[tuple[Rule, ...], Listed] = ()
    reflexes: Formulas = Field(default_factory=dict)
    claims: Annotated[dict[Name, PerChoice], Keys, Field(max_length=1)] = Field(default_factory=dict)
    features: Annotated[dict[Name, Annotated[Arrays, Field(min_length=1, max_length=MAX_FEATURES)]], Keys] = (
        Field(default_factory=dict)
    )
    prefer: Arrays = Field(default_factory=dict)
    end: Expr = None
    widen: Widen | None = None
    on_empty: Annotated[Literal["error", "skip"], BeforeValidator(fold)] = "error"

    _source: Source = PrivateAttr(default_factory=Source)
    _states_format: bool = PrivateAttr(True)

    @model_validator(mode="before")
    @classmethod
    def _few_phases(cls, value: Any) -> Any:
        for key, phases in value.items() if isinstance(value, Mapping) else ():
            if fold(key) == "phases" and isinstance(phases, Mapping) and len(phases) > MAX_PHASES:
                raise KeyFault(key, f"{len(phases)} phases are more than the limit of {MAX_PHASES}")
        return value

    def to_data(self) -> dict[str, Any]:
        """Plain data in the shortest spelling, which loads as an equal lesson."""
        data: dict[str, Any] = {"format": self.format}
        data |= self.model_dump(mode="json", exclude_defaults=True, by_alias=True)
        for name, phase in self.phases.items():
            for target in (target for target, step in phase.next.items() if isinstance(step, Timed)):
                written = data["phases"][name]
                del written["next"][target]
                if not written["next"]:
                    del written["next"]
        return data | {"actions": data["actions"][: len(self.actions) - len(self.released)]}

    @property
    def released(self) -> list[str]:
        """The held actions that it speaks of, and so drives."""
        return [action.name for action in self.actions if action.name in self.held]

    def __eq__(self, other: object) -> bool:
        # Compared as text, because the order of phases and transitions has meaning.
        return isinstance(other, Lesson) and (
            self is other or repr(self._meaning()) == repr(other._meaning())
        )

    def _meaning(self) -> Any:
        order = [(name, list(phase.next)) for name, phase in self.phases.items()]
        return (
            _sorted(self.to_data()),
            order,
            list(self.orders),
            list(self.roles_when),
            [list(each) for _, each in sorted(self.features.items())],
        )

    def __hash__(self) -> int:
        return hash((self.name, len(self.phases)))

    def error(self, key: Key, message: str) -> LessonError:
        """An error to raise, which names the file, line and key."""
        return self._named_source().error(LessonError, key, message)

    def locate(self, key: Key, message: str) -> str:
        """A message that starts with the file, line and key."""
        return self._named_source().at(key, message)

    def _named_source(self) -> Source:
        return self._source if self._source.name else Source(self.name)

    @property
    def first_phase(self) -> str:
        """The one that each episode starts in; empty for a lesson without phases."""
        return self.start or next(iter(self.phases), "")

    @property
    def sides(self) -> list[tuple[str, ...]]:
        """Those of each role, as the episode starts."""
        return [tuple(listed(each)) for each in self.roles.values()]

    @property
    def states_task(self) -> bool:
        """Whether it has a reward or `orders` of its own."""
        return self.states_reward or bool(self.orders)

    @property
    def has_path(self) -> bool:
        """Whether any phase has a `toward`."""
        return any(phase.toward for phase in self.phases.values())

    @property
    def states_reward(self) -> bool:
        """Whether a `reward`, or a path, takes the place of the env's."""
        return self.reward is not None or self.has_path

    @property
    def groupings(self) -> list[list[tuple[str, ...]]]:
        """`sides`, and then the same for each entry of `roles_when`."""
        return [
            self.sides,
            *([tuple(listed(each[role])) for role in self.roles] for each in self.roles_when.values()),
        ]

    @property
    def flipped_actions(self) -> list[str]:
        """The names of the actions whose signs the mirror changes."""
        others = {*self.orders, *self.held} - {*self.released}
        return [name for name in (self.mirror.flipped_actions() if self.mirror else ()) if name not in others]

    def strictness(self, kind: RangeKind, span: Range) -> Strictness | None:
        """How strictly a range is taken as advice; None for a firm angle or a plain command rule."""
        if span.firm or (kind == "commands" and span.advice is None):
            return None
        if isinstance(span.advice, str):
            return span.advice
        return "normal" if kind == "goals" and self.advice == "binding" else self.advice

    def phase_choices(self, size: int | None = None) -> dict[str, int]:
        """Each phase's value of the selector: its `choice`, else its position.

        A phase whose number lies beyond a selector of this size shares a value with
        phases that the policy never has to tell it from, if there is such a value.
        """
        choices = {
            name: i if p.choice is None else p.choice for i, (name, p) in enumerate(self.phases.items())
        }
        if size is None:
            return choices
        offers = [
            {name, *(target for target, step in phase.next.items() if step.may is not None)}
            for name, phase in self.phases.items()
        ]
        for name in self.numbered_phases:
            if choices[name] >= size:
                taken = {choices[other] for offer in offers if name in offer for other in offer}
                choices[name] = min(set(range(size)) - taken, default=choices[name])
        return choices

    @property
    def numbered_phases(self) -> list[str]:
        """In the order of the flags that `show` gives a policy."""
        if self.phase_flags == "as_listed":
            return list(self.phases)
        return sorted(self.phases, key=self.phase_choices().__getitem__)

    def limits(self, phase: str | None = None) -> Iterator[tuple[Key, Limits]]:
        """Every block of limits with its key: those that hold in one phase, or all."""
        for name in self.phases if phase is None else [phase] if phase in self.phases else []:
            yield ("phases", name), self.phases[name]
            for index, rule in enumerate(self.phases[name].rules):
                yield ("phases", name, "rules", index), rule
        for index, rule in enumerate(self.rules):
            yield ("rules", index), rule


def _sorted(data: Any) -> Any:
    if isinstance(data, dict):
        return sorted((key, _sorted(item)) for key, item in data.items())
    return [_sorted(item) for item in data] if isinstance(data, list) else data
