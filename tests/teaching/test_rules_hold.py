"""Under default settings a rule holds for the action that the env really gets, or the step is not made."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from run_kit import command
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.atari_wrappers import StickyActionEnv
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import maskteach
from maskteach import LessonError, MaskError, teach
from maskteach.callbacks import ActionMaskCallback, forget_lesson
from maskteach.envs import ActionRepeat


class Ledger(gym.Env):
    """It shows a random sign, and notes each action beside the sign that it followed."""

    observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self, space=None, info=None):
        self.action_space, self.info, self.got = space or spaces.Discrete(3), info or {}, []

    def get_action_meanings(self):
        return ["NOOP"]

    def _show(self):
        self.sign = int(self.np_random.choice([-1, 1]))
        return np.float32([self.sign])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._show(), self.info

    def step(self, action):
        self.got.append((self.sign, action))
        self.time += 1
        return self._show(), 0.0, self.time == 20, False, self.info


gym.register("Ledger-v0", Ledger, max_episode_steps=20)
NOT_THE_SIGN = {"format": 2, "actions": ["move"], "rules": [{"only": {"move": "choice != obs[0] + 1"}}]}
WITH_THE_SIGN = {
    "format": 2,
    "actions": ["push"],
    "rules": [{"commands": {"push": ["min(obs[0], 0)", "max(obs[0], 0)"]}}],
}


def not_the_sign(obs, info):
    return np.arange(3) != obs[0] + 1


@pytest.fixture(params=["plain", "vec", "worker"])
def play(request):
    """Takes random allowed actions, and gives what the innermost env got."""
    made = []

    def run(make, lesson=None, steps=120, **options):
        rng = np.random.default_rng(0)
        if request.param == "plain":
            env = DummyVecEnv([lambda: teach(make(), lesson, **options)])
        else:
            env = teach(
                DummyVecEnv([make]) if request.param == "vec" else SubprocVecEnv([make], "fork"),
                lesson,
                **options,
            )
        made.append(env)
        run.got = lambda: env.get_attr("got")[0]
        env.seed(0)
        env.reset()
        space = env.action_space
        for _ in range(steps):
            if isinstance(space, spaces.Box):
                env.step(rng.uniform(-1, 1, (1, *space.shape)))
                continue
            sizes = np.ravel(getattr(space, "nvec", getattr(space, "n", 0)))
            rows = np.split(env.env_method("action_masks")[0], np.cumsum(sizes)[:-1])
            env.step(np.reshape([rng.choice(np.flatnonzero(row)) for row in rows], (1, *space.shape)))
        return run.got()

    yield run
    for env in made:
        env.close()


def test_predict_without_masks_is_stopped_and_shown_the_right_call():
    env = teach(bare := Ledger(), NOT_THE_SIGN)
    model = MaskablePPO("MlpPolicy", env, seed=0)
    obs, _ = env.reset(seed=0)
    with pytest.raises(MaskError, match=r"predict\(obs, action_masks=env.action_masks\(\)\)"):
        for _ in range(19):
            obs = env.step(model.predict(obs)[0])[0]
    assert all(action != sign + 1 for sign, action in bare.got)


def test_a_model_does_not_act_without_its_lesson_unless_that_is_asked_for():
    bare = Ledger(info={"action_mask": [1, 1, 1]})
    model = MaskablePPO("MlpPolicy", ActionMasker(bare, lambda _: np.ones(3, bool)), n_steps=64, n_epochs=1)
    model.learn(64, ActionMaskCallback(NOT_THE_SIGN))
    for _ in range(2):
        with pytest.raises(MaskError, match="forget_lesson"):
            evaluate_policy(model, model.get_env(), 1)
    assert len(bare.got) == 64
    forget_lesson(model)
    evaluate_policy(model, model.get_env(), 1)
    assert len(bare.got) == 84


STICKY = {
    "Gymnasium's": lambda env: wrappers.StickyAction(env, 0.5),
    "SB3's": lambda env: StickyActionEnv(env, 0.5),
    "for three steps": lambda env: wrappers.StickyAction(env, 0.5, 3),
}


@pytest.mark.parametrize("lesson", [NOT_THE_SIGN, not_the_sign])
@pytest.mark.parametrize("kind", STICKY)
def test_a_rule_holds_beneath_a_sticky_wrapper(play, kind, lesson):
    got = play(lambda: STICKY[kind](Ledger()), lesson)
    assert len(got) == 120 and all(action != sign + 1 for sign, action in got)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("is_rescaled", [False, True])
def test_a_command_limit_holds_beneath_it(play, continuous, is_rescaled):
    def make():
        env = wrappers.StickyAction(Ledger(spaces.Box(-2, 2, (1,))), 0.5)
        return wrappers.RescaleAction(env, np.float32(0), np.float32(1)) if is_rescaled else env

    got = play(make, WITH_THE_SIGN, continuous=continuous)
    assert all(sign * action[0] >= -1e-6 for sign, action in got)
    assert sum(first[1][0] == second[1][0] for first, second in zip(got, got[1:], strict=False)) > 10  # noqa: RUF007


def test_the_lesson_remembers_what_the_env_got(play):
    lesson = {
        "format": 2,
        "actions": ["move"],
        "rules": [{"only": {"move": "choice != (last(move) + 1) % 3"}}],
    }
    moves = np.reshape(
        [action for _, action in play(lambda: STICKY["Gymnasium's"](Ledger()), lesson)], (6, 20)
    )
    assert (np.diff(moves) % 3 != 1).all()


class Slippery(gym.ActionWrapper):
    def action(self, action):
        return int(self.np_random.integers(3)) if self.np_random.random() < 0.3 else action


class Late(gym.Wrapper):
    waiting = 1

    def step(self, action):
        action, self.waiting = self.waiting, action
        return self.env.step(action)


@pytest.mark.filterwarnings("ignore:.*passes on the action")
@pytest.mark.parametrize("wrapper", [Slippery, Late])
def test_any_other_wrapper_that_would_break_a_rule_is_named_before_the_step(play, wrapper):
    with pytest.raises(MaskError, match=f"{wrapper.__name__} passes on the action"):
        play(lambda: wrapper(Ledger()), NOT_THE_SIGN)
    assert all(action != sign + 1 for sign, action in play.got())


def test_a_wrapper_may_say_that_the_lesson_speaks_of_its_actions(play):
    class Reversed(gym.ActionWrapper):
        converts_actions = True

        def action(self, action):
            return 2 - action

    assert all(2 - action != sign + 1 for sign, action in play(lambda: Reversed(Ledger()), NOT_THE_SIGN))


def test_a_rule_holds_beneath_a_configs_sticky_wrapper_for_a_run_and_its_agents(tmp_path, capsys):
    maskteach.save_lesson(maskteach.load_lesson(NOT_THE_SIGN), tmp_path / "lesson.yaml")
    (tmp_path / "config.yaml").write_text(
        "{env: Ledger-v0, lesson: lesson.yaml, wrappers: [{StickyAction: {repeat_action_probability: 0.5}}],"
        " steps: 32, envs: 2, ppo: {n_steps: 16, batch_size: 32}, validation: {episodes: 1}}"
    )
    assert command(capsys, "train", "--config", tmp_path / "config.yaml", "--out", tmp_path / "run")[0] == 0
    assert command(capsys, "export", tmp_path / "run", "--out", tmp_path / "agent")[0] == 0
    for name in ("run", "agent"):
        env = (agent := maskteach.load(tmp_path / name)).make_env()
        for seed in range(4):
            obs, info = env.reset(seed=seed)
            agent.reset()
            for _ in range(20):
                obs, *_, info = env.step(agent.act(obs, info, deterministic=False))
        assert all(action != sign + 1 for sign, action in env.unwrapped.got)


def test_an_inner_mask_holds_beneath_action_masker(play):
    def make():
        inner = ActionMasker(Ledger(), lambda env: np.arange(3) != env.sign + 1)
        return ActionRepeat(ActionMasker(inner, lambda _: np.ones(3, bool)), 1)

    assert all(action != sign + 1 for sign, action in play(make))


@pytest.mark.parametrize("ends", [[0.02, 0.08], ["0.04 * obs[0] - 0.01", "0.04 * obs[0] + 0.01"]])
def test_a_range_between_bins_lets_nothing_through(ends):
    lesson = {"format": 2, "actions": ["push"], "rules": [{"commands": {"push": ends}}]}
    with pytest.raises((MaskError, LessonError), match="no bin lies inside this range"):
        env = teach(Ledger(spaces.Discrete(21)), lesson)
        env.reset(seed=0)
        env.action_masks()


@pytest.mark.parametrize("ends", [[0.02, 0.08], [-0.37, -0.37]])
def test_on_a_box_the_nearest_bin_is_moved_into_the_range(ends):
    lesson = {"format": 2, "actions": ["push"], "rules": [{"commands": {"push": ends}}]}
    env = teach(Ledger(spaces.Box(-1, 1, (1,), np.float64)), lesson)
    env.reset(seed=0)
    for choice in np.flatnonzero(env.action_masks()):
        env.step([choice])
    assert env.unwrapped.got and all(ends[0] <= action[0] <= ends[1] for _, action in env.unwrapped.got)


def test_a_range_between_whole_numbers_lets_nothing_through():
    lesson = {"format": 2, "actions": ["push"], "rules": [{"commands": {"push": [0.1, 0.4]}}]}
    with pytest.raises((MaskError, LessonError), match="lies inside this range"):
        env = teach(Ledger(spaces.Box(-1, 1, (1,), int)), lesson)
        env.reset(seed=0)
        env.action_masks()


class Resized(Ledger):
    def __init__(self, first, later, has_mask=False):
        super().__init__(first)
        self.later, self.has_mask = later, has_mask

    def reset(self, *, seed=None, options=None):
        obs, _ = super().reset(seed=seed)
        self.action_space = self.later[self.np_random.integers(len(self.later))]
        self.info = {"action_mask": np.ones(self.action_space.n, bool)} if self.has_mask else {}
        return obs, self.info

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(action)


@pytest.mark.parametrize(
    ("first", "later", "has_mask"),
    [
        (spaces.Discrete(5), [spaces.Discrete(2), spaces.Discrete(5), spaces.Discrete(2, start=2)], False),
        (spaces.Discrete(5), [spaces.Discrete(2), spaces.Discrete(5), spaces.Discrete(2, start=2)], True),
        (spaces.MultiDiscrete([4, 4]), [spaces.MultiDiscrete([2, 4]), spaces.MultiDiscrete([4, 1])], False),
        (spaces.Box(-2, 2, (1,)), [spaces.Box(0, 1, (1,)), spaces.Box(-2, -0.5, (1,))], False),
    ],
)
def test_an_action_space_that_narrows_at_a_reset_is_kept_to(play, first, later, has_mask):
    lesson = {"format": 2, "actions": list("ab"[: (first.shape or [1])[0]])}
    got = play(lambda: Resized(first, later, has_mask), lesson, 200)
    assert len({str(action) for _, action in got}) >= 5


@pytest.mark.parametrize("later", [spaces.Discrete(6), spaces.MultiDiscrete([2, 2])])
def test_one_that_outgrows_the_policy_is_refused(play, later):
    with pytest.raises(MaskError, match="action space has changed"):
        play(lambda: Resized(spaces.Discrete(5), [later]), NOT_THE_SIGN)


YARD = spaces.Dict(dest=spaces.Discrete(3), source=spaces.Discrete(4), tilt=spaces.MultiDiscrete([2, 2]))
BY_NAME = {
    "format": 2,
    "actions": ["tilt_x", "Source", "dest", "tilt_y"],
    "rules": [{"forbid": {"source": [0, 1], "tilt_x": [0]}}],
}
OWN = {"source": [1, 1, 0, 1], "tilt": None, "dest": np.int8([0, 1, 1])}


@pytest.mark.parametrize("mask", [OWN, [0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1]])
@pytest.mark.parametrize("giver", ["env", "teacher"])
def test_a_dict_action_is_matched_by_name_and_takes_a_dict_mask(play, mask, giver):
    info, beside = ({"action_mask": mask}, []) if giver == "env" else ({}, [lambda obs, info: mask])
    got = play(lambda: Ledger(YARD, info), [BY_NAME, *beside])
    seen = {(action["source"], action["dest"], *action["tilt"]) for _, action in got}
    assert seen == {(3, dest, 1, tilt) for dest in (1, 2) for tilt in (0, 1)}


def test_a_later_key_can_be_the_earlier_action():
    lesson = BY_NAME | {"rules": [{"given": {"source": [3]}, "allow": {"dest": [2]}}]}
    env = teach(bare := Ledger(YARD), lesson, dependent=True)
    env.reset()
    with pytest.raises(MaskError, match="dest = 1 is forbidden"):
        env.step([0, 3, 1, 0])
    env.step([0, 3, 2, 0])
    assert (bare.got[0][1]["source"], bare.got[0][1]["dest"]) == (3, 2)


def test_a_dict_mask_with_other_keys_is_refused():
    with pytest.raises(MaskError, match=r"has the parts \['src', 'dest'\]"):
        teach(Ledger(YARD, {"action_mask": {"src": None, "dest": None}})).reset()


def test_an_ended_env_gives_a_mask_to_gymnasiums_vector_envs():
    lesson = {"format": 2, "actions": ["move"], "rules": [{"only": {"move": "episode_steps <= 20"}}]}
    envs = gym.make_vec("Ledger-v0", 2, "sync", wrappers=[lambda env: teach(env, lesson)])
    envs.reset(seed=0)
    ends = [envs.step(np.argmax(envs.call("action_masks"), 1))[2].all() for _ in range(42)]
    assert np.flatnonzero(ends).tolist() == [19, 40]
