"""Scoring snapshots in a second process, so that training need not stop for it."""

import os
import time
import traceback
from collections import deque
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import torch

from maskteach.errors import InputError, RunError
from maskteach.masks.layout import Array
from maskteach.masks.own import Env
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.processes import CONTEXT, Child
from maskteach.runs.snapshot import Snapshot
from maskteach.runs.workers import START_TIMEOUT
from maskteach.teaching.play import summarize

MOST_ENVS = 20
SCORING_SEED = 2_000_000
UNTRAINED_DECISIONS = 10_000
"""Where an env without a time limit cuts off an untrained policy, which may never end an episode."""


@dataclass(frozen=True)
class Request:
    """Episodes for a snapshot to play. A snapshot without weights stands for the untrained policy."""

    snapshot: Snapshot
    seeds: range
    ranges: bool = False
    """Whether to measure how it keeps to the lesson's ranges, which takes longer."""


Scores = dict[str, Any]


def _serve(pipe: Connection, config: Config, beats: Any) -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # training comes first
    torch.set_num_threads(1)
    settings = config.validation
    agent: Agent | None = None
    envs: list[Env] = []

    def act(obs: Any, masks: Array) -> Array:
        assert agent is not None
        beats.value += 1
        return agent.choose(obs, masks)

    try:
        while True:
            request = pipe.recv()
            snapshot = request.snapshot
            if agent is None or agent.snapshot.facts.stage != snapshot.facts.stage:
                for env in envs:
                    env.close()
                agent = Agent(config, snapshot)
                count = min(settings.episodes, MOST_ENVS, 2 * config.envs)
                envs = [agent.make_env() for _ in range(count)]
            elif not snapshot.weights:
                agent = Agent(config, snapshot)
            agent.update(snapshot)
            has_limit = snapshot.facts.steps or (envs[0].spec and envs[0].spec.max_episode_steps)
            limit = None if has_limit else UNTRAINED_DECISIONS
            player = agent.player(envs, snapshot.lesson)
            episodes = player.play(request.seeds, act, limit=limit, ranges=request.ranges)
            is_cut = any(episode.ending == "cut" for episode in episodes)
            steps = sum(episode.steps for episode in episodes)
            pipe.send(None if is_cut else summarize(episodes, envs[0]) | {"steps": steps})
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:
        failure = RunError(f"the validation worker failed:\n{traceback.format_exc(limit=-3).strip()}")
        pipe.send(error if isinstance(error, InputError) else failure)


class Validator:
    """Scores every snapshot that it is given, in order, so which one is best does not depend on timing."""

    def __init__(self, config: Config, timeout: float | None) -> None:
        self.waiting: deque[Request] = deque()
        self._timeout = timeout
        self._beats = CONTEXT.RawValue("q", 0)
        self._last_beat = 0, time.monotonic()
        self._child = Child(_serve, config, self._beats, death=_death)

    def submit(self, request: Request) -> None:
        self.waiting.append(request)
        if len(self.waiting) == 1:
            self._send()

    def _send(self) -> None:
        self._last_beat = self._beats.value, time.monotonic()
        self._child.send(self.waiting[0])

    def poll(self, seconds: float = 0.0) -> tuple[Request, Scores | None] | None:
        """The oldest request with its scores, if ready within that time. Episodes that never end give none."""
        if not self.waiting:
            return None
        if not self._child.is_ready(seconds):
            self._check_pulse()
            return None
        result = self._child.receive()
        if isinstance(result, Exception):
            raise result
        request = self.waiting.popleft()
        if self.waiting:
            self._send()
        return request, result

    def _check_pulse(self) -> None:
        beats, since = self._last_beat
        if self._beats.value != beats:
            self._last_beat = self._beats.value, time.monotonic()
        elif self._timeout and time.monotonic() - since > max(self._timeout, 0 if beats else START_TIMEOUT):
            raise RunError(f"the validation worker hung for {self._timeout:g} s in reset() or step()")

    def close(self) -> None:
        self._child.close()


def _death(code: int) -> RunError:
    return RunError(f"the validation worker died with exit code {code} in reset() or step()")
