"""From what the policy gives to the action that the env takes."""

from collections.abc import Hashable, Sequence

import numpy as np

from maskteach.envs.units import Units
from maskteach.graph.nodes import Node, apply, clip, constant, equal, floor, gather, join, least, total, where
from maskteach.graph.operations import Op
from maskteach.teaching.step.allowed import ROUNDING
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.step.ranges import straying_cost


def choose(moment: Moment, driven: Sequence[int]) -> dict[Hashable, Node]:
    """A continuous policy's values run from -1 to 1, and stand for the commands that are allowed now."""
    bound, values, commands, choices = moment.bound, moment.values, [], []
    for at, (offset, size) in enumerate(zip(bound.layout.offsets, bound.sizes, strict=True)):
        share = (
            (clip(values["unit"][driven.index(at)], -1.0, 1.0) + 1.0) / 2.0 if at in driven else constant(0.0)
        )
        commands.append((1.0 - share) * values["ends"][2 * at] + share * values["ends"][2 * at + 1])
        between = (commands[-1] + 1.0) * (size - 1) / 2.0
        choices.append(
            between if bound.is_exact(at) else _nearest(between, values["flags"][offset : offset + size])
        )
    return {"commands": join(commands), "choices": join(choices)}


def _nearest(between: Node, flags: Node) -> Node:
    """The nearest allowed choice; of two, the even one if they are neighbours, and else the lower."""
    rounded, places = floor(between + 0.5), constant(np.arange(flags.width))
    rounded = rounded - equal(rounded - between, 0.5) * (rounded % 2.0)
    distances = where(flags, abs(places - between), np.inf)
    return where(
        gather(flags, rounded), rounded, least(where(distances <= least(distances), places, flags.width))
    )


def in_env_order(moment: Moment, choices: Node) -> Node:
    bound = moment.bound
    signs = np.array([-1.0 if at in bound.flips else 1.0 for at in range(len(bound.sizes))])
    return moment.mirrored(choices[bound.twins] * signs + (np.array(bound.sizes) - 1) * (signs < 0), choices)


def act(moment: Moment, units: Units | None) -> dict[Hashable, Node]:
    """The env's action, with what the step needs to know of the choices. `ok` says whether the mask allows them."""
    bound, values, choices = moment.bound, moment.values, moment.values["choices"]
    picked = constant(-1.0)
    for number, edge in enumerate(bound.edges):
        if edge.written.may is not None and bound.selector is not None:
            is_picked = values["offers"][number] & equal(
                choices[bound.selector], bound.phase_choices[edge.target]
            )
            picked = where(is_picked, number, picked)
    cost = straying_cost(moment, of_commands=True)
    return {
        "ok": _is_allowed(moment) + 0.0 * cost,
        "action": _action(moment, units),
        "picked": picked,
        "action_cost": cost,
    }


def _is_allowed(moment: Moment) -> Node:
    layout, values, choices = moment.bound.layout, moment.values, moment.values["choices"]
    sizes = np.array(layout.sizes)
    is_there = (choices >= 0.0) & (choices < sizes)
    places = [choices + np.array(layout.offsets)]
    for (parent, child), table in zip(layout.links, layout.table_offsets, strict=False):
        places.append(table + choices[parent] * layout.sizes[child] + choices[child])
    flags = gather(values["flags"], join(places))
    if not moment.bound.setting.is_exact:
        return where(least(is_there), least(flags), 0.0)
    commands = 2.0 * choices / np.maximum(sizes - 1, 1) - 1.0
    inside = (commands >= values["ends"][::2] - ROUNDING) & (commands <= values["ends"][1::2] + ROUNDING)
    return least(where(np.arange(len(sizes)) < moment.bound.codec.added, where(is_there, flags, 0.0), inside))


def _action(moment: Moment, units: Units | None) -> Node:
    """A number for each of the env's dimensions. No rounding takes a continuous one out of what is allowed."""
    bound, codec = moment.bound, moment.bound.codec
    choices = in_env_order(moment, moment.values["choices"])[codec.added :]
    if codec.values is None:
        return choices + np.array(codec.starts[codec.added :])
    table = codec.values.astype(float)
    binned = gather(table, choices + np.arange(len(table)) * table.shape[1])
    if not bound.setting.is_exact and (codec.values.dtype.kind != "f" or not bound.has_rules):
        return binned
    middle, reach = (table[:, 0] + table[:, -1]) / 2, (table[:, -1] - table[:, 0]) / 2
    outer = constant(table[:, 0]), constant(table[:, -1])
    if units is not None and not units.is_converted and bound.setting.is_exact:
        bounds = moment.values["bounds", len(table)]
        outer = bounds[: len(table)], bounds[len(table) :]
    low, high = (clip(middle + reach * end[codec.added :], *outer) for end in _ends(moment))
    exact = middle + reach * (2.0 * choices / (table.shape[1] - 1) - 1.0)
    action = clip(exact if bound.setting.is_exact else binned, low, high)
    if codec.values.dtype != np.float32:
        return action
    action = apply(Op.SINGLE, action)
    inwards = apply(Op.SINGLE, action + ((action < low) - (action > high)) * abs(action) * (0.75 * 2**-23))
    return where((inwards >= low) & (inwards <= high), inwards, action)


def _ends(moment: Moment) -> tuple[Node, Node]:
    """The lowest and the highest command that each dimension may end up with, in the env's order."""
    bound, values = moment.bound, moment.values
    low, high = values["ends"][::2], values["ends"][1::2]
    if not bound.setting.is_exact:
        parents = {child: parent for parent, child in bound.layout.links}
        counts = [bound.sizes[parents[at]] if at in parents else 1 for at in range(len(bound.sizes))]
        rows = join(
            total([values["choices"][parents[at]]] if at in parents else []) for at in range(len(counts))
        )
        places = rows + 2 * (np.cumsum(counts) - counts)
        low, high = gather(values["kept"], places), gather(values["kept"], places + np.array(counts))
    is_flipped = constant([at in bound.flips for at in range(len(bound.sizes))])
    twin_low, twin_high = low[bound.twins], high[bound.twins]
    mirrored = where(is_flipped, -twin_high, twin_low), where(is_flipped, -twin_low, twin_high)
    return moment.mirrored(mirrored[0], low), moment.mirrored(mirrored[1], high)
