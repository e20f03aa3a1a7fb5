"""`maskteach.load`. It imports torch only for a run."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from maskteach.errors import RunError
from maskteach.export.manifest import MANIFEST

if TYPE_CHECKING:
    from maskteach.runs.acting import BaseAgent


def load(run: str | os.PathLike[str], *, which: str = "best", allow_import: bool = False) -> "BaseAgent":
    """The agent of a run folder, or of an exported one. Raises RunError. It unpickles nothing.

    Args:
        run: The folder that `maskteach train` or `maskteach export` wrote.
        which: For a run, "best" by validation, or "last".
        allow_import: Lets it import the modules that its config names as `module:Name`.

    >>> from maskteach.runs.folder import TRAINED
    >>> load(TRAINED).lesson.name
    'walk'
    """
    folder = Path(run)
    if not any((folder / name).exists() for name in (MANIFEST, "policy.onnx")):
        from maskteach.runs import agent

        return agent.load(run, which=which, allow_import=allow_import)
    if which != "best":
        raise RunError(f"{run}: an exported agent has one model; leave `which` out")
    from maskteach.export.onnx_agent import OnnxAgent

    return OnnxAgent(folder, allow_import)
