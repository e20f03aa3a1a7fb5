"""A lesson bound to an action space: its rules and transitions compiled once for all envs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from maskteach.lesson.document import Key
from maskteach.lesson.expressions import Term
from maskteach.lesson.formulas import constant, formula, signal_reader
from maskteach.lesson.names import Names, all_names
from maskteach.lesson.schema import Lesson, Limits, Rule, Transition
from maskteach.lesson.validate import validate_lesson
from maskteach.masks.layout import Layout, Link
from maskteach.teaching.machine import PhaseMachine
from maskteach.teaching.phases import BoundPhase, BoundTransition
from maskteach.teaching.rules import AngleRange, BoundRule, angle_band, command_band, fixed

Reflexes = dict[int, tuple[Key, list[Term]]]


def bind(lesson: Lesson, sizes: tuple[int, ...], starts: tuple[int, ...], mirror: bool) -> "Program":
    # Equal lessons from two files must not share a program, or errors would name the wrong file.
    return _bind(id(lesson), lesson, sizes, starts, mirror)


@lru_cache(maxsize=16)
def _bind(_: int, lesson: Lesson, sizes: tuple[int, ...], starts: tuple[int, ...], mirror: bool) -> "Program":
    return Program(lesson, sizes, starts, mirror)


class Program:
    """Dimensions here are the policy's: with mirroring, the sides trade places when the roles do."""

    def __init__(self, lesson: Lesson, sizes: tuple[int, ...], starts: tuple[int, ...], mirror: bool) -> None:
        validate_lesson(lesson)
        self.lesson, self.sizes, self.starts, self.mirror = lesson, sizes, starts, mirror
        self.names = all_names(lesson)
        names = self.names[0]
        self.selector = None if lesson.selector is None else names.dimensions[lesson.selector]
        self._choices = lesson.phase_choices()
        self._check_fit()
        self.twins = [names.dimensions[names.twin(a.name) if mirror else a.name] for a in lesson.actions]
        if any(sizes[twin] != size for twin, size in zip(self.twins, sizes, strict=True)):
            raise lesson.error(
                ("mirror",), f"twin actions must have equal sizes, but the env's are {list(sizes)}"
            )
        self.values = [0.0] * len(names.slots)
        for name, param in lesson.params.items():
            self.values[names.slots[name]] = param.value
        self.readers = [signal_reader(each) for each in self.names]
        self.past: dict[int, int] = {}
        """For the slot of each firm joint's angle, the slot of that angle one decision ago."""
        self.phases = {
            phase: [self._phase(phase, swapped) for swapped in range(len(self.names))]
            for phase in lesson.phases or [""]
        }
        self.machine = PhaseMachine(lesson, self._all_phases())
        self.links = self._links()
        self._check_fixed_rules()

    def ordered(self) -> set[int]:
        """The dimensions that the lesson treats as commands."""
        kinds = ("angles", "commands", "reflexes")
        return {
            r.dimension for p in self._all_phases() for r in (*p.rules, *p.dependent) if r.key[-2] in kinds
        }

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
        for name, choice in self._choices.items():
            if self.selector is not None and choice >= sizes[self.selector]:
                message = (
                    f"its choice is {choice}, but {lesson.selector} runs from 0 to {sizes[self.selector] - 1}"
                )
                raise lesson.error(("phases", name), f"{message}; give the phase a `choice` in that range")

    def _phase(self, phase: str, swapped: int) -> BoundPhase:
        names, lesson = self.names[swapped], self.lesson
        reflexes = self._reflexes(names, phase)
        rules = [r for key, block in lesson.limits(phase) for r in self._block(names, key, block, reflexes)]
        ranged = {rule.dimension for rule in rules if rule.key[-2] in ("angles", "commands")}
        for dimension, (key, reflex) in reflexes.items():
            if dimension not in ranged:
                band = command_band(self.sizes[dimension], constant(-1.0), constant(1.0), reflex, 0.0)
                rules.append(BoundRule(key, _label(key), dimension, band))
        if swapped:
            rules = [self._mirrored(rule) for rule in rules]
        steps = lesson.phases[phase].next if phase else {}
        exits = [self._transition(names, phase, n, *entry) for n, entry in enumerate(steps.items())]
        return BoundPhase(
            choice=self._choices.get(phase, 0),
            rules=tuple(rule for rule in rules if rule.given is None),
            dependent=tuple(rule for rule in rules if rule.given is not None),
            musts=tuple(step for step in exits if step.must),
            mays=tuple(step for step in exits if step.may),
            offsets=Layout(self.sizes).offsets,
        )

    def _mirrored(self, rule: BoundRule) -> BoundRule:
        given = rule.given and (self.twins[rule.given[0]], rule.given[1])
        return replace(rule, dimension=self.twins[rule.dimension], given=given)

    def _reflexes(self, names: Names, phase: str) -> Reflexes:
        """Each dimension's reflexes, which add up: the lesson's and the phase's."""
        found: list[tuple[Key, float | str]] = [(("reflexes", n), v) for n, v in self.lesson.reflexes.items()]
        if phase:
            found += [
                (("phases", phase, "reflexes", n), v) for n, v in self.lesson.phases[phase].reflexes.items()
            ]
        reflexes: Reflexes = {}
        for key, value in found:
            dimension = names.dimension(str(key[-1]), key)
            _, earlier = reflexes.get(dimension, (key, []))
            reflexes[dimension] = key, [*earlier, formula(names, key, value)]
        return reflexes

    def _block(self, names: Names, key: Key, block: Limits, reflexes: Reflexes) -> Iterator[BoundRule]:
        rule = block if isinstance(block, Rule) else Rule()
        when = () if rule.when is None else (formula(names, (*key, "when"), rule.when),)
        given = None
        for parent, choices in rule.given.items():
            here = (*key, "given", parent)
            given = names.dimension(parent, here), self._choice_bits(names, here, choices)
        slack = self.lesson.widen.by * self.lesson.widen.at if self.lesson.widen else 0.0

        for kind, ranges in (("angles", block.angles), ("commands", block.commands)):
            for name, span in ranges.items():
                here = (*key, kind, name)
                dimension = names.dimension(name, here)
                size, (_, reflex) = self.sizes[dimension], reflexes.get(dimension, (here, []))
                low, high = (formula(names, here, end) for end in span.range)
                angle = None
                if kind == "angles":
                    slot = names.angle_slot(name, here)
                    angle = AngleRange(names.action_name(name, here), slot, low, high, span.firm)
                    if span.firm and slot not in self.past:
                        self.past[slot] = len(self.values)
                        self.values.append(0.0)
                    code = angle_band(
                        size, angle, names.joint(name, here), reflex, slack, self.past.get(slot, 0)
                    )
                else:
                    code = command_band(size, low, high, reflex, slack)
                own = () if span.when is None else (formula(names, here, span.when),)
                is_fixed = not (angle or reflex or any(isinstance(end, str) for end in span.range))
                yield BoundRule(
                    here, _label(here, rule.name), dimension, code, when + own, given, angle, is_fixed
                )
        for kind, table in (("allow", block.allow), ("forbid", block.forbid)):
            for name, choices in table.items():
                here = (*key, kind, name)
                dimension, listed = names.dimension(name, here), self._choice_bits(names, here, choices)
                allowed = listed if kind == "allow" else listed ^ ((1 << self.sizes[dimension]) - 1)
                yield BoundRule(
                    here, _label(here, rule.name), dimension, fixed(allowed), when, given, None, True
                )

    def _choice_bits(self, names: Names, key: Key, choices: tuple[int | str, ...]) -> int:
        dimension = names.dimension(str(key[-1]), key)
        start, size = self.starts[dimension], self.sizes[dimension]
        known, bits = names.choice_names(dimension), 0
        for choice in choices:
            index = known[choice] if isinstance(choice, str) else choice - start
            if not 0 <= index < size:
                raise self.lesson.error(
                    key, f"there is no choice {choice}; use {start} to {start + size - 1}"
                )
            bits |= 1 << index
        return bits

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
        for rule in (rule for phase in self._all_phases() for rule in phase.dependent):
            assert rule.given is not None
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
                allowed[rule.dimension] &= rule.bits([], None, {})
                if not allowed[rule.dimension]:
                    labels = " and ".join(other.label for other in rules if other.dimension == rule.dimension)
                    raise self.lesson.error(rule.key, f"the mask is always empty: {labels} leave no choice")


def _label(key: Key, name: str = "") -> str:
    return ".".join(map(str, key)) + (f" ({name})" if name else "")
