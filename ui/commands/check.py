"""`maskteach check`."""

import warnings
from typing import TYPE_CHECKING, Annotated

import typer

from maskteach.errors import InputError
from maskteach.ui.commands.options import whole
from maskteach.ui.terminal import masks_line, say, show

if TYPE_CHECKING:
    from maskteach.lesson.check import Finding
    from maskteach.lesson.schema import Lesson


def check(
    lesson: Annotated[
        str, typer.Argument(metavar="LESSON", help="A lesson file, a shipped name, or module:Teacher.")
    ],
    env: Annotated[
        str | None, typer.Option(metavar="ID", help="Also play random episodes in this env, or module:Id.")
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="As --env, with a config's env, kwargs and wrappers.")
    ] = None,
    episodes: Annotated[int, whole("How many episodes to play.", 1)] = 10,
    steps: Annotated[int, whole("The most decisions in each episode.", 1)] = 500,
    seed: Annotated[int, whole("The seed of the first episode.", 0)] = 0,
    diagram: Annotated[
        bool, typer.Option("--diagram", help="Print the phases as Mermaid on standard output.")
    ] = False,
) -> None:
    """Find a lesson's faults. Errors exit with status 2; warnings do not."""
    from maskteach.lesson.check import mermaid, static_findings
    from maskteach.lesson.loading import load_lesson, names_code

    if env is not None and config is not None:
        raise InputError("--env and --config both name an env; give one of them")
    is_file = lesson.lower() != "none" and not names_code(lesson)
    if not is_file and (diagram or not (env or config)):
        raise InputError(
            f"{lesson} is no lesson file, so it can only be played; give --env or --config, and no --diagram"
        )
    with warnings.catch_warnings(action="ignore"):  # the findings say the same
        loaded = load_lesson(lesson) if is_file else None
    if diagram and loaded:
        show(mermaid(loaded))
    findings = static_findings(loaded) if loaded else []
    _report(findings)
    extent = "not played; --env ID does that"
    if env is not None or config is not None or (loaded and loaded.config and not diagram):
        played, masks = _play(lesson, loaded, env, config, range(seed, seed + episodes), steps)
        _report(played)
        (say if diagram else show)(masks)
        findings, extent = (
            findings + played,
            f"played at random in {env or config or (loaded and loaded.config)}",
        )
    errors = sum(finding.is_error for finding in findings)
    (say if diagram else show)(f"{lesson}: {errors} error(s), {len(findings) - errors} warning(s); {extent}")
    if errors:
        raise typer.Exit(2)


def _report(findings: "list[Finding]") -> None:
    for finding in findings:
        say(f"{'error' if finding.is_error else 'warning'}: {finding.message}")


def _play(
    name: str, lesson: "Lesson | None", env: str | None, config: str | None, seeds: range, steps: int
) -> "tuple[list[Finding], str]":
    """The findings, and a line that says which masks took part."""
    from maskteach.envs.protocols import metadata_of
    from maskteach.lesson.check import Finding
    from maskteach.rollout.random_play import rollout_findings
    from maskteach.runs.building import config_lesson, make_env, options_for
    from maskteach.runs.config import Config
    from maskteach.runs.defaults import config_for, with_lesson
    from maskteach.runs.onboard import check_onboard
    from maskteach.runs.robot_settings import check_targets

    settings = config_for(config, name) if env is None else with_lesson(Config(env=env), name)
    teaching = lesson or config_lesson(settings)
    with make_env(settings) as made, warnings.catch_warnings(record=True, action="always") as caught:
        check_onboard(settings, teaching, metadata_of(made))
        check_targets(settings, teaching)
        findings, sources = rollout_findings(teaching, made, options_for(settings, teaching), seeds, steps)
    said = dict.fromkeys(str(each.message) for each in caught if each.category is UserWarning)
    warned = [Finding(text) for text in said if not any(text in each.message for each in findings)]
    teaches = "" if settings.lesson is None else name
    return (
        warned + findings,
        "masks: unknown, since it could not be played" if sources is None else masks_line(teaches, sources),
    )
