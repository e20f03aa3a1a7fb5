"""How a policy plays when it is watched, in the window or in a preview."""

from typing import Any

from maskteach.masks.layout import Array
from maskteach.policy.distribution import TaughtDistribution
from maskteach.runs.agent import Agent


def is_deterministic(agent: Agent) -> bool:
    """Commands follow the lesson from the start. Unordered choices are drawn, or one would repeat for ever."""
    return bool(getattr(agent.policy, "ordered", ()))


def decide(agent: Agent, obs: Any, masks: Array) -> tuple[list[int], list[list[float]]]:
    """For one env: the choice in each dimension, and the probabilities of all its choices."""
    distribution = agent.distribution(obs, masks)
    actions = distribution.get_actions(is_deterministic(agent))
    if isinstance(distribution, TaughtDistribution):
        tables = distribution.probabilities(actions)
    else:
        parts = getattr(distribution, "distributions", None) or [distribution.distribution]
        tables = [part.probs for part in parts]
    return actions.long().ravel().tolist(), [table.ravel().tolist() for table in tables]
