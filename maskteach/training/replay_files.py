"""An off-policy run's replay on disk. Each checkpoint adds a file with the rows since the one before."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from maskteach.errors import RunError
from maskteach.files.writing import set_aside, write_file, writing
from maskteach.learners.relabeling import StateCodec
from maskteach.masks.layout import Array
from maskteach.runs.record import reading
from maskteach.runs.snapshot import MAX_BYTES, SAVED_TYPES, read_arrays

_COLUMNS = "observations next_observations actions rewards dones timeouts next_masks ends parts choices states judged_under"
_REMEDY = "copy it again, or move the folder `replay` away to go on with an empty replay"


class ReplayFiles:
    def __init__(self, run: Path, buffer: Any) -> None:
        self._folder, self._buffer, self._saved = run / "replay", buffer, 0

    def _columns(self) -> dict[str, Array]:
        found = {}
        for name in _COLUMNS.split():
            column = getattr(self._buffer, name, None)
            for key, part in column.items() if isinstance(column, dict) else [("", column)]:
                if part is not None:
                    found[f"{name}/{key}"] = part
        return found

    def _files(self) -> list[tuple[int, int, Path]]:
        """Each with its first row, and the one after its last."""
        named = (
            (re.fullmatch(r"(\d{1,18})-(\d{1,18})\.npz", path.name), path) for path in self._folder.glob("*")
        )
        return sorted((int(match[1]), int(match[2]), path) for match, path in named if match)

    def save(self) -> None:
        """Call before the checkpoint that counts these rows is written."""
        buffer = self._buffer
        if buffer.rows == self._saved:
            return
        first = max(self._saved - 1, buffer.rows - buffer.size())  # the last one may since have been cut off
        rows = np.arange(first, buffer.rows) % buffer.buffer_size
        arrays: dict[str, Any] = {
            name: column[rows] if column.dtype.name in SAVED_TYPES else column[rows].astype(float)
            for name, column in self._columns().items()
        }
        if codec := getattr(buffer, "codec", None):
            arrays["meta"] = codec.to_array()
        np.savez(data := io.BytesIO(), **arrays)
        write_file(self._folder / f"{first}-{buffer.rows}.npz", data.getvalue())
        with writing(self._folder):
            for _, stop, path in self._files():
                if stop <= self._saved - buffer.buffer_size:  # newer rows have replaced all of its own
                    path.unlink()
        self._saved = buffer.rows

    def load(self, total: int) -> None:
        """The rows that a checkpoint counts. Files of later rows are set aside, and none is deleted."""
        buffer, files = self._buffer, self._files()
        if total and not files:
            warnings.warn(f"{self._folder}: there are no files, so the replay starts empty", stacklevel=2)
            total = 0
        buffer.make_room(total + 1)
        reached = max(total - buffer.buffer_size, 0)
        for first, stop, path in files:
            if stop <= total and first <= reached:
                self._read(path, first, stop)
                buffer.rows = reached = max(reached, stop)
        if reached < total:
            raise RunError(f"{self._folder}: the file that holds row {reached} is missing; {_REMEDY}")
        for _, stop, path in files:
            if stop > total:
                set_aside(path)
        self._saved = buffer.rows = total
        buffer.pos, buffer.full = total % buffer.buffer_size, total >= buffer.buffer_size

    def _read(self, path: Path, first: int, stop: int) -> None:
        buffer = self._buffer
        with reading(path, MAX_BYTES, _REMEDY):
            arrays = read_arrays(path)
            if "meta" in arrays:
                codec = StateCodec.from_array(arrays["meta"], len(buffer.teachers.layout.sizes))
                if codec.width != arrays["states/"].shape[-1]:
                    raise ValueError("its states do not fit their description")
                buffer.use_codec(codec)
                arrays["states/"] = buffer.codec.converted(arrays["states/"], codec)
            arrays.setdefault(
                "judged_under/", np.zeros((stop - first, buffer.n_envs))
            )  # older files have none
            for name, column in self._columns().items():
                if arrays[name].shape != (stop - first, *column.shape[1:]):
                    raise ValueError(f"{name} does not fit the run's config")
                column[np.arange(first, stop) % buffer.buffer_size] = arrays[name]
