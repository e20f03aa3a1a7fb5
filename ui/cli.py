"""The `maskteach` command. Each subcommand imports what it needs when it runs, so --help answers at once."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import typer

from maskteach.errors import InputError
from maskteach.ui.terminal import say

app = typer.Typer(
    help="Teach a reinforcement learner by saying what is allowed when.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = ("teach", "train", "evaluate", "preview", "check", "init", "compare", "collect", "graduate")
for name in COMMANDS:
    if find_spec(f"maskteach.ui.commands.{name}"):
        app.command()(getattr(import_module(f"maskteach.ui.commands.{name}"), name))


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")


def main(arguments: Sequence[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="maskteach")
        except InputError as error:
            say(f"error: {error}")
            sys.exit(2)
