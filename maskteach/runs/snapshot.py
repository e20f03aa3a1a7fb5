"""A model at one moment, as plain arrays and text, and its file. Reading one unpickles nothing."""

import io
import json
import math
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from maskteach.envs.statistics import of_wrappers
from maskteach.errors import RunError
from maskteach.files.writing import write_atomic
from maskteach.lesson.loading import lesson_from_text, lesson_text
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.runs.record import FORMAT, Tick, check_format, reading

MAX_BYTES = 2 * 1024**3
CLIP = 10.0  # VecNormalize's default, which saved models depend on
EPSILON = 1e-8  # the same
_PARTS = ("weights", "normalizer", "optimizer", "pool")
SAVED_TYPES = ("float32", "float64", "int32", "int64", "uint8")
_NEVER_NEGATIVE = ("normalizer/var", "normalizer/count", "optimizer/square", "optimizer/count")


class Metadata(BaseModel):
    """Where in its run a snapshot was taken."""

    steps: Tick = 0
    updates: Tick = 0
    stage: Tick = 0
    seconds: Annotated[FiniteFloat, Field(ge=0)] = 0.0
    totals: dict[str, float] = {}
    coaching: dict[str, FiniteFloat] = {}
    """What `ppo.coach` remembers."""
    links: tuple[tuple[Tick, Tick], ...] = ()
    replay_rows: Tick = 0
    """How many steps of all envs an off-policy learner had stored."""
    score: FiniteFloat | None = None
    """The mean return in validation, for a model that has been validated."""


@dataclass
class Snapshot:
    metadata: Metadata
    lesson: Lesson | None
    weights: dict[str, Array]
    normalizer: dict[str, Array] = field(default_factory=dict)
    """`mean/KEY`, `var/KEY` and `count/KEY`; the key is empty unless the observation is a Dict.

    The statistics of the config's wrappers are here too, under keys that start with `wrapper:`.
    """
    optimizer: dict[str, Array] = field(default_factory=dict)
    pool: dict[str, Array] = field(default_factory=dict)
    """In self-play, the weights of past policies. Like the optimiser, only a checkpoint has them."""
    opponent: str = ""
    """Whom its agent meets in a game: as `evaluate --against` takes it. It is not saved."""
    orders: dict[str, Any] = field(default_factory=dict)
    """Those that its agent is to be given, in whichever process that is made. They are not saved."""

    def normalize(self, obs: Any, key: str = "") -> Any:
        """What VecNormalize makes of an observation."""
        if isinstance(obs, dict):
            return {name: self.normalize(part, name) for name, part in obs.items()}
        if f"mean/{key}" not in self.normalizer:
            return obs
        mean = self.normalizer[f"mean/{key}"]
        if mean.shape not in (np.shape(obs), np.shape(obs)[1:]):
            raise RunError(
                f"the saved normaliser has the shape {mean.shape}, which does not fit the env's "
                "observations; restore the config that the run was trained with"
            )
        scaled = (obs - mean) / np.sqrt(self.normalizer[f"var/{key}"] + EPSILON)
        return scaled.clip(-CLIP, CLIP).astype(np.float32)

    def arrays(self) -> dict[str, Array]:
        return {f"{part}/{name}": array for part in _PARTS for name, array in getattr(self, part).items()}

    def model_arrays(self) -> dict[str, Array]:
        """Those whose shapes the config fixes: not the pool's, and not those of the env's wrappers."""
        theirs = of_wrappers(self.normalizer)
        own = {name: each for name, each in self.normalizer.items() if name not in theirs}
        return replace(self, normalizer=own, pool={}).arrays()

    def not_finite(self) -> str | None:
        """The name of the first array that holds NaN or infinity."""
        return next((name for name, array in self.arrays().items() if not np.isfinite(array).all()), None)

    def save(self, path: Path) -> None:
        meta = {
            "format": FORMAT,
            **self.metadata.model_dump(),
            "lesson": self.lesson and lesson_text(self.lesson),
        }
        arrays: dict[str, Any] = self.arrays() | {"meta": np.frombuffer(json.dumps(meta).encode(), np.uint8)}
        data = io.BytesIO()
        np.savez(data, **arrays)
        write_atomic(path, data.getvalue())


def read_snapshot(path: Path) -> Snapshot:
    with reading(path, MAX_BYTES):
        arrays = read_arrays(path)
        meta = json.loads(arrays["meta"].tobytes())
        check_format(meta, path)
        parts: dict[str, Any] = {part: {} for part in _PARTS}
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            if part in parts:
                parts[part][name] = array
        text = meta["lesson"]
        lesson = None if text is None else lesson_from_text(text, f"{path} (its lesson)")
        snapshot = Snapshot(Metadata.model_validate(meta), lesson, **parts)
        _check(snapshot)
    return snapshot


def read_arrays(path: Path) -> dict[str, Array]:
    """Those of an .npz file. It needs memory in proportion to the file's size, whatever the file claims."""
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        is_packed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
        if is_packed or sum(entry.compress_size for entry in entries) > path.stat().st_size:
            raise ValueError("its arrays are compressed, or overlap")
        return {
            each.filename.removesuffix(".npy"): _array(archive.read(each))
            for each in entries
            if each.filename == "meta.npy" or "/" in each.filename
        }


def _array(data: bytes) -> Array:
    """Checks an array's header against its size before anything is allocated."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.name not in SAVED_TYPES or math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError("an array is not plain numbers of the size that it claims")
    array: Array = np.load(io.BytesIO(data), allow_pickle=False)
    return array.astype(dtype.name, copy=False)  # in this machine's byte order


def _check(snapshot: Snapshot) -> None:
    """Refuses values that no training could have saved."""
    if name := snapshot.not_finite():
        raise ValueError(f"{name} is not finite")
    if not snapshot.weights:
        raise ValueError("it has no weights")
    for name, array in snapshot.arrays().items():
        if name.startswith(_NEVER_NEGATIVE) and (array < 0).any():
            raise ValueError(f"{name} is negative")
    shapes = {name: array.shape for name, array in snapshot.normalizer.items()}
    for key in {name.partition("/")[2] for name in shapes}:
        mean, var, count = (shapes.get(f"{part}/{key}") for part in ("mean", "var", "count"))
        if mean is None or mean != var or count != ():
            raise ValueError("the parts of its normaliser do not match")
    links, actions = snapshot.metadata.links, len(snapshot.lesson.actions) if snapshot.lesson else 0
    children = [child for _, child in links]
    if children != sorted(set(children)) or not all(parent < child < actions for parent, child in links):
        raise ValueError("its links do not fit its lesson's actions")
