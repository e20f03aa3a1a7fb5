"""Replacing a run by a fresh one, by a snapshot, or by its best model. What it was is kept in its history."""

import tempfile
from dataclasses import replace
from pathlib import Path

from maskteach.errors import RunError
from maskteach.files.writing import writing
from maskteach.lesson.schema import Lesson
from maskteach.runs import history
from maskteach.runs.config import Config
from maskteach.runs.folder import EARLIER, RunFolder
from maskteach.runs.plan import Origin
from maskteach.runs.record import StepCount
from maskteach.training.trainer import Trainer


def restarted(
    trainer: Trainer,
    kept_as: str,
    config: Config | None,
    lesson: Lesson | None,
    source: Path | None,
    which: str,
    keeps_policy: bool = False,
) -> Trainer:
    """With a config, a fresh run; else `source` at its last or best model. It is made beside the run, which a failure leaves as it is."""
    out = trainer.folder.path
    trainer.checkpoint()
    is_trained = bool(trainer.steps or trainer.folder.start())
    with writing(out), tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:
        new = Path(scratch)
        if config is not None:
            origin = (
                Origin("the run", trainer.config, trainer.snapshot()) if keeps_policy and is_trained else None
            )
            Trainer(config, new, lesson, origin=origin).close()
            if origin:
                earlier = trainer.folder.earlier().with_run(trainer.folder.metrics(), trainer.steps)
                RunFolder(new).write_rows(EARLIER, earlier.rows)
        else:
            _copy(source or out, new, which, trainer.config)
            Trainer(RunFolder.open(new).config(allow_import=True), new, resume=True).close()
        if is_trained or config is None:
            history.keep(out, kept_as)
        history.swap_runs(new, out)
    return reopened(trainer)


def keep_scored(trainer: Trainer, name: str) -> None:
    """Keeps the run in its history, with a validation of the policy as it is now."""
    row = trainer.score_now()
    trainer.checkpoint()
    entry = history.keep(trainer.folder.path, name)
    if row:
        RunFolder(entry.path).log(row)


def reopened(trainer: Trainer) -> Trainer:
    trainer.close()
    out = trainer.folder.path
    return Trainer(RunFolder.open(out).config(allow_import=True), out, resume=True)


def open_snapshot(source: Path, trusted: Config) -> RunFolder:
    """It may import no more than the run does."""
    folder = RunFolder.open(source)
    if more := set(folder.config(allow_import=True).imports()) - set(trusted.imports()):
        raise RunError(
            f"{source}: this snapshot would import {', '.join(sorted(more))}, which its run does not"
        )
    return folder


def _copy(source: Path, target: Path, which: str, trusted: Config) -> None:
    open_snapshot(source, trusted)
    history.copy_run(source, target)
    if which == "best":  # it has no optimiser and no replay of its own, and takes the last ones
        folder = RunFolder.open(target)
        best, last = folder.snapshot("best"), folder.snapshot("last")
        metadata = best.metadata.model_copy(update={"replay_rows": last.metadata.replay_rows})
        folder.save(replace(best, metadata=metadata, optimizer=last.optimizer), "checkpoint")
        if best.lesson is not None and best.lesson != last.lesson:
            folder.add_lesson(best.lesson, StepCount(steps=metadata.steps, updates=metadata.updates), "edit")
        folder.record.starts = [each for each in folder.record.starts if each.steps <= metadata.steps]
        folder.write_record()
