"""TaughtEvalCallback and GifCallback."""

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from teaching_envs import HALVES, HALVES_PAIRS, Clock, lesson, only, pairs, small_model

from maskteach import MaskError, RunError, load_lesson, teach
from maskteach.callbacks import ActionMaskCallback, GifCallback, TaughtEvalCallback


class Schedule(BaseCallback):
    def __init__(self, masks, lessons):
        super().__init__()
        self.masks, self.lessons = masks, lessons

    def _on_step(self):
        if self.n_calls in self.lessons:
            self.masks.set_lesson(self.lessons[self.n_calls])
        return True


def test_evaluation_uses_the_current_lesson_and_keeps_the_best_model_with_it(tmp_path):
    masks, env = ActionMaskCallback(only(0)), Clock()
    evaluation = TaughtEvalCallback(env, every=20, episodes=1, best_dir=tmp_path)
    model = small_model(VecNormalize(DummyVecEnv([Clock])))
    model.learn(64, [evaluation, masks, Schedule(masks, {30: only(1), 50: only(2)})])
    assert [action for _, action in env.log] == [0] * 6 + [1] * 6 + [2] * 6
    assert (evaluation.best_mean_return, evaluation.last_mean_return) == (6, 0)
    assert load_lesson(tmp_path / "lesson.yaml") == only(1)
    assert MaskablePPO.load(tmp_path / "best_model.zip").num_timesteps == 40
    normalizer = VecNormalize.load(tmp_path / "vecnormalize.pkl", DummyVecEnv([Clock]))
    assert normalizer.obs_rms.count == pytest.approx(41, abs=0.01)


def test_evaluation_stops_at_a_score_which_leaves_out_bonuses_and_endings():
    text = HALVES.replace("[0, 1]", "[1]").replace("clock >= 3", "clock >= 3, end: true, bonus: 50")
    evaluation = TaughtEvalCallback(Clock, every=10, episodes=2, stop_at=6)
    model = small_model(Clock()).learn(640, [ActionMaskCallback(lesson(text)), evaluation])
    assert (model.num_timesteps, evaluation.last_mean_return) == (10, 6)


def test_evaluation_shows_the_policy_what_training_does():
    env = VecNormalize(teach(DummyVecEnv([Clock]), lesson(HALVES), show="phase"))
    model, shown = small_model(env), []
    predict = model.predict
    model.predict = lambda obs, **more: shown.append(obs) or predict(obs, **more)
    model.learn(64, TaughtEvalCallback(played := Clock(), every=64, episodes=1))
    raw = np.array([[100 + time, time < 3, time >= 3] for time in range(6)])
    assert np.concatenate(shown) == pytest.approx(env.normalize_obs(raw))
    assert pairs([played.log]) <= HALVES_PAIRS


def test_evaluation_does_not_change_what_is_learned():
    def weights(*more):
        model = small_model(Clock()).learn(128, [ActionMaskCallback(lesson(HALVES)), *more])
        return model.policy.parameters_to_vector()

    assert np.array_equal(weights(), weights(TaughtEvalCallback(Clock, every=50, episodes=1)))


def test_gifs_show_an_episode_under_the_lesson(tmp_path):
    env = Clock(render_mode="rgb_array")
    gifs = GifCallback(env, tmp_path / "gifs", every=30)
    small_model(Clock()).learn(64, [ActionMaskCallback(lesson(HALVES)), gifs])
    assert sorted(path.name for path in (tmp_path / "gifs").iterdir()) == ["step-30.gif", "step-60.gif"]
    with Image.open(tmp_path / "gifs/step-60.gif") as gif:
        assert gif.n_frames == 7
    assert len(env.log) == 12 and pairs([env.log]) <= HALVES_PAIRS


def test_what_cannot_be_played_rightly_is_refused(tmp_path):
    with pytest.raises(MaskError, match="plain Gymnasium env"):
        TaughtEvalCallback(DummyVecEnv([Clock]))
    with pytest.raises(MaskError, match="not taught"):
        TaughtEvalCallback(gym.Wrapper(teach(Clock(), only(0))))
    with pytest.raises(RunError, match="rgb_array"):
        GifCallback(Clock, tmp_path)
    with pytest.raises(MaskError, match="needs a teacher"):
        small_model(Clock()).learn(1, TaughtEvalCallback(Clock))
