"""A lesson's phases along time: each is a keyframe with a length to drag, and shows how many episodes fail in it."""

from collections import Counter
from functools import partial

from maskteach.lesson.editable import words
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.pose_edits import with_keyframe
from maskteach.ui.window.sheet import Spot, chip_width
from maskteach.ui.window.style import PAD, SMALL, cut

HEIGHT = 78  # pixels: a ruler, the phases, and their failures
UNTIMED = 0.2  # seconds, that a phase without `lasts` is drawn with
STEP = 0.02  # seconds, to which lengths are rounded
ADD = "add after"
EDGE_TIP = "Drag to set how long this phase lasts"
RULER_TIP = "Drag along here to see the ghost of the move at each moment"


class Timeline:
    def __init__(self, panel: Panel) -> None:
        self._panel, self._session = panel, panel.session
        self._dragged: tuple[str, float, float] | None = None
        """A phase whose edge is held, its length so far, and the scale when the drag began."""
        self._spans: dict[str, tuple[float, float]] = {}

    def draw(self, top: float) -> None:
        panel, session, lesson = self._panel, self._session, self._session.shown
        assert lesson is not None
        lengths = {name: phase.lasts or UNTIMED for name, phase in lesson.phases.items()}
        room = panel.width - 3 * PAD - chip_width(ADD)
        scale = self._dragged[2] if self._dragged else 0.94 * room / sum(lengths.values())
        lengths |= {self._dragged[0]: self._dragged[1]} if self._dragged else {}
        failures, tried = self._failures()
        self._spans, left = {}, float(PAD)
        for name, seconds in lengths.items():
            right, is_on = left + seconds * scale, name == session.posed
            self._spans[name], middle, width = (left, right), (left + right) / 2, right - left - 6
            box, ink = (left, top + 18, right - 2, top + 56), ui.CARD if is_on else ui.NAVY
            panel.box(("key", name), box, ui.BLUE if is_on else ui.PALE_BLUE)
            length = f"{seconds:g} s" if lesson.phases[name].lasts else ""
            for line, text in enumerate((words(name), length)):
                panel.text(
                    ("key", name, line),
                    (middle, top + 29 + 15 * line),
                    cut(text, width, SMALL),
                    ink,
                    SMALL,
                    anchor="center",
                )
            causes = "".join(
                f"\n{count} of {tried} in the last validation: {cause}"
                for (phase, cause), count in failures.items()
                if phase == name
            )
            panel.spots["key", name] = Spot(
                box,
                f"{words(name)} {length}".strip() + f": click to pose it{causes}",
                partial(self._choose, name),
            )
            if count := sum(count for (phase, _), count in failures.items() if phase == name):
                panel.box(
                    ("failed", name),
                    (left, top + 57, left + (right - 2 - left) * count / tried, top + 61),
                    ui.ORANGE,
                )
                panel.text(
                    ("failures", name),
                    (middle, top + 69),
                    cut(f"{count} fail", width + 6, SMALL),
                    ui.BROWN,
                    SMALL,
                    anchor="center",
                )
            left = right
        for name, (start, end) in self._spans.items():
            if lasts := lesson.phases[name].lasts:
                panel.box(("edge", name), (end - 4, top + 18, end - 1, top + 56), ui.NAVY)
                hold = partial(self._hold, name, lasts, scale)
                panel.spots["edge", name] = Spot(
                    (end - 8, top + 18, end + 4, top + 56), EDGE_TIP, hold, partial(self._stretch, start)
                )
        if lesson.has_path:
            panel.box("ruler", (PAD, top + 7, left - 2, top + 10), ui.TRACK)
            panel.spots["ruler"] = Spot(
                (PAD - 6, top, left + 6, top + 17),
                RULER_TIP,
                partial(self._scrub, is_final=False),
                self._scrub,
            )
        at = panel.width - PAD - chip_width(ADD), top + 37
        panel.chip("add key", at, ADD, self._add, "Add a copy of this phase after it")
        self.playhead(top)

    def playhead(self, top: float) -> None:
        """Where the ghost is scrubbed to, or else where the episode in view is."""
        session, now = self._session, self._session.view.decided
        place = session.scrubbed if session.posed else now.decision and (now.decision.phase, now.share)
        left, right = self._spans.get(place[0], (0, 0)) if place else (0, 0)
        x = left + (right - left) * place[1] if place and right else -20
        self._panel.put("playhead", "polygon", (x - 6, top + 2, x + 6, top + 2, x, top + 17), fill=ui.INK)

    def _failures(self) -> tuple[Counter[tuple[str, str]], int]:
        """Those of the latest validation of a trained policy, unless the lesson has been edited since."""
        run = self._session.run
        rows = [
            row for row in run.rows if "move_failures" in row and row["steps"] > max(run.edits, default=0)
        ][-1:]
        found = {
            (each["phase"], each["cause"]): each["episodes"] for row in rows for each in row["move_failures"]
        }
        return Counter(found), rows[0]["validation"]["moves_tried"] if rows else 0

    def _choose(self, name: str, _: float) -> None:
        self._session.pose(name)

    def _add(self) -> None:
        session = self._session
        assert session.lesson is not None
        before, after = set(session.lesson.phases), session.posed or next(reversed(session.lesson.phases))
        session.change(partial(with_keyframe, after=after))
        session.pose(next((name for name in session.lesson.phases if name not in before), after))

    def _hold(self, name: str, seconds: float, scale: float, _: float) -> None:
        self._dragged = name, seconds, scale

    def _stretch(self, start: float, x: float, is_final: bool) -> None:
        if self._dragged:
            name, _, scale = self._dragged
            seconds = round(max(round((x + 2 - start) / scale / STEP), 1) * STEP, 6)
            self._dragged = None if is_final else (name, seconds, scale)
            if is_final:
                self._session.edit(("phases", name, "lasts"), seconds)
            self._panel.redraw()

    def _scrub(self, x: float, is_final: bool) -> None:
        name = next(
            (name for name, (_, right) in self._spans.items() if x <= right), next(reversed(self._spans))
        )
        left, right = self._spans[name]
        if self._session.view.posable:
            self._session.pose(name, min(max((x - left) / (right - left), 0), 1))
        self._panel.redraw()


class TimelinePanel(Panel):
    """Beneath the live view."""

    TOP = 34
    _timeline: Timeline | None = None

    def draw(self) -> None:
        self.details()
        if self.session.shown and self.session.shown.phases:
            self._timeline = self._timeline or Timeline(self)
            self._timeline.draw(self.TOP)
            self.animate()

    def animate(self) -> None:
        if self._timeline:
            self._timeline.playhead(self.TOP)
            line = "     ".join(self.session.view.decided.path)
            self.text(
                "path", (PAD, self.TOP + HEIGHT + 12), cut(line, self.width - 2 * PAD, SMALL), ui.MUTED, SMALL
            )
