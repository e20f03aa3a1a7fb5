"""The teacher of one env: it follows the episode and says what is allowed."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gymnasium import spaces

from maskteach.envs.observations import RAW_OBS
from maskteach.errors import LessonError, MaskError
from maskteach.lesson.formats import check_bins
from maskteach.lesson.schema import Lesson
from maskteach.masks import provenance
from maskteach.masks.actions import DEFAULT_BINS, ActionCodec
from maskteach.masks.layout import Array, Layout, Link, reversed_bits
from maskteach.masks.survey import Env
from maskteach.teaching.compiler.compiled import CompiledLesson, bind
from maskteach.teaching.explaining import Explaining
from maskteach.teaching.lesson_masker import LessonMasker
from maskteach.teaching.masker import OWN_MASK, Allowance, Info, Masker, RangeReading, Tally
from maskteach.teaching.orders import Given, Orders, read_orders
from maskteach.teaching.python_masker import PythonMasker
from maskteach.teaching.types import LessonLike, Teaching, as_lesson, declared, marks_of, split


def codec_for(lesson: Teaching, space: spaces.Space[Any], bins: int) -> ActionCodec:
    """Adds a selector if the lesson names one first, before the env's own dimensions."""
    keys = declared(lesson)
    names = [action.name for action in keys.actions]
    codec = ActionCodec(space, bins, names=names)
    if len(names) == len(codec.sizes) + 1 and keys.selector == names[0]:
        return ActionCodec(space, bins, max(keys.phase_choices().values()) + 1, names[1:])
    return codec


def _sides(lesson: Lesson) -> tuple[object, ...]:
    return lesson.mirror, lesson.roles, lesson.actions


