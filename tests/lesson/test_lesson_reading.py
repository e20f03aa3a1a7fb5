"""Lesson files as people save them, and what they are told when one is wrong."""

import json
import math
import re

import pytest
from lesson_kit import DATA, allowed, bins, started

from maskteach import LessonError, load_lesson
from maskteach.files.fields import Model
from maskteach.lesson import schema
from maskteach.lesson.check import mermaid
from maskteach.lesson.loading import lesson_from_text

TEXT = """\
# H\u00fcfte \u2013 by Zo\u00eb
format: 1
name: arm
params: {tiny: 0.001, many: 200000}
signals:
  left_arm: degrees(obs[0])
actions: [left_arm]
joints:
  left_arm: {limits: [-90, 90], gain: 0.8}
phases:
  lift_up:
    angles:
      left_arm: [-10, 45]
    next:
      rest: {must: left_arm >= -5}
  rest: {final: true}
"""
LESSON = lesson_from_text(TEXT)
AS_JSON = json.dumps(LESSON.to_data(), indent="\t")


def test_the_values_are_read():
    assert (LESSON.params["tiny"].value, LESSON.params["many"].value) == (0.001, 200_000)
    assert LESSON.phases["lift_up"].angles["left_arm"].range == (-10, 45)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("bom.yaml", TEXT.encode("utf-8-sig")),
        ("notepad.yaml", TEXT.replace("\n", "\r\n").encode("utf-16")),
        ("big-endian.yaml", ("\ufeff" + TEXT).encode("utf-16-be")),
        ("ansi.yaml", TEXT.replace("45]", "45\u00b0]").encode("cp1252")),
        ("crlf.yml", TEXT.replace("\n", "\r\n").encode()),
        ("trailing.yaml", TEXT.replace("\n", " \t \n").encode()),
        ("markers.yaml", f"---\n{TEXT}...\n".encode()),
        ("markers-twice.yaml", f"---\n{TEXT}---\n".encode()),
        ("version.yaml", f"%YAML 1.2\n---\n{TEXT}".encode()),
        ("tabs.json", AS_JSON.encode()),
        ("compact.json", json.dumps(LESSON.to_data(), separators=(",", ":")).encode("utf-16")),
        ("m\u00e4 lesson.YAML", TEXT.rstrip().encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_however_it_is_saved_it_is_the_same_lesson(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert load_lesson(tmp_path / name) == LESSON


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("phases:", "PHASES:"),
        ("lift_up:", "Lift-Up:"),
        ("[left_arm]", "[Left-Arm]"),
        ("[left_arm]", "left_arm"),
        ("gain: 0.8", 'Gain: "0.8"'),
        ("0.8", ".8"),
        ("  rest: {final: true}", "\u00a0\u00a0rest:\u00a0{final: true}"),
        ("format: 1", 'format: "1"'),
        ("0.001", "1e-3"),
        ("200000", "2e5"),
        ("200000", "200_000"),
        ("200000", "'2E+5'"),
        ("[-10, 45]", "[\u221210, +45]"),
        ("[-10, 45]", "[\u201310\u00b0, 45 \u00b0]"),
        ("[-10, 45]", "['-10', 045]"),
        ("final: true", "final: yes"),
        ("final: true", "final: TRUE"),
        ("rest: {final: true}", "rest: {<<: {final: true}}"),
    ],
)
def test_however_it_is_spelled_it_is_the_same_lesson(old, new):
    assert old in TEXT
    assert lesson_from_text(TEXT.replace(old, new)) == LESSON


