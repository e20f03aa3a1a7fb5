"""Work that goes on beside the window. A helper starts each job in a process of its own, since it holds no display."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from maskteach.errors import InputError
from maskteach.parallel.processes import Child
from maskteach.ui.window.link import Link


@dataclass(frozen=True)
class Ended:
    """A job's last news: what it returned, or why it failed."""

    result: Any = None
    fault: str = ""


class Background:
    """Each job has a name, and ends any earlier one of that name."""

    def __init__(self) -> None:
        self._child = Child(_help)
        self._link = Link(self._child.pipe)
        self._numbers = count()
        self.running: dict[str, int] = {}

    def start(self, name: str, job: Callable[..., Any], *arguments: Any) -> None:
        """Calls `job(report, *arguments)`. Whatever it reports comes out of `news`."""
        self.running[name] = next(self._numbers)
        self._link.send((name, self.running[name], job, arguments))

    def cancel(self, name: str) -> None:
        if self.running.pop(name, None) is not None:
            self._link.send((name, 0, None, ()))

    def news(self) -> Iterator[tuple[str, Any]]:
        while not self._link.inbox.empty():
            if (message := self._link.inbox.get()) is None:
                lost, self.running = self.running, {}
                yield from ((name, Ended(fault="its process died")) for name in lost)
            elif self.running.get(name := message[0]) == message[1]:
                if isinstance(message[2], Ended):
                    del self.running[name]
                yield name, message[2]

    def close(self) -> None:
        self._link.close()
        self._child.process.join(2)
        self._child.close()


def _help(pipe: Connection) -> None:
    jobs: dict[str, tuple[int, Child]] = {}
    try:
        while True:
            ready = wait([pipe, *(child.pipe for _, child in jobs.values())])
            for name, (number, child) in [each for each in jobs.items() if each[1][1].pipe in ready]:
                try:
                    news = child.pipe.recv()
                except (EOFError, OSError):
                    news = Ended(fault="its process died")
                pipe.send((name, number, news))
                if isinstance(news, Ended):
                    jobs.pop(name)[1].close()
            if pipe in ready:
                if (order := pipe.recv()) is None:
                    return pipe.send(None)
                name, number, job, arguments = order
                if name in jobs:
                    jobs.pop(name)[1].close()
                if job is not None:
                    jobs[name] = number, Child(_work, job, arguments)
    finally:
        for _, child in jobs.values():
            child.close()


def _work(pipe: Connection, job: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    torch.set_num_threads(1)
    try:
        pipe.send(Ended(job(pipe.send, *arguments)))
    except Exception as error:  # a simulator's fault is news for the window, not a traceback
        pipe.send(
            Ended(fault=str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}")
        )
