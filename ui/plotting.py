"""What all plots share: a figure that needs no display, and its file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from maskteach.errors import RunError
from maskteach.files.writing import write_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_plot_file(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise RunError(f"--plot: cannot draw into {path}; name a .png, .svg or .pdf file")


@contextmanager
def new_figure(path: Path, inches: tuple[float, float]) -> Iterator["Figure"]:
    """A figure to draw on, which is then saved. Its text is never read as TeX, since names come from lessons."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=inches, layout="constrained")
        yield figure
        data = io.BytesIO()
        figure.savefig(data, format=path.suffix[1:].lower(), dpi=120)
        write_file(path, data.getvalue())
