"""`only`, arrays, `memory`, `last` and `since`; lessons as dicts, beside Python teachers, and on Tuple actions."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from array_cases import array_case
from gymnasium import spaces
from learner_envs import PACKING, Battery, Knapsack
from lesson_kit import allowed, started
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv

import maskteach
from maskteach import LessonError, MaskError, load_lesson, teach
from maskteach.callbacks import ActionMaskCallback
from maskteach.lesson.loading import lesson_from_text, lesson_text

OBS = {
    "w": np.float32([3, 1, 4, 0]),
    "room": np.float32([3]),
    "need": np.uint8([[1, 200], [2, 0], [0, 0], [9, 9]]),
}
INFO = {"free": [2, 100], "jobs": [{"due": due} for due in (5, 0, 7, 1)], "at": 2}


def only(condition, size=4, obs=OBS, **options):
    return started(
        f"actions: [item]\nrules:\n  - only:\n      item: {condition}", [size], obs, INFO, **options
    )


@pytest.mark.parametrize(
    ("condition", "choices"),
    [
        ('obs["w"][choice] <= obs["room"][0]', [0, 1, 3]),
        ('all(obs["need"][choice] <= info["free"])', [1, 2]),
        ('obs["need"][choice][1] + obs["need"][choice, 1] > 255', [0]),
        ('obs["w"][choice] > 0 and 6 / obs["w"][choice] >= 2', [0, 1]),
        ('choice == 3 or obs["w"][choice + 1] > obs["w"][choice]', [1, 3]),
        ('obs["w"][choice] == max(obs["w"])', [2]),
        ('sum(obs["w"] < obs["w"][choice]) < 2', [1, 3]),
        ('info["jobs"][choice]["due"] > 1', [0, 2]),
        ('0 < choice <= info["at"] < 9', [1, 2]),
        ("true", [0, 1, 2, 3]),
    ],
)
def test_only_allows_the_choices_for_which_its_condition_holds(condition, choices):
    assert allowed(only(condition)) == [choices]


def test_choice_is_the_envs_own_number():
    assert allowed(only("choice >= 0", starts=[-2])) == [[2, 3]]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ('obs["w"][choice + 1] > 0', r"my.yaml:4: .*for the choice 3: an index is out of range"),
        ('clip(0, 1, obs["w"][choice + 1])', "for the choice 3: an index is out of range"),
        ('obs["w"][choice / 2] > 0', "for the choice 1: the index 0.5 is no whole number"),
        ('1 / obs["w"][choice] > 0', "for the choice 3: division by zero"),
        ('obs["w"][:2] > 0', "index the whole array"),
        ('obs["v"][choice] > 0', "obs has no key 'v'"),
        ('any(obs["w"] > info["free"])', "shapes"),
        ("[1, 2]", "write `allow`"),
    ],
)
def test_a_fault_in_only_is_named(condition, message):
    with pytest.raises(LessonError, match=message):
        allowed(only(condition))


@pytest.mark.parametrize(
    "condition", ['not obs["w"][choice] > 9', 'not any(obs["w"] > 9)', 'obs["w"][choice]']
)
def test_a_nan_in_an_array_never_switches_a_rule_off(condition):
    with pytest.raises(LessonError, match=r"(?i)nan"):
        allowed(only(condition, obs={"w": np.array([1, np.nan, 1, 1])}))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('sum(obs["need"]) + min(obs["w"][:3]) + max(info["free"])', 221 + 1 + 100),
        ('any(obs["w"] > 3) + 2 * all(obs["w"] > 0) + sum(obs["need"][:, 0] > 0)', 4),
        ('obs["w"][info["at"]] + obs["need"][info["at"] + 1][steps]', 13),
        ('sum(6 / obs["w"] if obs["w"] else 0)', 9.5),
        ('sum(1 / steps + sqrt(steps - 1) if obs["w"] > 9 else 2)', 8),
    ],
)
def test_arrays_in_a_signal(text, value):
    assert started(f"actions: [a]\nsignals:\n  sum: {text}", [2], OBS, INFO).value("sum") == value


def test_random_conditions_match_python():
    assert sum(map(array_case, range(400))) > 200


MOVES = "actions: [{move: [left, right, jump]}]\n"


def test_last_and_since_follow_the_episode_and_reset_with_it():
    rules = "rules: [{only: {move: choice != last(move)}}, {when: 'since(move, jump) <= 3', forbid: {move: jump}}]"
    teacher, masks = started(MOVES + rules, [3]), []
    for choice in (2, 0, 1, 0, 2):
        masks += allowed(teacher)
        teacher.step([choice], (0, 0), {})
    assert masks == [[0, 1, 2], [0, 1], [1], [0], [1, 2]]
    assert teacher.explain([2]).endswith("(last(move) = 2, since(move, jump) = 1)")
    assert allowed(pickle.loads(pickle.dumps(teacher))) == [[0, 1]]
    teacher.reset((0, 0), {})
    assert (allowed(teacher), teacher.memory) == ([[0, 1, 2]], {"last(move)": -1})


MEMORY = """
signals: {x: "obs[0]", gone: x - home}
memory:
  home: {start: 'x + info["at_reset"]'}
  keys: {start: 0, next: 'keys + info["found"]'}
  before: {start: x, next: x}
  speed: {next: x - before}
