"""What the names in a lesson stand for, under either assignment of roles."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from weakref import finalize

from maskteach.errors import suggest
from maskteach.files.document import Key
from maskteach.files.fields import fold
from maskteach.lesson.expressions import Expression, parse_expression
from maskteach.lesson.goals import is_condition
from maskteach.lesson.schema import Joint, Lesson
from maskteach.lesson.syntax import CHOICE, RECALLS

COUNTERS = ("steps", "episode_steps")
SECONDS = "seconds"
"""Like a counter, unless the lesson has its own use for the name."""
ENV_REWARD, COMMAND_CHANGE, ON_PATH = OF_THE_STEP = "env_reward", "command_change", "on_path"
"""What `reward` alone can read, unless the lesson has its own use for the names."""
FELL = 'info.get("fell", 0)'
"""What a lesson with a path reads unasked."""
AN_ORDER = -1
"""In place of a dimension, for the choice of an order."""
_WRITTEN_OUT: dict[int, dict[str, Expression]] = {}
"""By the id of each lesson that is alive, since hashing one by its meaning takes long."""


def expression_of(value: float | str) -> Expression:
    """For its names and its text, wherever it stands."""
    return parse_expression(str(value), False, True)


@lru_cache(maxsize=64)
def _any_of(words: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted(words, key=len, reverse=True)
    return re.compile(f"(?<![^_])({'|'.join(map(re.escape, longest_first))})(?![^_])")


def rename(name: str, words: Mapping[str, str]) -> str:
    """Replaces whole words, or runs of them, in a name whose words are joined by `_`."""
    return _any_of(tuple(words)).sub(lambda found: words[found[0]], name) if words else name


def recall(name: str) -> tuple[str, str]:
    """`last(move)` as its function and its action. Any other name gives two blanks."""
    kind, bracket, action = name.removesuffix(")").partition("(")
    return (kind, action.strip()) if bracket and kind in RECALLS else ("", "")


class Names:
    """Resolves `swinging_hip` to `right_hip` or `left_hip`, and names to positions.

    Where each role has several sides, `member` says which pair of them is meant; with None, all are.
    `grouping` counts the entries of `roles_when` from 1.
    """

    def __init__(
        self, lesson: Lesson, swapped: bool = False, member: int | None = None, grouping: int = 0
    ) -> None:
        self.lesson, self.swapped, self.grouping = lesson, swapped, grouping
        sides = lesson.groupings[grouping][:: -1 if swapped else 1]
        self.sides = dict(zip(lesson.roles, sides, strict=True))
        self._pairs = [dict(zip(lesson.roles, pair, strict=True)) for pair in zip(*sides, strict=True)] or [
            {}
        ]
        if member is not None:
            self._pairs = [self._pairs[member]]
        self.roles = self._pairs[0]
        self.dimensions = {action.name: index for index, action in enumerate(lesson.actions)}
        declared = [*COUNTERS, *lesson.params, *lesson.signals, *lesson.memory, *lesson.orders]
        self.has_clock = SECONDS not in declared and SECONDS not in self.choices
        declared += [SECONDS] * self.has_clock
        self.slots = {name: slot for slot, name in enumerate(declared)}

    @cached_property
    def opposites(self) -> list[str]:
        """The angles and speeds whose sign changes when they are named by a role."""
        joints = [name for name, joint in self.lesson.joints.items() if joint.opposite]
        return [each for name in joints for each in (name, f"{name}_speed") if each in self.lesson.signals]

    earlier: Mapping[str, int] = MappingProxyType({})
    """The choice that an earlier action of the same step is taken to have."""

    def after(self, dimension: int, choice: int) -> "Names":
        later = copy(self)
        later.earlier = {self.lesson.actions[dimension].name: choice}
        return later

    @cached_property
    def written_out(self) -> dict[str, Expression]:
        return written_out(self.lesson)

    def is_action(self, name: str) -> bool:
        """Whether an expression reads an action's choice by this name."""
        return name in self.dimensions and not {name, self.resolve(name)} & (
            self.slots.keys() | self.choices.keys()
        )

    def reached(self, value: float | str) -> set[str]:
        """The names that an expression reads, with `choice`; also through signals that are written out."""
        found: set[str] = set()
        waiting = list(expression_of(value).names)
        while waiting:
            name = waiting.pop()
            if name not in found and name in self.written_out:
                waiting += expression_of(self.lesson.signals[name]).names
            found.add(name)
        return found

    def earlier_read(self, value: object) -> list[int]:
        """The dimensions whose choices in the same step an expression reads."""
        read = self.reached(value) if isinstance(value, str) else ()
        return sorted(self.dimensions[name] for name in read if self.is_action(name))

    def is_negated(self, name: str) -> bool:
        return name not in self.slots and self.resolve(name) in self.opposites

    @cached_property
    def hidden(self) -> dict[str, int]:
        """The slots after the declared ones: of `last` and `since`, the choices that are read, and the opposites."""
        read = {name for _, expression in expressions(self.lesson) for name in expression.names}
        kinds = [kind for kind in RECALLS if any(recall(name)[0] == kind for name in read)]
        names = [f"{kind}({action})" for kind in kinds for action in self.dimensions]
        names += [
            name
            for name in dict.fromkeys([*self.choices, *OF_THE_STEP])
            if name in read and name not in self.slots
        ]
        names += [f"-{name}" for name in self.opposites]
        return {name: slot for slot, name in enumerate(names, len(self.slots))}

    @cached_property
    def choices(self) -> dict[str, set[tuple[int, int]]]:
        """For the name of a choice, each dimension that has it, with its position there."""
        found = defaultdict(set)
        for dimension, action in enumerate(self.lesson.actions):
            for index, name in enumerate(action.choices):
                found[name].add((dimension, index))
        for order in self.lesson.orders.values():
            for index, name in enumerate(order.choices):
                found[name].add((AN_ORDER, index))
        return dict(found)

    @cached_property
    def _members(self) -> list["Names"]:
        return [Names(self.lesson, self.swapped, member, self.grouping) for member in range(len(self._pairs))]

    def members(self, name: str) -> list["Names"]:
        """For each side that a name stands for, the names as they are meant beside it."""
        if len(self._pairs) > 1 and is_condition(name):
            return max(map(self.members, expression_of(name).names), key=len, default=[self])
        is_plural = len(self._pairs) > 1 and name not in self.dimensions and name not in self.slots
        return self._members if is_plural and self.resolve(name) != name else [self]

    def resolve(self, name: str) -> str:
        return rename(name, self.roles)

    def twin(self, name: str) -> str:
        """The same name on the other side."""
        first, second = self.lesson.sides or ((), ())
        return rename(name, dict(zip(first + second, second + first, strict=True)))

    def by_role(self, name: str) -> str:
        return rename(name, {side: role for role, sides in self.sides.items() for side in sides})

    def slot(self, name: str, key: Key) -> int:
        kind, action = recall(name)
        if kind:
            return self.hidden[f"{kind}({self.action_name(action, key)})"]
        if name in self.choices and name not in self.slots and self.resolve(name) not in self.slots:
            if len({index for _, index in self.choices[name]}) > 1:
                raise self.lesson.error(
                    key, f"several actions or orders have a choice {name!r}; write its number"
                )
            if name in self.hidden:
                return self.hidden[name]
        if name in OF_THE_STEP and name in self.hidden:
            if key[:1] != ("reward",):
                raise self.lesson.error(key, f"only `reward` can read {name}")
            return self.hidden[name]
        if name == CHOICE and name not in self.slots:
            raise self.lesson.error(key, "`choice` has a meaning only inside `only`, `features` and `prefer`")
        return self._negative_slot(name) or self._find(name, self.slots, "name", key)

    def _negative_slot(self, name: str) -> int | None:
        return self.hidden[f"-{self.resolve(name)}"] if self.is_negated(name) else None

    def slots_of(self, name: str, key: Key) -> list[int]:
        """One, unless it names a role that has several sides."""
        kind, action = recall(name)
        if len(members := self.members(action or name)) > 1 and kind:
            raise self.lesson.error(key, f"{action} stands for several actions; name one of them")
        return [each.slot(name, key) for each in members]

    def signal_slot(self, name: str, key: Key) -> int:
        known = {signal: self.slots[signal] for signal in (*self.lesson.signals, *self.lesson.memory)}
        return self._negative_slot(name) or self._find(name, known, "signal", key)

    def dimension(self, name: str, key: Key) -> int:
        return self._find(name, self.dimensions, "action", key)

    def _find(self, name: str, known: dict[str, int], kind: str, key: Key) -> int:
        if name in known:
            return known[name]
        if (resolved := self.resolve(name)) in known:
            return known[resolved]
        spellings = dict.fromkeys([*known, *map(self.by_role, known)])
        if name in (self.by_role(each) for other in known for each in (other, self.twin(other))):
            raise self.lesson.error(key, f"{name!r} can stand for {resolved!r}, which is not defined; add it")
        raise self.lesson.error(key, f"unknown {kind} {name!r}; {suggest(name, spellings)}")

    def action_name(self, name: str, key: Key) -> str:
        return self.lesson.actions[self.dimension(name, key)].name

    def joint(self, name: str, key: Key) -> Joint:
        """The joint settings of an action: under its own name, or that name without its side."""
        action = self.action_name(name, key)
        if (entry := self.joint_entry(action)) not in self.lesson.joints:
            raise self.lesson.error(
                key, f"an angle range needs its joint; add `joints: {{{entry}: {{limits: ...}}}}`"
            )
        joint = self.lesson.joints[entry].negated() if self.is_negated(name) else self.lesson.joints[entry]
        named = {
            field: value for field in ("gain", "damping") if isinstance(value := getattr(joint, field), str)
        }
        return (
            joint.model_copy(update={field: self.lesson.params[name].value for field, name in named.items()})
            if named
            else joint
        )

    def joint_entry(self, action: str) -> str:
        """Where in `joints` an action's settings stand, or would."""
        if action in self.lesson.joints:
            return action
        bare = rename(action, {side: "" for sides in self.lesson.sides for side in sides})
        return "_".join(filter(None, bare.split("_")))

    def speed_name(self, name: str, key: Key) -> str:
        if (speed := f"{self.action_name(name, key)}_speed") not in self.lesson.signals:
            raise self.lesson.error(key, f"damping needs the joint's speed; add a signal {speed!r}")
        return f"{name}_speed"

    def angle_slot(self, name: str, key: Key) -> int:
        action = self.action_name(name, key)
        if action not in self.lesson.signals:
            raise self.lesson.error(
                key, f"an angle range needs the angle; add a signal {action!r}, in degrees"
            )
        return self._negative_slot(name) or self.slots[action]

    def choice_names(self, dimension: int, size: int | None = None) -> dict[str, int]:
        action = self.lesson.actions[dimension]
        phases = self.lesson.phase_choices(size) if action.name == self.lesson.selector else {}
        return phases | {name: index for index, name in enumerate(action.choices)}

    def bare_choice(self, dimension: int, value: float | str) -> int | str | None:
        """The choice that an `only` names in place of a condition, if it does."""
        if isinstance(value, float):
            return int(value) if value.is_integer() else None
        name = fold(value)
        return name if name in self.lesson.actions[dimension].choices and name not in self.slots else None

    @cached_property
    def by_slot(self) -> list[str]:
        return [*self.slots, *self.hidden]

    @cached_property
    def order(self) -> list[str]:
        return self.signal_order()

    @cached_property
    def order_at_start(self) -> list[str]:
        return self.signal_order(at_start=True)

    def signal_order(self, at_start: bool = False) -> list[str]:
        """The signals, each after those that it reads. At the start of an episode, the memory is among them."""
        names = [*self.slots, *(name.removeprefix("-") for name in self.hidden)]
        formulas = {name: (("signals", name), value) for name, value in self.lesson.signals.items()}
        if at_start:
            formulas |= {name: (("memory", name), each.start) for name, each in self.lesson.memory.items()}
        reads = {
            name: [
                names[slot]
                for read in expression_of(value).names
                if name not in self.written_out or not (self.is_action(read) or read == CHOICE)
                for slot in self.slots_of(read, key)
            ]
            for name, (key, value) in formulas.items()
        }
        try:
            return [name for name in TopologicalSorter(reads).static_order() if name in reads]
        except CycleError as cycle:
            loop = cycle.args[1]
            message = f"the signal depends on itself ({' -> '.join(loop[:10])}); break the loop, or keep it in `memory`"
            raise self.lesson.error(formulas[loop[0]][0], message) from None


