"""Fuzzes expressions against a plain evaluator, and lessons through load, save, load and their masks.

    python benchmarks/fuzz.py --seconds 600 --json

Each case is a function of its seed alone, so a failure is repeated by calling it with that seed.
"""

import argparse
import json
import sys
import time
import traceback
from collections import Counter
from itertools import count

import common  # noqa: F401 (puts the helpers of the tests on the path)
from array_cases import array_case
from fuzz_cases import expression_case, lesson_case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0, help="the first case's")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    seeds = {
        expression_case: count(options.seed),
        lesson_case: count(options.seed),
        array_case: count(options.seed),
    }
    spent, cases, failures = dict.fromkeys(seeds, 0.0), Counter[str](), []
    end = time.monotonic() + options.seconds
    while (began := time.monotonic()) < end:
        case = min(spent, key=spent.__getitem__)  # they share the time equally
        try:
            cases["masks"] += case(seed := next(seeds[case])) or 0
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            failures.append(f"{case.__name__}({seed}): {place.name}:{place.lineno}: {error!r:.300}")
            print(failures[-1], file=sys.stderr, flush=True)
        cases[case.__name__] += 1
        spent[case] += time.monotonic() - began
    result = {**cases, "cpu_seconds": round(time.process_time()), "failures": len(failures)}
    print(json.dumps(result) if options.json else "\n".join(f"{k:16} {v}" for k, v in result.items()))
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
