"""Another observation for the policy, while the teacher still reads the env's own."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial, reduce
from operator import getitem
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.utils.env_checker import data_equivalence
from PIL import Image

from maskteach.envs.padding import NUMBERS, TooLong, numbers_of, padded
from maskteach.errors import RunError, suggest
from maskteach.masks.survey import KEY, Env

RAW_OBS = "raw_obs"
"""The key in `info` under which a wrapper that replaces the observation keeps it for teachers."""
SMALLEST_IMAGE = 36
Path = tuple[Any, ...]
Part = tuple[Path, spaces.Space[Any]]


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


def flat_observations(
    env: Env, leave_out: str | Sequence[str] = (), most: int = 32, numbers_only: bool = False
) -> Env:
    """Observations as one vector of floats, so that the policy is an MLP.

    A Discrete part becomes one flag per value, and a Text the bits of its characters. A Sequence, Graph or OneOf
    is padded with zeros, with a flag for each item that is there. A part in a space that is not Gymnasium's, such
    as MiniGrid's mission, cannot be shown, so it is an error if that changes. The env's own observation moves to
    `info["raw_obs"]`, and is what `obs` means in a lesson.

    Args:
        env: An env with any observation: images, tuples and nested dicts too.
        leave_out: The keys of parts that the policy is not to see, with dots between nested ones.
        most: The most items of a Sequence, and nodes of a Graph, which may have four times as many edges.
        numbers_only: Leave out every part that is no Box, Discrete, MultiDiscrete or MultiBinary.
    """
    if most < 1:
        raise RunError(f"most is {most}; give 1 or more")
    kept = list(leaves(env.observation_space))
    for name in map(str, leave_out if isinstance(leave_out, list | tuple) else [leave_out]):
        names = [_dotted(path) for path, _ in leaves(env.observation_space)]
        if not any(f"{each}.".startswith(f"{name}.") for each in names):
            raise RunError(f"leave_out: the observation has no part {name!r}; {suggest(name, names)}")
        kept = [(path, part) for path, part in kept if not f"{_dotted(path)}.".startswith(f"{name}.")]
    fixed = {path: padded(part, most) for path, part in kept if isinstance(part, NUMBERS) or not numbers_only}
    parts = [(path, part) for path, part in fixed.items() if part is not None]
    if not parts:
        raise RunError(f"a policy cannot read {env.observation_space}; give the env observations of numbers")
    flat = spaces.flatten_space(spaces.Tuple(part for _, part in parts))
    assert isinstance(flat, spaces.Box)
    # The zeros of padding may lie outside a part's own bounds.
    is_padded = np.concatenate([[not isinstance(part, NUMBERS)] * spaces.flatdim(part) for _, part in parts])
    low = np.where(is_padded, np.minimum(flat.low, 0), flat.low).astype(np.float32)
    high = np.where(is_padded, np.maximum(flat.high, 0), flat.high).astype(np.float32)
    unshown: dict[Path, list[Any]] = {path: [] for path, part in fixed.items() if part is None}
    flatten = partial(flattened, parts, unshown=unshown)
    return wrappers.TransformObservation(KeepState(env), flatten, spaces.Box(low, high))


def flattened(parts: Sequence[Part], obs: Any, unshown: Mapping[Path, list[Any]] | None = None) -> Any:
    """`unshown` keeps the first value of each part that cannot be shown, to which that part is then held."""
    for path, first in (unshown or {}).items():
        value = reduce(getitem, path, obs)
        if not first:
            first.append(deepcopy(value))
        if not data_equivalence(first[0], value, exact=True):
            raise RunError(
                f"{_subscripted(path)} has changed from {first[0]!r:.60} to {value!r:.60}, but a policy cannot "
                "read its space; turn it into numbers with a wrapper, or do without it: "
                f"`wrappers: [{{flat_observations: {{leave_out: [{_dotted(path)}]}}}}]`"
            )
    values = []
    for path, part in parts:
        try:
            values.append(numbers_of(part, reduce(getitem, path, obs)))
        except TooLong as fault:
            raise RunError(f"{_subscripted(path)} {fault}") from None
    return np.concatenate(values, dtype=np.float32)


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _subscripted(path: Path) -> str:
    return "obs" + "".join(f"[{key!r}]" for key in path)


def flattened_parts(env: Env) -> list[Part]:
    """What the observation is made of, if `flat_observations` is the outermost wrapper."""
    function = vars(env).get("func")
    return list(function.args[0]) if isinstance(function, partial) and function.func is flattened else []


def leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[Part]:
    """The parts of nested Dicts and Tuples, each after the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(part, (*path, key))
    else:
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
