"""A lesson bound to an action space: its rules and transitions compiled once for all envs."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from maskteach.lesson.expressions import Term
from maskteach.lesson.formulas import condition, for_one_choice, formula, signal_reader
from maskteach.lesson.names import AN_ORDER, COUNTERS, SECONDS, Names, all_names, expressions, recall
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import followed
from maskteach.lesson.validate import validate_lesson
from maskteach.masks.layout import Layout, Link
from maskteach.teaching.compiler.advice import Pull
from maskteach.teaching.compiler.binding import Binder
from maskteach.teaching.compiler.machine import PhaseMachine
from maskteach.teaching.compiler.phases import BoundPhase
from maskteach.teaching.compiler.rules import (
    BoundRule,
)


def bind(lesson: Lesson, sizes: tuple[int, ...], starts: tuple[int, ...], mirror: bool) -> "CompiledLesson":
    # Equal lessons from two files must not be compiled as one, or errors would name the wrong file.
    return _bind(id(lesson), lesson, sizes, starts, mirror)


@lru_cache(maxsize=16)
def _bind(
    _: int, lesson: Lesson, sizes: tuple[int, ...], starts: tuple[int, ...], mirror: bool
) -> "CompiledLesson":
    return CompiledLesson(lesson, sizes, starts, mirror)


class CompiledLesson:
    """Dimensions here are the policy's: with mirroring, the sides trade places when the roles do."""

    def __init__(self, lesson: Lesson, sizes: tuple[int, ...], starts: tuple[int, ...], mirror: bool) -> None:
        validate_lesson(lesson)
        self.lesson, self.sizes, self.starts, self.mirror = lesson, sizes, starts, mirror
        self.names = all_names(lesson)
        names = self.names[0]
        self.selector = None if lesson.selector is None else names.dimensions[lesson.selector]
        self._check_fit()
        self._choices = lesson.phase_choices(None if self.selector is None else sizes[self.selector])
        self._check_choices()
        self.twins = [names.dimensions[names.twin(a.name) if mirror else a.name] for a in lesson.actions]
        if any(sizes[twin] != size for twin, size in zip(self.twins, sizes, strict=True)):
            raise lesson.error(
                ("mirror",), f"twin actions must have equal sizes, but the env's are {list(sizes)}"
            )
        flipped = lesson.flipped_actions if mirror else ()
        named = {each.dimension(name, ()) for name in flipped for each in names.members(name)}
        self.flips = sorted(named | {self.twins[dimension] for dimension in named})
        """The dimensions whose commands change their sign when they are mirrored."""
        self.values = [0.0] * (len(names.slots) + len(names.hidden))
        for name, param in lesson.params.items():
            self.values[names.slots[name]] = param.value
        self.last: dict[int, int] = {}
        """For each dimension, the slot of its `last`, if the lesson reads any."""
        self._fill_hidden(names)
        self.clock = names.slots[SECONDS] if names.has_clock else None
        """The slot of `seconds`."""
        self.timed = next((key for key, each in expressions(lesson) if SECONDS in each.names), None)
        """The first place that reads `seconds`."""
        self.since = {
            member.dimension(action, key)
            for each in self.names
            for key, expression in expressions(lesson)
            for kind, action in map(recall, expression.names)
            if kind == "since"
            for member in each.members(action)
        }
        """The dimensions whose `since` it reads."""
        self.signals_count = any(
            key[0] == "signals" and {*COUNTERS, SECONDS} & {*each.names} for key, each in expressions(lesson)
        )
        """Whether a signal reads a counter, and so must be read again when that moves."""
        self.readers = [signal_reader(each) for each in self.names]
        self.starter = signal_reader(names, lesson.memory) if lesson.memory else self.readers[0]
        self.updates = [
            {
                each.slots[name]: formula(each, ("memory", name, "next"), memory.next)
                for name, memory in lesson.memory.items()
                if memory.next is not None
            }
            for each in self.names
        ]
        """The next value of each slot of the memory."""
        self.ends = [condition(each, ("end",), lesson.end) for each in self.names if lesson.end is not None]
        self.rewards = [
            formula(each, ("reward",), lesson.reward) for each in self.names if lesson.reward is not None
        ]
        self.claimed = next((names.dimension(name, ("claims", name)) for name in lesson.claims), None)
        """The dimension whose choices take something."""
        self.claims = [
            for_one_choice(each, ("claims", name), value)
            for each in self.names
            for name, value in lesson.claims.items()
        ]
        self.regroupings = [condition(names, ("roles_when", text), text) for text in lesson.roles_when]
        self.is_lopsided = [
            not mirror or set(map(names.twin, first)) != set(second)
            for first, second in filter(None, lesson.groupings)
        ]
        """For each grouping, whether swapping the roles is anything but a mirror image to the policy."""
        self.past: dict[int, int] = {}
        """For the slot of each firm joint's angle, the slot of that angle one decision ago."""
        binder = Binder(lesson, sizes, starts, self.twins, self.flips, self._choices, self.values, self.past)
        self.phases = {
            phase: [binder.phase(phase, each) for each in self.names] for phase in lesson.phases or [""]
        }
        self.machine = PhaseMachine(lesson, self._all_phases())
        self.links = self._links()
        self._check_fixed_rules()
        self.has_rules = any(phase.rules or phase.dependent for phase in self._all_phases())
        if lesson.claims and (mirror or self.links):
            raise lesson.error(("claims",), "they cannot go with a mirror, or with a rule that has `given`")

    def _fill_hidden(self, names: Names) -> None:
        for name, slot in names.hidden.items():
            kind, action = recall(name)
            if kind == "last":
                self.last[names.dimensions[action]] = slot
            elif kind:
                self.values[slot] = float(names.dimensions[action])
            elif name in names.choices:
                dimension, index = min(names.choices[name])
                self.values[slot] = float(index + (0 if dimension == AN_ORDER else self.starts[dimension]))

    def __reduce__(self) -> tuple[Any, ...]:
        return bind, (self.lesson, self.sizes, self.starts, self.mirror)

    @cached_property
    def choice_names(self) -> list[dict[int, list[str]]]:
        """For each dimension, the names of each choice that has any."""
        found: list[dict[int, list[str]]] = [{} for _ in self.sizes]
        for dimension, size in enumerate(self.sizes):
            for name, choice in self.names[0].choice_names(dimension, size).items():
                found[dimension].setdefault(choice, []).append(name)
        return found

    @cached_property
    def followed(self) -> dict[str, list[Term]]:
        """For each order that the reward holds a value against, that value and its target."""
        pairs = followed(self.lesson).items()
        return {name: [formula(self.names[0], ("reward",), each) for each in pair] for name, pair in pairs}

    def ordered(self) -> set[int]:
        """The dimensions that the lesson treats as commands."""
        kinds = ("angles", "commands", "reflexes")
        return {part.dimension for part in self._all_masking() if part.key[-2] in kinds}

    def in_env_order(self, choices: Sequence[Any]) -> list[Any]:
        """Mirrored choices as the env gets them, or the other way round."""
        routed = [choices[twin] for twin in self.twins]
        for dimension in self.flips:
            routed[dimension] = self.sizes[dimension] - 1 - routed[dimension]
        return routed

    def _all_masking(self) -> Iterator[BoundRule | Pull]:
        for phase in self._all_phases():
            yield from phase.rules + phase.dependent
            yield from phase.pulls

    def _all_phases(self) -> Iterator[BoundPhase]:
        return (phase for both in self.phases.values() for phase in both)

    def _check_fit(self) -> None:
        lesson, sizes = self.lesson, self.sizes
        if len(lesson.actions) != len(sizes):
            message = (
                f"{len(lesson.actions)} action(s) are named, but the env's has {len(sizes)} dimension(s)"
            )
            raise lesson.error(("actions",), f"{message}, of sizes {list(sizes)}; name each one, in order")
        for index, (action, size) in enumerate(zip(lesson.actions, sizes, strict=True)):
            if action.choices and len(action.choices) != size:
                message = (
                    f"{len(action.choices)} choices are named, but {action.name} has {size}; name each one"
                )
                raise lesson.error(("actions", index), message)

    def _check_choices(self) -> None:
        lesson, sizes = self.lesson, self.sizes
        for name, choice in self._choices.items():
            if self.selector is not None and choice >= sizes[self.selector]:
                message = (
                    f"its choice is {choice}, but {lesson.selector} runs from 0 to {sizes[self.selector] - 1}"
                )
                fix = "give the phase a `choice` in that range"
                if lesson.phases[name].choice is None:
                    fix += (
                        ", or write `format: 2`" if lesson.format < 2 else ", or turn a `may` into a `must`"
                    )
                raise lesson.error(("phases", name), f"{message}; {fix}")

    def _links(self) -> tuple[Link, ...]:
        parents: dict[int, int] = {}
        for rule in self._all_masking():
            if rule.given is None:
                continue
            if rule.given[0] >= rule.dimension:
                raise self.lesson.error(
                    rule.key, "when mirrored, this depends on a later action; reorder them"
                )
            if parents.setdefault(rule.dimension, rule.given[0]) != rule.given[0]:
                other = self.lesson.actions[parents[rule.dimension]].name
                raise self.lesson.error(
                    rule.key, f"this action already depends on {other}, and can on one only"
                )
        return tuple((parent, child) for child, parent in sorted(parents.items()))

    def _check_fixed_rules(self) -> None:
        """Rules that clash at every step are refused before any step is made."""
        for phase in self._all_phases() if self.lesson.on_empty == "error" else ():
            rules = [rule for rule in phase.rules if rule.is_fixed and not rule.when]
            allowed = list(Layout(self.sizes).everything)
            for rule in rules:
                if rule.is_between_bins([], None, {}):  # continuous actions can keep it
                    continue
                allowed[rule.dimension] &= rule.bits([], None, {})
                if not allowed[rule.dimension]:
                    labels = " and ".join(other.label for other in rules if other.dimension == rule.dimension)
                    raise self.lesson.error(rule.key, f"the mask is always empty: {labels} leave no choice")
