import pytest
from corridor import command, make_run, result, untrained, walker_agent, write_suite
from PIL import Image

from maskteach.errors import RunError
from maskteach.evaluation.episodes import check_suite
from maskteach.evaluation.scores import evaluate_suite
from maskteach.evaluation.suite import load_suite


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("corridor"), "tasks: [{goal: 6}]")


@pytest.fixture
def walls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    more = "seeds: {first: 10, count: 4}\nendings: obstacle"
    return write_suite(tmp_path, "walls", "{goal: [2, -4], wall: [never, odd]}", more)


def test_each_setting_is_scored_on_each_seed(run, walls, capsys):
    scores = result(capsys, "evaluate", run, "--suite", walls)
    rows = [
        [each[key] for key in ("task", "returns", "success_rate", "falls", "endings")]
        for each in scores["settings"]
    ]
    assert rows == [
        [{"goal": 2, "wall": "never"}, [2, 2, 2, 2], 1, 0, {"obstacle": {}}],
        [{"goal": 2, "wall": "odd"}, [2, -5, 2, -5], 0.5, 2, {"obstacle": {"wall": 2}}],
        [{"goal": -4, "wall": "never"}, [4, 4, 4, 4], 1, 0, {"obstacle": {}}],
        [{"goal": -4, "wall": "odd"}, [4, -5, 4, -5], 0.5, 2, {"obstacle": {"wall": 2}}],
    ]
    assert [scores[key] for key in ("episodes", "mean_return", "success_rate", "falls")] == [16, 1, 0.75, 4]
    assert scores["worst"] == {"task": {"goal": 2, "wall": "odd"}, "seed": 11, "return": -5}
    with Image.open("walls-worst.gif") as gif, Image.open("walls.png") as plot:
        assert gif.n_frames == 2  # only an episode with a wall ends after one step
        assert plot.format == "PNG"
    assert result(capsys, "evaluate", run, "--suite", walls, "--num-workers", 2) == scores


def test_the_table_follows_the_seed_flags(run, walls, capsys):
    flags = ["--seed", 21, "--episodes", 1, "--no-gif", "--plot", "plots/walls.svg"]
    lines = command(capsys, "evaluate", run, "--suite", walls, *flags).out.splitlines()
    assert [" ".join(line.split()) for line in lines[:6]] == [
        "setting success return std falls obstacle",
        "goal=2 wall=never 100% 2.0 0.0 0 -",
        "goal=2 wall=odd 0% -5.0 0.0 1 wall 1",
        "goal=-4 wall=never 100% 4.0 0.0 0 -",
        "goal=-4 wall=odd 0% -5.0 0.0 1 wall 1",
        "all 50% -1.0 4.1 2 wall 2",
    ]
    assert "goal=-4 wall=odd" in (walls.parent / "plots/walls.svg").read_text()
    assert not list(walls.parent.glob("*.gif"))


def test_a_suite_can_name_the_return_that_is_a_success(tmp_path):
    agent = untrained(env_kwargs={"judges": False})
    named = write_suite(tmp_path, "named", "{goal: [2, 3, 4]}", "seeds: 0\nsuccess_return: 3")
    scores = evaluate_suite(agent, load_suite(named))
    assert [each["success_rate"] for each in scores["settings"]] == [0, 1, 1]
    with pytest.raises(RunError, match="success_return"):
        evaluate_suite(agent, load_suite(write_suite(tmp_path, "silent")))


def test_a_suite_without_settings_plays_the_runs_own_tasks(tmp_path):
    suite = load_suite(write_suite(tmp_path, "own"))
    assert evaluate_suite(untrained(tasks=[{"goal": 7}]), suite)["returns"] == [7, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 2\nnew: 1", "bad.yaml:1: format: format 2 is newer"),
        ("name: a\nseed: 1", "bad.yaml:2: seed: unknown key; did you mean 'seeds'?"),
        ("name: a", "seeds: this key is missing"),
        ("name: a\nseeds: []", "bad.yaml:2: seeds: give at least one seed"),
        ("name: a\nseeds: [1, 1]", "listed twice"),
        ("name: a\nseeds: [-1]", "bad.yaml:2: seeds.0"),
        ("name: a\nseeds: {first: 0, count: 1e9}", "bad.yaml:2: seeds.count"),
        ("name: a\nseeds: 1\nsettings:\n  goal: []", "bad.yaml:4: settings.goal: give at least one value"),
        (f"name: a\nseeds: 1\nsettings: { {key: list(range(9)) for key in 'abcd'} }", "6,561 settings"),
        ("name: a\nseeds: 1\nsettings: {gaol: 1}", "bad.yaml:3: settings: the env refuses the task"),
        ("name: a\nseeds: 1\nendings: obstacles", "did you mean 'obstacle'?"),
    ],
)
def test_a_bad_suite_is_refused_with_its_line(run, tmp_path, capsys, text, message):
    (file := tmp_path / "bad.yaml").write_text(text)
    assert message in command(capsys, "evaluate", run, "--suite", file, status=2).err


def test_the_shipped_suites_fit_the_walker_and_share_no_seed():
    suites = [load_suite(name) for name in ("flat", "rough", "slippery", "pushed", "hardcore")]
    agent = walker_agent()
    for suite in suites:
        check_suite(agent, suite)
    seeds = [seed for suite in suites for seed in suite.seeds]
    assert len(set(seeds)) == len(seeds)


def test_a_walker_without_motors_falls(tmp_path):
    suite = load_suite(write_suite(tmp_path, "limp", "{motor_strength: 0}"))
    scores = evaluate_suite(walker_agent(), suite)
    assert (scores["falls"], scores["success_rate"]) == (2, 0)