class Teacher(Explaining):
    """Runs a lesson, or a Python teacher, for one env.

    `teach` and `ActionMaskCallback` make these. Masks and actions are the policy's: choices count
    from 0 and, with `mirror`, the two sides trade places while the roles are swapped.

    Args:
        lesson: A shipped name, a path, a dict, a Lesson or a Python teacher; or a list of one lesson and
            Python teachers, whose masks all hold. None allows everything.
        action_space: The env's own.
        mirror: Swap the two sides' actions with the roles.
        bins: The number of choices for each dimension of a Box action space.
        training: Whether the lesson may pay bonuses, charge for straying from advice and end episodes.
        links: The (earlier, later) pairs of dependent dimensions; by default the lesson's.
        decision_seconds: How long one decision lasts, for a lesson that reads `seconds`.

    >>> import gymnasium as gym, maskteach, walker_env
    >>> env = maskteach.teach(gym.make("maskteach/Walker-v0"), "walker")
    >>> _ = env.reset(seed=0)
    >>> env.teacher.phase, env.teacher.roles["swinging"]
    ('lift_leg', 'right')
    """

    envs: Sequence[Env] = ()
    """The env that it teaches, if that is at hand, and then those that the same lesson teaches beside it."""
    is_exact = False
    """Whether its choices may lie between bins."""
    was_asked = False
    """Whether the mask of this step has been handed out."""

    def __init__(
        self,
        lesson: LessonLike,
        action_space: spaces.Space[Any],
        *,
        mirror: bool = False,
        bins: int = DEFAULT_BINS,
        training: bool = True,
        links: Sequence[Link] = (),
        decision_seconds: float | None = None,
    ) -> None:
        self.decision_seconds, self.orders = decision_seconds, Orders()
        lesson, self._code_beside = split(lesson)
        self.mirror, self.training = mirror, training
        self.codec, self._bins = codec_for(lesson, action_space, bins), bins
        self.tally: Tally = Counter()
        self._warned = False
        self.lesson: Teaching = lesson
        self.compiled = self._bind(lesson)
        self.layout = Layout(self.codec.sizes, tuple(links) or (self.compiled.links if self.compiled else ()))
        self.masker = self._masker(lesson, self.compiled)
        self._env_codec = self.codec.without_selector()
        self.beside = self._maskers_beside()
        self._own: Sequence[int] = self.layout.everything
        self._bits = 0
        self._seen: tuple[Any, Info] | None = None

    def _bind(self, lesson: Teaching) -> CompiledLesson | None:
        if self.mirror and not declared(lesson).mirror:
            raise LessonError(
                "mirror=True needs a lesson with `roles` and `mirror`; add them, or do not mirror"
            )
        if not isinstance(lesson, Lesson):
            return None
        if codec_for(lesson, self.codec.env_space, self._bins).order != self.codec.order:
            raise lesson.error(
                ("actions",), "the policy has the keys of the env's Dict in another order; list them in that"
            )
        check_bins(lesson, self.codec.sizes, self.is_exact)
        return bind(lesson, self.codec.sizes, self.codec.starts, self.mirror)

    def _masker(self, lesson: Teaching, compiled: CompiledLesson | None) -> Masker:
        if compiled is not None:
            return LessonMasker(
                compiled, self.layout, self.tally, self.training, self.orders, self.decision_seconds
            )
        if lesson is None or isinstance(lesson, Lesson):
            return Masker(self.layout, self.tally)
        return PythonMasker(lesson, self.codec, self.tally, self.envs)

    def _maskers_beside(self) -> list[PythonMasker]:
        """They speak of the env's own dimensions, never mirrored."""
        return [PythonMasker(code, self._env_codec, Counter(), self.envs) for code in self._code_beside]

    @property
    def reads_env(self) -> bool:
        return self.masker.reads_env or (bool(self.beside) and any(each.reads_env for each in self.beside))

    @property
    def memory(self) -> dict[str, float]:
        """The values of the lesson's memory and orders, and of each `last` that it reads."""
        return self.masker.recalled()

    @property
    def roles(self) -> dict[str, str]:
        """The side that each role stands for now. Several are joined by commas."""
        return self.masker.roles()

    @property
    def mask(self) -> Array:
        """One flag per choice, dimension after dimension."""
        provenance.latest = partial(marks_of, self.lesson)
        flags: Array = self.layout.to_array([self.bits()])[0]
        return flags

    def order(self, /, **values: Any) -> None:
        """Sets orders, which hold until they are set again. From then on none is drawn, and the rest are at rest.

        Args:
            values: For each order, a number or the name of a choice; or a list of them, to follow in turn.
        """
        self.hold((self.orders.given or {}) | read_orders(declared(self.lesson).orders, values))

    def hold(self, given: Given | None) -> None:
        """Replaces the orders that have been set. With None they are drawn again."""
        self.orders.given = given
        if self._seen is not None:
            self.masker.take_orders()
            self._bits = 0

    def reset(self, obs: Any, info: Info) -> None:
        """Starts an episode at its first observation."""
        self._seen = info.get(RAW_OBS, obs), info
        self._bits, self._own, self.was_asked = 0, self.layout.everything, False
        self.masker.reset(*self._seen)
        for each in self.beside:
            each.reset(*self._seen)

    def step(self, action: Sequence[int], obs: Any, info: Info) -> tuple[float, bool]:
        """Takes in one step: the choices made and what followed. Returns the bonus, and whether to end."""
        if not self._bits:
            self.bits()
        self._seen = obs, info = info.get(RAW_OBS, obs), info
        self._bits, self.was_asked = 0, False
        for each in self.beside:
            each.step(self.routed(action)[self.codec.added :], obs, info)
        return self.masker.step(action, obs, info)

    def restrict(self, own: Sequence[int] | None) -> None:
        """Sets the bits that the env's own mask allows at this step."""
        if own is not None:
            own = tuple(self.routed_bits([*self.layout.everything[: self.codec.added], *own]))
            if own != self._own:
                self._own, self._bits = own, 0

    def bits(self) -> int:
        if not self._bits:
            if self._seen is None:
                raise MaskError("there is no mask before the first observation; call reset() first")
            self._bits = self._mask_by(self.masker)
        return self._bits

    def _mask_by(self, masker: Masker) -> int:
        return masker.mask(self._limits())

    def _limits(self) -> Sequence[int]:
        """The bits that the env's own mask and the Python teachers beside the lesson leave."""
        if not self.beside:
            return self._own
        added, own = self.codec.added, self.routed_bits(self._own)
        allowed = own[added:]
        for each in self.beside:
            allowed = each.narrowed(allowed)
        return self.routed_bits([*own[:added], *allowed])

    def allows(self, action: Sequence[int]) -> bool:
        return self.layout.allows(self.bits(), action)

    def route(self, action: Sequence[int], strict: bool = False) -> Sequence[int]:
        """Checks the policy's choices against the mask, and puts them in the env's order. With `strict`, it raises."""
        if not self.allows(action):
            self._object(action, strict)
        return self.routed(action)

    def routed(self, choices: Sequence[Any]) -> Sequence[Any]:
        """The policy's choices in the env's order, or the other way round."""
        return self.compiled.in_env_order(choices) if self.compiled and self.is_mirrored else choices

    def routed_bits(self, bits: Sequence[int]) -> Sequence[int]:
        """The same for what each dimension allows."""
        return self._mirrored(bits, reversed_bits)

    def _mirrored(self, items: Sequence[Any], flip: Callable[[Any, int], Any]) -> Sequence[Any]:
        if self.compiled is None or not self.is_mirrored:
            return items
        routed = [items[twin] for twin in self.compiled.twins]
        for dimension in self.compiled.flips:
            routed[dimension] = flip(routed[dimension], self.layout.sizes[dimension])
        return routed

    def _object(self, action: Sequence[int], strict: bool) -> None:
        self.tally["violation",] += 1
        if self._warned and not strict:
            return
        fix = (
            "The policy was given the mask. Huge logits beat that of sb3-contrib's own policies: normalise "
            "the observations, or use maskteach.TaughtPolicy"
            if self.was_asked
            else "Call model.predict(obs, action_masks=env.action_masks()), or for a VecEnv, pass sb3-contrib's "
            "get_action_masks(env). Train with MaskablePPO, and evaluate with sb3-contrib's or maskteach's tools. "
            'For any other learner, or for random actions, teach(..., on_forbidden="replace")'
        )
        message = f"the mask was ignored: {self.explain(action)}. {fix}"
        if strict:
            raise MaskError(message)
        self._warned = True
        warnings.warn(message, stacklevel=4)

    def prepare(self, lesson: Teaching) -> tuple[Teaching, CompiledLesson | None, Masker]:
        """Tries a new lesson on the present state, and changes nothing until `commit`."""
        compiled = self._bind(lesson)
        if (
            self.mirror
            and compiled
            and self.compiled
            and _sides(compiled.lesson) != _sides(self.compiled.lesson)
        ):
            raise compiled.lesson.error(
                ("mirror",), "a mirrored model depends on mirror, roles and actions; keep them"
            )
        if compiled and not set(compiled.links) <= set(self.layout.links):
            raise compiled.lesson.error(
                ("rules",), "a new dependence (`given`) changes the mask's shape; start a new run"
            )
        if compiled is None and self.layout.links:
            raise LessonError("a lesson with dependent masks (`given`) can only be replaced by a lesson")
        masker = self._masker(lesson, compiled)
        if self._seen is not None:
            masker.take_over(self.masker, *self._seen)
            self._mask_by(masker)
        return lesson, compiled, masker

    def commit(self, prepared: tuple[Teaching, CompiledLesson | None, Masker]) -> None:
        self.lesson, self.compiled, self.masker = prepared
        self._bits = 0

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson in mid-episode. If the new one is refused, the old one stays.

        Args:
            lesson: A shipped name, a path, a dict, a Lesson or a Python teacher.
        """
        self.commit(self.prepare(as_lesson(lesson)))

    def go_to(self, phase: str) -> None:
        """Moves to a phase now, whatever the transitions say.

        Args:
            phase: Its name.
        """
        self.masker.go_to(phase)
        self._bits = 0

    def ranges(self) -> list[RangeReading]:
        """Each joint's angle against the range that holds now."""
        return [reading for reading in self.masker.ranges() if reading.kind == "angles"]

    def action_names(self) -> list[str]:
        """The action that each dimension of the mask drives now."""
        if self.compiled is None:
            return [f"dimension {index}" for index in range(len(self.layout.sizes))]
        return list(
            self._mirrored([action.name for action in self.compiled.lesson.actions], lambda name, _: name)
        )

    @property
    def has_rules(self) -> bool:
        """Whether a lesson or a Python teacher can forbid anything."""
        return bool(self.beside) or (self.compiled.has_rules if self.compiled else self.lesson is not None)

    def rule_bits(self, choices: Sequence[Any]) -> Sequence[int]:
        """What the rules allow each of the env's dimensions beside these choices, whatever the advice."""
        allowed, whole = list(self.layout.everything), [round(choice) for choice in choices]
        for dimension, choice in enumerate(whole):
            for allowance in self.allowances(dimension, whole):
                if allowance.bits >> choice & 1 or self.is_exact:  # else it has been skipped
                    allowed[dimension] &= allowance.bits
        for parent, _ in self.layout.links:
            allowed[parent] = 1 << whole[parent]
        return self.routed_bits(allowed)[self.codec.added :]

    def allowances(self, dimension: int, earlier: Sequence[int] = ()) -> list[Allowance]:
        """What each thing that can forbid allows a dimension now."""
        self.bits()
        added = self.layout.everything[: self.codec.added]
        beside = [
            Allowance(each.name, self.routed_bits([*added, *each.allowed])[dimension]) for each in self.beside
        ]
        return [
            Allowance(OWN_MASK, self._own[dimension]),
            *beside,
            *self.masker.allowances(dimension, earlier),
        ]
