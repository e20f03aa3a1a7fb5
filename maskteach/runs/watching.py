"""How a policy plays when it is watched, in the window or in a preview."""

from typing import Any

import numpy as np
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from maskteach.envs.batches import row, stack
from maskteach.policy.distribution import TaughtDistribution
from maskteach.rollout.play import RecurrentObs
from maskteach.runs.adapters import adapter_of
from maskteach.runs.agent import Agent
from maskteach.teaching import Allowed

DRAWS = 100


def is_deterministic(agent: Agent) -> bool:
    """Commands follow the lesson from the start. Unordered choices are drawn, or one would repeat for ever."""
    return adapter_of(agent.config).is_continuous or bool(getattr(agent.policy, "ordered", ()))


def decide(agent: Agent, obs: Any, limits: Any) -> tuple[list[Any], list[list[float]]]:
    """For one env: the choice in each dimension, and the probabilities of all its choices."""
    if isinstance(agent.policy, MaskableActorCriticPolicy):
        return _from_distribution(agent, agent.distribution(obs, limits))
    chosen = agent.choose(obs, limits, is_deterministic(agent)).ravel()
    # The other learners are asked many times, in one batch.
    limits = limits.repeated(DRAWS) if isinstance(limits, Allowed) else _repeated(limits)
    many = (
        RecurrentObs(_repeated(obs.obs), [*obs.teachers] * DRAWS)
        if isinstance(obs, RecurrentObs)
        else _repeated(obs)
    )
    drawn = agent.choose(many, limits, deterministic=False).reshape(DRAWS, -1).round().astype(int)
    sizes = agent.teacher.layout.sizes
    return chosen.tolist(), [
        (np.bincount(each, minlength=size) / DRAWS).tolist()
        for each, size in zip(drawn.T, sizes, strict=True)
    ]


def _repeated(batch: Any) -> Any:
    return stack([row(batch, 0)] * DRAWS)


def _from_distribution(agent: Agent, distribution: Any) -> tuple[list[int], list[list[float]]]:
    actions = distribution.get_actions(is_deterministic(agent))
    if isinstance(distribution, TaughtDistribution):
        tables = distribution.probabilities(actions)
    else:
        parts = getattr(distribution, "distributions", None) or [distribution.distribution]
        tables = [part.probs for part in parts]
    return actions.long().ravel().tolist(), [table.ravel().tolist() for table in tables]
