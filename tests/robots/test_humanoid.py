"""A robot with arms: held joints, the table of servos, wear, and rehearsing in its own file."""

import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from run_kit import command

import maskteach
from maskteach import LessonError
from maskteach.robots import ROBOT_ID
from maskteach.robots.sources import robot_file
from maskteach.ui.cli import main

SWING = "phases: {swing: {angles: {swinging_shoulder_pitch: [-40, -30]}, final: true}}\n"
SHORT = ("--steps", 64, "--actors", 1)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tot")
    with pytest.raises(SystemExit, match="0"):
        main(["init", "tot", "--out", str(folder)])
    config = (folder / "config.yaml").read_text().replace("  servos:", "  seconds: 0.3\n  servos:")
    config = config.replace("envs: 64", "envs: 4").replace("episodes: 20", "episodes: 2").replace("384", "48")
    (folder / "config.yaml").write_text(config)
    return folder


@pytest.fixture
def folder(started, tmp_path, monkeypatch):
    shutil.copytree(started, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def with_phases(folder, phases):
    text = (folder / "lesson.yaml").read_text()
    (folder / "lesson.yaml").write_text(text[: text.index("phases:")] + phases)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_arms_hold_their_stance_and_the_policy_neither_sees_nor_drives_them():
    env = gym.make(ROBOT_ID, robot="tot")
    assert (env.action_space.shape, env.observation_space.shape) == ((12,), (48,))
    env.reset(seed=0)
    infos = [env.step(np.zeros(12))[4] for _ in range(15)]
    assert max(abs(info["left_elbow"]) for info in infos) < 15
    assert len(env.metadata["servos"]["held"]["joints"]) == 7


def test_a_phase_that_names_a_held_joint_drives_it_in_a_run_its_export_and_its_own_file(folder, capsys):
    with_phases(folder, SWING)
    lesson = maskteach.load_lesson("lesson.yaml")
    assert lesson.released == ["left_shoulder_pitch", "right_shoulder_pitch"]
    assert maskteach.load_lesson(lesson.to_data()) == lesson
    assert not command(capsys, "check", "lesson.yaml", "--episodes", 1)[0]
    edit(folder / "config.yaml", "# onboard", "onboard")
    assert not command(capsys, "train", "--config", "config.yaml", "--out", "run", *SHORT)[0]
    assert not command(
        capsys, "train", "--config", "config.yaml", "--out", "run", "--resume", "--steps", 200
    )[0]
    assert not command(capsys, "export", "run", "--out", "agent")[0]
    assert (folder / "agent/agent.onnx").exists()
    agent = maskteach.load("agent")
    env = agent.make_env()
    obs, info = env.reset(seed=0)
    agent.reset()
    for _ in range(14):
        obs, *_, info = env.step(agent.act(obs, info))
    assert info["left_shoulder_pitch"] < -20 < -10 < info["right_shoulder_pitch"]

    own = folder / "weak.urdf"
    own.write_text(robot_file("tot").read_text().replace('effort="50"', 'effort="3"'))
    found = [
        json.loads(
            command(capsys, "rehearse", each, own, "--episodes", 2, "--json", "--order", "forward=0.2")[1]
        )
        for each in ("run", "agent")
    ]
    assert found[0]["time_step_ms"] == 2 and found[0]["mean_return"] == pytest.approx(
        found[1]["mean_return"], 1e-3
    )
    knee = found[0]["wear"]["joints"]["left_knee"]
    assert knee["max_torque"] == knee["peak_torque"] == 3 and knee["at_torque_limit"] > 0.3
    assert "knee is at its torque limit" in found[0]["wear"]["worst"] and found[0]["wear"]["is_too_hard"]
    status, _, err = command(capsys, "rehearse", "run", "pup")
    assert status and "another robot" in err
    out = command(capsys, "evaluate", "run", "--episodes", 1, "--no-gif")[1]
    assert "left_ankle_roll" in out and "the worst: " in out


def test_an_action_cannot_be_held_too():
    with pytest.raises(LessonError, match="'a' is in `actions` too"):
        maskteach.load_lesson({"format": 2, "actions": ["a"], "held": ["a"]})


def test_the_table_sets_a_part_or_one_joint():
    table = {"left_knee": {"kp": 90}, "Knee": {"kp": "70", "kv": 3, "max_torque": [-20, 45], "reach": 30}}
    model = gym.make(ROBOT_ID, robot="tot", servos=table).model
    left, right = (model.actuator(f"{side}_knee") for side in ("left", "right"))
    assert (left.gainprm[0], right.gainprm[0], -left.biasprm[2], *right.forcerange) == (90, 70, 3, -20, 45)
    assert np.ptp(left.ctrlrange) == pytest.approx(np.radians(60))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"kneee": {"kp": 1}}, "no joint 'kneee'"),
        ({"knee": {"kd": 1}}, "unknown column 'kd'"),
        ({"knee": {"kp": -1}}, "above 0"),
        ({"knee": {"reach": 120}}, "past its stop"),
        ({"elbow": {"kp": 1e6}}, "raise its armature"),
    ],
)
def test_a_wrong_table_is_refused(table, words):
    with pytest.raises(ValueError, match=words):
        gym.make(ROBOT_ID, robot="tot", servos=table)


