"""Something for the person to answer: a menu, a choice between buttons, or a name to type."""

from collections.abc import Callable
from dataclasses import dataclass

Answers = dict[str, Callable[..., object]]


@dataclass(frozen=True, eq=False)
class Question:
    """Escape, or a click beside it, leaves it unanswered."""

    text: str
    answers: Answers
    """What each button does. With `typed`, it gets the text; Enter stands for the first."""
    typed: str | None = None
    at: tuple[int, int] | None = None
    """Where on the screen a menu drops down."""
