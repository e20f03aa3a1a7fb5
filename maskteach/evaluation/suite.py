"""A suite: a named product of task settings and seeds. docs/tasks.md describes each key."""

import math
import os
from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PrivateAttr, field_validator

from maskteach.errors import RunError
from maskteach.files.document import Key, Source, parse, read_text, validate
from maskteach.files.fields import KeyFault, Listed, Model, Name, Number, Whole, listed
from maskteach.lesson.loading import SHIPPED, find_file
from maskteach.runs.config import Count, Seed

FORMAT = 1
MAX_SETTINGS = 1000
MAX_SEEDS = 10_000


class _SeedRange(Model):
    first: Seed
    count: Annotated[Count, Field(le=MAX_SEEDS)]


def _seeds(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return listed(value)
    span = _SeedRange.model_validate(value)
    return list(range(span.first, span.first + span.count))


class Suite(Model):
    format: Annotated[Whole, Field(ge=1, le=FORMAT)] = FORMAT
    name: Name
    settings: dict[str, Annotated[tuple[Any, ...], Listed]] = Field(default_factory=dict)
    seeds: Annotated[tuple[Seed, ...], BeforeValidator(_seeds)]
    success_return: Number | None = None
    endings: Annotated[tuple[str, ...], Listed] = ()

    _source: Source = PrivateAttr(default_factory=Source)

    @field_validator("settings")
    @classmethod
    def _check_settings(cls, settings: dict[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
        for key, values in settings.items():
            if not values:
                raise KeyFault(key, "give at least one value")
        if (count := math.prod(map(len, settings.values()))) > MAX_SETTINGS:
            raise ValueError(f"these make {count:,} settings; the limit is {MAX_SETTINGS:,}")
        return settings

    @field_validator("seeds")
    @classmethod
    def _check_seeds(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if not seeds:
            raise ValueError("give at least one seed, or write {first: 3_000_000, count: 10}")
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice, which would count one episode twice; remove it")
        return seeds

    def error(self, key: Key, message: str) -> RunError:
        return RunError(self._source.at(key, message))

    def tasks(self) -> list[dict[str, Any]]:
        """One task for each setting; the last key changes fastest.

        >>> Suite(name="hills", settings={"slope": [0, 5], "push": 1}, seeds=0).tasks()
        [{'slope': 0, 'push': 1}, {'slope': 5, 'push': 1}]
        """
        return [dict(zip(self.settings, values, strict=True)) for values in product(*self.settings.values())]

    def with_seeds(self, first: int | None, count: int | None) -> Self:
        """A copy with consecutive seeds, if either is given."""
        if first is None and count is None:
            return self
        first = self.seeds[0] if first is None else first
        return self.model_copy(update={"seeds": tuple(range(first, first + (count or len(self.seeds))))})

    def succeeded(self, total: float, info: Mapping[str, Any]) -> bool | None:
        """From an episode's return and last info; None if neither the suite nor the env says."""
        if self.success_return is not None:
            return total >= self.success_return
        return bool(info["is_success"]) if "is_success" in info else None


def load_suite(name: str | os.PathLike[str]) -> Suite:
    """A suite from a shipped name or a file. Raises RunError."""
    path = find_file(name, SHIPPED / "suites", "suite", RunError)
    data, source = parse(read_text(path, RunError), str(path), RunError)
    suite = validate(Suite, data, source, RunError, FORMAT)
    suite._source = source
    return suite


def describe_task(task: Mapping[str, Any]) -> str:
    """
    >>> describe_task({"obstacles": ["stump", "pit"], "slope": 3})
    'obstacles=stump+pit slope=3'
    """
    words = {key: "+".join(map(str, listed(value))) or "none" for key, value in task.items()}
    return " ".join(f"{key}={word}" for key, word in words.items()) or "as trained"
