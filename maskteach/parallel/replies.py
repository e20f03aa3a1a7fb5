"""A call's result or exception, in a form that can cross to another process or machine."""

import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from maskteach.errors import InputError, RunError

Blame = Callable[[str, str], Exception]
"""Makes the error for what became of a worker, such as "failed", and the details that follow it."""


def blame_a_worker(what: str, details: str) -> Exception:
    return RunError(f"a worker {what}{details}")


class Reply(NamedTuple):
    result: Any = None
    error: InputError | None = None
    trace: str = ""
    """Any other exception travels as text, since not all can be unpickled."""

    def unwrap(self, blame: Blame = blame_a_worker) -> Any:
        if self.error is not None:
            raise self.error
        if self.trace:
            raise blame("failed", f":\n{self.trace}")
        return self.result


def reply_to(function: Callable[..., Any], *args: Any) -> Reply:
    try:
        return Reply(function(*args))
    except InputError as error:
        return Reply(error=error)
    except Exception:
        return Reply(trace=traceback.format_exc(limit=-3).strip())
