"""A robot's wear over many decisions, beside the limits of its file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from maskteach.masks.layout import Array
from maskteach.robots.design import Design
from maskteach.robots.wear import NO_STOP

AT_STOP = 1.0
"""In degrees or millimetres. A joint that is pushed past its stop is at it too."""
AT_LIMIT = 0.99
"""The share of its greatest torque at which a motor is at its limit."""
CONCERNS = {"at_stop": (0.05, "is at its stop"), "at_torque_limit": (0.1, "is at its torque limit")}
"""For a joint: the share of the decisions that is too much, and the words for it."""
CONTACTS = {
    "self_contact": (0.01, "its links touch each other"),
    "touch": (0.01, "more than its feet touch the ground"),
}


class WearLog:
    def __init__(self, design: Design) -> None:
        self._design, names, feet = design, design.whole.names, design.gauges.feet
        self._keys = {
            **{what: [f"{name}_{what}" for name in names] for what in ("torque", "speed", "power", "margin")},
            **{what: [f"{foot}_{what}" for foot in feet] for what in ("slip", "impact", "down")},
            "contacts": list(CONTACTS),
        }
        self._rows: dict[str, list[Array]] = {what: [] for what in self._keys}

    def add(self, info: Mapping[str, Any]) -> None:
        for what, keys in self._keys.items():
            self._rows[what].append(np.array([info[key] for key in keys], np.float32))

    def figures(self) -> dict[str, Any]:
        """For each of the `joints` and `feet`; the shares of the decisions with other contacts; and the `worst`."""
        design, seen = self._design, {what: np.array(rows, float) for what, rows in self._rows.items()}
        gauges, torques = design.gauges, seen["torque"]
        model, joints = design.model, design.model.actuator_trnid[:, 0]
        drag = model.dof_dampingpoly[model.jnt_dofadr[joints], 1]
        fastest = np.cbrt(np.maximum(gauges.most, -gauges.least) / np.where(drag > 0, drag, np.nan))
        of_joints = {
            "peak_torque": np.abs(torques).max(0),
            "max_torque": np.maximum(gauges.most, -gauges.least),
            "at_torque_limit": (np.maximum(torques / gauges.most, torques / gauges.least) >= AT_LIMIT).mean(
                0
            ),
            "peak_speed": np.abs(seen["speed"]).max(0),
            "max_speed": fastest * design.units,
            "mean_power": np.abs(seen["power"]).mean(0),
            "least_margin": np.where(seen["margin"].min(0) < NO_STOP, seen["margin"].min(0), np.nan),
            "at_stop": (seen["margin"] <= AT_STOP).mean(0),
        }
        of_feet = {
            "down": seen["down"].mean(0),
            "mean_slip": seen["slip"].sum(0) / np.maximum(seen["down"].sum(0), 1),
            "peak_impact": seen["impact"].max(0),
        }
        figures = {
            "joints": _by_name(design.whole.names, of_joints),
            "feet": _by_name(gauges.feet, of_feet),
            **dict(zip(CONTACTS, seen["contacts"].mean(0).tolist(), strict=True)),
        }
        return figures | _worst(figures)


def _by_name(names: list[str], columns: dict[str, Array]) -> dict[str, dict[str, float | None]]:
    """What has no limit is None."""
    return {
        name: {key: float(values[at]) if np.isfinite(values[at]) else None for key, values in columns.items()}
        for at, name in enumerate(names)
    }


def _worst(figures: dict[str, Any]) -> dict[str, Any]:
    found = [(figures[key] / most, figures[key], words) for key, (most, words) in CONTACTS.items()]
    for name, joint in figures["joints"].items():
        found += [
            (joint[key] / most, joint[key], f"{name} {words}") for key, (most, words) in CONCERNS.items()
        ]
    excess, share, words = max(found)
    if share:
        return {"worst": f"{words} in {share:.1%} of the decisions", "is_too_hard": excess > 1}
    name, joint = max(
        figures["joints"].items(), key=lambda item: item[1]["peak_torque"] / (item[1]["max_torque"] or np.inf)
    )
    used = joint["peak_torque"] / (joint["max_torque"] or np.inf)
    return {"worst": f"{name} comes to {used:.0%} of its torque limit", "is_too_hard": False}
