"""Tables as plain text. Rows are never wrapped or cut, and no cell is read as markup."""

from collections.abc import Container, Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from maskteach.ui.terminal import plain


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Container[int] = ()) -> str:
    """`right` lists the columns that are aligned to the right. A title may have several lines."""
    columns = [
        Column(Text(plain(title)), justify="right" if index in right else "left")
        for index, title in enumerate(header)
    ]
    grid = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    console = Console(width=10**6, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(grid)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
