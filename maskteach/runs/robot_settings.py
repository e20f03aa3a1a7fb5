"""What a config's `env_kwargs` need for a robot: its text, and what its lesson says of held joints, falls and starts."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from maskteach.errors import InputError, LessonError
from maskteach.files.fields import fold
from maskteach.lesson.loading import load_lesson, names_code
from maskteach.lesson.names import Names
from maskteach.lesson.paths import env_arguments
from maskteach.lesson.schema import Lesson
from maskteach.robots import ROBOT_ID
from maskteach.robots.sources import DEFAULT, require_mujoco
from maskteach.runs.arguments import fitted
from maskteach.runs.config import Config


def _kwargs(config: Config) -> dict[str, Any]:
    return {fold(key): value for key, value in config.env_kwargs.items()}


def fitted_to(config: Config, lesson: Lesson) -> Config:
    """With the robot's arguments that follow from the lesson. An `ends_at` that is given stays, if it suits."""
    if config.env != ROBOT_ID or not (lesson.held or lesson.has_path):
        return config
    kwargs, needed = _kwargs(config), env_arguments(lesson)
    if lesson.held:
        kwargs.pop("drives", None)
        kwargs |= {"drives": lesson.released} if lesson.released and not config.task_only else {}
    if needed:
        kwargs.pop("start", None)
        kwargs |= needed | ({"ends_at": "never"} if fold(kwargs.get("ends_at")) == "never" else {})
    return config.changed({"env_kwargs": kwargs})


def _first_lesson(config: Config) -> Lesson | None:
    """A lesson that does not load is reported where it is needed."""
    name = (config.stages[0].lesson if config.stages else None) or config.lesson
    if config.env == ROBOT_ID and name and not names_code(name):
        with suppress(LessonError), warnings.catch_warnings(action="ignore"):
            return load_lesson(name)
    return None


def fitted_to_lessons(config: Config) -> Config:
    lesson = _first_lesson(config)
    return config if lesson is None else fitted_to(config, lesson)


def self_contained(config: Config, saved: Config | None = None, lesson: object = None) -> Config:
    """With the text of its robot in place of the file's name, so that it holds on any machine.

    `saved` is the config of a run that goes on. If that has the same robot, it stays as it was prepared then.
    `lesson` takes the place of the config's.
    """
    if config.env != ROBOT_ID:
        return config
    require_mujoco()
    from maskteach.robots.preparing import storable
    from maskteach.robots.sameness import is_same_robot

    kwargs = _kwargs(fitted_to(config, lesson) if isinstance(lesson, Lesson) else fitted_to_lessons(config))
    source = str(kwargs.get("robot", DEFAULT))
    kept = saved.env_kwargs.get("robot") if saved and saved.env == ROBOT_ID else None
    text = kept if kept and is_same_robot(source, str(kept)) else storable(source).text
    return config.changed({"env_kwargs": kwargs | {"robot": text}})


def check_targets(config: Config, lesson: object) -> None:
    """A `reach` that the table of servos has changed must stand in the lesson too, or its advice would aim elsewhere."""
    kwargs = _kwargs(config)
    if (
        config.env != ROBOT_ID
        or not (kwargs.get("servos") or kwargs.get("whole_range"))
        or not isinstance(lesson, Lesson)
    ):
        return
    from maskteach.robots.env import Robot

    design, names = Robot(**fitted(Robot, kwargs)).design, Names(lesson)
    servos = list(zip(design.servos.values(), design.prepared_servos.values(), strict=True))
    for action, at in zip(lesson.actions[-len(design.driven) :], design.driven.tolist(), strict=False):
        entry, (servo, before) = names.joint_entry(action.name), servos[at]
        stated = lesson.joints[entry].targets if entry in lesson.joints else None
        targets, cause = (
            design.targets[at] * design.units[at],
            "whole_range" if design.fitting.whole_range else "reach",
        )
        is_changed = servo.reach != before.reach or len(stated or targets) != len(targets)
        if (
            stated
            and is_changed
            and not (len(stated) == len(targets) and np.allclose(stated, targets, 0, 0.5))
        ):
            message = (
                f"the config's `{cause}` gives {action.name} other ones; write {targets.round(1).tolist()}"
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
