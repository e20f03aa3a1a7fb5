"""A lesson bound to an action space: its rules and transitions compiled once for all envs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from maskteach.files.document import Key
from maskteach.lesson.expressions import Term
from maskteach.lesson.formulas import choice_filter, constant, formula, signal_reader
from maskteach.lesson.names import Names, all_names, recall
from maskteach.lesson.schema import Lesson, Limits, Range, RangeKind, Rule, Transition
from maskteach.lesson.validate import validate_lesson
from maskteach.masks.layout import Layout, Link, bits_of, reversed_bits
from maskteach.teaching.compiler.advice import LEVELS, BoundRange, Pull, angle_pull, command_pull
from maskteach.teaching.compiler.machine import PhaseMachine
from maskteach.teaching.compiler.phases import BoundPhase, BoundTransition
from maskteach.teaching.compiler.rules import (
    BoundRule,
    Code,
    binned,
    called,
    command_band,
    command_limit,
    firm_band,
    fixed,
    nearest_bin,
    negated,
    reversed_code,
    spring_band,
    summed,
)

Reflexes = dict[int, tuple[Key, list[Term]]]
Part = BoundRule | Pull | BoundRange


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
        flipped = lesson.mirror.flipped_actions() if mirror and lesson.mirror else ()
        named = {each.dimension(name, ()) for name in flipped for each in names.members(name)}
        self.flips = sorted(named | {self.twins[dimension] for dimension in named})
        """The dimensions whose commands change their sign when they are mirrored."""
        self.values = [0.0] * (len(names.slots) + len(names.hidden))
        for name, param in lesson.params.items():
            self.values[names.slots[name]] = param.value
        self.last: dict[int, int] = {}
        """For each dimension, the slot of its `last`, if the lesson reads any."""
        self._fill_hidden(names)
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
        self._slack = lesson.widen.by * lesson.widen.at if lesson.widen else 0.0
        self.between_bins: set[Key] = set()
        """The limits that were found to hold no bin, so that each is mentioned once."""
        self.past: dict[int, int] = {}
        """For the slot of each firm joint's angle, the slot of that angle one decision ago."""
        self.phases = {
            phase: [self._phase(phase, swapped) for swapped in range(len(self.names))]
            for phase in lesson.phases or [""]
        }
        self.machine = PhaseMachine(lesson, self._all_phases())
        self.links = self._links()
        self._check_fixed_rules()

    def _fill_hidden(self, names: Names) -> None:
        for name, slot in names.hidden.items():
            kind, action = recall(name)
            if kind == "last":
                self.last[names.dimensions[action]] = slot
            elif kind:
                self.values[slot] = float(names.dimensions[action])
            else:
                dimension, index = min(names.choices[name])
                self.values[slot] = float(self.starts[dimension] + index)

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

    def _phase(self, phase: str, swapped: int) -> BoundPhase:
        names, lesson = self.names[swapped], self.lesson
        reflexes = self._reflexes(names, phase)
        parts = [p for key, block in lesson.limits(phase) for p in self._block(names, key, block, reflexes)]
        parts += self._bare_reflexes(parts, reflexes)
        if swapped:
            parts = [self._mirrored(part) for part in parts]
        rules = [part for part in parts if isinstance(part, BoundRule)]
        steps = lesson.phases[phase].next if phase else {}
        exits = [self._transition(names, phase, n, *entry) for n, entry in enumerate(steps.items())]
        return BoundPhase(
            choice=self._choices.get(phase, 0),
            rules=tuple(rule for rule in rules if rule.given is None),
            dependent=tuple(rule for rule in rules if rule.given is not None),
            pulls=tuple(part for part in parts if isinstance(part, Pull)),
            ranges=tuple(part for part in parts if isinstance(part, BoundRange)),
            musts=tuple(step for step in exits if step.must),
            mays=tuple(step for step in exits if step.may),
            layout=Layout(self.sizes),
        )

    def _bare_reflexes(self, parts: list[Part], reflexes: Reflexes) -> list[Part]:
        """A reflex that has no range to move: in format 1 it moves all commands, and since then it pulls."""
        movable = ("angles", "commands") if self.lesson.format < 2 else ("angles",)
        moved = {
            part.dimension
            for part in parts
            if isinstance(part, Pull) or (isinstance(part, BoundRule) and part.key[-2] in movable)
        }
        found: list[Part] = []
        for dimension, (key, reflex) in reflexes.items():
            size, reach = self.sizes[dimension], LEVELS[self.lesson.advice].reach
            if dimension in moved:
                continue
            if self.lesson.format < 2:
                band = command_band(constant(-1.0), constant(1.0), reflex, 0.0)
                found.append(BoundRule(key, _label(key), dimension, binned(band, size), interval=band))
            else:
                found.append(
                    Pull(key, _label(key), dimension, summed(reflex), reflex, size, reach, self._slack)
                )
        return found

    def _mirrored(self, part: Part) -> Part:
        if isinstance(part, BoundRange):
            if part.kind != "commands":
                return part
            return replace(part, index=self.twins[part.index], sign=-1 if part.index in self.flips else 1)
        if part.given:
            parent, bits = part.given
            bits = reversed_bits(bits, self.sizes[parent]) if parent in self.flips else bits
            part = replace(part, given=(self.twins[parent], bits))
        part, size = replace(part, dimension=self.twins[part.dimension]), self.sizes[part.dimension]
        if part.dimension not in self.flips:
            return part
        if isinstance(part, Pull):
            return replace(part, command=f"-({part.command})")
        return replace(
            part,
            code=reversed_code(part.code, size),
            fallback=part.fallback and reversed_code(part.fallback, size),
            interval=part.interval and negated(part.interval),
        )

    def _reflexes(self, names: Names, phase: str) -> Reflexes:
        """Each dimension's reflexes, which add up: the lesson's and the phase's."""
        found: list[tuple[Key, float | str]] = [(("reflexes", n), v) for n, v in self.lesson.reflexes.items()]
        if phase:
            found += [
                (("phases", phase, "reflexes", n), v) for n, v in self.lesson.phases[phase].reflexes.items()
            ]
        reflexes: Reflexes = {}
        for key, value in found:
            for each in names.members(str(key[-1])):
                dimension = each.dimension(str(key[-1]), key)
                _, earlier = reflexes.get(dimension, (key, []))
                reflexes[dimension] = key, [*earlier, formula(each, key, value)]
        return reflexes

    def _block(self, whole: Names, key: Key, block: Limits, reflexes: Reflexes) -> Iterator[Part]:
        rule = block if isinstance(block, Rule) else Rule()
        when = () if rule.when is None else (formula(whole, (*key, "when"), rule.when),)
        given = None
        for parent, choices in rule.given.items():
            here = (*key, "given", parent)
            given = whole.dimension(parent, here), self._choice_bits(whole, here, choices)
        for kind, name, span in block.ranges():
            for names in whole.members(name):
                bound = self._range(names, (*key, kind, name), kind, span, when)
                if given is None and (kind != "commands" or bound.strictness):
                    yield bound
                if kind != "goals":
                    yield self._masking(names, bound, _label(bound.key, rule.name), given, reflexes)
        for verb in ("allow", "forbid", "only"):
            for name, value in getattr(block, verb).items():
                here = (*key, verb, name)
                for names in whole.members(name):
                    code, dimension = self._listing(names, here, value), names.dimension(name, here)
                    yield BoundRule(
                        here, _label(here, rule.name), dimension, code, when, given, verb != "only"
                    )

    def _range(
        self, names: Names, key: Key, kind: RangeKind, span: Range, when: tuple[Term, ...]
    ) -> BoundRange:
        name = str(key[-1])
        low, high = (formula(names, key, end) for end in span.range)
        own = () if span.when is None else (formula(names, key, span.when),)
        find = {"angles": names.angle_slot, "commands": names.dimension, "goals": names.signal_slot}
        index = find[kind](name, key)
        side = names.action_name(name, key) if kind == "commands" else list(names.slots)[index]
        strictness = self.lesson.strictness(kind, span)
        return BoundRange(key, kind, side, index, low, high, when + own, span.firm, strictness)

    def _listing(self, names: Names, key: Key, value: Any) -> Code:
        """What an `allow`, a `forbid` or an `only` leaves."""
        dimension = names.dimension(str(key[-1]), key)
        start, size = self.starts[dimension], self.sizes[dimension]
        if key[-2] == "only":
            return called(choice_filter(names, key, value, range(start, start + size)))
        listed = self._choice_bits(names, key, value)
        return fixed(listed if key[-2] == "allow" else listed ^ ((1 << size) - 1))

    def _masking(
        self, names: Names, span: BoundRange, label: str, given: tuple[int, int] | None, reflexes: Reflexes
    ) -> BoundRule | Pull:
        """What a range of angles or commands does to its action's mask."""
        key, low, high, slot = span.key, span.low, span.high, span.index
        dimension = names.dimension(span.name, key)
        size, (_, reflex) = self.sizes[dimension], reflexes.get(dimension, (key, []))
        joint = names.joint(span.name, key) if span.kind == "angles" else None
        if joint and joint.damping:
            drag = f"{-math.radians(joint.sign * joint.damping)!r} * {names.speed_name(span.name, key)}"
            reflex = [*reflex, formula(names, key, drag)]
        if span.strictness:
            command = angle_pull(low, high, slot, joint, reflex) if joint else command_pull(low, high, reflex)
            terms, reach = [low, high, *reflex], LEVELS[span.strictness].reach
            return Pull(key, label, dimension, command, terms, size, reach, self._slack, span.when, given)
        fallback, is_fixed = None, not joint and low.is_constant and high.is_constant
        if joint:
            upwards = (
                reflex if joint.sign > 0 else [replace(each, source=f"-{each.source}") for each in reflex]
            )
            if span.firm:
                interval = firm_band(low, high, slot, joint, upwards, self._past_slot(slot))
            else:
                interval = spring_band(low, high, slot, joint, upwards, self._slack)
            interval = interval if joint.sign > 0 else negated(interval)
        elif self.lesson.format < 2:
            interval, is_fixed = command_band(low, high, reflex, self._slack), is_fixed and not reflex
        else:
            interval = command_limit(low, high)
            fallback = nearest_bin(interval, size)
        return BoundRule(
            key, label, dimension, binned(interval, size), span.when, given, is_fixed, fallback, interval
        )

    def _past_slot(self, slot: int) -> int:
        if slot not in self.past:
            self.past[slot] = len(self.values)
            self.values.append(0.0)
        return self.past[slot]

    def _choice_bits(self, names: Names, key: Key, choices: tuple[int | str, ...]) -> int:
        dimension = names.dimension(str(key[-1]), key)
        start, size = self.starts[dimension], self.sizes[dimension]
        known, flags = names.choice_names(dimension, size), np.zeros(size, bool)
        for choice in choices:
            index = known[choice] if isinstance(choice, str) else choice - start
            if not 0 <= index < size:
                raise self.lesson.error(
                    key, f"there is no choice {choice}; use {start} to {start + size - 1}"
                )
            flags[index] = True
        return bits_of(flags)

    def _transition(
        self, names: Names, phase: str, index: int, target: str, step: Transition
    ) -> BoundTransition:
        key = ("phases", phase, "next", target)
        return BoundTransition(
            source=phase,
            target=target,
            trigger=f"exit_{index}",
            choice=self._choices.get(target, -1),
            may=None if step.may is None else formula(names, (*key, "may"), step.may),
            must=None if step.must is None else formula(names, (*key, "must"), step.must),
            bonus=formula(names, (*key, "bonus"), step.bonus),
            swap_roles=step.swap_roles,
            end=step.end,
        )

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
                allowed[rule.dimension] &= rule.bits([], None, {}) or rule.nearest([], None, {})
                if not allowed[rule.dimension]:
                    labels = " and ".join(other.label for other in rules if other.dimension == rule.dimension)
                    raise self.lesson.error(rule.key, f"the mask is always empty: {labels} leave no choice")


def _label(key: Key, name: str = "") -> str:
    return ".".join(map(str, key)) + (f" ({name})" if name else "")
