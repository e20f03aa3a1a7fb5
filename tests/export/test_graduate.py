import json
import math

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from corridor import command, make_run, result, untrained, walker_agent, write_suite

from maskteach.datasets.collector import collect
from maskteach.errors import RunError
from maskteach.evaluation.suite import Suite
from maskteach.export.dagger import DaggerSettings, graduate
from maskteach.export.interface import read_interface
from maskteach.export.onnx_file import write_onnx
from maskteach.export.practice import dataset_examples, practise
from maskteach.export.student import Examples, Student, fit, valid_action_loss

ANYWAY = "--allow-rule-breaks"
SHORT = {"TimeLimit": {"max_episode_steps": 60}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("corridor"), "sample_tasks: true")


def opened(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda obs: session.run(["action"], {"observation": obs})[
        0
    ], session.get_modelmeta().custom_metadata_map


def test_the_student_does_without_masks_what_the_lesson_made_the_agent_do(run, tmp_path, capsys):
    flags = ["--out", tmp_path / "s.onnx", "--rounds", 1, "--samples", 200, "--episodes", 4, ANYWAY]
    report = result(capsys, "graduate", run, *flags)
    assert report["returns"] == result(capsys, "evaluate", run, "--episodes", 4, "--no-gif")["returns"]
    assert report["lesson_breaks"] == 0 and report["examples"] >= 400
    act, metadata = opened(tmp_path / "s.onnx")
    assert act(np.float32([[0, 4], [0, -4], [1, 2], [-2, -3]])).tolist() == [2, 0, 2, 0]
    assert metadata == {"format": "1", "frame_skip": "1", "wrappers": "[]", "env": "Corridor-v0"}


def test_its_own_episodes_teach_it_what_a_dataset_did_not(run, tmp_path, capsys):
    right = write_suite(tmp_path, "right", "{goal: [2, 3, 4]}")
    command(capsys, "collect", run, "--suite", right, "--episodes", 3, "--out", tmp_path / "data")
    flags = ["graduate", run, "--out", tmp_path / "s.onnx", "--dataset", tmp_path / "data", "--samples", 200]
    alone, corrected = (result(capsys, *flags, ANYWAY, "--rounds", rounds) for rounds in (0, 2))
    assert alone["examples"] == 9 and alone["lesson_breaks"] > 0.3 and min(alone["returns"]) < 0
    assert corrected["lesson_breaks"] == 0 and min(corrected["returns"]) == 2


def test_a_seed_gives_the_same_file(tmp_path):
    def written(seed):
        graduate(
            untrained(sample_tasks=True),
            DaggerSettings(1, 20, 1, seed, 1, allow_rule_breaks=True),
            tmp_path / "s.onnx",
        )
        return (tmp_path / "s.onnx").read_bytes()

    assert written(0) == written(0) != written(1)


def test_the_valid_action_loss_is_the_binary_cross_entropy_over_real_choices():
    logits, masks = torch.tensor([[[0.0, math.log(3), -1e9]]]), torch.tensor([[[True, False, False]]])
    loss = valid_action_loss(logits, masks, torch.tensor([[True, True, False]]))
    assert loss.item() == pytest.approx((math.log(2) + math.log(4)) / 2)


@pytest.mark.parametrize(("weight", "knows_the_mask"), [(1, True), (0, False)])
def test_that_loss_teaches_the_logits_the_mask(weight, knows_the_mask):
    torch.manual_seed(0)
    masks = np.array([[[True, True, False]], [[True, False, True]]])
    examples = Examples(np.float32([[0, 1], [1, 0]]), np.array([[0], [0]]), masks)
    student = Student(read_interface(gym.make("Corridor-v0"), 21), examples.observations)
    fit(student, examples, [False], 60, weight)
    assert student.choose(examples.observations).tolist() == [[0], [0]]
    signs = student(torch.tensor(examples.observations)).detach().numpy() > 0
    assert (signs == masks).all() == knows_the_mask


@pytest.mark.parametrize(
    ("env", "wrappers", "commands", "frame_skip", "needed"),
    [
        ("maskteach/Walker-v0", [], lambda c: (c - 10) / 10, 2, []),
        ("maskteach/Walker-v0", [{"ActionRepeat": {"repeat": 3}}], lambda c: (c - 10) / 10, 6, []),
        ("Pendulum-v1", [], lambda c: (c - 10) / 5, 1, []),
        (
            "Pendulum-v1",
            [{"BinActions": {"bins": 5}}, {"AddSelector": {"choices": 7}}],
            lambda c: c - 2,
            1,
            [],
        ),
        ("Taxi-v4", [], lambda c: c[:, 0], 1, []),
        ("Blackjack-v1", ["FlattenObservation"], lambda c: c[:, 0], 1, ["FlattenObservation"]),
    ],
)
def test_the_file_gives_the_underlying_commands(tmp_path, env, wrappers, commands, frame_skip, needed):
    torch.manual_seed(0)
    made = untrained(None, env=env, wrappers=wrappers).make_env()
    interface = read_interface(made, 21)
    obs = np.array([made.reset(seed=seed)[0] for seed in range(12)])
    student = Student(interface, obs[:4])
    sizes, masks = interface.valid.sum(1), np.repeat(interface.valid[None], len(obs), 0)
    choices = np.random.default_rng(0).integers(sizes, size=(len(obs), len(sizes)))
    fit(student, Examples(obs, choices, masks), [False] * len(sizes), 30, 0)
    write_onnx(student, interface, env, tmp_path / "s.onnx")
    act, metadata = opened(tmp_path / "s.onnx")
    actions = act(obs if obs.ndim == 1 else obs.astype(np.float32))
    np.testing.assert_allclose(actions, commands(student.choose(obs)), atol=1e-6)
    assert len(np.unique(actions)) > 1
    assert (int(metadata["frame_skip"]), json.loads(metadata["wrappers"])) == (frame_skip, needed)


def test_the_mirrored_walkers_labels_are_motor_commands_in_the_envs_order(tmp_path):
    agent = walker_agent(show=["phase"], wrappers=[SHORT])
    env = agent.make_env()
    interface = read_interface(env, 21)
    examples = practise(agent, interface, None, [10]).examples
    stock = gym.make("BipedalWalker-v3")
    obs, _ = stock.reset(seed=10)
    for seen, choices in zip(examples.observations, examples.choices, strict=True):
        np.testing.assert_array_equal(seen, obs)
        for _ in range(interface.frame_skip):
            obs, *_ = stock.step(np.float32((choices - 10) / 10))
    assert np.take_along_axis(examples.masks, examples.choices[..., None], 2).all()

    collect(agent, [Suite(name="s", seeds=10, success_return=-500)], 1, tmp_path)
    for name, array in vars(dataset_examples(tmp_path, env, 21, interface)).items():
        np.testing.assert_array_equal(array, getattr(examples, name))


def test_a_dataset_of_box_actions_gives_back_their_bins(tmp_path):
    lesson = "actions: [torque]\nrules: [{commands: {torque: [0.4, 0.6]}}]"
    agent = untrained(lesson, env="Pendulum-v1", wrappers=[SHORT])
    collect(agent, [Suite(name="s", seeds=0, success_return=-1e4)], 1, tmp_path)
    env = agent.make_env()
    assert dataset_examples(tmp_path, env, 21, read_interface(env, 21)).choices.tolist() == [[15]] * 60
    with pytest.raises(RunError, match="not this run's"):
        dataset_examples(tmp_path, env, 11, read_interface(env, 11))


def test_pixels_are_refused(tmp_path):
    agent = untrained(wrappers=[{"pixel_frames": {"size": 40}}])
    with pytest.raises(RunError, match="a student needs a flat Box"):
        graduate(agent, DaggerSettings(1, 10, 1, 0, 1), tmp_path / "s.onnx")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out .", "is a folder"),
        ("--valid-weight -1", "0 or more"),
        ("--valid-weight nan", "0 or more"),
        ("--dataset nowhere", "maskteach collect"),
        ("--samples 0", "1 or more"),
    ],
)
def test_bad_flags_are_refused(run, capsys, flags, message):
    assert message in command(capsys, "graduate", run, *flags.split(), status=2).err
