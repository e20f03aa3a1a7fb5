"""Rules that allow the same at every step. What is wrong with them is refused before the first."""

from collections import defaultdict

import numpy as np

from maskteach.masks.layout import Array
from maskteach.teaching.step.allowed import Allowed, has_no_gap
from maskteach.teaching.step.allowing import Allowing
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.step.parts import Part

GAP = "leaves a gap, but a continuous action takes one interval"
BETWEEN_BINS = "no bin lies inside this range, so the rule cannot be kept; widen it, or use more bins"


def _is_fixed(part: Part) -> bool:
    is_literal = part.kind == "commands" and all(isinstance(end, float) for end in part.value.range)
    return part.is_rule and (is_literal or isinstance(part.value, np.ndarray))


def fixed_limits(moment: Moment) -> tuple[list[Array], list[str]]:
    """For each of the env's dimensions the flags that its rules always leave, and the labels of the rules that change."""
    bound, allowing, changing = moment.bound, Allowing(moment), []
    places = {
        (assignment, phase) for assignment in range(len(bound.names)) for phase in range(len(bound.phases))
    }
    left = [{place: np.ones(size, bool) for place in places} for size in bound.sizes]
    firsts: dict[int, str] = {}
    for part in (part for part in bound.parts if part.is_rule):
        own, rule = part.names.dimension(str(part.key[-1]), part.key), allowing.rule(part)
        firsts.setdefault(own, part.label)
        if part.when or part.given or not (rule.band.flags.is_constant and rule.is_between_bins.is_always(0)):
            changing.append(part.label)
            continue
        for phase in part.phases:
            left[own][part.assignment, phase] &= rule.band.flags.data[:: part.sign] == 1
    flags = []
    for own, by_place in enumerate(left):
        first, *others = by_place.values()
        is_same = first.any() and all((each == first).all() for each in others)
        flags.append(first if is_same else np.ones_like(first))
        changing += [] if is_same else [firsts[own]]
    return flags[bound.codec.added :], list(dict.fromkeys(changing))


def check_fixed_rules(moment: Moment) -> None:
    bound, allowing = moment.bound, Allowing(moment)
    held: dict[tuple[int, int, int], list[Part]] = defaultdict(list)
    allowed: dict[tuple[int, int, int], Allowed] = {}
    for part in filter(_is_fixed, bound.parts):
        if (
            part.is_listing
            and bound.is_exact(part.dimension)
            and has_no_gap(allowing.listed(part)).is_always(0)
        ):
            message = f"allowing the bins {np.flatnonzero(part.value).tolist()!s:.60} {GAP}"
            raise bound.lesson.error(part.key, f"{message}; use `commands`, with a `when` for each side")
        if part.when or part.given or bound.lesson.on_empty == "skip":
            continue
        rule = allowing.rule(part)
        if rule.band.is_open.is_always(0) and not part.is_listing and (rule.low <= rule.high).is_always(1):
            if bound.setting.training:  # a model that was stored with such a lesson still opens
                raise bound.lesson.error(part.key, BETWEEN_BINS)
            continue
        for place in ((part.assignment, phase, part.dimension) for phase in part.phases):
            allowed[place] = allowed[place] & rule if held[place] else rule
            held[place].append(part)
            if allowed[place].band.is_open.is_always(0):
                labels = " and ".join(each.label for each in held[place])
                raise bound.lesson.error(part.key, f"the mask is always empty: {labels} leave no choice")
