"""Field types for lessons and configs, which take names and numbers as people type them."""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from maskteach.errors import suggest

MAX_NAME = 100
NUMBER = re.compile(r"[-+]?(\d+(_\d+)*(\.(\d+(_\d+)*)?)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2212\u2013\u2010\u2011", "-")
    | {"\u00a0": " ", "\u202f": " ", "\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u00d7": "*"}
)
_DEGREE_SIGN = re.compile(r"(?<=[\d.]) ?[\u00b0\u00ba](?![\w.])")
DECIMAL_COMMA = "if that is a decimal comma, write a point (0.5)"


class KeyFault(ValueError):
    """A fault in one key of a mapping, so that the message can give that key's line."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def fold(name: object) -> str:
    """The one spelling of a name: lower case, with `_` for `-`."""
    lower = unicodedata.normalize("NFKC", str(name)).lower()
    return unicodedata.normalize("NFKC", lower).strip().replace("-", "_")


def plain_signs(text: str) -> str:
    """Text with typographic signs made plain, and the degree sign after a number dropped."""
    return text if text.isascii() else _DEGREE_SIGN.sub("", text.translate(_TYPOGRAPHY))


def parse_number(value: object) -> float:
    if isinstance(value, str) and NUMBER.fullmatch(text := plain_signs(value).strip()):
        value = float(text)
    if isinstance(value, bool) or not isinstance(value, int | float):
        hint = f"; {DECIMAL_COMMA}" if re.search(r"\d,\d", str(value)) and isinstance(value, str) else ""
        raise ValueError(f"{'nothing' if value is None else repr(value)[:60]} is not a number{hint}")
    if abs(value) > 1e300 or math.isnan(value):
        raise ValueError("the number must be finite")
    return float(value) + 0.0  # -0 is 0


def parse_whole(value: object) -> int:
    if type(value) is int:
        return value
    number = parse_number(value)
    if not number.is_integer():
        raise ValueError(f"{value} is not a whole number")
    return int(number)


def parse_name(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError("a name is needed here")
    name = fold(value)
    visible = name.replace("\u200c", "").replace("\u200d", "")  # joiners, which Persian and emoji need
    if not (visible and visible.isprintable()) or len(name) > MAX_NAME:
        raise ValueError(f"{name!r:.40} is no name: use 1 to {MAX_NAME} printable characters")
    return name


def folded_keys(value: Any) -> Any:
    """A mapping with its keys folded. A key left without a value counts as an empty mapping."""
    if not isinstance(value, Mapping):
        return {} if value is None else value
    result = {}
    for key, item in value.items():
        if fold(key) in result:
            raise KeyFault(str(key), "this key is given twice; remove one")
        result[fold(key)] = item
    return result


def listed(value: Any) -> Any:
    """A single value as a list of one."""
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, BeforeValidator(parse_name)]
Number = Annotated[float, BeforeValidator(parse_number)]
Whole = Annotated[int, BeforeValidator(parse_whole)]
Keys = BeforeValidator(folded_keys)
Listed = BeforeValidator(listed)


class Model(BaseModel):
    """A frozen record that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def expand(cls, value: Any) -> Any:
        """The mapping that a short spelling stands for."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if isinstance(value, cls):
            return value
        value = folded_keys(cls.expand(value))
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(value, dict):
            raise ValueError(f"expected keys and values ({', '.join(known)}), not {value!r:.40}")
        for key, item in value.items():
            if key not in known:
                hint = suggest(key, known)
                if item is None and ")" in key:
                    hint = "inside { }, put quotes around an expression that has a comma"
                raise KeyFault(key, f"unknown key; {hint}")
        return value
