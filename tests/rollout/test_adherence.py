"""Asked and observed ranges, hints and the gait plot, on an arm that follows a script."""

import json
from typing import ClassVar

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure
from run_kit import command

import maskteach
from maskteach.lesson.fitting import find_hints
from maskteach.lesson.loading import lesson_from_text
from maskteach.rollout.adherence import Adherence, range_figures
from maskteach.teaching import RangeReading

ANGLES = [0, 10, 20, 30, 40, 40, 10, -10, -10, -10]
LESSON = """\
format: 2
signals:
  arm: obs[0]
actions: [arm]
joints: {arm: {limits: [-50, 50]}}
phases:
  up:
    angles: {arm: [5, 15]}   # too low
    next: {down: {must: steps >= 5}}
  down:
    angles: {arm: [-20, 0]}
    next: {up: {must: steps >= 5}}
"""


class Scripted(gym.Env):
    metadata: ClassVar = {"render_modes": [], "contacts": ["is_low"]}
    observation_space = gym.spaces.Box(-90, 90, (1,))
    action_space = gym.spaces.MultiDiscrete([21])

    def reset(self, *, seed=None, options=None):
        self.count = -1
        obs, *_, info = self.step(None)
        return obs, info

    def step(self, action):
        self.count += 1
        angle = ANGLES[self.count % 10]
        return (
            np.array([angle], np.float32),
            float(self.count and action[0]),
            self.count == 30,
            False,
            {"is_low": angle < 0},
        )


gym.register("AdherenceScripted-v0", Scripted)


@pytest.fixture
def trained(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arm.yaml").write_text(LESSON)
    (tmp_path / "c.yaml").write_text(
        "env: AdherenceScripted-v0\nlesson: arm.yaml\nsteps: 32\nenvs: 1\n"
        "ppo: {n_steps: 16, batch_size: 16}\nvalidation: {episodes: 1, tolerance: 999}\n"
    )
    return command(capsys, "train", "--config", "c.yaml", "--out", "run")[1]


def test_evaluate_gives_degrees_off_and_each_range(trained, capsys):
    result = json.loads(command(capsys, "evaluate", "run", "--json")[1])
    assert (result["degrees_off"], result["time_in_range"]) == ((5 + 5 + 15 + 25 + 40 + 10) / 10, 0.4)
    assert [(each["key"], each["asked"], each["observed"]) for each in result["ranges"]] == [
        (["phases", "up", "angles", "arm"], [5, 15], [0, 40]),
        (["phases", "down", "angles", "arm"], [-20, 0], [-10, 40]),
    ]
    lines = [line.split() for line in command(capsys, "evaluate", "run")[1].splitlines()]
    assert ["up.angles.arm", "5", "to", "15", "0", "to", "40", "20%", "10.0"] in lines


def test_only_a_range_that_is_left_gets_a_hint_and_is_fitted(trained, tmp_path, capsys):
    """On its way down the arm is outside too, but it is closing in."""
    assert "up.angles.arm: above [5, 15] 75% of the time; raise it to [10, 40]" in trained
    assert "down.angles" not in trained
    assert command(capsys, "evaluate", "run", "--fit", "new/fit.yaml")[0] == 0
    for path in ("run/fitted.yaml", "new/fit.yaml"):
        assert (tmp_path / path).read_text() == LESSON.replace("[5, 15]", "[10, 40]")
    assert maskteach.load("run").lesson.phases["up"].angles["arm"].range == (5, 15)


@pytest.mark.parametrize(("later", "fitted"), [([-10, 10, 35, 20], (15, 35)), ([-30, -25, -35], (-40, -20))])
def test_a_joint_that_lags_and_then_swings_through_gets_a_hint_onwards(later, fitted):
    up, down = (("phases", phase, "angles", "arm") for phase in ("up", "down"))
    episode = Adherence()
    for angle in (-25, -40, -40, -35):
        episode.add([RangeReading(up, "arm", angle, -20, 0, False)])
    for angle in later:
        episode.add([RangeReading(down, "arm", angle, -50, 50, False)])
    [hint] = find_hints(lesson_from_text(LESSON), range_figures([episode]))
    assert (hint.key, hint.fitted, hint.is_passed) == (up, fitted, later[2] > 0)


def test_compare_gives_degrees_off_and_each_range(trained, capsys):
    flags = "compare", "--config", "c.yaml", "--seeds", 1, "--episodes", 1
    taught, untaught = json.loads(command(capsys, *flags, "--json")[1])["variants"]
    assert (taught["degrees_off"], taught["ranges"][0]["observed"]) == (10, [0, 40])
    assert (untaught["degrees_off"], untaught["ranges"]) == (None, [])
    assert "up.angles.arm" in command(capsys, *flags, "--resume", "--out", "runs/compare-1")[1]


def test_the_plot_draws_a_cycle_with_its_phases_and_contacts(trained, tmp_path, capsys, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (figures.append(self), save(self, *a, **k)))
    assert command(capsys, "evaluate", "run", "--plot", "gait.png")[0] == 0
    joint, contacts = figures[0].axes
    assert [list(line.get_ydata()) for line in joint.lines if line.get_color() == "black"] == [ANGLES]
    assert [label.get_text() for label in joint.child_axes[0].get_xticklabels()] == ["up", "down"]
    assert [path.vertices[0, 0] for path in contacts.collections[0].get_paths()] == [6.5, 7.5, 8.5]
    assert (tmp_path / "gait.png").stat().st_size > 5000


@pytest.mark.parametrize("flag", ["--plot=gait.png", "--fit=fit.yaml"])
def test_without_ranges_there_is_nothing_to_plot_or_fit(trained, capsys, flag):
    command(capsys, "train", "--config", "c.yaml", "--lesson", "none", "--out", "bare")
    status, _, error = command(capsys, "evaluate", "bare", flag)
    assert (status, "no angles, goals or advised commands" in error) == (2, True)
