"""`maskteach export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.terminal import require, say, show, show_json

if TYPE_CHECKING:
    from maskteach.runs.agent import Agent


def note_if_untrained(run: Path, agent: "Agent", last: bool) -> dict[str, bool]:
    """Says so if the run has not changed this model. Gives what to add to the result."""
    from maskteach.runs.folder import RunFolder
    from maskteach.ui.scores import untrained_note

    is_untrained = not agent.snapshot.metadata.steps
    if is_untrained:
        say(untrained_note(run, RunFolder.open(run).start() is not None, last))
    return {"untrained": is_untrained}


def export(
    run: flags.RunArgument = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")] = Path("agent"),
    last: playing.LastFlag = False,
    as_json: flags.JsonFlag = False,
    allow_import: flags.AllowImportFlag = False,
) -> None:
    """Write the exact trained agent, with its lesson, as a folder that acts without torch, and as one ONNX file."""
    from maskteach.export.runtime import import_onnxruntime

    import_onnxruntime()
    require("onnx", "onnx")
    run, agent = playing.open_agent(run, last, allow_import)

    from maskteach.export import exact

    result = {"run": str(run), "out": str(out), "model_steps": agent.snapshot.metadata.steps}
    check = exact.export(agent, out)
    result |= check | note_if_untrained(run, agent, last)
    alike = check["decisions_compared"] - check["decisions_unlike"]
    text = (
        f"wrote {out}, which chose as the run does in {alike} of {check['decisions_compared']} decisions; "
        f"load it with maskteach.load({str(out)!r})"
    )
    whole = check["agent_onnx"]
    if whole["written"]:
        text += (
            f"\n{out / 'agent.onnx'} is the whole agent for onnxruntime alone, and acted alike in all "
            f"{whole['decisions_compared']} decisions"
        )
        if "fixed_sizes" in whole:
            text += f"\nunlike the folder's agent, it takes only the sizes of the run's env: {whole['fixed_sizes']}"
    else:
        text += f"\nthere is no agent.onnx, the whole agent in one graph: {whole['reason']}"
    show_json(result) if as_json else show(text)
