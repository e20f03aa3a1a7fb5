"""agent.onnx: the teacher's step and the policy in one graph. docs/deploying.md describes it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from gymnasium import spaces
from onnx import helper

from maskteach.envs.observations import leaves
from maskteach.export.any_size import AnySizeGraph, takes_any_size
from maskteach.export.episodes import Sample, record
from maskteach.export.onnx_agent import STATES
from maskteach.export.ports import BAD_VALUE, EMPTY_MASK, GOOD, POLICY, NoGraph, Port, Ports, dotted
from maskteach.export.runtime import open_session
from maskteach.graph.nodes import (
    Node,
    apply,
    clip,
    constant,
    equal,
    floor,
    gather,
    input_node,
    join,
    least,
    summary,
    where,
)
from maskteach.graph.onnx_writing import OnnxWriter, batch_of
from maskteach.graph.operations import Op
from maskteach.masks.forms import BOUNDS, read_bounds
from maskteach.masks.layout import Array
from maskteach.runs.acting import BaseAgent
from maskteach.runs.building import lesson_name
from maskteach.teaching import Decision, declared, written

FORMAT = 1


def whole_graph(agent: BaseAgent, policy: bytes, decisions: int) -> tuple[bytes, int, str]:
    """The file; in how many decisions it has acted as the agent does; and why its sizes are fixed, if the policy's are not.

    Raises NoGraph.

    Args:
        agent: One whose policy onnxruntime runs, so that no rounding sets the two apart.
        policy: That policy's graph.
        decisions: The fewest to compare.
    """
    if agent.config.teachers or (lesson_name(agent.config, agent.stage) and not written(agent.lesson)):
        raise NoGraph("a Python teacher is code, which a graph cannot hold")
    if declared(agent.lesson).claims:
        raise NoGraph("the lesson's claims hold between agents, and a graph acts for one")
    episodes = record(agent, decisions)
    samples = [sample for episode in episodes for sample in episode]
    if not samples:
        raise NoGraph("the agent found no action at the start of any episode")
    fixed = ""
    if takes_any_size(agent):
        try:
            return _checked(AnySizeGraph, agent, policy, episodes), len(samples), ""
        except NoGraph as cause:
            fixed = str(cause)
    return _checked(_AgentGraph, agent, policy, episodes), len(samples), fixed


def _checked(kind: Any, agent: BaseAgent, policy: bytes, episodes: Sequence[Sequence[Sample]]) -> bytes:
    samples = [sample for episode in episodes for sample in episode]
    graph = kind(agent, onnx.load_from_string(policy), samples, is_mixed=False)
    session = open_session(graph.model.SerializeToString())
    for number, episode in enumerate(episodes, 1):
        state = np.zeros((1, graph.state_size), np.float32)
        for step, sample in enumerate(episode, 1):
            *actions, state, fault = session.run(None, graph.feed(sample) | {"state": state})
            if fault != GOOD or not _is_action(agent, actions, sample):
                raise NoGraph(f"the graph did not act as the agent does, at step {step} of episode {number}")
    if agent.is_mixed:  # the same graph, but for the policy's output that it takes
        graph = kind(agent, onnx.load_from_string(policy), samples, is_mixed=True)
    helper.set_model_props(graph.model, _metadata(agent, graph.state_size, kind is AnySizeGraph))
    data: bytes = graph.model.SerializeToString()
    return data


class _AgentGraph:
    def __init__(
        self, agent: BaseAgent, policy: onnx.ModelProto, samples: Sequence[Sample], is_mixed: bool
    ) -> None:
        self._is_mixed = is_mixed
        self._agent, self._batch, self._units = agent, agent.batch, agent.inputs.units
        self._orders, self._has_mask = (
            declared(agent.lesson).orders,
            any(each.mask is not None for each in samples),
        )
        self._writer = OnnxWriter("state")
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        with agent.make_env() as env:
            space = env.observation_space
        sensed = agent.inputs.sensed if agent.config.onboard else 0
        self._ports = Ports(space, agent.inputs.parts, sensed, samples)
        shapes = {
            read: self._ports.shape(read) for read in Decision.reads_of(self._batch) if read.kind == "array"
        }
        self._decision = decision = Decision(self._batch, shapes, self._has_mask, self._units)
        self._checked = [*decision.checked, *self._ports.checked()]
        """What must be finite."""
        self._is_open = [decision.is_open]
        memory = agent.config.policy.memory if agent.remembers else 0
        self._memory = {
            input_node(name, memory): input_node(f"next_{name}", memory) for name in STATES if memory
        }

        for port in self._ports.observed:
            self._take(port.name, port.node, port.dtype, port.shape)
        next_state = self._take_state()
        self._take_orders()
        self._take_reads()
        self._take_limits()
        self._splice(policy)
        self._give(next_state)
        self.model = self._writer.model(self._inputs, self._outputs)
        self.state_size = self.state.width

    def _take(self, name: str, node: Node, dtype: Any, shape: Sequence[int]) -> None:
        if name not in [each.name for each in self._inputs]:
            self._inputs.append(batch_of(name, dtype, shape))
        self._writer.bind(node, name)

    def _define(self, given: Node, value: Node) -> None:
        self._writer.bind(given, self._writer.write(value))

    def _take_state(self) -> Node:
        """Gives the next. A double is kept as three float32s whose sum it is, so that no action depends on rounding."""
        decision = self._decision
        following = {decision.has_begun: constant(1.0)} | decision.state | self._memory
        is_single: set[Node | None] = {decision.has_begun, *decision.small, *self._memory}
        if all(np.can_cast(port.dtype, np.float32) for port in self._ports.observed):
            is_single.add(decision.history)
        singles = [each for each in following if each in is_single]
        doubles = [each for each in following if each not in is_single]
        pieces = [join(following[each] for each in singles)]
        if doubles:
            rest = join(following[each] for each in doubles)
            for _ in range(3):
                pieces.append(apply(Op.SINGLE, rest))
                rest = rest - pieces[-1]
        next_state = join(pieces)
        self.state = input_node("state", next_state.width)
        self._take("state", self.state, np.float32, [self.state.width])
        count = pieces[0].width
        values = self.state[:count]
        if doubles:
            high, middle, low = (self.state[each] for each in np.split(np.arange(count, self.state.width), 3))
            values = join([values, high + (middle + low)])
        start = 0
        for each in singles + doubles:
            self._define(each, values[start : start + each.width])
            start += each.width
        self._checked += [self.state, next_state]
        return next_state

    def _take_orders(self) -> None:
        if not self._orders:
            return
        given = input_node("given orders", len(self._orders))
        self._take("orders", given, np.float32, [given.width])
        # The float32 of 0.1 is more than 0.1, which a condition would notice.
        decimal = floor(given * 1e6 + 0.5) / 1e6
        meant = where(equal(apply(Op.SINGLE, decimal), given), decimal, given)
        low, high = ([order.within(end) for order in self._orders.values()] for end in (-np.inf, np.inf))
        orders = clip(meant, np.array(low), np.array(high))
        self._define(self._decision.orders, orders)
        is_number = constant([not order.choices for order in self._orders.values()])
        self._checked += [given, constant(1.0) / (is_number | equal(floor(orders), given))]

    def _take_reads(self) -> None:
        writer, ports, reads = self._writer, self._ports, self._decision.reads
        if self._units:
            ports.read["info", (BOUNDS,)] = Port("info", (BOUNDS,), (2, len(self._units.values)))
        values = {node: ports.node(read) for read, node in reads.items() if read.kind != "key"}
        keys = {node: ports.port(read) for read, node in reads.items() if read.kind == "key"}
        for port in ports.read.values():
            self._take(port.name, port.node, port.dtype, port.shape)
        for node, value in values.items():
            self._define(node, value)
        for node, port in keys.items():
            writer.bind(node, writer.add("Not", writer.add("IsNaN", writer.write(port.node[0]))))

    def _take_limits(self) -> None:
        codec, decision = self._batch.codec, self._decision
        if self._has_mask:
            mask = input_node("mask", decision.own.width)
            self._take("mask", mask, bool, [mask.width])
            ends = np.cumsum(np.array(codec.env_sizes)[np.argsort(codec.order)])
            places = np.split(np.arange(mask.width), ends[:-1])
            self._define(decision.own, mask[np.concatenate([places[at] for at in codec.order])])
        if self._units:
            given, values = self._ports.read["info", (BOUNDS,)].node, self._units.values.astype(float)
            low = apply(Op.MAX, given[: len(values)], values.min(1))
            high = apply(Op.MIN, given[len(values) :], values.max(1))
            self._define(decision.bounds, join([low, high]))
            self._is_open.append(least(low <= high))

    def _splice(self, policy: onnx.ModelProto) -> None:
        """Puts the policy's graph between what the teacher shows it, and what the teacher makes of its choice."""
        writer, decision, seen = self._writer, self._decision, self._ports.observation()
        if decision.obs.width:
            self._define(decision.obs, seen[""])
        if decision.view is not None:
            self._checked.append(decision.view)
            own = {key or "obs": node for key, node in seen.items()}
            seen = {"": decision.view} if self._batch.view.is_flat else own | {"teacher": decision.view}
        if self._batch.view.tables:
            seen = {key or "obs": node for key, node in seen.items()} | decision.tables
        given = {dotted("observation", (key,) if key else ()): node for key, node in seen.items()}
        given |= {"mask": decision.flags} | {node.data: node for node in self._memory}
        for each in policy.graph.input:
            if each.name in given:  # `bounds` is for an output that is left out
                kind = each.type.tensor_type
                dtype, shape = helper.tensor_dtype_to_np_dtype(kind.elem_type), kind.shape.dim[1:]
                if each.name in STATES:
                    tensor = writer.add("Unsqueeze", writer.write(given[each.name], dtype), [0])
                else:
                    tensor = writer.write(
                        given[each.name], dtype, self._shape(each.name, given[each.name], shape)
                    )
                writer.rename(tensor, POLICY + each.name)
        graph = onnx.compose.add_prefix_graph(policy.graph, POLICY)
        writer.operators += graph.node
        writer.constants += graph.initializer
        is_sound = input_node("is_sound", 1)
        outputs = {"sampled" if self._is_mixed else "action": decision.chosen, "is_sound": is_sound}
        for name, node in (outputs | {node.data: node for node in self._memory.values()}).items():
            writer.bind(node, POLICY + name)
        self._checked.append(constant(1.0) / is_sound)

    def _shape(self, name: str, node: Node, axes: Sequence[Any]) -> list[int]:
        """That of one of the policy's inputs. The numbers of choices are left open there."""
        tables = {dotted("observation", (str(each.key),)): each.shape for each in self._batch.view.tables}
        return list(tables.get(name) or [axis.dim_value or node.width for axis in axes])

    def _give(self, next_state: Node) -> None:
        """After a fault the action is none that the env takes, and the state stays as it was."""
        decision, codec = self._decision, self._batch.codec
        is_open = least(join(self._is_open))
        # An empty mask may itself lead to values that are not finite, but a bad observation comes first.
        is_empty = self._is_one(~is_open + _zero(self._ports.checked()))
        is_good = self._is_one(is_open * decision.is_allowed + _zero([*self._checked, decision.action]))
        amounts = (
            codec.amounts if codec.values is None else {}
        )  # beside choices, the teacher gives their bins
        numbers = join(
            gather(amounts[at].astype(float), decision.action[at]) if at in amounts else decision.action[at]
            for at in range(decision.action.width)
        )
        numbers, start = numbers[np.argsort(codec.order)], 0
        for path, part in leaves(codec.env_space):
            shape, is_float = part.shape or (), np.dtype(part.dtype).kind == "f"
            dtype = part.dtype if np.dtype(part.dtype).kind in "fi" else np.int64
            lowest = np.ravel(part.low if isinstance(part, spaces.Box) else getattr(part, "start", 0))
            action = numbers[start : start + int(np.prod(shape))]
            action = where(is_good, action, np.nan if is_float else lowest - 1.0)
            self._put(dotted("action", path), action, dtype, shape)
            start += action.width
        self._put("next_state", where(is_good, next_state, self.state), np.float32, [self.state.width])
        self._put("fault", where(is_good, GOOD, where(is_empty, EMPTY_MASK, BAD_VALUE)), np.int64, [])

    def _is_one(self, value: Node) -> Node:
        """Unlike a comparison of nodes, it gives 0 for NaN."""
        flag = input_node(("is one", value), 1)
        self._writer.bind(flag, self._writer.add("Equal", self._writer.write(value), 1.0))
        return flag

    def _put(self, name: str, node: Node, dtype: Any, shape: Sequence[int]) -> None:
        self._writer.rename(self._writer.write(node, dtype, shape), name)
        self._outputs.append(batch_of(name, dtype, shape))

    def feed(self, sample: Sample) -> dict[str, Array]:
        """A batch of one, without the state."""
        feed = {port.name: port.value(sample) for port in (*self._ports.observed, *self._ports.read.values())}
        if self._units:
            feed[f"info.{BOUNDS}"] = read_bounds(sample.info[BOUNDS], self._units.values)
        if self._orders:
            feed["orders"] = np.array(sample.orders, np.float32)
        if self._has_mask:
            feed["mask"] = np.ones(self._decision.own.width, bool) if sample.mask is None else sample.mask
        return {name: value[None] for name, value in feed.items()}


