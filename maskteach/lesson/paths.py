"""Moves: phases that say where signals should go, and by when. docs/moves.md describes them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from maskteach.lesson.schema import Lesson, Phase, Timed

TURNS = ("pitched", "rolled", "turned")
"""Angles that add up over an episode. A move counts them from its own start."""
MIRRORED_TURNS = TURNS[1:]
TILT = "tilt"


class Size(NamedTuple):
    """What an env knows of one of its signals."""

    rest: float
    """Its value as an episode usually starts."""
    least: float
    most: float
    """The narrowest and the widest that a path for it is taken."""


Sizes = Mapping[str, Size]


def with_timed_exits(lesson: Lesson) -> Lesson:
    """With the transitions that `lasts` stands for. One that is written to the same phase takes their place."""
    phases, names = dict(lesson.phases), list(lesson.phases)
    for name, following in pairwise(names):
        phase = phases[name]
        if phase.lasts and not phase.final and following not in phase.next:
            timed = Timed.model_construct(must=f"seconds >= {phase.lasts!r}")
            phases[name] = phase.model_copy(update={"next": phase.next | {following: timed}})
    return lesson.model_copy(update={"phases": phases}) if phases != lesson.phases else lesson


class Keyframe(NamedTuple):
    """A phase of a move, as it would go if nothing were waited for."""

    phase: str
    start: float
    end: float
    origins: dict[str, float]
    """It lacks a signal whose value is known only once the move is played."""
    targets: dict[str, float]

    def at(self, seconds: float) -> dict[str, float]:
        share = (
            min(max((seconds - self.start) / (self.end - self.start), 0), 1) if self.end > self.start else 1
        )
        origins = self.targets | self.origins
        return {name: origins[name] + share * (end - origins[name]) for name, end in self.targets.items()}


@dataclass(frozen=True)
class Move:
    """Phases with a path that lead to each other."""

    lesson: Lesson
    phases: tuple[str, ...]

    @property
    def starts_anywhere(self) -> bool:
        """Whether it has a `from`. Such a move may begin on the ground, and so neither strays nor falls."""
        return any(self.lesson.phases[name].begins for name in self.phases)

    def targets(self, phase: str) -> dict[str, float | str]:
        """Those that are written, and 0 for each turn that the move leaves unsaid, unless it goes by the tilt."""
        said = {signal for name in self.phases for signal in self.lesson.phases[name].toward}
        is_free = self.starts_anywhere or TILT in said
        unsaid = [name for name in TURNS if name in self.lesson.signals and name not in said and not is_free]
        return self.lesson.phases[phase].toward | dict.fromkeys(unsaid, 0.0)

    @property
    def signals(self) -> list[str]:
        return list(dict.fromkeys(signal for name in self.phases for signal in self.targets(name)))

    def lead(self, sizes: Sizes) -> str:
        """The signal that the move is about: that which goes furthest for its size, or else the first."""

        def extent(signal: str) -> float:
            given = [self.targets(name).get(signal) for name in self.phases]
            if signal not in sizes or any(isinstance(each, str) for each in given):
                return math.inf
            values = [sizes[signal].rest, *(each for each in given if isinstance(each, float))]
            values += [end for name in self.phases for end in self.lesson.phases[name].begins.get(signal, ())]
            return (max(values) - min(values)) / sizes[signal].most

        return max(self.signals, key=extent)

    def may_lag(self, phase: str) -> bool:
        """Whether a body may lag far behind this phase's path, and still go on."""
        return waits(self.lesson.phases[phase]) or self.starts_anywhere

    def is_last(self, phase: str) -> bool:
        """Whether the move is over once this phase's time is up."""
        exits = self.lesson.phases[phase].next
        is_timed_on = any(isinstance(step, Timed) and name in self.phases for name, step in exits.items())
        return not is_timed_on and (not exits or not set(exits) <= set(self.phases))

    def keyframes(self, sizes: Sizes) -> list[Keyframe]:
        """From its first phase, along the first way on. They stop short of a target that is an expression."""
        found: list[Keyframe] = []
        name: str | None = (
            self.lesson.first_phase if self.lesson.first_phase in self.phases else self.phases[0]
        )
        origins = {signal: size.rest for signal, size in sizes.items()}
        origins |= {signal: sum(ends) / 2 for signal, ends in self.lesson.phases[str(name)].begins.items()}
        while name is not None and all(name != each.phase for each in found):
            phase, start = self.lesson.phases[name], found[-1].end if found else 0.0
            targets = {signal: end for signal, end in self.targets(name).items() if isinstance(end, float)}
            if len(targets) < len(self.targets(name)):
                break
            known = {signal: origins[signal] for signal in targets if signal in origins}
            found.append(Keyframe(name, start, start + (phase.lasts or 0.0), known, targets))
            origins = origins | targets
            ways = sorted(phase.next, key=lambda other: not isinstance(phase.next[other], Timed))
            name = next((other for other in ways if other in self.phases), None)
        return found


def waits(phase: Phase) -> bool:
    """Whether its path stays at its end until a condition holds."""
    is_timed = any(isinstance(step, Timed) for step in phase.next.values())
    return not phase.lasts or (bool(phase.next) and not is_timed)


def moves(lesson: Lesson) -> list[Move]:
    """A phase with a `from` begins a move of its own."""
    names = [name for name, phase in lesson.phases.items() if phase.toward]
    groups = {name: {name} for name in names}
    for name in names:
        for other in lesson.phases[name].next:
            if other in groups and not lesson.phases[other].begins:
                joined = groups[name] | groups[other]
                groups.update(dict.fromkeys(joined, joined))
    ordered = dict.fromkeys(tuple(each for each in names if each in groups[name]) for name in names)
    return [Move(lesson, phases) for phases in ordered]


def path_signals(lesson: Lesson) -> list[str]:
    return list(dict.fromkeys(signal for move in moves(lesson) for signal in move.signals))


def env_arguments(lesson: Lesson) -> dict[str, Any]:
    """Where its moves need an env to end its episodes, and to start them."""
    phases = [phase for phase in lesson.phases.values() if phase.toward]
    if not phases:
        return {}
    start = {name: list(ends) for name, ends in lesson.phases[lesson.first_phase].begins.items()}
    lies = any(set(phase.begins) & {TILT, *TURNS[:2]} for phase in phases)
    return {"ends_at": "never" if lies else "touch"} | ({"start": start} if start else {})


def sampled(
    keyframes: Sequence[Keyframe], decision: float
) -> Iterator[tuple[Keyframe, int, dict[str, float]]]:
    """Before each decision: its keyframe, the decisions that this has had, and where the path is."""
    for frame in keyframes:
        for steps in range(math.ceil((frame.end - frame.start) / decision - 1e-9)):
            yield frame, steps, frame.at(frame.start + steps * decision)
