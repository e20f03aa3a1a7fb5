"""A lesson's `claims`: no two members of a team take the same thing in one step.

They choose in turn, each within what those before it have left. All choose at once first, and only one whose choice
has been taken chooses again, under its narrower mask. That draws from the same distribution as that mask alone would.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from maskteach.errors import MaskError
from maskteach.masks.layout import Array, choices_in
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.lesson_masker import LessonMasker

Chooser = Callable[[list[int], Array], ArrayLike]
"""The policy's choices for some rows of the batch, under these masks."""


def settle(
    teachers: Sequence[EnvTeacher], teams: Sequence[Sequence[int]], choices: Array, choose: Chooser
) -> tuple[Array, Array]:
    """The choices that keep the claims, and the mask that each then counts as drawn under. `teams` lists rows."""
    layout, compiled = teachers[0].layout, teachers[0].compiled
    assert compiled is not None and compiled.claimed is not None
    dimension, choices = compiled.claimed, choices.copy()
    bits, offset = [teacher.bits() for teacher in teachers], layout.offsets[dimension]
    options = [choices_in(layout.options(each, dimension)) for each in bits]
    # Those with the fewest choices go first, so that the others leave them one.
    waiting = [
        (
            sorted((row for row in team if not teachers[row].is_absent), key=lambda row: len(options[row])),
            set[float](),
        )
        for team in teams
    ]
    claims = {row: _claims(teachers[row], options[row]) for rows, _ in waiting for row in rows}
    while True:
        again = []
        for rows, taken in waiting:
            while rows:
                row = rows[0]
                lost = [choice for choice, claim in claims[row].items() if claim in taken]
                if len(lost) == len(options[row]):
                    message = "the others have taken all that one agent may choose; allow each a choice that claims nothing"
                    raise MaskError(compiled.lesson.locate(("claims",), message))
                bits[row] &= ~sum(1 << offset + choice for choice in lost)
                if (choice := int(choices[row, dimension])) in lost:
                    again.append(row)
                    break
                taken.update([claims[row][choice]] if choice in claims[row] else ())
                del rows[0]
        if not again:
            return choices, layout.to_array(bits)
        choices[again] = np.reshape(
            choose(again, layout.to_array([bits[row] for row in again])), (len(again), -1)
        )
        if not all(layout.allows(bits[row], choices[row].tolist()) for row in again):
            raise MaskError("the policy chose outside the mask that the other agents' claims had left it")


def _claims(teacher: EnvTeacher, options: Sequence[int]) -> dict[int, float]:
    """What each allowed choice takes. A number below 0 is nothing."""
    masker = teacher.masker
    assert isinstance(masker, LessonMasker) and masker.compiled.claimed is not None
    claim, start = masker.compiled.claims[masker.casting], masker.compiled.starts[masker.compiled.claimed]
    found = {choice: claim(masker.values, masker.obs, masker.info, start + choice) for choice in options}
    return {choice: value for choice, value in found.items() if value >= 0}
