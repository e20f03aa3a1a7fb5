"""A student's file keeps every rule, or is not written unless it is asked for."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from corridor import Corridor, command, make_run, result, untrained

from maskteach import RunError, load
from maskteach.export.dagger import DaggerSettings, graduate
from maskteach.runs.agent import Agent
from maskteach.runs.building import config_lesson
from maskteach.runs.config import Config

BRIEF = DaggerSettings(rounds=0, samples=30, valid_weight=1, seed=0, episodes=1)
MOVE = "format: 2\nactions: [move]\n"
TORQUE = "format: 2\nactions: [torque]\n"
PENDULUM = {"env": "Pendulum-v1", "wrappers": [{"TimeLimit": {"max_episode_steps": 30}}]}
TWO_PHASES = "phases: {a: {%s, next: {b: {must: steps >= 1000}}}, b: {%s}}"


class MaskedLater(Corridor):
    def step(self, action):
        *step, info = super().step(action)
        return *step, info | {"action_mask": [True, True, True]}


class Narrowing(Corridor):
    def reset(self, *, seed=None, options=None):
        self.action_space = gym.spaces.Discrete(2, start=1) if seed else gym.spaces.Discrete(3)
        return super().reset(seed=seed)


gym.register("Narrowing-v0", Narrowing, disable_env_checker=True)
gym.register("MaskedLater-v0", MaskedLater, disable_env_checker=True)


def anything(obs, info):
    return [True] * 3


def actions(path, observations):
    student = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return student.run(["action"], {"observation": np.float32(observations)})[0]


@pytest.mark.parametrize(
    ("lesson", "settings", "named"),
    [
        (MOVE + "rules: [{name: rare, when: 'obs[0] > 40', forbid: {move: [2]}}]", {}, "rare"),
        (MOVE + "rules: [{only: {move: 'choice != 2 or obs[0] < 40'}}]", {}, "only.move"),
        (MOVE + TWO_PHASES % ("final: false", "forbid: {move: [0]}"), {}, "phases.b.forbid"),
        (MOVE + "selector: move\n" + TWO_PHASES % ("choice: 0", "choice: 1"), {}, "transitions"),
        (TORQUE + "rules: [{commands: {torque: [-1, '2 + obs[0]']}}]", PENDULUM, "commands.torque"),
        (None, {"env": "Taxi-v4"}, "the env's own mask"),
        (None, {"env": "MaskedLater-v0"}, "the env's own mask"),
        (None, {"env": "Narrowing-v0"}, "the env's own mask"),
        (MOVE, {"teachers": [f"{__name__}:anything"]}, "Python teacher"),
    ],
)
def test_a_rule_that_no_file_can_keep_is_refused_even_if_no_episode_meets_it(
    lesson, settings, named, tmp_path
):
    with pytest.raises(RunError, match=f"{named}.*`maskteach export`"):
        graduate(untrained(lesson, **settings), BRIEF, tmp_path / "s.onnx")
    assert not (tmp_path / "s.onnx").exists()


def test_a_python_teacher_in_place_of_the_lesson_is_refused(tmp_path):
    config = Config(env="Corridor-v0", lesson=f"{__name__}:anything")
    with pytest.raises(RunError, match="Python teacher"):
        graduate(Agent.untrained(config, config_lesson(config)), BRIEF, tmp_path / "s.onnx")


@pytest.mark.parametrize(
    ("lesson", "settings", "low", "high"),
    [
        (MOVE + "rules: [{forbid: {move: [0]}}]", {}, 1, 2),
        (MOVE + TWO_PHASES % ("allow: {move: [0, 1]}", "forbid: {move: [2]}"), {}, 0, 1),
        (TORQUE + "rules: [{commands: {torque: [0.1, 0.26]}}]", PENDULUM, 0.2, 0.4),
    ],
)
def test_a_rule_that_never_changes_is_kept_whatever_is_observed(lesson, settings, low, high, tmp_path):
    agent = untrained(lesson, **settings)
    report = graduate(agent, DaggerSettings(0, 1, 0, 0, 1), tmp_path / "s.onnx")
    assert (report["lesson_breaks"], report["unkept_rules"]) == (0, [])
    observations = np.random.default_rng(0).normal(0, 100, (500, *agent.make_env().observation_space.shape))
    observations[:3] = np.array([[np.nan], [np.inf], [-np.inf]])
    taken = actions(tmp_path / "s.onnx", observations)
    assert low - 1e-6 <= taken.min() <= taken.max() <= high + 1e-6


def test_leaving_advice_breaks_no_rule(tmp_path):
    advice = "commands: {torque: {range: [%s], advice: strict}}"
    lesson = f"{TORQUE}phases: {{a: {{{advice % '-1, -0.9'}, next: {{b: {{must: steps >= 1}}}}}}, "
    lesson += f"b: {{{advice % '0.9, 1'}, next: {{a: {{must: steps >= 1}}}}}}}}"
    report = graduate(untrained(lesson, **PENDULUM), BRIEF, tmp_path / "s.onnx")
    assert report["lesson_breaks"] == 0 < report["outside_mask"]
    assert (tmp_path / "s.onnx").exists()


def test_the_command_keeps_an_earlier_file_unless_breaks_are_asked_for(tmp_path, capsys):
    run, out = make_run(tmp_path), tmp_path / "s.onnx"
    out.write_text("earlier")
    words = "graduate", run, "--out", out, "--rounds", 0, "--samples", 1, "--episodes", 2
    assert "--allow-rule-breaks" in command(capsys, *words, status=2).err
    assert out.read_text() == "earlier"
    assert result(capsys, *words, "--allow-rule-breaks")["unkept_rules"] == [
        f"the rule rules.{at}.allow.move" for at in (0, 1)
    ]
    assert actions(out, [[0, 3]]).shape == (1,)


def test_the_student_of_an_onboard_run_takes_the_sensed_values_alone(tmp_path):
    pytest.importorskip("mujoco")
    agent = untrained(
        None, env="maskteach/Robot-v0", env_kwargs={"robot": "pup", "seconds": 0.4}, onboard=True
    )
    graduate(agent, DaggerSettings(1, 10, 1, 0, 1), tmp_path / "s.onnx")
    obs, _ = agent.make_env().reset(seed=0)
    assert len(obs) == 50
    assert actions(tmp_path / "s.onnx", [obs[:42]]).shape == (1, 12)


def test_statistics_that_the_file_would_lack_are_refused(tmp_path):
    run = make_run(tmp_path, "wrappers: [gymnasium.wrappers:NormalizeObservation]")
    with pytest.raises(RunError, match=r"statistics.*`maskteach export`"):
        graduate(load(run, allow_import=True), BRIEF, tmp_path / "s.onnx")
