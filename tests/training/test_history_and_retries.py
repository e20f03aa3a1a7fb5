"""`history` shows a policy earlier observations, and `retry` plays failed episodes again."""

import gymnasium as gym
import numpy as np
import pytest
from run_kit import command, last
from stable_baselines3.common.vec_env import DummyVecEnv
from teaching_envs import Clock, only

import maskteach
from maskteach import LessonError, RunError, teach
from maskteach.masks.layout import bits_of
from maskteach.parallel.vec_env import RunVecEnv
from maskteach.runs.config import Config, load_config
from maskteach.training.trainer import Trainer


@pytest.mark.parametrize(("history", "backs"), [(2, [0, 1, 2]), ("2", [0, 1, 2]), ([3, 1], [0, 1, 3])])
def test_a_policy_sees_the_observations_so_far_back_and_never_those_of_another_episode(history, backs):
    env = teach(DummyVecEnv([Clock]), only(1), history=history)
    seen = [env.reset()[0].tolist()]
    for _ in range(7):
        [obs], _, _, [info] = env.step(np.array([1]))
        seen += [each.tolist() for each in (info.get("terminal_observation"), obs) if each is not None]
    assert seen == [[100 + max(time - back, 0) for back in backs] for time in (*range(7), 0, 1)]


def test_earlier_observations_are_mirrored_by_the_roles_of_now():
    env = teach(gym.make("maskteach/Walker-v0"), "walk", mirror=True, history=1)
    (before, _), swaps = env.reset(seed=0), 0
    order = [*range(4), *range(9, 14), *range(4, 9), *range(14, 24)]
    for _ in range(30):
        was_swapped = env.teacher.swapped
        obs, *_ = env.step(env.batch.layout.nearest(bits_of(env.teacher.mask), [0, 10, 10, 10, 10]))
        swaps += (has_swapped := env.teacher.swapped != was_swapped)
        assert (obs[24:] == before[order if has_swapped else range(24)]).all()
        before = obs
    assert swaps


@pytest.mark.parametrize(
    ("env", "history", "words"),
    [(Clock(), -1, "give a count"), (Clock(), [0], "from 1"), (gym.make("Taxi-v4"), 1, "needs a flat Box")],
)
def test_a_history_that_cannot_be_kept_is_refused(env, history, words):
    with pytest.raises(LessonError, match=words):
        teach(env, history=history)


SMALL = {"steps": 256, "envs": 4, "validation": {"episodes": 1, "playoff": 0}, "history": [2], "retry": 0.5}


@pytest.mark.parametrize("name", ["walk", "walk-sac"])
def test_a_run_with_both_resumes_and_its_export_acts_alike(name, tmp_path, capsys):
    config = load_config(name).changed(
        SMALL | {"sac": {"learning_starts": 20}, "env_kwargs": {"max_episode_steps": 20}}
    )
    with Trainer(config, tmp_path / "run") as trainer:
        trainer.run(total=128)
    assert not command(capsys, "train", "--resume", "--out", tmp_path / "run")[0]
    assert not command(capsys, "export", tmp_path / "run", "--last", "--out", tmp_path / "agent")[0]
    run, export = maskteach.load(tmp_path / "run", which="last"), maskteach.load(tmp_path / "agent")
    obs, info = (env := run.make_env()).reset(seed=0)
    run.reset(), export.reset()
    for _ in range(10):
        action = run.act(obs, info)
        assert (export.act(obs, info) == action).all()
        obs, *_, info = env.step(action)
    assert last(tmp_path / "run").normalizer["mean/"].shape == (24 + 3 + 24,)


def test_an_onboard_actor_sees_only_what_was_sensed_before(tmp_path):
    with Trainer(load_config("pup-trot").changed(SMALL | {"onboard": True}), tmp_path) as trainer:
        trainer.run()
    actor = last(tmp_path).weights["mlp_extractor.policy_net.0.weight"]
    assert not actor[:, -8:].any() and actor[:, -50:-8].all()


class Course(gym.Env):
    """An episode is one step on a drawn course, and those below 0.5 fail."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(1)

    def __init__(self, says):
        self.says = says

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.course = self.np_random.random(1, np.float32)
        return self.course, {}

    def step(self, action):
        passes = bool(self.course[0] >= 0.5)
        info = {"is_success": {"is_success": passes}, "fell": {"fell": not passes}}.get(self.says, {})
        return self.course, float(passes), True, False, info


def courses(says, workers=0):
    venv = RunVecEnv(lambda: Course(says), 2, workers, retry=0.5)
    venv.seed(3)
    seen = np.array([venv.reset(), *(venv.step(np.zeros(2, int))[0] for _ in range(400))])[..., 0]
    venv.close()
    return seen


@pytest.mark.parametrize("says", ["is_success", "fell", "nothing"])
def test_half_of_the_failures_and_no_success_are_played_again(says):
    seen = courses(says)
    is_again, has_failed = seen[1:] == seen[:-1], seen[:-1] < 0.5
    assert is_again[has_failed].mean() == pytest.approx(0.5, abs=0.06) and not is_again[~has_failed].any()


def test_retries_do_not_depend_on_the_workers():
    assert (courses("fell") == courses("fell", workers=2)).all()


def test_a_team_cannot_retry(tmp_path):
    with pytest.raises(RunError, match="retry: one member of a team"):
        Trainer(Config(env="maskteach/Paths-v0", retry=0.5), tmp_path)
