"""The config that a lesson takes when none is named, and the one that stands for no lesson."""

import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

from maskteach.errors import LessonError
from maskteach.files.fields import fold
from maskteach.lesson.loading import SHIPPED, load_lesson, names_code, shipped_files
from maskteach.lesson.schema import Lesson
from maskteach.runs.config import Config, load_config, path_in
from maskteach.runs.robot_settings import fitted_to, fitted_to_lessons
from maskteach.teaching import can_show

DEFAULT = "walk"
FOR_DRAFTS = ("walk", "walker-plain")
"""The configs that suit a lesson of unknown quality."""


def config_for(config: str | None, lesson: str | None, learner: str | None = None) -> Config:
    """The given config with the given lesson and learner. Without a config, a shipped one that suits them."""
    if learner is None:
        return fitted_to_lessons(_config_for(config, lesson))
    plain = fitted_to_lessons(_config_for(config, lesson)).changed({"learner": learner}, "the flags")
    tuned = [
        each
        for each in _shipped().values()
        if (each.learner, each.env, each.env_kwargs, each.lesson is None)
        == (plain.learner, plain.env, plain.env_kwargs, plain.lesson is None)
    ]
    if config is not None or plain.learner == "ppo" or not tuned:
        return plain
    if lesson is None:
        return tuned[0]
    return tuned[0].changed({"lesson": plain.lesson} | ({"show": ()} if names_code(lesson) else {}))


def _config_for(config: str | None, lesson: str | None) -> Config:
    is_file = lesson is not None and lesson.lower() != "none" and not names_code(lesson)
    if config is None and lesson is not None and is_file:
        with warnings.catch_warnings(action="ignore"):  # it is loaded again, and warns then
            loaded = load_lesson(lesson)
        if loaded.env or loaded.config:
            return config_for_lesson(loaded).changed({"lesson": lesson})
    base = load_config(config or DEFAULT)
    if lesson is None:
        return base
    if config is None and names_code(lesson):
        base = base.changed({"show": ()})  # a Python teacher has no phases
    return baseline_for(base) if lesson.lower() == "none" and not config else with_lesson(base, lesson)


def config_for_lesson(lesson: Lesson) -> Config:
    """The settings for a lesson that comes without a config: those that it names, or shipped ones that suit it."""
    if lesson.config:
        return fitted_to(_named_by(lesson), lesson)
    if ":" in lesson.env:
        raise lesson.error(
            ("env",), "a lesson cannot import a module; name this env in a config or with --env"
        )
    return _shipped_for(lesson) if lesson.env else load_config(DEFAULT)


def _named_by(lesson: Lesson) -> Config:
    """A shipped config, or a file beside the lesson's."""
    shipped = _shipped().get(fold(lesson.config).replace("_", "-"))
    path = path_in(Path(lesson._source.name), lesson.config)
    if not (shipped or path.is_file()):
        hint = f"there is no {path}, and no shipped config of that name; correct it, or give --config"
        raise lesson.error(("config",), hint)
    config = shipped or load_config(path)
    if imports := config.imports():
        raise lesson.error(
            ("config",), f"it would import {imports[0]}; if you trust that, give --config {path}"
        )
    return config


def with_lesson(config: Config, lesson: str) -> Config:
    """That lesson, or `none`, at every stage."""
    if lesson.lower() == "none":
        return fitted_to_lessons(without_lesson(config))
    stages = [stage.model_dump() | {"lesson": None} for stage in config.stages]
    return fitted_to_lessons(config.changed({"lesson": lesson, "task_only": False, "stages": stages}))


def _shipped_for(lesson: Lesson) -> Config:
    """Of those for a lesson that binds, or does not, as this one: that of its name, else one for lessons of unknown quality."""

    def misfit(name: str) -> tuple[bool, ...]:
        own = load_lesson(str(_shipped()[name].lesson))
        binds_alike = (own.advice == "binding") == (lesson.advice == "binding")
        return not binds_alike, own.name != lesson.name, name not in FOR_DRAFTS

    fitting = [
        name
        for name, each in _shipped().items()
        if each.env == lesson.env
        and each.lesson
        and not load_lesson(each.lesson).config  # such a config is for the lesson that names it
        and (each.learner == "ppo" or name == lesson.name.replace("_", "-"))
        # Arguments may change the observation, for which only that lesson was written.
        and (not each.env_kwargs or name in FOR_DRAFTS or load_lesson(each.lesson).name == lesson.name)
    ]
    return _shipped()[min(fitting, key=misfit)] if fitting else Config(env=lesson.env)


@cache
def _shipped() -> dict[str, Config]:
    return {name: load_config(path) for name, path in sorted(shipped_files(SHIPPED / "configs").items())}


def baseline_for(config: Config) -> Config:
    """No lesson, for as many steps: with shipped settings tuned for that, on a like network if there are any."""
    fitting = [
        each
        for each in _shipped().values()
        if each.lesson is None
        and (each.learner, each.env, each.env_kwargs) == (config.learner, config.env, config.env_kwargs)
    ]
    if not fitting or _states_task(config):
        return without_lesson(config)
    best = min(fitting, key=lambda each: each.policy.layer_norm != config.policy.layer_norm)
    return best.changed({"steps": config.steps})


def without_lesson(config: Config) -> Config:
    """A task that the lesson states stays, or the two could not be compared."""
    untaught = {"teachers": (), "mirror": False, "show": ()}
    if _states_task(config):
        return config.changed(untaught | {"task_only": True})
    stages = [stage.model_dump() | {"lesson": None} for stage in config.stages]
    return config.changed(untaught | {"lesson": None, "stages": stages})


def _states_task(config: Config) -> bool:
    if config.lesson is None or names_code(config.lesson):
        return False
    with suppress(LessonError), warnings.catch_warnings(action="ignore"):
        return load_lesson(config.lesson).states_task
    return False


def fresh_config(config: Config, lesson: Lesson) -> Config:
    """The settings for a fresh policy under an edited lesson: without a mirror or a shown value that it has lost."""
    shown = [name for name in config.show if name == "phase" or config.teachers or can_show(lesson, name)]
    return fitted_to(
        config.changed({"mirror": config.mirror if lesson.mirror else None, "show": shown}), lesson
    )
