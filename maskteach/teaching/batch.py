"""The teachers of a batch of envs, under one lesson. Every adapter is a thin layer over this."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, cast
from weakref import WeakSet

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import CloudpickleWrapper

from maskteach.envs.guard import Guard, Permit, post_guards
from maskteach.envs.protocols import command_dimensions
from maskteach.errors import LessonError, MaskError
from maskteach.masks import provenance
from maskteach.masks.actions import DEFAULT_BINS, ORDERED
from maskteach.masks.layout import Array, Layout, Link, bits_of
from maskteach.masks.resizing import bounded_actions
from maskteach.masks.survey import Env
from maskteach.teaching.claims import Chooser, settle
from maskteach.teaching.compiler.compiled import CompiledLesson
from maskteach.teaching.continuous import Allowed, driven_dimensions
from maskteach.teaching.env_link import EnvFacts, EnvLink, Use
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.interval_teacher import IntervalTeacher
from maskteach.teaching.masker import Tally
from maskteach.teaching.rewards import RewardSize
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import LessonLike, PythonTeacher, Teaching, as_lesson, declared, marks_of
from maskteach.teaching.view import View, where_swapped
from maskteach.teaching.widening import Widener

OnForbidden = Literal["warn", "replace", "error"]


@dataclass(frozen=True)
class Options:
    """How a lesson is put before a policy. A trained model depends on all of these."""

    mirror: bool = False
    show: tuple[str, ...] = ()
    bins: int = DEFAULT_BINS
    links: tuple[Link, ...] = ()
    """The dependent pairs that the policy knows, where an edited lesson has fewer."""
    continuous: bool = False
    on_forbidden: OnForbidden = "error"
    beside: tuple[PythonTeacher, ...] = ()
    """Python teachers whose masks hold as well as the lesson's."""
    history: tuple[int, ...] = ()
    """For each earlier observation that the policy sees, how many decisions back it lies."""
    scales_rewards: bool = False
    """Whether the teachers do in training what `reward.scale: auto` does in a run."""


