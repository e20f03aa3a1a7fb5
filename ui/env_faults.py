"""An exception from inside an env, as one message."""

import sys
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

from maskteach.errors import InputError, RunError


def naming_env_faults(command: Callable[..., None]) -> Callable[..., None]:
    """It stands inside Typer, which would take a simulator's broken pipe for that of the output, and say nothing."""

    @wraps(command)
    def guarded(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except InputError:
            raise
        except Exception as error:
            env_type = getattr(sys.modules.get("gymnasium"), "Env", ())
            frames = list(traceback.walk_tb(error.__traceback__))
            inside = [
                (frame, line) for frame, line in frames if isinstance(frame.f_locals.get("self"), env_type)
            ]
            if not inside:
                raise
            method, (code, line) = inside[0][0].f_code.co_name, (inside[-1][0].f_code, inside[-1][1])
            raise RunError(
                f"the env failed in {method}(), at {code.co_filename}:{line}: {type(error).__name__}: {error}"
            ) from error

    return guarded
