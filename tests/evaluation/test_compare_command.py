import json
from pathlib import Path

import pytest
from hopping import CONFIG, write_lesson
from matplotlib.figure import Figure
from PIL import Image

import maskteach
from maskteach.evaluation.compare import interval, mean_curve, median_reached
from maskteach.evaluation.variants import SeedRun, Variant, train_and_score
from maskteach.runs.config import load_config
from maskteach.ui.cli import main

QUICK = ["--config", "c.yaml", "--seeds", "2", "--episodes", "3"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c.yaml").write_text(CONFIG)
    write_lesson(Path("hop.yaml"), "hop")
    write_lesson(Path("slip.yaml"), "slip")


@pytest.fixture
def compare(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["compare", *arguments])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return run


def test_by_default_the_lesson_meets_no_lesson(compare):
    result = compare(*QUICK, "--mark", "10", "--json")
    taught, untaught = result["variants"]
    assert (taught["name"], untaught["name"]) == ("c", "no lesson")
    assert taught["scores"] == taught["interval"] == [10, 10]
    assert taught["training"] == {"episodes": 12, "slips": 0, "hops": 10}
    assert taught["scoring"] == {"slips": 0, "hops": 10}
    assert (taught["steps_to_mark"], taught["reached_mark"]) == (0, 2)  # the lesson leaves nothing to learn
    assert [(point["steps"], point["return"]) for point in taught["curve"]] == [
        (0, 10),
        (40, 10),
        (80, 10),
        (120, 10),
    ]
    assert 30 < untaught["training"]["slips"] < 90
    assert [run["scoring"]["seed"] for run in taught["runs"]] == [2_000_000] * 2
    out = Path("runs/compare-1")
    assert json.loads((out / "compare.json").read_text()) == result
    assert Image.open(out / "curves.png").size == (960, 600)
    assert maskteach.load(out / untaught["runs"][1]["run"]).config.seed == 1


def test_the_table_tells_lessons_apart(compare):
    rows = compare(*QUICK, "--lesson", "hop.yaml", "--lesson", "slip.yaml", "--mark", "5").splitlines()
    assert " ".join(rows[2].split()).startswith(
        "hop 120 10.0 10.0 to 10.0 10 10 10 0 (2/2) 0.0 0.0 10.0 10.0"
    )
    assert " ".join(rows[3].split()).startswith(
        "slip 120 0.0 0.0 to 0.0 0 0 10 never (0/2) 120.0 30.0 0.0 0.0"
    )


def test_workers_change_no_figure(compare):
    def figures(*flags):
        variants = compare(*QUICK, "--json", *flags)["variants"]
        return [(each["scores"], each["curve"], each["training"]) for each in variants]

    assert figures("--num-workers", "2") == figures()


def test_none_takes_the_env_of_the_other_lesson(compare):
    result = compare(
        *[
            "--lesson",
            "none",
            "--lesson",
            "hop.yaml",
            "--steps",
            "16",
            "--seeds",
            "1",
            "--episodes",
            "1",
            "--json",
        ]
    )
    assert [(each["name"], each["env"]) for each in result["variants"]] == [
        ("no lesson", "Hopping-v0"),
        ("hop", "Hopping-v0"),
    ]
    assert result["variants"][1]["interval"] is None


def test_names_stay_plain_text_and_steer_no_path(compare, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (figures.append(self), save(self, *a, **k)))
    name = "_[red]$\\oops{$\x1b[2J"
    for stem in (name, ".."):
        write_lesson(Path(f"{stem}.yaml"), "hop")
    printed = compare(*QUICK, "--seeds", "1", "--lesson", f"{name}.yaml", "--lesson", "...yaml", "--out", "o")
    shown = name.replace("\x1b", "\\x1b")
    assert f"\n{shown} " in printed
    assert "\x1b" not in printed
    assert [text.get_text() for text in figures[0].axes[0].get_legend().get_texts()] == [shown, ".."]
    assert {path.name for path in Path("o").iterdir()} == {
        "compare.json",
        "curves.png",
        "variant-1",
        "variant-2",
    }


def test_resume_trains_only_what_is_missing(compare):
    flags = [*QUICK, "--out", "o"]
    compare(*flags, "--seeds", "1")
    assert "add --resume" in compare(*flags, status=2)
    Path("o/variant-2/seed-0/trial.json").unlink()
    trained = [line.split(":")[0] for line in compare(*flags, "--resume").splitlines() if ": scored" in line]
    assert trained == ["no lesson, seed 0", "c, seed 1", "no lesson, seed 1"]
    write_lesson(Path("hop.yaml"), "slip")
    assert "other settings or lessons" in compare(*flags, "--resume", status=2)


def test_a_trial_needs_no_files_and_is_scored_on_the_last_stage():
    stages = "stages:\n- {tasks: [{pay: 1}], promote_at: 99}\n- {tasks: [{pay: 3}], lesson: slip.yaml}\n"
    Path("c.yaml").write_text(CONFIG + stages)
    variant = Variant.read("staged", load_config("c.yaml"))
    for path in Path().glob("*.yaml"):
        path.unlink()
    figures, files = train_and_score(SeedRun(variant, seed=0, episodes=2, which="best", out=None))
    assert [point["return"] for point in figures["curve"]] == [10, 10]
    assert figures["scoring"]["returns"] == [30, 30]
    assert b"[slip]" in files["lessons/stage-1.yaml"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lesson hop.yaml --lesson hop.yaml", "given twice"),
        ("--lesson hop.yaml --lesson gone.yaml", "gone.yaml"),
        ("--lesson hop.yaml --lesson walker", "walker"),
        ("--mark nan", "finite"),
        ("--seed 2147483647", "seed"),
        ("--resume", "--out"),
        ("--out .", "not an empty folder"),
        ("--out . --resume", "no comparison"),
        ("--ray auto", "HOST:PORT"),
    ],
)
def test_bad_input_is_refused_before_any_training(compare, flags, message):
    assert message in compare(*QUICK, *flags.split(), status=2)
    assert not Path("runs").exists()


def test_validation_may_not_use_the_scoring_seeds(compare):
    Path("c.yaml").write_text(CONFIG.replace("episodes: 2", "episodes: 2, seed: 1999999"))
    assert "validate on others" in compare(*QUICK, status=2)


@pytest.mark.parametrize(("count", "quantile"), [(2, 12.706), (3, 4.303), (5, 2.776), (31, 2.042)])
def test_intervals_agree_with_tables_of_students_t(count, quantile):
    values = [0.0] * (count - 1) + [float(count)]  # their mean and its standard error are both 1
    assert interval(values) == pytest.approx([1 - quantile, 1 + quantile], abs=1e-3)


def test_runs_that_miss_the_mark_count_as_late():
    assert median_reached([10, None, 30]) == 30
    assert median_reached([10, None]) is None


def test_curves_are_averaged_at_equal_steps():
    curves = [[(10, 1), (20, 3)], [(5, 0), (15, 10), (25, 20)]]
    points = mean_curve([[{"steps": steps, "return": value} for steps, value in each] for each in curves])
    assert [(point["steps"], point["return"]) for point in points] == [(10, 3), (20, 9)]
