"""What a student takes and gives, once the bins, the selector and the action repeat are peeled off its env."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.envs import ActionRepeat, AddSelector, BinActions
from maskteach.envs.protocols import NamesCommands
from maskteach.errors import RunError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers

# These change neither what a student sees nor what its actions mean.
_BYSTANDERS = (
    "ActionDtype ActionMasker ClipReward OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics TaskFamily "
    "TimeLimit Contract MaskFrom _OwnReturn _Recorder"
)


@dataclass(frozen=True)
class Interface:
    observation_space: spaces.Box | spaces.Discrete[Any]
    """The env's; under `onboard`, its first values alone."""
    commands: dict[int, Array]
    """For each of the env's action dimensions that does something, the underlying command of each choice."""
    shape: tuple[int, ...]
    """The shape of one underlying action."""
    frame_skip: int
    wrappers: tuple[str, ...]
    """Those that the student needs around the env, from the inside out."""

    def observed(self, observations: Array) -> Array:
        """What the student takes of a batch of the env's observations."""
        space = self.observation_space
        return observations[:, : space.shape[0]] if isinstance(space, spaces.Box) else observations

    @property
    def valid(self) -> Array:
        """Shape (dimension, the most choices of any): False where a dimension is padded."""
        sizes = np.array([len(commands) for commands in self.commands.values()])
        return np.arange(sizes.max()) < sizes[:, None]


def read_interface(env: Env, bins: int, sensed: int | None = None) -> Interface:
    """With `sensed`, the student takes only so many of the first observed values."""
    space = env.observation_space
    if not (isinstance(space, spaces.Discrete) or (isinstance(space, spaces.Box) and len(space.shape) == 1)):
        raise RunError(
            f"a student needs a flat Box or a Discrete observation, and this env's is {space!s:.200}; "
            "train with the wrapper FlattenObservation, or keep the teacher with maskteach.load()"
        )
    if sensed is not None and isinstance(space, spaces.Box):
        space = spaces.Box(space.low[:sensed], space.high[:sensed], dtype=space.low.dtype.type)
    if isinstance(env.action_space, spaces.Tuple | spaces.Dict):
        raise RunError("a student gives one array, not a Tuple or Dict of actions; use `maskteach export`")
    commands, shape = _commands(env.action_space, bins)
    idle, frame_skip = 0, 1
    *wrappers, base = layers(env)
    wrappers = [wrapper for wrapper in wrappers if type(wrapper).__name__ not in _BYSTANDERS.split()]
    while wrappers and isinstance(outer := wrappers[0], ActionRepeat | AddSelector | BinActions):
        del wrappers[0]
        if isinstance(outer, ActionRepeat):
            frame_skip *= outer.repeat
        else:
            idle += isinstance(outer, AddSelector)
            commands, shape = _commands(outer.env.action_space, _bins_of(outer))
    if not wrappers and isinstance(base, NamesCommands):
        commands = _checked(base.underlying_actions(), commands)
        shape = (len(commands),)
        frame_skip *= getattr(base, "frame_skip", 1)
    names = tuple(type(wrapper).__name__ for wrapper in reversed(wrappers))
    return Interface(space, {idle + at: values for at, values in commands.items()}, shape, frame_skip, names)


def _bins_of(wrapper: gym.Wrapper[Any, Any, Any, Any]) -> int:
    return int(np.ravel(getattr(wrapper.action_space, "nvec", 2))[-1])


def _commands(space: spaces.Space[Any], bins: int) -> tuple[dict[int, Array], tuple[int, ...]]:
    codec = ActionCodec(space, bins)
    counted = [start + np.arange(size) for start, size in zip(codec.starts, codec.sizes, strict=True)]
    return dict(enumerate(counted if codec.values is None else codec.values)), space.shape or ()


def _checked(given: Any, own: dict[int, Array]) -> dict[int, Array]:
    commands = {index: np.asarray(values) for index, values in enumerate(given) if values is not None}
    if len(given) != len(own) or not commands or any(commands[at].shape != own[at].shape for at in commands):
        raise RunError(
            f"the env's underlying_actions() must give, for each of its {len(own)} action dimensions, one "
            "number for each choice, or None for a dimension that does nothing"
        )
    return commands
