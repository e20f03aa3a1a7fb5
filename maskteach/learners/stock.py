"""Going on, with masks, from what Stable-Baselines3's own learners have saved."""

import inspect
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm


def take_over_policy(model: BaseAlgorithm, masked: type, **settings: Any) -> bool:
    """If `load` has given the model a stock policy's class, puts the masked one in its place, and says so."""
    if issubclass(model.policy_class, masked):
        return False
    extractor = inspect.signature(model.policy_class).parameters["features_extractor_class"].default
    model.policy_kwargs = {"features_extractor_class": extractor} | model.policy_kwargs | settings
    model.policy_class = masked
    return True
