"""Physics steps and wall time to a solved walker: a mean of 300 over 100 unseen episodes.

maskteach runs as a user would run it, `maskteach train --steps N`, timed from outside: start-up and
validation are included. The peers are SB3's PPO and TQC with RL Zoo's settings on BipedalWalker-v3,
stopped at a time cap. Steps count training only; validation's are listed beside them.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
import torch
from common import SCORING_SEED, SOLVED, report
from sb3_contrib import TQC
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import maskteach
from maskteach.evaluation.scores import evaluate, on_stock_env
from maskteach.runs.folder import RunFolder

ENV = "BipedalWalker-v3"
EPISODES = 100


def taught(config: str, steps: int, seed: int, stock: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        flags = ["--config", config, "--steps", str(steps), "--seed", str(seed), "--out", str(out)]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "maskteach", "train", *flags], stdout=subprocess.DEVNULL
        )
        while _is_running(process):
            peak = max(peak, _resident(process))
        seconds = time.perf_counter() - began
        if not (out / "best.npz").exists():
            sys.exit("training failed")
        agent = maskteach.load(out)
        scores = evaluate(on_stock_env(agent) if stock else agent, EPISODES, SCORING_SEED)
        rows = RunFolder.open(out).metrics()
    return {
        "budget": steps,
        "seed": seed,
        "model_steps": agent.snapshot.metadata.steps,
        "validation_steps": sum(row["validation"]["steps"] for row in rows if "validation" in row),
        "seconds": round(seconds, 1),
        "megabytes": round(peak / 1e6),
    } | {name: round(scores[name], 1) for name in ("mean_return", "falls", "lead_swaps", "mask_violations")}


def _is_running(process: psutil.Popen) -> bool:
    try:
        process.wait(0.5)
    except psutil.TimeoutExpired:
        return True
    return False


def _resident(process: psutil.Process) -> int:
    """Summed over the processes, so the pages that they share count more than once."""
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def peer(name: str, seed: int, cap: float) -> dict[str, Any]:
    torch.set_num_threads(1)
    began = time.perf_counter()
    model: Any
    if name == "ppo":
        venv = VecNormalize(make_vec_env(ENV, 32, seed), gamma=0.999)
        model = PPO("MlpPolicy", venv, n_steps=2048, batch_size=64, gamma=0.999, clip_range=0.18, seed=seed)
    else:
        model = TQC(
            "MlpPolicy",
            ENV,
            learning_rate=7.3e-4,
            buffer_size=300_000,
            learning_starts=10_000,
            tau=0.02,
            gamma=0.98,
            train_freq=64,
            gradient_steps=64,
            use_sde=True,
            policy_kwargs={"log_std_init": -3, "net_arch": [400, 300]},
            seed=seed,
        )
    model.learn(5_000_000, lambda *_: time.perf_counter() - began < cap)
    seconds = time.perf_counter() - began
    scores = {"mean_return": round(_score(model), 1)}
    return {"peer": name, "seed": seed, "steps": model.num_timesteps, "seconds": round(seconds)} | scores


def _score(model: Any) -> float:
    envs = [gym.make(ENV) for _ in range(EPISODES)]
    playing = {env: env.reset(seed=SCORING_SEED + index)[0] for index, env in enumerate(envs)}
    normalizer, total = model.get_vec_normalize_env(), 0.0
    while playing:
        obs = np.array(list(playing.values()))
        actions, _ = model.predict(normalizer.normalize_obs(obs) if normalizer else obs, deterministic=True)
        for env, action in zip(list(playing), actions, strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del playing[env]
    return total / EPISODES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", nargs="*", default=["walker"], help="such as walker-untaught")
    parser.add_argument("--steps", nargs="+", type=int, default=[100_000], help="the budgets to try")
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 102, 103, 104, 105])
    parser.add_argument("--stock", action="store_true", help="score on Gymnasium's own walker")
    parser.add_argument("--peers", nargs="*", choices=["ppo", "tqc"], default=["ppo", "tqc"])
    parser.add_argument("--cap", type=float, default=120, help="seconds of training for each peer")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    runs, summaries = [], []
    for config in arguments.config:
        for steps in arguments.steps:
            rows = [taught(config, steps, seed, arguments.stock) for seed in arguments.seeds]
            runs += [{"config": config} | row for row in rows]
            medians = {
                f"median_{key}": median(row[key] for row in rows) for key in ("mean_return", "seconds")
            }
            solved = f"{sum(row['mean_return'] >= SOLVED for row in rows)} of {len(rows)}"
            summaries.append({"config": config, "budget": steps, "solved": solved} | medians)
    peers = [peer(name, arguments.seeds[0], arguments.cap) for name in arguments.peers]
    report({"runs": runs, "summary": summaries, "peers": peers}, arguments.json)


if __name__ == "__main__":
    main()
