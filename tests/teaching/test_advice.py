"""Format 2: rules hold, advice pulls and costs, and scores stay the env's own."""

import pickle
from itertools import product
from random import Random

import gymnasium as gym
import numpy as np
import pytest
from lesson_kit import allowed, bins, started
from run_kit import At
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor, VecNormalize

import maskteach
import walker_env
from maskteach import LessonError
from maskteach.callbacks import ActionMaskCallback
from maskteach.lesson.loading import lesson_from_text
from maskteach.runs.config import Config
from maskteach.teaching.rewards import FinalInfo
from maskteach.training.trainer import Trainer

COMMAND = 0.12
ARM = """\
format: 2
signals:
  arm: obs[0]
  height: obs[1]
actions: [arm]
joints: {arm: {limits: [-90, 90]}}
"""


def arm(rules, angle=0, height=0, more="", **options):
    return started(f"{ARM}{more}rules: [{rules}]", [21], (angle, height), **options)


def cost(teacher, choice=10, angle=0, height=0):
    return -teacher.step([choice], (angle, height), {})[0] + teacher.cost


@pytest.mark.parametrize(
    ("angle", "advice", "band"),
    [
        (20, "true", (0, 20)),  # in the middle of the range
        (14.27, "true", (4, 20)),  # 2 * radians(5.73) is 0.2, the centre of -0.6 to 1
        (25.73, "true", (0, 16)),
        (-80, "loose", (5, 20)),
        (-80, "normal", (10, 20)),
        (80, "Strict", (0, 8)),
    ],
)
def test_an_angle_centres_a_wide_band_on_its_pull(angle, advice, band):
    assert allowed(arm(f"angles: {{arm: {{range: [10, 30], advice: {advice}}}}}", angle)) == [bins(*band)]


@pytest.mark.parametrize(
    ("rules", "more", "state", "wanted"),
    [
        ("angles: {arm: [10, 30]}", "", {"angle": 30}, 0),
        ("angles: {arm: [10, 30]}", "", {"angle": 0}, 0.03),
        ("angles: {arm: [10, 30]}", "", {"angle": 50}, 0.12),
        ("angles: {arm: [10, 30]}", "advice: strict\n", {"angle": 0}, 0.09),
        ("angles: {arm: {range: [10, 30], advice: loose}}", "advice: strict\n", {"angle": 0}, 0.009),
        ("angles: {arm: {range: [10, 30], when: height > 1}}", "", {"angle": 0}, 0),
        ("angles: {arm: {range: [10, 30], firm: true}}", "", {"angle": 0}, 0),
        ("goals: {height: [2, 3]}", "", {"height": 1}, 0.2 / 3),
        ("goals: {height: [2, 3]}", "", {"height": 1e9}, 0.2),
        ("commands: {arm: {range: [0, 0.2], advice: true}}", "", {"choice": 20}, 0.8 * COMMAND),
        ("commands: {arm: [0, 0.2]}", "", {"choice": 11}, 0),
    ],
)
def test_straying_costs_in_training_only(rules, more, state, wanted):
    assert cost(arm(rules, more=more), **state) == pytest.approx(wanted)
    assert cost(arm(rules, more=more, training=False), **state) == 0


@pytest.mark.parametrize(
    ("span", "band"),
    [("-0.26, 0.26", (8, 12)), ("0.3, 0.7", (13, 17)), ("0.21, 0.39", (13, 13)), ("-1, 1", (0, 20))],
)
def test_a_command_range_rounds_inwards(span, band):
    assert allowed(arm(f"commands: {{arm: [{span}]}}")) == [bins(*band)]


@pytest.mark.parametrize("span", ["0.26, 0.28", "height + 0.26, 0.28"])
def test_a_range_between_two_bins_is_refused(span):
    with pytest.raises(ValueError, match=r"my.yaml:7: rules.0.commands.arm: no bin lies inside"):
        allowed(arm(f"commands: {{arm: [{span}]}}"))