def test_a_changed_reach_must_stand_in_the_lesson_too(folder, capsys):
    edit(folder / "config.yaml", "reach: 25}", "reach: 10}")
    status, _, err = command(capsys, "train", "--config", "config.yaml", "--out", "run", *SHORT)
    assert status and "write [-10.0, 10.0]" in err


def played(action, decisions, lifted=0):
    env = gym.make(ROBOT_ID, robot="tot")
    env.reset(seed=0)
    env.data.qpos[2] += lifted
    names = env.anatomy.names
    return [env.step(np.array([action.get(name, 0.0) for name in names]))[4] for _ in range(decisions)]


def test_limbs_stop_each_other_and_that_wears():
    crossed, still = played({"left_hip_roll": -1, "right_hip_roll": 1}, 15, lifted=2), played({}, 15)
    assert any(info["self_contact"] for info in crossed) and not any(info["self_contact"] for info in still)
    assert crossed[-1]["left_hip_roll"] - crossed[-1]["right_hip_roll"] > -20
    assert max(info["wear"] for info in still[5:]) < 0.05 < 0.3 < max(info["wear"] for info in crossed)


def test_a_fallen_robot_lies_on_the_ground():
    infos = played({"left_hip_pitch": -1, "right_hip_pitch": -1}, 100)
    assert not infos[3]["touch"] and infos[-1]["touch"] and infos[-1]["height"] > 0.02


def test_the_feet_bear_the_weight_and_a_margin_is_the_way_to_the_stop():
    info = played({}, 12)[-1]
    assert info["left_impact"] + info["right_impact"] == pytest.approx(1, abs=0.25)
    assert info["left_knee_margin"] == pytest.approx(info["left_knee"] + np.degrees(0.05), abs=0.01)
    assert info["left_knee_power"] == pytest.approx(
        info["left_knee_torque"] * np.radians(info["left_knee_speed"]), 0.3
    )


@pytest.mark.parametrize(
    "body",
    [
        'rules: [{when: "sum(obs[47:41:-1]) > 1", commands: {a: [0.5, 1]}}]',
        'signals: {a: "degrees(obs[6])", a_speed: "info[\'turn_speed\']"}\n'
        "joints: {a: {limits: [-40, 40], damping: 0.5}}\nrules: [{angles: {a: [-5, 5]}}]",
    ],
    ids=["a backward slice", "damping"],
)
def test_onboard_refuses_what_no_robot_senses(body, folder, capsys):
    (folder / "lesson.yaml").write_text(f"format: 2\nactions: [{', '.join('abcdefghijkl')}]\n{body}")
    edit(folder / "config.yaml", "# onboard", "onboard")
    edit(folder / "config.yaml", "show: [phase, steps]", "")
    status, _, err = command(capsys, "check", "lesson.yaml", "--config", "config.yaml")
    assert status and "with `onboard`" in err
