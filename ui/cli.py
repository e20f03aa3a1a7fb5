"""The `maskteach` command. Each subcommand imports what it needs when it runs, so --help answers at once."""

import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from maskteach.errors import InputError
from maskteach.ui.commands.check import check
from maskteach.ui.commands.collect import collect
from maskteach.ui.commands.compare import compare
from maskteach.ui.commands.evaluate import evaluate
from maskteach.ui.commands.export import export
from maskteach.ui.commands.graduate import graduate
from maskteach.ui.commands.init import init
from maskteach.ui.commands.play import play
from maskteach.ui.commands.preview import preview
from maskteach.ui.commands.rehearse import rehearse
from maskteach.ui.commands.teach import teach
from maskteach.ui.commands.train import train
from maskteach.ui.commands.tune import tune
from maskteach.ui.env_faults import naming_env_faults
from maskteach.ui.terminal import say

app = typer.Typer(
    help="Teach a reinforcement learner by saying what is allowed when.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    teach,
    train,
    evaluate,
    preview,
    check,
    init,
    tune,
    compare,
    collect,
    export,
    rehearse,
    graduate,
    play,
):
    app.command()(naming_env_faults(command))


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    say("warning: " + re.sub(r"\x1b\[\d+m(WARN: )?", "", str(message)))  # Gymnasium colours its own


def main(arguments: Sequence[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="maskteach")
        except InputError as error:
            say(f"error: {error}")
            sys.exit(2)
