"""`pettingzoo_vec_env`: PettingZoo's envs for a person's own SB3 code."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from maskteach.agents.finding import as_env, make_game
from maskteach.agents.seat import Seat, at_random, mask_in
from maskteach.agents.team import members_of
from maskteach.envs.batches import row
from maskteach.envs.protocols import ABSENT, WAITING
from maskteach.errors import RunError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Array, Layout
from maskteach.masks.survey import KEY, METHOD
from maskteach.parallel.vec_env import RunVecEnv
from maskteach.rollout.crowd import Crowd
from maskteach.runs.model_opponent import ModelOpponent
from maskteach.sb3_private import env_indices
from maskteach.teaching import Options, Purpose, Teachers


class GameVecEnv(RunVecEnv):
    """A row for each member of each team, or one for each turn-taking game."""

    _taught: Crowd | None = None
    _is_taught = False

    def reset(self) -> VecEnvObs:
        self._seen = super().reset(), list(self.reset_infos)
        return self._seen[0]

    def step_wait(self) -> VecEnvStepReturn:
        obs, _, dones, infos = result = super().step_wait()
        self._seen = (
            obs,
            [
                first if done else info
                for first, info, done in zip(self.reset_infos, infos, dones, strict=True)
            ],
        )
        return result

    def _masks(self, observations: Any, infos: Any) -> Array:
        codec = ActionCodec(self.action_space)
        layout, rows = Layout(codec.sizes), []
        for obs, info in zip(observations, infos, strict=True):
            mask = mask_in(obs, info)
            if ABSENT in info or WAITING in info:
                own: Sequence[int] = [1] * len(layout.sizes)
            else:
                own = layout.everything if mask is None else codec.read_mask(mask, KEY, True)
            rows.append(layout.pack(own))
        return layout.to_array(rows)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == METHOD or super().has_attr(attr_name)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != METHOD:
            return super().env_method(method_name, *args, indices=indices, **kwargs)
        wanted, (obs, infos) = env_indices(self, indices), self._seen
        return list(self._masks([row(obs, index) for index in wanted], [infos[index] for index in wanted]))

    @property
    def has_opponents(self) -> bool:
        return isinstance(self.envs[0], Seat)

    def teach_opponents(self, batch: Teachers | None) -> None:
        """The other seats keep to the lesson of these teachers; with None, to the game's own masks alone."""
        self._is_taught = batch is not None
        if batch is not None and (self._taught is None or self._taught.batch is not batch):
            self._taught = Crowd(batch)
        for seat in self.envs:
            if isinstance(seat, Seat):
                seat.random_moves = self._crowd().at_random if self._is_taught else at_random

    def _crowd(self) -> Crowd:
        return self._taught if self._taught and self._is_taught else self._untaught

    @cached_property
    def _untaught(self) -> Crowd:
        return Crowd(Teachers.of_envs(self.envs[:1], None, Options(), Purpose()))

    def play_against(self, model: Any) -> None:
        """In a turn-taking game, lets a masked model make the other seats' moves: the one that learns, for self-play.

        Args:
            model: It moves within the game's masks and the learner's lesson, and sees the game through the wrappers
                of its own VecEnv, so load a saved one with `env=`. None for random moves.
        """
        if not self.has_opponents:
            raise RunError(
                "agents that move at once have no opponents in training: one policy moves them all"
            )
        opponent = None if model is None else ModelOpponent(model, self._crowd)
        for seat in self.envs:
            cast(Seat, seat).opponent = opponent


def pettingzoo_vec_env(env: str | Callable[..., Any] | Any, games: int = 1, **kwargs: Any) -> GameVecEnv:
    """An SB3 VecEnv, with masks, for a PettingZoo env of either kind.

    In a turn-taking game the learner has a seat that is drawn anew for each game, and the other seats move at random
    until `play_against` is called. A lesson holds for them too. A team that moves at once has a row for each agent.

    Args:
        env: A PettingZoo id, a function that makes an env, or for one game, the env itself.
        games: How many are played side by side.
        kwargs: For the id or the function.

    >>> from sb3_contrib import MaskablePPO
    >>> venv = pettingzoo_vec_env("classic/tictactoe-v3", games=4)
    >>> model = MaskablePPO("MultiInputPolicy", venv, n_steps=16)
    >>> venv.play_against(model)
    >>> model.learn(64).num_timesteps
    64
    """
    if not (isinstance(env, str) or callable(env)) and (games > 1 or kwargs):
        raise RunError("one env is one game; give its id, or a function that makes it")
    made = [
        make_game(env, kwargs) if isinstance(env, str) else as_env(env(**kwargs) if callable(env) else env)
        for _ in range(games)
    ]
    return GameVecEnv(iter(made).__next__, games * len(members_of(made[0])))
