"""One episode's values over time, cut into the cycles that its phases make."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from numpy.typing import ArrayLike

from maskteach.envs.protocols import metadata_of
from maskteach.rollout.play import Actor, Masks, Observations, Player
from maskteach.teaching import RangeReading

WITHOUT_CYCLE = 100
"""How many decisions stand in for a cycle where the phases make none."""


@dataclass(frozen=True)
class Frame:
    """What held at one decision."""

    phase: str
    swapped: bool
    readings: Sequence[RangeReading]
    signals: dict[str, float]
    contacts: dict[str, bool]


def trace(player: Player, act: Actor, seed: int) -> list[Frame]:
    """Plays one episode in the player's first env, which must follow a lesson."""
    slot = player.slots[0]
    teacher, frames = slot.teacher, []
    contacts = metadata_of(slot.env).get("contacts", ())

    def noting(obs: Observations, masks: Masks) -> ArrayLike:
        actions = act(obs, masks)
        [choices] = player.batch.as_choices(actions, 1).tolist()
        signals = teacher.signals() | teacher.memory
        touching = {name: bool(slot.episode.info[name]) for name in contacts}
        frames.append(Frame(teacher.phase, teacher.swapped, teacher.readings(choices), signals, touching))
        return actions

    player.play([seed], noting, ranges=False)
    return frames


Cycle = list[list[Frame]]
"""The frames of each stay in a phase, in order."""


def usual_cycles(frames: Sequence[Frame]) -> list[Cycle]:
    """The cycles that go through the most usual sequence of phases, from the shortest to the longest.

    With roles, a cycle ends when they are back where they began. If no phase comes twice, the start of
    the episode stands in.
    """
    stays = _stays(frames)
    places = [(stay[0].phase, stay[0].swapped) for stay in stays]
    visits = Counter(places)
    anchor = next(place for place in places if 2 * visits[place] > max(visits.values()))
    starts = [index for index, place in enumerate(places) if place == anchor]
    if not (spans := list(pairwise(starts))):
        return [_stays(frames[:WITHOUT_CYCLE])]
    [(usual, _)] = Counter(tuple(places[first:stop]) for first, stop in spans).most_common(1)
    cycles = [stays[first:stop] for first, stop in spans if tuple(places[first:stop]) == usual]
    return sorted(cycles, key=lambda cycle: sum(map(len, cycle)))


def _stays(frames: Sequence[Frame]) -> Cycle:
    return [list(stay) for _, stay in groupby(frames, lambda frame: (frame.phase, frame.swapped))]