def all_names(lesson: Lesson) -> list[Names]:
    """For each grouping of the roles, the names as they start, and swapped."""
    ways = [False, True] if lesson.roles else [False]
    return [Names(lesson, swapped, None, each) for each in range(len(lesson.groupings)) for swapped in ways]


def parsed(key: Key, text: str) -> Expression:
    """As its place has it read."""
    return parse_expression(text, is_only(key), is_only(key))


def written_out(lesson: Lesson) -> dict[str, Expression]:
    """The signals that may be arrays, or that read `choice` or an action; and those that read such a one."""
    if id(lesson) not in _WRITTEN_OUT:
        _WRITTEN_OUT[id(lesson)] = _find_written_out(lesson)
        finalize(lesson, _WRITTEN_OUT.pop, id(lesson))
    return _WRITTEN_OUT[id(lesson)]


def _find_written_out(lesson: Lesson) -> dict[str, Expression]:
    names, texts = Names(lesson), {name: str(value) for name, value in lesson.signals.items()}
    as_arrays = {
        name: parse_expression(text, CHOICE not in names.slots, True) for name, text in texts.items()
    }
    found = {name for _, each in _others(lesson) for name in each.arrays}
    if lesson.features or lesson.prefer:  # there, a signal that nothing reads may be an array too
        found |= texts.keys()
    varying = set()
    for name, text in texts.items():
        try:
            found |= set(parse_expression(text).arrays)
        except ValueError:  # it is a slice
            found.add(name)
        if any(
            names.is_action(read) or read == CHOICE not in names.slots for read in expression_of(text).names
        ):
            varying.add(name)
    while more := {name for name in texts.keys() - varying if not varying.isdisjoint(as_arrays[name].names)}:
        varying |= more
    found = (found | varying) & texts.keys()
    while more := {read for name in found for read in as_arrays[name].arrays} & texts.keys() - found:
        found |= more
    return {name: each for name, each in as_arrays.items() if name in found}


