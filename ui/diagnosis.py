"""A diagnosis for people."""

from collections.abc import Mapping
from typing import Any

TOGETHER = 0.3
"""The least correlation of two feet's contacts that is worth a mention."""
ENDINGS = {
    "fell": "fell",
    "terminated": "ended by the env",
    "truncated": "ran out of time",
    "lesson": "ended by the lesson",
    "cut": "cut off",
}


def diagnosis_lines(diagnosis: Mapping[str, Any]) -> list[str]:
    endings = (
        f"{each['episodes']} {ENDINGS[each['ending']]}" + f" in {each['phase']}" * bool(each["phase"])
        for each in diagnosis["endings"]
    )
    length = f"length: {diagnosis['mean_steps']:,.0f} steps"
    if "steps_without_lesson" in diagnosis:
        length += f"; untrained and with no lesson, {diagnosis['steps_without_lesson']:,.0f}"
    lines = [f"endings: {', '.join(endings)}", length]
    if "distance" in diagnosis:
        lines.append(f"travelled: {diagnosis['distance']:.1f} m")
    if "ground_share" in diagnosis:
        shares = ", ".join(f"{foot} {share:.0%}" for foot, share in diagnosis["ground_share"].items())
        lines.append(f"on the ground: {shares}; no foot {diagnosis['flight']:.0%}")
    if pairs := [(pair, value) for pair, value in diagnosis.get("together", {}).items() if value > TOGETHER]:
        lines.append(
            "in step: " + "; ".join(f"{pair.replace(' ', ' and ')} {value:.2f}" for pair, value in pairs)
        )
    return lines + [f"! {finding}" for finding in diagnosis["findings"]]
