"""A trace as text: a few lines for each step."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from maskteach.lesson.schema import Lesson


def trace_lines(rows: Sequence[Mapping[str, Any]], lesson: Lesson | None, starts: Sequence[int]) -> str:
    actions = zip(lesson.actions, starts, strict=True) if lesson else ()
    names = {action.name: dict(enumerate(action.choices, start)) for action, start in actions}
    lines = []
    for row in rows:
        roles = "".join(f"  {role}: {side}" for role, side in row["roles"].items())
        lines.append(
            f"seed {row['seed']}, step {row['step']}{row['phase'] and ', phase ' + row['phase']}{roles}"
        )
        parts = {
            "signals": [f"{name} {value:.4g}" for name, value in row["signals"].items()],
            "mask": [
                f"{name} {_choices(each, names.get(name, {}))}" for name, each in row["allowed"].items()
            ],
            "rules": row["rules"],
            "action": [
                f"{name} {names.get(name, {}).get(each) or round(each, 2)}"
                for name, each in row["action"].items()
            ],
            "transition": [" -> ".join(row["transition"])] if row["transition"] and "reward" in row else [],
        }
        lines += [f"  {title:11}{'; '.join(items)}" for title, items in parts.items() if items]
    return "\n".join(lines)


def _choices(allowed: Sequence[int], names: Mapping[int, str]) -> str:
    """By name, or with runs of numbers as `3-9`."""
    if names:
        return ",".join(names[choice] for choice in allowed)
    runs = [
        [choice for _, choice in run]
        for _, run in groupby(enumerate(allowed), lambda pair: pair[1] - pair[0])
    ]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs)
