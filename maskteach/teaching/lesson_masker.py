"""A lesson as it runs in one env: its state machine, its signals, and the mask they give."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maskteach.errors import LessonError, MaskError, suggest
from maskteach.files.document import Key
from maskteach.lesson.expressions import Term
from maskteach.lesson.formulas import FAULTS, check_obs_reads, signal_reader
from maskteach.lesson.names import COMMAND_CHANGE, ENV_REWARD, SECONDS, recall
from maskteach.masks.layout import Layout, choices_in
from maskteach.teaching.compiler.advice import Pull
from maskteach.teaching.compiler.compiled import CompiledLesson
from maskteach.teaching.compiler.machine import Place
from maskteach.teaching.compiler.phases import BoundTransition, Cost
from maskteach.teaching.compiler.rules import BETWEEN_BINS, BoundRule
from maskteach.teaching.history import History, Recalling
from maskteach.teaching.masker import OWN_MASK, Allowance, Info, Masker, RangeReading, Tally
from maskteach.teaching.orders import Orders

STEPS = 0  # the slot of `steps` in a lesson's values
EPISODE_STEPS = 1  # and that of `episode_steps`
LONGEST_SHOWN = 100.0
"""The most that a policy is shown for a `since`."""


class LessonMasker(Masker):
    """Outside training, transitions that end the episode are left out, so a score covers all of it."""

    def __init__(
        self,
        compiled: CompiledLesson,
        layout: Layout,
        tally: Tally,
        training: bool,
        orders: Orders,
        decision_seconds: float | None,
    ) -> None:
        super().__init__(layout, tally)
        self.orders, self.decision_seconds, self.grouping = orders, decision_seconds, 0
        self._scored: list[float] = []
        """The values of the latest step, before new orders were drawn."""
        self.compiled, self.lesson, self.training = compiled, compiled.lesson, training
        self.values = (Recalling if compiled.since else list)(compiled.values)
        self._use(History(compiled.sizes, compiled.starts))
        self.obs: Any = None
        self.info: Info = {}
        self._offered: dict[int, BoundTransition] = {}
        self._checked = False
        may_skip = self.lesson.on_empty == "skip" and any(block.only for _, block in self.lesson.limits())
        self._goes_by_rule = bool(layout.links) or may_skip  # or an `only` that is skipped would run twice
        self.machine = compiled.machine
        self._model = Place(self.machine.first)
        self._enter()

    def __getstate__(self) -> dict[str, Any]:
        """Without compiled functions, which cannot be pickled. A compiled lesson is made anew from its text."""
        offered = {choice: step.trigger for choice, step in self._offered.items()}
        return vars(self) | {"bound": None, "machine": None, "_offered": offered}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.machine, self.bound = self.compiled.machine, self.compiled.phases[self.phase][self.casting]
        self._offered = {
            step.choice: step for step in self.bound.mays if step.trigger in state["_offered"].values()
        }

    def _use(self, history: History) -> None:
        self.history = history
        if isinstance(self.values, Recalling):
            self.values.history = history
            for dimension in self.compiled.since:  # from now on, however late it is first read
                history.made(dimension)
        for dimension, slot in self.compiled.last.items():
            self.values[slot] = history.last(dimension)

    def _enter(self) -> None:
        self.casting = 2 * self.grouping + self.swapped
        """Which of the compiled lesson's `names` hold."""
        self.phase = self._model.state.strip()
        self.bound = self.compiled.phases[self.phase][self.casting]
        self._phase_key = ("phase", self.phase)
        self._count(1.0)

    def _count(self, steps: float) -> None:
        """Sets the decisions of this phase, and the time that they take."""
        self.values[STEPS] = steps
        if self.decision_seconds and (clock := self.compiled.clock):
            self.values[clock] = round(steps * self.decision_seconds, 9)

    def _check_clock(self, key: Key | None) -> None:
        if key is not None and self.compiled.clock and not self.decision_seconds:
            raise self.lesson.error(
                key,
                "`seconds` needs the length of a step, but the env has no `dt` or render_fps; "
                "count `steps`, or add a signal such as `seconds: 0.02 * steps`",
            )

    def go_to(self, phase: str) -> None:
        if phase not in self.lesson.phases:
            raise LessonError(f"unknown phase {phase!r}; {suggest(phase, self.lesson.phases)}")
        self.machine.set_state(phase, self._model)
        self._enter()
        self._read(self.obs, self.info)

    def reset(self, obs: Any, info: Info) -> None:
        if not self._checked:
            check_obs_reads(self.lesson, obs)
            self._check_clock(self.compiled.timed)
            self._checked = True
        self.machine.set_state(self.machine.first, self._model)
        self.swapped, self.grouping, self._scored = False, 0, []
        self._enter()
        if self.lesson.orders:
            self.orders.start(self.lesson.orders, self.decision_seconds)
            self._write_orders()
        self.values[EPISODE_STEPS], self.fired = 1.0, None
        self._use(History(self.compiled.sizes, self.compiled.starts))
        self.obs, self.info = obs, info
        self.compiled.starter(self.values, obs, info)
        self._check_finite()
        self._regroup()
        self._remember()

    def _write_orders(self) -> None:
        for name, value in self.orders.values(self.lesson.orders).items():
            self.values[self.compiled.names[0].slots[name]] = value

    def take_orders(self) -> None:
        self._write_orders()
        self._read(self.obs, self.info)
        self._regroup()

    def _regroup(self) -> None:
        """Gives the roles the sides of the first entry of `roles_when` that holds."""
        holding = (at for at, when in enumerate(self.compiled.regroupings, 1) if self.holds([when]))
        if (grouping := next(holding, 0)) != self.grouping:
            steps, self.grouping = self.values[STEPS], grouping
            self._enter()
            self._count(steps)
            self._read(self.obs, self.info)

    def told(self) -> list[float]:
        """What a policy is shown of its orders, and of its roles where they can be regrouped."""
        lesson, slots, told = self.lesson, self.compiled.names[0].slots, []
        flips = lesson.mirror.flip if self.swapped and self.compiled.mirror and lesson.mirror else ()
        for name, order in lesson.orders.items():
            value = self.values[slots[name]]
            if order.choices:
                told += [float(value == index) for index in range(len(order.choices))]
            else:
                told.append(-value if name in flips else value)
        if lesson.roles_when:
            told.append(float(self.swapped and self.compiled.is_lopsided[self.grouping]))
        return told

    def following(self) -> dict[str, tuple[float, float]]:
        state = self._scored or self.values, self.obs, self.info
        return {
            name: (real.run(*state), target.run(*state))
            for name, (real, target) in self.compiled.followed.items()
        }

    def take_over(self, old: Masker, obs: Any, info: Info) -> None:
        """From another lesson, it goes on in the same phase if it has that."""
        if not isinstance(old, LessonMasker):
            return self.reset(obs, info)
        check_obs_reads(self.lesson, old.obs)
        self._check_clock(self.compiled.timed)
        self.swapped = old.swapped and bool(self.lesson.roles)
        self._use(old.history)
        self._recollect(old.memory)
        phase, before, after = old.phase, old.lesson.numbered_phases, self.lesson.numbered_phases
        if phase not in after and len(before) == len(after) > 0 and after[before.index(phase)] not in before:
            phase = after[before.index(phase)]  # it has been renamed
        if phase in after:
            self.machine.set_state(phase, self._model)
        self._enter()
        self.values[EPISODE_STEPS] = old.values[EPISODE_STEPS]
        self.fired = old.fired
        if self.phase == phase:
            self._count(old.values[STEPS])
        self._write_orders()
        if new := self.lesson.memory.keys() - old.memory.keys():
            signal_reader(self.compiled.names[self.casting], new)(self.values, old.obs, old.info)
        self._read(old.obs, old.info)
        self._regroup()
        self._remember()
        for slot, past in self.compiled.past.items():
            if slot in old.compiled.past and self.compiled.names[0].slots == old.compiled.names[0].slots:
                self.values[past] = old.values[old.compiled.past[slot]]

    @property
    def memory(self) -> dict[str, float]:
        slots = self.compiled.names[0].slots
        return {name: self.values[slots[name]] for name in self.lesson.memory}

    def _recollect(self, memory: Mapping[str, float]) -> None:
        for name in {*self.lesson.memory, *self.lesson.orders} & memory.keys():
            self.values[self.compiled.names[0].slots[name]] = memory[name]

    def recalled(self) -> dict[str, float]:
        """The memory, the orders, and each `last` if the lesson reads any."""
        actions = self.lesson.actions
        return (
            self.memory
            | {name: self.signal(name) for name in self.lesson.orders}
            | {f"last({actions[each].name})": self.history.last(each) for each in self.compiled.last}
        )

    def stand_at(
        self,
        phase: str,
        swapped: bool,
        steps: Sequence[float],
        obs: Any,
        info: Info,
        recalled: Mapping[str, float],
    ) -> None:
        """Goes to a moment of an episode that is past. `steps` are those of the phase and of the episode."""
        if self.lesson.phases and not phase:
            raise LessonError("their phase is gone, or has another name")
        hidden = self.compiled.names[0].hidden
        wanted = [*self.lesson.memory, *(name for name in hidden if recall(name)[0])]
        if lost := [name for name in wanted if name not in recalled]:
            raise LessonError(f"{lost[0]} was not kept with them")
        self._recollect(recalled)
        for name in hidden.keys() & recalled.keys():
            self.values[hidden[name]] = recalled[name]
        self._model.state, self.swapped = phase or self.machine.first, swapped and bool(self.lesson.roles)
        self._enter()
        self._count(steps[STEPS])
        self.values[EPISODE_STEPS] = steps[EPISODE_STEPS]
        self._read(obs, info)
        self._regroup()
        self._remember()

    def _remember(self) -> None:
        for slot, past in self.compiled.past.items():
            self.values[past] = self.values[slot]

    def _read(self, obs: Any, info: Info) -> None:
        self.obs, self.info = obs, info
        self.compiled.readers[self.casting](self.values, obs, info)
        if not math.isfinite(sum(self.values)):
            self._check_finite()

    def _check_finite(self) -> None:
        names = self.compiled.names[self.casting]
        for name in () if math.isfinite(sum(self.values)) else names.signal_order(at_start=True):
            if not math.isfinite(value := self.values[names.slots[name]]):
                when = f"at step {self.values[EPISODE_STEPS]:.0f} of the episode"
                key, word = ("signals", "signal") if name in self.lesson.signals else ("memory", "memory")
                raise self.lesson.error((key, name), f"the {word} is {value} {when}")

    def signal(self, name: str) -> float:
        names = self.compiled.names[self.casting]
        if (slot := names.slots.get(name)) is not None:
            return self.values[slot]
        slots = names.slots_of(name, ("signals",))
        return sum(self.values[slot] for slot in slots) / len(slots)

    def signals(self) -> dict[str, float]:
        return {name: self.signal(name) for name in self.lesson.signals}

    def roles(self) -> dict[str, str]:
        return {role: ", ".join(each) for role, each in self.compiled.names[self.casting].sides.items()}

    def ages(self, action: str) -> Sequence[float]:
        if not self.compiled.since:
            return ()
        made = self.history.made(own := self.compiled.names[0].dimensions[action])[1]
        is_flipped = self.swapped and self.compiled.mirror and own in self.compiled.flips
        return np.where(made >= 0, self.history.now - made, -1)[:: -1 if is_flipped else 1].tolist()  # type: ignore[no-any-return]

    def shown(self, name: str) -> Any:
        kind, action = recall(name)
        if not kind:
            if name == SECONDS:
                self._check_clock(())
            return self.signal(name)
        dimension = self.compiled.names[self.casting].dimension(action, ("actions",))
        if kind == "last":
            return self.history.last(dimension)
        return np.minimum(self.history.now - self.history.made(dimension)[1], LONGEST_SHOWN)

    def step(self, action: Sequence[int], obs: Any, info: Info) -> tuple[float, bool]:
        if not self.training:
            return self._advance(action, obs, info)
        cost = self.charge(self.bound.action_cost, action)
        outcome = self._advance(action, obs, info)
        self.cost = cost + self.charge(self.bound.state_cost, action)
        return outcome

    def charge(self, price: Cost | None, action: Sequence[int]) -> float:
        try:
            cost = price(self.values, self.obs, self.info, action) if price else 0.0
        except FAULTS:
            cost = math.nan
        if math.isfinite(cost):
            return cost
        readings = self.ranges(action)  # an expression that fails names itself
        key = next((each.key for each in readings if not math.isfinite(each.low + each.high)), ("phases",))
        raise self.lesson.error(key, "an end of the range is not finite")

    def _advance(self, action: Sequence[int], obs: Any, info: Info) -> tuple[float, bool]:
        values, compiled = self.values, self.compiled
        if compiled.past:
            self._remember()
        self.history.add(compiled.in_env_order(action) if self.swapped and compiled.mirror else tuple(action))
        if compiled.last:
            self._use(self.history)
        self._read(obs, info)
        if updates := compiled.updates[self.casting]:
            for slot, value in [(slot, term.run(values, obs, info)) for slot, term in updates.items()]:
                values[slot] = float(value)
            self._read(obs, info)
        if compiled.rewards and self.env_reward is not None:
            self._score(self.env_reward)
        if orders := self.lesson.orders:
            self._scored = []
            if self.orders.tick(orders, self.decision_seconds):
                self._scored = list(values)
                self.take_orders()
        if compiled.regroupings:
            self._regroup()
        self.tally[self._phase_key] += 1
        fired = self.fired = None
        if compiled.ends and self.training and compiled.ends[self.casting].run(values, obs, info):
            return 0.0, True
        for step in self.bound.musts:
            if step.must.run(values, obs, info) and (self.training or not step.end):  # type: ignore[union-attr]
                fired = step
                break
        else:
            if self._offered:
                fired = self._offered.get(action[self.compiled.selector])  # type: ignore[index]
        if fired is None:
            self._count(values[STEPS] + 1)
            values[EPISODE_STEPS] += 1
            if compiled.signals_count:
                self._read(obs, info)
            return 0.0, False
        return self._fire(fired)

    def _score(self, env_reward: float) -> None:
        hidden = self.compiled.names[0].hidden
        if ENV_REWARD in hidden:
            self.values[hidden[ENV_REWARD]] = env_reward
        if COMMAND_CHANGE in hidden:
            self.values[hidden[COMMAND_CHANGE]] = self.history.change(self.compiled.selector)
        self.earned = float(self.compiled.rewards[self.casting].run(self.values, self.obs, self.info))
        if not math.isfinite(self.earned):
            raise self.lesson.error(("reward",), f"it is {self.earned}")

    def _fire(self, step: BoundTransition) -> tuple[float, bool]:
        bonus = float(step.bonus.run(self.values, self.obs, self.info)) if self.training else 0.0
        if not math.isfinite(bonus):
            raise self.lesson.error(("phases", step.source, "next", step.target, "bonus"), f"it is {bonus}")
        self.machine.events[step.trigger].trigger(self._model)
        self.tally["transition", step.source, step.target] += 1
        self.fired = step.source, step.target
        self.swapped ^= step.swap_roles
        self.values[EPISODE_STEPS] += 1
        self._enter()
        if step.swap_roles or self.compiled.signals_count:
            self._read(self.obs, self.info)
        return bonus, step.end

    def offer(self) -> int:
        """The selector's bits: the phase itself, and those that a `may` opens now."""
        self._offered = offered = {}
        bits = 1 << self.bound.choice
        for step in self.bound.mays:
            if step.may.run(self.values, self.obs, self.info) and (self.training or not step.end):  # type: ignore[union-attr]
                offered[step.choice] = step
                bits |= 1 << step.choice
        return bits

    def mask(self, own: Sequence[int]) -> int:
        values, obs, info, bound = self.values, self.obs, self.info, self.bound
        allowed = list(own)
        if (selector := self.compiled.selector) is not None:
            allowed[selector] = allowed[selector] & self.offer() or self.clash(
                selector, own, allowed, "the selector"
            )
        try:
            mask = 0 if self._goes_by_rule else bound.mask(values, obs, info, allowed)
        except FAULTS:
            return self._mask_by_rule(own, allowed)
        return mask or self._mask_by_rule(own, allowed)

    def _mask_by_rule(self, own: Sequence[int], allowed: list[int]) -> int:
        """The slow way, which names a rule that fails or clashes, and adds the links' tables."""
        for rule in self.bound.rules:
            if self.holds(rule.when):
                bits = allowed[rule.dimension] & self._bits(rule)
                allowed[rule.dimension] = bits or self.clash(rule.dimension, own, allowed, rule.label)
        tables = self._tables(own, allowed) if self.layout.links else []
        rows = {child: table for (_, child), table in zip(self.layout.links, tables, strict=True)}
        for pull in self.bound.pulls:
            if not self.holds(pull.when):
                continue
            if (table := rows.get(pull.dimension)) is None:
                allowed[pull.dimension] = self._narrowed(pull, allowed[pull.dimension])
                continue
            for choice in choices_in(pull.given[1]) if pull.given else range(len(table)):
                table[choice] = self._narrowed(pull, table[choice])
        return self.layout.pack(allowed, tables)

    def _bits(self, rule: BoundRule) -> int:
        state = self.values, self.obs, self.info
        try:
            bits = rule.bits(*state)
        except LessonError:
            raise
        except FAULTS:
            raise self.fault(rule.key, rule.code.terms) from None
        return bits

    def _narrowed(self, pull: Pull, allowed: int) -> int:
        try:
            return pull.narrow(self.values, self.obs, self.info, allowed)
        except FAULTS:
            raise self.fault(pull.key, pull.terms) from None

    def fault(self, key: Key, terms: Sequence[Term]) -> LessonError:
        for term in terms:
            term.run(self.values, self.obs, self.info)
        return self.lesson.error(key, "an end of the range, or its reflex, is NaN")

    def _tables(self, own: Sequence[int], allowed: list[int]) -> list[list[int]]:
        """Each link's table. A choice that would leave a later dimension nothing is itself forbidden."""
        rules = [rule for rule in self.bound.dependent if self.holds(rule.when)]
        tables = []
        for parent, child in reversed(self.layout.links):
            rows, viable = [allowed[child]] * self.layout.sizes[parent], allowed[parent]
            for rule in rules:
                if rule.dimension == child and rule.given:
                    bits, held = self._bits(rule), choices_in(rule.given[1])
                    left = viable & ~sum(1 << choice for choice in held if not rows[choice] & bits)
                    if not left and self.lesson.on_empty == "skip":
                        self.tally["skipped", rule.label] += 1
                        continue
                    viable = left
                    for choice in held:
                        rows[choice] &= bits
            allowed[parent] = viable or self.clash(child, own, allowed, "dependent rules", parent)
            tables.append([row or allowed[child] for row in rows])
        return tables[::-1]

    def clash(
        self, dimension: int, own: Sequence[int], allowed: list[int], rule: str, parent: int = -1
    ) -> int:
        """What stays allowed when a rule would leave nothing: all that was before it, or an error."""
        if self.lesson.on_empty == "skip":
            self.tally["skipped", rule] += 1
            return allowed[dimension if parent < 0 else parent]
        earlier = [] if parent < 0 else [choices_in(allowed[parent])[0]] * (parent + 1)
        allowances = [Allowance(OWN_MASK, own[dimension]), *self.allowances(dimension, earlier)]
        clashing = [
            (label, bits) for label, bits, _ in allowances if bits != self.layout.everything[dimension]
        ]
        start = self.compiled.starts[dimension]
        said = "; ".join(f"{label} allows {_listed(bits, start)}" for label, bits in clashing)
        name = self.lesson.actions[self.compiled.twins[dimension] if self.swapped else dimension].name
        message = f"the mask of dimension {dimension} ({name}) is empty: {said}"
        for each in (*self.bound.rules, *self.bound.dependent):
            is_empty = each.dimension == dimension and self._applies(each, earlier) and not self._bits(each)
            if is_empty and each.is_between_bins(self.values, self.obs, self.info):
                raise MaskError(self.lesson.locate(each.key, BETWEEN_BINS))
        key = ("phases", self.phase) if self.phase else ("rules",)
        raise MaskError(self.lesson.locate(key, f"{message}. Loosen one, or set `on_empty: skip`"))

    def allowances(self, dimension: int, earlier: Sequence[int]) -> list[Allowance]:
        found = []
        if dimension == self.compiled.selector:
            offered = sum(1 << choice for choice in (self.bound.choice, *self._offered))
            found.append(Allowance(f"phases.{self.phase}.next (no `may` opens it now)", offered))
        for rule in (*self.bound.rules, *self.bound.dependent):
            if rule.dimension == dimension and self._applies(rule, earlier):
                found.append(Allowance(rule.label, self._bits(rule), rule.key))
        return found

    def advice(self, dimension: int, earlier: Sequence[int]) -> list[Allowance]:
        allowed, found = self.layout.everything[dimension], []
        for allowance in self.allowances(dimension, earlier):
            allowed = allowed & allowance.bits or allowed
        for pull in self.bound.pulls:
            if pull.dimension == dimension and self._applies(pull, earlier):
                allowed = self._narrowed(pull, allowed)
                found.append(Allowance(f"the advice {pull.label}", allowed, pull.key))
        return found

    def holds(self, conditions: Sequence[Term]) -> bool:
        return all(condition.run(self.values, self.obs, self.info) for condition in conditions)

    def _applies(self, rule: BoundRule | Pull, earlier: Sequence[int]) -> bool:
        if rule.given and not (rule.given[0] < len(earlier) and rule.given[1] >> earlier[rule.given[0]] & 1):
            return False
        return self.holds(rule.when)

    def ranges(self, action: Sequence[int] = ()) -> list[RangeReading]:
        state, readings = (self.values, self.obs, self.info), []
        for span in self.bound.ranges:
            if (action or span.kind != "commands") and self.holds(span.when):
                if span.kind == "commands":
                    value = span.sign * round(
                        2 * action[span.index] / max(self.layout.sizes[span.index] - 1, 1) - 1, 9
                    )
                else:
                    value = (
                        self.values[span.index] if span.flag is None else float(self.values[span.index] != 0)
                    )
                low, high = span.low.run(*state), span.high.run(*state)
                readings.append(RangeReading(span.key, span.name, value, low, high, span.firm, span.sign))
        return readings


def _listed(bits: int, start: int) -> str:
    choices = [choice + start for choice in choices_in(bits)]
    return (
        str(choices) if len(choices) <= 30 else f"{len(choices)} choices, from {choices[0]} to {choices[-1]}"
    )
