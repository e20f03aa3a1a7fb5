"""The first seconds of an unseen episode, as the docs show them.

python benchmarks/film.py RUN GIF [SECONDS [ORDER=VALUE,VALUE ... | task.KEY=VALUE]]
"""

import sys
from pathlib import Path

from common import SCORING_SEED

import maskteach
from maskteach.agents.team import members_of
from maskteach.evaluation.episodes import task_env
from maskteach.rollout.drawing import decisions_per_second, record_gif


def film(run: str, gif: str, seconds: str = "4", *orders: str) -> None:
    agent = maskteach.load(run, allow_import=True)
    tasks = [each.removeprefix("task.").partition("=") for each in orders if each.startswith("task.")]
    if orders and not tasks:
        agent.order(
            **{name: values.split(",") for name, _, values in (each.partition("=") for each in orders)}
        )
    envs = members_of(task_env(agent, {key: float(value) for key, _, value in tasks}, "rgb_array"))
    limit = round(float(seconds) * decisions_per_second(envs[0]))
    record_gif(agent.player(envs), agent.choose, SCORING_SEED, Path(gif), limit)


if __name__ == "__main__":
    film(*sys.argv[1:])
