"""A student as an ONNX file. docs/graduating.md describes its format."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from gymnasium import spaces
from onnx import helper, numpy_helper

from maskteach.export.interface import Interface
from maskteach.export.student import PADDING, Student
from maskteach.files.writing import write_file
from maskteach.graph.onnx_writing import IR_VERSION, OPSET, batch_of
from maskteach.masks.layout import Array
from maskteach.runs.snapshot import CLIP

FORMAT = 1


class _Chain:
    """A graph in which each node takes the output of the one before, and constants."""

    def __init__(self, start: str) -> None:
        self.end = start
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator: str, *constants: Any, **attributes: Any) -> None:
        self.node(operator, [self.end, *map(self.constant, constants)], **attributes)

    def node(self, operator: str, inputs: list[str], output: str = "", **attributes: Any) -> None:
        self.end = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [self.end], **attributes))


def write_onnx(student: Student, interface: Interface, env: str, path: Path) -> None:
    """The graph is written by hand: it is short, and torch's exporter would need two more packages."""
    space, valid, chain = interface.observation_space, interface.valid, _Chain("observation")
    if isinstance(space, spaces.Discrete):
        chain.add("Unsqueeze", np.array([1], np.int64))
        chain.add("Equal", space.start + np.arange(space.n, dtype=np.int64))
        chain.add("Cast", to=onnx.TensorProto.FLOAT)
    chain.add("Sub", student.mean)
    chain.add("Mul", student.scale)
    chain.add("Clip", np.float32(-CLIP), np.float32(CLIP))
    for index, layer in enumerate(student.layers):
        if index:
            chain.add("Relu")
        chain.add("Gemm", *(part.detach() for part in layer.parameters()), transB=1)
    chain.add("Reshape", np.array([-1, *valid.shape], np.int64))
    chain.add("Add", np.where(student.allowed, 0, PADDING).astype(np.float32))
    chain.add("ArgMax", axis=2, keepdims=0)

    table = _commands(interface, student.allowed)
    table = table.astype(np.float32 if table.dtype.kind == "f" else np.int64)
    chain.add("Add", np.arange(len(valid), dtype=np.int64) * valid.shape[1])
    chain.node("Gather", [chain.constant(table), chain.end])
    chain.node("Reshape", [chain.end, chain.constant(np.array([-1, *interface.shape], np.int64))], "action")

    taken = batch_of(
        "observation", np.int64 if isinstance(space, spaces.Discrete) else np.float32, space.shape or ()
    )
    given = batch_of("action", table.dtype, interface.shape)
    model = helper.make_model(
        helper.make_graph(chain.nodes, "student", [taken], [given], chain.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="maskteach",
    )
    metadata = {"format": FORMAT, "frame_skip": interface.frame_skip, "wrappers": interface.wrappers}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()} | {"env": env})
    onnx.checker.check_model(model, full_check=True)
    write_file(path, model.SerializeToString())


def _commands(interface: Interface, allowed: Array) -> Array:
    """The command of each logit. It holds no forbidden one, so not even an observation of NaN can choose that."""
    rows = zip(interface.commands.values(), allowed, strict=True)
    return np.concatenate(
        [commands[np.where(flags, np.arange(len(flags)), flags.argmax())] for commands, flags in rows]
    )
