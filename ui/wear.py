"""What a gait does to a robot, as tables."""

from collections.abc import Mapping
from typing import Any

from maskteach.ui.tables import table

_OF_JOINTS = {
    "peak_torque": ("peak torque\n(Nm)", ".3g"),
    "max_torque": ("its\nlimit", ".3g"),
    "at_torque_limit": ("time at\nthe limit", ".1%"),
    "peak_speed": ("peak speed\n(deg/s)", ".0f"),
    "max_speed": ("its\nlimit", ".0f"),
    "mean_power": ("mean power\n(W)", ".1f"),
    "least_margin": ("closest to\na stop (deg)", ".1f"),
    "at_stop": ("time at\na stop", ".1%"),
}
_OF_FEET = {
    "down": ("time down", ".0%"),
    "mean_slip": ("mean slip (m/s)", ".2f"),
    "peak_impact": ("peak force (weights)", ".1f"),
}


def _table(title: str, parts: Mapping[str, Any], columns: dict[str, tuple[str, str]]) -> str:
    rows = [
        [name, *("-" if part[key] is None else format(part[key], form) for key, (_, form) in columns.items())]
        for name, part in parts.items()
    ]
    return table([title, *(header for header, _ in columns.values())], rows, right=range(1, len(columns) + 1))


def wear_report(wear: Mapping[str, Any]) -> str:
    verdict = "; that is too hard on a real robot" if wear["is_too_hard"] else ""
    return (
        f"{_table('joint', wear['joints'], _OF_JOINTS)}\n\n{_table('foot', wear['feet'], _OF_FEET)}\n\n"
        f"links touch each other in {wear['self_contact']:.1%} of the decisions, "
        f"and more than the feet touch the ground in {wear['touch']:.1%}\n"
        f"the worst: {wear['worst']}{verdict}"
    )
