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
from maskteach.rollout.crowd import Crowd
from maskteach.rollout.play import Actor
from maskteach.rollout.team_play import SeatPlayer
from maskteach.runs.adapters import adapter_of
from maskteach.runs.building import make_env
from maskteach.runs.config import Config
from maskteach.runs.crowds import with_slips
from maskteach.runs.model import make_policy
from maskteach.teaching import Teachers

GENERATIONS = 16
"""So many times in a run, the policy joins the pool."""
KEPT = 8
SLIPS = 0.4
"""The share of its moves that a past self makes at random, so that training also sees what follows a blunder."""


class SelfPlay:
    """Half of the games are against the policy as it is, and half against one of the pool, drawn for each rollout.

    Its partners are always the policy as it is.
    """

    def __init__(self, config: Config, batch: Teachers, model: Any, seats: Sequence[Seat]) -> None:
        if not adapter_of(config).plays_itself:
            raise config.error(("learner",), f"self-play needs ppo or dqn, not {config.learner}")
        self._config, self._batch, self._model, self._seats = config, batch, model, seats
        self._has_sides = False
        self._crowd, self._past = Crowd(batch), make_policy(config, batch)
        self._crowd.join(seats, None)  # for any game that is dealt before the first rollout
        self._slips = SLIPS * isinstance(batch.action_space, spaces.Discrete)
        self.pool: dict[str, Array] = {}
        """Each weight under `STEPS/NAME`, where that policy joined after so many steps."""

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

    def prepare(self, steps: int, total: int) -> None:
        """For the next rollout, of a run that aims at `total` steps."""
        if not self._has_sides:
            self._find_sides()
        kept = sorted({int(name.partition("/")[0]) for name in self.pool})
        if not kept or steps * GENERATIONS // total > kept[-1] * GENERATIONS // total:
            kept = [*kept, steps][-KEPT:]
            self.pool = {
                name: array for name, array in self.pool.items() if int(name.partition("/")[0]) in kept
            }
            self.pool |= {
                f"{steps}/{name}": each.numpy().copy()
                for name, each in self._model.policy.state_dict().items()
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
            seat.partner, seat.opponent = opponents[0], opponents[index % 2]

    def _find_sides(self) -> None:
        with make_env(self._config) as env:
            sides = SeatPlayer([env], self._batch.lesson, self._batch.options).find_sides()
        for seat in self._seats:
            seat.standings.sides = sides
        self._has_sides = True