"""


def test_memory_is_set_at_reset_updated_all_at_once_and_survives_an_edit():
    teacher = started(
        MOVES + MEMORY + "rules: [{when: keys < 1, forbid: {move: jump}}]", [3], [5], {"at_reset": 1}
    )
    assert (allowed(teacher), teacher.value("gone")) == ([[0, 1]], -1)
    assert "keys = 0" in teacher.explain([2]) and "keys = 0" in teacher.explain()
    teacher.step([1], [7], {"found": 1})
    teacher.step([0], [10], {"found": 0})
    assert (teacher.memory, allowed(teacher)) == (
        {"home": 6, "keys": 1, "before": 10, "speed": 3},
        [[0, 1, 2]],
    )
    more = "  fresh: {start: 2 * x}\nrules: [{only: {move: since(move) > 2}}]"
    teacher.set_lesson(lesson_from_text(MOVES + MEMORY + more))
    assert (teacher.memory["keys"], teacher.memory["fresh"], allowed(teacher)) == (1, 20, [[2]])
    teacher.reset([0], {"at_reset": 0})
    assert not any(teacher.memory.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("signals: {a: choice}\nend: a", "only inside `only`"),
        ("signals: {a: last(mvoe)}", "did you mean 'move'"),
        ("signals: {a: 1}\nmemory: {a: {}}", "already in use"),
        ("signals: {a: b}\nmemory: {b: {start: a}}", "depends on itself"),
        ("signals: {choice: 1}\nrules: [{only: {move: choice > 0}}]", "rename the signal"),
        ("rules: [{only: {walk: choice > 0}}]", "unknown action 'walk'"),
    ],
)
def test_bad_memory_is_refused_at_loading(text, message):
    with pytest.raises(LessonError, match=message):
        lesson_from_text(MOVES + text)


def test_a_knapsack_trains_under_one_rule_and_shows_its_memory():
    env = teach(Knapsack(), lesson_from_text(PACKING), show=["count", "last(item)", "since(item)"])
    env.reset(seed=0)
    assert env.step(2)[0]["teacher"].tolist() == [1, 2, 100, 100, 1, 100, 100, 100, 100]
    assert not env.action_masks()[2]
    MaskablePPO(maskteach.TaughtPolicy, env, n_steps=128, n_epochs=1).learn(128)  # the env raises at a breach


def test_only_gives_a_continuous_action_its_interval_or_refuses_a_gap():
    def bounds(condition):
        env = teach(
            Battery(), {"actions": ["power"], "rules": {"only": {"power": condition}}}, continuous=True
        )
        env.reset(seed=0)
        return env.action_bounds().ravel().tolist()

    assert bounds("5 <= choice <= 10") == [-0.5, 0]
    with pytest.raises(MaskError, match="leaves a gap"):
        bounds("choice != 10")


def test_params_replace_values_and_keep_the_comments(tmp_path):
    (file := tmp_path / "a.yaml").write_text(
        "format: 2\nactions: [a]\nparams:\n  gain: {value: 1, range: [0, 3]}  # how hard\n  k: 2\n"
    )
    changed = load_lesson(file, params={"Gain": np.float32(2.5), "k": np.int64(7)})
    assert lesson_text(changed) == file.read_text().replace("1,", "2.5,").replace("k: 2", "k: 7")
    assert load_lesson(changed.to_data()) == changed
    for params, message in (({"gian": 1}, "did you mean 'gain'"), ({"gain": 4}, "outside its range")):
        with pytest.raises(LessonError, match=message):
            load_lesson(file, params=params)


class Tired:
    """It forbids its env's latest action."""

    def __init__(self):
        self.Count, self.latest = 0, np.zeros(2)

    def observe(self, action, obs, info):
        self.Count += 1
        self.latest = np.array([action == 0, action == 1])

    def action_mask(self, obs, info):
        return [*(self.latest == 0), True, True]


