"""`maskteach check`."""

import subprocess
import sys

import pytest
from teaching_envs import HALVES

from maskteach.ui.cli import main

CLOCK = ("--env", "teaching_envs:TeachingClock-v0")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Checks a lesson's text, and gives the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(text, *flags):
        (tmp_path / "my.yaml").write_text(text.lstrip())
        with pytest.raises(SystemExit) as exit:
            main(["check", "my.yaml", *flags])
        return exit.value.code, *capsys.readouterr()

    return run


def test_a_sound_lesson(check):
    assert check(HALVES) == (0, "my.yaml: 0 error(s), 0 warning(s); not played; --env ID does that\n", "")
    status, out, err = check(HALVES, *CLOCK)
    assert (status, err) == (0, "") and "0 error(s), 0 warning(s); played" in out


@pytest.mark.parametrize(
    ("old", "new", "flags", "status", "message"),
    [
        (
            "clock >=",
            "clok >=",
            (),
            2,
            "my.yaml:5: phases.early.next.late.must: unknown name 'clok'; did you mean 'clock'?",
        ),
        ("next: {late", "next: {lat", (), 2, "did you mean 'late'?"),
        ("  late:", "  lost: {final: true}\n  late:", (), 2, "error: my.yaml:6: phases.lost: unreachable"),
        (", final: true", "", (), 0, "warning: my.yaml:6: phases.late: dead end"),
        ("allow: {move: [2, 3]}", "commands: {move: [0, 2]}", (), 2, "2 lies outside the commands"),
        ("clock >= 3", "clock >= 30", CLOCK, 0, "phases.early.next.late: never fired in 60 random decisions"),
        ("final: true", "rules: [{when: clock > 4, allow: {move: [0]}}]", CLOCK, 2, "(move) is empty"),
        ("[2, 3]", "[2, 7]", CLOCK, 2, "there is no choice 7"),
        ("obs[0]", "obs[5]", CLOCK, 2, "obs[5] is out of range"),
        ("[move]", "[move, more]", CLOCK, 2, "2 action(s) are named"),
        ("", "", ("--env", "Taxy-v4"), 2, "Did you mean"),
        ("", "", ("--config", "taxi", *CLOCK), 2, "give one of them"),
    ],
)
def test_findings(check, old, new, flags, status, message):
    result = check(HALVES.replace(old, new), *flags)
    assert result[0] == status and message in result[2]


def test_skipped_rules_are_reported(check):
    clashing = HALVES + "rules: [{when: clock > 4, allow: {move: [0]}}]\non_empty: skip"
    status, _, err = check(clashing, *CLOCK)
    assert status == 0 and "rules.0.allow.move would have left an empty mask 10 time(s)" in err


def test_the_diagram_is_alone_on_standard_output(check):
    assert check(HALVES, "--diagram")[1].splitlines() == [
        "stateDiagram-v2",
        '    state "early" as p0',
        '    state "late" as p1',
        "    [*] --> p0",
        "    p0 --> p1: must clock #62;= 3",
    ]


def test_checking_loads_no_torch_and_nothing_that_a_lesson_names(tmp_path):
    (tmp_path / "stranger.py").write_text("")
    (tmp_path / "my.yaml").write_text(HALVES + "env: stranger:Env-v0")
    code = """
import sys
from maskteach.ui.cli import main
for arguments in (["my.yaml"], ["taxi", "--env", "Taxi-v4", "--episodes", "1"]):
    try:
        main(["check", *arguments])
    except SystemExit as exit:
        print(exit.code, sorted({"torch", "mujoco", "stranger"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert [line for line in result.stdout.splitlines() if line[0] == "0"] == ["0 []", "0 []"], result.stderr
