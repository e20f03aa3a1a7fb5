"""Resuming a run under a config: each difference from the run's own is taken up, or refused."""

import warnings
from typing import Any

from maskteach.files.fields import Model
from maskteach.lesson.loading import names_code
from maskteach.lesson.schema import Lesson
from maskteach.lesson.widening import unwidened
from maskteach.runs.building import config_lesson
from maskteach.runs.config import Config
from maskteach.runs.folder import RunFolder
from maskteach.runs.robot_settings import self_contained

TAKEN_UP = (
    "steps",
    "actors",
    "num_workers",
    "timeout",
    "threads",
    "checkpoint_seconds",
    "tensorboard",
    "validation.every",
    "validation.stop_at",
)
"""No saved model or score depends on these."""
_SETTLED = ("mirror", "policy.ordered")
"""A run has filled these in, if its config left them open."""


def resumed_under(given: Config, saved: Config, folder: RunFolder, flags: dict[str, Any]) -> Config:
    """The run's config, with what it can take from the given one. The first stage's lesson is left to `edit_in`."""
    if given.steps < saved.steps and given.states("steps") and "steps" not in flags:
        message = f"the run aims at {saved.steps:,} steps, and keeps to that; to end it sooner, give --steps"
        warnings.warn(given._source.at(("steps",), message), stacklevel=2)
    unstated = {
        key: getattr(saved, key)
        for key in ("seed", "actors", "num_workers", "numbers_only")
        if not given.states(key)
    }
    given = given.changed(unstated | {"steps": max(given.steps, saved.steps)} | flags, "the flags")
    new, old = _flat(self_contained(given, saved)), _flat(saved)
    changes: dict[str, Any] = {}
    for key, value in new.items():
        section, _, name = key.partition(".")
        if key in TAKEN_UP:
            changes[section] = changes.get(section, {}) | {name: value} if name else value
        elif value != old[key] and not (value is None and key in _SETTLED):
            message = f"the run in {folder.path} has another value, {old[key]!s:.80}, and keeps it; "
            raise given.error(
                key.split("."), message + "restore that, leave --config out, or start a new run"
            )
    for index, stage in enumerate(given.stages):
        if (
            stage.lesson
            and not names_code(stage.lesson)
            and config_lesson(given, index) != folder.stage_lesson(index)
        ):
            message = f"the run in {folder.path} has another lesson for this stage; to edit the one in force, give --lesson"
            raise given.error(("stages", index, "lesson"), message)
    resumed = saved.changed(changes)
    resumed._source = given._source  # so modules are looked for beside it, never in the run folder
    return resumed


def edit_in(given: Config, folder: RunFolder) -> Lesson | None:
    """The config's lesson, if it has changed since the run took it. Edits made in the run outlast one that has not."""
    if given.lesson is None or names_code(given.lesson) or (given.stages and given.stages[0].lesson):
        return None
    lesson = config_lesson(given)
    assert isinstance(lesson, Lesson)
    if lesson == folder.lesson(0) or unwidened(lesson) == unwidened(
        folder.lesson(folder.record.lessons[-1].number)
    ):
        return None
    if any(entry.cause == "stage" for entry in folder.record.lessons):
        raise given.error(
            ("lesson",), "the run has left this lesson behind; to edit the one in force, give --lesson"
        )
    return lesson


def _flat(config: Config) -> dict[str, Any]:
    """Every setting under a key such as `ppo.gamma`. Lesson files are not told apart here."""

    def kind(lesson: str | None) -> str:
        return "none" if lesson is None else lesson if names_code(lesson) else "a lesson file"

    data = config.to_data()
    data["lesson"] = kind(config.lesson)
    data["stages"] = [stage | {"lesson": kind(stage["lesson"])} for stage in data["stages"]]
    for section in [key for key in data if isinstance(getattr(config, key), Model)]:
        data |= {f"{section}.{key}": value for key, value in data.pop(section).items()}
    return data