NO_UP = {"actions": [{"move": ["left", "down", "right", "up"]}], "rules": {"forbid": {"move": "up"}}}


def test_a_lesson_and_a_python_teacher_both_hold_and_the_teacher_shows_values():
    env = teach(gym.make("FrozenLake-v1", is_slippery=False), [NO_UP, Tired], show=["count", "latest"])
    env.reset(seed=0)
    assert env.step(1)[0]["teacher"].tolist() == [1, 0, 1]
    assert env.action_masks().tolist() == [True, False, True, False]
    assert env.teacher.explain(1) == "move = down is forbidden by the teacher Tired"
    env.set_lesson(NO_UP | {"rules": {"forbid": {"move": "left"}}})
    assert env.action_masks().tolist() == [False, False, True, True]
    assert teach(gym.make("FrozenLake-v1"), Tired, show="count").reset()[0]["teacher"].tolist() == [0]
    with pytest.raises(LessonError, match="cannot show 'cuont'"):
        teach(gym.make("FrozenLake-v1"), Tired, show="cuont")
    maskteach.check_teacher([NO_UP, Tired], gym.make("FrozenLake-v1"))


def test_the_callback_takes_a_lesson_with_a_python_teacher():
    model = MaskablePPO("MlpPolicy", gym.make("FrozenLake-v1"), n_steps=64, n_epochs=1)
    model.learn(64, ActionMaskCallback([NO_UP, lambda obs, info: [0, 1, 1, 1]]))
    assert set(model.rollout_buffer.actions.ravel()) == {1, 2}


class Parts(gym.Env):
    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Tuple(
        [spaces.Discrete(3, start=1), spaces.MultiBinary(2), spaces.MultiDiscrete([2, 4])]
    )

    def reset(self, *, seed=None, options=None):
        self.taken = getattr(self, "taken", [])
        return np.zeros(1, np.float32), {}

    def action_masks(self):
        return np.int8([1, 1, 0]), np.ones((2, 2), bool), (np.int8([0, 1]), np.ones(4, bool))

    def step(self, action):
        assert type(action) is tuple and self.action_space.contains(action)
        self.taken.append((action[0], *action[2].tolist()))
        return np.zeros(1, np.float32), 0.0, False, False, {}


@pytest.mark.parametrize(
    "wrap", [lambda env: env, lambda env: DummyVecEnv([lambda: env])], ids=["env", "vec"]
)
def test_a_tuple_of_discrete_parts(wrap):
    lesson = {"actions": list("abcde"), "rules": {"forbid": {"a": 1}, "only": {"e": "choice > 1"}}}
    MaskablePPO("MlpPolicy", teach(wrap(env := Parts()), lesson), n_steps=64, n_epochs=1).learn(64)
    assert set(env.taken) == {(2, 1, 2), (2, 1, 3)}
