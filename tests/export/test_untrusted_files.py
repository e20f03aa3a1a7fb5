"""No file that a stranger sends imports a module, unless that is allowed."""

import json
import sys

import pytest
from run_kit import command, train

import maskteach
from maskteach import RunError
from maskteach.export.exact import SCRATCH, export
from maskteach.runs.record import checksum

NAMED = {
    "env": ("env: RunKitDial-v0", "env: planted:RunKitDial-v0"),
    "wrapper": ("wrappers: []", "wrappers: [planted:Wrap]"),
    "teacher": ("teachers: []", "teachers: [planted:Wrap]"),
    "lesson": ("lesson: lesson.yaml", "lesson: planted:Wrap"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("untrusted"))


@pytest.fixture
def planted(tmp_path, monkeypatch):
    """Says whether the module has been imported."""
    (tmp_path / "planted.py").write_text("Wrap = None")
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: "planted" in sys.modules
    sys.modules.pop("planted", None)


@pytest.mark.parametrize("reads_env", [False, True])
@pytest.mark.parametrize("place", NAMED)
def test_an_export_imports_nothing_whatever_its_manifest_claims(run, tmp_path, planted, place, reads_env):
    export(maskteach.load(run), out := tmp_path / "agent")
    text = (out / "config.yaml").read_text().replace(*NAMED[place])
    (out / "config.yaml").write_text(text)
    manifest = json.loads((out / "agent.json").read_text()) | {"reads_env": reads_env}
    manifest["checksums"]["config.yaml"] = checksum(text)
    (out / "agent.json").write_text(json.dumps(manifest))
    with pytest.raises(RunError, match="would import planted:"):
        maskteach.load(out).make_env()
    assert not planted()


def test_going_on_with_a_dataset_makes_no_env_that_it_names(run, tmp_path, planted, capsys):
    (suite := tmp_path / "suite.yaml").write_text("name: any\nsuccess_return: 0\nseeds: {first: 0, count: 9}")
    collect = ("collect", run, "--suite", suite, "--out", out := tmp_path / "data-v0", "--episodes")
    status, _, said = command(capsys, *collect, 1)
    assert not status, said
    metadata = json.loads((file := out / "data" / "metadata.json").read_text())
    del metadata["action_space"]
    spec = {"id": "Planted-v0", "entry_point": "planted:Wrap", "additional_wrappers": []}
    file.write_text(json.dumps(metadata | {"env_spec": json.dumps(spec)}))
    status, _, said = command(capsys, *collect, 2)
    assert (status, planted()) == (2, False) and "cannot use this dataset" in said


def test_what_a_stopped_export_left_is_replaced_and_nothing_else(run, tmp_path):
    (tmp_path / SCRATCH).mkdir()
    (tmp_path / SCRATCH / "policy.onnx").write_text("cut off")
    export(agent := maskteach.load(run), tmp_path)
    assert maskteach.load(tmp_path).lesson == agent.lesson and not (tmp_path / SCRATCH).exists()
    (tmp_path / "agent.json").unlink()
    with pytest.raises(RunError, match="not an empty folder"):
        export(agent, tmp_path)
