"""The notebooks run from top to bottom, with their `parameters` cell set to a small budget."""

import base64
import io
import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def execute(name, budget, folder):
    """The text that a notebook prints, and the pictures that it shows."""
    notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "store notebooks without outputs"
    [parameters] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())]
    parameters.source = f"{budget}\nimport tempfile; tempfile.tempdir = {str(folder)!r}"
    NotebookClient(notebook, timeout=600, startup_timeout=300).execute(cwd=folder)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [item for output in outputs for item in output.get("data", {}).items()]
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))) for kind, data in shown if "image" in kind]
    return "".join(output.get("text", "") for output in outputs), pictures


def test_the_walker_notebook(tmp_path):
    text, (plot, gif) = execute("walker.ipynb", "STEPS, EPISODES, DECISIONS = 64, 1, 12", tmp_path)
    assert "left_hip: allowed" in text and "forbidden actions 0" in text
    assert (plot.format, gif.format) == ("PNG", "GIF") and gif.n_frames > 1


def test_the_own_env_notebook(tmp_path):
    text, [plot] = execute("own-env.ipynb", "STEPS = 512", tmp_path)
    assert plot.format == "PNG" and "phases.find_key.rules.1.allow.move forbids take, unlock" in text
    assert re.search(r"return \S+:( left| right)*( take( left| right)*( unlock)?)?\n", text), text
