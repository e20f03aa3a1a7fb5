"""A YAML or JSON file as plain data that remembers its lines, read within fixed limits."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ftfy import guess_bytes
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from maskteach.errors import InputError
from maskteach.files.fields import DECIMAL_COMMA, NUMBER, KeyFault, fold, listed, parse_whole, plain_signs

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_ALIASES = 1000
MAX_VALUES = 20_000
_TOO_LARGE = f"larger than the limit of {MAX_BYTES // 1024} KiB"

Key = Sequence[str | int]
ModelT = TypeVar("ModelT", bound=BaseModel)
ErrorT = TypeVar("ErrorT", bound=InputError)
_SURROGATES = re.compile(r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")
_LOOKUP = r"\b(?:obs|info)(?:\[(?:[^][\n]|\[(?:[^][\n]|\[[^][\n]*+\])*+\])*+\])++"
_INNER_COLON = r"(?<=\w):(?=[^\W\d]|[\\/])"
_UNQUOTED = re.compile(rf"(?P<tag>!!\S++)|{_LOOKUP}|{_INNER_COLON}", re.IGNORECASE)
_STAND_INS = "\ue0f0\ue0f1\ue0f2\ue0f3"
_HIDE = str.maketrans("[],:", _STAND_INS)
_SHOW = str.maketrans(_STAND_INS, "[],:")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


@dataclass(frozen=True)
class Source:
    """Where data came from: its text, and the line of each key."""

    name: str = ""
    text: str = ""
    lines: dict[tuple[str, ...], int] = field(default_factory=dict)

    def at(self, key: Key, message: str) -> str:
        """A message that starts with the file, line and key."""
        path = tuple(fold(part) for part in key)
        line = next((self.lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in self.lines), None)
        place = self.name if line is None else f"{self.name}:{line}"
        dotted = ".".join(f"{part!s:.100}" if str(part).isprintable() else f"{part!r:.100}" for part in key)
        return ": ".join(part for part in (place, dotted, message) if part)

    def error(self, kind: type[ErrorT], key: Key, message: str) -> ErrorT:
        """An error that says the file, line and key, and also holds the key and the bare message."""
        error = kind(self.at(key, message))
        error.key, error.detail = tuple(key), message
        return error


def read_text(path: Path, error: type[InputError]) -> str:
    try:
        if path.exists() and not path.is_file():
            raise error(f"{path}: this is not a file")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise error(f"{path}: the file is {_TOO_LARGE}")
        return guess_bytes(data)[0].removeprefix("\ufeff")
    except OSError as cause:
        raise error(f"{path}: cannot be read: {cause.strerror}") from None
    except UnicodeError:
        raise error(f"{path}: this is not text; save it as UTF-8") from None


def parse(
    text: str, name: str, error: type[InputError], numbers: bool = True
) -> tuple[dict[str, Any], Source]:
    """The file's one mapping. Tags are refused, so nothing but plain data can be built.

    Without `numbers`, they stay text for the field to read, so that a name such as 1.50 keeps its spelling.
    """
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise error(f"{name}: the text is {_TOO_LARGE}")
    text = text.replace("\u00a0", " ")  # no-break spaces come with text copied from a web page
    text = _SURROGATES.sub(_one_escape, text)
    builder = _Builder(read_events(text), numbers)
    try:
        data = builder.document()
    except YAMLError as cause:
        raise error(f"{name}:{_describe(cause, text)}") from None
    except ValueError as cause:
        raise error(f"{name}:{builder.line}: {cause}") from None
    return data, Source(name, text, builder.lines)


def _one_escape(pair: re.Match[str]) -> str:
    """JSON escapes an emoji in two halves, which YAML refuses."""
    character = json.loads(f'"{pair[1]}"') if pair[1] else ""
    return f"\\U{ord(character):08x}" if character else pair[0]


def read_events(text: str) -> Iterator[Any]:
    """Inside { } or [ ], YAML would stop at `obs[` and in `module:Name`. So while it parses, other characters stand in there."""
    hides = not any(mark in text for mark in _STAND_INS)
    hidden = _UNQUOTED.sub(lambda found: found["tag"] or found[0].translate(_HIDE), text) if hides else text
    for event in YAML(typ="safe").parse(hidden):
        if hides and isinstance(event, events.ScalarEvent) and not event.value.isascii():
            event.value = event.value.translate(_SHOW)
        yield event


def too_new(number: int, newest: int) -> str:
    return f"format {number!s:.20} is newer than this maskteach reads ({newest}); upgrade maskteach"


def validate(model: type[ModelT], data: Any, source: Source, error: type[InputError], newest: int) -> ModelT:
    """Data as a model, or an error for the first fault. A newer format is refused before all else."""
    for key, value in data.items() if isinstance(data, dict) else ():
        number = 0
        with suppress(ValueError):
            number = parse_whole(value) if fold(key) == "format" else 0
        if number > newest:
            raise error(source.at([key], too_new(number, newest)))
    try:
        return model.model_validate(data)
    except ValidationError as faults:
        fault = faults.errors()[0]
        where = [part for part in fault["loc"] if part != "[key]"]
        cause = fault.get("ctx", {}).get("error")
        if isinstance(cause, KeyFault):
            where.append(cause.key)
        if cause is not None:
            message = str(cause)
        elif fault["type"] == "missing":
            message = "this key is missing; add it"
        else:
            wanted = fault["msg"].replace("Input should", "this should").replace("a valid tuple", "a list")
            message = f"{wanted.replace('a valid dictionary', 'keys and values')}, not {fault['input']!r:.40}"
        raise source.error(error, where, message) from None


def _describe(cause: YAMLError, text: str) -> str:
    mark = getattr(cause, "problem_mark", None)
    if mark is None:
        bad = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]", text)
        line = text.count("\n", 0, bad.start()) + 1 if bad else 1
        return f"{line}: a character that YAML does not allow; save the file as UTF-8 text"
    lines = text.splitlines() or [""]
    number = min(mark.line, len(lines) - 1)
    if re.match(r" *\t", lines[number]):
        return f"{number + 1}: this line is indented with a tab; indent with spaces"
    if lines[number].startswith("```"):
        return f"{number + 1}: this is a Markdown fence; remove the lines that start with ```"
    context, opened = getattr(cause, "context", None) or "", getattr(cause, "context_mark", None)
    hint = "check the indentation and the colons"
    if "unexpected ':'" in getattr(cause, "problem", ""):
        hint = "put a space after the colon of a key, or quotes around a value that has one"
    elif "flow" in context and opened is not None:
        hint = f"close the bracket opened on line {opened.line + 1}, or quote an expression that has [ ] or commas"
    return f"{number + 1}: not valid YAML: {getattr(cause, 'problem', '')}; {hint}"


class _Builder:
    """Builds data from parser events, counting as it goes, so a huge file is refused early."""

    def __init__(self, stream: Iterator[Any], numbers: bool) -> None:
        self.stream, self.numbers = stream, numbers
        self.line = 1
        self.lines: dict[tuple[str, ...], int] = {(): 1}
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        """Each anchor's data, with the values, characters and levels that an alias of it adds."""
        self.values = self.characters = self.aliases = self.deepest = 0

    def take(self) -> Any:
        event = next(self.stream)
        self.line = event.start_mark.line + 1 if event.start_mark else self.line
        return event

    def document(self) -> dict[str, Any]:
        self.take()
        documents = []
        while isinstance(self.take(), events.DocumentStartEvent):
            if (data := self.value(self.take(), ())) is not None:
                documents.append(data)
            if len(documents) > 1:
                raise ValueError("a second document ends here; keep one per file")
            self.take()
        self.line = 1
        if not documents:
            raise ValueError("the file is empty; `maskteach init ENV_ID` writes a starter")
        if not isinstance(documents[0], dict):
            raise ValueError("expected keys and values, such as `actions: [move]`")
        return documents[0]

    def value(self, event: Any, path: tuple[str, ...]) -> Any:
        if isinstance(event, events.AliasEvent):
            return self.alias(event.anchor, len(path))
        values, characters, deepest, self.deepest = self.values, self.characters, self.deepest, 0
        self.count(1, len(getattr(event, "value", "")), len(path))
        if event.tag is not None:
            raise ValueError(f"YAML tags such as {str(event.tag)!r:.50} are not read; remove it")
        result: Any
        if isinstance(event, events.ScalarEvent):
            result = event.value if event.style else read_scalar(event.value, self.numbers)
        elif isinstance(event, events.SequenceStartEvent):
            result = []
            while not isinstance(item := self.take(), events.SequenceEndEvent):
                self.lines[(*path, str(len(result)))] = self.line
                result.append(self.value(item, (*path, str(len(result)))))
        else:
            result = self.mapping(path)
        if event.anchor:
            added = self.values - values, self.characters - characters, self.deepest - len(path)
            self.anchors[event.anchor] = result, *added
        self.deepest = max(self.deepest, deepest)
        return result

    def mapping(self, path: tuple[str, ...]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        merged: list[Any] = []
        item: Any = None
        while not isinstance(key := self.take(), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise ValueError("a key must be a plain name")
            self.count(0, len(key.value), 0)
            here = (*path, fold(key.value))
            if key.value in result:
                raise ValueError(
                    f"duplicate key {key.value!r:.60}, first on line {self.lines[here]}; remove one"
                )
            self.lines[here] = self.line
            before, item = item, self.take()
            result[key.value] = self.value(item, here)
            if result[key.value] is None and _splits_number(before, key):
                raise ValueError(
                    f"{before.value[-40:]},{key.value:.40} is read as two entries; {DECIMAL_COMMA}"
                )
            if key.value == "<<" and not key.style:
                merged = [*merged, *listed(result.pop("<<"))]
        for base in merged:
            if not isinstance(base, dict):
                raise ValueError("`<<` takes an alias of keys and values")
            result = {key: item for key, item in base.items() if key not in result} | result
        return result

    def alias(self, anchor: str, depth: int) -> Any:
        self.aliases += 1
        if self.aliases > MAX_ALIASES:
            raise ValueError(f"more aliases than the limit of {MAX_ALIASES}")
        if anchor not in self.anchors:
            raise ValueError(f"the alias *{anchor:.40} has no finished anchor before it")
        value, values, characters, levels = self.anchors[anchor]
        self.count(values, characters, depth + levels)
        return value

    def count(self, values: int, characters: int, depth: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self.characters > MAX_BYTES:
            raise ValueError(f"the text is {_TOO_LARGE}, with aliases written out")
        if self.values > MAX_VALUES:
            raise ValueError(f"more values than the limit of {MAX_VALUES:,}, with aliases written out")


def _splits_number(value: Any, key: Any) -> bool:
    """Whether only a comma stands between two digits, as in `{gain: 0,8}`."""
    is_next = isinstance(value, events.ScalarEvent) and value.end_mark.index + 1 == key.start_mark.index
    return bool(is_next and value.value[-1:].isdigit() and key.value[:1].isdigit() and ")" not in key.value)


def read_scalar(text: str, numbers: bool = True) -> Any:
    """An unquoted value. `on` and `no` stay words."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number = plain_signs(text)
    if not numbers or len(number) > 100 or not NUMBER.fullmatch(number) or math.isinf(float(number)):
        return text
    return int(number) if number.lstrip("+-").replace("_", "").isdigit() else float(number)
