"""Writes the JSON Schemas of lessons and configs: python docs/make_schemas.py

Their keys are those of the models that check the files, and each key's words are its row in the docs' tables.
"""

import json
import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from maskteach.lesson.schema import Action, Lesson
from maskteach.runs.config import Config, Wrapper

DOCS = Path(__file__).parent
SCHEMAS = DOCS.parent / "maskteach" / "schemas"
KINDS = {
    "lesson": (Lesson, ("lessons.md", "moves.md")),
    "config": (Config, ("runs.md", "learners.md", "tasks.md")),
}
Table = dict[str, str]


def tables(pages: tuple[str, ...]) -> list[Table]:
    """For each table, the last cell of each row by the keys that its first cell names."""
    found = []
    for page in pages:
        for text in re.findall(r"(?m)(?:^\|.*\n)+", (DOCS / page).read_text(encoding="utf-8")):
            rows = [line.strip("| ").split(" | ") for line in text.splitlines()]
            words = {row[0]: re.sub(r"\[([^\]]+)\]\([^)]*\)", r"\1", row[-1]) for row in rows}
            found.append(
                {
                    key: text
                    for keys, text in words.items()
                    for key in re.findall(r"`(?:\w+\.)?(\w+)[`:]", keys)
                }
            )
    return found


def described(annotation: Any, known: list[Table]) -> dict[str, Any]:
    """It says nothing of a value's type where a file may spell that in several ways."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Wrapper:  # it is written under its own name
        return {}
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        nearest = sorted(known, key=lambda table: -len(table.keys() & fields.keys()))
        properties = {}
        for name, field in fields.items():
            texts = [each[name] for each in nearest if name in each and len(each.keys() & fields.keys()) > 1]
            words = field.description or next((each for each in texts if each != "as above"), "")
            properties[name] = described(field.annotation, known) | {"description": words}
        return {"properties": properties, "additionalProperties": annotation is Action}
    if origin is Literal:
        return {"examples": list(arguments)}
    if annotation is bool:
        return {"examples": [True, False]}
    if origin is dict:
        return {"additionalProperties": inner} if (inner := described(arguments[1], known)) else {}
    if origin in (tuple, list):
        return {"items": inner} if (inner := described(arguments[0], known)) else {}
    return {
        key: value for each in arguments if each is not None for key, value in described(each, known).items()
    }


def schema(kind: str) -> str:
    model, pages = KINDS[kind]
    data = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"A maskteach {kind}",
        "type": "object",
    }
    data |= described(model, tables(pages))
    if kind == "config":
        data["properties"]["base"] = {
            "description": next(each["base"] for each in tables(pages) if "base" in each)
        }
    return json.dumps(data, indent=1) + "\n"


if __name__ == "__main__":
    SCHEMAS.mkdir(exist_ok=True)
    for name in KINDS:
        (SCHEMAS / f"{name}.schema.json").write_text(schema(name), encoding="utf-8")
