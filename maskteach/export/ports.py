"""The inputs of agent.onnx that an observation and an info fill, and how the teacher's reads are found in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.envs.observations import RAW_OBS, Part, Path, leaves
from maskteach.envs.padding import NUMBERS
from maskteach.errors import RunError
from maskteach.export.episodes import Sample
from maskteach.graph.nodes import Node, apply, constant, equal, gather, input_node, join, least
from maskteach.graph.operations import Op
from maskteach.lesson.reads import fetch_array
from maskteach.lesson.syntax import Read
from maskteach.masks.layout import Array

GOOD, BAD_VALUE, EMPTY_MASK = range(3)
"""The values of the output `fault`."""
POLICY = "policy/"
"""Before the names in the policy's graph, once that is a part of the whole."""
_UNSEEN = "the lesson reads {}, which the env did not give, so its shape is not known"


class NoGraph(RunError):
    """The agent cannot be written as one graph. The message says why."""


@dataclass(frozen=True)
class Port:
    """An input with the numbers at one path of the observation, or of the info."""

    root: str
    path: Path
    shape: tuple[int, ...]
    dtype: Any = float

    @property
    def name(self) -> str:
        return dotted("observation" if self.root == "obs" else "info", self.path)

    @property
    def node(self) -> Node:
        return input_node(self, int(np.prod(self.shape)))

    def value(self, sample: Sample) -> Array:
        """NaN stands for a value that is not there."""
        found = fetch_array(sample.source(self.root), self.path)
        if found is None:
            return np.full(self.shape, np.nan)
        return found.ravel()[: self.node.width].reshape(self.shape).astype(self.dtype)


def dotted(root: str, path: Path) -> str:
    return ".".join([root, *("*" if key is None else str(key) for key in path)])


class Ports:
    """Spaces say what an observation holds. Nothing says so of an info, so its shapes are those of some samples.

    Args:
        space: The observations' as the teacher takes them.
        parts: What those are made of, if the run flattens them by itself.
        sensed: How many of their first values there are, if not all.
        samples: Steps of the env.
    """

    def __init__(self, space: Any, parts: Sequence[Part], sensed: int, samples: Sequence[Sample]) -> None:
        self._space, self._is_flattened, self._sensed, self._samples = space, bool(parts), sensed, samples
        self.observed: dict[Port, Any] = {}
        """The ports of the observation, with their spaces."""
        for path, part in parts or leaves(space):
            if not isinstance(part, NUMBERS):
                raise NoGraph(
                    f"{dotted('observation', path)} is a text, sequence or graph, whose size varies"
                )
            dtype = np.int64 if isinstance(part, spaces.Discrete) else part.dtype
            self.observed[Port("obs", path, (sensed,) if sensed else part.shape or (), dtype)] = part
        self.read: dict[tuple[str, Path], Port] = {}
        """The other ports, which `node` and `port` add."""
        self._has_raw = not parts and any(RAW_OBS in sample.info for sample in samples)

    def _numbers(self, port: Port) -> Node:
        """An onboard agent takes 1 for what it does not sense."""
        unsensed = spaces.flatdim(self._space) - self._sensed if self._sensed else 0
        return join([port.node, np.ones(unsensed)]) if unsensed else port.node

    def observation(self) -> dict[str, Node]:
        """As the teacher takes it: each part of a Dict by its key, or else all of it under ""."""
        if not self._is_flattened:
            return {"".join(port.path): self._numbers(port) for port in self.observed}
        flat = [_flags(port.node, part) or [port.node] for port, part in self.observed.items()]
        return {"": apply(Op.SINGLE, join(node for nodes in flat for node in nodes))}

    def checked(self) -> list[Node]:
        """Values that are finite if the observation is, and if each of its discrete parts is in its space."""
        checked = []
        for port, part in self.observed.items():
            if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
                start, sizes = _ranges(part)
                checked.append(constant(1.0) / least((port.node >= start) & (port.node < start + sizes)))
            elif np.dtype(port.dtype).kind == "f":
                checked.append(port.node)
        return checked

    def shape(self, read: Read) -> tuple[int, ...] | None:
        """That of an array in the first sample that has it."""
        root, path = self._place(read)
        found = (fetch_array(sample.source(root), path) for sample in self._samples)
        return next((each.shape for each in found if each is not None), None)

    def node(self, read: Read) -> Node:
        """The entries of a number or an array that the lesson reads."""
        root, path = self._place(read)
        if read.kind == "array" and self.shape(read) is None:
            raise NoGraph(_UNSEEN.format(read))
        if root == "obs":
            places = fetch_array(self._observed_places(), path)
            if places is not None:
                return _picked(join(map(self._numbers, self.observed)), places, read)
        port = self.port(read)
        places = np.arange(port.node.width).reshape(port.shape)
        return _picked(port.node, fetch_array(places, path[len(port.path) :]), read)

    def port(self, read: Read) -> Port:
        """That of all that lies under a read's last key; or if the shape of that varies, of what it reads alone."""
        root, path = self._place(read)
        keys = max((at + 1 for at, key in enumerate(path) if isinstance(key, str)), default=0)
        for place in (root, path[:keys]), (root, path):
            if place in self.read:
                return self.read[place]
            found = [fetch_array(sample.source(root), place[1]) for sample in self._samples]
            shapes = {each.shape for each in found if each is not None} or {()}
            shape = shapes.pop()
            if not shapes and 0 not in shape:
                return self.read.setdefault(place, Port(*place, shape))
        raise NoGraph(f"the lesson reads {read}, an array whose shape varies")

    def _place(self, read: Read) -> tuple[str, Path]:
        """A wrapper that replaces the observation keeps the lesson's in the info."""
        if read.root == "obs" and self._has_raw:
            return "info", (RAW_OBS, *read.path)
        return read.root, read.path

    def _observed_places(self) -> Any:
        """An observation whose every number is its own place among all of them."""
        found: dict[Any, Any] = {}
        count = 0
        for port, part in self.observed.items():
            width = self._numbers(port).width
            *outer, last = "", *port.path
            inner = reduce(lambda tree, key: tree.setdefault(key, {}), outer, found)
            inner[last], count = np.arange(count, count + width).reshape(part.shape), count + width
        return found[""]


def _picked(values: Node, places: Array | None, read: Read) -> Node:
    if places is None or not places.size or (read.kind == "number" and places.size > 1):
        raise NoGraph(_UNSEEN.format(read))
    return gather(values, constant(places))


def _ranges(space: Any) -> tuple[Array, Array]:
    return np.ravel(space.start), np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _flags(values: Node, space: Any) -> list[Node]:
    """For each entry of a discrete part, a flag for each value that it can have."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return []
    ranges = enumerate(zip(*_ranges(space), strict=True))
    return [equal(values[at], start + np.arange(size)) for at, (start, size) in ranges]
