"""Scores a run and records a GIF: `python evaluate.py --help`. The same as `maskteach evaluate`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    if find_spec("sb3_contrib") is None or find_spec("ftfy") is None:
        # `make` installs into .venv, which need not be activated.
        python = here / ".venv" / "bin" / "python"
        if python.exists() and Path(sys.prefix).resolve() != here / ".venv":
            os.execv(python, [str(python), *sys.argv])
        sys.exit("maskteach is not installed: run `make setup`, or `pip install -e .`")

    from maskteach.ui.cli import main

    main(["evaluate", *sys.argv[1:]])
