"""Ranges for people: what each asked for beside what was observed, and which of them to move."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from maskteach.lesson.fitting import Hint
from maskteach.ui.tables import table

MOST_HINTS = 6


def _span(ends: Sequence[float], kind: object) -> str:
    return " to ".join(f"{round(end)}" if kind == "angles" else f"{end + 0.0:.3g}" for end in ends)


def _name(key: Sequence[object]) -> str:
    return ".".join(map(str, key)).removeprefix("phases.")


def range_table(ranges: Iterable[Mapping[str, Any]]) -> str:
    rows = [
        [
            _name(each["key"]),
            _span(each["asked"], kind := each["key"][-2]),
            _span(each["observed"], kind),
            f"{1 - each['below'] - each['above']:.0%}",
            f"{each['off']:.1f}" if kind == "angles" else f"{each['off']:.2f}",
        ]
        for each in ranges
    ]
    return table(["range", "asked", "observed (10% to 90%)", "inside", "mean off"], rows, right=range(1, 5))


def hint_lines(hints: Sequence[Hint]) -> str:
    lines = ["The policy keeps leaving these ranges:"]
    for hint in hints[:MOST_HINTS]:
        asked, fitted = (f"[{low:.3g}, {high:.3g}]" for low, high in (hint.asked, hint.fitted))
        way = "raise" if hint.side == "above" else "lower"
        what = f"lags, then swings on past {asked}," if hint.is_passed else f"{hint.side} {asked}"
        lines.append(
            f"  {_name(hint.key)}: {what} {hint.share:.0%} of the time; {way} it to {fitted}"
            + ("" if hint.is_written_out else " (on average: an end is an expression)")
        )
    if len(hints) > MOST_HINTS:
        lines.append(f"  and {len(hints) - MOST_HINTS} more, by less")
    return "\n".join(lines)
