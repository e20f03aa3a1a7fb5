"""The loop of training: collect a rollout, here or in actors, and then update the model."""

import math
import warnings
from collections.abc import Callable
from statistics import fmean

import torch

from maskteach.agents.team import members_of
from maskteach.callbacks.reporting import log_teaching
from maskteach.errors import RunError
from maskteach.parallel.vec_env import shared_out
from maskteach.runs.adapters import adapter_of
from maskteach.runs.building import make_env
from maskteach.runs.config import Config
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching import Teaching
from maskteach.training.distributed.actors import Actors, Pool
from maskteach.training.distributed.collector import with_envs
from maskteach.training.distributed.local import LocalPool
from maskteach.training.stack import AfterStep, Stop, TrainingStack

Log = dict[str, float]


class Learner(TrainingStack):
    """The stack whose model is trained. Its rollouts come from `pool`, the config's `actors`, or else its own envs.

    With actors it keeps one env, or one team, which it never steps, to check lessons and tasks against.
    """

    def __init__(
        self, config: Config, lesson: Teaching, metadata: Metadata, pool: Pool | None = None
    ) -> None:
        self.actors: Actors | None = None
        pool = pool or _local_pool(config, lesson)
        if pool is None:
            super().__init__(config, lesson, metadata)
            return
        team = _team_for_actors(config)
        super().__init__(with_envs(config, team), lesson, metadata)
        self.config = self.config.changed({"envs": config.envs, "ppo": config.ppo.model_dump()})
        self.actors = Actors(pool, shared_out(config.envs, pool.count, team), self)

    def learn(self, after_step: AfterStep, after_update: Callable[[Log], None]) -> None:
        """Starts new episodes and trains until a hook raises Stop.

        With actors, `after_step` is called only after the last step of each rollout. `after_update` gets the
        log of the rollout and its update, and is also called once before the first step, with an empty log.
        What follows depends only on the seed, the step count and the state in a checkpoint.
        """
        source = self.actors or self
        self._is_from_start = not self.steps
        self.seed()
        source.restart()
        self._take_log()
        log: Log = {}
        try:
            while True:
                self.follow_schedules()
                after_update(log)
                source.collect(after_step)
                self._update()
                log_teaching(self.model, self.batch.lesson, self.batch.take_tally())
                log = _checked(self._take_log())
                self.updates += 1
        except Stop:
            self.monitor.check_falls()
        if self.actors:
            self.actors.pool.close()  # scoring, which comes next, has a use for their memory

    def _update(self) -> None:
        """At a pace under 1, the actor goes only that share of the way."""
        pace = self.coaching.get("pace", 1.0)
        before = {name: each.clone() for name, each in self._actor().items()} if pace < 1 else {}
        self.adapter.update(self.model)
        for name, weight in self._actor().items() if before else ():
            weight.lerp_(before[name], 1 - pace)

    def _actor(self) -> dict[str, torch.Tensor]:
        weights = self.model.policy.named_parameters()
        return {name: each.data for name, each in weights if "value_net" not in name}

    def take_actor(self, snapshot: Snapshot) -> None:
        """Keeps the critic and the spread."""
        for name, weight in self._actor().items():
            if name != "log_spread":
                weight.copy_(torch.from_numpy(snapshot.weights[name]))

    @property
    def spread(self) -> float:
        """The usual one of the policy's commands."""
        own = self._actor().get("log_spread", torch.empty(0))
        return math.exp(own.mean()) if len(own) else self.config.policy.spread

    def set_spread(self, spread: float) -> None:
        self._actor().get("log_spread", torch.empty(0)).fill_(math.log(spread))

    def renew_spread(self) -> None:
        """Gives the policy its first spread back, unless it has a wider one."""
        self.set_spread(max(self.spread, self.config.policy.spread))

    def _take_log(self) -> Log:
        logger = self.model.logger
        log = {name: float(value) for name, value in logger.name_to_value.items()}
        logger.dump()
        return log

    @property
    def recent_return(self) -> float | None:
        """The mean of the latest episodes. After a restart the first to end are the shortest, so it waits for more."""
        is_fair = self._is_from_start or self.monitor.ended >= self.config.envs
        return fmean(self.monitor.recent) if self.monitor.recent and is_fair else None

    def close(self) -> None:
        try:
            if self.actors:
                self.actors.pool.close()
        finally:
            super().close()


def _checked(log: Log) -> Log:
    """Without the figures that have no value. A loss must have one."""
    for name in ("train/value_loss", "train/policy_gradient_loss", "train/loss"):
        if not math.isfinite(log.get(name, 0)):
            raise RunError(f"{name} is {log[name]}; lower the learning rate or reward.scale")
    return {name: value for name, value in log.items() if math.isfinite(value)}


def _local_pool(config: Config, lesson: Teaching) -> Pool | None:
    """The config's `actors`, if its learner takes any and they have envs to share."""
    if config.actors < 2 or not adapter_of(config).takes_actors:
        return None
    if config.actors > config.envs:
        warnings.warn(
            f"{config.actors} actors cannot share {config.envs} env(s), so only {config.envs} process(es) collect; "
            "raise `envs`, or lower `actors`",
            stacklevel=2,
        )
    return LocalPool(config.actors, lesson) if config.envs > 1 else None


def _team_for_actors(config: Config) -> int:
    """How many of the envs must stay together. It refuses a config that actors cannot collect for."""
    adapter = adapter_of(config)
    if not adapter.takes_actors:
        raise config.error(
            ("learner",), f"Ray's actors collect for ppo alone; train {config.learner} without --ray"
        )
    adapter.check()
    with make_env(config) as env:
        team = len(members_of(env))
    if config.envs % team:
        raise config.error(
            ("envs",),
            f"a team has {team} agents, and each actor needs whole teams; give a multiple of {team}",
        )
    return team