def test_neither_advice_nor_a_reflex_nor_widening_moves_a_rule():
    more = "reflexes: {arm: height}\nwiden: {by: 0.2, steps: [0, 1], at: 1}\n"
    rng, seen = Random(0), set()
    for rules in ("", ", angles: {arm: [60, 90]}", "}, {commands: {arm: {range: [-1, -1], advice: strict}}"):
        for _ in range(30):
            text = f"{{commands: {{arm: [-0.5, 0.26]}}, forbid: {{arm: 7}}{rules}}}"
            [band] = allowed(arm(text, rng.uniform(-90, 90), rng.uniform(-3, 3), more))
            assert len(band) >= 3
            seen |= set(band)
    assert seen == {5, 6, 8, 9, 10, 11, 12}


def test_leaning_never_empties_a_mask_or_adds_to_it():
    rng = Random(0)
    for level, by in product(("loose", "normal", "strict"), (0, 0.25)):
        more = f"advice: {level}\nreflexes: {{arm: 'obs[0]'}}\nwiden: {{by: {by}, steps: [0, 1], at: 1}}"
        teacher = started(f"format: 2\nactions: [arm]\n{more}", [21])
        for _ in range(500):
            own = np.array([rng.random() < 0.3 for _ in range(21)]) | (np.arange(21) == rng.randrange(21))
            teacher.reset([rng.uniform(-4, 4)], {"action_mask": own})
            assert teacher.mask.any() and not (teacher.mask & ~own).any()


def test_widening_opens_advice_and_a_bare_reflex_pulls():
    wider = "widen: {by: 0.4, steps: [0, 1], at: 0.5}\n"
    assert allowed(arm("angles: {arm: [60, 90]}", more=wider)) == [bins(8, 20)]
    assert allowed(arm("", height=-0.3, more="reflexes: {arm: height}\n")) == [bins(0, 14)]


def test_advice_under_given_leans_only_that_choices_row():
    text = "format: 2\nactions: [tool, arm]\nrules: {given: {tool: 1}, commands: {arm: {range: [1, 1], advice: true}}}"
    teacher = started(text, [2, 5])
    assert teacher.mask[7:].reshape(2, 5).astype(int).tolist() == [[1, 1, 1, 1, 1], [0, 0, 1, 1, 1]]


def test_explain_tells_advice_from_rules():
    teacher = arm("{angles: {arm: [60, 90]}, commands: {arm: [-0.8, 1]}}")
    assert teacher.explain([0]).endswith("is forbidden by rules.0.commands.arm")
    assert teacher.explain([3]).endswith("is forbidden by the advice rules.0.angles.arm")


def test_a_mirrored_command_is_charged_to_its_role():
    text = """\
format: 2
actions: [left_arm, right_arm]
roles: {up: left, down: right}
mirror: {}
phases:
  go: {commands: {up_arm: {range: [1, 1], advice: true}}, next: {go: {must: true, swap_roles: true}}}
"""
    for mirror, costs in ((True, [0, 0]), (False, [0, COMMAND])):
        teacher = started(text, [3, 3], mirror=mirror)
        assert [(teacher.step([2, 1], (0, 0), {}), teacher.cost)[1] for _ in range(2)] == costs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARM + "advice: gently", "advice: gently is no strictness; write loose, normal, strict or binding"),
        (ARM + "rules: {angles: {arm: {range: [0, 9], advice: false}}}", "advice: false is no strictness"),
        (
            ARM + "rules: {angles: {arm: {range: [0, 9], firm: true, advice: strict}}}",
            "a firm range is a rule",
        ),
        (ARM + "rules: {goals: {hieght: [0, 1]}}", "unknown signal 'hieght'; did you mean 'height'"),
        (ARM + "rules: {goals: {height: [1, 1]}}", "move its ends apart"),
        (ARM.replace("format: 2", "") + "rules: {goals: {height: [0, 1]}}", "write `format: 2`"),
        (ARM.replace("2", "1") + "advice: strict", "write `format: 2`"),
    ],
)
def test_bad_advice_is_refused_with_its_line(text, message):
    with pytest.raises(LessonError, match=rf"my.yaml:7: .*{message}"):
        lesson_from_text(text, "my.yaml")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("goals: {height: [0, 1 / height]}", "goals.height: in '1 / height': division by zero"),
        ("goals: {height: ['obs[2]', 1]}", "goals.height: in .*: obs.2. is nan"),
        ("angles: {arm: ['obs[2]', 1]}", "angles.arm: in .*: obs.2. is nan"),
    ],
)
def test_advice_that_fails_is_named(rule, message):
    with pytest.raises(LessonError, match=message):
        teacher = started(f"{ARM}rules: [{rule}]", [21], (0, 0, np.nan))
        teacher.step([10], (0, 0, np.nan), {})


