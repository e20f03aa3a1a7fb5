"""How a policy plays when it is watched, in the window or in a preview."""

from typing import Any

from maskteach.runs.adapters import adapter_of
from maskteach.runs.agent import Agent
from maskteach.teaching import declared


def is_deterministic(agent: Agent) -> bool:
    """Commands follow the lesson from the start. Unordered choices are drawn, or one would repeat for ever."""
    if agent.is_mixed:
        return False
    return (
        bool(declared(agent.lesson).prefer)
        or adapter_of(agent.config).is_continuous
        or bool(getattr(agent.policy, "ordered", ()))
    )


def decide(agent: Agent, obs: Any, limits: Any) -> tuple[list[Any], list[list[float]]]:
    """For one env: the choice in each dimension, and the probabilities of all its choices."""
    chosen = agent.choose(obs, limits, is_deterministic(agent)).reshape(1, -1)
    return chosen[0].tolist(), [each[0].tolist() for each in agent.chances(obs, limits, chosen)]
