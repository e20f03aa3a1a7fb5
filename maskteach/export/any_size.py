"""agent.onnx for a lesson of `features`, `prefer` and `rules`, with any number of choices."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from gymnasium import spaces

from maskteach.envs.observations import RAW_OBS
from maskteach.export.episodes import Sample
from maskteach.export.open_terms import OpenTerms, is_choice
from maskteach.export.ports import BAD_VALUE, EMPTY_MASK, GOOD, POLICY, NoGraph, Port, Ports
from maskteach.graph.nodes import truth, where
from maskteach.graph.onnx_writing import OnnxWriter, batch_of
from maskteach.lesson.arrays import Resolver
from maskteach.lesson.names import COUNTERS, Names, parsed
from maskteach.lesson.syntax import CHOICE, Call, Lookup, Read, Summary, Term
from maskteach.masks.layout import Array
from maskteach.runs.acting import BaseAgent
from maskteach.teaching import declared


def takes_any_size(agent: BaseAgent) -> bool:
    """Whether its policy does."""
    return not agent.batch.view.shows_obs


class AnySizeGraph:
    """Its state is the number of decisions so far, and each action's last choice plus 1. Raises NoGraph."""

    def __init__(
        self, agent: BaseAgent, policy: onnx.ModelProto, samples: Sequence[Sample], is_mixed: bool
    ) -> None:
        self._batch, self._lesson = agent.batch, declared(agent.lesson)
        self._names, self._writer, lesson = Names(self._lesson), OnnxWriter("state"), self._lesson
        self._space, self._starts = self._batch.codec.env_space, self._batch.codec.starts
        if (
            lesson.phases
            or lesson.roles
            or self._batch.view.names
            or any(rule.given or rule.commands for rule in lesson.rules)
        ):
            raise NoGraph("it has phases, roles, `given`, `commands`, or values to show")
        if (
            not isinstance(self._space, spaces.Discrete | spaces.MultiDiscrete)
            or len(self._space.shape or ()) > 1
        ):
            raise NoGraph("its actions are no Discrete or MultiDiscrete")
        if not agent.inputs.parts and RAW_OBS in samples[0].info:
            raise NoGraph("a wrapper replaces the observation")
        with agent.make_env() as env:
            self._ports = Ports(env.observation_space, agent.inputs.parts, 0, samples)
        self._has_mask = any(each.mask is not None for each in samples)
        self.state_size = 1 + len(lesson.actions)
        self._resolver = Resolver(
            self._definition, lambda read: len(self._source(read)[0].shape) - len(self._source(read)[1])
        )
        self._rows = self._writer.add("Shape", "state", start=0, end=1)
        self._sizes = [self._size(at) for at in range(len(lesson.actions))]
        self._faults: list[str] = []
        outputs = self._give(policy, self._policy_inputs(), is_mixed)
        inputs = [
            batch_of(port.name, port.dtype, [f"{port.name}_{axis}" for axis in range(len(port.shape))])
            for port in self._fed()
        ]
        inputs += [batch_of("state", np.float32, [self.state_size])]
        self.model = self._writer.model(
            inputs + [batch_of("mask", bool, ["flags"])] * self._has_mask, outputs
        )

    def _fed(self) -> list[Port]:
        return [*self._ports.observed, *self._ports.read.values()]

    def _definition(self, name: str) -> Term | None:
        if name in self._names.written_out:
            return self._names.written_out[name].term
        value = (
            self._lesson.params[name].value if name in self._lesson.params else self._lesson.signals.get(name)
        )
        return parsed(("signals", name), value).term if isinstance(value, str) else value

    def _source(self, read: Read) -> tuple[Port, tuple[float, ...]]:
        if read.kind == "key" or None in read.path:
            raise NoGraph(f"it reads {read} in a way that needs fixed sizes")
        ports = self._ports.observed if read.root == "obs" else [self._ports.port(read)]
        port = next(each for each in ports if read.path[: len(each.path)] == each.path)
        return port, tuple(float(each or 0) for each in read.path[len(port.path) :])

    def _term(self, at: int, key: Any, value: float | str) -> Term:
        term = parsed(key, value).term if isinstance(value, str) else value
        return self._resolver.for_each_choice(term, float(self._starts[at]))

    def _size(self, at: int) -> str:
        """An action's number of choices is the length of an axis that its features index by `choice`."""
        add, name = self._writer.add, self._lesson.actions[at].name
        if self._has_mask and len(self._lesson.actions) == 1:
            return add("Shape", "mask", start=1)
        for text in self._lesson.features[name].values():
            for lookup in _lookups(self._term(at, ("features",), text)):
                port, fixed = self._source(lookup.read)
                for axis, index in enumerate(lookup.indices, len(fixed)):
                    if is_choice(index) and port.shape[axis] == self._batch.layout.sizes[at]:
                        return add("Shape", port.name, start=axis + 1, end=axis + 2)
        raise NoGraph(f"no feature of {name} shows how many choices it has")

    def _choices(self, at: int, shape: list[int]) -> str:
        add = self._writer.add
        count = self._writer.cast(add("Squeeze", self._sizes[at]), float)
        return add("Reshape", add("Add", add("Range", 0.0, count, 1.0), float(self._starts[at])), shape)

    def _terms(self, at: int, parent: int | None) -> OpenTerms:
        add, actions = self._writer.add, self._lesson.actions
        state = add("Reshape", self._writer.cast("state", float), [0, 1, 1, -1])
        count, *lasts = (add("Gather", state, [place], axis=3) for place in range(self.state_size))
        names = {CHOICE: self._choices(at, [1, 1, -1, 1])} | dict.fromkeys(COUNTERS, add("Add", count, 1.0))
        names |= {
            f"last({action.name})": add("Sub", last, 1.0) for action, last in zip(actions, lasts, strict=True)
        }
        names |= {} if parent is None else {actions[parent].name: self._choices(parent, [1, -1, 1, 1])}
        return OpenTerms(self._writer, self._source, names)

    def _spread(self, tensor: str, at: int, parent: int | None) -> str:
        """In the shape (batch, the parent's choices or 1, choices, 1)."""
        add = self._writer.add
        return add(
            "Expand",
            tensor,
            add(
                "Concat",
                self._rows,
                [1] if parent is None else self._sizes[parent],
                self._sizes[at],
                [1],
                axis=0,
            ),
        )

    def _allowed(self, at: int, parent: int | None, own: str) -> str:
        action, terms, allowed = self._lesson.actions[at].name, self._terms(at, parent), own
        numbers = {name: index + self._starts[at] for name, index in self._names.choice_names(at).items()}
        for index, rule in enumerate(self._lesson.rules):
            texts = [str(rule.only[action])] if action in rule.only else []
            for table, verb in (rule.allow, ""), (rule.forbid, "not "):
                listed = [f"choice == {numbers.get(str(each), each)}" for each in table.get(action, ())]
                texts += [f"{verb}({' or '.join(listed) or 'false'})"] * (action in table)
            for text in texts:
                holds = terms.tensor(self._term(at, ("features",), text))
                when = terms.tensor(
                    self._term(at, ("rules", index, "when"), 1.0 if rule.when is None else rule.when)
                )
                allowed = self._writer.entry_by_entry(
                    lambda a, w, h: where(a, where(w, truth(h), 1.0), 0.0), allowed, when, holds
                )
        return self._spread(allowed, at, parent)

    def _policy_inputs(self) -> dict[str, str]:
        add, cast, parents = (
            self._writer.add,
            self._writer.cast,
            {child: parent for parent, child in self._batch.layout.links},
        )
        tables, start = [], self._writer.constant([0])
        for at, size in enumerate(self._sizes):
            own, end = self._writer.constant([[[[1.0]]]]), add("Add", start, size)
            if self._has_mask:
                own = add("Unsqueeze", cast(add("Slice", "mask", start, end, [1]), float), [1, 3])
            tables.append(self._allowed(at, parents.get(at), own))
            self._faults.append(tables[-1])
            start = end
        flat = [add("ReduceMax", table, axes=[1]) for table in tables]
        for child, parent in reversed(parents.items()):  # a choice needs one to follow it
            flat[parent] = add(
                "Mul",
                flat[parent],
                add("Transpose", add("ReduceMax", tables[child], axes=[2]), perm=[0, 2, 1, 3]),
            )
        for child, parent in parents.items():
            tables[child] = add("Mul", tables[child], add("Transpose", flat[parent], perm=[0, 2, 1, 3]))
            flat[child] = add("ReduceMax", tables[child], axes=[1])
        self._is_open = add("Min", *(add("ReduceMax", each, axes=[1, 2, 3], keepdims=0) for each in flat))
        flags = [add("Reshape", each, [0, -1]) for each in (*flat, *(tables[child] for child in parents))]
        given = {"mask": cast(add("Concat", *flags, axis=1), bool)}
        for table in self._batch.view.tables:
            at, terms = table.key.dimension, self._terms(table.key.dimension, table.parent)
            columns = (terms.tensor(self._term(at, key, text)) for key, text in table.columns.items())
            entries = add("Concat", *(self._spread(each, at, table.parent) for each in columns), axis=3)
            allowed = flat[at] if table.parent is None else tables[at]
            self._faults.append(add("Where", cast(allowed, bool), entries, 0.0))
            entries = add("Squeeze", entries, [1]) if table.parent is None else entries
            given[f"observation.{table.key}"] = cast(entries, np.float32)
        return given

    def _give(
        self, policy: onnx.ModelProto, given: dict[str, str], is_mixed: bool
    ) -> list[onnx.ValueInfoProto]:
        writer, add, cast = self._writer, self._writer.add, self._writer.cast
        count = add("Gather", "state", [0], axis=1)
        for each in policy.graph.input:
            writer.rename(given.get(each.name, count), POLICY + each.name)
        graph = onnx.compose.add_prefix_graph(policy.graph, POLICY)
        writer.operators += graph.node
        writer.constants += graph.initializer
        checked = [
            *self._faults,
            *(cast(port.name, float) for port in self._ports.observed),
            cast("state", float),
        ]
        zero = add(
            "Sum",
            *(
                add("ReduceSum", add("Reshape", add("Mul", each, 0.0), [0, -1]), [1], keepdims=0)
                for each in checked
            ),
        )
        is_sound = add("And", add("Equal", zero, 0.0), add("Reshape", cast(POLICY + "is_sound", bool), [-1]))
        is_empty = add("Equal", add("Add", self._is_open, zero), 0.0)
        fault = add("Where", is_empty, EMPTY_MASK, add("Where", is_sound, GOOD, BAD_VALUE))
        is_good = add("Unsqueeze", add("Equal", fault, GOOD), [1])
        chosen = add("Reshape", cast(POLICY + ("sampled" if is_mixed else "action"), np.int64), [0, -1])
        action = add("Add", add("Where", is_good, chosen, -1), list(map(int, self._starts)))
        following = add("Add", add("Concat", count, cast(action, np.float32), axis=1), np.float32(1))
        shape = list(self._space.shape or ())
        writer.rename(cast(add("Reshape", action, [-1, *shape]), self._space.dtype), "action")
        writer.rename(add("Where", is_good, following, "state"), "next_state")
        writer.rename(fault, "fault")
        outputs: tuple[tuple[str, Any, list[int]], ...] = (
            ("action", self._space.dtype, shape),
            ("next_state", np.float32, [self.state_size]),
            ("fault", np.int64, []),
        )
        return [batch_of(*each) for each in outputs]

    def feed(self, sample: Sample) -> dict[str, Array]:
        """A batch of one, without the state."""
        feed = {port.name: port.value(sample) for port in self._fed()}
        if self._has_mask:
            feed["mask"] = (
                np.ones(self._batch.layout.flat_width, bool) if sample.mask is None else sample.mask
            )
        return {name: value[None] for name, value in feed.items()}


def _lookups(term: Term | None) -> Iterator[Lookup]:
    if isinstance(term, Lookup):
        yield term
    parts = term.indices if isinstance(term, Lookup) else term.arguments if isinstance(term, Call) else ()
    for part in [term.array] if isinstance(term, Summary) else parts:
        yield from _lookups(part)
