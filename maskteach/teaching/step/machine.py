"""The `transitions` machine of a lesson: the one definition of its phases, and of the ways between them."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

import transitions

from maskteach.lesson.schema import Lesson, Transition

NO_PHASE = " "
"""The one state of a lesson without phases."""


class Exit(transitions.Transition):
    """It keeps what the lesson says of it: its conditions, and the name that it stands under."""

    def __init__(self, source: str, dest: str, *args: Any, target: str, written: Transition) -> None:
        super().__init__(source, dest, *args)
        self.target, self.written = target, written


@dataclass(frozen=True)
class Edge:
    source: int
    dest: int
    """Both are numbers of the machine's states."""
    phase: str
    target: str
    written: Transition


class PhaseMachine(transitions.Machine):
    """Each env's phase is the number of one of its states."""

    transition_cls = Exit

    def __init__(self, lesson: Lesson) -> None:
        super().__init__(
            None, list(lesson.phases) or [NO_PHASE], lesson.first_phase or NO_PHASE, auto_transitions=False
        )
        self.numbers = {name: number for number, name in enumerate(self.states)}
        for name, phase in lesson.phases.items():
            for index, (target, written) in enumerate(phase.next.items()):
                dest = name if written.end else target
                self.add_transition(f"exit_{index}", name, dest, target=target, written=written)

    @property
    def first(self) -> int:
        return self.numbers[str(self.initial)]

    def edges(self) -> list[Edge]:
        """Each phase's transitions in turn. The machine fires each, to show where it leads."""
        found = []
        for name in self.numbers:
            for event in self.events.values():
                for way in cast(list[Exit], event.transitions.get(name, [])):
                    model = SimpleNamespace(state=name)
                    event.trigger(model)
                    found.append(
                        Edge(self.numbers[name], self.numbers[model.state], name, way.target, way.written)
                    )
        return found
