"""`maskteach train`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maskteach.errors import InputError, LessonError
from maskteach.parallel.cluster.connection import split_address
from maskteach.ui.commands import options as flags
from maskteach.ui.startup import load_learner
from maskteach.ui.terminal import masks_line, say, show

if TYPE_CHECKING:
    from maskteach.runs.plan import Plan
    from maskteach.training.review import Review


def train(
    config: flags.ConfigFlag = None,
    lesson: flags.LessonFlag = None,
    learner: flags.LearnerFlag = None,
    steps: flags.StepsFlag = None,
    seed: flags.SeedFlag = None,
    out: flags.OutFlag = None,
    resume: flags.ResumeFlag = False,
    num_workers: flags.WorkersFlag = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Take up the lesson file whenever it is saved.")
    ] = False,
    replay: Annotated[Path | None, typer.Option(metavar="RUN", help="Repeat a run, with its edits.")] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Collect rollouts on this Ray cluster.")
    ] = None,
    actors: Annotated[
        int | None,
        flags.whole("Processes that collect rollouts [default: the config's; on Ray, one for each CPU].", 1),
    ] = None,
    allow_import: flags.AllowImportFlag = False,
    start: flags.FromFlag = None,
) -> None:
    """Train under a lesson and write a run folder. By default, the walker under `walk`."""
    from maskteach.runs.plan import plan_run, setup_notes

    if ray is not None:
        split_address(ray)
    if replay is None:
        local = None if ray else actors
        plan = plan_run(
            config, lesson, steps, seed, out, resume, num_workers, allow_import, learner, start, local
        )
    elif config or lesson or learner or steps or seed is not None or resume or watch or actors or start:
        raise InputError(
            "--replay repeats a run as it was; it takes only --out, --num-workers, --ray and --allow-import"
        )
    else:
        actors = _actors_to_replay(replay, ray)
        plan = _plan_replay(replay, out, num_workers, allow_import, 0 if ray else actors)
    watched = _watched(plan, lesson) if watch else None

    load_learner()
    from maskteach.runs.building import lesson_name
    from maskteach.training import observers
    from maskteach.training.review import review
    from maskteach.training.trainer import Observer, Trainer
    from maskteach.ui.progress import ProgressBar
    from maskteach.ui.scores import decimals, untrained_note

    make_learner = _learner_kind(ray, plan.config.envs, actors)
    following: list[Observer] = [observers.Watch(watched, say)] if watched else []
    with (
        Trainer(plan.config, plan.out, plan.lesson, plan.resume, make_learner, origin=plan.origin) as trainer,
        observers.stop_on_signals(trainer) as signals,
    ):
        name = lesson_name(plan.config, trainer.learner.stage) or ""
        say(masks_line(getattr(trainer.lesson, "name", name), trainer.learner.batch.mask_sources()))
        if not (plan.resume or replay):
            for note in setup_notes(plan, config is not None):
                say(note)
        if trainer.newcomers:
            say(f"new since {start}, and with no say at first: {', '.join(trainer.newcomers):.400}")
        if plan.config.task_only:
            say("the lesson's orders and reward stay, and none of its teaching")
        if plan.resume and plan.lesson is not None:
            say(f"step {trainer.steps}: going on with the lesson {lesson or 'that the config names now'}")
        if trainer.steps >= plan.config.steps:
            say(f"{plan.out} has {trainer.steps:,} steps already; raise --steps to train on")
        with ProgressBar() as bar:
            if replay is None:
                observers.run_with_edits(trainer, [bar, *following])
            else:
                is_same = observers.replay(replay, trainer, [bar, *following])
        if not signals and (found := review(trainer)):
            show(_review_text(found, "trained" if trainer.best and trainer.best.steps else "kept"))
        best = trainer.best
        scored = (
            f"; best model: step {best.steps:,}, validation return {best.score:.{decimals(best.score or 0)}f}"
            if best
            else ""
        )
        show(f"saved {plan.out}: {trainer.steps:,} steps in {trainer.seconds:.0f} s{scored}")
        if best and not best.steps:
            show(untrained_note(plan.out, trainer.folder.start() is not None, is_last=not trainer.steps))
    if signals:
        cluster = f" --ray {ray}" if ray else ""
        say(f"interrupted; go on with: maskteach train --resume --out {plan.out}{cluster}")
        raise typer.Exit(128 + signals[0])
    if replay is not None:
        if not is_same:
            say(
                f"the weights differ from those of {replay}: was it trained on another machine, or other versions?"
            )
            raise typer.Exit(1)
        show(f"the weights are the same as those of {replay}")


def _review_text(review: "Review", title: str) -> str:
    from maskteach.ui.ranges import hint_lines
    from maskteach.ui.scores import side_by_side

    parts = [side_by_side(review.untrained, review.trained, title)]
    if findings := review.trained["findings"]:
        parts.append("\n".join(f"! {finding}" for finding in findings))
    if review.hints:
        offer = f"The lesson fitted to what it does is {review.fitted}; try it with --lesson."
        parts.append(hint_lines(review.hints) + (f"\n{offer}" if review.fitted else ""))
    return "\n\n".join(parts) + "\n"


def _plan_replay(
    run: Path, out: Path | None, num_workers: int | None, allow_import: bool, actors: int
) -> "Plan":
    from maskteach.runs.folder import RunFolder, fresh_path
    from maskteach.runs.plan import Origin, Plan

    config, first = (folder := RunFolder.open(run)).config(allow_import), folder.start()
    changes = {"actors": actors} | ({} if num_workers is None else {"num_workers": num_workers})
    return Plan(
        config.changed(changes, "the flags"),
        out or fresh_path(),
        None,
        False,
        Origin(str(run), config, first) if first else None,
    )


def _learner_kind(ray: str | None, envs: int, actors: int | None) -> Any:
    from maskteach.training.distributed.on_ray import RayPool
    from maskteach.training.learner import Learner

    return partial(Learner, pool=None if ray is None else RayPool(ray, envs, actors))


def _actors_to_replay(run: Path, ray: str | None) -> int:
    """Each actor draws its own random numbers, so a run repeats only with as many as it had."""
    from maskteach.runs.folder import RunFolder

    rows = [row for row in RunFolder.open(run).metrics() if not {"validation", "coach"} & row.keys()]
    counts = {(int(row.get("ray/actors", 0)), int(row.get("actors/actors", 0))) for row in rows}
    if len(counts) > 1 or any(row.get("ray/lost") for row in rows):
        raise InputError(f"--replay: {run} lost actors, or changed their number, so it cannot be repeated")
    count, local = max(counts, default=(0, 0))
    if count and ray is None:
        raise InputError(f"--replay: {run} was trained with {count} Ray actor(s); add --ray ADDRESS")
    if ray is not None and not count:
        raise InputError(f"--replay: {run} was trained without Ray; leave --ray out")
    return count or local


def _watched(plan: "Plan", lesson: str | None) -> Path:
    from maskteach.lesson.loading import SHIPPED, find_file, names_code
    from maskteach.runs.building import lesson_name

    name = lesson if plan.resume else lesson_name(plan.config)
    if name is None or names_code(name):
        raise InputError("--watch needs a lesson file; name one with --lesson")
    path = find_file(name, SHIPPED, "lesson", LessonError)
    say(f"watching {path}")
    return path
