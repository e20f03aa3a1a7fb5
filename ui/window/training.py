"""The process that trains behind the window. It saves the run and ends when the window closes or dies."""

import signal
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from maskteach.errors import InputError, LessonError, MaskError, RunError
from maskteach.lesson.schema import Lesson
from maskteach.parallel.processes import Child, give_way, handle_here
from maskteach.runs.config import Config
from maskteach.runs.plan import Plan
from maskteach.runs.snapshot import Metadata
from maskteach.teaching import Teaching
from maskteach.training.learner import Learner
from maskteach.training.observers import Editor, run_with_edits
from maskteach.training.restarting import keep_scored, reopened, restarted
from maskteach.training.trainer import Trainer
from maskteach.ui.window.link import (
    Edit,
    Keep,
    Kept,
    Link,
    Opened,
    Overruled,
    Progress,
    Restart,
    State,
    Taken,
)

REPORT_EVERY = 0.5


def start_training(plan: Plan) -> tuple[Any, Link, Opened]:
    """The trainer's process, once it has opened the run. Raises what it raised if it could not."""
    child = Child(_serve, plan, finishes=True)
    process, link = child.process, Link(child.pipe)
    try:
        first = link.inbox.get()
        if not isinstance(first, Opened):
            raise first or RunError("the trainer died before it had opened the run")
    except BaseException:
        link.close()
        process.join()
        raise
    return process, link, first


def _one_agent(config: Config, lesson: Teaching, metadata: Metadata) -> Learner:
    if (learner := Learner(config, lesson, metadata)).batch.facts.team_size > 1:
        learner.close()
        raise RunError(
            f"the window follows one agent, and {config.env} moves a team; use `maskteach train --watch`"
        )
    return learner


def _serve(pipe: Connection, plan: Plan) -> None:
    give_way()  # to the view, and to the trials of a verdict, which a person waits for
    if hasattr(signal, "SIGHUP"):  # the window gets it too, and then closes the link
        handle_here(signal.SIGHUP, lambda _: None)
    try:
        trainer = Trainer(
            plan.config, plan.out, plan.lesson, plan.resume, origin=plan.origin, make_learner=_one_agent
        )
    except InputError as error:
        pipe.send(error)
        return
    server = _Server(trainer, pipe)
    try:
        server.serve()
    finally:
        server.trainer.close()


class _Server(Editor):
    def __init__(self, trainer: Trainer, pipe: Connection) -> None:
        super().__init__()
        self.trainer = trainer
        self.link = Link(pipe, lambda: self.trainer.stop(hurry=True))
        self.state: State = "ready"
        self.is_open, self.is_paused = True, False
        self._number, self._reported = 0, 0.0
        self._restart: Restart | None = None
        handle_here(signal.SIGTERM, self._terminate)

    def _terminate(self, *_: object) -> None:
        self.trainer.stop(hurry=True)
        self.link.inbox.put(None)

    def _open(self, fault: str = "", trains: bool = False) -> None:
        trainer, folder = self.trainer, self.trainer.folder
        self.total, self._lesson, self._updates = (
            trainer.config.steps,
            trainer.lesson,
            trainer.learner.updates,
        )
        self._replaced.clear()
        edits = [entry.steps for entry in folder.record.lessons if entry.cause == "edit"]
        self.link.send(
            Opened(trainer.config, trainer.snapshot(), folder.metrics(), edits, folder.earlier(), fault)
        )
        self._enter("finished" if trainer.steps >= self.total else "training" if trains else "ready")

    def _start_again(self, order: Restart) -> None:
        self._restart, self._number, fault = None, order.number, ""
        try:
            self.trainer = restarted(
                self.trainer,
                order.kept_as,
                order.config,
                order.lesson,
                order.source,
                order.which,
                order.keeps_policy,
            )
        except InputError as error:
            fault = str(error)
            self.trainer = reopened(self.trainer)
        self._open(fault, trains=self.state == "training")

    def serve(self) -> None:
        self._open()
        try:
            while self.is_open:
                if self._restart:
                    self._start_again(self._restart)
                elif self.state == "training":
                    self._train()
                else:
                    self._obey(self.link.inbox.get())
        except InputError as error:
            self._enter("gone", str(error))
        except Exception:
            traceback.print_exc()
            self._enter("gone", traceback.format_exc(limit=-1).strip())
        self.link.close()

    def _enter(self, state: State, reason: str = "") -> None:
        self.state = state
        self.link.send(Progress(state, self.trainer.steps, self.total, reason))

    def _train(self) -> None:
        try:
            run_with_edits(self.trainer, [self], self.total)
        except (LessonError, MaskError) as error:
            self._enter("failed", f"{error.cause or error}\nChange the lesson, then press Start.")
        else:
            if self._restart:
                return
            self.link.send(self.trainer.snapshot())
            self._enter("finished" if self.trainer.steps >= self.total else "stopped")

    def take_back(self, trainer: Trainer, fault: InputError) -> bool:
        if is_done := self.state == "training" and super().take_back(trainer, fault):
            self._lesson = trainer.lesson
            self.link.send(Overruled(self._number, trainer.lesson, fault))
        return is_done

    def _obey(self, message: Any) -> None:
        if message is None:
            self.is_open = False
        elif isinstance(message, Edit):
            self._edit(message)
        elif isinstance(message, Keep):
            self._keep(message.name)
        elif isinstance(message, Restart):
            self._restart = message
            self.trainer.stop(hurry=True)
        elif message in ("pause", "resume"):
            self.is_paused = message == "pause"
            self.link.send(Progress(self.state, self.trainer.steps, self.total))
        elif message == "stop" and self.state == "training":
            self.trainer.stop()
            self._enter("stopping")
        elif message == "start" and self.state not in ("training", "stopping"):
            if self.trainer.steps >= self.total:
                self.total = self.trainer.steps + self.trainer.config.steps
            self._enter("training")

    def _keep(self, name: str) -> None:
        try:
            keep_scored(self.trainer, name)
        except RunError as error:
            self.link.send(Kept(str(error)))
        else:
            self.link.send(Kept())

    def _edit(self, edit: Edit) -> None:
        self._number, before = edit.number, self.trainer.lesson
        if edit.is_renaming:
            self.trainer.set_lesson(edit.lesson, "name")
            self._lesson = self.trainer.lesson
            return
        try:
            self.edit(self.trainer, edit.lesson, promptly=self.state == "training" and not self.is_paused)
        except (LessonError, MaskError) as error:
            self.link.send(Overruled(edit.number, before, error))
        else:
            self._lesson = self.trainer.lesson
            self.link.send(Taken(edit.number, self.trainer.steps, time.monotonic()))

    def on_step(self, trainer: Trainer) -> None:
        if trainer.lesson is not self._lesson and isinstance(trainer.lesson, Lesson):
            self._lesson = trainer.lesson
            self.link.send(Overruled(self._number, trainer.lesson))
        inbox = self.link.inbox
        while (
            self.is_open
            and not self._restart
            and (not inbox.empty() or (self.is_paused and self.state == "training"))
        ):
            self._obey(inbox.get())
        if time.monotonic() - self._reported >= REPORT_EVERY:
            self._reported = time.monotonic()
            self.link.offer(Progress(self.state, trainer.steps, self.total))
            if trainer.learner.updates != self._updates:
                self._updates = trainer.learner.updates
                self.link.offer(trainer.snapshot())

    def on_row(self, trainer: Trainer, row: dict[str, Any]) -> None:
        self.link.send(row)
