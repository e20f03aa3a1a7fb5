"""Output for people. Names from lessons and runs are printed as plain text, never as markup."""

import importlib
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any, TextIO

from maskteach.errors import InputError


def plain(text: str) -> str:
    """Text with control characters spelled out, so that none can steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def say(text: str) -> None:
    """To standard error, which leaves standard output to results."""
    with suppress(InputError):
        _print(plain(text), sys.stderr)


def show(text: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    _print(plain(text).encode(encoding, "backslashreplace").decode(encoding), sys.stdout)


def show_json(result: Any) -> None:
    _print(json.dumps(result, allow_nan=False), sys.stdout)


def _print(text: str, stream: TextIO | None) -> None:
    """A reader that has gone, as `head` does, ends the output but not the work."""
    if stream is None:
        return
    try:
        print(text, file=stream, flush=True)
    except OSError as cause:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(cause, BrokenPipeError):
            raise InputError(f"the output cannot be written: {cause.strerror}") from None


def masks_line(teaching: str, sources: Sequence[str]) -> str:
    own = f"the env's {' and '.join(sources)}" if sources else "none found in the env"
    return f"masks: {teaching or 'no lesson'}; {own}"


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        raise InputError(
            f'this needs {module} ({cause}); in the checkout, run: pip install -e ".[{extra}]"'
        ) from None
