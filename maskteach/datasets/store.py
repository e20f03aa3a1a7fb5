"""A dataset's folder. docs/datasets.md describes its format.

A kill can ruin an HDF5 file that is being written. So episodes wait in files of their own, and join
a copy of the Minari dataset, which then takes the old one's place.
"""

import io
import json
import os
import re
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import minari
import numpy as np
from filelock import FileLock, Timeout
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from pydantic import BaseModel, ValidationError

from maskteach.datasets.schedule import Attempt
from maskteach.errors import RunError
from maskteach.files.writing import write_atomic, writing
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env

FORMAT = 1
ALGORITHMS = {"ppo": "MaskablePPO", "sac": "SAC", "dqn": "MaskableDQN", "recurrent": "MaskableRecurrentPPO"}


class Recipe(BaseModel):
    """All that decides which episodes a dataset gets, apart from their number."""

    model: str
    suites: list[dict[str, Any]]
    min_length: int
    shuffle: int | None


class Journal(BaseModel):
    format: int = FORMAT
    recipe: Recipe
    outcomes: list[Attempt] = []


@contextmanager
def open_store(path: Path, recipe: Recipe) -> Iterator["Store"]:
    """A new folder, or one that the same recipe began. Nobody else can open it meanwhile."""
    with writing(path):
        is_ours = (path / "collect.json").exists()
        if path.exists() and not is_ours and (path.is_file() or any(path.glob("[!.]*"))):
            raise RunError(f"{path}: this is not an empty folder; choose another --out")
        if not is_ours:
            _check_name(path.resolve())
        path.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(path / ".lock", timeout=2):
                yield Store(path, recipe)
        except Timeout:
            raise RunError(f"{path}: another collector is using this folder; stop it first") from None


def _minari_id(path: Path) -> str:
    name = re.sub(r"[^-\w]", "_", path.resolve().name)
    return name if re.fullmatch(r".+-v\d+", name) else f"{name}-v0"


def _check_name(path: Path) -> None:
    """Minari lists no dataset at all in a folder where one has a name that is no id of its own."""
    if (fitting := _minari_id(path)) != path.name:
        message = (
            f"--out: Minari cannot list a folder of datasets with {path.name!r} in it; name it {fitting}"
        )
        root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
        if re.search(r"-v\d+$", path.name) or path.is_relative_to(root):
            raise RunError(message)
        warnings.warn(message, stacklevel=2)


class Store:
    def __init__(self, path: Path, recipe: Recipe) -> None:
        self.path, self._waiting = path, path / ".waiting"
        self.journal = self._read(recipe) if (path / "collect.json").exists() else Journal(recipe=recipe)
        self._swap_in()

    def _read(self, recipe: Recipe) -> Journal:
        file = self.path / "collect.json"
        try:
            data = json.loads(file.read_bytes())
            if isinstance(data, dict) and isinstance(newer := data.get("format"), int) and newer > FORMAT:
                raise RunError(f"{file}: format {newer} is newer than this maskteach reads; upgrade it")
            journal = Journal.model_validate(data)
        except (json.JSONDecodeError, UnicodeError, ValidationError):
            raise RunError(f"{file}: this file is damaged; copy it again, or use another --out") from None
        if not any(outcome.verdict == "kept" for outcome in journal.outcomes):
            return Journal(recipe=recipe)  # nothing to keep, and the cause may have been mended
        for name, value in recipe:
            if getattr(journal.recipe, name) != value:
                raise RunError(
                    f"{self.path}: the dataset here was begun with other settings ({name.replace('_', '-')}); "
                    "repeat its command to go on with it, or choose another --out"
                )
        return journal

    @property
    def kept(self) -> list[Attempt]:
        """In the order of the dataset's episodes."""
        return [outcome for outcome in self.journal.outcomes if outcome.verdict == "kept"]

    def add(self, outcomes: Sequence[Attempt], episodes: Sequence[dict[str, Array]]) -> None:
        """Takes the outcomes of a batch, and the arrays of those that are kept."""
        self._waiting.mkdir(exist_ok=True)
        for number, arrays in enumerate(episodes, len(self.kept)):
            data = io.BytesIO()
            np.savez_compressed(data, allow_pickle=False, **arrays)
            write_atomic(self._waiting / f"{number}.npz", data.getvalue())
        self.journal.outcomes += outcomes
        write_atomic(self.path / "collect.json", self.journal.model_dump_json().encode())

    def publish(self, env: Env, facts: dict[str, Any]) -> None:
        """Moves the waiting episodes into the Minari dataset. `facts` go in a new one's metadata."""
        data, kept = self.path / "data", self.kept
        copy = self.path.resolve() / ".copy"  # Minari cannot write to a relative path
        if not data.exists() or read_dataset(self.path).total_episodes < len(kept):
            shutil.rmtree(copy, ignore_errors=True)
            storage = MinariStorage.read(shutil.copytree(data, copy)) if data.exists() else None
            storage = storage or self._new(copy, env, facts)
            for number in range(storage.total_episodes, len(kept)):
                fields, outcome = self._load(number), kept[number]
                storage.update_episodes([EpisodeBuffer(id=number, seed=outcome.seed, **fields)])
                suite = self.journal.recipe.suites[outcome.slot.suite]["name"]
                about = {"suite": suite, "task": fields["infos"]["task"][0]}
                storage.update_episode_metadata([about | {"rewards_sum": fields["rewards"].sum()}], [number])
            copy.rename(self.path / ".ready")
            self._swap_in()
        shutil.rmtree(self._waiting, ignore_errors=True)

    def _swap_in(self) -> None:
        if (ready := self.path / ".ready").exists():
            shutil.rmtree(self.path / "data", ignore_errors=True)
            ready.rename(self.path / "data")

    def _new(self, path: Path, env: Env, facts: dict[str, Any]) -> MinariStorage:
        storage = MinariStorage.new(path, env.observation_space, env.action_space, jpeg_encoding=False)
        storage.update_metadata(
            {
                "dataset_id": _minari_id(self.path),
                "minari_version": minari.__version__,
                "algorithm_name": f"{ALGORITHMS[facts.pop('learner')]} under a maskteach lesson",
                "maskteach": {"format": FORMAT} | facts | self.journal.recipe.model_dump(),
            }
        )
        return storage

    def _load(self, number: int) -> dict[str, Any]:
        file = self._waiting / f"{number}.npz"
        if not file.is_file():
            raise RunError(f"{self.path}: episode {number} is missing; copy it again, or use another --out")
        fields: dict[str, Any] = {}
        with np.load(file, allow_pickle=False) as arrays:
            for key, array in arrays.items():
                *parents, name = key.split("/")
                place = fields
                for parent in parents:
                    place = place.setdefault(parent, {})
                place[name] = array.tolist() if array.dtype.kind == "U" else array
        return fields


def read_dataset(path: Path) -> minari.MinariDataset:
    """A dataset that `collect` wrote. Minari would import and make the env of one without spaces."""
    try:
        metadata = MinariStorage.read_raw_metadata(path / "data")
        if not {"maskteach", "observation_space", "action_space"} <= metadata.keys():
            raise ValueError("it has no masks")
        if (newer := metadata["maskteach"]["format"]) > FORMAT:
            raise ValueError(f"format {newer} is newer than this maskteach reads")
        return minari.MinariDataset(path / "data")
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as cause:
        raise RunError(
            f"{path}: cannot use this dataset ({cause}); make one with `maskteach collect`"
        ) from None
