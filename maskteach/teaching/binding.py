"""Compiling whatever teaches, be it a lesson, Python code or nothing, for an env and a policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.envs.protocols import command_dimensions
from maskteach.errors import LessonError, MaskError
from maskteach.lesson.paths import Size, env_arguments
from maskteach.lesson.schema import FORMAT, Action, Lesson
from maskteach.masks.actions import ActionCodec
from maskteach.teaching.options import EnvFacts, Options, Setup
from maskteach.teaching.python_teacher import TeacherCopy
from maskteach.teaching.step.bound import BoundLesson, Setting
from maskteach.teaching.step.compiled import CompiledLesson
from maskteach.teaching.step.view import View
from maskteach.teaching.types import Teaching, declared, written


def setting_for(
    teaching: Teaching, space: spaces.Space[Any], facts: EnvFacts, options: Options, training: bool
) -> Setting:
    """It adds a selector if the lesson names one first, before the env's own dimensions."""
    lesson = declared(teaching)
    names = [action.name for action in lesson.actions]
    codec = ActionCodec(space, options.bins, names=names)
    if len(names) == len(codec.sizes) + 1 and lesson.selector == names[0]:
        codec = ActionCodec(space, options.bins, max(lesson.phase_choices().values()) + 1, names[1:])
    is_exact = (
        options.continuous and isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)
    )
    sizes = {name: Size(*size) for name, size in facts.paths["sizes"].items()} if facts.paths else {}
    return Setting(codec, options.mirror, is_exact, training, facts.decision_seconds, options.links, sizes)


def compile_for(
    teaching: Teaching,
    setting: Setting,
    space: Any,
    copies: Sequence[TeacherCopy],
    facts: EnvFacts,
    options: Options,
) -> CompiledLesson:
    """`space` is that of the observations. Without a lesson, it is one that allows everything."""
    lesson, count = written(teaching), len(setting.codec.sizes)
    if lesson is None and setting.links:
        raise LessonError("a lesson with dependent masks (`given`) can only be replaced by a lesson")
    if lesson is None:
        actions = tuple(Action.model_construct(name=f"dimension {index}") for index in range(count))
        lesson = Lesson.model_construct(format=FORMAT, actions=actions)
    bound = BoundLesson(lesson, setting)
    _check_team(bound, facts.team_size, options.continuous)
    _check_starts(bound, facts)
    if options.continuous and (lesson.features or lesson.prefer):
        raise lesson.error(
            ("features" if lesson.features else "prefer",),
            "it speaks of choices, and continuous actions have none",
        )
    if options.continuous and bound.links:
        raise lesson.error(("rules",), "a continuous action is chosen at once, so no rule can have `given`")
    idle = {at for at, values in enumerate(facts.commands, count - len(facts.commands)) if values is None}
    driven = [at for at in range(count) if (bound.has_may if at == bound.selector else at not in idle)]
    compiled = CompiledLesson(
        bound, View(space, teaching, bound, copies, options.show, options.history), driven
    )
    if options.continuous and not setup_of(teaching, bound, facts, options).ordered:
        raise MaskError(
            f"continuous actions need commands, but nothing shows the choices of {setting.codec.env_space} to be in "
            "order; use a learner for discrete actions, such as MaskablePPO or MaskableDQN"
        )
    return compiled


def _check_team(bound: BoundLesson, team_size: int, is_continuous: bool) -> None:
    lesson = bound.lesson
    if lesson.claims and (team_size == 1 or is_continuous):
        need = "choices, not continuous actions" if is_continuous else "a team that moves at once"
        raise lesson.error(("claims",), f"they need {need}; docs/agents.md says how to make one")
    ends = lesson.end is not None or any(
        step.end for phase in lesson.phases.values() for step in phase.next.values()
    )
    if (ends or bound.moves) and team_size > 1:
        raise lesson.error(
            ("end",), "a lesson cannot end the episode of one member of a team; remove `end` and `toward`"
        )


def _check_starts(bound: BoundLesson, facts: EnvFacts) -> None:
    """An env that ends its episodes elsewhere than a move needs, or starts them elsewhere, would teach another."""
    lesson, paths = bound.lesson, facts.paths
    for name, phase in lesson.phases.items():
        for signal in phase.begins if paths or bound.setting.training else ():
            if signal not in bound.setting.sizes:
                known = f"it can at {', '.join(bound.setting.sizes)}" if paths else "remove `from`"
                raise lesson.error(("phases", name, "from", signal), f"the env cannot start at this; {known}")
    wanted = env_arguments(lesson)
    if paths and wanted and bound.moves:
        is_lenient = paths["ends_at"] in (wanted["ends_at"], "never")
        if not is_lenient or {name: list(ends) for name, ends in paths["start"].items()} != wanted.get(
            "start", {}
        ):
            given = ", ".join(f"{key}={value!r}" for key, value in wanted.items())
            message = f"this move needs an env that is made with {given}; a new run gives it those"
            raise lesson.error(("phases", bound.moves[0].phases[0]), message)


def check_edit(old: CompiledLesson, new: CompiledLesson, is_continuous: bool) -> None:
    """Refuses a lesson under which a policy's observation or action would mean something else."""
    before, after = old.bound.lesson, new.bound.lesson
    is_same = (before.mirror, before.roles, before.actions) == (after.mirror, after.roles, after.actions)
    if old.bound.setting.mirror and not is_same:
        raise after.error(("mirror",), "a mirrored model depends on mirror, roles and actions; keep them")
    if old.bound.layout != new.bound.layout:
        raise after.error(("rules",), "a new dependence (`given`) changes the mask's shape; start a new run")
    if is_continuous and old.driven != new.driven:
        raise LessonError(
            "a continuous action has a value for the selector only if there is a `may`; start a new run"
        )
    if old.view.widths["view"] != new.view.widths["view"]:
        raise LessonError("the policy would be shown another number of values; keep those that it is shown")


def setup_of(teaching: Teaching, bound: BoundLesson, facts: EnvFacts, options: Options) -> Setup:
    codec, actions = bound.codec, bound.lesson.actions
    commands = codec.amounts or command_dimensions(facts.commands, codec.env_sizes)
    unordered = frozenset(
        at
        for at, each in enumerate(actions)
        if each.choices or at == bound.selector or each.name in bound.lesson.features
    )
    ordered = frozenset({at + codec.added for at in commands} | bound.ordered) - unordered
    return Setup(
        teaching, options, bound.layout, ordered, unordered, frozenset(bound.ordered), bound.has_rules
    )
