"""One way to let any learner's policy choose for a Player."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy

from maskteach import sb3_private
from maskteach.masks.layout import Array
from maskteach.rollout.play import RecurrentObs
from maskteach.teaching import Allowed


@contextmanager
def drawing_from(seed: int) -> Iterator[None]:
    """Sampled actions follow from this seed, and torch's generator is then left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def has_memory(policy: BasePolicy) -> bool:
    return hasattr(policy, "lstm_actor")


def predict(model: Any, obs: Any, limits: Any, normalize: Any, deterministic: bool, **more: Any) -> Array:
    """The choices, for what `Player.inputs` gives. `more` goes to the `predict` of the model, or of a policy."""
    if isinstance(obs, RecurrentObs):
        before = obs.states(
            (np.zeros(getattr(model, "policy", model).lstm_hidden_state_shape, np.float32),) * 2
        )
        actions, after = model.predict(normalize(obs.obs), before, None, deterministic, **more)
        obs.keep(before, after)
    else:
        actions, _ = model.predict(normalize(obs), deterministic=deterministic, **more)
    return limits.choices(actions) if isinstance(limits, Allowed) else np.asarray(actions)


def choose(policy: Any, obs: Any, limits: Any, normalize: Any, deterministic: bool) -> Array:
    """The same for a policy of a run, with less overhead."""
    if isinstance(obs, RecurrentObs):
        return predict(policy, obs, limits, normalize, deterministic, action_masks=limits)
    with torch.no_grad():
        tensor, _ = policy.obs_to_tensor(normalize(obs))
        if isinstance(limits, Allowed):
            return limits.choices(policy(tensor, deterministic).numpy())
        return np.asarray(sb3_private.act(policy, tensor, limits, deterministic).numpy())
