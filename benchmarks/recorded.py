"""A trained flip is recorded as a CSV file, which `init --recording` turns into a lesson that teaches it anew.

python benchmarks/recorded.py RUN [SEED]       # RUN is one of `maskteach train --lesson pup-flip`
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import SCORING_SEED, report
from moves import EPISODES, judged

import maskteach
from maskteach.robots.preparing import DECISION
from maskteach.runs.config import load_config
from maskteach.runs.starter import Clip, starter, write_starter
from maskteach.training.trainer import Trainer

FRAMES = 75


def record(run: str, path: Path) -> None:
    agent, rows = maskteach.load(run), []
    env = agent.make_env()
    (obs, info), robot = env.reset(seed=SCORING_SEED), env.unwrapped
    agent.reset()
    for frame in range(FRAMES):
        rows.append([frame * DECISION, *robot.data.qpos])
        obs, *_, info = env.step(agent.act(obs, info))
    joints = [robot.model.joint(at).name for at in range(1, robot.model.njnt)]
    np.savetxt(path, rows, "%.4f", ",", header=",".join(["time,x,y,z,qw,qx,qy,qz", *joints]), comments="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(sys.argv[1], clip := (folder := Path(scratch)) / "flip.csv")
        write_starter(starter("pup", kind="move", clip=Clip(clip)), folder)
        config = load_config(folder / "config.yaml").changed(
            {"seed": int(*sys.argv[2:3] or "2"), "actors": 1}
        )
        with Trainer(config, folder / "run") as trainer:
            trainer.run()
            row = {
                "lines": len((folder / "lesson.yaml").read_text().splitlines()),
                "seconds": round(trainer.seconds),
            }
        report(row | judged(maskteach.load(folder / "run"), {"judge": "backflip"}, EPISODES), False)
