"""The package as it is installed, and the rules of its layout."""

import ast
import inspect
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ("maskteach", "callbacks", "ui", "walker_env")
# A package may import those on its left.
ORDER = [
    *("errors", "lessons", "files", "graph", "masks", "sb3_private", "bodies", "robots", "envs", "agents"),
    *("policy", "lesson", "teaching", "rollout"),
    *("callbacks", "learners", "parallel", "runs", "training", "evaluation", "datasets", "export", "ui"),
]


WRAPPERS = ("env", "shaping", "vec_env")
TEACHERS_OWN = ("table", "limits", "payer")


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
    result = json.loads(
        python("-m", "maskteach", "evaluate", "--last", "--episodes", "1", "--json", **options)
    )
    assert (result["run"], result["mask_violations"]) == (str(Path("runs/run-1")), 0)
    assert 600 <= result["model_steps"] < 604
    assert 10_000 < (work / "walker.gif").stat().st_size < 8_000_000


def sources():
    for folder in FOLDERS:
        for parent, _, files in os.walk(ROOT / folder):
            yield from (Path(parent, file) for file in files if file.endswith(".py"))


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("maskteach",) * (parts[0] in ("callbacks", "ui")) + parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def imports():
    """For each module, those of the project that it imports anywhere, even inside a function."""
    paths = {module_name(path): path for path in sources()}
    found = {}
    for name, path in paths.items():
        found[name] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                named = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {each if each in paths else node.module for each in named}
            elif isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
        found[name] &= paths.keys()
    return {name: used for name, used in found.items() if name not in ("maskteach", "maskteach.__main__")}


def test_imports_run_one_way(imports):
    for name, used in imports.items():
        packages = {each.split(".")[1] for each in used if each.startswith("maskteach.")}
        if name.startswith("walker_env"):
            assert not packages, name
        else:
            assert packages <= set(ORDER[: ORDER.index(name.split(".")[1]) + 1]), name


def test_no_two_folders_or_modules_import_each_other(imports):
    folders = {name.rpartition(".")[0] for name in imports}

    def folder(name):
        return name if name in folders else name.rpartition(".")[0]

    between = {}
    for name, used in imports.items():
        others = {folder(each) for each in used}
        # A folder and those inside it form a whole, whose modules are checked one by one.
        apart = {
            other
            for other in others
            if not (other.startswith(folder(name)) or folder(name).startswith(other))
        }
        between.setdefault(folder(name), set()).update(apart)
    assert "maskteach.ui.window" in between["maskteach.ui.commands"]
    for graph in (between, imports):
        TopologicalSorter(graph).prepare()  # raises for a cycle, and names it


def test_the_teacher_is_reached_through_its_interface_alone(imports):
    doors = {"maskteach.teaching", *(f"maskteach.teaching.wrappers.{name}" for name in WRAPPERS)}
    outside = [path for path in sources() if not module_name(path).startswith("maskteach.teaching")]
    reached = {each for path in outside for each in imports.get(module_name(path), ())}
    assert {each for each in reached if each.startswith("maskteach.teaching")} == doors
    for path in outside:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and re.search(r"(teachers?|batch)$", ast.unparse(node.value)):
                assert node.attr not in TEACHERS_OWN and not node.attr.startswith("_"), (
                    f"{path}:{node.lineno}"
                )


def test_tests_load_nothing_from_the_benchmarks():
    named = [path.name for path in ROOT.glob("tests/**/*.py") if "benchmarks" in path.read_text("utf-8")]
    assert named == ["test_packaging.py"]


def test_every_public_name_describes_its_arguments_and_the_api_page_is_current():
    api = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    for name, public, _ in api["public_names"]():
        assert (text := inspect.getdoc(public)), name
        arguments = {each.name for each in api["arguments"](public)} - {"kwargs"}
        assert arguments <= set(re.findall(r"(\w+): ", text)), name
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == api["page"](), "run: python docs/make_api.py"


def test_help_and_lessons_load_no_torch():
    code = (
        "import sys, maskteach, maskteach.ui.cli; maskteach.load_lesson('walker');"
        "print(sorted({'torch', 'stable_baselines3', 'Box2D'} & set(sys.modules)))"
    )
    assert python("-c", code).strip() == "[]"


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"
