"""Following a move's path: where it is now, how near the signals are, and whether they have strayed."""

import math
from collections.abc import Callable, Hashable
from functools import reduce
from typing import NamedTuple

from maskteach.graph.nodes import Node, Value, apply, clip, constant, maximum, minimum, select, truth, where
from maskteach.graph.operations import Op
from maskteach.lesson.names import FELL, SECONDS
from maskteach.lesson.paths import MIRRORED_TURNS, TURNS, Move, Size, waits
from maskteach.teaching.step.moment import Moment

WIDTHS_IN_SPAN = 5.0
"""How many widths the lead signal's path spans, within what its size allows. Any other's spans half as many."""
STRAYING = 1.9
"""In widths, for the lead signal. Any other may be twice as far off."""
SMALLEST_WIDTH = 0.05
"""For a signal of unknown size, as a share of its greatest target; or itself, if all are 0."""
HOLD = 1.0
"""The seconds for which a training episode goes on once its last path has come to its end."""
OVERDUE = 0.25
"""What a decision pays, as a share, once a phase has outlasted its path. So lingering never pays."""
FALLEN = 0.5
"""The same while the body is down, in a phase that does not wait."""
MOST_COST = 0.15
"""That of straying from advice, on a path that is followed exactly."""
FAILED, FINISHED = 1.0, 2.0
"""How a lesson ends an episode: as a failure, or as a time limit would."""


class Trail(NamedTuple):
    """One signal against its path. In a phase that leaves it free, `is_on` is 0."""

    is_on: Node
    value: Node
    first: Node
    """Its value as the move began."""
    origin: Node
    wanted: Node
    target: Node
    width: Node
    is_lead: Node


