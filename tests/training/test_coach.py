"""`ppo.coach`, on small envs whose best policy is known."""

import gymnasium as gym
import numpy as np
import pytest
from corridor import command

import maskteach
from maskteach.lesson.loading import edit_lesson
from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder
from maskteach.training.coach import notes
from maskteach.training.observers import Observer
from maskteach.training.trainer import Trainer

SETTINGS = """\
envs: 8
reward: {scale: auto}
ppo: {n_steps: 25, batch_size: 100, n_epochs: 4, learning_rate: 1e-2, gamma: 0.8, coach: true}
validation: {every: 1000, episodes: 4}
"""
JOINTS = """\
signals: {first: 'obs[0]', second: 'obs[1]'}
actions: [first, second]
joints: {first: {limits: [-90, 90], targets: [-90, 90]}, second: {limits: [-90, 90], targets: [-90, 90]}}
"""


class Reach(gym.Env):
    """Two joints go to their targets at once, and pay for being near 10 degrees."""

    observation_space, action_space = gym.spaces.Box(-90, 90, (2,)), gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        off = np.abs(90 * action - 10)
        return 90 * action, 1 - off.sum() / 40, False, False, {"success": bool(off.max() < 20)}


class Stroll(gym.Env):
    """Pays 1 for being there, and little for moving."""

    observation_space, action_space, dt = gym.spaces.Box(0, 1, (1,)), gym.spaces.Box(-1, 1, (1,)), 0.5
    metadata = {"contacts": ["down"]}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 1.0, False, False, {"down": True, "distance": 0.0}


class Dive(Stroll):
    """Falls after two seconds, whatever it does."""

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return super().reset(seed=seed)[0], {"down": True}

    def step(self, action):
        obs, reward, _, _, info = super().step(action)
        self.steps += 1
        return obs, reward, self.steps == 4, False, info | {"fell": self.steps == 4}


class Seized(Dive):
    """Has two joints that do not move, and falls after four steps."""

    observation_space, action_space = Reach.observation_space, Reach.action_space

    def __init__(self, dt):
        self.dt = dt

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), super().reset(seed=seed)[1]

    def step(self, action):
        return np.zeros(2, np.float32), *super().step(action)[1:]


gym.register("Thrown-v0", Seized, max_episode_steps=10, kwargs={"dt": 0.1})
gym.register("Stuck-v0", Seized, max_episode_steps=10, kwargs={"dt": 1.0})
gym.register("Dive-v0", Dive, max_episode_steps=10)
gym.register("Reach-v0", Reach, max_episode_steps=10)
gym.register("Stroll-v0", Stroll, max_episode_steps=10)


def trained(folder, lesson, env="Reach-v0", steps=4000, observers=()):
    (folder / "lesson.yaml").write_text(f"format: 2\n{lesson}")
    (folder / "config.yaml").write_text(
        f"format: 1\nenv: {env}\nlesson: lesson.yaml\nsteps: {steps}\n{SETTINGS}"
    )
    with Trainer(load_config(folder / "config.yaml"), folder / "run") as trainer:
        trainer.run(observers=observers)
    return RunFolder.open(folder / "run")


def test_a_range_that_fights_the_task_gives_way_unless_it_is_strict_and_the_run_replays(tmp_path, capsys):
    ranges = "{first: [-60, -50], second: {range: [-60, -50], advice: strict}}"
    run = trained(
        tmp_path, f"{JOINTS}advice: loose\nphases: {{only: {{angles: {ranges}, final: true}}}}", steps=8000
    )
    angles = run.snapshot("last").lesson.phases["only"].angles
    assert angles["first"].range[1] > -30 and angles["second"].range == (-60, -50)
    assert "phases.only.angles.first fights the task" in notes(run.metrics())[0]
    assert maskteach.load_lesson(tmp_path / "lesson.yaml").phases["only"].angles["first"].range == (-60, -50)
    printed = command(capsys, "train", "--replay", run.path, "--out", tmp_path / "again")
    assert "the weights are the same" in printed.out and "gives way" in printed.err


