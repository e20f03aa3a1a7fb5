"""A mask in words: what each rule allows, what forbids a choice, and why nothing is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from maskteach.envs.units import Units
from maskteach.errors import MaskError
from maskteach.files.document import Key
from maskteach.graph.nodes import Node, widened
from maskteach.masks.layout import bits_of, choices_in, reversed_bits
from maskteach.teaching.limits import EnvLimits
from maskteach.teaching.step.allowed import ROUNDING, Allowed
from maskteach.teaching.step.allowing import Allowing
from maskteach.teaching.step.fixed import BETWEEN_BINS, GAP
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.step.parts import Part
from maskteach.teaching.table import Table
from maskteach.teaching.types import OWN_MASK


class Allowance(NamedTuple):
    """What one rule allows a dimension now."""

    label: str
    bits: int
    key: Key = ()
    """Where the rule stands in its lesson, if it does."""
    low: float = -1.0
    high: float = 1.0
    """Its commands, before they are cut into bins."""


@dataclass(frozen=True)
class Explainer:
    """For one row whose mask has been worked out. Dimensions and choices are the policy's."""

    table: Table
    row: int
    limits: EnvLimits
    units: Units | None

    @property
    def phase(self) -> str:
        own = self.table.bound.phases[int(self.table.number("phase", self.row))]
        return own or next((each.phase for each in self.limits.copies if each.leads), "")

    def routed_bits(self, bits: Sequence[int]) -> list[int]:
        """What each dimension allows, from the policy's order to the env's, or back."""
        bound = self.table.bound
        if not self.table.is_mirrored(self.row):
            return list(bits)
        return [
            reversed_bits(bits[twin], bound.sizes[twin]) if twin in bound.flips else bits[twin]
            for twin in bound.twins
        ]

    def options(self, dimension: int, earlier: Sequence[int] = ()) -> int:
        """The bits of the mask for one dimension, given the choices made before it."""
        return self.table.bound.layout.options(
            bits_of(self.table.get("flags", [self.row])[0] == 1), dimension, earlier
        )

    def action_names(self) -> list[str]:
        bound = self.table.bound
        return [
            bound.lesson.actions[at].name
            for at in (bound.twins if self.table.is_mirrored(self.row) else range(len(bound.sizes)))
        ]

    def choice_name(self, dimension: int, choice: int) -> str:
        return "/".join(self.table.bound.choice_names[dimension].get(choice, ())) or str(choice)

    def allowances(
        self, dimension: int, earlier: Sequence[int] = (), with_advice: bool = False
    ) -> list[Allowance]:
        """What each thing that can forbid allows a dimension now. Advice is listed with the band that is left."""
        table, bound, size = self.table, self.table.bound, self.table.bound.sizes[dimension]
        place = table.assignment(self.row), int(table.number("phase", self.row))
        parts = [p for p in bound.parts_of[dimension] if p.assignment == place[0] and place[1] in p.phases]
        numbers = iter(
            table.look(
                (dimension, place, self.units), self.row, lambda moment: self._nodes(moment, dimension, parts)
            )
        )

        def read(label: str, key: Key = ()) -> Allowance:
            low, high, *flags = islice(numbers, 2 + size)
            return Allowance(label, bits_of(np.equal(flags, 1)), key, low, high)

        bounded, added = read(OWN_MASK), bound.layout.everything[: bound.codec.added]
        sources = [(OWN_MASK, self.limits.own), *((each.name, each.allowed) for each in self.limits.copies)]
        found = [
            Allowance(
                name,
                self.routed_bits([*added, *bits])[dimension] if bits else bound.layout.everything[dimension],
            )
            for name, bits in sources
        ]
        found[0] = bounded._replace(bits=bounded.bits & found[0].bits)
        if dimension == bound.selector:
            found.append(read(f"phases.{self.phase}.next (no `may` opens it now)"))
        for part in parts:
            holds = next(numbers) == 1 and _is_given(part, earlier)
            if part.is_rule:
                found += [read(part.label, part.key)] * holds
            elif holds and with_advice:
                found.append(
                    Allowance(f"the advice {part.label}", self.options(dimension, earlier), part.key)
                )
        return found

    def _nodes(self, moment: Moment, dimension: int, parts: Sequence[Part]) -> list[Node]:
        allowing = Allowing(moment, False, self.units)

        def of(allowed: Allowed, flags: Node | None = None) -> list[Node]:
            return [
                allowed.low,
                allowed.high,
                widened(allowed.band.flags if flags is None else flags, allowed.size),
            ]

        nodes = of(allowing.own()[dimension])
        if dimension == moment.bound.selector:
            offered = allowing.offered(dimension)
            nodes += of(allowing.everything[dimension].listing(offered), offered)
        for part in parts:
            nodes.append(moment.holds(part))
            if part.is_rule:
                nodes += of(allowing.rule(part), allowing.listed(part) if part.is_listing else None)
        return nodes

    def kept_limits(self, choices: Sequence[float]) -> list[tuple[float, float, int]]:
        """The commands and bits that the rules leave each of the env's dimensions, beside these choices."""
        bound, whole, ends, allowed = self.table.bound, [round(choice) for choice in choices], [], []
        for dimension, (choice, everything) in enumerate(zip(whole, bound.layout.everything, strict=True)):
            low, high, bits, is_exact = -1.0, 1.0, everything, bound.is_exact(dimension)
            for each in self.allowances(dimension, whole):
                if bound.lesson.on_empty != "skip" or each.bits >> choice & 1:  # else it has been skipped
                    low, high = max(low, each.low), min(high, each.high)
                    bits &= everything if is_exact and each.key else each.bits
            ends.append((low, high))
            allowed.append(
                1 << choice if any(dimension == parent for parent, _ in bound.layout.links) else bits
            )
        if self.table.is_mirrored(self.row):
            ends = [
                (-ends[twin][1], -ends[twin][0]) if twin in bound.flips else ends[twin]
                for twin in bound.twins
            ]
        return [(*span, bits) for span, bits in zip(ends, self.routed_bits(allowed), strict=True)][
            bound.codec.added :
        ]

    def forbidden(self, dimension: int, earlier: Sequence[int] = ()) -> dict[int, list[str]]:
        """Each forbidden choice, with what forbids it."""
        forbidden = self.table.bound.layout.everything[dimension] & ~self.options(dimension, earlier)
        found: dict[int, list[str]] = {choice: [] for choice in choices_in(forbidden)}
        rules = self.allowances(dimension, earlier)
        for each in rules:
            for choice in choices_in(forbidden & ~each.bits):
                found[choice].append(each.label)
        others = [each.label for each in self.allowances(dimension, earlier, True) if each not in rules]
        others = others or ["the rules that depend on it, which would leave a later action no choice"]
        return {choice: labels or others for choice, labels in found.items()}

    def forbidders(self, dimension: int, choice: int, earlier: Sequence[int] = ()) -> list[str]:
        size = self.table.bound.sizes[dimension]
        if not 0 <= choice < size:
            return [f"the action space, which runs from 0 to {size - 1}"]
        return self.forbidden(dimension, earlier).get(choice, [])

    def recalled(self) -> dict[str, float]:
        """The memory, the orders, and each `last` if the lesson reads any."""
        table, lesson = self.table, self.table.bound.lesson
        values = {name: table.number(("value", name), self.row) for name in (*lesson.memory, *lesson.orders)}
        lasts = zip(lesson.actions, table.get("last", [self.row])[0].tolist(), strict=True)
        return values | {
            name: last
            for action, last in lasts
            if (name := f"last({action.name})") in table.bound.names[0].hidden
        }

    def explain(self, action: Any = None) -> str:
        names = self.action_names()
        recalled = ", ".join(f"{name} = {value:g}" for name, value in self.recalled().items())
        if action is not None:
            return self._explain_action(np.round(action).astype(int).ravel().tolist(), names, recalled)
        lines = [f"phase {self.phase}"] * bool(self.phase) + [f"memory: {recalled}"] * bool(recalled)
        for dimension, name in enumerate(names):
            allowed, forbidden = choices_in(self.options(dimension)), self.forbidden(dimension)
            lines.append(
                f"{name}: allowed {', '.join(self.choice_name(dimension, each) for each in allowed)}"
            )
            reasons: dict[str, list[str]] = {}
            for choice, labels in forbidden.items():
                for label in labels:
                    reasons.setdefault(label, []).append(self.choice_name(dimension, choice))
            lines += [f"  {label} forbids {', '.join(choices)}" for label, choices in reasons.items()]
            lines += [f"  {age}" for age in self._ages(name, dimension, list(forbidden))]
        return "\n".join(lines)

    def _explain_action(self, choices: list[int], names: Sequence[str], recalled: str) -> str:
        place = f"in phase {self.phase}, " if self.phase else ""
        if len(choices) != len(names):
            raise MaskError(f"an action has {len(names)} choice(s), not {len(choices)}")
        for dimension, choice in enumerate(choices):
            labels = self.forbidders(dimension, choice, choices[:dimension])
            if labels:
                because = ", ".join(
                    filter(None, [recalled, *self._ages(names[dimension], dimension, [choice])])
                )
                chosen = f"{names[dimension]} = {self.choice_name(dimension, choice)}"
                return f"{place}{chosen} is forbidden by {' and '.join(labels)}{because and f' ({because})'}"
        return f"{place}{choices} is allowed"

    def _ages(self, action: str, dimension: int, choices: Sequence[int]) -> list[str]:
        """If the lesson reads a `since`, its value for each of these choices that has been made."""
        table, names = self.table, self.table.bound.names[0]
        if f"since({action})" not in names.hidden:
            return []
        is_flipped = table.is_mirrored(self.row) and dimension in table.bound.flips
        ages = table.get(("since", names.dimensions[action]), [self.row])[0, :: -1 if is_flipped else 1]
        made = [
            choice
            for choice in choices
            if 0 <= choice < len(ages) and ages[choice] <= table.number("decisions", self.row)
        ]
        return [
            f"since({action}, {self.choice_name(dimension, choice)}) = {ages[choice]:g}" for choice in made
        ]

    def why_refused(self, choices: Any, was_asked: bool) -> str:
        fix = (
            "The policy was given the mask. Huge logits beat that of sb3-contrib's own policies: normalise "
            "the observations, or use maskteach.TaughtPolicy"
            if was_asked
            else "Call model.predict(obs, action_masks=env.action_masks()), or for a VecEnv, pass sb3-contrib's "
            "get_action_masks(env). Train with MaskablePPO, and evaluate with sb3-contrib's or maskteach's tools. "
            'For any other learner, or for random actions, teach(..., on_forbidden="replace")'
        )
        return f"the mask was ignored: {self.explain(choices)}. {fix}"

    def why_empty(self) -> MaskError:
        """For a mask that is not `ok`."""
        bound = self.table.bound
        for dimension in filter(bound.is_exact, range(len(bound.sizes))):
            for label, bits, key, *_ in self.allowances(dimension):
                if bits + (bits & -bits) & bits:
                    if key:
                        return MaskError(
                            bound.lesson.locate(key, f"allowing the bins {choices_in(bits)!s:.60} {GAP}")
                        )
                    return MaskError(
                        f"{label} of dimension {dimension} {GAP}; allow bins in one row, or use bins"
                    )
        dimension = next(at for at in reversed(range(len(bound.sizes))) if not self.options(at))
        earlier: list[int] = []
        left = bound.layout.everything[dimension]
        for each in self.allowances(dimension):
            left &= each.bits
        for parent, child in bound.layout.links:
            if left and parent == dimension:
                tried = [choices_in(left)[0]] * (parent + 1)
                if not np.bitwise_and.reduce(
                    [each.bits for each in self.allowances(child, tried)], dtype=object
                ):
                    dimension, earlier = child, tried
                    break
        return self._clash(dimension, self.allowances(dimension, earlier))

    def _clash(self, dimension: int, allowances: Sequence[Allowance]) -> MaskError:
        bound, fix = self.table.bound, "Loosen one, or set `on_empty: skip`"
        clashing = [
            each
            for each in allowances
            if each.bits != bound.layout.everything[dimension] or each.low > -1 or each.high < 1
        ]
        for label, bits, key, low, high in clashing:
            if not bits and label == OWN_MASK:
                return MaskError(
                    f'no bin of dimension {dimension} lies in the env\'s mask and info["action_bounds"]; use more bins, or continuous actions'
                )
            if not bits and key and low <= high + ROUNDING and key[-2] in ("commands", "angles"):
                return MaskError(bound.lesson.locate(key, BETWEEN_BINS))
        if bound.is_exact(dimension):
            said = [
                f"{each.label} allows [{each.low:g}, {each.high:g}]"
                if each.low > -1 or each.high < 1
                else f"{each.label} allows the bins {_listed(each.bits, 0)}"
                for each in clashing
            ]
            key = next((each.key for each in reversed(clashing) if each.key), ("rules",))
            return MaskError(bound.lesson.locate(key, f"{'; '.join(said)}, which leaves nothing. {fix}"))
        said = [
            f"{each.label} allows {_listed(each.bits, bound.codec.starts[dimension])}" for each in clashing
        ]
        message = f"the mask of dimension {dimension} ({self.action_names()[dimension]}) is empty: {'; '.join(said)}"
        return MaskError(
            bound.lesson.locate(
                ("phases", self.phase) if bound.lesson.phases else ("rules",), f"{message}. {fix}"
            )
        )


def _is_given(part: Part, earlier: Sequence[int]) -> bool:
    if part.given is None:
        return True
    parent, flags = part.given
    return parent < len(earlier) and 0 <= earlier[parent] < len(flags) and bool(flags[earlier[parent]])


def _listed(bits: int, start: int) -> str:
    choices = [choice + start for choice in choices_in(bits)]
    return (
        str(choices) if len(choices) <= 30 else f"{len(choices)} choices, from {choices[0]} to {choices[-1]}"
    )
