"""Scoring snapshots in a second process, so that training need not stop for it."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from maskteach.envs.protocols import has_time_limit
from maskteach.errors import InputError, LessonError, MaskError, RunError
from maskteach.masks.layout import Array
from maskteach.masks.own import UNUSED
from maskteach.masks.survey import Env
from maskteach.parallel.env_workers import START_TIMEOUT
from maskteach.parallel.processes import CONTEXT, Worker, give_way
from maskteach.rollout.acting import drawing_from
from maskteach.rollout.diagnosis import diagnose
from maskteach.rollout.play import Masks, Observations, summarize
from maskteach.runs.agent import Agent
from maskteach.runs.building import reward_wrappers
from maskteach.runs.config import Config
from maskteach.runs.snapshot import Snapshot

MOST_ENVS = 20
SCORING_SEED = 2_000_000
UNTRAINED_DECISIONS = 10_000
"""Where an env without a time limit cuts off an untrained policy, which may never end an episode."""


def unseen_seeds(config: Config, count: int) -> range:
    """For scoring a run: none of them has chosen its model."""
    seeds, validation = range(SCORING_SEED, SCORING_SEED + count), config.validation
    return range(validation.seeds.stop, validation.seeds.stop + count) if validation.uses(seeds) else seeds


@dataclass(frozen=True)
class Request:
    """Episodes for a snapshot to play. A snapshot without weights stands for the untrained policy."""

    snapshot: Snapshot
    seeds: range
    ranges: bool = False
    """Whether to measure how it keeps to the lesson's ranges, which takes longer."""


Scores = dict[str, Any]
_LEFT_OUT = "reward_wrappers"


class _Scorer:
    """Lives in the worker, with the envs that it keeps from one request to the next."""

    def __init__(self, config: Config, beats: Any) -> None:
        give_way()  # training comes first
        torch.set_num_threads(1)
        warnings.filterwarnings("ignore", UNUSED)  # the trainer has said so
        self.config, self.beats = config, beats
        self.agent: Agent | None = None
        self.envs: list[Env] = []
        self._is_used_up = False
        """Whether these envs cannot play the same episodes again."""

    def score(self, request: Request) -> Scores | None:
        agent, metadata = self._agent_for(request.snapshot), request.snapshot.metadata

        def act(obs: Observations, masks: Masks) -> Array:
            self.beats.value += 1
            return agent.choose(obs, masks, not self.config.validation.sample)

        limit = None if metadata.steps or has_time_limit(self.envs[0]) else UNTRAINED_DECISIONS
        player = agent.player(self.envs, request.snapshot.lesson)
        is_early = 0 < metadata.steps < 2 * self.config.validation.every
        with drawing_from(request.seeds.start):
            episodes = player.play(request.seeds, act, limit=limit, ranges=request.ranges or is_early)
        self._is_used_up = player.seeder.takes_turns
        if any(episode.ending == "cut" for episode in episodes):
            return None
        left_out = max(map(reward_wrappers, self.envs), key=len)
        more = {"steps": sum(episode.steps for episode in episodes), "findings": [], _LEFT_OUT: left_out}
        if (is_early or request.ranges) and metadata.steps:
            more["diagnosis"] = figures = diagnose(player, episodes, player.take_tally())
            more["findings"] = figures["findings"]
        return summarize(episodes, self.envs[0]) | more

    def _agent_for(self, snapshot: Snapshot) -> Agent:
        agent, config = self.agent, self.config
        is_same_stage = agent is not None and agent.snapshot.metadata.stage == snapshot.metadata.stage
        keeps_envs = is_same_stage and not self._is_used_up
        if agent is not None and keeps_envs and snapshot.weights:
            agent.update(snapshot)
            return agent
        self.agent = agent = Agent(config, snapshot)
        if not keeps_envs:
            self.close()
            self.envs = [
                agent.make_env() for _ in range(min(config.validation.episodes, MOST_ENVS, 2 * config.envs))
            ]
        return agent

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()


class Validator:
    """Scores every snapshot that it is given, in order, so which one is best does not depend on timing."""

    def __init__(self, config: Config, timeout: float | None) -> None:
        self.waiting: deque[Request] = deque()
        self._config, self._timeout = config, timeout
        self._beats = CONTEXT.RawValue("q", 0)
        self._last_beat = 0, time.monotonic()
        self._worker = Worker(partial(_Scorer, config, self._beats), _blame)
        self._helper: Validator | None = None
        self._has_warned = False

    def submit(self, request: Request) -> None:
        self.waiting.append(request)
        if len(self.waiting) == 1:
            self._send()

    def _send(self) -> None:
        self._last_beat = self._beats.value, time.monotonic()
        self._worker.send("score", self.waiting[0])

    def poll(self, seconds: float = 0.0) -> tuple[Request, Scores | InputError | None] | None:
        """The oldest request with its scores, if ready within that time.

        Episodes that never end give none, and a lesson that fails gives its error.
        """
        if not self.waiting:
            return None
        if not self._worker.is_ready(seconds):
            self._check_pulse()
            return None
        request = self.waiting.popleft()
        try:
            result = self._worker.receive()
        except (LessonError, MaskError) as fault:
            result = fault
        if isinstance(result, dict) and (names := result.pop(_LEFT_OUT)) and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{' or '.join(names)} changes the rewards that training sees, but validation and every other "
                "score count the env's own, and the best model is chosen by those",
                stacklevel=2,
            )
        if self.waiting:
            self._send()
        return request, result

    def play(self, requests: Sequence[Request], gives_up: Callable[[], bool]) -> list[Scores | None]:
        """Waits for the scores of one request, or of two, side by side. After giving up, there are none."""
        if gives_up():
            return [None] * len(requests)
        if len(requests) > 1 and self._helper is None:
            self._helper = Validator(self._config, self._timeout)
            self._helper._has_warned = True
        validators = [each for each in (self, self._helper) if each][: len(requests)]
        for validator, request in zip(validators, requests, strict=True):
            validator.submit(request)
        results: list[Scores | None] = []
        for validator in validators:
            while not (scored := validator.poll(0.05)):
                if gives_up():
                    self.waiting.clear()
                    return [None] * len(requests)
            if isinstance(scores := scored[1], InputError):
                raise scores
            results.append(scores)
        return results

    def _check_pulse(self) -> None:
        beats, since = self._last_beat
        if self._beats.value != beats:
            self._last_beat = self._beats.value, time.monotonic()
        elif self._timeout and time.monotonic() - since > max(self._timeout, 0 if beats else START_TIMEOUT):
            raise _blame(f"hung for {self._timeout:g} s", "")

    def close(self) -> None:
        if self._helper:
            self._helper.close()
        self._worker.close()


def _blame(what: str, details: str) -> RunError:
    return RunError(f"the validation worker {what}{details or ' in reset() or step()'}")
