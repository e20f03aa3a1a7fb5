"""The `transitions` machine of a lesson. All envs share it, and each has a model that holds its phase."""

from collections.abc import Iterable
from dataclasses import dataclass

from transitions import EventData, Machine, Transition

from maskteach.lesson.schema import Lesson
from maskteach.teaching.compiler.phases import BoundPhase


@dataclass(slots=True)
class Place:
    """A model. With no phases its state is a blank, since a machine needs a state."""

    state: str


class _BareTransition(Transition):
    """A lesson has no callbacks, and going through their empty lists would be most of a trigger's time."""

    def execute(self, event_data: EventData) -> bool:
        event_data.model.state = self.dest  # type: ignore[attr-defined]
        return True


class PhaseMachine(Machine):
    """Models are passed to each trigger, not added: the machine outlives them."""

    transition_cls = _BareTransition

    def __init__(self, lesson: Lesson, phases: Iterable[BoundPhase]) -> None:
        self.first = lesson.first_phase or " "
        super().__init__(None, list(lesson.phases) or [self.first], self.first, auto_transitions=False)
        exits = {
            (step.source, step.trigger): step.source if step.end else step.target
            for phase in phases
            for step in (*phase.musts, *phase.mays)
        }
        for (source, trigger), target in exits.items():
            self.add_transition(trigger, source, target)
