"""Made this folder, with release 2b6168a on the path. It is kept as a record: never run it again."""

import json
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from sb3_contrib import MaskablePPO

import maskteach
from maskteach.callbacks import ActionMaskCallback

SMALL = {
    "steps": 128,
    "envs": 2,
    "actors": 0,
    "policy": {"layers": [4]},
    "ppo": {"n_steps": 16, "batch_size": 32, "n_epochs": 2, "learning_rate": 0.02, "optimizer": "adam"},
    "validation": {"episodes": 1, "tolerance": 10_000},
}
ROBOT = {"env": "maskteach/Robot-v0", "env_kwargs": {"robot": "../prepared/prepared.xml", "seconds": 1}}
WALKER = {"env": "maskteach/Walker-v0", "wrappers": [{"TimeLimit": {"max_episode_steps": 40}}]}
RUNS = {
    "gaits": ROBOT | {"lesson": "pup-gaits", "show": ["phase", "steps"], "bins": 41},
    "onboard": ROBOT | {"lesson": "pup-trot", "show": ["phase"], "onboard": True, "history": [2]},
    "unstated": WALKER | {"lesson": "unstated.yaml", "show": ["phase"]},
    "memory": {"env": "Taxi-v4", "lesson": "memory.yaml", "show": ["turns", "last(move)", "since(move)"]},
    "game": {"env": "classic/tictactoe-v3", "normalize": False},
}


def command(words):
    subprocess.run([sys.executable, "-m", "maskteach", *words.split()], check=True)


def actions_of(agent):
    env = agent.make_env()
    obs, info = env.reset(seed=0)
    agent.reset()
    if agent.config.env == ROBOT["env"]:
        agent.order(forward=0.4, turn=0.2)
    if "gait" in getattr(agent.lesson, "orders", ()):
        agent.order(gait="pace")
    actions = []
    for _ in range(30):
        action = agent.act(obs, info)
        actions.append(np.asarray(action).tolist())
        obs, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            break
    return actions


if __name__ == "__main__":
    command("init pup --out prepared")
    expected = {}
    for name, config in RUNS.items():
        Path(f"sources/{name}.config.json").write_text(json.dumps(SMALL | config) + "\n")
        command(f"train --config sources/{name}.config.json --out runs/{name}")
        expected[name] = actions_of(maskteach.load(f"runs/{name}"))
        if name != "game":
            command(f"export runs/{name} --out exports/{name}")
    Path("sources/suite.yaml").write_text("format: 1\nname: short\nseeds: [5]\nsuccess_return: -1000\n")
    command("collect runs/unstated --suite sources/suite.yaml --episodes 1 --out short-v0")
    env = maskteach.teach(gym.make("Taxi-v4"), {"actions": ["move"], "rules": [{"forbid": {"move": [0]}}]})
    model = MaskablePPO(maskteach.TaughtPolicy, env, n_steps=32, policy_kwargs={"net_arch": [2]}, seed=0)
    model.learn(32, ActionMaskCallback()).save("model.zip")
    expected["model"] = [
        int(model.predict(env.reset(seed=seed)[0], action_masks=env.action_masks(), deterministic=True)[0])
        for seed in range(8)
    ]
    Path("expected.json").write_text(json.dumps(expected) + "\n")
