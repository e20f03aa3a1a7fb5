"""Loading, editing and saving lessons."""

import json
import os
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from maskteach.errors import InputError, LessonError, suggest
from maskteach.files.document import Key, Source, parse, read_text, validate
from maskteach.files.editing import edited_yaml
from maskteach.files.fields import fold
from maskteach.files.portable import portable
from maskteach.files.writing import plain_yaml, write_atomic, writing
from maskteach.lesson.check import slips
from maskteach.lesson.formats import as_newest, check_format_1, is_stored, migrated, oldest_data
from maskteach.lesson.held import with_released
from maskteach.lesson.paths import with_timed_exits
from maskteach.lesson.schema import FORMAT, Lesson
from maskteach.lesson.validate import validate_lesson

SHIPPED = Path(__file__).parent.parent / "lessons"


def names_code(text: str | None) -> bool:
    """Whether this is `module:Name`, for which a module would be imported."""
    return bool(
        text and re.fullmatch(r"[\w.]+:[\w.]+", text) and not text.endswith((".yaml", ".yml", ".json"))
    )


def shipped_files(folder: Path) -> dict[str, Path]:
    """By name. Those under format-1 are no examples to copy, and are never suggested."""
    return {path.stem: path for part in ("*.yaml", "format-1/*.yaml") for path in sorted(folder.glob(part))}


def suggest_shipped(name: str, folder: Path) -> str:
    return suggest(name, [each for each, path in shipped_files(folder).items() if path.parent == folder])


def find_file(name: str | os.PathLike[str], shipped: Path, kind: str, error: type[InputError]) -> Path:
    """The shipped file of that bare name, else the file at that path."""
    known = shipped_files(shipped)
    if isinstance(name, str) and name.lower() in known:
        return known[name.lower()]
    path = Path(os.path.expanduser(name))
    if not os.path.exists(path):
        raise error(
            f"{name}: no such file, and no shipped {kind} of that name; {suggest_shipped(path.stem, shipped)}"
        )
    return path


def load_lesson(
    lesson: str | os.PathLike[str] | Mapping[str, Any] | Lesson, params: Mapping[str, float] | None = None
) -> Lesson:
    """A lesson from a shipped name, a YAML or JSON file, or a dict. Raises LessonError.

    Args:
        lesson: A shipped name, a path, or a dict with the keys of a lesson file. A Lesson is returned as it is.
        params: Values in place of those of the lesson's params. Each must lie within its param's range.

    >>> list(load_lesson("walker").phases)
    ['lift_leg', 'plant_leg', 'switch_leg']
    >>> load_lesson({"actions": ["move"], "params": {"limit": 1}}, params={"limit": 3}).params["limit"].value
    3.0
    """
    if params:
        return with_params(load_lesson(lesson), params)
    if isinstance(lesson, Lesson):
        return migrated(lesson)
    if isinstance(lesson, Mapping):
        loaded = as_newest(_as_written(_plain(lesson), Source()))
    else:
        path = find_file(lesson, SHIPPED, "lesson", LessonError)
        loaded = _text_as_written(read_text(path, LessonError), str(path))
        if is_stored(path):
            return migrated(loaded)
        loaded = as_newest(loaded)
    for finding in slips(loaded):
        if finding.is_error:
            raise LessonError(finding.message)
        warnings.warn(finding.message, stacklevel=2)
    return loaded


def _plain(data: Any) -> Any:
    """With numpy's numbers and arrays as Python's."""
    if isinstance(data, Mapping):
        return {key: _plain(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_plain, data))
    return data.tolist() if hasattr(data, "tolist") else data


def with_params(lesson: Lesson, params: Mapping[str, float]) -> Lesson:
    data = lesson.to_data()
    for given, value in _plain(params).items():
        name = fold(given)
        if name not in lesson.params:
            raise lesson.error(("params",), f"unknown param {given!r}; {suggest(name, lesson.params)}")
        data["params"][name] = data["params"][name] | {"value": value} if lesson.params[name].range else value
    changed = lesson_from_data(data, lesson._source)
    changed._states_format = lesson._states_format
    return changed


def lesson_from_text(text: str, name: str = "lesson") -> Lesson:
    """For the text of a stored lesson, which is in format 1 if it states none."""
    return migrated(_text_as_written(text, name))


