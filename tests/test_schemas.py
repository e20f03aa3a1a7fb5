"""The JSON Schemas that editors read."""

import json
import runpy
from pathlib import Path

import pytest
from corridor import command
from jsonschema import Draft7Validator

from maskteach.errors import InputError
from maskteach.files.document import parse

ROOT = Path(__file__).parents[1]
LESSONS = ROOT / "maskteach" / "lessons"


def faults(kind, text, folder=ROOT / "maskteach" / "schemas"):
    validator = Draft7Validator(json.loads((folder / f"{kind}.schema.json").read_text()))
    return [each.message for each in validator.iter_errors(parse(text, kind, InputError)[0])]


@pytest.mark.parametrize(("kind", "folder"), [("lesson", LESSONS), ("config", LESSONS / "configs")])
def test_it_is_up_to_date_explains_every_key_and_passes_what_is_shipped(kind, folder):
    text = runpy.run_path(str(ROOT / "docs" / "make_schemas.py"))["schema"](kind)
    assert text == (ROOT / "maskteach" / "schemas" / f"{kind}.schema.json").read_text(), (
        "run docs/make_schemas.py"
    )
    assert '"description": ""' not in text
    assert {
        path.name: found for path in folder.glob("*.yaml") if (found := faults(kind, path.read_text()))
    } == {}


def test_init_names_them_and_a_misspelt_key_is_found(tmp_path, capsys):
    command(capsys, "init", "CartPole-v1", "--out", tmp_path)
    for kind in "lesson", "config":
        text = (tmp_path / f"{kind}.yaml").read_text()
        assert text.startswith(f"# yaml-language-server: $schema={kind}.schema.json\n")
        assert not faults(kind, text, tmp_path)
    assert "'anlges'" in faults("lesson", "phases: {lift: {anlges: {}}}", tmp_path)[0]
