"""What `init` reads of Gymnasium's MuJoCo bodies, and what is said of a lesson that fails on one."""

import json
from collections import Counter
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from lesson_kit import started
from run_kit import command
from stable_baselines3.common.vec_env import SubprocVecEnv

from maskteach import LessonError, load_lesson, teach
from maskteach.bodies.footfalls import footfall_figures, gait_findings
from maskteach.envs import Body
from maskteach.lesson.loading import lesson_from_text, lesson_text, save_lesson
from maskteach.runs.config import load_config
from maskteach.runs.defaults import config_for_lesson
from maskteach.runs.starter import starter

made = cache(starter)


def head(env):
    return lesson_from_text(made(env).files["lesson.yaml"]).to_data()


@pytest.mark.parametrize(
    ("name", "env"),
    [
        *(("walker2d-walk", "Walker2d-v5"), ("walker2d-run", "Walker2d-v5"), ("hopper-hop", "Hopper-v5")),
        *(("cheetah-bound", "HalfCheetah-v5"), ("ant-walk", "Ant-v5"), ("humanoid-walk", "Humanoid-v5")),
        ("pup-trot", "pup"),
    ],
)
def test_a_gallery_lesson_is_the_starter_with_a_few_lines_of_phases(name, env, tmp_path):
    lesson, own = load_lesson(name), dict.fromkeys(("name", "config", "phases", "rules"))
    assert lesson.to_data() | own == head(env) | own
    assert len(lesson_text(lesson).partition("\nphases:")[2].splitlines()) <= 15
    (tmp_path / "config.yaml").write_text(made(env).files["config.yaml"])
    apart = {"lesson", "env_kwargs"} if env == "pup" else {"lesson"}
    assert load_config(name).model_dump(exclude=apart) == load_config(tmp_path / "config.yaml").model_dump(
        exclude=apart
    )


def test_each_of_humanoids_signals_is_its_own_joints_angle():
    env = teach(Body(gym.make("Humanoid-v5")), head("Humanoid-v5"))
    env.reset(seed=0)
    for _ in range(8):
        env.step(np.random.default_rng(0).integers(21, size=17))
    for action in env.teacher.lesson.actions:
        assert env.teacher.value(action.name) == pytest.approx(
            np.degrees(env.unwrapped.data.joint(action.name).qpos[0])
        )
    assert head("Humanoid-v5")["roles"] == {"swinging": "right", "planted": "left"}


def test_a_slider_gets_its_place_in_metres_and_no_angles():
    assert (head("InvertedPendulum-v5")["signals"]["slider"], "joints" in head("InvertedPendulum-v5")) == (
        "obs[0]",
        False,
    )
    assert any("slider is a slide's motor" in note for note in made("InvertedPendulum-v5").notes)


def test_a_role_means_the_same_pose_on_each_of_the_ants_legs():
    phases = {"hold": {"angles": {"swinging_ankle": [55, 65], "planted_ankle": [35, 45]}}}
    env = teach(Body(gym.make("Ant-v5")), head("Ant-v5") | {"phases": phases}, continuous=True)
    env.reset(seed=0)
    for _ in range(40):
        info = env.step(np.zeros(8))[4]
    sides = env.teacher.lesson.sides
    assert all(
        abs(info[f"{down}_ankle"]) > abs(info[f"{up}_ankle"]) + 5 for down in sides[0] for up in sides[1]
    )
    assert [info[f"{side}_down"] for side in sides[0]] == [True, True]


def test_a_decision_pays_what_the_envs_steps_paid():
    env = Body(counted := gym.wrappers.RecordEpisodeStatistics(gym.make("Hopper-v5")))
    env.reset(seed=0)
    steps = [env.step(np.zeros(3)) for _ in range(3)]
    assert sum(step[1] for step in steps) == pytest.approx(counted.episode_returns)
    assert sum(step[4]["physics_steps"] for step in steps) == counted.episode_lengths == 12


def test_a_bodys_lesson_without_the_wrapper_says_so():
    with pytest.raises(LessonError, match="needs the wrapper Body"):
        teach(gym.make("Hopper-v5"), "hopper-hop").reset()


def test_a_released_lesson_for_a_body_keeps_its_torques():
    assert (
        config_for_lesson(load_lesson({"format": 2, "env": "Hopper-v5", "actions": list("abc")})).wrappers
        == ()
    )


TIMED = {
    "format": 2,
    "actions": ["a"],
    "phases": {"first": {"next": {"second": {"must": "seconds >= 0.1"}}}, "second": {}},
}


def test_seconds_go_by_the_envs_clock_also_in_a_worker():
    env, phases = teach(SubprocVecEnv([lambda: gym.make("CartPole-v1")], "fork"), TIMED), []
    env.reset()
    for step in range(6):
        env.step(np.array([step % 2]))
        phases.append(env.teachers[0].phase)
    env.close()
    assert phases == ["first"] * 4 + ["second"] * 2
    with pytest.raises(LessonError, match="needs the length of a step"):
        started(json.dumps(TIMED), [2])


@pytest.mark.parametrize(
    ("goal", "value", "cost"), [("true", 0, 0.2), ("true", 3, 0), ("No", 1, 0.2), ("false", 0, 0)]
)
def test_a_goal_may_be_true_or_false(goal, value, cost):
    teacher = started(
        f"format: 2\nsignals: {{down: 'obs[0]'}}\nactions: [a]\nrules: [{{goals: {{down: {goal}}}}}]", [2]
    )
    teacher.step([0], [value, 0], {})
    assert teacher.cost == cost


def test_preview_and_training_say_why_a_lesson_fails(tmp_path, capsys):
    phases = {
        "fold": {
            "angles": {"swinging_thigh": [-100, -80], "planted_thigh": [-100, -80]},
            "goals": {"height": [3, 4]},
            "next": {"rise": {"must": "height > 2"}},
        },
        "rise": {"final": True},
    }
    save_lesson(
        load_lesson(load_lesson("walker2d-walk").to_data() | {"phases": phases}),
        file := tmp_path / "bad.yaml",
    )
    out = command(capsys, "preview", file, "--no-gif")[1]
    for words in (
        "5 fell in fold",
        "travelled:",
        "on the ground: right_down",
        "the lesson does harm",
        "the phase rise is never reached",
        "phases.fold.next.rise never fires",
        "goals.height is never met",
    ):
        assert words in out
    err = command(capsys, "train", "--lesson", file, "--steps", 200, "--out", tmp_path / "run")[2]
    assert "so far, the body falls in 5 of 5 episode(s), most often in the phase fold" in err


@pytest.mark.parametrize(
    ("counts", "distance", "words"),
    [
        ((90, 5, 5, 0), 0.2, "stands on the spot"),
        ((50, 0, 0, 50), 0.2, "hops on the spot"),
        ((0, 60, 0, 40), 9, "does not carry"),
    ],
)
def test_a_gait_that_goes_nowhere_is_called_that(counts, distance, words):
    ways = (True, True), (True, False), (False, True), (False, False)
    figures = footfall_figures(["a", "b"], Counter(dict(zip(ways, counts, strict=True))))
    assert words in gait_findings(figures, distance, 8)[0]
