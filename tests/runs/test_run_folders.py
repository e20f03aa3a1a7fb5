"""Run folders that are taken, moved, damaged, or made by a stranger."""

import io
import json
import os
import shutil
import sys
import zipfile

import numpy as np
import pytest
from run_kit import LESSON, command, last, resume, rewrite, train, write_config

import maskteach
from maskteach import RunError
from maskteach.runs.folder import RunFolder, fresh_path, newest_run
from maskteach.training.trainer import Trainer

FILES = ["run.json", "config.yaml", "checkpoint.npz", "best.npz", "lessons/000.yaml"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return train(tmp_path_factory.mktemp("original"), steps=32)


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "a c\u00f6py")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_train_overwrites_nothing(run, tmp_path, capsys):
    config, before = write_config(tmp_path), contents(run)
    status, _, error = command(capsys, "train", "--config", config, "--out", run)
    assert (status, "add --resume" in error, contents(run)) == (2, True, before)
    (run / "run.json").unlink()
    (tmp_path / ".lock").touch()  # another program's
    for out, cause in [(run, "run.json is missing"), (tmp_path, "not an empty"), (config, "not an empty")]:
        status, _, error = command(capsys, "train", "--config", config, "--out", out)
        assert (status, cause in error) == (2, True)


def test_a_lock_that_was_left_behind_makes_nobodys_config_a_runs(tmp_path, capsys):
    (out := tmp_path / "out").mkdir()
    (out / ".lock").touch()
    (out / "config.yaml").write_text("mine")
    assert "not an empty" in command(capsys, "train", "--config", write_config(tmp_path), "--out", out)[2]
    assert (out / "config.yaml").read_text() == "mine"


def test_two_trainers_cannot_share_a_folder(run):
    with (
        Trainer(RunFolder.open(run).config(), run, resume=True),
        pytest.raises(RunError, match="another trainer"),
    ):
        resume(run)
    resume(run, steps=48)
    assert last(run).metadata.steps == 48


def test_a_moved_run_needs_nothing_outside_its_folder(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    (home / "later.yaml").write_text(LESSON.replace("-0.5", "0"))
    stages = [{"promote_at": -1}, {"name": "../../later", "lesson": str(home / "later.yaml")}]
    moved = train(home, steps=16, stages=stages).rename(tmp_path / "moved")
    shutil.rmtree(home)
    assert not any(str(tmp_path).encode() in data for data in contents(moved).values())
    for file in moved.rglob("*.yaml"):  # as git on Windows would check it out
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.chdir(moved)
    resume(".", steps=32)
    assert maskteach.load(".", which="last").lesson.rules[0].commands["turn"].range == (0, 0.5)
    (moved / "lessons" / "stage-1.yaml").unlink()
    with pytest.raises(RunError, match=r"stage-1\.yaml: this file is missing"):
        resume(".")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "empty", "half", "last line"])
