"""What a robot's file says holds in training."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from robot_kit import HIP, KNEE, SHIN, dog, each_leg, urdf
from run_kit import command

import maskteach
from maskteach import RunError
from maskteach.robots import ROBOT_ID
from maskteach.robots.preparing import prepared

ANKLE = '<body pos="0 0 -.12"><joint name="{n}_ankle" range="-10 150"/><geom fromto="0 0 0 0 0 -.08"/></body>'
HOME = f'<keyframe><key name="home" qpos="0 0 .25 1 0 0 0{" .6 -1.5 1.5" * 4}"/></keyframe>'


@pytest.fixture
def made(tmp_path):
    def make(text, name="dog.xml", **kwargs):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        env = gym.make(ROBOT_ID, robot=tmp_path / name, **kwargs)
        env.reset(seed=0)
        return env

    return make


def driven_by(motor, more=""):
    motors = each_leg(f'<{motor} joint="{{n}}_hip"/><{motor} joint="{{n}}_knee"/>')
    return f"<actuator>{motors}{more}</actuator>"


def hold(env, action, decisions):
    return [env.step(np.broadcast_to(action, env.action_space.shape)) for _ in range(decisions)]


def test_masses_gravity_friction_and_passive_forces_stay(made):
    knee = KNEE.replace("range=", 'damping=".02" armature=".003" frictionloss=".01" stiffness=".2" range=')
    text = dog(HIP + knee + SHIN.replace("<geom", '<geom friction="0.55"'), '<option gravity="0 0 -3.7"/>')
    own, env = mujoco.MjModel.from_xml_string(text), made(text)
    for name in (
        "body_mass",
        "body_inertia",
        "dof_damping",
        "dof_frictionloss",
        "jnt_stiffness",
        "jnt_range",
    ):
        assert getattr(env.model, name) == pytest.approx(getattr(own, name), 1e-5), name
    assert (env.model.opt.gravity[2], env.model.joint("FL_knee").armature) == (-3.7, 0.003)
    env.data  # noqa: B018 (from here on it is stepped in that)
    hold(env, 0, 20)
    assert set(env.data.contact.friction[:, 0]) == {0.55}


@pytest.mark.parametrize(
    ("motor", "ends"),
    [
        ('motor ctrlrange="-1.5 4"', (-1.5, 4)),
        ('motor gear="-10" ctrlrange="-.2 .3"', (-3, 2)),
        ('position kp="50" gear="2" forcerange="-.8 .8"', (-1.6, 1.6)),
    ],
)
def test_no_motor_gives_more_than_its_file_allows(motor, ends, made):
    env = made(dog(more=driven_by(motor)))
    steps = hold(env, -1, 8) + hold(env, 1, 2) + hold(env, -1, 2)
    torques = [step[4]["front_left_knee_torque"] for step in steps]
    assert (min(torques), max(torques)) == pytest.approx(ends)


def test_a_geared_rotor_and_a_delay_stay(made):
    env = made(dog(more=driven_by('motor gear="10" ctrlrange="-.5 .5" armature="0.0002"')))
    assert env.model.joint("FL_knee").armature == pytest.approx(0.02)
    late = dog(more=driven_by('position kp="10" delay="0.04" nsample="30"'))
    up, down = ([step[0][6:14] for step in hold(made(late), way, 3)] for way in (1, -1))
    assert np.array_equal(up[1], down[1]) and not np.allclose(up[2], down[2], atol=0.01)


def test_a_tasks_delay_may_last_several_decisions(made):
    moves = []
    for way in (1, -1):
        env = made(dog())
        env.reset_task({"delay": 0.06})
        env.reset(seed=0)
        moves.append([step[0][6:14] for step in hold(env, way, 4)])
    assert np.array_equal(moves[0][2], moves[1][2]) and not np.allclose(moves[0][3], moves[1][3], atol=0.01)
    assert 0.05 < max(task["delay"] for task in env.sample_tasks(1000)) <= 0.06


def test_no_target_lies_past_a_stop_or_a_ctrlrange(made):
    legs = HIP.replace("-30 100", "20 70") + KNEE + SHIN
    servos = each_leg(
        '<position joint="{n}_hip" kp="8"/><position joint="{n}_knee" kp="8" ctrlrange="-1.9 -1.2"/>'
    )
    found = made(dog(legs, f"<actuator>{servos}</actuator>")).metadata["servos"]
    low, high = (np.add(found["stance"], way * np.array(found["reach"]))[:2] for way in (-1, 1))
    assert (low >= [np.radians(20) - 1e-5, -1.90001]).all() and (
        high <= [np.radians(70) + 1e-5, -1.19999]
    ).all()
    assert (high - low > 0.3).all()


def test_a_urdfs_limit_of_speed_holds(made):
    speeds = []
    for limit in (20, 3):
        env = made(urdf().replace('velocity="20"', f'velocity="{limit}"'), f"{limit}.urdf")
        speeds.append(max(abs(step[0][19:21]).max() for step in hold(env, [0, 1, -1, *[0] * 9], 6)))
    assert speeds[1] < 3 < 6 < speeds[0]


@pytest.mark.parametrize(
    "tie",
    [
        "<equality>"
        + each_leg('<joint joint1="{n}_ankle" joint2="{n}_knee" polycoef="0 -1 0 0 0"/>')
        + "</equality>",
        "<tendon>"
        + each_leg(
            '<fixed name="{n}"><joint joint="{n}_ankle" coef="1"/><joint joint="{n}_knee" coef="1"/></fixed>'
        )
        + f"</tendon><equality>{each_leg('<tendon tendon1={q}{n}{q}/>'.replace('{q}', chr(34)))}</equality>",
    ],
    ids=["joints", "tendons"],
)
def test_a_tied_joint_starts_where_its_tie_puts_it_and_stays_there(tie, made):
    env = made(dog(HIP + KNEE + SHIN + ANKLE, tie + driven_by('motor ctrlrange="-8 8"') + HOME))
    knee, ankle = (env.data.joint(name).qpos for name in ("FL_knee", "FL_ankle"))
    assert knee < -1 and abs(knee + ankle) < 1e-4
    hold(env, 0, 25)
    assert abs(knee + ankle) < 0.4


def test_slides_are_driven_and_taught_in_millimetres(made, tmp_path, capsys):
    slide = '<body pos="0 0 -.12"><joint name="{n}_knee" type="slide" axis="0 0 1" range="-.05 .05"/>'
    env = made(dog(HIP.replace("-30 100", "-45 45") + slide + SHIN))
    assert hold(env, [0, 1, *[0] * 6], 4)[-1][4]["front_left_knee"] == pytest.approx(50, abs=10)
    assert not command(capsys, "init", tmp_path / "dog.xml", "--out", tmp_path)[0]
    assert maskteach.load_lesson(tmp_path / "lesson.yaml").joints["knee"].limits == (-50, 50)


@pytest.mark.parametrize("has_motors", [True, False])
def test_wheels_roll(has_motors, made):
    wheel = '<body pos="0 0 -.12"><joint name="{n}_wheel"/><geom type="cylinder" size=".04 .01" zaxis="0 1 0"/></body>'
    motors = driven_by(
        'position kp="10"', each_leg('<velocity joint="{n}_wheel" kv=".05" ctrlrange="-30 30"/>')
    )
    env = made(dog(HIP + KNEE + SHIN + wheel, motors * has_motors))
    action = [0.2 * name.endswith("wheel") for name in env.metadata["action_names"]]
    *_, info = hold(env, action, 100)[-1]
    assert info["distance"] > 0.3 and info["front_left_slip"] < 0.05 < info["speed"]


def test_a_closed_loop_is_one_leg(made):
    half = (
        '<body pos="{at} 0"><joint name="{n}_hip_SIDE" range="-70 70"/><geom contype="0" fromto="0 0 0 OUT 0 -.12"/>'
        '<body name="{n}_SIDE" pos="OUT 0 -.12"><joint name="{n}_knee_SIDE"/><geom contype="0" fromto="0 0 0 IN 0 -.12"/>'
    )
    first, second = (
        half.replace("SIDE", side).replace("OUT", str(out)).replace("IN", str(-out))
        for side, out in (("a", 0.08), ("b", -0.08))
    )
    loops = each_leg('<connect body1="{n}_a" body2="{n}_b" anchor="-.08 0 -.12"/>')
    motors = each_leg('<motor joint="{n}_hip_a"/><motor joint="{n}_hip_b"/>')
    env = made(
        dog(f"{first}</body></body>{second}", f"<equality>{loops}</equality><actuator>{motors}</actuator>")
    )
    assert (len(env.metadata["contacts"]), env.action_space.shape) == (4, (8,))
    assert not hold(env, 0, 30)[-1][2]


def test_a_stiff_spring_shortens_the_time_step(tmp_path):
    tail = '<body pos="-.16 0 0"><joint name="tail" stiffness="1"/><geom size=".003" fromto="0 0 0 -.03 0 0" mass=".002"/></body>'
    (file := tmp_path / "dog.xml").write_text(dog(more=driven_by("motor"), trunk=tail))
    text, notes = prepared(str(file))
    assert "since the joint tail is stiff" in notes[-1]
    assert mujoco.MjModel.from_xml_string(text).opt.timestep < 0.002


def test_what_is_supplied_is_listed_and_what_is_stated_is_not(tmp_path):
    (bare := tmp_path / "bare.xml").write_text(dog())
    (whole := tmp_path / "whole.xml").write_text(
        dog(more=driven_by('position kp="9" kv=".3" forcerange="-4 4" armature=".002"'))
    )
    words = ("supplied gains", "supplied torque limits", "supplied rotor inertias")
    assert all(each in "\n".join(prepared(str(bare)).notes) for each in words)
    assert not any(each in "\n".join(prepared(str(whole)).notes) for each in words)


def test_a_leg_that_a_tendon_drives_is_refused_by_name(made):
    tendons = each_leg('<fixed name="{n}"><joint joint="{n}_knee" coef="1"/></fixed>')
    motors = each_leg('<motor joint="{n}_hip"/><motor name="{n}_cable" tendon="{n}"/>')
    with pytest.raises(RunError, match="cannot drive FL_cable"):
        made(dog(more=f"<tendon>{tendons}</tendon><actuator>{motors}</actuator>"))


ROS = (
    '<gazebo><plugin filename="libx.so"/><sensor:camera a="b & c"/></gazebo><!-- ---- 90\u00b0 ---- -->'
    '<ros2_control><hardware><plugin>mock</plugin></hardware><joint name="FL_hip_joint"/></ros2_control>'
)
LID = (
    '<link name="lid"><inertial><mass value="1e-5"/><inertia ixx="1" iyy="1" izz="1" ixy="1" ixz="1" iyz="1"/></inertial></link>'
    '<joint name="lid" type="fixed"><parent link="trunk"/><child link="lid"/></joint>'
)


@pytest.mark.parametrize(
    "text",
    [
        urdf().replace("</robot>", f"{ROS}</robot>").encode("cp1252"),
        urdf().replace("</robot>", f"{LID}</robot>").encode("utf-16"),
        urdf().replace(
            '<child link="trunk"/><origin xyz="0 0 0"/>', '<child link="trunk"/><origin xyz="0 0 .4"/>'
        ),
    ],
    ids=["blocks for ROS", "a placeholder inertia", "a base footprint"],
)
def test_a_urdf_as_people_have_it_gives_the_same_robot(text, made):
    clean, odd = made(urdf(), "clean.urdf"), made(text, "odd.urdf")
    assert odd.metadata["servos"]["kp"] == clean.metadata["servos"]["kp"]
    assert hold(odd, 0.2, 5)[-1][0] == pytest.approx(hold(clean, 0.2, 5)[-1][0], abs=0.01)


def test_an_attached_model_finds_the_meshes_beside_its_own_file(made, tmp_path):
    (tmp_path / "dog").mkdir()
    (tmp_path / "dog/nose.obj").write_text(
        "v 0 0 0\nv .03 0 0\nv 0 .03 0\nv 0 0 .03\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    (tmp_path / "dog/dog.xml").write_text(
        dog(more='<asset><mesh file="nose.obj"/></asset>', trunk='<geom type="mesh" mesh="nose"/>')
    )
    scene = '<asset><model name="d" file="dog/dog.xml"/></asset><worldbody><attach model="d" body="trunk" prefix="a"/></worldbody>'
    env = made(f"<mujoco>{scene}</mujoco>", "scene.xml")
    assert (env.model.nmesh, env.metadata["action_names"][0]) == (1, "aFL_hip")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            dog(trunk='<replicate count="9999999"><geom size=".01"/></replicate>'),
            "more than the limit of 5,000",
        ),
        (dog(more='<asset><model name="me" file="dog.xml"/></asset>'), "includes itself"),
    ],
    ids=["too large", "endless"],
)
def test_a_file_past_a_limit_is_refused_before_mujoco_reads_it(text, words, made):
    with pytest.raises(RunError, match=words):
        made(text)


@pytest.mark.parametrize(
    "name", ["forward", "turn_speed", "front_left_down", "null", "clip", "episode_steps", "wear"]
)
def test_a_joint_may_have_any_name(name, tmp_path, capsys):
    head = f'<body pos=".17 0 .03"><joint name="{name}" axis="0 0 1" range="-40 40"/><geom type="sphere"/></body>'
    (tmp_path / "dog.xml").write_text(dog(trunk=head))
    assert not command(capsys, "init", tmp_path / "dog.xml", "--out", tmp_path)[0]
    assert len(maskteach.load_lesson(tmp_path / "lesson.yaml").held) == 1
