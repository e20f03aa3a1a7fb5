"""A teacher's choices and masks in the env's own order, for those who have no teacher."""

from collections.abc import Sequence

from maskteach.teaching.teacher import Teacher


def env_order(teacher: Teacher) -> Sequence[int]:
    """For each of the env's action dimensions, the policy's dimension that drives it now."""
    mirrored = teacher.compiled.twins if teacher.compiled and teacher.is_mirrored else None
    return (mirrored or range(len(teacher.layout.sizes)))[teacher.codec.added :]


def env_mask(teacher: Teacher, choices: Sequence[int] = ()) -> list[int]:
    """The bits of each of the env's dimensions. Those of a dependent one follow from the policy's `choices`."""
    bits = teacher.bits()
    return [teacher.layout.options(bits, dimension, choices) for dimension in env_order(teacher)]
