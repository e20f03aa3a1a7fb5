"""The keys under which a policy's observation holds what a lesson says of each choice."""

import re
from typing import Any, NamedTuple

from gymnasium import spaces

DECISIONS = "teacher_decisions"
"""How many the episode has had. Only the critic sees it."""
_KEY = re.compile(r"teacher_(features|prefer)_(\d+)")


class ChoiceKey(NamedTuple):
    """Its part has the shape (choices, columns); or, if it reads an earlier action, (that one's choices, choices, columns)."""

    kind: str
    """"features" or "prefer"."""
    dimension: int

    def __str__(self) -> str:
        return f"teacher_{self.kind}_{self.dimension}"


def choice_keys(space: spaces.Space[Any] | None) -> list[ChoiceKey]:
    found = map(_KEY.fullmatch, map(str, space)) if isinstance(space, spaces.Dict) else ()
    return sorted((ChoiceKey(each[1], int(each[2])) for each in found if each), key=lambda key: key[::-1])
