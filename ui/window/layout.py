"""The PySimpleGUI window: its buttons, and a canvas for each panel. No other module imports PySimpleGUI."""

import ssl
import tkinter as tk
import warnings
from dataclasses import dataclass
from typing import Any

from maskteach.ui.window import style as ui

# Importing PySimpleGUI turns off certificate checks for the whole process, and changes the warnings filter.
_https_context = ssl._create_default_https_context
try:
    with warnings.catch_warnings():
        import PySimpleGUI as sg
finally:
    ssl._create_default_https_context = _https_context
sg.set_options(suppress_error_popups=True, suppress_raise_key_errors=False, suppress_key_guessing=True)

SIZE = (1840, 980)  # pixels: fits a full HD screen
LEAST_SIZE = (1180, 600)  # pixels: the least in which every panel can be used
GAP = 8  # pixels: between two parts
STATUS = 26  # pixels: the height of the bottom line
PHASES = 150  # pixels: the width of their diagram
VERDICT = 60  # pixels: its height
BAR = 32  # pixels: the height of the tabs
PANELS = (
    "scene",
    "phases",
    "gait",
    "mask",
    "signals",
    "orders",
    "findings",
    "footfalls",
    "curve",
    "verdict",
    "bar",
    "form",
    "history",
    "status",
    "timeline",
    "choices",
    "wear",
    "stage",
)
PLACES = {
    "detail": ("gait", "mask", "signals", "orders", "findings", "timeline", "choices", "wear"),
    "side": ("form", "footfalls", "history"),
}
"""The panels that take turns in one place."""
UNDER_THE_STAGE = ("scene", "phases", "curve", *PLACES["detail"])


@dataclass(frozen=True)
class Control:
    label: str
    tip: str
    shortcut: str
    events: tuple[str, ...]


GROUPS = (
    {
        "start": Control("Start", "Train under this lesson", "F5", ("<F5>",)),
        "pause": Control("Pause", "Pause or resume the training", "P", ("<p>",)),
        "stop": Control("Stop", "End training, then score and save the run", "Shift+F5", ("<Shift-F5>",)),
    },
    {
        "hold": Control("Hold", "Hold the view still, or let it play", "Space", ("<space>",)),
        "back": Control("Back", "Hold the view, and go one decision back", "comma", ("<comma>",)),
        "step": Control("Step", "Hold the view, and make one decision", "full stop", ("<period>",)),
        "slow": Control(
            "Slow", "Play the view at a quarter of its speed, or at full speed again", "S", ("<s>",)
        ),
        "reset": Control("New episode", "Start a new episode in the view", "R", ("<r>",)),
        "record": Control("Record GIF", "Record the view into the run's folder", "G", ("<g>",)),
    },
    {
        "undo": Control("Undo", "Take back the last edit", "Ctrl+Z", ("<Control-z>",)),
        "redo": Control("Redo", "Make that edit again", "Ctrl+Y", ("<Control-y>", "<Control-Z>")),
    },
    {
        "open": Control("Open", "Teach another lesson file", "Ctrl+O", ("<Control-o>",)),
        "save": Control("Save", "Save the lesson, with its comments", "Ctrl+S", ("<Control-s>",)),
        "save_as": Control("Save as", "Save the lesson under a new name", "Ctrl+Shift+S", ("<Control-S>",)),
    },
)
CONTROLS = {name: control for batch in GROUPS for name, control in batch.items()}


def make_window() -> Any:
    toolbar = [
        sg.Button(
            control.label,
            key=name,
            button_color=(ui.INK, ui.CARD),  # dark words, since macOS paints every button white
            mouseover_colors=(ui.INK, ui.PALE_BLUE),
            border_width=0,
            use_ttk_buttons=False,
            pad=((2 if index else 14 if number else GAP, 0), GAP),
        )
        for number, batch in enumerate(GROUPS)
        for index, (name, control) in enumerate(batch.items())
    ]
    canvases = [
        sg.Canvas(
            key=name,
            size=(1, 1),
            pad=0,
            background_color=ui.BACK if name in ("form", "history", "bar", "status") else ui.CARD,
        )
        for name in PANELS
    ]
    window = sg.Window(
        "maskteach",
        [
            toolbar,
            [
                sg.Column(
                    [canvases], key="body", pad=0, expand_x=True, expand_y=True, background_color=ui.BACK
                )
            ],
        ],
        size=SIZE,
        margins=(0, 0),
        background_color=ui.BACK,
        resizable=True,
        use_default_focus=False,
        enable_close_attempted_event=True,
        finalize=True,
    )
    root = window.TKroot
    ui.font.cache_clear()
    width, height = min(SIZE[0], root.winfo_screenwidth() - 26), min(SIZE[1], root.winfo_screenheight() - 70)
    root.geometry(
        f"{width}x{height}+{(root.winfo_screenwidth() - width) // 2}+{(root.winfo_screenheight() - height) // 3}"
    )
    window.set_min_size(LEAST_SIZE)
    ui.select_all_by_key(root)
    for name, control in CONTROLS.items():
        window[name].widget.configure(
            font=ui.font(bold=name == "start"),
            width=max(len(control.label) - 2, 5),
            padx=7,
            pady=6,
            wraplength=0,
        )
        window[name].widget.configure(highlightthickness=0, takefocus=0, disabledforeground=ui.FAINT)
        _explain(window[name].widget, f"{control.tip} ({control.shortcut})")
    _arrange(window)
    return window


def _explain(button: tk.Button, text: str) -> None:
    tip = ui.Tip(button)
    button.bind("<Enter>", lambda _: tip.show(text, 0, 10), add=True)
    for event in ("<Leave>", "<ButtonPress>"):
        button.bind(event, lambda _: tip.hide(), add=True)


def _arrange(window: Any) -> None:
    """PySimpleGUI shares spare room equally; these panels each take a set share of the window."""
    row = window["scene"].widget.master
    for frame in (row, row.master):
        frame.pack_configure(expand=True, fill=tk.BOTH)
    left, fixed = 0.48, STATUS + 2 * GAP
    top = 0.0
    for index, (names, share) in enumerate(
        ((["scene"], 0.42), (PLACES["detail"], 0.285), (["curve"], 0.295))
    ):
        place = {
            "rely": top,
            "y": index * GAP - round(top * fixed),
            "relheight": share,
            "height": -round(share * fixed),
        }
        for name in names:
            window[name].widget.place(x=GAP, relwidth=left, width=-GAP - (name == "scene") * PHASES, **place)
        if not index:
            window["phases"].widget.place(relx=left, x=-PHASES, width=PHASES, **place)
        top += share
    window["stage"].widget.place(x=GAP, relwidth=left, width=-GAP, relheight=1, height=-STATUS)
    side = {"relx": left, "x": GAP, "relwidth": 1 - left}
    window["verdict"].widget.place(**side, width=-GAP - 14, height=VERDICT)
    window["bar"].widget.place(**side, width=-GAP, y=VERDICT + 2, height=BAR)
    for name in PLACES["side"]:
        window[name].widget.place(
            **side, width=-GAP - 2, y=VERDICT + BAR + 2, relheight=1, height=-STATUS - VERDICT - BAR - 2
        )
    window["status"].widget.place(rely=1, y=-STATUS, relwidth=1, height=STATUS)


def make_start_window(size: tuple[int, int]) -> Any:
    """One canvas."""
    canvas = sg.Canvas(key="start", size=size, pad=0, background_color=ui.BACK)
    window = sg.Window("maskteach", [[canvas]], margins=(0, 0), background_color=ui.BACK, finalize=True)
    ui.select_all_by_key(window.TKroot)
    return window
