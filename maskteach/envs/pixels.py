"""Pixels for the policy, while the teacher still reads the state."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from PIL import Image

from maskteach.errors import RunError
from maskteach.masks.own import KEY, Env

RAW_OBS = "raw_obs"
"""The key in `info` under which a wrapper that replaces the observation keeps it for teachers."""


class _KeepState(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        return obs, _kept(obs, info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated, _kept(obs, info)


def _kept(obs: Any, info: dict[str, Any]) -> dict[str, Any]:
    return info | {RAW_OBS: obs} | ({KEY: obs[KEY]} if isinstance(obs, dict) and KEY in obs else {})


def pixel_frames(env: Env, size: int = 84, frames: int = 4) -> Env:
    """Observations of shape (frames, size, size): the latest rendered frames, grey, as uint8.

    The env's own observation moves to `info["raw_obs"]`, and is what `obs` means in a lesson.

    Args:
        env: An env made with render_mode="rgb_array".
        size: The width and height of a frame, in pixels.
        frames: How many frames are stacked.
    """
    if env.render_mode != "rgb_array":
        raise RunError('pixel_frames needs an env made with render_mode="rgb_array"')

    def shrink(frame: Any) -> Any:
        # Gymnasium's ResizeObservation would need OpenCV.
        return np.asarray(Image.fromarray(frame).convert("L").resize((size, size), Image.Resampling.BOX))

    rendered: Env = wrappers.AddRenderObservation(_KeepState(env), render_only=True)
    small: Env = wrappers.TransformObservation(rendered, shrink, spaces.Box(0, 255, (size, size), np.uint8))
    return wrappers.FrameStackObservation(small, frames)
