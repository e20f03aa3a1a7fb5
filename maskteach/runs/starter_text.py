"""The lines that the starters of bodies and of robots have in common."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # these import MuJoCo, which is an extra
    from maskteach.bodies.anatomy import Anatomy
    from maskteach.bodies.mirror import Mirror

TRUNK = {
    "height": "of the trunk, in metres",
    "pitch": "degrees; leaning forward is positive",
    "tilt": "degrees from upright, whichever way",
    "speed": "forward, in metres a second",
}
_PHASES = """\
phases:                        # replace these. An episode starts in the first
  free: {{}}
  # lift:
  #   angles: {{{joint}: [{low}, {high}]}}
{goals}\
  #   next: {{lift: {{must: seconds >= 0.2{swap}}}}}
"""


@dataclass
class BodyStarter:
    head: str
    phases: str
    show: list[str]
    joints: int
    notes: list[str] = field(default_factory=list)
    """What was read, and what could not be."""


def noted(line: str, comment: str) -> str:
    return f"{line:30} # {comment}"


def listed(items: Iterable[object]) -> str:
    return f"[{', '.join(f'{each:g}' if isinstance(each, float) else str(each) for each in items)}]"


def flow(start: str, items: Iterable[str], end: str) -> list[str]:
    text = start + ", ".join(items) + end
    return textwrap.wrap(text, 110, subsequent_indent=" " * (start.index("[") + 1), drop_whitespace=True)


def info_signals(anatomy: "Anatomy", gauges: dict[str, str]) -> Iterator[str]:
    yield from (f'  {leg.contact}: info["{leg.contact}"]' for leg in anatomy.legs)
    yield from (noted(f'  {name}: info["{name}"]', note) for name, note in gauges.items() if anatomy.trunk)


def role_lines(anatomy: "Anatomy", notes: list[str]) -> list[str]:
    sides = [f"{role}: {each[0] if len(each) == 1 else listed(each)}" for role, each in anatomy.roles.items()]
    if not sides and len(anatomy.legs) > 1:
        notes.append("no roles or mirror: its legs are not alike on a left and a right side")
    return [f"roles: {{{', '.join(sides)}}}"] if sides else []


def mirror_lines(anatomy: "Anatomy", mirror: "Mirror", orders: Sequence[str] = ()) -> list[str]:
    """`orders` are those that change their sign."""
    swaps = []
    for _, run in groupby(enumerate(mirror.order), lambda pair: pair[1] - pair[0]):
        (first, twin), *rest = run
        swaps += [f'"{each}:{each + len(rest) + 1}"' for each in (first, twin) if first < twin]
    flips = [*map(str, mirror.flipped), *(anatomy.names[index] for index in mirror.flipped_actions), *orders]
    lines = [noted("mirror:", "both sides learn the same step"), *flow("  swap: [", swaps, "]")]
    return lines + (flow("  flip: [", flips, "]") if flips else [])


def joint_lines(anatomy: "Anatomy", settings: dict[int, str]) -> list[str]:
    """`settings` says for each control how it is commanded. A part that is alike on all sides gets one entry."""
    opposites, entries, merged = anatomy.opposites(), {}, {}
    for index, how in settings.items():
        control = anatomy.controls[index]
        ends = np.array(control.limits or (-np.pi, np.pi))
        limits = listed((np.degrees(ends) if control.is_angle else 1000 * ends).round() + 0.0)
        entries[anatomy.names[index]] = f"limits: {limits}, {how}" + ", opposite: true" * (
            control.joint in opposites
        )
    sides = [side for each in anatomy.roles.values() for side in each]
    for name, entry in entries.items():
        part = next((name.removeprefix(f"{side}_") for side in sides if name.startswith(f"{side}_")), name)
        is_alike = sides and all(entries.get(f"{side}_{part}") == entry for side in sides)
        merged[part if is_alike else name] = entry
    title = noted("joints:", "in degrees; `targets` are what the commands -1 and 1 ask for")
    return [title, *(f"  {name}: {{{entry}}}" for name, entry in merged.items())] if merged else []


def example_phases(anatomy: "Anatomy") -> str:
    side = f"{anatomy.roles['swinging'][0]}_" if anatomy.roles else ""
    hinges = [
        at
        for at, each in enumerate(anatomy.controls)
        if each.is_angle and each.kind in ("motor", "position servo")
    ]
    if not hinges:
        return _PHASES[: _PHASES.index("  # lift")].format()
    index = next((each for each in reversed(hinges) if anatomy.names[each].startswith(side)), hinges[0])
    name, control = anatomy.names[index], anatomy.controls[index]
    stance = round(np.degrees(anatomy.stance[anatomy.model.jnt_qposadr[control.joint]]))
    low, high = np.degrees(control.limits or (-np.pi, np.pi)).round().astype(int)
    foot = "swinging_down" if side else next((leg.contact for leg in anatomy.legs), "")
    return _PHASES.format(
        joint=name.replace(side, "swinging_", 1) if side else name,
        low=max(stance - 10, low),
        high=min(stance + 10, high),
        goals=f"  #   goals: {{{foot}: false}}\n" if foot else "",
        swap=", swap_roles: true" * bool(side),
    )