def test_a_missing_or_cut_off_file_is_named(run, capsys, name, damage):
    data = (run / name).read_bytes()
    (run / name).unlink()
    if damage != "missing":
        end = {"empty": 0, "half": len(data) // 2, "last line": data.rfind(b"\n", 0, -1) + 1}[damage]
        (run / name).write_bytes(data[:end])
    status, _, error = command(capsys, "train", "--resume", "--out", run)
    assert status == 2
    assert error.startswith(f"error: {run / name}")


def test_a_flipped_bit_in_the_weights_is_noticed(run):
    data = bytearray((run / "best.npz").read_bytes())
    data[data.index(maskteach.load(run).snapshot.weights["value_net.weight"].tobytes())] ^= 1
    (run / "best.npz").write_bytes(data)
    with pytest.raises(RunError, match=r"best\.npz: this file is cut off or damaged"):
        maskteach.load(run)


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "best.npz"])
def test_a_newer_format_is_refused(run, name):
    if name == "best.npz":
        rewrite(run / name, format=2)
    else:
        replace(
            run / name,
            *(('"format": 1', '"format": 2') if name == "run.json" else ("format: 1", "format: 2")),
        )
    with pytest.raises(
        RunError, match=rf"{name}.*format 2 is newer than this maskteach reads \(1\); upgrade"
    ):
        maskteach.load(run)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_nothing_is_unpickled(run, tmp_path):
    rewrite(run / "best.npz", {"weights/value_net.bias": np.array([Touches(tmp_path / "touched")])})
    with pytest.raises(RunError, match="not plain numbers"):
        maskteach.load(run)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("env: RunKit", "env: run_guest:RunKit"),
        ("wrappers: []", "wrappers: ['run_guest:same']"),
        ("lesson: lessons/000.yaml", "lesson: run_guest:same"),
        ("stages: []", "stages: [{promote_at: 99}, {lesson: 'run_guest:same'}]"),
    ],
)
def test_nothing_is_imported_without_the_flag(run, capsys, monkeypatch, old, new):
    (run / "run_guest.py").write_text("def same(env):\n    return env\n")
    replace(run / "config.yaml", old, new)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(run)
    for arguments in (["evaluate", run], ["train", "--resume", "--out", run], ["train", "--replay", run]):
        status, _, error = command(capsys, *arguments)
        assert (status, "--allow-import" in error, "run_guest" in sys.modules) == (2, True, False)
    if old.startswith(("env", "wrappers")):
        maskteach.load(run, allow_import=True)
        assert sys.modules.pop("run_guest")


def test_a_lessons_env_imports_nothing(tmp_path, capsys):
    (tmp_path / "my.yaml").write_text("env: run_guest:Dial-v0\n" + LESSON)
    status, _, error = command(capsys, "train", "--lesson", tmp_path / "my.yaml", "--out", tmp_path / "run")
    assert (status, "my.yaml:1: env: a lesson cannot import" in error) == (2, True)


def test_a_run_cannot_point_at_a_file_outside_itself(run):
    replace(run / "config.yaml", "lessons/000.yaml", "../../elsewhere.yaml")
    assert RunFolder.open(run).config().lesson == (run / "lessons" / "000.yaml").as_posix()


