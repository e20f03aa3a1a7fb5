"""The opponents of a turn-taking game in training: the policy itself, and a pool of its past selves."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from maskteach.agents.seat import Seat
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.rollout.acting import choose
from maskteach.rollout.play import Actor
from maskteach.runs.adapters import adapter_of
from maskteach.runs.config import Config
from maskteach.runs.crowds import Crowd, with_slips
from maskteach.runs.model import make_policy
from maskteach.teaching.batch import TeacherBatch

GENERATIONS = 16
"""So many times in a run, the policy joins the pool."""
KEPT = 8
SLIPS = 0.4
"""The share of its moves that a past self makes at random, so that training also sees what follows a blunder."""


class SelfPlay:
    """Half of the games are against the policy as it is, and half against one of the pool, drawn for each rollout."""

    def __init__(self, config: Config, batch: TeacherBatch, model: Any, seats: Sequence[Seat]) -> None:
        if not adapter_of(config).plays_itself:
            raise config.error(("learner",), f"self-play needs ppo or dqn, not {config.learner}")
        self._config, self._model, self._seats = config, model, seats
        self._crowd, self._past = Crowd(batch), make_policy(config, batch)
        self._slips = SLIPS * isinstance(batch.action_space, spaces.Discrete)
        self.pool: dict[str, Array] = {}
        """Each weight under `GENERATION/NAME`."""

    def _actor(self, policy: Any) -> Actor:
        normalizer = self._model.get_vec_normalize_env()
        return partial(
            choose,
            policy,
            normalize=normalizer.normalize_obs if normalizer else lambda obs: obs,
            deterministic=False,
        )

    def take_up(self, pool: dict[str, Array], source: str) -> None:
        shapes = {name: tuple(each.shape) for name, each in self._past.state_dict().items()}
        generations = {name.partition("/")[0] for name in pool}
        wanted = {
            f"{each}/{name}": shape
            for each in generations
            if each.isdecimal()
            for name, shape in shapes.items()
        }
        if wanted != {name: array.shape for name, array in pool.items()}:
            raise RunError(
                f"{source}: its pool of past policies does not fit its config; restore the run's files"
            )
        self.pool = dict(pool)

    def prepare(self, steps: int) -> None:
        """For the next rollout."""
        now = steps * GENERATIONS // self._config.steps
        kept = sorted({int(name.partition("/")[0]) for name in self.pool})
        if not kept or now > kept[-1]:
            kept = [*kept, now][-KEPT:]
            self.pool = {
                name: array for name, array in self.pool.items() if int(name.partition("/")[0]) in kept
            }
            self.pool |= {
                f"{now}/{name}": each.numpy().copy() for name, each in self._model.policy.state_dict().items()
            }
        rng = np.random.default_rng([self._config.seed, steps])
        drawn = rng.choice(kept)
        self._past.load_state_dict(
            {name: torch.tensor(self.pool[f"{drawn}/{name}"]) for name in self._past.state_dict()}
        )
        past = (
            with_slips(self._actor(self._past), self._slips, rng) if self._slips else self._actor(self._past)
        )
        opponents = [
            partial(self._crowd.as_opponent, each) for each in (self._actor(self._model.policy), past)
        ]
        for index, seat in enumerate(self._seats, int(rng.integers(2)) if len(self._seats) % 2 else 0):
            seat.opponent = opponents[index % 2]
