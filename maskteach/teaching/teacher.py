"""The teacher of one env: it follows the episode and says what is allowed."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.envs.pixels import RAW_OBS
from maskteach.errors import LessonError, MaskError
from maskteach.lesson.files import load_lesson
from maskteach.lesson.schema import Lesson
from maskteach.masks.actions import DEFAULT_BINS, ActionCodec
from maskteach.masks.layout import Array, Layout, Link, choices_in
from maskteach.teaching.code_script import CodeScript
from maskteach.teaching.lesson_script import LessonScript
from maskteach.teaching.program import Program, bind
from maskteach.teaching.script import OWN_MASK, Info, RangeReading, Script, Tally, Verdict


def as_lesson(lesson: Any) -> Any:
    """A Lesson for a name or a path. A Python teacher, or None, stays as it is."""
    return load_lesson(lesson) if isinstance(lesson, str | os.PathLike) else lesson


def codec_for(lesson: Any, space: spaces.Space[Any], bins: int) -> ActionCodec:
    """Adds a selector if the lesson names one first, before the env's own dimensions."""
    codec = ActionCodec(space, bins)
    if (
        isinstance(lesson, Lesson)
        and lesson.selector == lesson.actions[0].name
        and len(lesson.actions) == len(codec.sizes) + 1
    ):
        return ActionCodec(space, bins, selector=max(lesson.phase_choices().values()) + 1)
    return codec


