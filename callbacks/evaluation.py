"""Callbacks that play the model under the lesson it is training with, and so cannot forget masks."""

import inspect
import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from maskteach.callbacks.stacked_play import StackedPlay
from maskteach.callbacks.stacks import (
    compare_limits,
    compare_wrappers,
    limit_sources,
    share_statistics,
    wrapper_names,
)
from maskteach.envs.seeding import generators_kept
from maskteach.envs.vec_stack import has_attr
from maskteach.errors import MaskError, RunError
from maskteach.files.writing import write_together
from maskteach.lesson.loading import save_lesson
from maskteach.lesson.schema import Lesson
from maskteach.masks.survey import Env, layers
from maskteach.rollout.acting import predict
from maskteach.rollout.drawing import record_gif
from maskteach.rollout.play import summarize
from maskteach.rollout.team_play import make_player
from maskteach.teaching import Setup, Teaching
from maskteach.teaching.wrappers.env import TaughtEnv
from maskteach.teaching.wrappers.vec_env import CALL

VALIDATION_SEED = 1_000_000


class _PlayingCallback(BaseCallback):
    def __init__(self, env: Env | Callable[[], Env], every: int, seed: int, verbose: int) -> None:
        super().__init__(verbose)
        if isinstance(env, VecEnv):
            raise MaskError(
                "give a plain Gymnasium env: the callback adds the lesson and the normaliser itself"
            )
        if every < 1:
            raise RunError(f"every is {every}; give a number of steps above 0")
        self.env: Env = env() if callable(env) else env
        if isinstance(self.env, TaughtEnv):
            self.env = self.env.env
        if any(isinstance(layer, TaughtEnv) for layer in layers(self.env)):
            raise MaskError("give an env that is not taught: the callback adds the current lesson itself")
        if "team_size" in self.env.metadata:
            raise MaskError("one member of a team cannot play alone; score a team with `maskteach evaluate`")
        self.every, self.seed = every, seed
        self._played = 0

    def _on_training_start(self) -> None:
        self._played = self.num_timesteps
        venv = self.training_env
        who = type(self).__name__
        if not has_attr(venv, CALL):
            raise MaskError(f"{who} needs a teacher: add ActionMaskCallback, or use teach()")
        stacked = self._stacked()
        stacked.check_wrappers()
        player = stacked.player
        with generators_kept(self.env):
            player.start(player.slots[0], self.seed)
        compare_limits(venv, limit_sources(player.batch), who)
        compare_wrappers(venv, wrapper_names(self.env), who)

    def _is_due(self) -> bool:
        if self.num_timesteps // self.every == self._played // self.every:
            return False
        self._played = self.num_timesteps
        return True

    def _stacked(self) -> StackedPlay:
        setup: Setup = self.training_env.env_method(CALL, "setup", indices=0)[0]
        share_statistics(self.training_env, self.env)
        options = replace(setup.options, links=setup.layout.links)
        return StackedPlay(make_player([self.env], setup.lesson, options), self.model)

    def _act(self, obs: Any, limits: Any) -> Any:
        takes_masks = "action_masks" in inspect.signature(self.model.policy.predict).parameters
        more = {"action_masks": limits} if takes_masks else {}
        return predict(self.model, obs, limits, lambda seen: seen, True, **more)


class TaughtEvalCallback(_PlayingCallback):
    """Scores the model on the env's own reward, keeps the best one, and can stop at a score.

    It plays behind copies of the model's VecEnv wrappers. The scores are logged under `eval/`, and kept in
    `last_mean_return` and `best_mean_return`.

    Args:
        env: An env like the training envs, untaught, or a function that makes one.
        every: The decisions between evaluations, summed over the training envs.
        episodes: Episode i uses the seed `seed + i`, the same at every evaluation.
        seed: The first episode's.
        best_dir: Where to keep best_model.zip, with its lesson.yaml and vecnormalize.pkl.
        stop_at: Training stops once the mean return reaches this.
        verbose: As for any SB3 callback.

    >>> import gymnasium as gym
    >>> from maskteach.callbacks import ActionMaskCallback
    >>> from sb3_contrib import MaskablePPO
    >>> scores = TaughtEvalCallback(gym.make("Taxi-v4"), every=64, episodes=2)
    >>> _ = MaskablePPO("MlpPolicy", gym.make("Taxi-v4"), n_steps=64).learn(64, [ActionMaskCallback("taxi"), scores])
    >>> scores.last_mean_return >= -200
    True
    """

    def __init__(
        self,
        env: Env | Callable[[], Env],
        *,
        every: int = 10_000,
        episodes: int = 20,
        seed: int = VALIDATION_SEED,
        best_dir: str | os.PathLike[str] | None = None,
        stop_at: float | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(env, every, seed, verbose)
        if episodes < 1:
            raise RunError(f"episodes is {episodes}; give 1 or more")
        self.episodes, self.best_dir, self.stop_at = episodes, best_dir, stop_at
        self.best_mean_return = self.last_mean_return = -float("inf")
        self.best_lesson: Teaching = None

    def _on_step(self) -> bool:
        if not self._is_due():
            return True
        stacked = self._stacked()
        summary = summarize(stacked.play(range(self.seed, self.seed + self.episodes), self._act), self.env)
        for name, value in summary.items():
            if isinstance(value, int | float):
                self.logger.record(f"eval/{name}", value)
        self.logger.dump(self.num_timesteps)
        self.last_mean_return = summary["mean_return"]
        if self.last_mean_return > self.best_mean_return:
            self.best_mean_return, self.best_lesson = self.last_mean_return, stacked.player.batch.lesson
            self._keep()
        return self.stop_at is None or self.last_mean_return < self.stop_at

    def _keep(self) -> None:
        if self.best_dir is None:
            return
        folder = Path(self.best_dir)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            self.model.save(Path(scratch, "best_model.zip"))
            if isinstance(self.best_lesson, Lesson):
                save_lesson(self.best_lesson, Path(scratch, "lesson.yaml"))
            if (normalizer := self.model.get_vec_normalize_env()) is not None:
                normalizer.save(os.path.join(scratch, "vecnormalize.pkl"))
            # The best model so far stays whole until its successor is.
            write_together({folder / file.name: file.read_bytes() for file in Path(scratch).iterdir()})


class GifCallback(_PlayingCallback):
    """Records an episode as `folder/step-N.gif`, with the phase and the ranges drawn in.

    Args:
        env: An env made with render_mode="rgb_array", untaught, or a function that makes one.
        folder: Where the GIFs go.
        every: The decisions between GIFs, summed over the training envs.
        seed: That of the episode, the same for every GIF.
        max_steps: Cuts the episode short after this many decisions.
        verbose: As for any SB3 callback.
    """

    def __init__(
        self,
        env: Env | Callable[[], Env],
        folder: str | os.PathLike[str],
        *,
        every: int = 50_000,
        seed: int = VALIDATION_SEED,
        max_steps: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(env, every, seed, verbose)
        if self.env.render_mode != "rgb_array":
            raise RunError('GifCallback needs an env made with render_mode="rgb_array"')
        self.folder, self.max_steps = Path(folder), max_steps

    def _on_step(self) -> bool:
        if self._is_due():
            path = self.folder / f"step-{self.num_timesteps}.gif"
            stacked = self._stacked()
            record_gif(stacked.player, self._act, self.seed, path, self.max_steps, stacked.play)
        return True
