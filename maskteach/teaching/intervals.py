"""What a lesson allows a continuous action: for each dimension, an interval of commands from -1 to 1."""

import math

from maskteach.errors import MaskError
from maskteach.lesson.formulas import FAULTS
from maskteach.masks.layout import choices_in
from maskteach.teaching.compiler.advice import lean_interval
from maskteach.teaching.compiler.compiled import CompiledLesson
from maskteach.teaching.compiler.rules import BoundRule
from maskteach.teaching.lesson_masker import LessonMasker

Ends = tuple[float, float]
GAP = "leaves a gap, but a continuous action takes one interval"


def hull(bits: int, size: int) -> Ends:
    """The commands of the first and the last allowed choice."""
    half = max(size - 1, 1) / 2
    return ((bits & -bits).bit_length() - 1 - half) / half, (bits.bit_length() - 1 - half) / half


def has_gap(bits: int) -> bool:
    return bool(bits + (bits & -bits) & bits)


def check_intervals(compiled: CompiledLesson) -> None:
    """Refuses a lesson with a rule that no interval can stand for."""
    for rule in (rule for phases in compiled.phases.values() for phase in phases for rule in phase.rules):
        if (
            rule.interval is None
            and rule.is_fixed
            and rule.dimension != compiled.selector
            and has_gap(bits := rule.bits([], None, {}))
        ):
            message = f"allowing the bins {choices_in(bits)!s:.60} {GAP}; use `commands`, with a `when` for each side"
            raise compiled.lesson.error(rule.key, message)


def narrow(masker: LessonMasker, allowed: list[Ends]) -> None:
    """Narrows the intervals that the env allows by the lesson's rules, and leans them by its advice."""
    state, held = (masker.values, masker.obs, masker.info), []
    for rule in masker.bound.rules:
        if rule.dimension == masker.compiled.selector or not masker.holds(rule.when):
            continue
        (low, high), (start, stop) = allowed[rule.dimension], _ends(masker, rule)
        held.append(rule)
        if max(low, start) <= min(high, stop):
            allowed[rule.dimension] = max(low, start), min(high, stop)
        elif masker.lesson.on_empty == "skip":
            masker.tally["skipped", rule.label] += 1
        else:
            before = (
                " and ".join(each.label for each in held[:-1] if each.dimension == rule.dimension)
                or "the env"
            )
            message = f"it allows [{start:g}, {stop:g}], but {before} only [{low:g}, {high:g}], which leaves nothing"
            raise MaskError(masker.lesson.locate(rule.key, f"{message}. Loosen one, or set `on_empty: skip`"))
    for pull in masker.bound.pulls:
        if masker.holds(pull.when):
            try:
                target = pull.aim(*state)
            except FAULTS:
                target = math.nan
            if math.isnan(target):
                raise masker.fault(pull.key, pull.terms)
            allowed[pull.dimension] = lean_interval(*allowed[pull.dimension], target, pull.reach, pull.slack)


def _ends(masker: LessonMasker, rule: BoundRule) -> Ends:
    state = masker.values, masker.obs, masker.info
    if rule.interval is None:
        if has_gap(bits := rule.bits(*state)):
            raise MaskError(
                masker.lesson.locate(rule.key, f"allowing the bins {choices_in(bits)!s:.60} {GAP}")
            )
        return hull(bits, masker.layout.sizes[rule.dimension]) if bits else (1.0, -1.0)
    try:
        start, stop = rule.ends(*state)
    except FAULTS:
        start = stop = math.nan
    if math.isnan(start + stop):
        raise masker.fault(rule.key, rule.code.terms)
    return start, stop
