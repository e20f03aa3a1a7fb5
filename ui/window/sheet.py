"""A canvas that redraws only what has changed."""

import tkinter as tk
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from PIL import Image, ImageTk

from maskteach.ui.window.style import (
    BLUE,
    BODY,
    CARD,
    INK,
    NAVY,
    PAD,
    PALE_BLUE,
    SMALL,
    Box,
    Tip,
    font,
    text_width,
)


@dataclass(frozen=True)
class Spot:
    """A place that answers the pointer. `drag` gets its x, and whether the button has been let go."""

    box: Box
    tip: str | Callable[[float], str] = ""
    press: Callable[[float], object] | None = None
    drag: Callable[[float, bool], None] | None = None
    cursor: str = "sb_h_double_arrow"
    """That of a drag."""


def chip_width(label: str) -> int:
    return text_width(label, SMALL) + 14


class Sheet:
    """Subclasses state their whole picture in `draw`, and its moving parts again in `animate`."""

    def __init__(self, canvas: tk.Canvas) -> None:
        self.canvas = canvas
        self.width = self.height = 0
        self.spots: dict[Hashable, Spot] = {}
        self.tip = Tip(canvas)
        self._items: dict[Hashable, tuple[int, list[int], dict[str, Any]]] = {}
        self._photos: dict[Hashable, ImageTk.PhotoImage] = {}
        self._stated: set[Hashable] = set()
        self.pointer: tuple[int, int] | None = None
        self._held: Spot | None = None
        self._dragged_to: float | None = None
        canvas.configure(highlightthickness=0, borderwidth=0)
        canvas.bind("<Configure>", self._resized)
        canvas.bind("<Enter>", self._moved)
        canvas.bind("<Motion>", self._moved)
        canvas.bind("<Leave>", self._left)
        canvas.bind("<ButtonPress-1>", self._pressed)
        canvas.bind("<ButtonRelease-1>", self._released)

    def draw(self) -> None:
        raise NotImplementedError

    def animate(self) -> None:
        """Called for each frame of the view."""

    def redraw(self) -> None:
        if self.width > 1:
            with self._afresh():
                self.draw()

    @contextmanager
    def _afresh(self) -> Iterator[None]:
        self._stated, self.spots = set(), {}
        yield
        for name in self._items.keys() - self._stated:
            self.canvas.delete(self._items.pop(name)[0])
            self._photos.pop(name, None)

    def put(self, name: Hashable, kind: str, points: Sequence[float], **options: Any) -> int:
        """Makes a canvas item, or changes the one of that name where it differs."""
        self._stated.add(name)
        coords = [round(value) for value in points]
        if name in self._items:
            item, old_coords, old_options = self._items[name]
            if coords != old_coords:
                self.canvas.coords(item, coords)
            if options != old_options:
                self.canvas.itemconfigure(item, **options)
        else:
            item = getattr(self.canvas, f"create_{kind}")(coords, **options)
        self._items[name] = item, coords, options
        return item

    def has(self, name: Hashable) -> bool:
        return name in self._items

    @property
    def scrolled(self) -> float:
        return float(self.canvas.canvasy(0))

    def box(self, name: Hashable, box: Box, fill: str, outline: str = "") -> int:
        return self.put(name, "rectangle", box, fill=fill, outline=outline)

    def text(
        self,
        name: Hashable,
        at: tuple[float, float],
        text: str,
        fill: str = INK,
        size: int = BODY,
        bold: bool = False,
        anchor: str = "w",
        wrap: float = 0,
    ) -> int:
        return self.put(
            name, "text", at, text=text, fill=fill, font=str(font(size, bold)), anchor=anchor, width=wrap
        )

    def picture(self, name: Hashable, at: tuple[float, float], image: Image.Image | None) -> int:
        """With None, the picture of that name stays as it is."""
        photo = self._photos.get(name)
        if image is not None and photo is not None and (photo.width(), photo.height()) == image.size:
            photo.paste(image)
        elif image is not None:
            self._photos[name] = ImageTk.PhotoImage(image, master=self.canvas)
        return self.put(name, "image", at, image=str(self._photos[name]), anchor="nw", tags="picture")

    def heading(self, title: str) -> None:
        self.text("heading", (PAD, 16), title, bold=True, size=13)

    def chip(
        self,
        name: Hashable,
        at: tuple[float, float],
        label: str,
        press: Callable[[], object],
        tip: str = "",
        is_on: bool = False,
    ) -> float:
        """A small button whose left end is there. Returns where the next one can start."""
        x, y = at
        box = x, y - 10, x + chip_width(label), y + 10
        self.box((name, "chip"), box, BLUE if is_on else PALE_BLUE)
        self.text((name, "chip label"), (x + 7, y), label, CARD if is_on else NAVY, SMALL)
        self.spots[name] = Spot(box, tip, lambda _: press())
        return box[2] + 4

    def place_of(self, name: Hashable) -> tuple[int, int]:
        """The screen's coordinates of the lower left corner of a spot."""
        left, _, _, bottom = self.spots[name].box
        return round(self.canvas.winfo_rootx() + left), round(
            self.canvas.winfo_rooty() + bottom - self.scrolled
        )

    def written(self) -> list[str]:
        """All text on the panel."""
        return [options["text"] for _, _, options in self._items.values() if options.get("text")]

    def follow_pointer(self) -> None:
        """Called at each tick: a drag costs one edit a frame, and a tip follows what moves beneath it."""
        if self._held and self._held.drag and self._dragged_to is not None:
            x, self._dragged_to = self._dragged_to, None
            self._held.drag(x, False)
        spot = None if self._held else self._spot()
        self.show_tip(
            ""
            if spot is None or self.pointer is None
            else spot.tip(self.pointer[0])
            if callable(spot.tip)
            else spot.tip
        )

    def show_tip(self, text: str) -> None:
        x, y = self.pointer or (0, 0)
        self.tip.show(text, x + 10, y)

    def _spot(self) -> Spot | None:
        if self.pointer is None:
            return None
        x, y = self.pointer[0], self.pointer[1] + self.scrolled
        under = (
            s for s in reversed(self.spots.values()) if s.box[0] <= x < s.box[2] and s.box[1] <= y < s.box[3]
        )
        return next(under, None)

    def _resized(self, event: "tk.Event[Any]") -> None:
        self.width, self.height = event.width, event.height
        self.redraw()

    def _moved(self, event: "tk.Event[Any]") -> None:
        self.pointer, self._dragged_to = (event.x, event.y), event.x
        spot = self._held or self._spot()
        cursor = "" if not (spot and spot.press) else spot.cursor if spot.drag else "hand2"
        self.canvas.configure(cursor=cursor)

    def _left(self, _: object) -> None:
        self.pointer = self.pointer if self._held else None

    def take_focus(self) -> None:
        self.canvas.focus_set()

    def _pressed(self, event: "tk.Event[Any]") -> None:
        self.take_focus()
        self._moved(event)
        self._held = self._spot()
        if self._held and self._held.press:
            self._held.press(event.x)

    def _released(self, event: "tk.Event[Any]") -> None:
        held, self._held = self._held, None
        if held and held.drag:
            self.pointer = event.x, event.y
            held.drag(event.x, True)
