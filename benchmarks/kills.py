"""Kills `maskteach train` at random moments, and checks each time that nothing saved was lost.

    python benchmarks/kills.py --kills 60 --json

The trainers are forked from this process, so that torch is imported once. Linux only.
"""

import argparse
import json
import tempfile
from pathlib import Path

import common  # noqa: F401 (puts the helpers of the tests on the path)
from killing import kill_many


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counts = kill_many(Path(folder), options.kills, options.seed)
    print(json.dumps(counts) if options.json else "\n".join(f"{k:32} {v}" for k, v in counts.items()))


if __name__ == "__main__":
    main()