def expressions(lesson: Lesson) -> Iterator[tuple[Key, Expression]]:
    """Every expression of a lesson that is more than a number, with its key."""
    arrays = written_out(lesson)
    for name, value in lesson.signals.items():
        if isinstance(value, str):
            yield ("signals", name), arrays.get(name) or parse_expression(value)
    yield from _others(lesson)


def _others(lesson: Lesson) -> Iterator[tuple[Key, Expression]]:
    found: list[tuple[Key, object]] = [(("reflexes", name), value) for name, value in lesson.reflexes.items()]
    found += [
        (("features", action, name), value)
        for action, row in lesson.features.items()
        for name, value in row.items()
    ]
    found += [(("prefer", name), value) for name, value in lesson.prefer.items()]
    found += [(("end",), lesson.end), (("reward",), lesson.reward)]
    found += [(("claims", name), value) for name, value in lesson.claims.items()]
    found += [(("roles_when", text), text) for text in lesson.roles_when]
    for name, memory in lesson.memory.items():
        found += [(("memory", name, "start"), memory.start), (("memory", name, "next"), memory.next)]
    for key, block in lesson.limits():
        found += [((*key, "only", name), value) for name, value in block.only.items()]
        found += [((*key, "goals", text), text) for text in block.goals if is_condition(text)]
        found.append(((*key, "when"), getattr(block, "when", None)))
        for kind, name, span in block.ranges():
            found += [((*key, kind, name), value) for value in (*span.range, span.when)]
    for name, phase in lesson.phases.items():
        found += [(("phases", name, "reflexes", joint), value) for joint, value in phase.reflexes.items()]
        found += [(("phases", name, "toward", signal), value) for signal, value in phase.toward.items()]
        for target, step in phase.next.items():
            found += [
                (("phases", name, "next", target, k), getattr(step, k)) for k in ("may", "must", "bonus")
            ]
    for key, value in found:
        if isinstance(value, str):
            yield key, parsed(key, value)


def is_only(key: Key) -> bool:
    """Whether it is the key of an `only`, and not of a phase or a memory that has that name; or is written as one."""
    return key[0] in ("claims", "features", "prefer") or (
        len(key) > 3 and key[-2] == "only" and (len(key) != 5 or key[0] != "phases")
    )
