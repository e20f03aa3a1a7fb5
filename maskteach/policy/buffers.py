"""Rollout buffers: wide enough for dependent masks, or mindful of a model's lesson."""

import pydoc
from typing import Any

import numpy as np
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer, MaskableRolloutBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer

from maskteach.errors import MaskError
from maskteach.masks import provenance
from maskteach.masks.choices import choice_keys
from maskteach.masks.layout import Layout
from maskteach.policy.choice_policy import ChoicePolicy
from maskteach.policy.head import TaughtHead


class _Wide:
    """Keeps masks of any width, as bools, which take a quarter of the memory of sb3-contrib's floats."""

    def __init__(self, *args: Any, width: int, **kwargs: Any) -> None:
        self.width = width
        super().__init__(*args, **kwargs)

    def reset(self: Any) -> None:
        (DictRolloutBuffer if isinstance(self, DictRolloutBuffer) else RolloutBuffer).reset(self)
        self.mask_dims = self.width
        self.action_masks = np.zeros((self.buffer_size, self.n_envs, self.width), dtype=bool)


class WideBuffer(_Wide, MaskableRolloutBuffer):
    pass


class WideDictBuffer(_Wide, MaskableDictRolloutBuffer):
    pass


def wide_buffer(space: spaces.Space[Any]) -> type[WideBuffer] | type[WideDictBuffer]:
    """The class for observations of this space."""
    return WideDictBuffer if isinstance(space, spaces.Dict) else WideBuffer


class _Reminding:
    """At its first step it looks whether the model's lesson has given the masks."""

    must_remind = True

    def add(self: Any, *args: Any, **kwargs: Any) -> None:
        if self.must_remind:
            provenance.remind(self.action_space)
            self.must_remind = False
        super().add(*args, **kwargs)  # type: ignore[misc]


class RemindingBuffer(_Reminding, MaskableRolloutBuffer):
    pass


class RemindingDictBuffer(_Reminding, MaskableDictRolloutBuffer):
    pass


class _MakesReminders:
    """As a model's `rollout_buffer_class`, it is all of maskteach that runs once a stock policy has been loaded."""

    def __call__(self, size: int, space: Any, *args: Any, **kwargs: Any) -> Any:
        return (RemindingDictBuffer if isinstance(space, spaces.Dict) else RemindingBuffer)(
            size, space, *args, **kwargs
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Where maskteach is not installed this gives None, for which MaskablePPO takes its own class.
        return pydoc.locate, (f"{__name__}.REMINDING",)


REMINDING: Any = _MakesReminders()


def fit_to_layout(model: BaseAlgorithm, layout: Layout) -> None:
    """Makes a model's policy and buffer take masks of this layout, in a way that `save` keeps."""
    policy = model.policy
    if any(key.kind == "prefer" for key in choice_keys(policy.observation_space)) and not isinstance(
        policy, ChoicePolicy
    ):
        raise MaskError(
            f"{type(policy).__name__} cannot follow `prefer`; use MaskablePPO with maskteach.TaughtPolicy"
        )
    if not isinstance(policy, TaughtHead):
        if layout.links:
            raise MaskError(
                f"{type(policy).__name__} cannot honour dependent masks (`given`); use TaughtPolicy"
            )
        return
    if policy.layout != layout:
        policy.set_links(layout.links)
        model.policy_kwargs = model.policy_kwargs | {"links": layout.links}
    if not isinstance(model, MaskablePPO) or model.rollout_buffer.mask_dims == layout.width:
        return
    kind = wide_buffer(model.observation_space)
    model.rollout_buffer_class, model.rollout_buffer_kwargs = kind, {"width": layout.width}
    model.rollout_buffer = kind(  # type: ignore[assignment]
        model.n_steps,
        model.observation_space,
        model.action_space,
        model.device,
        gamma=model.gamma,
        gae_lambda=model.gae_lambda,
        n_envs=model.n_envs,
        width=layout.width,
    )
