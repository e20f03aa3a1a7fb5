"""From a robot's file to a starter."""

import struct

import gymnasium as gym
import numpy as np
import pytest
from robot_kit import biped, hexapod, urdf
from run_kit import command

import maskteach
from maskteach import RunError
from maskteach.robots import ROBOT_ID
from maskteach.robots.preparing import prepared

DIAGONAL = [("front_left", "back_right"), ("front_right", "back_left")]
TRIPODS = [("front_left", "middle_right", "back_left"), ("front_right", "middle_left", "back_right")]


def tetrahedron():
    corners = np.array([(0.2, 0, 0), (-0.2, 0.1, 0), (-0.2, -0.1, 0), (0, 0, 0.1)])
    faces = [corners[list(face)].ravel() for face in ((0, 2, 1), (0, 1, 3), (1, 2, 3), (2, 0, 3))]
    return (
        bytes(80) + struct.pack("<I", 4) + b"".join(struct.pack("<12fH", 0, 0, 0, *face, 0) for face in faces)
    )


@pytest.mark.parametrize(
    ("name", "text", "sides"),
    [
        ("hobby.urdf", urdf(0.35, 1), DIAGONAL),
        ("heavy.urdf", urdf(1.7, 50), DIAGONAL),
        ("ant.xml", hexapod(), TRIPODS),
        ("two legs.XML", "\ufeff" + biped().replace("><", ">\r\n<"), [("left",), ("right",)]),
    ],
    ids=["1 kg", "50 kg", "six legs", "two legs"],
)
def test_init_gives_a_robot_roles_a_mirror_and_a_stance_that_it_holds(name, text, sides, tmp_path, capsys):
    (tmp_path / name).write_text(text, encoding="utf-8")
    status, out, _ = command(capsys, "init", tmp_path / name, "--out", tmp_path)
    assert not status and "position servos" in out and "it has fallen once" in out
    lesson = maskteach.load_lesson(tmp_path / "lesson.yaml")
    assert (lesson.sides, list(lesson.orders)) == (sides, ["forward", "sideways", "turn"])
    assert {"sideways", "turn"} <= set(lesson.mirror.flip)
    env = gym.make(ROBOT_ID, robot=tmp_path / "prepared.xml")
    start = env.reset(seed=0)[1]["height"]
    for _ in range(25):
        _, _, fell, _, info = env.step(np.zeros(env.action_space.shape))
    assert not fell and info["height"] > 0.75 * start
    assert all(info[f"{side}_down"] for each in sides for side in each)


def test_gains_follow_from_mass_and_size(tmp_path):
    gains = []
    for size, mass in ((0.5, 1), (1.5, 40)):
        (file := tmp_path / f"{mass}.urdf").write_text(urdf(size, mass))
        gains.append(gym.make(ROBOT_ID, robot=file).metadata["servos"]["kp"][0])
    assert gains[1] / gains[0] == pytest.approx(120, rel=0.02)


def test_a_files_own_servos_and_stance_stay_but_not_a_keyframe_that_is_no_stance(tmp_path):
    parts = [f"{hand}_{part}" for hand in ("left", "right") for part in ("roll", "hip", "knee", "ankle")]
    servos = "".join(f'<position joint="{each}" kp="77" kv="3"/>' for each in parts)
    keys = '<key name="kick" qpos="0 -1.5 0 0 0 0 0 0"/><key name="ready" qpos="0 -.4 .8 -.4 0 -.4 .8 -.4"/>'
    (file := tmp_path / "robot.xml").write_text(
        biped(f"<actuator>{servos}</actuator><keyframe>{keys}</keyframe>")
    )
    found = gym.make(ROBOT_ID, robot=file).metadata["servos"]
    assert (found["joints"], set(found["kp"]), set(found["kv"])) == (parts, {77}, {3})
    assert found["stance"][:4] == pytest.approx([0, -0.4, 0.8, -0.4], abs=0.01)


def test_a_packaged_mesh_is_found_in_its_package_and_is_then_needed_no_more(tmp_path):
    for folder in ("urdf", "meshes"):
        (tmp_path / "dog" / folder).mkdir(parents=True)
    (file := tmp_path / "dog/urdf/dog.urdf").write_text(
        urdf(shape='<mesh filename="package://dog/meshes/a.stl"/>')
    )
    (mesh := tmp_path / "dog/meshes/a.stl").write_bytes(tetrahedron())
    text = prepared(str(file)).text
    mesh.unlink()
    assert gym.make(ROBOT_ID, robot=text).unwrapped.model.nmesh == 1
    with pytest.raises(
        RunError, match=r"the mesh package://dog/meshes/a\.stl is missing: package:// needs ROS"
    ):
        prepared(str(file))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (biped('<asset><mesh file="parts/hip.stl"/></asset>'), "the mesh parts/hip.stl is missing"),
        (biped('<include file="other.xml"/>'), "other.xml that it includes is missing"),
        (biped('<extension><plugin plugin="mujoco.pid"/></extension>'), "may run no code"),
        (urdf(effort=0.5), "cannot stand: .* its motors are too weak for its 10 kg"),
        (
            urdf().replace(
                '<origin xyz="0 0 0.0"/><mass value="6.0"/>', '<origin xyz="1 0 0"/><mass value="6"/>'
            ),
            "topples",
        ),
        (biped().replace("-0.2", "0.2"), "no limb reaches down"),
        ('<mujoco><worldbody><body><geom size="1"/></body></worldbody></mujoco>', "no hinge"),
        ('<robot xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:leg/></robot>', "xacro macros"),
        (biped()[:300], "not well-formed XML"),
        (biped().replace("<body>", '<body euler="80 0 0">', 1), "cannot stand"),
        ("<sdf/>", "give an MJCF file"),
    ],
    ids=lambda each: each[-25:],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(text, words, tmp_path):
    (file := tmp_path / "robot.xml").write_text(text)
    with pytest.raises(RunError, match=words):
        prepared(str(file))


@pytest.mark.parametrize(
    "part", ['<include file="x.xml"/>', '<asset><mesh file="x.stl"/></asset>', "<extension/>"]
)
def test_a_prepared_robot_may_name_no_file_and_no_plugin(part):
    with pytest.raises(RunError, match=r"names a file|no code"):
        prepared(prepared().text.replace("</mujoco>", part + "</mujoco>"))
