"""What the names in a lesson stand for, under either assignment of roles."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from maskteach.errors import suggest
from maskteach.files.document import Key
from maskteach.lesson.expressions import Expression, Term, parse_expression
from maskteach.lesson.schema import Joint, Lesson

COUNTERS = ("steps", "episode_steps")


def expression_of(value: float | str) -> Expression:
    return parse_expression(str(value))


def _rename(name: str, words: dict[str, str]) -> str:
    return "_".join(words.get(word, word) for word in name.split("_"))


class Names:
    """Resolves `swinging_hip` to `right_hip` or `left_hip`, and names to positions."""

    def __init__(self, lesson: Lesson, swapped: bool = False) -> None:
        self.lesson = lesson
        sides = list(lesson.roles.values())
        self.roles = dict(zip(lesson.roles, sides[::-1] if swapped else sides, strict=True))
        self.slots = {name: slot for slot, name in enumerate([*COUNTERS, *lesson.params, *lesson.signals])}
        self.dimensions = {action.name: index for index, action in enumerate(lesson.actions)}
        self.compiled: dict[tuple[str | int, ...], Term] = {}

    def resolve(self, name: str) -> str:
        return _rename(name, self.roles)

    def twin(self, name: str) -> str:
        """The same name on the other side."""
        sides = list(self.roles.values())
        return _rename(name, dict(zip(sides, sides[::-1], strict=True)))

    def slot(self, name: str, key: Key) -> int:
        return self._find(name, self.slots, "name", key)

    def signal_slot(self, name: str, key: Key) -> int:
        return self._find(name, {signal: self.slots[signal] for signal in self.lesson.signals}, "signal", key)

    def dimension(self, name: str, key: Key) -> int:
        return self._find(name, self.dimensions, "action", key)

    def _find(self, name: str, known: dict[str, int], kind: str, key: Key) -> int:
        if name in known:
            return known[name]
        if (resolved := self.resolve(name)) in known:
            return known[resolved]
        by_role = {side: role for role, side in self.roles.items()}
        spellings = dict.fromkeys([*known, *(_rename(other, by_role) for other in known)])
        if name in (_rename(self.twin(other), by_role) for other in known):
            raise self.lesson.error(key, f"{name!r} can stand for {resolved!r}, which is not defined; add it")
        raise self.lesson.error(key, f"unknown {kind} {name!r}; {suggest(name, spellings)}")

    def action_name(self, name: str, key: Key) -> str:
        return self.lesson.actions[self.dimension(name, key)].name

    def joint(self, name: str, key: Key) -> Joint:
        """The joint settings of an action: under its own name, or that name without its side."""
        action = self.action_name(name, key)
        kind = "_".join(word for word in action.split("_") if word not in self.roles.values())
        for candidate in (action, kind):
            if candidate in self.lesson.joints:
                return self.lesson.joints[candidate]
        raise self.lesson.error(
            key, f"an angle range needs its joint; add `joints: {{{kind}: {{limits: ...}}}}`"
        )

    def angle_slot(self, name: str, key: Key) -> int:
        action = self.action_name(name, key)
        if action not in self.lesson.signals:
            raise self.lesson.error(
                key, f"an angle range needs the angle; add a signal {action!r}, in degrees"
            )
        return self.slots[action]

    def choice_names(self, dimension: int, size: int | None = None) -> dict[str, int]:
        action = self.lesson.actions[dimension]
        phases = self.lesson.phase_choices(size) if action.name == self.lesson.selector else {}
        return phases | {name: index for index, name in enumerate(action.choices)}

    def signal_order(self) -> list[str]:
        """The signals, each after those that it reads."""
        names = list(self.slots)
        reads = {
            signal: [names[self.slot(name, ("signals", signal))] for name in expression_of(value).names]
            for signal, value in self.lesson.signals.items()
        }
        try:
            return [name for name in TopologicalSorter(reads).static_order() if name in reads]
        except CycleError as cycle:
            loop = cycle.args[1]
            message = f"the signal depends on itself ({' -> '.join(loop[:10])}); break the loop"
            raise self.lesson.error(("signals", loop[0]), message) from None


def all_names(lesson: Lesson) -> list[Names]:
    """The names as they start, and with the roles swapped if there are any."""
    return [Names(lesson, swapped) for swapped in ([False, True] if lesson.roles else [False])]


def expressions(lesson: Lesson) -> Iterator[tuple[Key, Expression]]:
    """Every expression of a lesson that is more than a number, with its key."""
    found: list[tuple[Key, object]] = [(("signals", name), value) for name, value in lesson.signals.items()]
    found += [(("reflexes", name), value) for name, value in lesson.reflexes.items()]
    for key, block in lesson.limits():
        found.append(((*key, "when"), getattr(block, "when", None)))
        for kind, name, span in block.ranges():
            found += [((*key, kind, name), value) for value in (*span.range, span.when)]
    for name, phase in lesson.phases.items():
        found += [(("phases", name, "reflexes", joint), value) for joint, value in phase.reflexes.items()]
        for target, step in phase.next.items():
            found += [
                (("phases", name, "next", target, k), getattr(step, k)) for k in ("may", "must", "bonus")
            ]
    return ((key, parse_expression(value)) for key, value in found if isinstance(value, str))