def test_a_body_that_is_thrown_down_strays_for_free_and_then_loses_its_farthest_range(tmp_path, capsys):
    class Weights(Observer):
        def on_step(self, trainer):
            seen.append(trainer.learner.monitor.advice_weight)

    phases = "phases: {only: {angles: {first: [-10, 10], second: [70, 85]}, final: true}}"
    seen = []
    run = trained(tmp_path, JOINTS + phases, "Thrown-v0", 13_000, [Weights()])
    assert [note for note in notes(run.metrics()) if "dives" not in note] == [
        "step 1,600: the body falls at once, so straying from advice costs nothing until it stays up",
        "step 2,400: phases.only.angles.second throws the body down, and is dropped",
    ]
    assert seen[len(seen) // 2] == 0 < min(seen[len(seen) // 10], seen[-1])
    assert list(run.snapshot("last").lesson.phases["only"].angles) == ["first"]
    printed = command(capsys, "train", "--replay", run.path, "--out", tmp_path / "again")
    assert "the weights are the same" in printed.out


def test_a_run_that_gains_little_loosens_its_angles_and_begins_its_schedules_anew(tmp_path):
    phases = "phases: {only: {angles: {first: [-10, 10], second: {range: [-10, 10], advice: strict}}, final: true}}"
    run = trained(tmp_path, JOINTS + phases, "Stuck-v0", 17_000)
    assert [note for note in notes(run.metrics()) if "range" in note] == [
        "step 10,200: it has gained little, so a range may be wrong: the angles become loose advice"
    ]
    last = run.snapshot("last")
    assert [each.advice for each in last.lesson.phases["only"].angles.values()] == ["loose", "strict"]
    assert last.metadata.coaching["began"] == 10_200


def test_an_edit_by_a_person_brings_the_cost_of_straying_back_and_stays(tmp_path):
    class Person(Observer):
        def on_step(self, trainer):
            seen.append(trainer.learner.monitor.advice_weight)
            if not seen[-1]:
                trainer.set_lesson(
                    edit_lesson(trainer.lesson, ("phases", "only", "angles", "second"), [60, 80])
                )

    seen = []
    phases = "phases: {only: {angles: {second: [70, 85]}, final: true}}"
    run = trained(tmp_path, JOINTS + phases, "Thrown-v0", 13_000, [Person()])
    assert 0 < seen.count(0) < 80 < len(seen) / 10  # three rollouts
    assert run.snapshot("last").lesson.phases["only"].angles["second"].range == (60, 80)


def test_strict_ranges_stay_though_the_body_is_thrown_down(tmp_path):
    phases = "advice: strict\nphases: {only: {angles: {second: [70, 85]}, final: true}}"
    run = trained(tmp_path, JOINTS + phases, "Thrown-v0")
    assert all("dives" in note for note in notes(run.metrics())) and len(run.record.lessons) == 1


def test_a_lesson_that_succeeds_is_left_alone_at_first_and_then_only_improved(tmp_path):
    run = trained(tmp_path, "actions: [first, second]\nreflexes: {first: 0.3, second: 0.3}", steps=6000)
    scores = [row["validation"] for row in run.validations()]
    assert "starts gently" in notes(run.metrics())[0] and all(each["successes"] == 4 for each in scores)
    assert scores[0]["mean_return"] == min(each["mean_return"] for each in scores) < scores[-1]["mean_return"]
    assert 0 < run.snapshot("last").metadata.coaching["pace"] < 1


def test_a_body_on_the_spot_is_paid_less_for_a_while(tmp_path):
    run = trained(tmp_path, "actions: [push]", "Stroll-v0", steps=1000 * 2)
    assert "step 200: it stays on the spot" in notes(run.metrics())[0]
    assert run.snapshot("last").metadata.coaching["first_rent"] == pytest.approx(0.9)
    assert {row["return"] for row in run.metrics() if "return" in row} == {10}


def test_a_body_that_keeps_diving_is_paid_more_for_staying_up(tmp_path):
    run = trained(tmp_path, "actions: [push]", "Dive-v0", steps=2000)
    assert "step 400: it dives" in notes(run.metrics())[0]
    assert run.snapshot("last").metadata.coaching["first_rent"] == -1


@pytest.mark.parametrize(("goal", "costs"), [("false", [3, 1]), ("{range: false, advice: loose}", [1, 1])])
def test_goals_cost_more_at_first_unless_the_lesson_says_how_strict_they_are(tmp_path, goal, costs):
    class Weights(Observer):
        def on_step(self, trainer):
            seen.append(trainer.learner.monitor.strictness)

    lesson = f"signals: {{down: 'info[\"down\"]'}}\nactions: [push]\nphases: {{up: {{goals: {{down: {goal}}}, final: true}}}}"
    seen = []
    trained(tmp_path, lesson, "Dive-v0", 2000, [Weights()])
    assert [seen[len(seen) // 5], seen[-1]] == costs


def test_a_move_that_never_gets_to_where_its_path_waits_explores_more_widely(tmp_path):
    phases = """
  reach: {lasts: 1, toward: {place: 1}, next: {hold: {must: place > 0.5}}}
  hold: {lasts: 1, toward: {place: 1}, final: true}"""
    run = trained(
        tmp_path, f"signals: {{place: 'obs[0]'}}\nactions: [push]\nphases:{phases}", "Stroll-v0", 2000
    )
    assert notes(run.metrics()) == [
        "step 200: it does not get to where its path waits, so it explores twice as widely"
    ]
    first, second = [-row["train/entropy_loss"] for row in run.metrics() if "train/entropy_loss" in row][:2]
    assert second > first + 0.1
