"""PettingZoo's tic-tac-toe as a Gymnasium env, against an opponent who plays at random."""

from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo.classic.tictactoe import tictactoe


class TicTacToe(gym.Env[Any, Any]):
    """Who starts is drawn for each game. The observation is PettingZoo's, with its `action_mask`."""

    def __init__(self) -> None:
        self.game = tictactoe.raw_env()
        self.observation_space = self.game.observation_space("player_1")
        self.action_space = self.game.action_space("player_1")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.reset()
        self.me = self.game.possible_agents[self.np_random.integers(2)]
        self._answer()
        return self.game.observe(self.me), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.game.step(action)
        self._answer()
        reward = self.game.rewards[self.me]
        return (
            self.game.observe(self.me),
            reward,
            self.game.terminations[self.me],
            False,
            {"lost": reward < 0},
        )

    def _answer(self) -> None:
        if (player := self.game.agent_selection) != self.me and not self.game.terminations[player]:
            self.game.step(self.np_random.choice(np.flatnonzero(self.game.observe(player)["action_mask"])))


gym.register("TicTacToe-v0", TicTacToe, max_episode_steps=9)