class Path:
    """At one moment. A lesson without `toward` has no trails."""

    def __init__(self, moment: Moment) -> None:
        self.moment, self.bound, self.lesson = moment, moment.bound, moment.bound.lesson
        self._moves = {name: move for move in self.bound.moves for name in move.phases}
        self.is_on = self._by_phase(lambda move, name: 1.0)
        seconds = moment.number((), SECONDS) if self._is_timed else constant(0.0)
        self._lasts = self._by_phase(lambda move, name: self.lesson.phases[name].lasts or 0.0)
        self._over = seconds - self._lasts
        self.share = where(self._lasts, minimum(seconds / maximum(self._lasts, 1e-9), 1.0), self.is_on)
        self.trails = {signal: self._trail(signal) for signal in self.bound.path_signals}

    @property
    def _is_timed(self) -> bool:
        has_clock = bool(self.bound.setting.decision_seconds) or not self.bound.names[0].has_clock
        return has_clock and bool(self.bound.moves)

    def _by_phase(self, value: Callable[[Move, str], Value], otherwise: float = 0.0) -> Node:
        options = [
            value(self._moves[name], name) if name in self._moves else otherwise for name in self.bound.phases
        ]
        return select(self.moment.values["phase"], options)

    def _target(self, move: Move, phase: str, signal: str) -> Node:
        return self.moment.number(("phases", phase, "toward", signal), move.targets(phase).get(signal, 0.0))

    def _trail(self, signal: str) -> Trail:
        values, raw = self.moment.values, self.moment.number(("signals", signal), signal)
        value = raw - values["base", signal] if signal in TURNS else raw
        first, origin = values["first", signal], values["origin", signal]
        target = self._by_phase(lambda move, name: self._target(move, name, signal))
        return Trail(
            self._by_phase(lambda move, name: float(signal in move.targets(name))),
            value,
            first,
            origin,
            origin + self.share * (target - origin),
            target,
            self._by_phase(lambda move, name: self._width(move, signal, first), 1.0),
            self._by_phase(lambda move, name: float(move.lead(self.bound.setting.sizes) == signal)),
        )

    def _width(self, move: Move, signal: str, first: Node) -> Node:
        ends = [self._target(move, name, signal) for name in move.phases if signal in move.targets(name)]
        if not ends:
            return constant(1.0)
        sizes = self.bound.setting.sizes
        span = reduce(maximum, [*ends, first]) - reduce(minimum, [*ends, first])
        width = span * ((1.0 if move.lead(sizes) == signal else 2.0) / WIDTHS_IN_SPAN)
        size = sizes.get(signal, Size(0.0, 0.0, math.inf))
        greatest = reduce(maximum, map(abs, ends))
        return clip(width, size.least or SMALLEST_WIDTH * where(greatest, greatest, 1.0), size.most)

    @property
    def _waits(self) -> Node:
        return self._by_phase(lambda move, name: float(move.may_lag(name)))

    def nearness(self) -> Node:
        """From 0 to 1; and 1 in a phase without a path. The lead signal counts in full, and each other for half.

        A path that may be left far behind falls off slowly, so that there is a slope back to it from anywhere.
        """
        product = constant(1.0)
        for trail in self.trails.values():
            miss = (trail.value - trail.wanted) / trail.width
            near = where(self._waits, 1.0 / apply(Op.SQRT, 1.0 + miss * miss), apply(Op.EXP, -miss * miss))
            product = product * where(trail.is_on, where(trail.is_lead, near, 0.5 + 0.5 * near), 1.0)
        lingers = self._by_phase(
            lambda move, name: float(waits(self.lesson.phases[name]) and not move.is_last(name))
        )
        lies = self._by_phase(lambda move, name: float(not waits(self.lesson.phases[name])))
        lies = lies & truth(self.moment.number((), FELL)) if self.trails else lies
        return product * where(lingers & (self._over > 0.0), OVERDUE, where(lies, FALLEN, 1.0))

    def bearable(self, cost: Node) -> Node:
        """On a path, advice takes only a part of what that pays. Or it would pay to fall, or never to go on."""
        return where(self.is_on, self.nearness() * MOST_COST * cost / (cost + 3 * MOST_COST), cost)

    def strayings(self) -> dict[str, Node]:
        """For each signal, whether it is too far off. Where the path waits, lagging behind is no straying."""
        is_strict, found = self._by_phase(lambda move, name: float(not move.starts_anywhere)), {}
        for signal, trail in self.trails.items():
            behind = where(self._waits, trail.origin, trail.wanted)
            ahead = where(self._waits, trail.target, trail.wanted)
            off = abs(trail.value - clip(trail.value, minimum(behind, ahead), maximum(behind, ahead)))
            found[signal] = is_strict & trail.is_on & (off > trail.width * STRAYING * (2.0 - trail.is_lead))
        return found

    def has_fallen(self) -> Node:
        is_strict = self._by_phase(lambda move, name: float(not move.starts_anywhere))
        return is_strict & truth(self.moment.number((), FELL))

    def ending(self) -> Node:
        """FAILED, FINISHED or 0."""
        has_failed = reduce(maximum, self.strayings().values(), self.has_fallen())
        is_final = self._by_phase(
            lambda move, name: float(not self.lesson.phases[name].next and self._is_timed)
        )
        return where(has_failed, FAILED, FINISHED * (is_final & (self._over >= HOLD)))

    def begun(self, is_first: bool) -> dict[Hashable, Value]:
        """The state for a path that begins here. At an episode's first observation, turns keep their values."""
        state: dict[Hashable, Value] = {}
        for signal in self.trails:
            raw = self.moment.number(("signals", signal), signal)
            is_counted = signal in TURNS and not is_first
            state["base", signal] = raw if is_counted else 0.0
            state["first", signal] = state["origin", signal] = 0.0 if is_counted else raw
        return state

    def entered(self, after: Moment) -> dict[Hashable, Value]:
        """The state after this step's transition, if there was one. Within a move, the path goes on from where it is."""
        edges, fired, values = self.bound.edges, after.values["fired"], self.moment.values

        def of_edge(test: Callable[..., bool]) -> Node:
            return select(fired + 1.0, [0.0, *(float(test(edge)) for edge in edges)])

        def move_of(number: int) -> Move | None:
            return self._moves.get(self.bound.phases[number])

        begins = of_edge(lambda edge: move_of(edge.dest) not in (None, move_of(edge.source)))
        state: dict[Hashable, Value] = {"swapped": where(begins, 0.0, after.values["swapped"])}
        later = Path(after.but(state))
        state |= {name: where(begins, node, values[name]) for name, node in later.begun(False).items()}
        for signal, trail in self.trails.items():
            has_role = self.bound.names[0].resolve(signal) != signal
            goes_on = trail.is_on & of_edge(lambda edge: not (has_role and edge.written.swap_roles))  # noqa: B023
            origin = where(goes_on, trail.wanted, later.trails[signal].value)
            state["origin", signal] = where((fired >= 0.0) & ~begins, origin, state["origin", signal])
        return state

    def shown(self) -> list[Node]:
        """What the policy sees: how far along the phase it is, and each signal's distance from the path."""
        shown = [self.share]
        for signal, trail in self.trails.items():
            miss = where(trail.is_on, trail.value - trail.wanted, 0.0)
            shown.append(self.moment.mirrored(-miss, miss) if signal in MIRRORED_TURNS else miss)
        return shown