def lesson_from_data(data: Any, source: Source | None = None) -> Lesson:
    """As `lesson_from_text`, for plain data. `source` is the file that errors name, and whose comments are kept."""
    return migrated(_as_written(data, source or Source()))


def _text_as_written(text: str, name: str) -> Lesson:
    data, source = parse(text, name, LessonError, numbers=False)
    keys = set(map(fold, data))
    if "actions" not in keys and keys & {"lesson", "steps", "envs", "ppo"}:
        raise LessonError(f"{name}: this is a config, not a lesson; pass it with --config")
    return _as_written(data, source)


def _as_written(data: Any, source: Source) -> Lesson:
    """Checked, and still in its own format."""
    lesson = validate(Lesson, data, source, LessonError, FORMAT)
    lesson._source = source
    check_format_1(lesson)
    lesson = with_timed_exits(with_released(lesson))
    validate_lesson(lesson)
    return lesson


def edit_lesson(lesson: Lesson, key: Key, value: Any) -> Lesson:
    """A checked copy with one value of `to_data()` replaced, or removed if it is None."""
    data = place = lesson.to_data()
    parts: list[Any] = list(key)
    try:
        for part in parts[:-1]:
            place = place.setdefault(part, {}) if isinstance(place, dict) else place[part]
        place[parts[-1]] = value
        if value is None:
            del place[parts[-1]]
    except (TypeError, IndexError):
        raise lesson.error(key, "the lesson has no such place to edit") from None
    return lesson_from_data(data, lesson._source)


def is_same(first: Lesson | None, second: Lesson | None) -> bool:
    """Equal, and with their signals and all else in the same order."""
    return first is second or bool(first and second and repr(first.to_data()) == repr(second.to_data()))


def lesson_text(lesson: Lesson) -> str:
    """YAML that loads as this lesson, with the comments and layout of the file that it came from."""
    return _text(id(lesson), lesson)


def checksum_text(lesson: Lesson) -> str:
    """`lesson_text` without a `format:` that its file lacks, since stored checksums are of the file as it was."""
    text, own = lesson_text(lesson), lesson._source.text
    is_unstated = own and ("format",) not in lesson._source.lines
    return own if is_unstated and text == _with_format(own, _written_data(lesson)["format"]) else text


@lru_cache(maxsize=8)
def _original(text: str) -> Lesson:
    return _text_as_written(text, "lesson")


def _written_data(lesson: Lesson) -> dict[str, Any]:
    """What its file is to hold. A file of format 1 stays so for as long as that format can say it."""
    text = lesson._source.text
    if text and lesson.advice == "binding" and _original(text).format == 1:
        return oldest_data(lesson)
    return lesson.to_data()


@lru_cache(maxsize=8)
def _text(_: int, lesson: Lesson) -> str:
    """Cached by identity: equal lessons may have different comments, and comparing them takes time."""
    text, data = lesson._source.text, _written_data(lesson)
    if text and ("format",) not in lesson._source.lines:
        text = _with_format(text, data["format"])
    if not text:
        written = plain_yaml(data)
    else:
        original = _original(text).to_data()
        if repr(original) == repr(data):
            return text
        written = edited_yaml(text, original, data)
    parse(written, lesson._source.name or lesson.name, LessonError)  # it may have outgrown the limits
    return written


def _with_format(text: str, number: int) -> str:
    """What is written always states its format."""
    data = _original(text).to_data()
    unstated = {key: value for key, value in data.items() if key != "format"}
    return edited_yaml(text, unstated, {"format": number} | unstated)


def saved_text(lesson: Lesson) -> str:
    """`lesson_text` for a file, which other tools may read too."""
    return portable(lesson_text(lesson), _written_data(lesson))


def save_lesson(lesson: Lesson, path: str | os.PathLike[str]) -> None:
    """Writes YAML that keeps the comments of the lesson's file, or JSON to a path that ends in `.json`.

    A failed write leaves the old file.

    Args:
        lesson: The lesson to write.
        path: The file to make or replace.
    """
    if Path(path).suffix.lower() == ".json":
        data = _written_data(lesson)
        text = portable(json.dumps(data, indent=2, ensure_ascii=False) + "\n", None)
        parse(text, str(path), LessonError)
    else:
        text = saved_text(lesson)
    with writing(path, LessonError):
        write_atomic(Path(os.path.realpath(os.path.expanduser(path))), text.encode())