def test_more_phases_than_the_selector_has_values_share_them():
    names = "abcdefg"
    phases = "".join(
        f"  {a}: {{next: {{{b}: {{may: true}}}}}}\n" for a, b in zip(names, names[1:] + "a", strict=True)
    )
    text = f"format: 2\nactions: [gait, h1, k1, h2, k2]\nselector: gait\nphases:\n{phases}"
    env = maskteach.teach(gym.make(walker_env.WALKER_ID), lesson_from_text(text))
    assert env.action_space.nvec.tolist() == [3, 21, 21, 21, 21]
    env.reset(seed=0)
    visited = ""
    for _ in range(8):
        visited += (phase := env.teacher.phase)
        [leave] = [
            c for c in allowed(env.teacher)[0] if phase not in env.teacher.choice_name(0, c).split("/")
        ]
        env.step([leave, 10, 10, 10, 10])
    assert visited == "abcdefga"


class Stuck(gym.Env):
    """Four steps that pay 1 each, with the arm at 0."""

    observation_space = gym.spaces.Box(-90, 90, (2,))
    action_space = gym.spaces.MultiDiscrete([21])

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.count += 1
        return np.zeros(2, np.float32), 1.0, self.count == 4, False, {}


gym.register("AdviceStuck-v0", Stuck)
REACH = lesson_from_text(ARM + "rules: {angles: {arm: [40, 90]}}")


def taught():
    return maskteach.teach(Stuck(), REACH)


@pytest.mark.parametrize(
    ("make", "has_callback"),
    [
        (Stuck, True),
        (lambda: VecMonitor(DummyVecEnv([Stuck] * 2)), True),
        (lambda: VecNormalize(make_vec_env(Stuck, 2), norm_reward=False), True),
        (taught, False),
        (lambda: make_vec_env(taught, 2), False),
        (lambda: VecMonitor(SubprocVecEnv([taught], "fork")), False),
        (lambda: VecMonitor(maskteach.teach(DummyVecEnv([Stuck]), REACH)), False),
    ],
)
def test_the_learner_pays_and_ep_rew_mean_does_not(make, has_callback):
    model = MaskablePPO("MlpPolicy", make(), n_steps=8, batch_size=8, n_epochs=1)
    model.learn(8, ActionMaskCallback(REACH) if has_callback else None)
    model.env.close()
    np.testing.assert_allclose(model.rollout_buffer.rewards, 0.52)
    assert model.rollout_buffer.action_masks.sum(-1).ravel().tolist() == [11] * 8 * model.n_envs
    assert {episode["r"] for episode in model.ep_info_buffer} == {4}


def test_a_run_pays_the_same_and_reports_the_envs_own_return(tmp_path):
    paid = []
    settings = {"steps": 8, "envs": 1, "ppo": {"n_steps": 8, "batch_size": 8}, "validation": {"episodes": 1}}
    with Trainer(Config(env="AdviceStuck-v0").changed(settings), tmp_path / "run", REACH) as trainer:
        trainer.run([At(6, lambda _: paid.extend(trainer.learner.model.rollout_buffer.rewards[:5, 0]))])
        rows = trainer.folder.metrics()
    assert paid == pytest.approx([0.52] * 5)
    assert [row.get("return") or row["validation"]["mean_return"] for row in rows] == [4, 4, 4]


def test_a_final_info_survives_copying_and_pickling():
    info = FinalInfo.of({"a": 1}, 4.0)
    for copy in (info.copy(), info | {"b": 2}, pickle.loads(pickle.dumps(info))):
        copy["episode"] = {"r": 2.0, "l": 4}
        assert (copy["a"], copy["episode"]) == (1, {"r": 4.0, "l": 4})
