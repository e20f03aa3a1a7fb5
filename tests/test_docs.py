"""The commands and scripts of these pages run as they are written, but with fewer steps."""

import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from run_kit import command

from maskteach.robots import ROBOT_ID
from maskteach.runs.plan import plan_run

ROOT = Path(__file__).parent.parent
SHORTER = {
    "train": ["--steps", "64"],
    "evaluate": ["--episodes", "1"],
    "rehearse": ["--episodes", "1", "--seconds", "1"],
    "preview": ["--episodes", "1"],
    "tune": ["--steps", "600", "--episodes", "1"],
}
FEWER_ENVS = {"envs: 32": "envs: 2", "episodes: 200": "episodes: 2", "episodes: 20,": "episodes: 1,"}


def with_short_validations(*arguments):
    plan = plan_run(*arguments)
    short = {"env_kwargs": plan.config.env_kwargs | {"seconds": 2}} if plan.config.env == ROBOT_ID else {}
    return replace(plan, config=plan.config.changed(short | {"validation": {"episodes": 1, "playoff": 0}}))


@pytest.mark.parametrize(
    "page", ["examples.md", "bodies.md", "deploying.md", "robots.md", "humanoid.md", "agents.md"]
)
def test_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("maskteach.runs.plan.plan_run", with_short_validations)
    for config in shutil.copytree(ROOT / "examples", tmp_path / "examples").glob("*/config.yaml"):
        config.write_text(
            re.sub("|".join(FEWER_ENVS), lambda found: FEWER_ENVS[found[0]], config.read_text())
        )
    blocks, scope = (
        re.findall(r"```(sh|python|yaml)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL),
        {},
    )
    assert len(blocks) >= 3
    for kind, code in blocks:
        if kind == "python":
            exec(code, scope)
        if kind == "yaml" and code.startswith("phases:"):
            [lesson] = tmp_path.glob("*/lesson.yaml")
            lesson.write_text(lesson.read_text().partition("\nphases:")[0] + "\n" + code)
        for line in code.splitlines() if kind == "sh" else ():
            words = shlex.split(line.partition("maskteach ")[2], comments=True)
            status, _, err = command(capsys, *words, *SHORTER.get(words[0], ()))
            assert not status, f"{line}: {err}"
