"""The errors that bad input raises. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong; the message names the cause."""

    key: tuple[str | int, ...] = ()
    """Where in a file the fault lies, if that is known."""
    detail = ""
    """With a key, the message without its file, line and key."""
    cause: "InputError | None" = None
    """For an error that stopped a run, the fault itself, without the step and the advice to resume."""


class LessonError(InputError):
    """A lesson cannot be read, does not fit its env, or fails while it runs."""


class MaskError(InputError):
    """A mask is malformed or empty, or would be ignored."""


class RunError(InputError):
    """A config or run folder cannot be used, or training cannot go on."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, else a list of them."""
    names = list(known)
    if close := get_close_matches(name, names, n=1):
        return f"did you mean {close[0]!r}?"
    if not names:
        return "none is defined"
    return "choose from " + ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
