"""Scoring an agent on the env's own reward, and recording it."""

import math
import operator
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import torch

from maskteach.envs.protocols import LogsWear, Task, has_time_limit, metadata_of, offered
from maskteach.errors import InputError, RunError, suggest
from maskteach.evaluation.episodes import (
    NO_VERDICT,
    EpisodeSpec,
    Job,
    check_suite,
    envs_for,
    jobs_for,
    task_env,
    with_tasks,
)
from maskteach.evaluation.info_log import InfoLog
from maskteach.evaluation.suite import Suite
from maskteach.lesson.schema import Lesson
from maskteach.masks.survey import Env
from maskteach.parallel.jobs import run_jobs
from maskteach.rollout.acting import drawing_from
from maskteach.rollout.cycles import Cycle, trace, usual_cycles
from maskteach.rollout.diagnosis import diagnose
from maskteach.rollout.drawing import record_gif
from maskteach.rollout.play import Actor, EnvSlot, Episode, Player, summarize
from maskteach.runs.acting import BaseAgent
from maskteach.runs.adapters import adapter_of
from maskteach.runs.agent import Agent
from maskteach.runs.watching import is_deterministic
from maskteach.training.validation import MOST_ENVS, SCORING_SEED, UNTRAINED_DECISIONS

MODES = ("deterministic", "sampled")
OTHER_EPISODES = 10  # enough to show a wide gap, at a small part of the cost
WIDELY = 0.25  # two scores differ widely by more than this share of the larger, and their noise


def on_stock_env(agent: Agent) -> Agent:
    """The same agent, for the unmodified env that its own names in `metadata["stock_env"]`."""
    with agent.make_env() as env:
        stock = metadata_of(env).get("stock_env")
    if stock is None:
        raise RunError(f"--stock: {agent.config.env} has no stock version; leave the flag out")
    return Agent(with_tasks(agent.config, ()).changed({"env": stock}), agent.snapshot)


def evaluate(
    agent: BaseAgent, episodes: int, seed: int = SCORING_SEED, sample: bool = False, info: Sequence[str] = ()
) -> dict[str, Any]:
    """Episode i uses the seed `seed + i`. Actions are deterministic, unless `sample`. `info` names keys to report."""
    log = InfoLog(info)
    with ExitStack() as stack, drawing_from(seed):
        count = min(episodes, MOST_ENVS, 2 * agent.config.envs)
        envs = [stack.enter_context(agent.make_env()) for _ in range(count)]
        act = partial(agent.choose, deterministic=not sample)
        player = _player(agent, envs, act)
        machine = offered(envs[0], LogsWear)
        wear = machine.wear_log() if machine else None

        def watch(slot: EnvSlot) -> None:
            if info:
                log.see(slot)
            if wear and slot.episode.decisions:
                wear.add(slot.episode.info)

        played = player.play(range(seed, seed + episodes), act, watch)
        how: dict[str, Any] = {"seed": seed, "env": agent.config.env, "actions": MODES[sample]}
        how["diagnosis"] = diagnose(player, played, player.take_tally())
        how |= {"wear": wear.figures()} if wear else {}
        return summarize(played, envs[0]) | how | ({"info": log.figures()} if info else {})


def _player(agent: BaseAgent, envs: Sequence[Env], act: Actor) -> Player:
    """One in which partners, and agents whose choice was claimed, choose as `act` does."""
    player = agent.player(envs)
    player.choose_again = act
    return player


def with_other_mode(agent: Agent, scores: dict[str, Any]) -> dict[str, Any]:
    """The scores, with what a few of the same episodes give when actions are chosen the other way."""
    if not adapter_of(agent.config).draws_actions:
        return scores
    own, sample = scores["returns"][:OTHER_EPISODES], scores["actions"] == MODES[False]
    with ExitStack() as stack, drawing_from(scores["seed"]):
        envs = [stack.enter_context(agent.make_env()) for _ in own[: 2 * agent.config.envs]]
        act, seeds = (
            partial(agent.choose, deterministic=not sample),
            range(scores["seed"], scores["seed"] + len(own)),
        )
        limit = None if has_time_limit(envs[0]) else UNTRAINED_DECISIONS
        try:
            played = _player(agent, envs, act).play(seeds, act, limit=limit, ranges=False)
        except InputError as error:  # the scores that were asked for stand
            warnings.warn(f"with {MODES[sample]} actions, an episode fails: {error}", stacklevel=2)
            return scores
    other = [episode.total for episode in played]
    gap, size = abs(fmean(other) - fmean(own)), max(abs(fmean(other)), abs(fmean(own)))
    noise = stdev(map(operator.sub, other, own)) / math.sqrt(len(own)) if len(own) > 1 else math.inf
    figures = {
        "actions": MODES[sample],
        "episodes": len(own),
        "mean_return": fmean(other),
        "beside": fmean(own),
    }
    return scores | {"other_mode": figures | {"differs": gap > WIDELY * size and gap > 1.5 * noise}}


