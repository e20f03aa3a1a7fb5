"""A lesson's `claims`: no two members of a team take the same thing in one step.

They choose in turn, each within what those before it have left. All choose at once first, and only one whose choice
has been taken chooses again, under its narrower mask. That draws from the same distribution as that mask alone would.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from maskteach.errors import MaskError
from maskteach.graph.nodes import Node, where
from maskteach.masks.layout import Array, bits_of
from maskteach.teaching.step.following import Check
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.teachers import Teachers
from maskteach.teaching.types import Rows

Chooser = Callable[[list[int], Array], ArrayLike]
"""The policy's choices for some places of the batch, under these masks."""


def claimed_dimension(teachers: Teachers) -> int | None:
    """The one whose choices take something."""
    return teachers.table.bound.claimed


def keep_claims(
    teachers: Teachers, rows: Rows, teams: Sequence[Sequence[int]], choices: Array, choose: Chooser
) -> tuple[Array, Array]:
    """The choices that keep the claims, and the mask that each then counts as drawn under. `teams` lists places in `rows`."""
    layout, dimension = teachers.layout, claimed_dimension(teachers)
    assert dimension is not None
    masks, choices = teachers.masks(rows), choices.copy()
    options = masks[:, layout.offsets[dimension] :][:, : layout.sizes[dimension]]
    counts = options.sum(1).tolist()
    # Those with the fewest choices go first, so that the others leave them one.
    present = ([at for at in team if rows[at] not in teachers.absent] for team in teams)
    waiting = [(sorted(team, key=counts.__getitem__), set[float]()) for team in present]
    claims = {at: _claims(teachers, rows[at], dimension) for team, _ in waiting for at in team}
    while True:
        again = []
        for team, taken in waiting:
            while team:
                at, choice = team[0], int(choices[team[0], dimension])
                lost = [each for each, claim in claims[at].items() if claim in taken]
                if len(lost) == counts[at]:
                    message = "the others have taken all that one agent may choose; allow each a choice that claims nothing"
                    raise MaskError(teachers.table.bound.lesson.locate(("claims",), message))
                if lost:
                    options[at, lost] = False
                if choice in lost:
                    again.append(at)
                    break
                taken.update([claims[at][choice]] if choice in claims[at] else ())
                del team[0]
        if not again:
            return choices, masks
        choices[again] = np.reshape(choose(again, masks[again]), (len(again), -1))
        if not all(layout.allows(bits_of(masks[at]), choices[at].tolist()) for at in again):
            raise MaskError("the policy chose outside the mask that the other agents' claims had left it")


def _claims(teachers: Teachers, row: int, dimension: int) -> dict[int, float]:
    """What each allowed choice takes. A number below 0 is nothing."""
    table = teachers.table
    [(name, text)] = table.bound.lesson.claims.items()

    def nodes(now: Moment) -> list[Node]:
        choices, offset = now.bound.choices[dimension], now.bound.layout.offsets[dimension]
        claims = now.number(("claims", name), text, choices=choices)
        return [where(now.values["flags"][offset : offset + len(choices)], claims, -1.0)]

    claims = table.look("claims", row, nodes)
    if any(map(math.isnan, claims)):
        raise table.fault(
            row, [Check(("claims", name), "it is {}", table.reader("claims", row, nodes).nodes[0])]
        )
    return {choice: claim for choice, claim in enumerate(claims) if claim >= 0}
