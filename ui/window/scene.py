"""The env, live."""

import math
import tkinter as tk
from functools import partial
from statistics import fmean

from PIL import Image, ImageDraw

from maskteach.envs.protocols import metadata_of
from maskteach.lesson.editable import words
from maskteach.rollout.drawing import arc_ends
from maskteach.ui.window import style as ui
from maskteach.ui.window.board import draw_board
from maskteach.ui.window.figure import along, limb, lit_joints
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.session import Session
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import PAD, SMALL, cut
from maskteach.ui.window.viewer import Moment, Viewer

FOOT = 24  # pixels: beneath the picture
FINE = 2  # it is drawn so many times larger and then shrunk, for smooth edges
SEEN = 122
"""How many of the frame's pixels the panel's height shows, where the env gives outlines."""
BODY_FOCUS = 270.0, 200.0
"""A MuJoCo body's frames follow it already."""
VIEWS = ("side", "aslant", "front", "above")
HARDEST_DRAG = 200
ENDINGS = {"terminated": "the episode ended", "truncated": "time is up", "lesson": "ended by the lesson"}


class ScenePanel(Panel):
    _shove: tuple[float, float, float] | None = None
    """Where a drag began, at which height, and where it is."""

    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas, session)
        self._foci: dict[int, tuple[float, float]] = {}
        """Where the camera of each half looks."""

    def _view(self, half: int, viewer: Viewer, room: tuple[int, int]) -> None:
        left, moment = half * (room[0] + 2), viewer.now
        if moment.outlines and (moment.poses or viewer.posable) and not (viewer.fault and not viewer.back):
            self.picture(("frame", half), (left, 0), self._close_up(half, viewer, room))
        elif moment.board is not None and not self.session.models.rival:
            draw_board(self, moment, room)
        elif (frame := viewer.frame()) is not None:
            ratio = min(room[0] / frame.width, room[1] / frame.height)
            size = max(round(frame.width * ratio), 1), max(round(frame.height * ratio), 1)
            at = left + (room[0] - size[0]) // 2, (room[1] - size[1]) // 2
            self.picture(("frame", half), at, frame.resize(size, Image.Resampling.BILINEAR))
        else:
            text, colour = (
                viewer.fault or ("" if viewer.can_render else viewer.blank),
                ui.BROWN if viewer.fault else ui.MUTED,
            )
            self.text(
                ("blank", half),
                (left + room[0] / 2, room[1] / 2),
                text,
                colour,
                anchor="center",
                wrap=room[0] - 4 * PAD,
            )

    def draw(self) -> None:
        viewer, rival = self.session.view, self.session.models.rival
        room = self.width, max(self.height - FOOT, 1)
        if rival:
            if (view := viewer.look_from()) != rival.look_from():
                rival.look_from(view)
            for half, each in enumerate((viewer, rival)):
                self._view(half, each, (self.width // 2 - 1, room[1]))
            words = f"{self.session.models.rival_name}: return {ui.figure(rival.now.episode.total)}"
            self.canvas.tag_raise(
                self.text(
                    "beside",
                    (self.width // 2 + 8, 30),
                    cut(words, self.width / 2 - 12, SMALL),
                    ui.BROWN,
                    SMALL,
                )
            )
        else:
            self._view(0, viewer, room)
            self._angles(viewer.now if viewer.now.outlines else Moment(viewer.now.episode))
        if viewer.body:
            self.spots["shove"] = Spot((0, 0, *room), "", self._grab, self._drag)
            self.text("how", (room[0] - 8, 12), "drag sideways to shove", ui.MUTED, SMALL, anchor="e")
        x = 8.0
        for name in VIEWS if viewer.posable else ():
            x = self.chip(
                ("view", name),
                (x, room[1] - 14),
                name,
                partial(viewer.look_from, name),
                is_on=name == viewer.look_from(),
            )
        if viewer.posable and self.session.shown and self.session.shown.phases:
            phase = viewer.decided.decision and viewer.decided.decision.phase
            pose = partial(self.session.pose, phase or self.session.shown.first_phase)
            self.chip("pose", (room[0] - 46, room[1] - 14), "pose", pose, "Pose the phases in a large view")
        self.canvas.tag_lower("picture")
        if self._shove:
            start, y, end = self._shove
            self.put(
                "shove",
                "line",
                (start, y, end, y),
                fill=ui.ORANGE,
                width=5,
                arrow="last",
                arrowshape=(14, 14, 6),
            )
        self._foot(viewer)

    def animate(self) -> None:
        self.redraw()

    def _foot(self, viewer: Viewer) -> None:
        episode, steps, y = viewer.now.episode, viewer.agent.snapshot.metadata.steps, self.height - FOOT / 2
        watched = self.session.models.watched
        policy = (
            f"watching {watched.name}"
            if watched
            else f"policy of step {steps + self.session.run.earlier.steps:,}"
            if steps + self.session.run.earlier.steps
            else "the policy that it started from"
            if (self.session.out / "start.npz").exists()
            else "untrained policy"
        )
        ending = "fell" if episode.ending and episode.info.get("fell") else ENDINGS.get(episode.ending)
        state = "  ·  ".join(
            [
                *[f"{viewer.back} back"] * bool(viewer.back),
                ending or f"step {episode.steps}",
                f"return {ui.figure(episode.total)}",
            ]
        )
        self.text(
            "policy",
            (PAD, y),
            cut(policy, self.width / 2 - PAD, SMALL),
            ui.BROWN if watched else ui.MUTED,
            SMALL,
        )
        self.text("episode", (self.width - PAD, y), state, ui.INK, SMALL, anchor="e")

    def _grab(self, x: float) -> None:
        self._shove = x, self.pointer[1] if self.pointer else 0, x

    def _drag(self, x: float, is_final: bool) -> None:
        if self._shove:
            start, y, _ = self._shove
            strength = min(max((x - start) / HARDEST_DRAG, -1), 1)
            self._shove = None if is_final else (start, y, start + strength * HARDEST_DRAG)
            if is_final and strength:
                self.session.view.shove(strength)
            self.redraw()

    def _close_up(self, half: int, viewer: Viewer, room: tuple[int, int]) -> Image.Image:
        """Drawn larger and then reduced, which makes it smooth."""
        moment, seen = viewer.now, metadata_of(viewer.env).get("close_up", SEEN)
        x, y = (
            BODY_FOCUS
            if viewer.posable
            else (fmean(pose[axis] for pose in moment.poses.values()) for axis in (0, 1))
        )
        if viewer.player.batch.moves and viewer.posable:  # room for the ghost, and for a leap
            x, y, seen = x + 0.3 * seen, y - 0.1 * seen, 1.3 * seen
        if (
            (focus := self._foci.get(half))
            and moment.episode.decisions
            and math.dist(focus, (x, y)) < seen / 2
        ):
            x, y = (old + (new - old) * 0.12 for old, new in zip(focus, (x, y), strict=True))
        self._foci[half], self._zoom = (x, y), min(room[1], 1.2 * room[0]) / seen
        self._origin = room[0] / 2 - x * self._zoom, room[1] * 0.42 - y * self._zoom
        left, top, zoom = self._origin[0] * FINE, self._origin[1] * FINE, self._zoom * FINE
        image = Image.new("RGB", (room[0] * FINE, room[1] * FINE))
        draw = ImageDraw.Draw(image)
        for corners, fill, edge in moment.outlines:
            points = [(left + zoom * x, top + zoom * y) for x, y in corners]
            if max(points)[0] >= 0 and min(points)[0] <= image.width:
                draw.polygon(points, tuple(fill))
                if edge:
                    draw.line(
                        [*points, points[0]],
                        tuple(edge),
                        max(round(zoom * 0.8), 1),
                        None if viewer.posable else "curve",
                    )
        for corners in moment.ghost:
            draw.polygon([(left + zoom * x, top + zoom * y) for x, y in corners], ui.GHOST, ui.MID_BLUE)
        self._joints(
            draw,
            viewer,
            {name: (left + zoom * x, top + zoom * y) for name, (x, y, *_) in moment.poses.items()},
            zoom,
        )
        return image.reduce(FINE)

    def _joints(
        self, draw: ImageDraw.ImageDraw, viewer: Viewer, pivots: dict[str, tuple[float, float]], zoom: float
    ) -> None:
        """Paints the limbs of the lesson's first role, and each range as an arc with a line at its joint's angle."""
        moment, figure = viewer.now, metadata_of(viewer.env).get("figure", {})
        pairs = [
            (name, parent)
            for name in figure
            if (parent := figure[name]["parent"]) in pivots and name in pivots
        ]
        if moment.decision is None:
            return
        scale = (
            math.dist(*(pivots[name] for name in pairs[0])) / figure[pairs[0][1]]["length"] if pairs else 0
        )
        lit = lit_joints(
            figure.keys() & pivots.keys(), next(iter(moment.decision.roles.values()), "").split(", ")
        )
        for name in lit & moment.decision.signals.keys() if pairs else ():
            tip = along(
                pivots[name],
                moment.poses[name][2] + moment.decision.signals[name],
                scale * figure[name]["length"] - 2 * zoom,
            )
            limb(draw, pivots[name], tip, ui.YELLOW, 3.5 * zoom)
        for reading in (each for each in moment.readings if each.kind == "angles" and each.name in pivots):
            x, y = pivots[reading.name]
            radius, colour = (
                zoom * (24 if reading.name in lit or viewer.posable else 16),
                ui.BLUE if reading.inside else ui.ORANGE,
            )
            box, ends = (
                (x - radius, y - radius, x + radius, y + radius),
                arc_ends(moment.poses[reading.name], reading),
            )
            draw.arc(box, *ends, colour, round(max(zoom, 2.5) * (3.2 if reading.firm else 2)))
            for end in ends:
                draw.line(
                    [along((x, y), -end, radius * share) for share in (0.7, 1.08)], colour, round(zoom * 0.7)
                )

    def _angles(self, moment: Moment) -> None:
        readings = list({each.key: each for each in moment.readings if each.kind == "angles"}.values())[
            : (self.height - FOOT - 30) // 16
        ]
        for line, reading in enumerate(readings):
            text = f"{words(reading.key[-1])} {reading.value:z.0f}°"
            self.text(
                ("angle", line),
                (8, 12 + 16 * line),
                text,
                ui.NAVY if reading.inside else ui.BROWN,
                SMALL,
                bold=not reading.inside,
            )
