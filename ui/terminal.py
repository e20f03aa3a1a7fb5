"""Output for people. Names from lessons and runs are printed as plain text, never as markup."""

import importlib
import sys
from types import ModuleType

from maskteach.errors import InputError


def plain(text: str) -> str:
    """Text with control characters spelled out, so that none can steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def say(text: str) -> None:
    """To standard error, which leaves standard output to results."""
    print(plain(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        raise InputError(
            f'this needs {module} ({cause}); in the checkout, run: pip install -e ".[{extra}]"'
        ) from None
