"""The run as the window knows it: the trainer's process, the orders that go there, and the news that comes back."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from maskteach.lesson.schema import Lesson
from maskteach.runs.folder import Earlier
from maskteach.runs.plan import Plan
from maskteach.ui.window.link import Edit, Keep, Kept, Opened, Order, Overruled, Progress, Restart, Taken
from maskteach.ui.window.training import start_training


class Run:
    def __init__(self, plan: Plan) -> None:
        self.process, self._link, self.opened = start_training(plan)
        self.rows, self.edits = self.opened.rows, self.opened.edits
        self.progress = Progress("ready", self.opened.snapshot.metadata.steps, self.opened.config.steps)
        self.earlier = self.opened.earlier
        self.taken: Taken | None = None
        self.restarts = 0
        """Those that the trainer has yet to make. Until then, its news is of a run that is over."""
        self._number, self._is_paused = 0, False
        self._clock: deque[tuple[float, int]] = deque(maxlen=10)

    def close(self) -> None:
        """Returns when the run is saved and the trainer has ended."""
        self._link.close()
        try:
            self.process.join()
        except KeyboardInterrupt:  # it hangs, so the last checkpoint must do
            self.process.kill()
            raise

    @property
    def speed(self) -> float:
        """Steps a second, over the last few seconds."""
        if len(self._clock) < 2:
            return 0.0
        (began, first), (ended, last) = self._clock[0], self._clock[-1]
        return (last - first) / (ended - began) if ended - began > 0.2 else 0.0

    def order(self, order: Order) -> None:
        if order in ("pause", "resume"):
            self._is_paused = order == "pause"
            self._clock.clear()
        self._link.send(order)

    @property
    def steps(self) -> int:
        """Those of all the policy's training."""
        return self.earlier.steps + self.progress.steps

    def edit(self, lesson: Lesson, is_renaming: bool = False) -> None:
        self._number += 1
        self._link.send(Edit(self._number, lesson, is_renaming))

    def keep(self, name: str) -> None:
        self._link.send(Keep(name or f"step {self.steps:,}"))

    def restart(self, order: Restart, steps: int) -> None:
        """`steps` are those that the run will then have."""
        self.earlier = (
            self.earlier.with_run(self.rows, self.progress.steps) if order.keeps_policy else Earlier([])
        )
        self.rows, self.edits, self.progress = [], [], replace(self.progress, steps=steps, reason="")
        self._number, self.restarts = self._number + 1, self.restarts + 1
        self._link.send(replace(order, number=self._number))

    def news(self) -> Iterator[Any]:
        """Takes in what the trainer has said, and passes on what still holds. Of its progress, that is a change of state."""
        while not self._link.inbox.empty():
            match news := self._link.inbox.get():
                case None if self.progress.state != "gone":
                    self.process.join(0.2)
                    code = self.process.exitcode or 0
                    how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
                    yield from self._advance(
                        replace(self.progress, state="gone", reason=f"The trainer {how}.")
                    )
                case Opened():
                    self.restarts -= 1
                    self._clock.clear()
                    if not self.restarts:
                        self.rows, self.edits, self.earlier = news.rows, news.edits, news.earlier
                        yield news
                case Progress() if news.state == "gone" or not self.restarts:
                    yield from self._advance(news)
                case _ if self.restarts and not isinstance(news, Kept):
                    pass
                case dict():
                    self.rows.append(news)
                case Taken():
                    self.taken = news
                    self.edits.append(news.steps)
                    yield news
                case _ if not isinstance(news, Overruled) or news.number == self._number:
                    yield news

    def _advance(self, progress: Progress) -> Iterator[Progress]:
        if progress.state != self.progress.state:
            self.progress = progress
            self._clock.clear()
            yield progress
        elif progress.state != "failed":
            self.progress = progress
        if progress.state == "training" and not self._is_paused:
            self._clock.append((time.monotonic(), progress.steps))
