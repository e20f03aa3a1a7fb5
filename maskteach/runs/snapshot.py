"""A model at one moment, as plain arrays and text, and its file. Reading one unpickles nothing."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from maskteach.errors import RunError
from maskteach.lesson.files import lesson_from_text, lesson_text
from maskteach.lesson.schema import Lesson
from maskteach.lesson.writing import write_atomic
from maskteach.masks.layout import Array

MAX_BYTES = 2 * 1024**3
CLIP, EPSILON = 10.0, 1e-8
_PARTS = ("weights", "normalizer", "optimizer")


class Facts(BaseModel):
    """Where in its run a snapshot was taken."""

    steps: NonNegativeInt = 0
    updates: NonNegativeInt = 0
    stage: NonNegativeInt = 0
    seconds: float = 0.0
    totals: dict[str, float] = {}
    links: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = ()
    score: float | None = None
    """The mean return in validation, for a model that has been validated."""


@dataclass
class Snapshot:
    facts: Facts
    lesson: Lesson | None
    weights: dict[str, Array]
    normalizer: dict[str, Array] = field(default_factory=dict)
    """`mean/KEY`, `var/KEY` and `count/KEY`; the key is empty unless the observation is a Dict."""
    optimizer: dict[str, Array] = field(default_factory=dict)

    def normalize(self, obs: Any, key: str = "") -> Any:
        """What VecNormalize makes of an observation."""
        if isinstance(obs, dict):
            return {name: self.normalize(part, name) for name, part in obs.items()}
        if f"mean/{key}" not in self.normalizer:
            return obs
        scaled = (obs - self.normalizer[f"mean/{key}"]) / np.sqrt(self.normalizer[f"var/{key}"] + EPSILON)
        return scaled.clip(-CLIP, CLIP).astype(np.float32)

    def arrays(self) -> dict[str, Array]:
        return {f"{part}/{name}": array for part in _PARTS for name, array in getattr(self, part).items()}

    def not_finite(self) -> str | None:
        """The name of the first array that holds NaN or infinity."""
        return next((name for name, array in self.arrays().items() if not np.isfinite(array).all()), None)

    def save(self, path: Path) -> None:
        meta = self.facts.model_dump() | {"lesson": self.lesson and lesson_text(self.lesson)}
        arrays: dict[str, Any] = self.arrays() | {"meta": np.frombuffer(json.dumps(meta).encode(), np.uint8)}
        data = io.BytesIO()
        np.savez(data, **arrays)
        write_atomic(path, data.getvalue())


def read_snapshot(path: Path) -> Snapshot:
    if not path.is_file():
        raise RunError(f"{path}: this file is missing; copy the whole run folder")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES // 1024**3} GiB")
            arrays = {name.removesuffix(".npy"): _array(archive.read(name)) for name in archive.namelist()}
        meta = json.loads(arrays.pop("meta").tobytes())
        facts, text = Facts.model_validate(meta), meta["lesson"]
        if not isinstance(text, str | None):
            raise ValueError("its lesson is not text")
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as cause:
        raise RunError(f"{path}: this file is cut off or damaged ({cause}); copy it again") from None
    parts = {
        part: {
            name.removeprefix(f"{part}/"): array
            for name, array in arrays.items()
            if name.startswith(f"{part}/")
        }
        for part in _PARTS
    }
    snapshot = Snapshot(facts, lesson_from_text(text, f"{path} (its lesson)") if text else None, **parts)
    if name := snapshot.not_finite():
        raise RunError(f"{path}: {name} is not finite, so the file is damaged; copy it again")
    return snapshot


def _array(data: bytes) -> Array:
    """Checks an array's header against its size before anything is allocated."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError("an array is not plain numbers of the size that it claims")
    array: Array = np.load(io.BytesIO(data), allow_pickle=False)
    return array
