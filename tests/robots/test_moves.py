"""A robot's turns, falls and starts under a move, and what `check` and `init` say of one."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from PIL import Image
from run_kit import command
from stable_baselines3.common.vec_env import DummyVecEnv

import maskteach
from maskteach.lesson.loading import edit_lesson, load_lesson, save_lesson
from maskteach.robots.env import Robot
from maskteach.rollout.drawing import GHOST
from maskteach.runs.config import load_config
from maskteach.runs.starter import starter

REST = np.zeros(12)


def mover(**more):
    return gym.make("maskteach/Robot-v0", **{"whole_range": True, "ends_at": "touch"} | more)


@pytest.mark.parametrize(("axis", "key"), list(enumerate(["rolled", "pitched", "turned"])))
def test_turns_add_up_about_the_trunks_own_axes_and_never_wrap(axis, key):
    robot = Robot(ends_at="touch")
    robot.reset(seed=0)
    robot.data.qpos[2], robot.data.qvel[3 + axis] = 9, -12
    steps = [robot.step(REST) for _ in range(40)]
    by_gyroscope = np.degrees(sum(step[0][3 + axis] for step in steps) * 0.02)
    assert steps[-1][4][key] == pytest.approx(by_gyroscope, rel=0.03) and by_gyroscope < -400
    assert not any(step[2] for step in steps)
    assert robot.reset(seed=0)[1][key] == 0


@pytest.mark.parametrize(("ends_at", "is_ended"), [("touch", True), ("never", False)])
def test_in_a_move_a_fall_is_a_touch_of_the_trunk(ends_at, is_ended):
    robot = Robot(ends_at=ends_at, start={"tilt": 180})
    assert robot.reset(seed=0)[1]["tilt"] == pytest.approx(180)
    *_, terminated, _, info = [robot.step(REST) for _ in range(10)][-1]
    assert (info["fell"], terminated) == (True, is_ended)
    robot = Robot(ends_at=ends_at, whole_range=True)
    robot.reset(seed=0)
    assert not any(robot.step(np.tile([0, 0.3, -0.5], 4))[4]["fell"] for _ in range(30))


def test_the_whole_range_reaches_each_stop_and_advice_finds_its_command():
    robot = Robot(whole_range=True)
    robot.reset(seed=0)
    model, data = robot.model, robot.data
    for end, command_ in enumerate((-1, 1)):
        robot.step(REST + command_)
        assert data.ctrl == pytest.approx(model.jnt_range[model.actuator_trnid[:, 0], end], abs=1e-5)
    lesson = edit_lesson(
        load_lesson("pup-jump"), ("phases", "crouch", "angles"), {"swinging_thigh": [105, 115]}
    )
    env = maskteach.teach(mover(), lesson, continuous=True)
    env.reset(seed=0)
    assert env.action_bounds()[:, 1].mean() == pytest.approx(0.75)


@pytest.mark.parametrize("is_vec", [False, True])
def test_training_starts_some_episodes_in_the_air_and_scoring_none(is_vec):
    def starts(training):
        made = DummyVecEnv([mover]) if is_vec else mover()
        env, found = maskteach.teach(made, "pup-flip", training=training, continuous=True), []
        env.seed(0) if is_vec else env.reset(seed=0)
        env.reset()
        for _ in range(25):
            while is_vec and not env.step(np.ones((1, 12)))[2]:
                pass
            env.reset() if not is_vec else None
            teacher = env.teachers[0] if is_vec else env.teacher
            found.append((teacher.phase, teacher.path()[1][0]))
        return found

    later = [(phase, trail) for phase, trail in starts(True) if phase != "crouch"]
    assert 4 <= len(later) <= 18 and "tuck" in dict(later)
    assert all(abs(trail.value - trail.wanted) < 20 for _, trail in later)
    assert is_vec or {phase for phase, _ in starts(False)} == {"crouch"}


def test_beside_a_gait_practice_ends_soon_after_its_move_and_other_episodes_go_on():
    phases = {
        "walk": {"next": {"dip": {"must": "seconds >= 9"}}},
        "dip": {"lasts": 0.1, "toward": {"height": 0.2}},
        "rise": {"lasts": 0.1, "toward": {"height": 0.2}, "next": {"walk": {"must": "seconds >= 0.1"}}},
    }
    env = maskteach.teach(
        mover(seconds=1), load_lesson("pup-flip").to_data() | {"phases": phases}, continuous=True
    )
    lengths = {}
    env.reset(seed=0)
    for _ in range(20):
        env.reset()
        first, steps, is_over = env.teacher.phase, 0, False
        while not is_over:
            steps, is_over = steps + 1, any(env.step(REST)[2:4])
        lengths.setdefault(first, set()).add(steps)
    assert lengths["walk"] == {50} and lengths["rise"] <= set(range(21, 28))


def test_an_env_that_would_end_or_start_elsewhere_is_refused_and_a_run_gets_the_right_one():
    with pytest.raises(maskteach.LessonError, match="ends_at='touch'"):
        maskteach.teach(mover(ends_at="tilt"), "pup-flip")
    with pytest.raises(maskteach.LessonError, match=r"start=\{'tilt'"):
        maskteach.teach(mover(ends_at="never"), "pup-up")


def test_a_starter_trains_resumes_and_is_filmed_beside_its_ghost(tmp_path, capsys):
    assert command(capsys, "init", "pup", "--move", "--out", tmp_path)[0] == 0
    config, run, gif = tmp_path / "config.yaml", tmp_path / "run", tmp_path / "move.gif"
    small = config.read_text().replace("envs: 64", "envs: 16").replace("actors: 2", "actors: 1")
    config.write_text(small.replace("episodes: 20", "episodes: 1").replace("seconds: 5", "seconds: 1.5"))
    code, out, _ = command(capsys, "train", "--config", config, "--steps", 400, "--out", run)
    assert code == 0 and "moves clean" in out
    assert command(capsys, "train", "--config", config, "--steps", 800, "--out", run, "--resume")[0] == 0
    code, out, _ = command(capsys, "evaluate", run, "--episodes", 2, "--gif", gif)
    assert code == 0 and "0 of 2" in out and "the move fails in stand: height" in out
    assert GHOST in {colour for _, colour in Image.open(gif).convert("RGB").getcolors(9999)}


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        (("tuck", "toward", "height"), 1.2, "cannot be reached in the time"),
        (("leap", "toward", "height"), 35, "heights are in metres"),
        (("crouch", "toward", "height"), -0.1, "in the ground"),
        (("stand", "toward", "height"), 0.6, "cannot stay at 0.6 m"),
        (("tuck", "lasts"), 0.02, "cannot turn it by 180 degrees"),
        (("crouch", "lasts"), 6, "raise `seconds`"),
    ],
)
def test_check_names_a_path_that_physics_rules_out(tmp_path, capsys, key, value, words):
    save_lesson(edit_lesson(load_lesson("pup-flip"), ("phases", *key), value), tmp_path / "flip.yaml")
    code, _, err = command(capsys, "check", tmp_path / "flip.yaml", "--episodes", 1)
    assert code == 2 and words in err and f"phases.{key[0]}.toward" in err


@pytest.mark.parametrize(("name", "kind"), [("pup-flip", "move"), ("pup-stairs", "stairs")])
def test_the_shipped_lessons_have_the_starters_head_and_settings(tmp_path, name, kind):
    for file, text in starter("pup", kind=kind).files.items():
        (tmp_path / file).write_text(text)
    apart = {"name", "config", "phases", "lesson", "env_kwargs"}
    assert load_lesson(tmp_path / "lesson.yaml").model_dump(exclude=apart) == load_lesson(name).model_dump(
        exclude=apart
    )
    assert load_config(tmp_path / "config.yaml").model_dump(exclude=apart) == load_config(name).model_dump(
        exclude=apart
    )


def flip_columns():
    """A crouch, half a second of flight with one turn backwards, and a stand; at 100 frames a second."""
    robot, time = Robot(), np.arange(0, 1.3, 0.01)
    stance, flown = robot.design.model.key_qpos[0], np.clip(time - 0.4, 0, 0.5)
    height = stance[2] + 9.81 / 2 * flown * (0.5 - flown)
    columns = {"time": time, "z": height, "qw": np.cos(-2 * np.pi * flown), "qx": 0 * time}
    columns |= {"qy": np.sin(-2 * np.pi * flown), "qz": 0 * time}
    return columns | {
        name: angle + 0 * time for name, angle in zip(robot.design.servos, stance[7:], strict=True)
    }


def recorded(folder, capsys, columns, *flags, delimiter=",", start=""):
    rows = [list(columns), *(map("{:.6f}".format, row) for row in zip(*columns.values(), strict=True))]
    text = "\r\n".join(delimiter.join(row) for row in rows)
    folder.mkdir(exist_ok=True)
    (folder / "clip.csv").write_text(start + (text.replace(".", ",") if delimiter == ";" else text))
    return from_file(folder / "clip.csv", capsys, *flags)


def from_file(file, capsys, *flags):
    code, _, err = command(capsys, "init", "pup", "--recording", file, "--out", file.with_suffix(""), *flags)
    return err if code else (file.with_suffix("") / "lesson.yaml").read_text()


def test_a_recording_becomes_a_short_lesson_however_it_is_saved(tmp_path, capsys):
    columns = flip_columns()
    text, joints = recorded(tmp_path, capsys, columns), list(columns)[6:]
    phases = list(load_lesson(tmp_path / "clip" / "lesson.yaml").phases.values())
    assert len(text.splitlines()) < 30 and phases[-1].toward["pitched"] == pytest.approx(-360, abs=15)
    assert max(each.toward["height"] for each in phases) == pytest.approx(columns["z"].max(), abs=0.03)
    assert [each.goals["back_left_down"].flag for each in (phases[1], phases[-1])] == [False, True]
    assert command(capsys, "check", tmp_path / "clip" / "lesson.yaml", "--episodes", 1)[0] == 0
    spoken = {"Time (ms)": 1000 * columns["time"], "base_pos_z": columns["z"]}
    spoken |= {f"root_quat_{name[1]}": columns[name] for name in ("qx", "qy", "qz", "qw")}
    spoken |= {f"{name.upper()} (deg)": np.degrees(columns[name]) for name in reversed(joints)}
    assert recorded(tmp_path / "excel", capsys, spoken, delimiter=";", start="\ufeff") == text
    table = np.array(list(columns.values())).T
    place = np.column_stack([0 * table[:, :2], table[:, 1]])
    np.savez(
        tmp_path / "a.npz",
        fps=100,
        joint_names=joints,
        dof_pos=table[:, 6:],
        root_pos=place,
        root_rot=table[:, [3, 4, 5, 2]],
    )
    assert from_file(tmp_path / "a.npz", capsys) == text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda c: c | {name: np.degrees(c[name]) for name in list(c)[6:]},
            "look like degrees; give --degrees",
        ),
        (lambda c: c | {"z": 1000 * c["z"]}, "give it in metres"),
        (lambda c: c | {"time": 1000 * c["time"]}, "milliseconds"),
        (lambda c: c | {"time": 2 * c["time"]}, "times gravity; its rate may be about 9"),
        (lambda c: {name: each for name, each in c.items() if name != "time"}, "give --rate"),
        (
            lambda c: {name.replace("left_calf", "left_cafl"): each for name, each in c.items()},
            "joint front_left_calf",
        ),
    ],
)
def test_a_wrong_unit_rate_or_joint_is_named_and_nothing_is_written(tmp_path, capsys, change, words):
    assert words in recorded(tmp_path, capsys, change(flip_columns()))
    assert not (tmp_path / "clip").exists()


def ground_by_ray(robot, x, y):
    start, groups = np.array([x, y, 9.0]), np.ones(6, np.uint8)
    return 9 - mujoco.mj_ray(
        robot.model, robot.data, start, np.array([0, 0, -1.0]), groups, 1, -1, np.zeros(1, np.int32)
    )


@pytest.mark.parametrize(
    "task", [{"stairs": 0.05}, {"stairs": -0.05}, {"slope": 12}, {"slope": -12}, {"rough": 0.2}]
)
def test_the_ground_that_it_reads_is_the_ground_that_it_stands_on(task):
    robot = Robot(sees_ground=True)
    robot.reset_task(task)
    robot.reset(seed=0)
    tread = robot.design.course.tread
    for x in np.array([0.3, 4.5, 11.2, 15.5]) * tread:
        robot.data.qpos[:7] = x, 0, 3, 1, 0, 0, 0
        robot.data.qvel[:] = 0
        obs, *_, info = robot.step(REST)
        level, ahead = robot.data.qpos[2] - info["height"], robot.data.qpos[0] + 2.3 * tread
        assert level + info["ground"][0, -1] == pytest.approx(
            ground_by_ray(robot, ahead, 0.45 * tread), abs=0.006
        )
        assert obs[50:72] == pytest.approx(info["ground"].ravel())
        robot.data.qpos[2], robot.data.qvel[:] = level + 0.26, 0
        info = [robot.step(REST) for _ in range(20)][-1][4]
        assert 0.12 < info["height"] < 0.25


def test_a_course_is_crossed_at_its_far_foot_and_a_batch_steps_it_alike():
    robots = [Robot(), Robot(), Robot()]
    for robot, task in zip(robots, [{"stairs": -0.06}, {"stairs": -0.06}, {}], strict=True):
        robot.reset_task(task)
        robot.reset(seed=0)
    step, actions = Robot.batch_stepper(robots[1:]), np.random.default_rng(0).uniform(-1, 1, (20, 12))
    for action in actions:
        assert (robots[0].step(action)[0] == step(np.arange(2), np.array([action] * 2))[0][0]).all()
    robots[0].data.qpos[:7] = 11 * robots[0].design.course.tread, 0, 0.2, 1, 0, 0, 0
    *_, truncated, info = robots[0].step(REST)
    assert truncated and info["is_success"]
