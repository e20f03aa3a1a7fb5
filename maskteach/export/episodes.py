"""Episodes of an agent, which show what its env gives, and against which agent.onnx is held."""

from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from maskteach.envs.observations import RAW_OBS
from maskteach.errors import InputError
from maskteach.lesson.schema import Order
from maskteach.masks.layout import Array
from maskteach.masks.own import OwnMask
from maskteach.runs.acting import BaseAgent
from maskteach.teaching import declared
from maskteach.training.validation import SCORING_SEED

LONGEST = 10
"""An episode is cut off after so many times the decisions that were asked for."""
ORDERS_LAST = 40


class Sample(NamedTuple):
    """One decision."""

    obs: Any
    """As the env gave it, before the run flattened it."""
    info: dict[str, Any]
    mask: Array | None
    """The env's own, as flags in the order of its dimensions."""
    orders: list[float]
    action: Any

    def source(self, root: str) -> Any:
        return self.obs if root == "obs" else self.info


def record(agent: BaseAgent, decisions: int) -> list[list[Sample]]:
    """Whole episodes, until they hold so many decisions. Orders change as they go."""
    episodes: list[list[Sample]] = []
    rng, orders, codec = np.random.default_rng(0), declared(agent.lesson).orders, agent.batch.env_codec
    with agent.make_env() as env:
        own = OwnMask(codec, env)
        own.guesses = 0
        while len(episodes) < decisions and sum(map(len, episodes)) < decisions:
            (obs, info), is_over = env.reset(seed=SCORING_SEED + len(episodes)), False
            episode: list[Sample] = []
            episodes.append(episode)
            agent.reset(env)
            own.check_space()
            with suppress(InputError):  # the agent has found no action, and so the episode ends
                while not is_over and len(episode) < LONGEST * decisions:
                    if len(episode) % ORDERS_LAST == 0:
                        given = {name: _drawn(order, rng) for name, order in orders.items()}
                        agent.order(**{name: _said(orders[name], value) for name, value in given.items()})
                    action, bits = agent.act(obs, info, deterministic=True), own.read(obs, info)
                    mask = None if bits is None else _flags(bits, codec.env_sizes, codec.order)
                    seen = info[RAW_OBS] if agent.inputs.parts else obs
                    episode.append(Sample(_copy(seen), _copy(info), mask, [*given.values()], _copy(action)))
                    obs, _, terminated, truncated, info = env.step(action)
                    is_over = terminated or truncated
    return episodes


def _drawn(order: Order, rng: np.random.Generator) -> float:
    """One of few digits, as a person would give it."""
    if order.range is None:
        return float(rng.integers(len(order.choices)))
    return order.within(round(rng.uniform(*order.range), 3))


def _said(order: Order, value: float) -> float | str:
    return order.choices[int(value)] if order.choices else value


def _flags(bits: list[int], sizes: tuple[int, ...], order: list[int]) -> Array:
    return np.array([bits[at] >> choice & 1 for at in np.argsort(order) for choice in range(sizes[at])], bool)


def _copy(value: Any) -> Any:
    """An env may go on to change what it gave. What cannot be copied holds no numbers for a lesson."""
    if isinstance(value, dict):
        return {key: _copy(part) for key, part in value.items()}
    try:
        return deepcopy(value)
    except TypeError:
        return value
