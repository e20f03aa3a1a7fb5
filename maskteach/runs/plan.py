"""From a command's flags to the run that they ask for."""

from dataclasses import dataclass
from pathlib import Path

from maskteach.errors import InputError, RunError
from maskteach.lesson.loading import load_lesson, names_code
from maskteach.runs.building import config_lesson, lesson_name
from maskteach.runs.config import Config
from maskteach.runs.defaults import config_for
from maskteach.runs.folder import TRAINED, RunFolder, fresh_path, newest_run
from maskteach.runs.resuming import edit_in, resumed_under
from maskteach.teaching.types import Teaching


@dataclass(frozen=True)
class Plan:
    """The arguments of a Trainer."""

    config: Config
    out: Path
    lesson: Teaching
    resume: bool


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
) -> Plan:
    """Checks the flags, and the files that they name, without loading torch."""
    flags = {"steps": steps, "seed": seed, "num_workers": num_workers}
    changes = {name: value for name, value in flags.items() if value is not None}
    if not resume:
        settings = config_for(config, lesson, learner).changed(changes, "the flags")
        RunFolder(out := out or fresh_path()).check_free()
        return Plan(settings, out, config_lesson(settings), False)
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


def run_to_open(run: Path | None) -> Path:
    return run or newest_run(trained=True) or TRAINED