class Teacher:
    """Runs a lesson, or a Python teacher, for one env.

    `teach` and `ActionMaskCallback` make these. Masks and actions are the policy's: choices count
    from 0 and, with `mirror`, the two sides trade places while the roles are swapped.

    >>> import gymnasium as gym, maskteach, walker_env
    >>> env = maskteach.teach(gym.make("maskteach/Walker-v0"), "walker")
    >>> _ = env.reset(seed=0)
    >>> env.teacher.phase, env.teacher.roles["swinging"]
    ('lift_leg', 'right')
    """

    def __init__(
        self,
        lesson: Any,
        action_space: spaces.Space[Any],
        *,
        mirror: bool = False,
        bins: int = DEFAULT_BINS,
        training: bool = True,
        links: Sequence[Link] = (),
    ) -> None:
        lesson = as_lesson(lesson)
        self.mirror, self.training = mirror, training
        self.codec = codec_for(lesson, action_space, bins)
        self.tally: Tally = Counter()
        self.strict = False
        self._warned = False
        self.lesson: Any = lesson
        self.program = self._bind(lesson)
        self.layout = Layout(self.codec.sizes, tuple(links) or (self.program.links if self.program else ()))
        self.script = self._script(lesson, self.program)
        self._own: Sequence[int] = self.layout.everything
        self._bits = 0
        self._seen: tuple[Any, Info] | None = None

    def _bind(self, lesson: Any) -> Program | None:
        if self.mirror and getattr(lesson, "mirror", None) is None:
            raise LessonError(
                "mirror=True needs a lesson with `roles` and `mirror`; add them, or do not mirror"
            )
        if not isinstance(lesson, Lesson):
            return None
        return bind(lesson, self.codec.sizes, self.codec.starts, self.mirror)

    def _script(self, lesson: Any, program: Program | None) -> Script:
        if program is not None:
            return LessonScript(program, self.layout, self.tally, self.training)
        return (
            Script(self.layout, self.tally) if lesson is None else CodeScript(lesson, self.codec, self.tally)
        )

    @property
    def phase(self) -> str:
        return self.script.phase

    @property
    def roles(self) -> dict[str, str]:
        """The side that each role stands for now."""
        return dict(self.program.names[self.script.swapped].roles) if self.program else {}

    @property
    def mask(self) -> Array:
        """One flag per choice, dimension after dimension."""
        flags: Array = self.layout.to_array([self.bits()])[0]
        return flags

    @property
    def is_mirrored(self) -> bool:
        return self.mirror and self.script.swapped

    def reset(self, obs: Any, info: Info) -> None:
        """Starts an episode at its first observation."""
        self._seen = info.get(RAW_OBS, obs), info
        self._bits, self._own = 0, self.layout.everything
        self.script.reset(*self._seen)

    def step(self, action: Sequence[int], obs: Any, info: Info) -> tuple[float, bool]:
        """Takes in one step: the choices made and what followed. Returns the bonus, and whether to end."""
        if not self._bits:
            self.bits()
        self._seen = obs, info = info.get(RAW_OBS, obs), info
        self._bits = 0
        return self.script.step(action, obs, info)

    def restrict(self, own: Sequence[int] | None) -> None:
        """Sets the bits that the env's own mask allows at this step."""
        if own is not None:
            self._own = (*self.layout.everything[: self.codec.added], *self._routed(own, self.codec.added))
            self._bits = 0

    def bits(self) -> int:
        if not self._bits:
            if self._seen is None:
                raise MaskError("there is no mask before the first observation; call reset() first")
            self._bits = self.script.mask(self._own)
        return self._bits

    def route(self, action: Sequence[int]) -> Sequence[int]:
        """Checks the policy's choices against the mask, and puts them in the env's order."""
        if not self.layout.allows(self._bits or self.bits(), action):
            self._object(action)
        return self._routed(action)

    def _routed(self, items: Sequence[Any], skip: int = 0) -> Sequence[Any]:
        if self.program is None or not (self.mirror and self.script.swapped):
            return items
        return [items[twin - skip] for twin in self.program.twins[skip:]]

    def _object(self, action: Sequence[int]) -> None:
        self.tally["violation",] += 1
        if self._warned and not self.strict:
            return
        message = (
            f"the mask was ignored: {self.explain(action)}. Train with MaskablePPO, pass action_masks to "
            "predict(), and evaluate with sb3-contrib's or maskteach's tools"
        )
        if self.strict:
            raise MaskError(message)
        self._warned = True
        warnings.warn(message, stacklevel=4)

    def prepare(self, lesson: Any) -> tuple[Any, Program | None, Script]:
        """Tries a new lesson on the present state, and changes nothing until `commit`."""
        program = self._bind(lesson)
        old = self.lesson
        if self.mirror and (lesson.mirror, lesson.roles, lesson.actions) != (
            old.mirror,
            old.roles,
            old.actions,
        ):
            raise lesson.error(
                ("mirror",), "a mirrored model depends on mirror, roles and actions; keep them"
            )
        if program and not set(program.links) <= set(self.layout.links):
            raise lesson.error(
                ("rules",), "a new dependence (`given`) changes the mask's shape; start a new run"
            )
        if program is None and self.layout.links:
            raise LessonError("a lesson with dependent masks (`given`) can only be replaced by a lesson")
        script = self._script(lesson, program)
        if self._seen is not None:
            script.reset(*self._seen)
            if isinstance(script, LessonScript) and isinstance(self.script, LessonScript):
                script.take_over(self.script)
            script.mask(self._own)
        return lesson, program, script

    def commit(self, prepared: tuple[Any, Program | None, Script]) -> None:
        self.lesson, self.program, self.script = prepared
        self._bits = 0

    def set_lesson(self, lesson: Any) -> None:
        """Replaces the lesson in mid-episode. If the new one is refused, the old one stays."""
        self.commit(self.prepare(as_lesson(lesson)))

    def go_to(self, phase: str) -> None:
        """Moves to a phase now, whatever the transitions say."""
        if not isinstance(self.script, LessonScript):
            raise LessonError("only a lesson has phases to go to")
        self.script.go_to(phase)
        self._bits = 0

    def ranges(self) -> list[RangeReading]:
        """Each joint's angle against the range that holds now."""
        return [reading for reading in self.script.ranges() if reading.kind == "angles"]

    def action_names(self) -> list[str]:
        """The action that each dimension of the mask drives now."""
        if self.program is None:
            return [f"dimension {index}" for index in range(len(self.layout.sizes))]
        return list(self._routed([action.name for action in self.lesson.actions]))

    def choice_name(self, dimension: int, choice: int) -> str:
        known = (
            self.program.names[0].choice_names(dimension, self.layout.sizes[dimension])
            if self.program
            else {}
        )
        return "/".join(name for name, index in known.items() if index == choice) or str(choice)

    def forbidders(self, dimension: int, choice: int, earlier: Sequence[int] = ()) -> list[str]:
        """The rules that forbid a choice now, given the choices of earlier dimensions."""
        if not 0 <= choice < self.layout.sizes[dimension]:
            return [f"the action space, which runs from 0 to {self.layout.sizes[dimension] - 1}"]
        if self.layout.options(self.bits(), dimension, earlier) >> choice & 1:
            return []
        verdicts = [Verdict(OWN_MASK, self._own[dimension]), *self.script.verdicts(dimension, earlier)]
        labels = [label for label, bits, _ in verdicts if not bits >> choice & 1]
        labels = labels or [each.label for each in self.script.advice(dimension, earlier)]
        return labels or ["the rules that depend on it, which would leave a later action no choice"]

    def explain(self, action: Any = None) -> str:
        """Which rule forbids an action now; with no action, why each forbidden choice is."""
        names = self.action_names()
        place = f"in phase {self.phase}, " if self.phase else ""
        if action is not None:
            choices = np.asarray(action, dtype=int).ravel().tolist()
            if len(choices) != len(names):
                raise MaskError(f"an action has {len(names)} choice(s), not {len(choices)}")
            for dimension, choice in enumerate(choices):
                if labels := self.forbidders(dimension, choice, choices[:dimension]):
                    chosen = f"{names[dimension]} = {self.choice_name(dimension, choice)}"
                    return f"{place}{chosen} is forbidden by {' and '.join(labels)}"
            return f"{place}{choices} is allowed"
        lines = [f"phase {self.phase}"] if self.phase else []
        for dimension, name in enumerate(names):
            allowed = choices_in(self.layout.options(self.bits(), dimension))
            lines.append(f"{name}: allowed {', '.join(self.choice_name(dimension, c) for c in allowed)}")
            reasons: dict[str, list[str]] = {}
            for choice in range(self.layout.sizes[dimension]):
                for label in self.forbidders(dimension, choice):
                    reasons.setdefault(label, []).append(self.choice_name(dimension, choice))
            lines += [f"  {label} forbids {', '.join(choices)}" for label, choices in reasons.items()]
        return "\n".join(lines)
