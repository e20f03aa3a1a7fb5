"""A first config and lesson for a PettingZoo env."""

import math
from copy import deepcopy
from typing import Any

from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

from maskteach.agents.team import members_of
from maskteach.masks.survey import Env
from maskteach.policy.extractors import board_in

_FOR_GAMES = """\
envs: 128
actors: 2                      # processes that share those and collect rollouts; as many as you have cores
normalize: false
policy: {policy}
ppo:
  n_steps: 16
  batch_size: 256
  optimizer: soap
  final_learning_rate: 5e-5
{learning}# Against random moves, which every later model beats alike: the tolerance keeps the latest.
validation: {{every: {every:_}, episodes: 100, tolerance: 0.2{sample}}}
"""

_ON_A_BOARD = """\
  n_epochs: 3
  learning_rate: 3e-3
  gamma: 0.7                   # a short view at first, in which wins and blunders stand out
  final_gamma: 0.85
  gae_lambda: 0.4
  ent_coef: 0.2
  final_ent_coef: 0.05
"""

_IN_A_SMALL_GAME = """\
  n_epochs: 3
  learning_rate: 1e-3
  gamma: 0.99
  gae_lambda: 0.8
  ent_coef: 0.3                # at first it tries every opening, and so learns how each is punished
  final_ent_coef: 0.02
"""

_FOR_TEAMS = """\
envs: {envs:<25}# agents, in whole teams of {size}
actors: 2                      # processes that share those and collect rollouts; as many as you have cores
policy: {{layers: [128, 128], layer_norm: true, spread: 0.5}}
ppo:
  n_steps: 32
  batch_size: 512
  n_epochs: 3
  optimizer: soap
  learning_rate: 2e-3
  final_learning_rate: 1e-4
  gamma: 0.97
  gae_lambda: 0.8
  ent_coef: 0.01
validation: {{every: {every:_}, episodes: 40}}
"""

_MIXED = "# `sample`: with hidden cards, a player who always does the same is found out. So its agent draws its moves.\n"
DEALS = 8

HINTS = """\
  # who: info["agent_index"]   # which agent it is; `show: [who]` in the config tells the policy
  # shared: info["state"][0]   # of a team's shared state, if the env has one
"""


def game_settings(env: Env) -> tuple[int, str]:
    """The steps, and how to learn."""
    if "team_size" in env.metadata:
        size = len(members_of(env))
        steps = max(int(round(2_000_000 / size, -4)), 10_000)
        return steps, _FOR_TEAMS.format(envs=size * math.ceil(128 / size), size=size, every=steps // 10)
    space = env.observation_space
    has_board = board_in(space) is not None
    is_large = isinstance(env.action_space, spaces.Discrete) and int(env.action_space.n) > 1000
    steps = 200_000 if is_large else 3_000_000 if has_board else 800_000
    layers = (
        f"board: true, layers: {[128] * is_large}, critic_layers: [64]" if has_board else "layers: [128, 128]"
    )
    policy = f"{{{layers}, layer_norm: true}}"
    learning = _ON_A_BOARD if has_board else _IN_A_SMALL_GAME
    is_mixed = not has_board and _is_dealt(env.unwrapped.game)  # type: ignore[attr-defined]
    settings = _FOR_GAMES.format(
        policy=policy, learning=learning, every=steps // 10, sample=", sample: true" * is_mixed
    )
    return steps, settings + _MIXED * is_mixed


def _is_dealt(game: Any) -> bool:
    """Whether what the first player sees is left to chance."""
    seen = []
    for seed in range(DEALS):
        game.reset(seed=seed)
        seen.append(deepcopy(game.observe(game.agent_selection)))
    return not all(data_equivalence(seen[0], each) for each in seen)
