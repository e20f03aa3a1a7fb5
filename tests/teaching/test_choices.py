"""Arrays as signals, `features` and `prefer`, in a user's own script."""

import gymnasium as gym
import numpy as np
import pytest
from choice_envs import WORKSHOP, Workshop
from lesson_kit import allowed, started
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv

import maskteach
from maskteach.callbacks import ActionMaskCallback
from maskteach.lesson.loading import lesson_from_text, lesson_text

OBS = {"w": np.array([3.0, 1, 4, 2]), "to": np.array([2, 0, 3, 1]), "grid": np.arange(8.0).reshape(4, 2)}


def only(rule, signals="{}", obs=OBS, size=4):
    return allowed(
        started(
            f"format: 2\nactions: [a]\nsignals: {signals}\nrules: [{{only: {{a: '{rule}'}}}}]", [size], obs
        )
    )[0]


@pytest.mark.parametrize(
    ("rule", "signals", "expected"),
    [
        ('obs["w"][choice] > mean(obs["w"])', "{}", [0, 2]),
        ('choice == argmax(obs["w"]) or choice == argmin(obs["w"])', "{}", [1, 2]),
        ("light[choice]", """{light: 'obs["w"] < 3'}""", [1, 3]),
        ("light", """{light: 'obs["w"] < 3'}""", [1, 3]),
        ("there == max(there)", """{there: 'obs["w"][obs["to"]]'}""", [0]),
        ("sum(rows[choice]) > 5", """{rows: 'obs["grid"]'}""", [2, 3]),
        ("rank == 1", """{rank: 'sum(obs["w"] > obs["w"][choice])'}""", [0]),
    ],
)
def test_arrays_are_named_once_and_read_by_rules(rule, signals, expected):
    assert only(rule, signals) == expected


def longest_line(board, row, column):
    def run(down, right):
        y, x = row + down, column + right
        while 0 <= y < len(board) and 0 <= x < len(board[0]) and board[y, x]:
            y, x = y + down, x + right
        return max(abs(y - row), abs(x - column)) - 1

    return 1 + max(run(y, x) + run(-y, -x) for y, x in ((0, 1), (1, 0), (1, 1), (1, -1)))


def test_in_a_row_is_the_longest_line_through_a_cell():
    rule = "in_a_row(obs[:, :, 1], choice // 5, choice % 5) >= 3"
    teacher = started(
        f"format: 2\nactions: [a]\nrules: [{{only: {{a: '{rule}'}}}}]", [20], np.ones((4, 5, 2))
    )
    for board in np.random.default_rng(0).random((20, 4, 5, 2)) < 0.5:
        teacher.reset(board, {})
        assert allowed(teacher)[0] == [
            at for at in range(20) if longest_line(board[..., 1], *divmod(at, 5)) >= 3
        ]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("features: {b: {x: 1}}", "unknown action 'b'"),
        ("prefer: {a: nothing}", "unknown name 'nothing'"),
        ("prefer: {a: 'in_a_row(obs)'}", "write in_a_row"),
    ],
)
def test_a_wrong_lesson_is_refused_with_the_cause(more, words):
    with pytest.raises(maskteach.LessonError, match=words):
        lesson_from_text(f"format: 2\nactions: [a]\n{more}")


def test_a_feature_must_be_finite_only_where_its_choice_is_allowed():
    text = """format: 2\nactions: [a]\nfeatures: {a: {x: '1 / (obs["w"] - 1)'}}\n"""
    assert allowed(started(text + "rules: [{forbid: {a: 1}}]", [4], OBS)) == [[0, 2, 3]]
    with pytest.raises(maskteach.LessonError, match="features"):
        allowed(started(text, [4], OBS))


def test_a_lesson_with_features_is_saved_as_it_is():
    lesson = lesson_from_text(WORKSHOP)
    assert lesson_from_text(lesson_text(lesson)) == lesson


def model_for(text, **arguments):
    env = maskteach.teach(
        DummyVecEnv([lambda: Workshop(**arguments)] * 16), lesson_from_text(text), dependent=True
    )
    settings = {"n_steps": 16, "batch_size": 128, "n_epochs": 4, "learning_rate": 1e-2, "gamma": 0.5}
    return MaskablePPO(maskteach.TaughtPolicy, env, seed=0, **settings)


def played(model, text, **arguments):
    """For each decision, the cost of its machine above the cheapest, and its action."""
    env, found = maskteach.teach(Workshop(**arguments), lesson_from_text(text), dependent=True), []
    for seed in range(10):
        obs, _ = env.reset(seed=seed)
        for _ in env.unwrapped.done:
            action, _ = model.predict(obs, action_masks=env.action_masks(), deterministic=True)
            costs = env.unwrapped.cost[action[0]]
            found.append((costs[action[1]] - costs.min(), *action))
            obs, *_ = env.step(action)
    return np.array(found)


@pytest.mark.parametrize("unit", ["1e-6", "1e6"])
def test_untrained_it_plays_the_rule_in_any_unit_and_at_any_size(unit):
    text = WORKSHOP.replace("'-cost[job, choice]'", f"'-{unit} * cost[job, choice]'")
    model = model_for(text).learn(0, ActionMaskCallback())
    assert not played(model, text, jobs=7, machines=5)[:, 0].any()


def test_training_overrules_a_wrong_rule_and_learns_an_amount_beside_the_choices(tmp_path):
    text = WORKSHOP.replace("'-cost[job, choice]'", "'cost[job, choice]'").replace(
        "machine]", "machine, speed]"
    )
    model = model_for(text, has_speed=True).learn(0, ActionMaskCallback())
    before = played(model, text, has_speed=True)
    model.learn(8000, ActionMaskCallback()).save(tmp_path / "model")
    after = played(MaskablePPO.load(tmp_path / "model"), text, has_speed=True)
    assert before[:, 0].mean() > 3 and after[:, 0].mean() < 0.5
    assert after[:, 3].mean() > before[:, 3].mean() + 1


def test_a_callback_cannot_show_features_and_says_what_can():
    lesson = lesson_from_text("format: 2\nactions: [push]\nprefer: {push: choice}")
    with pytest.raises(maskteach.MaskError, match=r"maskteach\.teach"):
        MaskablePPO("MlpPolicy", gym.make("CartPole-v1")).learn(1, ActionMaskCallback(lesson))
