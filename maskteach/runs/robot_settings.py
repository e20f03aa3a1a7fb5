"""What a config's `env_kwargs` need for a robot: its text, and the held joints that its lesson drives."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from maskteach.errors import InputError, LessonError
from maskteach.files.fields import fold
from maskteach.lesson.loading import load_lesson, names_code
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson
from maskteach.robots import ROBOT_ID
from maskteach.robots.sources import DEFAULT, require_mujoco
from maskteach.runs.config import Config


def _kwargs(config: Config) -> dict[str, Any]:
    return {fold(key): value for key, value in config.env_kwargs.items()}


def with_drives(config: Config, lesson: Lesson) -> Config:
    if config.env != ROBOT_ID or not lesson.held:
        return config
    kwargs = {key: value for key, value in _kwargs(config).items() if key != "drives"}
    drives = {"drives": lesson.released} if lesson.released and not config.task_only else {}
    return config.changed({"env_kwargs": kwargs | drives})


def _first_lesson(config: Config) -> Lesson | None:
    """A lesson that does not load is reported where it is needed."""
    name = (config.stages[0].lesson if config.stages else None) or config.lesson
    if config.env == ROBOT_ID and name and not names_code(name):
        with suppress(LessonError), warnings.catch_warnings(action="ignore"):
            return load_lesson(name)
    return None


def fitted_to_lessons(config: Config) -> Config:
    lesson = _first_lesson(config)
    return config if lesson is None else with_drives(config, lesson)


def self_contained(config: Config, saved: Config | None = None) -> Config:
    """With the text of its robot in place of the file's name, so that it holds on any machine.

    `saved` is the config of a run that goes on. If that has the same robot, it stays as it was prepared then.
    """
    if config.env != ROBOT_ID:
        return config
    require_mujoco()
    from maskteach.robots.preparing import storable
    from maskteach.robots.sameness import is_same_robot

    kwargs = _kwargs(fitted_to_lessons(config))
    source = str(kwargs.get("robot", DEFAULT))
    kept = saved.env_kwargs.get("robot") if saved and saved.env == ROBOT_ID else None
    text = kept if kept and is_same_robot(source, str(kept)) else storable(source).text
    return config.changed({"env_kwargs": kwargs | {"robot": text}})


def check_targets(config: Config, lesson: object) -> None:
    """A `reach` that the table of servos has changed must stand in the lesson too, or its advice would aim elsewhere."""
    kwargs = _kwargs(config)
    if config.env != ROBOT_ID or not kwargs.get("servos") or not isinstance(lesson, Lesson):
        return
    from maskteach.robots.design import design_of

    design, names = (
        design_of(str(kwargs.get("robot", DEFAULT)), kwargs["servos"], kwargs.get("drives", ())),
        Names(lesson),
    )
    servos = list(zip(design.servos.values(), design.prepared_servos.values(), strict=True))
    for action, at in zip(lesson.actions[-len(design.driven) :], design.driven.tolist(), strict=False):
        entry, (servo, before) = names.joint_entry(action.name), servos[at]
        stated = lesson.joints[entry].targets if entry in lesson.joints else None
        targets = (servo.stance + np.array([-1, 1]) * servo.reach) * design.units[at]
        if stated and servo.reach != before.reach and not np.allclose(stated, targets, 0, 0.5):
            message = (
                f"the config's `reach` gives {action.name} other ones; write {targets.round(1).tolist()}"
            )
            raise lesson.error(("joints", entry, "targets"), message)


def on_own_file(config: Config, file: str, seconds: float | None) -> tuple[Config, list[str]]:
    """For playing a run in the file that its robot came from, with what had to be added to that."""
    if config.env != ROBOT_ID:
        raise InputError(f"this agent is for {config.env}, not for a robot from a file")
    require_mujoco()
    from maskteach.robots.design import design_of
    from maskteach.robots.preparing import as_written

    kwargs = _kwargs(config)
    text, notes = as_written(
        file, design_of(str(kwargs.get("robot", DEFAULT)), kwargs.pop("servos", None)).servos
    )
    return config.changed(
        {"env_kwargs": kwargs | {"robot": text} | ({"seconds": seconds} if seconds else {})}
    ), notes
