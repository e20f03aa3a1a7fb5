"""A published robot from its file to `agent.onnx`, which then drives it in that file, in plain MuJoCo.

    python benchmarks/hardware.py [g1-walk] [--steps 1600000]

The config is the one that `init` writes, with its lines for hardware. The robot is told to go 0.5 m/s for a
minute, by examples/hardware/walk.py, which adds a fifth of its mass as a load.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import report
from drafts import DRAFTS, measure, started
from published_robots import published
from ruamel.yaml import YAML

WALK = Path(__file__).parents[1] / "examples" / "hardware" / "walk.py"
PACKAGE = "example-robot-data"


def for_mujoco(path: Path, folder: Path) -> Path:
    """MuJoCo itself knows no `package://`. Nothing else of the file is changed."""
    home = next((each for each in path.parents if each.name == PACKAGE), None)
    if home is None:
        return path
    (folder / path.name).write_text(path.read_text().replace(f"package://{PACKAGE}", str(home)))
    return folder / path.name


def output(*command: object) -> str:
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, check=True)
    return done.stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", nargs="?", default="g1-walk")
    parser.add_argument("--steps", type=int, default=1_600_000)
    parser.add_argument("--actors", type=int, default=1, help="1 trains on one core")
    parser.add_argument("--keep", type=Path, help="a folder for the run and the export")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        changes = {
            "sample_tasks": True,
            "onboard": True,
            "steps": args.steps,
            "actors": args.actors,
            "seed": 1,
        }
        changes["stages"] = [{"name": "plain", "tasks": [{}], "promote_at": 600}, {"name": "varied"}]
        changes["ppo"] = {"target_kl": 0.2}
        row = measure(started(args.name, Path(temporary)).changed(changes), folder / "run")
        output("-m", "maskteach", "export", folder / "run", "--out", folder / "agent")
        file = for_mujoco(published(YAML().load(DRAFTS / f"{args.name}.yaml")["env"]), folder)
        report(row | {"in_its_own_file": output(WALK, folder / "agent", file, 60)}, args.json)


if __name__ == "__main__":
    main()
