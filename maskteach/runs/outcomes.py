"""A call's result or exception, in a form that can cross to another process."""

import traceback
from collections.abc import Callable
from typing import Any

from maskteach.errors import InputError, RunError

Outcome = tuple[Any, InputError | None]


def attempt(function: Callable[[Any], Any], job: Any) -> Outcome:
    """Any exception but an InputError travels as text, since not all can be unpickled."""
    try:
        return function(job), None
    except InputError as error:
        return None, error
    except Exception:
        return None, RunError(f"a worker failed:\n{traceback.format_exc(limit=-3).strip()}")


def outcome(attempted: Outcome) -> Any:
    result, error = attempted
    if error is not None:
        raise error
    return result
