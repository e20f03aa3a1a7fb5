"""How a teacher's state follows an episode: its start, each step, and a new look at the same observation."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np

from maskteach.files.document import Key
from maskteach.graph.nodes import (
    Node,
    Value,
    constant,
    equal,
    floor,
    join,
    minimum,
    select,
    summary,
    truth,
    where,
)
from maskteach.graph.operations import Op
from maskteach.lesson.names import COMMAND_CHANGE, ENV_REWARD, ON_PATH
from maskteach.teaching.step.acting import in_env_order
from maskteach.teaching.step.bound import BoundLesson
from maskteach.teaching.step.moment import Moment
from maskteach.teaching.step.path import FINISHED, Path
from maskteach.teaching.step.ranges import straying_cost

NEVER = 1e6
"""`since` for a choice that has not been made in this episode."""


class Check(NamedTuple):
    """A value that must be finite."""

    key: Key
    words: str
    """What to say if it is not, with places for the value and the step."""
    value: Node


def firm_angles(bound: BoundLesson) -> list[str]:
    return list(
        dict.fromkeys(part.signal for part in bound.parts if part.kind == "angles" and part.value.firm)
    )


def first_state(bound: BoundLesson) -> dict[Hashable, Value]:
    """What an episode starts with, before anything is read."""
    state: dict[Hashable, Value] = {"phase": bound.machine.first, "steps": 1, "episode_steps": 1, "fired": -1}
    state |= dict.fromkeys(["swapped", "grouping", "decisions", "return", "cut_at"], 0)
    state |= {("since", at): np.full(size, NEVER) for at, size in enumerate(bound.sizes)}
    return state | {"last": np.full(len(bound.sizes), -1)}


class Following:
    """Each of `start`, `look_again` and `step` moves `moment` on. Call one of them."""

    def __init__(self, moment: Moment) -> None:
        self.moment, self.bound, self.lesson = moment, moment.bound, moment.bound.lesson
        self.checks: list[Check] = []

    def _change(self, changes: dict[Hashable, Value]) -> None:
        self.moment = self.moment.but(changes)

    def _orders(self, name: str) -> dict[Hashable, Value]:
        return {(name, order): self.moment.values["order", order] for order in self.lesson.orders}

    def start(self) -> None:
        self._change(first_state(self.bound))
        self.look_again(self.lesson.memory, is_moving=False)
        self._change(Path(self.moment).begun(is_first=True))

    def look_again(self, starting: Collection[str] = (), is_moving: bool = True) -> None:
        """After an edit or an order. `starting` names memory that is new; unless `is_moving`, the joints are at rest."""
        self._change(self._orders("value") | self._orders("scored"))
        if starting:
            moment = Moment(self.bound, self.moment.values, self.moment.shapes, starting)
            self._check_signals(moment)
            self._remember({name: moment.value(name) for name in starting})
        self._check_signals(self.moment)
        self._regroup()
        self._note_angles(("angle",) if is_moving else ("angle", "past"))

    def step(self, is_scored: bool) -> None:
        """It takes in `choices`, with `picked` and `action_cost` from `act`, and what the env has given for them."""
        before = self.moment.values
        self._note_choices()
        self._check_signals(self.moment)
        self._remember(
            {
                name: self.moment.number(("memory", name, "next"), each.next)
                for name, each in self.lesson.memory.items()
                if each.next is not None
            }
        )
        path = Path(self.moment)
        earned = self._earned(path) if is_scored else before["paid"]
        self._change(
            {("scored", name): before["value", name] for name in self.lesson.orders} | self._orders("value")
        )
        self._regroup()
        bonus, ends = self._move_on()
        if self.bound.moves:
            self._change(
                path.entered(self.moment) | {"strayed": join([*path.strayings().values(), path.has_fallen()])}
            )
            if self.bound.setting.training:
                is_cut = ~path.is_on & truth(before["cut_at"]) & (before["decisions"] >= before["cut_at"])
                ends = where(ends, ends, where(is_cut, FINISHED, path.ending()))
        self._note_angles(("angle",))
        cost = before["action_cost"] + straying_cost(self.moment, of_commands=False)
        cost = path.bearable(cost)
        self.checks.append(Check(("phases",), "an end of the range is not finite", cost))
        places = np.arange(len(self.bound.phases)), np.arange(max(len(self.bound.edges), 1))
        counts = join([equal(before["phase"], places[0]), equal(self.moment.values["fired"], places[1])])
        self._change(
            {
                "outcome": join([earned, bonus, cost, earned - before["paid"] + (bonus - cost), ends]),
                "return": before["return"] + earned,
                "decisions": before["decisions"] + 1.0,
                "counts": before["counts"] + counts,
            }
        )

    def _earned(self, path: Path) -> Node:
        """A path takes the place of the reward in its phases, unless the reward says what to make of it."""
        lesson, is_read = self.lesson, ON_PATH in self.bound.names[0].hidden
        near = path.nearness()
        self._change({("value", ON_PATH): near} if is_read else {})
        earned = (
            self.moment.values["paid"]
            if lesson.reward is None
            else self.moment.number(("reward",), lesson.reward)
        )
        earned = earned if is_read else where(path.is_on, near, earned)
        self.checks += [Check(("reward",), "it is {}", earned)] * lesson.states_reward
        return earned

    @property
    def is_sound(self) -> Node:
        """NaN unless all that was checked is finite."""
        values = list(dict.fromkeys(check.value for check in self.checks))
        return 1.0 + summary(Op.SUM_OF, join(values or [0.0]) * 0.0)

    def _check_signals(self, moment: Moment) -> None:
        for name in filter(moment.scopes[0].is_number, self.bound.names[0].order):
            value = moment.value(name)
            self.checks.append(
                Check(("signals", name), "the signal is {} at step {:.0f} of the episode", value)
            )

    def _remember(self, values: dict[str, Node]) -> None:
        words = "the memory is {} at step {:.0f} of the episode"
        self.checks += [Check(("memory", name), words, value) for name, value in values.items()]
        self._change({("value", name): value for name, value in values.items()})

    def _note_choices(self) -> None:
        values, bound = self.moment.values, self.bound
        choices, starts = in_env_order(self.moment, values["choices"]), np.array(bound.codec.starts)
        changes: dict[Hashable, Value] = {"last": choices + starts}
        for at, size in enumerate(bound.sizes):
            is_made = equal(floor(choices[at] + 0.5), np.arange(size))
            changes["since", at] = where(is_made, 1.0, minimum(values["since", at] + 1.0, NEVER))
        changes |= {("past", name): values["angle", name] for name in firm_angles(self.bound)}
        moves = (choices + starts - values["last"]) / np.maximum(np.array(bound.sizes) - 1, 1)
        squares = moves * moves * (np.arange(len(starts)) != bound.selector)
        change = where(values["decisions"], 4.0 * summary(Op.SUM_OF, squares), 0.0)
        of_the_step = {ENV_REWARD: values["paid"], COMMAND_CHANGE: change}
        self._change(
            changes
            | {("value", name): each for name, each in of_the_step.items() if name in bound.names[0].hidden}
        )

    def _note_angles(self, kinds: Collection[str]) -> None:
        self._check_signals(self.moment)
        for name in firm_angles(self.bound):
            angle = self.moment.value(name)
            self._change({(kind, name): angle for kind in kinds})

    def _regroup(self) -> None:
        """Gives the roles the sides of the first entry of `roles_when` that holds."""
        grouping, first = constant(0.0), self.bound.names[0]
        for number, text in reversed(list(enumerate(self.lesson.roles_when, 1))):
            holds = self.moment.number(("roles_when", text), text, first)
            grouping = where(holds, number, grouping)
        if self.lesson.roles_when:
            self.checks.append(Check(("roles_when",), "it is {}", grouping))
            self._change({"grouping": grouping})

    def _move_on(self) -> tuple[Node, Node]:
        """Makes one transition at most: the first whose `must` holds, or else the one that the policy has picked."""
        values, edges, training = self.moment.values, self.bound.edges, self.bound.setting.training
        fired, bonus = values["picked"] if self.bound.has_may else constant(-1.0), constant(0.0)
        for number, edge in reversed(list(enumerate(edges))):
            if edge.written.must is not None:
                must = self.moment.number(
                    ("phases", edge.phase, "next", edge.target, "must"), edge.written.must
                )
                fired = where(where(equal(values["phase"], edge.source), must, 0.0), number, fired)
        is_cut = (
            truth(self.moment.number(("end",), self.lesson.end))
            if training and self.lesson.end is not None
            else constant(0.0)
        )
        fired = where(is_cut, -1.0, fired)
        self.checks.append(Check(("phases",), "a condition is {}", fired))
        for number, edge in enumerate(edges):
            if training and edge.written.bonus:
                key = "phases", edge.phase, "next", edge.target, "bonus"
                paid = where(equal(fired, number), self.moment.number(key, edge.written.bonus), 0.0)
                self.checks.append(Check(key, "it is {}", paid))
                bonus = bonus + paid

        def of_edge(none: float, each: list[int]) -> Node:
            return select(fired + 1.0, [none, *each])

        has_fired, swaps = fired >= 0.0, of_edge(0.0, [edge.written.swap_roles for edge in edges])
        self._change(
            {
                "fired": fired,
                "phase": where(has_fired, of_edge(0.0, [edge.dest for edge in edges]), values["phase"]),
                "swapped": where(swaps, ~values["swapped"], values["swapped"]),
                "steps": where(has_fired, 1.0, values["steps"] + ~is_cut),
                "episode_steps": values["episode_steps"] + ~is_cut,
            }
        )
        return bonus, is_cut | of_edge(0.0, [edge.written.end for edge in edges])
