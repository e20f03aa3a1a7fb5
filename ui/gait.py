"""A plot of the joints over one cycle of the phases, against their ranges, with the env's contacts."""

from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np

from maskteach.rollout.cycles import Cycle, Frame
from maskteach.ui.plotting import new_figure
from maskteach.ui.terminal import plain

MOST_PANELS = 12  # more would be too small to read
MOST_FAINT = 15  # other cycles, drawn behind the usual one
UNITS = {"angles": "degrees", "commands": "command", "goals": "goal"}


def plot_gait(cycles: Sequence[Cycle], path: Path) -> None:
    """Draws the cycle of median length. Others are faint, each phase stretched to the length that it has there."""
    cycle = cycles[len(cycles) // 2]
    frames = list(chain.from_iterable(cycle))
    edges = [0, *accumulate(map(len, cycle))]
    held = {(reading.kind, reading.name) for frame in frames for reading in frame.readings}
    panels = sorted(held)[:MOST_PANELS]
    heights = [1.4] * len(panels) + [0.35 * len(frames[0].contacts)] * bool(frames[0].contacts)
    with new_figure(path, (9, 1.3 + sum(heights))) as figure:
        rows = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        others = cycles[:: len(cycles) // MOST_FAINT + 1]
        for axes, (kind, name) in zip(rows, panels, strict=False):
            _ranges(axes, frames, kind, name)
            for other in others:
                axes.plot(_stretched(other, edges), _values(other, kind, name), color="0.6", linewidth=0.5)
            axes.plot(range(len(frames)), _values(cycle, kind, name), color="black", marker=".")
            axes.set_ylabel(f"{plain(name)}\n({UNITS[kind]})")
        if frames[0].contacts:
            _contacts(rows[-1], frames)
        for axes in rows:
            for edge in edges[1:-1]:
                axes.axvline(edge - 0.5, color="0.4", linestyle=":", linewidth=1)
        names = rows[0].secondary_xaxis("top")
        middles = [edge + (len(stay) - 1) / 2 for edge, stay in zip(edges, cycle, strict=False)]
        names.set_xticks(middles, [plain(stay[0].phase) for stay in cycle], fontsize=8)
        rows[-1].set(xlabel="decisions", xlim=(-0.5, len(frames) - 0.5))
        rows[-1].xaxis.get_major_locator().set_params(integer=True)
        figure.suptitle(f"A usual cycle (black), others of {len(cycles)} (grey), and the ranges (blue)")


def _values(cycle: Cycle, kind: str, name: str) -> list[float]:
    frames = chain.from_iterable(cycle)
    if kind != "commands":
        return [frame.signals[name] for frame in frames]
    return [
        next((each.value for each in frame.readings if (each.kind, each.name) == (kind, name)), np.nan)
        for frame in frames
    ]


def _stretched(cycle: Cycle, edges: Sequence[int]) -> list[float]:
    return [
        first + (stop - first) * index / len(stay)
        for stay, first, stop in zip(cycle, edges, edges[1:], strict=False)
        for index in range(len(stay))
    ]


def _ranges(axes: Any, frames: Sequence[Frame], kind: str, name: str) -> None:
    for index, frame in enumerate(frames):
        for each in frame.readings:
            if (each.kind, each.name) == (kind, name):
                span = index - 0.5, index + 0.5
                axes.fill_between(span, each.low, each.high, color="C0", alpha=0.3, linewidth=0)
                axes.hlines([each.low, each.high], *span, color="C0", linewidth=2 if each.firm else 0.5)


def _contacts(axes: Any, frames: Sequence[Frame]) -> None:
    names = list(frames[0].contacts)
    for row, name in enumerate(names):
        touching = [(index - 0.5, 1) for index, frame in enumerate(frames) if frame.contacts[name]]
        axes.broken_barh(touching, (row - 0.35, 0.7), color="0.25", linewidth=0)
    axes.set_yticks(range(len(names)), [plain(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
