"""The phases as a diagram, with the present one lit."""

from functools import partial

from maskteach.lesson.editable import spelled, words
from maskteach.lesson.schema import Lesson
from maskteach.teaching import declared, written
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import PAD, SMALL, cut

TOP = 34  # pixels: above the first row
LEAST_PITCH = 30  # pixels: the least height of a row
LANES = 4  # for arrows that pass other phases


class PhasePanel(Panel):
    _drawn: object = None

    def _place(self) -> tuple[str, dict[str, str]]:
        now, teacher = self.session.view.decided.decision, self.session.view.teacher
        return (now.phase, now.roles) if now else (teacher.phase, teacher.roles)

    def animate(self) -> None:
        if self._drawn != self._place():
            self.redraw()

    def draw(self) -> None:
        lesson = written(self.session.view.teacher.lesson)
        self._drawn = phase, roles = self._place()
        self.heading("Phases")
        if lesson is None or not lesson.phases:
            self.text("none", (PAD, 44), phase or "none", ui.MUTED)
            return
        lines = [
            (role, line, words(text))
            for line, (role, side) in enumerate(roles.items())
            for text in ([f"{role}:", *side.split(", ")] if ", " in side else [f"{role}: {side}"])
        ]
        spacing = 20 if len(lines) == len(roles) else 13
        bottom = self.height - 8 - spacing * len(lines)
        for index, (role, line, text) in enumerate(lines):
            y = bottom + spacing * (index + 0.5)
            if text.startswith(f"{words(role)}:"):
                self.box(
                    ("swatch", role), (PAD, y - 3, PAD + 14, y + 3), ui.MUTED if line else ui.YELLOW, ui.INK
                )
            self.text(
                ("role", index), (PAD + 22, y), cut(text, self.width - 36, SMALL), size=SMALL, bold=not line
            )
        names = list(lesson.phases)
        most = max((bottom - TOP) // LEAST_PITCH, 1)
        first = names.index(phase) // most * most if phase in names else 0
        page = names[first : first + most]
        pitch = min((bottom - TOP) / min(len(names), most), 84)
        rows = {name: (TOP + pitch * row, TOP + pitch * (row + 0.64)) for row, name in enumerate(page)}
        right = self.width - PAD - 6 - 6 * self._arrows(lesson, rows)
        shares = self._shares()
        for name, (top, end) in rows.items():
            self._node(lesson, name, (PAD, top, right, end), shares.get(name, 0.0))

    def _shares(self) -> dict[str, float]:
        """Time per phase: in the latest rollout, or before there is one, in the view."""
        prefix = "teacher/phase/"
        row: dict[str, float] = next(
            (row for row in reversed(self.session.run.rows) if "validation" not in row), {}
        )
        counts = {key.removeprefix(prefix): share for key, share in row.items() if key.startswith(prefix)}
        tally = self.session.view.player.batch.tally
        if not counts.keys() <= declared(self.session.view.teacher.lesson).phases.keys():
            counts = {}  # of phases that have been renamed or removed since
        counts = counts or {key[1]: count for key, count in tally.items() if key[0] == "phase"}
        return {name: count / (sum(counts.values()) or 1) for name, count in counts.items()}

    def _node(self, lesson: Lesson, name: str, box: ui.Box, share: float) -> None:
        left, top, right, bottom = box
        is_now, is_tall = name == self._place()[0], bottom - top >= 34
        ink, middle = ui.CARD if is_now else ui.INK, ((left + right) / 2, (top + bottom) / 2)
        self.box(("node", name), box, ui.BLUE if is_now else ui.CARD, ui.BLUE if is_now else ui.FAINT)
        label = cut(words(name), right - left - (8 if is_tall else 44), bold=True)
        if is_tall:
            self.text(("name", name), (middle[0], middle[1] - 7), label, ink, bold=True, anchor="center")
            at, anchor, part = (middle[0], middle[1] + 8), "center", f"{share:.0%} of the time"
        else:
            self.text(("name", name), (left + 6, middle[1]), label, ink, bold=True)
            at, anchor, part = (right - 4, middle[1]), "e", f"{share:.0%}"
        self.text(("share", name), at, part, ui.CARD if is_now else ui.MUTED, SMALL, anchor=anchor)
        exits = [
            f"{kind} go to {words(target)} when {spelled(when)}"
            for target, step in lesson.phases[name].next.items()
            for kind, when in (("may", step.may), ("must", step.must))
            if when is not None
        ]
        tip = "\n".join([*exits, "Click to go to this phase now, in the view."])
        self.spots[name] = Spot(box, tip, partial(self._go_to, name))

    def _go_to(self, name: str, _: float) -> None:
        self.session.view.go_to(name)

    def _arrows(self, lesson: Lesson, rows: dict[str, tuple[float, float]]) -> int:
        """Draws the transitions, dashed if only the policy can fire them. Returns how many lanes they take."""
        order = list(rows)
        steps = [
            (source, target, step)
            for source in rows
            for target, step in lesson.phases[source].next.items()
            if target in rows and not step.end
        ]
        far = [(a, b) for a, b, _ in steps if order.index(b) != order.index(a) + 1]
        lanes = min(len(far), LANES)
        right = self.width - PAD - 6 - 6 * lanes
        for source, target, step in steps:
            if (source, target) in far:
                x = right + 13 + 6 * (far.index((source, target)) % LANES)
                start, end = sum(rows[source]) / 2 + 4, sum(rows[target]) / 2 - 4
                points = [right, start, x, start, x, end, right + 1, end]
            else:
                points = [(PAD + right) / 2, rows[source][1], (PAD + right) / 2, rows[target][0]]
            dash = (3, 2) if step.must is None else ""
            self.put(
                (source, target, 0),
                "line",
                points,
                fill=ui.MUTED,
                arrow="last",
                arrowshape=(7, 7, 3),
                dash=dash,
            )
        return lanes
