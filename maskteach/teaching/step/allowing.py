"""From the rules, the advice and what the env allows, to the mask."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from maskteach.envs.units import MARGIN, Units
from maskteach.graph.nodes import (
    Node,
    constant,
    equal,
    greatest,
    join,
    least,
    maximum,
    minimum,
    select,
    total,
    truth,
    where,
)
from maskteach.teaching.step.allowed import Allowed, Band, has_no_gap
from maskteach.teaching.step.bound import BoundLesson
from maskteach.teaching.step.choices import soundness
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.step.parts import Part
from maskteach.teaching.step.ranges import Span

SELECTOR = "the selector"


def skippable(bound: BoundLesson) -> list[str]:
    """The labels under which `on_empty: skip` counts."""
    labels = [SELECTOR, *(part.label for part in bound.parts if part.is_rule)]
    return list(dict.fromkeys(labels)) if bound.lesson.on_empty == "skip" else []


class Allowing:
    """`has_flags` says whether the env or a Python teacher gives a mask, and `units` that the env gives bounds."""

    def __init__(self, moment: Moment, has_flags: bool = False, units: Units | None = None) -> None:
        self.moment, self.bound = moment, moment.bound
        self._has_flags, self._units = has_flags, units
        self._skips = self.bound.lesson.on_empty == "skip"
        self._skipped: dict[str, list[Node]] = defaultdict(list)
        self._sound: list[Node] = []
        values = self.bound.codec.values
        self._is_whole = values is not None and values.dtype.kind != "f"
        can_clip = values is not None and not self._is_whole and units is None
        self.everything = [
            Allowed(size, self.bound.is_exact(at), can_clip and at >= self.bound.codec.added)
            for at, size in enumerate(self.bound.sizes)
        ]

    def own(self) -> list[Allowed]:
        """What each dimension is allowed before the lesson."""
        allowed, layout = list(self.everything), self.bound.layout
        if self._has_flags:
            flags = self.moment.values["own"]
            flags = self.moment.mirrored(flags[self.bound.mirrored_places], flags)
            for at, (offset, size) in enumerate(zip(layout.offsets, layout.sizes, strict=True)):
                allowed[at] = self._listing(at, flags[offset : offset + size], constant(1.0))
        if self._units is not None:
            bounded = self._bounded(self._units)
            for at, twin in enumerate(self.bound.twins if self.bound.setting.mirror else range(len(bounded))):
                other = bounded[twin]
                if twin in self.bound.flips:
                    other = replace(other, low=-other.high, high=-other.low, flags=other.flags[::-1])
                allowed[at] &= bounded[at].unless(self.moment.mirrored(1.0, 0.0), other)
        return allowed

    def _bounded(self, units: Units) -> list[Allowed]:
        """What the env's bounds leave of each of its dimensions."""
        bounds, allowed, count = (
            self.moment.values["bounds", len(units.values)],
            list(self.everything),
            len(units.values),
        )
        for inner, (driver, values) in enumerate(zip(units.drivers, units.values.astype(float), strict=True)):
            at, low, high = driver + self.bound.codec.added, bounds[inner], bounds[count + inner]
            whole, first, last = self.everything[at], values[0], values[-1]
            if not whole.is_exact:
                allowed[at] &= whole.listing((low <= values[: whole.size]) & (high >= values[: whole.size]))
            elif first != last:
                margin = minimum(MARGIN * max(abs(first), abs(last)) * units.is_converted, (high - low) / 2.0)
                low, high = low + margin * (low > min(first, last)), high - margin * (high < max(first, last))
                ends = [2.0 * (end - first) / (last - first) - 1.0 for end in (low, high)]
                allowed[at] &= whole.within(minimum(*ends), maximum(*ends))
        return allowed

    def _listing(self, dimension: int, flags: Node, holds: Node) -> Allowed:
        if self.bound.is_exact(dimension):
            self._sound.append(where(holds, has_no_gap(flags), 1.0))
        return self.everything[dimension].listing(flags)

    def listed(self, part: Part) -> Node:
        """The flags of an `allow`, a `forbid` or an `only`."""
        if isinstance(part.value, np.ndarray):
            return constant(part.value[:: part.sign])
        choices = self.bound.choices[part.names.dimension(str(part.key[-1]), part.key)]
        return truth(self.moment.scopes[part.assignment].number(part.key, part.value, part.names, choices))[
            :: part.sign
        ]

    def rule(self, part: Part) -> Allowed:
        """What a rule allows by itself, while it holds."""
        if part.is_listing:
            return self._listing(part.dimension, self.listed(part), self.moment.holds(part))
        (low, high), is_limit = Span(self.moment, part).interval()
        allowed, codec = self.everything[part.dimension].within(low, high), self.bound.codec
        if not self._is_whole:
            return allowed
        # In a Box of whole numbers a bin's value is rounded, and may then lie outside the range.
        own = part.names.dimension(str(part.key[-1]), part.key) - codec.added
        commands = constant(part.sign * codec.to_commands(np.asarray(codec.values).T)[:: part.sign, own])
        inside = (commands >= low - 1e-9) & (commands <= high + 1e-9)
        return replace(allowed, flags=where(is_limit | greatest(inside), inside, 1.0))

    def offers(self) -> list[Node]:
        """For each transition, whether its `may` opens it now."""
        moment, offers = self.moment, []
        for edge in self.bound.edges:
            key, may = ("phases", edge.phase, "next", edge.target, "may"), edge.written.may
            holds = 0.0 if may is None else truth(moment.number(key, may))
            offers.append(
                constant(0.0)
                if may is None
                else where(equal(moment.values["phase"], edge.source), holds, 0.0)
            )
        return offers

    def offered(self, selector: int) -> Node:
        """The selector's flags: the phase itself, and those that a `may` opens."""
        places, choices = constant(np.arange(self.bound.sizes[selector])), self.bound.phase_choices
        flags = equal(places, select(self.moment.values["phase"], list(choices.values())))
        for edge, is_open in zip(self.bound.edges, self.offers(), strict=True):
            if edge.written.may is not None:
                flags = flags | (is_open & equal(places, choices[edge.target]))
        return flags

    def _narrowed(self, allowed: Allowed, rules: Sequence[tuple[str, Node, Allowed]]) -> Allowed:
        """By rules of which one at most holds. Each comes after its label and whether it holds."""
        merged = reduce(lambda so_far, rule: so_far.unless(*rule[1:]), rules, allowed.within())
        narrowed = allowed & merged
        if not self._skips:
            return narrowed
        for label, holds, _ in rules:
            self._skipped[label].append(holds & ~narrowed.band.is_open)
        return allowed.unless(narrowed.band.is_open, narrowed)

    def _table(self, parent: int, child: int, allowed: list[Allowed], rules: Sequence[Part]) -> list[Allowed]:
        """What the child is allowed after each choice. A choice that would leave it nothing is itself forbidden."""
        rows = [allowed[child]] * self.bound.sizes[parent]

        def viable(rows: Sequence[Allowed]) -> Allowed:
            return allowed[parent] & allowed[parent].listing(join(row.band.is_open for row in rows))

        for part in rules:
            assert part.given
            holds, narrowed = self.moment.holds(part), list(rows)
            if part.names.earlier:  # it may make no sense after a choice that is forbidden anyway
                holds = where(allowed[parent].band.flags[int(part.given[1].argmax())], holds, 0.0)
            rule = allowed[child].within().unless(holds, self.rule(part))
            for choice in np.flatnonzero(part.given[1]):
                narrowed[choice] = rows[choice] & rule
            if self._skips:
                is_kept = viable(narrowed).band.is_open
                self._skipped[part.label].append(holds & ~is_kept)
                narrowed = [
                    old if new is old else old.unless(is_kept, new)
                    for old, new in zip(rows, narrowed, strict=True)
                ]
            rows = narrowed
        allowed[parent] = viable(rows)
        return [
            row if row is allowed[child] else allowed[child].unless(row.band.is_open, row) for row in rows
        ]

    def _leaned(self, band: Band, advice: Sequence[Part]) -> Band:
        for layer in _layers(advice):
            holds, command, reach, slack = constant(0.0), constant(0.0), constant(0.0), 0.0
            for part in layer:
                span, does = Span(self.moment, part), self.moment.holds(part)
                (own, most), slack = span.pull(), span.slack
                holds, command = holds + does, own if part is layer[0] else where(does, own, command)
                reach = (
                    constant(most) if part is layer[0] or reach.is_always(most) else where(does, most, reach)
                )
            band = band.leaned(holds, command, reach, slack)
        return band

    def by_rules(self) -> tuple[list[Allowed], dict[int, list[Allowed]]]:
        """What the rules leave each dimension, and each dependent one after every choice of its parent."""
        bound, allowed, rules = self.bound, self.own(), defaultdict(list)
        for part in bound.parts:
            if part.is_rule:
                rules[part.dimension, part.given is not None].append(part)
        if bound.selector is not None:
            offered = allowed[bound.selector].listing(self.offered(bound.selector))
            allowed[bound.selector] = self._narrowed(
                allowed[bound.selector], [(SELECTOR, constant(1.0), offered)]
            )
        for at in range(len(allowed)):
            for layer in _layers(rules[at, False]):
                allowed[at] = self._narrowed(
                    allowed[at], [(p.label, self.moment.holds(p), self.rule(p)) for p in layer]
                )
        links = reversed(bound.layout.links)
        return allowed, {
            child: self._table(parent, child, allowed, rules[child, True]) for parent, child in links
        }

    def outputs(self) -> dict[Hashable, Node]:
        """`ok` is 0 for a mask that is empty, and NaN for a fault of the lesson."""
        bound, (allowed, tables), advice = self.bound, self.by_rules(), defaultdict(list)
        for part in bound.parts:
            if part.is_advice:
                advice[part.dimension].append(part)
        bands = [
            each.band if at in tables else self._leaned(each.band, advice[at])
            for at, each in enumerate(allowed)
        ]
        rows = [
            self._leaned(
                row.band, [part for part in advice[child] if part.given is None or part.given[1][choice]]
            )
            for _, child in bound.layout.links
            for choice, row in enumerate(tables[child])
        ]
        kept = [self._kept(at, allowed[at], tables.get(at)) for at in range(len(allowed))]
        flags = join(band.flags for band in bands + rows)
        sound = [*self._sound, *soundness(self.moment, flags)]
        outputs: dict[Hashable, Node] = {
            "ok": least(join([*(band.is_open for band in bands + rows), *sound])),
            "flags": flags,
            "ends": join(end for band in bands for end in band.ends),
            "kept": join(end for ends in kept for end in ends),
        }
        if bound.has_may:
            outputs["offers"] = join(self.offers() or [0.0])
        if self._skips:
            skipped = join(total(self._skipped[label]) for label in skippable(bound))
            outputs["skipped"] = self.moment.values["skipped"] + skipped
        return outputs

    def _kept(self, dimension: int, allowed: Allowed, table: Sequence[Allowed] | None) -> list[Node]:
        """The commands that a bin is moved into, where it stands for an interval between two bins; else all."""
        rows = table or [allowed]
        if not allowed.can_clip or allowed.is_exact:
            return [constant([-1.0] * len(rows)), constant([1.0] * len(rows))]
        return [
            join(where(row.is_between_bins, row.low, -1.0) for row in rows),
            join(where(row.is_between_bins, row.high, 1.0) for row in rows),
        ]


def _layers(parts: Sequence[Part]) -> list[list[Part]]:
    """Parts that never hold together share a layer, and so are applied as one. The others keep their order."""
    layers: list[list[Part]] = []
    depths: dict[tuple[int, int], int] = defaultdict(int)
    for part in parts:
        places = [(part.assignment, phase) for phase in part.phases]
        depth = max(depths[place] for place in places)
        layers += [[]] if depth == len(layers) else []
        layers[depth].append(part)
        depths.update(dict.fromkeys(places, depth + 1))
    return layers
