"""What ships in the package: examples in docstrings, lessons, configs and the trained walker."""

import doctest
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import maskteach
from maskteach.evaluation.scores import evaluate
from maskteach.lesson.check import static_findings
from maskteach.lesson.loading import SHIPPED, lesson_text, shipped_files
from maskteach.runs.agent import Agent
from maskteach.runs.building import config_lesson
from maskteach.runs.config import load_config
from maskteach.runs.folder import TRAINED

ROOT = Path(__file__).parent.parent
WITH_EXAMPLES = [
    ".".join(("maskteach",) * (folder == "callbacks") + path.relative_to(ROOT).with_suffix("").parts)
    for folder in ("maskteach", "callbacks", "walker_env")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples_run(module):
    failed, tried = doctest.testmod(importlib.import_module(module.removesuffix(".__init__")))
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize("name", sorted(shipped_files(SHIPPED)))
def test_each_lesson_is_clean_and_plays_under_its_config(name):
    config = load_config(name)
    lesson = config_lesson(config)
    assert lesson == maskteach.load_lesson(name)
    assert static_findings(lesson) == []
    agent = Agent.untrained(config, lesson)
    [episode] = agent.player([agent.make_env()]).play([0], agent.choose, limit=50)
    assert (episode.violations, episode.steps > 10) == (0, True)


@pytest.mark.parametrize("name", ["walk", "march", "crouch", "hop"])
def test_the_gallery_is_short_and_shares_its_settings(name):
    lesson, own = maskteach.load_lesson(name), {"lesson", "steps"}
    assert (lesson.format, len(lesson_text(lesson).splitlines()) <= 40) == (2, True)
    assert not (lesson.params or lesson.reflexes or any(phase.reflexes for phase in lesson.phases.values()))
    assert load_config(name).model_dump(exclude=own) == load_config("walk").model_dump(exclude=own)


def test_the_shipped_walker_owes_its_score_to_its_weights():
    trained = maskteach.load(TRAINED)
    untrained = Agent.untrained(trained.config, trained.lesson)
    assert trained.lesson == maskteach.load_lesson("walk")
    assert max(evaluate(untrained, 3)["returns"]) < 0 < 300 < sorted(evaluate(trained, 3)["returns"])[1]


def test_evaluate_py_scores_and_films_the_shipped_walker(tmp_path):
    command = [sys.executable, ROOT / "evaluate.py", "--episodes", "5", "--json"]
    result = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert sorted(result["returns"])[2] > 300
    assert result["lead_swaps"] >= 25 and result["degrees_off"] <= 6
    assert result["diagnosis"]["flight"] < 0.05 and result["diagnosis"]["findings"] == []
    assert (result["episodes"], result["mask_violations"]) == (5, 0)
    assert (tmp_path / "walker.gif").stat().st_size < 8_000_000
    with Image.open(tmp_path / "walker.gif") as gif:
        assert (gif.size, gif.n_frames > 300, gif.info["duration"]) == ((600, 400), True, 40)