def evaluate_suite(
    agent: Agent,
    suite: Suite,
    workers: int = 0,
    ray: str | None = None,
    progress: Callable[[int], None] = lambda episodes: None,
    sample: bool = False,
) -> dict[str, Any]:
    """Plays every setting on every seed. Gives the scores of the whole, of each setting, and the worst episode."""
    check_suite(agent, suite)
    specs = [EpisodeSpec(task, seed) for task in suite.tasks() for seed in suite.seeds]
    played: list[Episode] = []
    with closing(
        run_jobs(partial(_play, sample), jobs_for(agent, specs), workers=workers, ray=ray)
    ) as batches:
        for batch in batches:
            played += batch
            progress(len(played))
    _check_infos(suite, played)
    size = len(suite.seeds)
    worst, episode = min(zip(specs, played, strict=True), key=lambda pair: pair[1].total)
    with agent.make_env() as env:
        settings = [
            {"task": task} | _scores(suite, played[index * size : (index + 1) * size], env)
            for index, task in enumerate(suite.tasks())
        ]
        whole = _scores(suite, played, env)
    return {
        "env": agent.config.env,
        "suite": suite.name,
        "seeds": list(suite.seeds),
        **whole,
        "settings": settings,
        "worst": {"task": worst.task, "seed": worst.seed, "return": episode.total},
    }


def _play(sample: bool, job: Job) -> list[Episode]:
    agent = Agent(job.config, job.snapshot)
    with envs_for(agent, job.specs) as envs, drawing_from(job.specs[0].seed):
        act = partial(agent.choose, deterministic=not sample)
        return _player(agent, envs, act).play([spec.seed for spec in job.specs], act)


def _check_infos(suite: Suite, played: Sequence[Episode]) -> None:
    """An env may give a key only at some endings, so only one that it never gave is a fault."""
    keys = {str(key): None for episode in played for key in episode.info}
    if suite.success_return is None and "is_success" not in keys:
        raise suite.error((), NO_VERDICT)
    for key in suite.endings:
        if key not in keys:
            raise suite.error(("endings",), f"no episode ended with info[{key!r}]; {suggest(key, keys)}")


def _scores(suite: Suite, played: Sequence[Episode], env: Env) -> dict[str, Any]:
    successes = sum(bool(suite.succeeded(episode.total, episode.info)) for episode in played)
    endings = {}
    for key in suite.endings:
        values = Counter(str(episode.info[key]) for episode in played if episode.info.get(key) is not None)
        endings[key] = {value: count for value, count in values.most_common() if value}
    return {"success_rate": successes / len(played)} | summarize(played, env) | {"endings": endings}


def gait_cycles(agent: Agent, seed: int) -> list[Cycle]:
    """The usual cycles of one episode."""
    if isinstance(agent.lesson, Lesson):
        with agent.make_env() as env:
            cycles = usual_cycles(trace(agent.player([env]), agent.choose, seed))
        if any(frame.readings for stay in cycles[len(cycles) // 2] for frame in stay):
            return cycles
    raise RunError("--plot: this run has no angles, goals or advised commands to draw; leave the flag out")


def record(agent: Agent, seed: int, path: Path, task: Task | None = None, sample: bool = False) -> Episode:
    with closing(task_env(agent, task or {}, "rgb_array")) as env, drawing_from(seed):
        act = partial(agent.choose, deterministic=not sample)
        return record_gif(_player(agent, [env], act), act, seed, path)


def record_as_is(agent: BaseAgent, seed: int, path: Path) -> Episode:
    """As `record`, for any agent, on the env that it makes itself."""
    with closing(agent.make_env("rgb_array")) as env:
        return record_gif(_player(agent, [env], agent.choose), agent.choose, seed, path)


def record_preview(agent: Agent, seed: int, path: Path, limit: int) -> Episode:
    """As an untrained policy plays in training."""
    torch.manual_seed(seed)
    act = partial(agent.choose, deterministic=is_deterministic(agent))
    with closing(agent.make_env("rgb_array")) as env:
        return record_gif(agent.player([env], training=True), act, seed, path, limit)
