"""run.json, which records a run's starts and edits, and what reading any file of a run has in common."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from maskteach.errors import InputError, RunError
from maskteach.files.document import too_new

FORMAT = 1
MAX_BYTES = 16 * 1024**2
Tick = Annotated[int, Field(ge=0, lt=2**63, strict=True)]


class StepCount(BaseModel):
    """A point between two steps. At a rollout's end, `updates` tells before the update from after it."""

    steps: Tick
    updates: Tick

    @property
    def clock(self) -> tuple[int, int]:
        return self.steps, self.updates


class LessonVersion(StepCount):
    number: Tick
    cause: Literal["start", "edit", "widen", "stage", "yield", "name"]


class Start(StepCount):
    """Training began or resumed here, aiming at `total` steps."""

    total: Tick
    versions: dict[str, str] = {}


class Record(BaseModel):
    format: Annotated[Tick, Field(ge=1)] = FORMAT
    starts: list[Start] = []
    lessons: list[LessonVersion] = []
    checksums: dict[str, str] = {}
    """Of the files under lessons/, since a lesson that is cut off may still load."""


def checksum(text: str) -> str:
    """The same whichever line endings a copy has."""
    return hashlib.sha256("\n".join(text.splitlines()).encode(errors="replace")).hexdigest()


@contextmanager
def reading(file: Path, limit: int, fix: str = "copy it again") -> Iterator[None]:
    """Whatever a parser raises for damaged bytes becomes an error that names the file."""
    try:
        if not file.is_file():
            raise RunError(f"{file}: this file is missing; copy the whole run folder")
        if file.stat().st_size > limit:
            raise RunError(f"{file}: this file is larger than the limit of {limit // 1024**2:,} MiB")
        yield
    except InputError as error:
        raise RunError(str(error)) from None
    except PermissionError as cause:
        raise RunError(f"{file}: cannot be read: {cause.strerror}") from None
    except Exception as cause:
        detail = str(cause)
        if isinstance(cause, ValidationError):
            fault = cause.errors()[0]
            detail = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        raise RunError(f"{file}: this file is cut off or damaged ({detail:.200}); {fix}") from None


def check_format(data: Any, file: Path) -> None:
    if isinstance(number := data.get("format"), int) and number > FORMAT:
        raise RunError(f"{file}: {too_new(number, FORMAT)}")


def read_record(file: Path) -> Record:
    with reading(file, MAX_BYTES):
        data = json.loads(file.read_bytes())
        check_format(data, file)
        if "format" not in data:
            raise ValueError("it has no format number")
        return Record.model_validate(data)
