"""A teacher written in Python: a function, or an object such as a `transitions` model."""

import copy
import inspect
from collections.abc import Sequence
from enum import Enum
from typing import Any

from maskteach.errors import LessonError, MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.forms import read_mask
from maskteach.masks.layout import Layout, choices_in
from maskteach.teaching.masker import OWN_MASK, Info, Masker, Tally, Verdict
from maskteach.teaching.types import PythonTeacher

CONTRACT = (
    "give a lesson's name or path, a Lesson, a function (obs, info) -> mask, "
    "or an object with a method action_mask(obs, info)"
)


class PythonMasker(Masker):
    """Each env gets its own object: a new one from a class, else a deep copy.

    A shallow copy of a `transitions` model would move the original. An object without
    `reset(obs, info)` is made anew for each episode.
    """

    def __init__(self, code: PythonTeacher, codec: ActionCodec, tally: Tally) -> None:
        super().__init__(Layout(codec.sizes), tally)
        if not (hasattr(code, "action_mask") or (callable(code) and not inspect.isclass(code))):
            raise LessonError(f"{code!r:.80} is no teacher; {CONTRACT}")
        self.code: Any = code
        self.codec = codec
        self.name = f"the teacher {getattr(code, '__name__', type(code).__name__)}"
        self._allowed: list[int] = []
        self._seen: tuple[Any, Info] | None = None
        self._make()

    def _make(self) -> None:
        try:
            self.model: Any = self.code() if inspect.isclass(self.code) else copy.deepcopy(self.code)
        except TypeError as cause:
            raise LessonError(f"{self.name} cannot be made for each env ({cause}); pass a class") from cause
        model: Any = self.model
        self._ask = getattr(model, "action_mask", None) or model
        self._observe = getattr(self.model, "observe", None)
        reset = getattr(self.model, "reset", None)
        for method, wanted in (
            (self._ask, "obs, info"),
            (self._observe, "action, obs, info"),
            (reset, "obs, info"),
        ):
            try:
                if method is not None:
                    inspect.signature(method).bind(*wanted.split())
            except TypeError:
                raise LessonError(f"{self.name}: {method!r:.80} must take ({wanted})") from None

    def _saw(self, obs: Any, info: Info) -> None:
        self._seen = obs, info
        self._note_phase()

    def _note_phase(self) -> None:
        state = getattr(self.model, "state", "")
        phase = state.name if isinstance(state, Enum) else state if isinstance(state, str) else ""
        if self.phase and phase != self.phase:
            self.tally["transition", self.phase, phase] += 1
        self.phase = phase

    def reset(self, obs: Any, info: Info) -> None:
        if hasattr(self.model, "reset"):
            self.model.reset(obs, info)
        else:
            self._make()
        self.phase = ""
        self._saw(obs, info)

    def step(self, action: Sequence[int], obs: Any, info: Info) -> tuple[float, bool]:
        self.tally["phase", self.phase] += 1
        if self._observe is not None:
            self._observe(self.codec.decode_one(action), obs, info)
        self._saw(obs, info)
        return 0.0, False

    def mask(self, own: Sequence[int]) -> int:
        if self._seen is not None:  # asked once a step, since asking may move its machine
            self._allowed = read_mask(self._ask(*self._seen), self.layout.sizes, self.name)
            self._seen = None
            self._note_phase()
        allowed = [mine & its for mine, its in zip(self._allowed, own, strict=True)]
        if not all(allowed):
            dimension = allowed.index(0)
            raise MaskError(
                f"the mask of dimension {dimension} is empty{self.phase and ' in phase ' + self.phase}: "
                f"{self.name} allows {choices_in(self._allowed[dimension])}; "
                f"{OWN_MASK} allows {choices_in(own[dimension])}"
            )
        return self.layout.pack(allowed)

    def verdicts(self, dimension: int, earlier: Sequence[int]) -> list[Verdict]:
        return [Verdict(self.name, self._allowed[dimension])]
