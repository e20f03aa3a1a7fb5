"""onnxruntime never starts with its telemetry on: not in the product, the tests, the docs or the examples."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SWITCH = "ORT_DISABLE_TELEMETRY"
IMPORT = re.compile(r"""(import [\w., ]*|from |(import_module|require)\(\\?["'])\bonnxruntime\b""")
# It ends the process at the import, so the real library never starts without the switch.
STAND_IN = f"import os\nprint('switch', os.environ.get('{SWITCH}'), flush=True)\nos._exit(0)\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", f"import maskteach; maskteach.load({str(ROOT / 'tests/data/exported/agent')!r})"],
        ["-m", "maskteach", "export"],
    ],
    ids=["load", "export"],
)
def test_the_switch_is_set_when_onnxruntime_is_imported(arguments, tmp_path):
    (tmp_path / "onnxruntime.py").write_text(STAND_IN)
    env = {name: value for name, value in os.environ.items() if name != SWITCH}
    env["PYTHONPATH"] = os.pathsep.join([str(tmp_path), str(ROOT)])
    done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "switch 1\n", done.stderr


def test_every_file_that_imports_onnxruntime_sets_the_switch_first():
    ours = ("docs", "examples", "notebooks", *(path.parent.name for path in ROOT.glob("[!.]*/*.py")))
    folders = set(ours) - {"tests"}
    paths = [*ROOT.glob("*.*"), *(path for folder in folders for path in (ROOT / folder).rglob("*.*"))]
    texts = {path: path.read_text("utf-8") for path in paths if path.suffix in (".py", ".md", ".ipynb")}
    importers = []
    for path, text in texts.items():
        for code in text.split("```")[1::2] if path.suffix == ".md" else [text]:
            found = IMPORT.search(code)
            if found:
                importers.append(path.name)
                assert re.search(rf'{SWITCH}\\?"\] = \\?"1', code[: found.start()]), path
    assert {"runtime.py", "graduating.md", "graduate.py"} <= set(importers)


def test_the_tests_set_it_themselves():
    assert f'os.environ["{SWITCH}"] = "1"' in (ROOT / "tests" / "conftest.py").read_text()
