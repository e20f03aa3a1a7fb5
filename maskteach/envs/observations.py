"""Another observation for the policy, while the teacher still reads the env's own."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from operator import getitem
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from PIL import Image

from maskteach.errors import RunError
from maskteach.masks.survey import KEY, Env

RAW_OBS = "raw_obs"
"""The key in `info` under which a wrapper that replaces the observation keeps it for teachers."""
SMALLEST_IMAGE = 36
Part = tuple[tuple[Any, ...], spaces.Space[Any]]


class KeepState(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    keeps_actions = True

    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        return obs, with_raw_obs(obs, info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, terminated, truncated, with_raw_obs(obs, info)


def with_raw_obs(obs: Any, info: dict[str, Any]) -> dict[str, Any]:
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

    rendered: Env = wrappers.AddRenderObservation(KeepState(env), render_only=True)
    small: Env = wrappers.TransformObservation(rendered, shrink, spaces.Box(0, 255, (size, size), np.uint8))
    return wrappers.FrameStackObservation(small, frames)


def flat_observations(env: Env) -> Env:
    """Observations as one vector of floats, so that the policy is an MLP. Text is left out.

    A Discrete part becomes one flag per value. The env's own observation moves to `info["raw_obs"]`, and is
    what `obs` means in a lesson.

    Args:
        env: An env with any observation that holds numbers: images, tuples and nested dicts too.
    """
    if not (parts := list(_numeric_parts(env.observation_space))):
        raise RunError(
            f"a policy cannot read {env.observation_space}; give the env observations of a fixed size"
        )
    flat = spaces.flatten_space(spaces.Tuple(part for _, part in parts))
    assert isinstance(flat, spaces.Box)
    space = spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))
    return wrappers.TransformObservation(KeepState(env), partial(flattened, parts), space)


def flattened(parts: Sequence[Part], obs: Any) -> Any:
    values: list[Any] = [spaces.flatten(part, reduce(getitem, path, obs)) for path, part in parts]
    return np.concatenate(values, dtype=np.float32)


def flattened_parts(env: Env) -> list[Part]:
    """What the observation is made of, if `flat_observations` is the outermost wrapper."""
    function = vars(env).get("func")
    return list(function.args[0]) if isinstance(function, partial) and function.func is flattened else []


def _numeric_parts(space: spaces.Space[Any], path: tuple[Any, ...] = ()) -> Iterator[Part]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _numeric_parts(part, (*path, key))
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        yield path, space


def is_small_image(space: spaces.Space[Any]) -> bool:
    """Whether SB3 would take it for an image, and its CNN would fail on it."""
    is_image = isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) == 3
    shape = space.shape or ()
    return is_image and space == spaces.Box(0, 255, shape, np.uint8) and sorted(shape)[1] < SMALLEST_IMAGE


def suits_sb3(space: spaces.Space[Any], is_part: bool = False) -> bool:
    if isinstance(space, spaces.Dict):
        return not is_part and all(suits_sb3(part, True) for part in space.spaces.values())
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not np.any(space.start) and len(space.shape or ()) <= 1
    return isinstance(space, spaces.Box | spaces.MultiBinary) and not is_small_image(space)
