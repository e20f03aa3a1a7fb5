"""The episode in view: one env, played by the newest policy under the lesson in the window."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from PIL import Image

from maskteach.callbacks.reporting import check_order
from maskteach.envs import protocols
from maskteach.errors import InputError
from maskteach.files.document import Key
from maskteach.lesson.formulas import formula
from maskteach.lesson.schema import Lesson
from maskteach.rollout.drawing import render
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.snapshot import Snapshot
from maskteach.runs.watching import decide
from maskteach.teaching.lesson_masker import LessonMasker
from maskteach.teaching.masker import RangeReading
from maskteach.ui.window.gauge import Gauge, pressed_side

FIRST_SEED = 3_000_000
"""Apart from the seeds of training, validation and scoring."""


def dotted(key: Key) -> str:
    return ".".join(map(str, key))


class Viewer:
    """The next action is chosen ahead of its step, so that it can be shown beside its mask."""

    def __init__(self, config: Config, snapshot: Snapshot) -> None:
        self.agent = Agent(config, snapshot)
        self.env = self.agent.make_env()
        self.can_render = protocols.can_render(self.env)
        if self.can_render:
            self.env.close()
            self.env = self.agent.make_env("rgb_array")
        self.blank = "This env draws no pictures. The phases and the mask follow its episode."
        self.fps = protocols.decisions_per_second(self.env)
        self.player = self.agent.player([self.env], training=True)
        [self.slot] = self.player.slots
        self.teacher = self.slot.teacher
        self.gauges: dict[str, Gauge] = defaultdict(Gauge)
        self.readings: list[RangeReading] = []
        self.allowed: list[int] = []
        self.bands: list[list[tuple[str, int]]] = []
        """For each dimension, the key of each range that governs it now, with the bits that it allows."""
        self.probabilities: list[list[float]] = []
        self.choices: list[int] = []
        self.fault = ""
        """Why the lesson cannot go on in this episode, if it cannot."""
        self._formulas: dict[tuple[str, bool], Any] = {}
        self._seeds = count(FIRST_SEED)
        self.reset()

    @property
    def is_over(self) -> bool:
        return bool(self.slot.episode.ending or self.fault)

    def reset(self) -> None:
        self.fault = ""
        self._then_decide(partial(self.player.start, self.slot, next(self._seeds)))

    def step(self) -> None:
        if self.is_over:
            self.reset()
            return
        self._measure()
        self._then_decide(partial(self.player.advance, [self.slot], lambda *_: [self.choices], ranges=False))

    def go_to(self, phase: str) -> None:
        if self.is_over:
            self.reset()
        self._then_decide(partial(self.teacher.go_to, phase))

    def set_lesson(self, lesson: Lesson) -> None:
        """Raises LessonError or MaskError as the trainer would, and then keeps the old lesson."""
        if self.is_over:
            self.reset()
        batch = self.player.batch
        check_order(self.agent.policy, batch.setup_under(lesson))
        batch.set_lesson(lesson)
        self._formulas.clear()
        self._then_decide(lambda: None)

    def _then_decide(self, change: Callable[[], object]) -> None:
        try:
            change()
            if not self.is_over:
                self._decide()
        except InputError as error:
            self.fault = str(error)
        except Exception as error:  # a simulator that fails must not take an unsaved lesson with it
            self.fault = f"The env in view failed: {type(error).__name__}: {error}"

    def _decide(self) -> None:
        self.choices, self.probabilities = decide(self.agent, *self.player.inputs([self.slot]))
        layout, bits = self.teacher.layout, self.teacher.bits()
        self.allowed = [layout.options(bits, index, self.choices) for index in range(len(self.choices))]
        self.bands = [self._bands_on(dimension) for dimension in range(len(self.choices))]
        self.readings = self.teacher.masker.ranges()

    def _measure(self) -> None:
        stuck = set()  # ends at their joint's limits, which cannot be moved any further
        for reading in self.readings:
            name = dotted(reading.key)
            self.gauges[name].inside.append(reading.inside)
            if reading.kind == "angles" and self.teacher.compiled is not None:
                low, high = self.teacher.compiled.names[0].joint(reading.name, reading.key).limits
                stuck |= {(name, -(reading.low <= low)), (name, reading.high >= high)}
        for chances, bands in zip(self.probabilities, self.bands, strict=True):
            for name, bits in bands:
                side = pressed_side(bits, chances.index(max(chances)), len(chances))
                self.gauges[name].pushes.append(0 if (name, side) in stuck else side)

    def _bands_on(self, dimension: int) -> list[tuple[str, int]]:
        verdicts = self.teacher.masker.verdicts(dimension, self.choices[:dimension])
        return [(dotted(key), bits) for _, bits, key in verdicts if key and key[-2] in ("angles", "commands")]

    def value(self, expression: float | str) -> float | None:
        """What a number or an expression of the lesson comes to now."""
        masker = self.teacher.masker
        if not isinstance(expression, str):
            return expression
        if isinstance(masker, LessonMasker):
            with suppress(InputError):
                if (key := (expression, masker.swapped)) not in self._formulas:
                    self._formulas[key] = formula(masker.compiled.names[masker.swapped], (), expression)
                value = float(self._formulas[key].run(masker.values, masker.obs, masker.info))
                return value if abs(value) < 1e9 else None
        return None

    def picture(self, caption: str = "") -> Image.Image | None:
        """The env's frame with the ranges as arcs; with a caption, also the phase and gauges, for a GIF."""
        if self.can_render and not self.fault:
            try:
                return render(self.env, self.teacher, caption, panel=bool(caption))
            except InputError:  # a range can be undefined in an episode's last state
                return None
            except Exception as error:
                self.can_render, self.blank = False, f"This env cannot draw: {error}"
        return None
