"""Collectors as processes on this machine."""

from dataclasses import replace
from functools import partial

from maskteach.lesson.schema import Lesson
from maskteach.parallel.processes import Worker
from maskteach.runs.config import Config
from maskteach.teaching import Teaching
from maskteach.training.distributed.collector import Collector, Rollout, RolloutRequest


class LocalPool:
    """`count` processes, each with a Collector. They start at the first request, and one that dies stops the run."""

    name, rounds_up = "actors", False

    def __init__(self, count: int, teacher: Teaching) -> None:
        self.count, self._teacher = count, teacher
        self.figures = {"lost": 0}
        self._workers: list[Worker] = []
        self._sent: Lesson | None = None

    def collect(self, config: Config, spans: list[range], request: RolloutRequest) -> list[Rollout]:
        self._workers = self._workers or [
            Worker(partial(Collector, config, span, self._teacher)) for span in spans
        ]
        lesson = request.snapshot.lesson
        if lesson is self._sent:  # to send and compare it takes as long as many steps
            request = replace(request, snapshot=replace(request.snapshot, lesson=None))
        try:
            for worker in self._workers:
                worker.send("collect", request)
            rollouts = [worker.receive() for worker in self._workers]
        except BaseException:
            self.close()  # others may be in the middle of a rollout; new ones take the next request
            raise
        self._sent = lesson
        return rollouts

    def close(self) -> None:
        self._sent = None
        while self._workers:
            self._workers.pop().close()
