"""agent.json: what an exported agent must know of its env, so that it can act where that env is not installed."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from pydantic import BaseModel, Field

from maskteach.errors import RunError
from maskteach.files.document import too_new
from maskteach.runs.record import MAX_BYTES, Tick, reading

FORMAT = 1
MANIFEST = "agent.json"
POLICY = "policy.onnx"
WHOLE = "agent.onnx"
LESSON = "lesson.yaml"
CONFIG = "config.yaml"


class Manifest(BaseModel):
    format: Tick = FORMAT
    steps: Tick
    stage: Tick
    links: tuple[tuple[Tick, Tick], ...]
    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    commands: list[list[float] | None]
    """What the env's `underlying_actions()` gives."""
    mask_sources: list[str]
    needs_env: bool
    """Whether the env's `action_masks()` is asked, or a teacher reads the env."""
    reads_env: bool
    has_bounds: bool
    units: tuple[list[list[float]], list[Tick]] | None = None
    """The values and drivers of `Units`, if wrappers convert the actions that those bounds speak of."""
    parts: list[tuple[list[str | int], dict[str, Any]]] = []
    """The keys and the space of each part of an observation that the run flattens by itself."""
    statistics: dict[str, Any] = {}
    """Those of the config's wrappers."""
    decision_seconds: Annotated[float, Field(gt=0)] | None = None
    sensed: Tick = 0
    servos: dict[str, Any] = {}
    """Both as in the env's metadata."""
    checksums: dict[str, str]
    """Of the folder's other files, since a lesson that is cut off may still load."""


def read_manifest(folder: Path) -> Manifest:
    with reading(file := folder / MANIFEST, 64 * MAX_BYTES):
        data = json.loads(file.read_bytes())
        if data["format"] > FORMAT:
            raise RunError(f"{file}: {too_new(data['format'], FORMAT)}")
        return Manifest.model_validate(data)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def space_to_data(space: spaces.Space[Any]) -> dict[str, Any]:
    """Bounds are text, since JSON has no infinity; one stands for all if they are equal."""
    if isinstance(space, spaces.Dict):
        return {"dict": {key: space_to_data(part) for key, part in space.items()}}
    if isinstance(space, spaces.Tuple):
        return {"tuple": list(map(space_to_data, space))}
    if isinstance(space, spaces.Box):
        ends = [
            (end.flat[:1] if (end == end.flat[0]).all() else end.ravel()).tolist()
            for end in (space.low, space.high)
        ]
        return {
            "box": [[repr(value + 0) for value in end] for end in ends],
            "shape": space.shape,
            "dtype": str(space.dtype),
        }
    if isinstance(space, spaces.Discrete):
        return {"discrete": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {
            "multi_discrete": space.nvec.tolist(),
            "start": space.start.tolist(),
            "dtype": str(space.dtype),
        }
    assert isinstance(space, spaces.MultiBinary)
    return {"multi_binary": space.n}


def space_from_data(data: dict[str, Any]) -> spaces.Space[Any]:
    match data:
        case {"dict": parts}:
            return spaces.Dict([(key, space_from_data(part)) for key, part in parts.items()])
        case {"tuple": parts}:
            return spaces.Tuple(map(space_from_data, parts))
        case {"box": ends, "shape": shape, "dtype": dtype}:
            low, high = (
                np.resize(np.array(end, int if dtype == "bool" else dtype).astype(dtype), shape)
                for end in ends
            )
            return spaces.Box(low, high, dtype=low.dtype.type)
        case {"discrete": size, "start": start}:
            return spaces.Discrete(size, start=start)
        case {"multi_discrete": sizes, "start": start, "dtype": dtype}:
            return spaces.MultiDiscrete(sizes, dtype, start=start)
    return spaces.MultiBinary(data["multi_binary"])