@pytest.mark.parametrize(
    "name", [*FILES, "metrics.jsonl", ".lock", "lessons", ".run.json.partial", "tensorboard"]
)
def test_resuming_writes_through_no_link(run, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    if (run / name).exists():
        (run / name).rename(outside / "target")
    else:
        (outside / "target").write_text("precious")
    (run / name).symlink_to(outside / "target")
    before = contents(outside)
    maskteach.load(run)  # reading through links is fine: caches and annexes are made of them
    if name in ("metrics.jsonl", ".lock", "lessons", "tensorboard"):
        with pytest.raises(RunError, match="writes to no link"):
            resume(run, steps=48)
    else:
        resume(run, steps=48)
    assert contents(outside) == before


@pytest.mark.parametrize("name", [*FILES, "metrics.jsonl"])
def test_a_pipe_in_place_of_a_file_does_not_hang(run, name):
    (run / name).unlink()
    os.mkfifo(run / name)
    with pytest.raises(RunError, match=name):
        resume(run)


@pytest.mark.parametrize(
    ("arrays", "meta", "message"),
    [
        ({"normalizer/var/": -np.ones(2)}, {}, "normalizer/var/ is negative"),
        ({"normalizer/var/": None}, {}, "normaliser do not match"),
        ({"normalizer/mean/": np.ones((99, 1)), "normalizer/var/": np.ones((99, 1))}, {}, r"shape \(99, 1\)"),
        ({"weights/value_net.bias": np.array([np.nan])}, {}, "value_net.bias is not finite"),
        ({"weights/value_net.bias": np.ones(1, np.longdouble)}, {}, "not plain numbers"),
        ({"weights/value_net.bias": np.ones(3)}, {}, "does not fit"),
        ({"optimizer/count": np.array(-1)}, {}, "optimizer/count is negative"),
        ({}, {"links": [[0, 7]]}, "links do not fit"),
        ({}, {"links": [[0, 0]]}, "links do not fit"),
        ({}, {"stage": 3}, "has reached stage 4"),
        ({}, {"steps": 10**400}, "steps: "),
        ({}, {"lesson": 5}, "damaged"),
        ({}, {"lesson": "#" * 300_000}, "limit of 256 KiB"),
    ],
)
def test_odd_values_in_a_model_are_refused(run, arrays, meta, message):
    rewrite(run / "best.npz", arrays, **meta)
    with pytest.raises(RunError, match=message):
        agent = maskteach.load(run)
        agent.reset()
        agent.act(np.zeros(2), {"gauge": 0})


def test_a_model_from_a_big_endian_machine_loads(run):
    weights = maskteach.load(run).snapshot.weights
    rewrite(run / "best.npz", {f"weights/{name}": array.astype(">f4") for name, array in weights.items()})
    np.testing.assert_equal(maskteach.load(run).snapshot.weights, weights)


def test_a_small_file_cannot_claim_much_memory(run):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**12,)})
    with zipfile.ZipFile(run / "best.npz", "a") as archive:
        archive.writestr("weights/huge.npy", header.getvalue())
    with pytest.raises(RunError, match="size that it claims"):
        maskteach.load(run)
    rewrite(run / "checkpoint.npz", save=np.savez_compressed)
    with pytest.raises(RunError, match="compressed"):
        maskteach.load(run, which="last")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("layers: [8]", f"layers: {[4096] * 10}", "policy.layers: the saved model in best.npz does not fit"),
        ("layers: [8]", "layers: [9]", "does not fit config.yaml"),
        ("n_steps: 8", "n_steps: 1e9", "more than the limit of 4,194,304"),
        ("ordered: [0]", "ordered: [5]", "dimensions run from 0 to 0"),
        ("env_kwargs: {}", "env_kwargs: {Render-Mode: human}", "opens no window"),
        ("wrappers: []", "wrappers: [RecordVideo: {video_folder: ..}]", "unknown wrapper"),
    ],
)
def test_odd_settings_in_a_run_are_refused(run, capsys, old, new, message):
    replace(run / "config.yaml", old, new)
    status, _, error = command(capsys, "evaluate", run)
    assert (status, message in error) == (2, True), error


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run.json", "{}"),
        ("run.json", "[]"),
        ("run.json", "[" * 100_000),
        ("run.json", json.dumps({"format": 1, "lessons": [{"steps": 0, "updates": 0, "number": 10**300}]})),
        ("metrics.jsonl", '{"steps": "many"}\n'),
        ("metrics.jsonl", "5\n"),
        ("metrics.jsonl", '{"validation": {"mean_return": null}, "steps": 1}\n'),
        ("metrics.jsonl", '{"stage": "0", "steps": 1, "validation": {"mean_return": 1}}\n'),
    ],
    ids=lambda value: value[:14],
)
def test_odd_records_are_named(run, name, text):
    (run / name).write_text(text)
    with pytest.raises(RunError, match=rf"{name}: this file is cut off or damaged"):
        resume(run)


def test_names_steer_no_path_and_no_terminal(tmp_path, capsys, monkeypatch):
    (work := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(work)
    lesson = LESSON + "name: ../../out\nphases: {'../[/bold]': }\n"
    assert command(capsys, "train", "--config", write_config(work, lesson=lesson), "--steps", "1.6e1")[0] == 0
    made = {
        path.relative_to(work / "runs/run-1").as_posix() for path in contents(tmp_path) if path.parent != work
    }
    assert made == {*FILES, "metrics.jsonl"}
    write_config(work, lesson=lesson + '"\\e[2J[red]x": 1\n')
    error = command(capsys, "train", "--config", "config.yaml")[2]
    assert "\\x1b[2j[red]x" in error and "\x1b" not in error


def test_the_newest_run_is_one_that_was_made_whole(run, tmp_path):
    (tmp_path / "run-7").mkdir()
    (tmp_path / "run-7" / "checkpoint.npz").touch()
    assert (newest_run(tmp_path), fresh_path(tmp_path)) == (run, tmp_path / "run-8")
