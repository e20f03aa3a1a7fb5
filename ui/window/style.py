"""The window's colours, fonts and tooltips."""

import tkinter as tk
from functools import cache, lru_cache
from tkinter import font as tkfont

# Blue, orange and yellow, each backed by a shape or a word: nothing depends on telling red from green.
BACK = "#e9edf2"
CARD = "#ffffff"
LINE = "#d0d7e0"
TRACK = "#e1e6ec"
INK = "#18222f"
MUTED = "#5a6777"
FAINT = "#a3aebb"
BLUE = "#0064be"
MID_BLUE = "#8dbbe6"
PALE_BLUE = "#dcebf9"
NAVY = "#0b3564"
ORANGE = "#e67300"
PALE_ORANGE = "#fff0dc"
BROWN = "#8a4200"
GHOST = "#d6e2f4"
YELLOW = "#ffd21f"
SMALL = 11  # a font size
BODY = 12  # the same
PAD = 12

Box = tuple[float, float, float, float]


@cache
def font(size: int = BODY, bold: bool = False) -> tkfont.Font:
    """Sizes are pixels, as the layout is."""
    family = tkfont.nametofont("TkDefaultFont").actual("family")
    return tkfont.Font(family=family, size=-size, weight="bold" if bold else "normal")


@lru_cache(maxsize=4096)
def text_width(text: str, size: int = BODY, bold: bool = False) -> int:
    return font(size, bold).measure(text)


def figure(score: float) -> str:
    """With as many decimals as a score of its size needs."""
    return f"{score:z.{2 if 0 < abs(score) < 10 else 0}f}"


def cut(text: str, width: float, size: int = BODY, bold: bool = False) -> str:
    """As much of a text as fits."""
    if text_width(text, size, bold) <= width:
        return text
    text = text[: int(len(text) * max(width, 0) / text_width(text, size, bold)) + 1]
    while text and text_width(text + "…", size, bold) > width:
        text = text[:-1]
    return text + "…"


class Tip:
    """A widget's tooltip. It shows at once, and stays inside the window."""

    def __init__(self, widget: tk.Widget) -> None:
        self.widget, self.text = widget, ""
        self._label = tk.Label(widget.winfo_toplevel(), bg=INK, fg=CARD, font=font(), justify="left")
        self._label.configure(wraplength=380, padx=8, pady=5)

    def show(self, text: str, x: int, y: int) -> None:
        """Below that place in the widget, or above it where there is no room."""
        if not text:
            self.hide()
        elif text != self.text:
            self.text, top = text, self.widget.winfo_toplevel()
            self._label.configure(text=text)
            width, height = self._label.winfo_reqwidth(), self._label.winfo_reqheight()
            x += self.widget.winfo_rootx() - top.winfo_rootx()
            y += self.widget.winfo_rooty() - top.winfo_rooty()
            y += 24 if y + 24 + height < top.winfo_height() else -height - 24
            self._label.place(x=max(min(x, top.winfo_width() - width - 4), 0), y=y)
            self._label.lift()

    def hide(self) -> None:
        if self.text:
            self.text = ""
            self._label.place_forget()


def select_all_by_key(root: tk.Misc) -> None:
    """On X11, Tk has Ctrl+A go to the start of the line."""
    root.event_delete("<<LineStart>>", "<Control-a>")
    root.event_add("<<SelectAll>>", "<Control-a>")


def entry(master: tk.Widget) -> tk.Entry:
    widget = tk.Entry(master, font=font(), fg=INK, bg=CARD, relief="flat")
    widget.configure(highlightthickness=1, highlightbackground=LINE, highlightcolor=BLUE)
    widget.configure(selectbackground=PALE_BLUE, selectforeground=INK, insertbackground=INK)
    return widget
