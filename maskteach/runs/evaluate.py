"""Scoring an agent on the env's own reward, and recording it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from maskteach.errors import RunError
from maskteach.runs.agent import Agent
from maskteach.runs.validation import MOST_ENVS
from maskteach.teaching.drawing import record_gif
from maskteach.teaching.play import Episode, summarize

SCORING_SEED = 2_000_000


def on_stock_env(agent: Agent) -> Agent:
    """The same agent, for the unmodified env that its own names in `metadata["stock_env"]`."""
    with agent.make_env() as env:
        stock = env.metadata.get("stock_env")
    if stock is None:
        raise RunError(f"--stock: {agent.config.env} has no stock version; leave the flag out")
    stages = [stage.model_dump() | {"tasks": ()} for stage in agent.config.stages]
    config = agent.config.changed({"env": stock, "tasks": (), "sample_tasks": False, "stages": stages})
    return Agent(config, agent.snapshot)


def evaluate(agent: Agent, episodes: int, seed: int = SCORING_SEED) -> dict[str, Any]:
    """Episode i uses the seed `seed + i`, and the policy's most likely actions."""
    with ExitStack() as stack:
        count = min(episodes, MOST_ENVS, 2 * agent.config.envs)
        envs = [stack.enter_context(agent.make_env()) for _ in range(count)]
        played = agent.player(envs).play(range(seed, seed + episodes), agent.choose)
        return summarize(played, envs[0]) | {"seed": seed, "env": agent.config.env}


def record(agent: Agent, seed: int, path: Path) -> Episode:
    with agent.make_env("rgb_array") as env:
        return record_gif(agent.player([env]), agent.choose, seed, path)
