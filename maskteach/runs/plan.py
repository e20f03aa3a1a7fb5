"""From a command's flags to the run that they ask for."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from maskteach.errors import InputError, RunError
from maskteach.lesson.loading import SHIPPED, load_lesson, names_code
from maskteach.runs.adapters import adapter_of
from maskteach.runs.building import config_lesson, lesson_name
from maskteach.runs.config import Config
from maskteach.runs.defaults import config_for, with_lesson
from maskteach.runs.folder import TRAINED, RunFolder, fresh_path, newest_run
from maskteach.runs.resuming import edit_in, resumed_under
from maskteach.runs.snapshot import Snapshot
from maskteach.teaching import Teaching, declared


@dataclass(frozen=True)
class Origin:
    """The run whose policy a new one starts from."""

    name: str
    config: Config
    snapshot: Snapshot


@dataclass(frozen=True)
class Plan:
    """The arguments of a Trainer."""

    config: Config
    out: Path
    lesson: Teaching
    resume: bool
    origin: Origin | None = None


def plan_run(
    config: str | None,
    lesson: str | None,
    steps: int | None,
    seed: int | None,
    out: Path | None,
    resume: bool,
    num_workers: int | None = None,
    allow_import: bool = False,
    learner: str | None = None,
    start: Path | None = None,
    actors: int | None = None,
) -> Plan:
    """Checks the flags, and the files that they name, without loading torch."""
    flags = {"steps": steps, "seed": seed, "num_workers": num_workers, "actors": actors}
    changes = {name: value for name, value in flags.items() if value is not None}
    if resume and start is not None:
        raise InputError("--from starts a new run, and --resume goes on with one; give one of them")
    if not resume:
        settings = config_for(config, lesson, learner) if start is None or config else None
        origin = None if start is None else _origin(start, settings, allow_import)
        if settings is None:
            assert origin is not None
            settings = _like(origin, lesson, learner)
        settings = settings.changed(changes, "the flags")
        RunFolder(out := out or fresh_path()).check_free()
        keeps_lesson = origin and not (config or lesson or settings.stages) and origin.snapshot.lesson
        return Plan(settings, out, keeps_lesson or config_lesson(settings), False, origin)
    if (out := out or newest_run()) is None:
        raise RunError("--resume: there is no run under runs/; name one with --out")
    # A config that the user names is trusted, as in a new run; so the first command works again with --resume.
    is_file = lesson is not None and lesson.lower() != "none" and not names_code(lesson)
    given = config_for(config, lesson, learner) if config is not None else None
    folder = RunFolder.open(out)
    saved = folder.config(allow_import=True)
    if not (given and set(saved.imports()) <= set(given.imports())):
        folder.config(allow_import)
    if seed is not None and seed != saved.seed:
        raise InputError(f"--seed: the run in {out} has the seed {saved.seed}; leave the flag out")
    if learner is not None and learner.lower() != saved.learner:
        raise InputError(f"--learner: the run in {out} has the learner {saved.learner}; leave the flag out")
    if lesson is not None and not is_file and (lesson_name(saved) or "none").lower() != lesson.lower():
        raise InputError(
            f"--lesson: only a lesson file can replace the lesson of the run in {out}; start a new run"
        )
    edit = load_lesson(lesson) if lesson and is_file else None
    if given is None:
        return Plan(saved.changed(changes, "the flags"), out, edit, True)
    if edit is not None:  # it is an edit of the lesson in force, whichever the config names
        given = (
            config_for(config, None, learner)
            if saved.stages and any(stage.lesson for stage in saved.stages)
            else given
        )
    return Plan(resumed_under(given, saved, folder, changes), out, edit or edit_in(given, folder), True)


def setup_notes(plan: Plan, is_config_named: bool) -> list[str]:
    """What has been chosen for the user, and what of their own goes unused."""
    config, lesson, notes = plan.config, plan.lesson, []
    if not (is_config_named or plan.origin):
        path = Path(config.origin)
        taken = f"the shipped {path.stem}" if SHIPPED in path.parents else config.origin or "the defaults"
        reason = (
            "the lesson names it"
            if declared(lesson).config
            else "neither --config nor a lesson's `config:` names one"
        )
        notes.append(f"config: {taken}, for {config.env}, since {reason}")
    if ignored := adapter_of(config).ignored_settings():
        notes.append(f"the learner {config.learner} ignores {', '.join(ignored)}")
    return notes


def _origin(run: Path, given: Config | None, allow_import: bool) -> Origin:
    folder = RunFolder.open(run)
    is_trusted = given is not None and set(folder.config(True).imports()) <= set(given.imports())
    return Origin(str(run), folder.config(allow_import or is_trusted), folder.snapshot())


def _like(origin: Origin, lesson: str | None, learner: str | None) -> Config:
    """With no --config: the config that the lesson names, or else the first run's."""
    is_file = lesson is not None and lesson.lower() != "none" and not names_code(lesson)
    with warnings.catch_warnings(action="ignore"):  # it is loaded again, and warns then
        if lesson and is_file and load_lesson(lesson).config:
            return config_for(None, lesson, learner)
    config = origin.config.changed({"learner": learner or origin.config.learner}, "the flags")
    if not config.states("numbers_only"):
        config = config.changed({"numbers_only": False})
    return (
        config
        if lesson is None
        else with_lesson(config.changed({"mirror": None if is_file else False}), lesson)
    )


def run_to_open(run: Path | None) -> Path:
    return run or newest_run(trained=True) or TRAINED
