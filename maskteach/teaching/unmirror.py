"""A teacher's choices and masks in the env's own order, for those who have no teacher."""

from collections.abc import Sequence

from maskteach.teaching.teacher import Teacher


def env_choices(teacher: Teacher, choices: Sequence[int]) -> Sequence[int]:
    return teacher.routed(choices)[teacher.codec.added :]


def env_mask(teacher: Teacher, choices: Sequence[int] = ()) -> list[int]:
    """The bits of each of the env's dimensions. Those of a dependent one follow from the policy's `choices`."""
    bits, layout = teacher.bits(), teacher.layout
    own = [layout.options(bits, dimension, choices) for dimension in range(len(layout.sizes))]
    return list(teacher.routed_bits(own)[teacher.codec.added :])
