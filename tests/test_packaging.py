"""The package as it is installed, and the rules of its layout."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ("maskteach", "callbacks", "ui", "walker_env")
# A package may import those on its left.
ORDER = ["masks", "envs", "policy", "lesson", "teaching", "callbacks", "runs", "ui"]


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built through an sdist, from a copy in which the links are plain files, as git leaves them on Windows."""
    source = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for name in ("callbacks", "ui"):
        (source / "maskteach" / name).unlink()
        (source / "maskteach" / name).write_text(f"../{name}")
    python("-m", "build", "--no-isolation", source)
    return next((source / "dist").glob("*.whl"))


def test_the_wheel_holds_every_file_under_two_top_level_names(wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    wanted = {
        ("maskteach/" if folder in ("callbacks", "ui") else "")
        + Path(parent, file).relative_to(ROOT).as_posix()
        for folder in FOLDERS
        for parent, _, files in os.walk(ROOT / folder)
        for file in files
        if "__pycache__" not in parent and not file.startswith(".")
    }
    assert packed == wanted
    assert {name.split("/")[0] for name in packed} == {"maskteach", "walker_env"}


def test_installed_it_trains_and_evaluates_beside_a_users_own_callbacks_module(wheel, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    zipfile.ZipFile(wheel).extractall(site)
    work.mkdir()
    for name in ("callbacks", "ui"):
        (work / f"{name}.py").write_text("raise SystemExit('this is the user\\'s module')")
    (work / "small.yaml").write_text(
        "env: maskteach/Walker-v0\nlesson: walker\nenvs: 2\nsteps: 600\nvalidation: {episodes: 1}\n"
    )
    options = {"cwd": work, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-c", "import maskteach.ui as ui; print(ui.__file__)", **options).startswith(str(site))
    python("-m", "maskteach", "train", "--config", "small.yaml", **options)
    result = json.loads(python("-m", "maskteach", "evaluate", "--episodes", "1", "--json", **options))
    assert (result["run"], result["mask_violations"]) == (str(Path("runs/run-1")), 0)
    assert 600 <= result["model_steps"] < 604
    assert 10_000 < (work / "walker.gif").stat().st_size < 8_000_000


def sources():
    for folder in FOLDERS:
        for parent, _, files in os.walk(ROOT / folder):
            yield from (Path(parent, file) for file in files if file.endswith(".py"))


def test_imports_run_one_way():
    for path in sources():
        parts = path.relative_to(ROOT).parts
        home = parts[1] if parts[0] == "maskteach" else parts[0]
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        used = {module.split(".")[1] for module in modules if module.startswith("maskteach.")} & set(ORDER)
        if home == "walker_env":
            assert not any(module.startswith("maskteach") for module in modules), path
        elif home in ORDER:
            assert used <= set(ORDER[: ORDER.index(home) + 1]), path


def test_help_and_lessons_load_no_torch():
    code = (
        "import sys, maskteach, maskteach.ui.cli; maskteach.load_lesson('walker');"
        "print(sorted({'torch', 'stable_baselines3', 'Box2D'} & set(sys.modules)))"
    )
    assert python("-c", code).strip() == "[]"


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
