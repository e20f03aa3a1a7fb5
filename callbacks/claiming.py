"""Keeping PPO exact where agents' claims narrow each other's masks after the policy has chosen."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import obs_as_tensor

from maskteach.envs.batches import row
from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.sb3_private import last_observation
from maskteach.teaching import claimed_dimension
from maskteach.teaching.wrappers.vec_env import TaughtVecEnv


def lend_policy(env: TaughtVecEnv, model: BaseAlgorithm | None) -> None:
    """Lets the teachers have the model choose again; with None, no longer."""
    env.chooser, env.settled = None, []
    if model is None:
        return

    def check() -> None:
        claimed = claimed_dimension(env.batch)
        if claimed is not None and (
            not isinstance(model, MaskablePPO) or claimed in getattr(model.policy, "ordered", ())
        ):
            raise MaskError("`claims` need MaskablePPO, and an action whose choices are no commands")

    def choose(rows: list[int], masks: Array) -> Array:
        check()  # an edit may have brought the claims
        with torch.no_grad():
            obs = obs_as_tensor(row(last_observation(model), rows), model.device)
            return np.asarray(model.policy(obs, action_masks=masks)[0].cpu())

    check()
    env.chooser = choose


def store_settled(env: TaughtVecEnv, model: Any) -> None:
    """Puts the choices that were made, their masks and their chances into the rollout that has just ended."""
    buffer, settled, env.settled = getattr(model, "rollout_buffer", None), env.settled, []
    if not (settled and buffer):
        return
    choices, masks = (np.array(each) for each in zip(*settled, strict=True))
    steps = np.arange(
        buffer.buffer_size - len(settled), buffer.buffer_size
    )  # an edit may have brought the claims
    at, rows = np.nonzero((masks != buffer.action_masks[steps]).any(2))
    if len(at):
        changed = steps[at], rows
        buffer.actions[changed], buffer.action_masks[changed] = choices[at, rows], masks[at, rows]
        obs = obs_as_tensor(row(buffer.observations, changed), model.device)
        actions = torch.as_tensor(choices[at, rows], device=model.device).reshape(
            -1, *model.action_space.shape
        )
        with torch.no_grad():
            chances = model.policy.get_distribution(obs, masks[at, rows]).log_prob(actions)
        buffer.log_probs[changed] = chances.cpu().numpy()