@dataclass(frozen=True)
class Setup:
    """What a callback needs to know of a taught env, which may live in another process."""

    lesson: Teaching
    options: Options
    layout: Layout
    ordered: frozenset[int]
    """The dimensions that the env or the lesson shows to be commands."""
    unordered: frozenset[int]
    commanded: frozenset[int]
    """Those for which the lesson has ranges."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker answers by pickle, which cannot send a teacher that is a lambda or was defined in __main__.
        return _unpack_setup, (CloudpickleWrapper(vars(self)),)  # type: ignore[arg-type]


def _unpack_setup(fields: Any) -> Setup:
    return Setup(**fields.fn)


class TeacherBatch:
    """One teacher for each env, and the masks, views and actions of them all as arrays."""

    def __init__(
        self,
        lesson: LessonLike,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        links: Sequence[EnvLink],
        facts: EnvFacts,
        options: Options,
        use: Use,
    ) -> None:
        lesson = as_lesson(lesson)
        self.options, self.use, self.team_size = options, use, facts.team_size
        is_box = isinstance(action_space, spaces.Box) and np.issubdtype(action_space.dtype, np.floating)
        self.is_exact = options.continuous and is_box
        self._make_teacher = partial(
            IntervalTeacher if self.is_exact else EnvTeacher,
            space=action_space,
            mirror=options.mirror,
            bins=options.bins,
            links=options.links,
            history=max(options.history, default=0),
            decision_seconds=facts.decision_seconds,
        )
        sums: dict[str, Any] = {}
        self.teachers: list[EnvTeacher] = [
            self._make_teacher(
                [lesson, *options.beside],
                link=link,
                use=use,
                reward_size=RewardSize(1, sums) if options.scales_rewards and use.training else None,
            )
            for link in links
        ]
        self.codec, self.layout = self.teachers[0].codec, self.teachers[0].layout
        self.view = View(observation_space, self.teachers[0], options.show, options.history)
        self._check_team(lesson)
        self._sizes = np.array(self.layout.sizes, np.uint64)
        self._starts = np.arange(len(links))[:, None] * self.layout.width + self.layout.offsets
        """Where each dimension of each env starts in a batch of masks, flattened."""
        self._given: tuple[list[int], Array] = [], np.empty(0)
        self._commands = command_dimensions(facts.commands, self.codec.env_sizes)
        self._commands |= set(range(len(self.codec.env_sizes) * (self.codec.values is not None)))
        first = len(self.codec.sizes) - len(facts.commands)
        self._idle = {index for index, values in enumerate(facts.commands, first) if values is None}
        # A callback or a learner that joins teachers which are made already changes these, and never the teachers.
        self.strict, self.gives_tables = options.on_forbidden == "error", use.gives_tables
        self.gives_final_masks = False
        self.is_overridden = False
        """Whether a person may give the env another action than was chosen."""
        self.watched: WeakSet[Guard] = WeakSet()
        self.widener = Widener() if use.widens else None
        self.chooser: Chooser | None = None
        """A learner's policy, for an agent whose choice another has claimed."""
        self.settled: list[tuple[Array, Array]] = []
        """The choices and masks of each step since then, once the claims were kept."""

    @classmethod
    def beside(cls, envs: Sequence[Env], lesson: LessonLike, options: Options, use: Use) -> "TeacherBatch":
        """For envs in this process."""
        first, links = envs[0], [EnvLink([env, *envs]) for env in envs]
        return cls(
            lesson, first.observation_space, bounded_actions(first), links, EnvFacts.of(first), options, use
        )

    def new_teacher(self, env: Env | None = None) -> EnvTeacher:
        """Like its own, but beside this env or none, and not for training."""
        link = EnvLink() if env is None else EnvLink([env, *self.teachers[0].envs])
        return self._make_teacher([self.lesson, *self.options.beside], link=link, use=Use())

    def _check_team(self, teaching: Teaching) -> None:
        lesson = declared(teaching)
        if lesson.claims and (self.team_size == 1 or self.options.continuous):
            need = (
                "choices, not continuous actions" if self.options.continuous else "a team that moves at once"
            )
            raise lesson.error(("claims",), f"they need {need}; docs/agents.md says how to make one")
        ends = lesson.end is not None or any(
            step.end for phase in lesson.phases.values() for step in phase.next.values()
        )
        if ends and self.team_size > 1:
            raise lesson.error(
                ("end",), "a lesson cannot end the episode of one member of a team; remove `end`"
            )

    def keep_claims(self, choices: Array) -> Array:
        """The choices of a whole VecEnv, once no two members of a team take the same."""
        if (compiled := self.teachers[0].compiled) is None or compiled.claimed is None:
            return choices
        teams = np.arange(len(choices)).reshape(-1, self.team_size).tolist()
        choices, masks = settle(self.teachers, teams, choices, self.chooser or self._choose_blindly)
        self.settled += [(choices, masks)] if self.chooser else []
        return choices

    def _choose_blindly(self, _: list[int], masks: Array) -> Array:
        warnings.warn(
            "an agent's choice was claimed by another, so it made an allowed one at random; ActionMaskCallback in "
            "training, and agent.team() for a run, let the policy choose again",
            stacklevel=2,
        )
        rng = np.random.default_rng(np.random.randint(2**31))
        return np.array([self.layout.sample(bits_of(mask), rng) for mask in masks])

    def seed(self, seed: int) -> None:
        """Fixes the orders that are drawn from now on."""
        for index, teacher in enumerate(self.teachers):
            teacher.orders.seed(seed + index)

    def order(self, values: Mapping[str, Any]) -> None:
        for teacher in self.teachers:
            teacher.order(**values)

    @cached_property
    def driven(self) -> list[int]:
        """The dimensions that a continuous action has a value for."""
        driven = driven_dimensions(len(self.layout.sizes), self.teachers[0].compiled, self._idle)
        if not self.setup().ordered:
            raise MaskError(
                f"continuous actions need commands, but nothing shows the choices of {self.codec.env_space} to be in "
                "order; use a learner for discrete actions, such as MaskablePPO or MaskableDQN"
            )
        return driven

    @property
    def action_space(self) -> spaces.Space[Any]:
        """The policy's. It tells a TaughtPolicy which dimensions are ordered."""
        if self.options.continuous:
            return spaces.Box(-1, 1, (len(self.driven),), np.float32)
        space = copy(self.codec.space)
        setattr(space, ORDERED, sorted(self.setup().ordered))
        return space

    @property
    def lesson(self) -> Teaching:
        return self.teachers[0].lesson

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson for every env, or if any refuses it, for none."""
        lesson = as_lesson(lesson)
        self.view.check(lesson)
        self._check_team(lesson)
        prepared = [teacher.prepare(lesson) for teacher in self.teachers]
        compiled, count = prepared[0][1], len(self.layout.sizes)
        if self.options.continuous and driven_dimensions(count, compiled, self._idle) != self.driven:
            raise LessonError(
                "a continuous action has a value for the selector only if there is a `may`; start a new run"
            )
        for teacher, change in zip(self.teachers, prepared, strict=True):
            teacher.commit(change)
        self.view.follow(lesson)

    def mask_sources(self) -> list[str]:
        """Where the env's own masks were found."""
        return self.teachers[0].own_mask.sources

    def after_step(self, ended: Sequence[EnvTeacher]) -> None:
        """Widens the lesson, if nobody else does."""
        if (
            self.widener
            and (lesson := self.widener.follow(self.lesson, self.teachers, ended)) is not self.lesson
        ):
            self.set_lesson(lesson)

    def masks(self, teachers: Sequence[EnvTeacher] | None = None) -> Array:
        if self.layout.links and not self.gives_tables:
            raise MaskError(
                "this lesson has dependent masks (`given`), which only maskteach.TaughtPolicy can honour: train "
                "it with ActionMaskCallback, and to predict with it, call teach(..., dependent=True)"
            )
        bits = [teacher.hand_out() for teacher in teachers or self.teachers]
        provenance.latest = partial(marks_of, self.lesson)
        self._given = bits, self.layout.to_array(bits)
        return self._given[1].copy()

    def allowed(self, teachers: Sequence[EnvTeacher] | None = None) -> Allowed:
        """For continuous actions."""
        masks, count = self.masks(teachers), len(self.layout.sizes)
        if self.is_exact:
            ends = np.array([teacher.intervals() for teacher in teachers or self.teachers])
        else:
            places = np.arange(self.layout.width)
            first = np.minimum.reduceat(np.where(masks, places, places.size), self.layout.offsets, 1)
            last = np.maximum.reduceat(masks * places, self.layout.offsets, 1)
            halves = np.maximum(np.array(self.layout.sizes) - 1, 1) / 2
            ends = np.stack([(each - self.layout.offsets - halves) / halves for each in (first, last)], 2)
        exact = slice(self.codec.added if self.is_exact else count, count)
        return Allowed(ends, masks, self.layout, self.driven, exact)

    def take_actions(self, actions: Any) -> tuple[Array, list[dict[str, Any]]]:
        """The choices for a learner's actions, and under `on_forbidden="replace"`, what to add to each info."""
        if self.options.continuous:
            return self.allowed().choices(actions), []
        choices = self.choices(actions, len(self.teachers))
        if self.options.on_forbidden != "replace":
            return choices, []
        asked, choices, reports = choices, choices.copy(), []
        for index, teacher in enumerate(self.teachers):
            report: dict[str, Any] = {"action_replaced": False}
            if not self.layout.allows(bits := teacher.hand_out(), row := asked[index].tolist()):
                choices[index] = self.layout.nearest(bits, row)
                teacher.tally["replaced",] += 1
                pair = (
                    each[index].reshape(self.codec.space.shape or ()).copy()[()] for each in (asked, choices)
                )
                report = dict(
                    zip(
                        ("action_replaced", "forbidden_action", "executed_action"), (True, *pair), strict=True
                    )
                )
            reports.append(report)
        return choices, reports

    def env_actions(self, choices: Array, teachers: Sequence[Teacher] | None = None) -> Array:
        """The envs' actions for the policy's choices, each checked against its mask."""
        teachers = teachers or self.teachers
        actions = self._decoded(choices, teachers)
        for index, teacher in enumerate(teachers):
            if isinstance(teacher, EnvTeacher) and teacher.guards.here:
                permit = self.permit(teacher, choices[index], actions[index])
                for guard in teacher.guards.here:
                    guard.permit = permit if guard.is_armed else None
        for guard in self.watched:
            guard.permit = self.permit(self.teachers[0], choices[0], actions[0])
        return actions

    def watch(self, env: Env) -> None:
        """For a loaded agent, whose user may step an env that it has made without handing it back."""
        self.watched.update(post_guards(env))

    def permit(
        self, teacher: EnvTeacher, choices: Array, action: Any, is_sent: bool = False
    ) -> Permit | None:
        """What the guards in a teacher's env go by at this step. One that is sent to a worker holds no teacher."""
        if teacher.is_absent or not teacher.has_rules:
            return None
        bits = partial(teacher.rule_bits, choices.tolist())
        return Permit(
            action,
            self.teachers[0].env_codec,
            partial(list, bits()) if is_sent else bits,
            not self.is_overridden,
        )

    def _decoded(self, choices: Array, teachers: Sequence[Teacher]) -> Array:
        if self.is_exact:
            exact = zip(cast(Sequence[IntervalTeacher], teachers), choices.tolist(), strict=True)
            return np.array([teacher.env_action(row, self.strict) for teacher, row in exact])
        if not self._all_allowed(choices, teachers):
            rows = zip(teachers, choices.tolist(), strict=True)
            choices = np.array([teacher.route(row, self.strict) for teacher, row in rows])
        elif self.options.mirror and (compiled := teachers[0].compiled):
            twinned = choices.take(compiled.twins, axis=1)
            if flips := compiled.flips:
                twinned[:, flips] = np.array(self.layout.sizes)[flips] - 1 - twinned[:, flips]
            choices = where_swapped(teachers, twinned, choices)
        return self.codec.decode(choices)

    def _all_allowed(self, choices: Array, teachers: Sequence[Teacher]) -> bool:
        """A check of the whole batch, against the masks given last. False leaves it to each teacher."""
        bits, masks = self._given
        if self.layout.links or bits != [teacher.bits() for teacher in teachers]:
            return False
        if np.count_nonzero(choices.view(np.uint64) >= self._sizes):  # a negative choice becomes a huge one
            return False
        return bool(np.count_nonzero(masks.take(choices + self._starts[: len(masks)])) == choices.size)

    def choices(self, actions: Any, count: int) -> Array:
        array = np.asarray(actions)
        if array.dtype.kind == "f" and not self.is_exact and (array != array.round()).any():
            raise MaskError(f"the action {array} is not in {self.codec.space}; give the numbers of choices")
        array = array.astype(float if self.is_exact else np.int64, copy=False)
        if array.size != count * len(self.layout.sizes):
            raise MaskError(
                f"an action of shape {array.shape} does not fit the action space {self.codec.space}"
            )
        return array.reshape(count, -1)

    def setup(self) -> Setup:
        return self._setup(self.lesson, self.teachers[0].compiled)

    def setup_under(self, lesson: Teaching) -> Setup:
        """As things would stand under another lesson. Nothing changes."""
        return self._setup(*self.teachers[0].prepare(lesson)[:2])

    def _setup(self, lesson: Teaching, compiled: CompiledLesson | None) -> Setup:
        ordered, unordered = {index + self.codec.added for index in self._commands}, set()
        if compiled is not None:
            ordered |= compiled.ordered()
            named = enumerate(compiled.lesson.actions)
            unordered = {index for index, action in named if action.choices or index == compiled.selector}
        needed = frozenset(compiled.ordered() if compiled else ())
        return Setup(
            lesson, self.options, self.layout, frozenset(ordered - unordered), frozenset(unordered), needed
        )

    def supervise(self, strict: bool) -> None:
        """With `strict`, a forbidden action is an error, not a warning. The supervisor widens the lesson."""
        self.widener, self.gives_tables = None, self.gives_tables or strict
        self.strict = strict or self.options.on_forbidden == "error"

    def give_final_masks(self) -> None:
        self.gives_final_masks = True

    def take_tally(self) -> Tally:
        total: Tally = Counter()
        for teacher in self.teachers:
            total.update(teacher.tally)
            teacher.tally.clear()
        return total
