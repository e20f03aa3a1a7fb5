"""The large view in which a phase of a MuJoCo body is posed, with the timeline beneath it."""

import math
import tkinter as tk
from functools import partial
from typing import Any

from maskteach.lesson.editable import words
from maskteach.lesson.paths import TILT, TURNS, Size, moves
from maskteach.ui.window import style as ui
from maskteach.ui.window import timeline
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.pose_edits import MOVED, PhasePose, with_target
from maskteach.ui.window.scene import VIEWS
from maskteach.ui.window.session import Session
from maskteach.ui.window.sheet import Spot, chip_width
from maskteach.ui.window.style import PAD, SMALL, cut

HEAD = 34  # pixels: above the picture
GRIP = 11  # pixels: how near a handle a drag must start
FRAME_CENTRE, FRAME_SPAN = (270, 224), 300
"""Where a sketch's frame has the body, and the pixels that it takes there with some room around it."""
TURNING = 0.5  # degrees for each pixel of a drag on nothing
ABOUT = dict(enumerate(("rolled", "pitched", "turned")))
GAIT_HINT = "Drag a handle to pose this phase. Drag anywhere else to turn the view; the wheel zooms."
MOVE_HINT = "Drag the trunk to its height at the end of this phase, and its orange lever to turn it."


class StagePanel(Panel):
    """A drag moves the puppet alone, and becomes one edit when it ends."""

    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas, session)
        self.timeline, self.zoom = timeline.Timeline(self), 1.0
        self._puppets: tuple[object, Any] = None, None
        self._followed: object = None
        self._held_from: tuple[str, tuple[float, float], dict[str, float]] | None = None
        """A handle that is held, where the pointer took it, and the angles then."""
        self._trunk: dict[str, float] = {}
        """In a move, the signals that say where the trunk is."""
        for event in ("<MouseWheel>", "<Button-4>", "<Button-5>"):
            canvas.bind(
                event, lambda event: self._zoom_by(1.15 if event.num == 4 or event.delta > 0 else 1 / 1.15)
            )

    @property
    def puppet(self) -> Any:
        body = self.session.viewer.posable
        if body and self._puppets[0] is not body:
            old, self._puppets = self._puppets[1], (body, body.mannequin().puppet())
            self._puppets[1].sketch.turn = old.sketch.turn if old else None
            self._puppets[1].sketch.view = (
                old.sketch.view if old else "side" if self._is_move else body.look_from()
            )
        return self._puppets[1]

    @property
    def _is_move(self) -> bool:
        lesson = self.session.shown
        return bool(
            lesson and self.session.posed in lesson.phases and lesson.phases[self.session.posed].toward
        )

    def _follow_lesson(self) -> None:
        session, lesson = self.session, self.session.shown
        assert lesson is not None
        if self._followed == (state := (lesson, session.posed, session.scrubbed, self.puppet)):
            return
        self._followed, self.pose = state, PhasePose(lesson, session.posed, session.viewer)
        self.puppet.sketch.lit, planted = self.pose.sides
        self._trunk = {}
        if not self._is_move:
            self.puppet.stand(self.pose.angles, planted)
            return
        sizes = {name: Size(0.0, 0, 1) for name in (*TURNS, TILT)} | {
            "height": Size(self.puppet.height, 0, 1)
        }
        frames = (
            frame for move in moves(lesson) for frame in move.keyframes(sizes) if frame.phase == session.posed
        )
        share = session.scrubbed[1] if session.scrubbed else 1
        self._trunk = next((each.at(each.start + share * (each.end - each.start)) for each in frames), {})
        self._hang()

    def _hang(self) -> None:
        trunk = {"rolled": self._trunk.get(TILT, 0.0)} | self._trunk
        self.puppet.hang(
            self.pose.angles,
            trunk.get("height"),
            [trunk.get(name, 0.0) for name in ABOUT.values()],
            self.pose.limits,
        )

    def draw(self) -> None:
        session = self.session
        if not (session.shown and session.posed in session.shown.phases and self.puppet):
            return
        self._follow_lesson()
        bottom = self.height - timeline.HEIGHT - 26
        room = min(bottom - HEAD, 0.85 * self.width) / (1.25 if session.shown.has_path else 1)
        self._scale = self.zoom * room / FRAME_SPAN
        self._centre = self.width / 2, HEAD + (bottom - HEAD) * (0.7 if session.shown.has_path else 0.5)
        self.spots["turn"] = Spot((0, HEAD, self.width, bottom), "", self._grab_view, self._turn_view, "")
        shapes = self.puppet.outlines()
        for index, (corners, fill, edge) in enumerate(shapes):
            points = [min(max(value, -9999), 9999) for corner in corners for value in self.place(corner)]
            fill, edge = (
                (ui.GHOST, ui.MID_BLUE)
                if edge and session.scrubbed
                else (_hex(fill), _hex(edge) if edge else "")
            )
            self.put(
                ("shape", len(shapes), index), "polygon", points, fill=fill, outline=edge, tags="picture"
            )
        self.canvas.tag_lower("picture")
        if not session.scrubbed:
            self._handles(bottom)
        for name, box in ("head", (0, 0, self.width, HEAD)), ("foot", (0, bottom, self.width, self.height)):
            self.box(name, box, ui.CARD)
        self._head()
        facts = "   ".join(
            f"{name} {value:z.{2 * (name == 'height')}f}"
            for name, value in self._trunk.items()
            if value or name == "height"
        )
        self.text("facts", (PAD, HEAD + 12), facts, ui.NAVY, bold=True)
        self.text(
            "hint",
            (PAD, bottom + 13),
            cut(MOVE_HINT if self._is_move else GAIT_HINT, self.width - 2 * PAD, SMALL),
            ui.MUTED,
            SMALL,
        )
        self.timeline.draw(bottom + 26)

    def place(self, point: tuple[float, float]) -> tuple[float, float]:
        """From the sketch's frame to the canvas."""
        return (
            self._centre[0] + self._scale * (point[0] - FRAME_CENTRE[0]),
            self._centre[1] + self._scale * (point[1] - FRAME_CENTRE[1]),
        )

    def _pixel(self) -> list[float]:
        return [
            origin + (at - centre) / self._scale
            for at, centre, origin in zip(self.pointer or (0, 0), self._centre, FRAME_CENTRE, strict=True)
        ]

    def _head(self) -> None:
        x = self.chip("live", (PAD, 17), "back to the live view", partial(self.session.pose, ""))
        right: float = self.width - PAD - sum(chip_width(name) + 4 for name in (*VIEWS, "+", "\u2212"))
        self.text(
            "title", (x + 6, 17), cut(words(self.session.posed), right - x - 12, 13, True), size=13, bold=True
        )
        sketch = self.puppet.sketch
        for name in VIEWS:
            right = self.chip(
                ("view", name),
                (right, 17),
                name,
                partial(self._look_from, name),
                is_on=name == sketch.view and not sketch.turn,
            )
        for label, factor in ("\u2212", 1 / 1.25), ("+", 1.25):
            right = self.chip(("zoom", label), (right, 17), label, partial(self._zoom_by, factor), "Zoom")

    def _handles(self, bottom: float) -> None:
        points = {name: self.place(point) for name, point in self.puppet.points().items()}
        if self._is_move:
            self.put(
                "lever", "line", (*points["trunk"], *points["nose"]), fill=ui.ORANGE, width=3, tags="picture"
            )
        else:
            del points["nose"]
        for name, (x, y) in points.items():
            handle = self.puppet.handles.get(name)
            if not HEAD + 7 < y < bottom - 7 or (
                handle and self.pose.limits.keys().isdisjoint(handle.joints)
            ):
                continue
            colour = (
                ui.ORANGE if not handle else ui.YELLOW if handle.limb.side in self.pose.sides[0] else ui.CARD
            )
            self.canvas.tag_raise(
                self.put(
                    ("handle", name),
                    "oval",
                    (x - 6, y - 6, x + 6, y + 6),
                    fill=colour,
                    outline=ui.INK,
                    width=2,
                )
            )
            angle = (
                f"{words(self.pose.name_for(handle.at)[0])} at {self.puppet.angles[handle.at]:z.0f}°"
                if handle
                else ""
            )
            tip = (
                f"{words(name)}: {angle}" if handle else "the trunk's turn" if name == "nose" else "the trunk"
            )
            box = x - GRIP, y - GRIP, x + GRIP, y + GRIP
            self.spots["handle", name] = Spot(box, tip, partial(self._grab, name), self._drag, "fleur")

    def _look_from(self, view: str) -> None:
        self.puppet.sketch.view, self.puppet.sketch.turn = view, None
        self.redraw()

    def _zoom_by(self, factor: float) -> None:
        self.zoom = min(max(self.zoom * factor, 0.3), 5)
        self.redraw()

    def _grab_view(self, _: float) -> None:
        self._turned_from = self.pointer or (0, 0), self.puppet.sketch.bearings

    def _turn_view(self, _: float, is_final: bool) -> None:
        (x, y), (turn, rise) = self._turned_from
        if self.pointer and self.pointer != (x, y):
            rise = min(max(rise + TURNING * (self.pointer[1] - y), 0), 90)
            self.puppet.sketch.turn = turn - TURNING * (self.pointer[0] - x), rise
            self.redraw()

    def _grab(self, name: str, _: float) -> None:
        self._held_from, self._has_moved = (name, self.pointer or (0, 0), dict(self.puppet.angles)), False

    def _drag(self, _: float, is_final: bool) -> None:
        if not (self._held_from and self.pointer):
            return
        name, start, before = self._held_from
        self._has_moved |= math.dist(self.pointer, start) > 2
        if not self._has_moved:
            return
        signal = (
            self._move_trunk(name)
            if self._is_move and name not in self.puppet.handles
            else self._move_limb(name, before)
        )
        if is_final:
            self._held_from = self._followed = None
            if signal:
                rest = round(self.puppet.height, 2) if signal == "height" else 0.0
                self.session.change(
                    partial(
                        with_target,
                        phase=self.pose.phase,
                        signal=signal,
                        value=self._trunk[signal],
                        rest=rest,
                    )
                )
            else:
                self.session.change(lambda _: self.pose.posed(before, self.puppet.angles))
        self.session.posed_frames += 1
        self.redraw()

    def _move_limb(self, name: str, before: dict[str, float]) -> str:
        self.puppet.set(before)
        self.puppet.reach(name, self._pixel(), self.pose.limits)
        moved = {
            joint: angle for joint, angle in self.puppet.angles.items() if abs(angle - before[joint]) >= MOVED
        }
        if name in self.puppet.handles:
            self.puppet.set(before | self.pose.shared(moved))
        return ""

    def _move_trunk(self, name: str) -> str:
        """Gives the signal that it has set. A turn goes on past 180 degrees, as the pointer circles."""
        if name == "trunk":
            signal, value = "height", max(round(float(self.puppet.target(name, self._pixel())[2]), 2), 0.01)
        else:
            axis, degrees = self.puppet.bearing(self._pixel())
            now = self._trunk.get(signal := ABOUT[axis], 0.0)
            value = 5.0 * round((now + (degrees - now + 180) % 360 - 180) / 5)
        self._trunk[signal] = value
        self._hang()
        return signal


def _hex(colour: tuple[int, int, int]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