def _metadata(agent: BaseAgent, state_size: int, takes_any_size: bool) -> dict[str, str]:
    config, seconds = agent.config, agent.batch.facts.decision_seconds
    orders = [
        {"name": name} | ({"choices": order.choices} if order.choices else {"range": order.range})
        for name, order in declared(agent.lesson).orders.items()
    ]
    metadata = {
        "format": FORMAT,
        "rate": 1 / seconds if seconds else None,
        "servos": dict(agent.servos),
        "state_size": state_size,
        "orders": orders,
        "wrappers": config.to_data().get("wrappers", []),
        "any_size": takes_any_size,
    }
    return {key: json.dumps(value) for key, value in metadata.items()} | {"env": config.env}


def _is_action(agent: BaseAgent, actions: Sequence[Array], sample: Sample) -> bool:
    theirs = [_part(sample.action, path) for path, _ in leaves(agent.batch.codec.env_space)]
    return all(np.allclose(ours[0], each, 1e-5, 1e-5) for ours, each in zip(actions, theirs, strict=True))


def _zero(values: Sequence[Node]) -> Node:
    """0, or NaN unless all of them are finite."""
    return summary(Op.SUM_OF, join(values or [0.0]) * 0.0)


def _part(value: Mapping[Any, Any], path: Sequence[Any]) -> Any:
    return _part(value[path[0]], path[1:]) if path else value