@pytest.mark.parametrize(
    ("old", "new", "start", "cause"),
    [
        ("    angles:", "\tangles:", "12", "indented with a tab"),
        ("      left_arm: [", "    \tleft_arm: [", "13", "indented with a tab"),
        ("name: arm", "name: arm\nname: leg", "4", "duplicate key 'name', first on line 3"),
        ("name: arm", "name: arm\nName: leg", "4: Name", "given twice"),
        ("angles:", "angels:", "12: phases.lift_up.angels", "did you mean 'angles'?"),
        ("[-10, 45]", "[45, -10]", "13: phases.lift_up.angles.left_arm", "high to low; write [-10, 45]"),
        (
            "[-10, 45]",
            "[0,5, 1]",
            "13: phases.lift_up.angles.left_arm",
            "not [0, 5, 1]; if that is a decimal comma",
        ),
        ("[-10, 45]", "[-10, 95]", "13: phases.lift_up.angles.left_arm", "keep within [-90, 90]"),
        ("[-10, 45]", "[-10, 45", "14", "close the bracket opened on line 13"),
        ("0.8", "0,8", "9", "0,8 is read as two entries; if that is a decimal comma"),
        ("0.001", "0,001", "4", "decimal comma"),
        ("0.8", "'0,8'", "9: joints.left_arm.gain", "decimal comma"),
        (">= -5", ">= -5,5", "15", "decimal comma"),
        ("obs[0])", "obs[0]) * 0,5", "6: signals.left_arm", "decimal comma"),
        ("0.8", ".nan", "9: joints.left_arm.gain", "not a number"),
        ("0.8", "1e999", "9: joints.left_arm.gain", "finite"),
        (">= -5", "= -5", "15: phases.lift_up.next.rest.must", "write == to compare"),
        (">= -5", ">= 1 AND true", "15: phases.lift_up.next.rest.must", "lower case"),
        ("left_arm >= -5", "left_am >= 1", "15: phases.lift_up.next.rest.must", "did you mean 'left_arm'?"),
        ("left_arm >= -5", "min(1, steps)", "15: phases.lift_up.next.rest.steps)", "put quotes around"),
        ("left_arm >= -5", "steps[0] > 1", "15", "quote an expression"),
        ("rest: {must", "rset: {must", "15: phases.lift_up.next.rset", "did you mean 'rest'?"),
        ("{must", "{may", "15: phases.lift_up.next.rest.may", "add `selector`"),
        ("  rest: {final: true}", "  rest:\n  '*':", "17: phases.*", "cannot have this name"),
        ("degrees(obs[0])", "left_arm + 1", "6: signals.left_arm", "depends on itself"),
        ("[left_arm]", "[left_arm, {gear: [1, 2]}]", "7: actions.1", "put a letter in it"),
        ("actions: [left_arm]\n", "", "1: actions", "missing; add it"),
        ("format: 1", "format: 3\nnovelty: 1", "2: format", "newer than this maskteach reads (2); upgrade"),
        ("format: 1", "format: \u0662", "2: format", "not a number"),
        ("name: arm", "name: !!python/object/apply:os.getcwd []", "3", "tags"),
        ("name: arm", 'name: "a\\e[2Jb"', "3: name", "printable"),
        ("name: arm", "name: a\0b", "3", "a character that YAML does not allow"),
        ("format: 1", "```yaml\nformat: 1", "2", "Markdown fence"),
        ("name: arm", "name: &a [*a]", "3", "no finished anchor"),
        (TEXT, "", "1", "the file is empty"),
        (TEXT, "# to do\n", "1", "the file is empty"),
        (TEXT, "- a\n", "1", "expected keys and values"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_line_and_fix(old, new, start, cause):
    assert old in TEXT
    with pytest.raises(LessonError) as caught:
        lesson_from_text(TEXT.replace(old, new), "my.yaml")
    assert str(caught.value).startswith(f"my.yaml:{start}: ")
    assert cause in str(caught.value)


def test_a_shipped_name_has_no_case():
    assert load_lesson("Walker") == load_lesson("walker")


def test_what_is_no_lesson_file_is_named(tmp_path):
    (tmp_path / "config.yaml").write_text("env: CartPole-v1\nsteps: 5\n")
    for path, cause in [
        ("walkr", "did you mean 'walk'"),
        ("~nobody-at-all/a.yaml", "no such file"),
        (tmp_path, "not a file"),
        (tmp_path / "config.yaml", "this is a config"),
    ]:
        with pytest.raises(LessonError, match=cause):
            load_lesson(path)


@pytest.mark.parametrize("limits", ["[-90, 90]", "[10, 90]", "[-1.57, 1.57]"])
def test_radians_get_a_warning(tmp_path, limits):
    (tmp_path / "my.yaml").write_text(TEXT.replace("[-10, 45]", "[0.35, 0.79]").replace("[-90, 90]", limits))
    with pytest.warns(UserWarning, match=r"my.yaml:13: .* looks like radians.*\[20, 45\]"):
        load_lesson(tmp_path / "my.yaml")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("obs[2]", "in 'obs[2]': obs[2] is out of range; use an index from 0 to 1"),
        ("1 / obs[0]", "in '1 / obs[0]': division by zero"),
        ('info["sped"]', "info has no key 'sped'; did you mean 'speed'?"),
        ("sqrt(obs[0] - 1)", "in 'sqrt(obs[0] - 1)': "),
        ('info["speed"]', "the signal is nan at step 1 of the episode"),
        ("obs[1] * 1e300 * 1e300", "the signal is inf at step 1 of the episode"),
    ],
)
def test_a_failure_at_run_time_names_the_expression(expression, cause):
    with pytest.raises(LessonError) as caught:
        started(f"actions: [a]\nsignals:\n  x: {expression}", [2], [0.0, 1.0], {"speed": math.nan})
    assert str(caught.value).startswith("my.yaml:3: signals.x: ")
    assert cause in str(caught.value)


def test_a_bad_index_in_a_late_phase_is_refused_at_the_first_reset():
    with pytest.raises(LessonError, match=r"my.yaml:4: phases.late.next.first.must: .*out of range"):
        started("actions: [a]\nphases:\n  first:\n  late: {next: {first: {must: 'obs[9]'}}}", [2])


def test_a_reflex_that_is_not_a_number_is_named():
    with pytest.raises(LessonError, match=r"reflexes.a: .*obs.0. is nan"):
        allowed(started("actions: [a]\nreflexes:\n  a: obs[0]", [5], [math.nan]))


def test_names_stay_plain_text_in_mermaid():
    name = '" as x --> <b>%%{y}'
    diagram = mermaid(lesson_from_text(f"actions: [a]\nphases: {{'{name}': }}")).splitlines()
    assert diagram[1:] == [
        '    state "#34; as x __#62; #60;b#62;#37;#37;#123;y#125;" as p0',
        "    [*] --> p0",
    ]


def test_the_manuals_example_works_and_every_key_is_described():
    manual = (DATA.parent.parent / "docs" / "lessons.md").read_text(encoding="utf-8")
    example = manual.split("```yaml\n")[1].split("```")[0]
    teacher = started(example, [3, 21, 21, 21, 21], [0.0] * 24, {"left_contact": False})
    assert allowed(teacher)[:3] == [[0], bins(10, 20), bins(0, 10)]
    models = [kind for kind in vars(schema).values() if isinstance(kind, type) and issubclass(kind, Model)]
    keys = {field.alias or key for model in models for key, field in model.model_fields.items()}
    assert [key for key in keys if not re.search(rf"[`{{ ]{key}[`:]", manual)] == []


@pytest.mark.parametrize(
    ("rule", "key"),
    [
        ("reflexes: {a: '1 / obs[0]'}", "reflexes.a"),
        ("rules: [{commands: {a: [-1, '1 / obs[0]']}}]", "commands.a"),
        ("rules: [{when: '1 / obs[0]', forbid: {a: 0}}]", "when"),
    ],
)
def test_a_division_by_zero_in_a_rule_is_named(rule, key):
    with pytest.raises(LessonError, match=rf"my.yaml:2: .*{key}: in '1 / obs\[0\]': division by zero"):
        allowed(started(f"actions: [a]\n{rule}", [5], [0.0]))
