"""From a phase as it is written to its rules, advice and transitions for one action space."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maskteach.files.document import Key
from maskteach.lesson.expressions import Term
from maskteach.lesson.formulas import choice_filter, condition, constant, formula
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson, Limits, Range, RangeKind, Rule, Transition
from maskteach.masks.layout import Layout, bits_of, reversed_bits
from maskteach.teaching.compiler.advice import (
    LEVELS,
    TARGET_REACH,
    BoundRange,
    Pull,
    angle_pull,
    command_pull,
)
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
    negated,
    reversed_code,
    spring_band,
    summed,
)

Reflexes = dict[int, tuple[Key, list[Term]]]
Part = BoundRule | Pull | BoundRange


@dataclass
class Binder:
    lesson: Lesson
    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    twins: list[int]
    flips: list[int]
    choices: dict[str, int]
    """Each phase's value of the selector."""
    values: list[float]
    past: dict[int, int]
    """It adds to both for each firm joint."""

    @property
    def _slack(self) -> float:
        return self.lesson.widen.by * self.lesson.widen.at if self.lesson.widen else 0.0

    def phase(self, phase: str, names: Names) -> BoundPhase:
        lesson = self.lesson
        reflexes = self._reflexes(names, phase)
        parts = [p for key, block in lesson.limits(phase) for p in self._block(names, key, block, reflexes)]
        parts += self._bare_reflexes(parts, reflexes)
        if names.swapped:
            parts = [self._mirrored(part) for part in parts]
        rules = [part for part in parts if isinstance(part, BoundRule)]
        steps = lesson.phases[phase].next if phase else {}
        exits = [self._transition(names, phase, n, *entry) for n, entry in enumerate(steps.items())]
        return BoundPhase(
            choice=self.choices.get(phase, 0),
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
        movable = ("angles", "commands") if self.lesson.advice == "binding" else ("angles",)
        moved = {
            part.dimension
            for part in parts
            if isinstance(part, Pull) or (isinstance(part, BoundRule) and part.key[-2] in movable)
        }
        found: list[Part] = []
        for dimension, (key, reflex) in reflexes.items():
            size = self.sizes[dimension]
            if dimension in moved:
                continue
            if self.lesson.advice == "binding":
                band = command_band(constant(-1.0), constant(1.0), reflex, 0.0)
                found.append(BoundRule(key, _label(key), dimension, binned(band, size), interval=band))
            else:
                reach = LEVELS[self.lesson.advice].reach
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
        when = () if rule.when is None else (condition(whole, (*key, "when"), rule.when),)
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
                    label, binds = (
                        _label(bound.key, rule.name),
                        self.lesson.strictness(kind, span) == "binding",
                    )
                    yield self._masking(names, bound, label, given, reflexes, binds)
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
        own = () if span.when is None else (condition(names, key, span.when),)
        find = {"angles": names.angle_slot, "commands": names.dimension, "goals": names.signal_slot}
        index = find[kind](name, key)
        side = names.action_name(name, key) if kind == "commands" else [*names.slots, *names.hidden][index]
        strictness = self.lesson.strictness(kind, span)
        return BoundRange(
            key,
            kind,
            side.removeprefix("-"),
            index,
            low,
            high,
            when + own,
            span.firm,
            None if strictness == "binding" else strictness,
            span.flag,
            -1 if side.startswith("-") else 1,
        )

    def _listing(self, names: Names, key: Key, value: Any) -> Code:
        """What an `allow`, a `forbid` or an `only` leaves."""
        dimension = names.dimension(str(key[-1]), key)
        start, size = self.starts[dimension], self.sizes[dimension]
        if key[-2] == "only" and (choice := names.bare_choice(dimension, value)) is not None:
            return fixed(self._choice_bits(names, key, (choice,)))
        if key[-2] == "only":
            return called(choice_filter(names, key, value, range(start, start + size)))
        listed = self._choice_bits(names, key, value)
        return fixed(listed if key[-2] == "allow" else listed ^ ((1 << size) - 1))

    def _masking(
        self,
        names: Names,
        span: BoundRange,
        label: str,
        given: tuple[int, int] | None,
        reflexes: Reflexes,
        binds: bool,
    ) -> BoundRule | Pull:
        """What a range of angles or commands does to its action's mask."""
        key, low, high, slot = span.key, span.low, span.high, span.index
        name = str(key[-1])
        dimension = names.dimension(name, key)
        size, (_, reflex) = self.sizes[dimension], reflexes.get(dimension, (key, []))
        joint = names.joint(name, key) if span.kind == "angles" else None
        if joint and joint.damping:
            drag = f"{-math.radians(joint.sign * joint.damping)!r} * {names.speed_name(name, key)}"
            reflex = [*reflex, formula(names, key, drag)]
        if span.strictness:
            command = angle_pull(low, high, slot, joint, reflex) if joint else command_pull(low, high, reflex)
            terms = [low, high, *reflex]
            reach = TARGET_REACH if joint and joint.targets else LEVELS[span.strictness].reach
            return Pull(key, label, dimension, command, terms, size, reach, self._slack, span.when, given)
        is_fixed = not joint and low.is_constant and high.is_constant
        if joint:
            upwards = (
                reflex if joint.sign > 0 else [replace(each, source=f"-{each.source}") for each in reflex]
            )
            if span.firm:
                interval = firm_band(low, high, slot, joint, upwards, self._past_slot(slot))
            else:
                interval = spring_band(low, high, slot, joint, upwards, self._slack)
            interval = interval if joint.sign > 0 else negated(interval)
        elif binds:
            interval, is_fixed = command_band(low, high, reflex, self._slack), is_fixed and not reflex
        else:
            interval = command_limit(low, high)
        return BoundRule(key, label, dimension, binned(interval, size), span.when, given, is_fixed, interval)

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
            choice=self.choices.get(target, -1),
            may=None if step.may is None else condition(names, (*key, "may"), step.may),
            must=None if step.must is None else condition(names, (*key, "must"), step.must),
            bonus=formula(names, (*key, "bonus"), step.bonus),
            swap_roles=step.swap_roles,
            end=step.end,
        )


def _label(key: Key, name: str = "") -> str:
    return ".".join(map(str, key)) + (f" ({name})" if name else "")
