"""Builds examples/hardware/act.cpp, lets it play whole episodes, and compares its actions with those of the run.

    python benchmarks/cpp_agent.py PREFIX [RUN ...] [--episodes N]

PREFIX holds onnxruntime's C++ library, as after `micromamba create -p PREFIX -c conda-forge "onnxruntime-cpp=*=*cpu*"`.
Without a RUN it takes the shipped walker. Its observation must be one array, and its mask, if any, in the info.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

import maskteach
from maskteach.export.exact import export
from maskteach.runs.folder import TRAINED
from maskteach.teaching import declared

SOURCE = Path(__file__).resolve().parents[1] / "examples" / "hardware" / "act.cpp"
FIRST_SEED = 5_000_000  # used neither in training, nor in validation, nor by `export`


def build(prefix: Path, program: Path) -> None:
    headers, libraries = prefix / "include/onnxruntime/core/session", prefix / "lib"
    flags = [f"-I{headers}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lonnxruntime"]
    subprocess.run(["g++", "-std=c++17", "-Wall", SOURCE, "-o", program, *flags], check=True)


def draw_orders(agent, rng) -> list[float]:
    numbers = []
    for name, order in declared(agent.lesson).orders.items():
        numbers.append(
            rng.integers(len(order.choices)) if order.choices else round(rng.uniform(*order.range), 2)
        )
        agent.order(**{name: order.choices[numbers[-1]] if order.choices else numbers[-1]})
    return numbers


def play(agent, program: Path, graph: Path, seed: int) -> list[tuple[float, float]]:
    """The program's actions move the env. Gives how far each is from the agent's, and the seconds that it took."""
    names = [each.name for each in onnx.load(graph).graph.input if each.name != "state"]
    sensed = agent.inputs.sensed if agent.config.onboard else None
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    rng, found, is_over = np.random.default_rng(seed), [], False
    with agent.make_env() as env, subprocess.Popen([program, graph], **pipes) as child:
        obs, info = env.reset(seed=seed)
        agent.reset(env)
        while not is_over:
            if len(found) % 100 == 0:
                orders = draw_orders(agent, rng)
            given = {"observation": np.ravel(obs)[:sensed], "orders": orders, "mask": info.get("action_mask")}
            given |= {f"info.{key}": value for key, value in info.items()}
            numbers = np.concatenate([np.ravel(given[name]).astype(float) for name in names]).tolist()
            start = time.perf_counter()
            print(*numbers, file=child.stdin, flush=True)
            answer = child.stdout.readline().split()
            seconds = time.perf_counter() - start
            expected = np.asarray(agent.act(obs, info))
            action = np.array(answer, expected.dtype).reshape(expected.shape)
            found.append((np.abs(action - expected).max(), seconds))
            obs, _, terminated, truncated, info = env.step(action if action.ndim else int(action))
            is_over = terminated or truncated
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("runs", nargs="*", default=[TRAINED])
    parser.add_argument("--episodes", type=int, default=3)
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    unlike = 0
    with tempfile.TemporaryDirectory() as folder:
        program, out = Path(folder, "act"), Path(folder, "agent")
        build(args.prefix.resolve(), program)
        for run in args.runs:
            agent = maskteach.load(run)
            export(agent, out)
            seeds = range(FIRST_SEED, FIRST_SEED + args.episodes)
            gaps, seconds = np.concatenate(
                [play(agent, program, out / "agent.onnx", each) for each in seeds]
            ).T
            unlike += (gaps > 1e-4).sum()
            print(
                f"{Path(run).name}: {(gaps <= 1e-4).sum()} of {len(gaps)} actions alike in {args.episodes} episodes; "
                f"the median decision takes {1000 * np.median(seconds):.2f} ms, with the pipes"
            )
    sys.exit(bool(unlike))


if __name__ == "__main__":
    main()
