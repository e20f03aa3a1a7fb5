"""`export` and `graduate` say so when validation has found no model better than the untrained one."""

import json

import pytest
from corridor import command, make_run

BRIEF = ("--rounds", 0, "--samples", 1, "--episodes", 1, "--allow-rule-breaks")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its lesson leaves no choice, so training cannot raise the score."""
    return make_run(tmp_path_factory.mktemp("corridor"))


@pytest.mark.parametrize("words", [("export",), ("graduate", *BRIEF)], ids=["export", "graduate"])
@pytest.mark.parametrize(("flags", "is_untrained"), [((), True), (("--last",), False)])
def test_it_is_said_of_the_untrained_model_alone(run, words, flags, is_untrained, tmp_path, capsys):
    printed = command(capsys, *words, run, "--out", tmp_path / "out", "--json", *flags)
    assert json.loads(printed.out)["untrained"] == ("untrained" in printed.err) == is_untrained
