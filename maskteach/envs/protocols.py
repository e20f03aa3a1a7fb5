"""What an env may offer besides Gymnasium's interface. None of it is required; the walker offers it all.

An env need not inherit from these: having the methods or keys is enough.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from numbers import Real
from typing import Any, Literal, NamedTuple, Protocol, TypedDict, TypeVar, cast, runtime_checkable

import gymnasium as gym
import numpy as np

from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers

Task = dict[str, Any]
Step = tuple[Any, Any, bool, bool, dict[str, Any]]
Steps = tuple[Any, Array, Array, Array, Mapping[str, Array] | Sequence[dict[str, Any]]]
Colour = tuple[int, int, int]
Corners = Sequence[tuple[float, float]]
Outline = tuple[Corners, Colour, Colour | None]
ABSENT = "is_absent"
"""The key in the info of a team's member whose agent is not in the game."""
WAITING = "is_waiting"
"""The same for one that is in the game and has no move now. Its teacher stands still until it has one."""
PATH_STEP = "path_step"
"""The key in the info of a reset that was given a path: before which of its decisions the episode starts."""
Offer = TypeVar("Offer")


class JointPose(NamedTuple):
    """A joint's pivot, in the frame's pixels."""

    x: float
    y: float
    zero: float
    """Its limb's direction at angle 0, in degrees counter-clockwise from the right."""
    way: float = 1
    """-1 if its angle rises clockwise."""

    def direction(self, angle: float) -> float:
        return self.zero + self.way * angle


@runtime_checkable
class SetsTasks(Protocol):
    def reset_task(self, task: Task, /) -> None:
        """Sets the task of the following episodes."""


@runtime_checkable
class SamplesTasks(Protocol):
    def sample_tasks(self, n: int, /) -> Sequence[Task]:
        """So many random tasks."""


@runtime_checkable
class PosesJoints(Protocol):
    def joint_poses(self) -> Mapping[str, tuple[float, ...]]:
        """For each joint, the fields of a JointPose."""


@runtime_checkable
class DrawsOutlines(Protocol):
    def outlines(self) -> Sequence[Outline]:
        """The scene as polygons in the frame's pixels, from back to front, each with its fill and its edge."""


@runtime_checkable
class HasMannequin(Protocol):
    def mannequin(self) -> Any:
        """A `bodies.posing.Mannequin`: the body in any pose."""

    def look_from(self, view: str | None = None, /) -> str:
        """Draws it from the side, aslant, from the front or from above from now on; and says how it is drawn."""


@runtime_checkable
class LiftsFeet(Protocol):
    def lifted_poses(self) -> Mapping[str, Mapping[str, float]]:
        """For each contact, the angles of the joints that lift that foot."""


@runtime_checkable
class TakesShoves(Protocol):
    def shove(self, strength: float, /) -> None:
        """Pushes the body at its next step: from -1, hard to the left, to 1."""


@runtime_checkable
class LogsWear(Protocol):
    def wear_log(self) -> Any:
        """An object whose `add(info)` takes each step's info, and whose `figures()` say what they did to the machine."""


@runtime_checkable
class NamesCommands(Protocol):
    def underlying_actions(self) -> Sequence[Array | None]:
        """For each action dimension, the command that each choice stands for; None if it does nothing."""


@runtime_checkable
class StepsMany(Protocol):
    @staticmethod
    def batch_stepper(envs: Sequence[Any], threads: int, /) -> Callable[[Array, Array], Steps] | None:
        """A function `step(rows, actions)` for these unwrapped envs, or None if they are to be stepped one by one.

        It gives what `envs[row].step(action)` would for each pair, whichever others are stepped with it, and resets
        none. Each env is still reset by its own `reset`. It may use up to `threads` threads. For n rows, it takes

            rows        [n]       indices into `envs`, each at most once
            actions     [n, ...]

        and gives these, which it does not change later:

            obs         [n, ...]  or a dict of such arrays
            rewards     [n]
            terminated  [n]       bool
            truncated   [n]       bool
            infos       a dict with an array [n, ...] for each key, or a list of n dicts
        """


@runtime_checkable
class JudgesPaths(Protocol):
    def path_faults(self, keyframes: Sequence[Any], /) -> Iterable[tuple[str, str, str]]:
        """What physics rules out in a move's `lesson.paths.Keyframe`s: for each fault its phase, its signal and words."""


@runtime_checkable
class DrawsGhost(Protocol):
    def ghost_outlines(self, values: Mapping[str, float], /) -> Sequence[Corners]:
        """The body as it would be if its signals had these values, beside where it is."""


class PathFacts(TypedDict):
    """What an env says of itself if its `reset` takes the options `start` and `path`. docs/moves.md describes them."""

    sizes: Mapping[str, tuple[float, float, float]]
    """For each signal that it can be put at, the fields of a `lesson.paths.Size`."""
    ends_at: str
    start: Mapping[str, Sequence[float]]
    """The arguments of those names that it was made with."""


class EnvMetadata(TypedDict, total=False):
    """The keys of `env.metadata` that maskteach reads."""

    render_modes: Sequence[str]
    render_fps: float | None
    has_time_limit: bool
    """Whether the env ends every episode by itself, without a TimeLimit."""
    episode_metrics: Mapping[str, Literal["sum", "mean"]]
    """Keys of an episode's last info to report, and how to sum each up over episodes."""
    early_fall_cost: float
    """What a fall should cost in a short trial, in which a dear one would teach the body to stand still."""
    stock_env: str
    """The env that `evaluate --stock` plays."""
    contacts: Sequence[str]
    """Keys of the info that say what touches the ground."""
    seats: int
    """Those of the turn-taking game of which it is one."""
    team_size: int
    """How many envs, from this one on, are the members of one team."""
    sensed: int
    """How many of a flat observation's first values a real body could sense, for `onboard`."""
    servos: Mapping[str, Any]
    """What an export passes on to those who drive the real body."""
    action_names: Sequence[str]
    observation_names: Sequence[str]
    """One for each action, and for each value of a flat observation. `--from` matches them by these."""
    paths: PathFacts
    close_up: float
    """How many of the frame's pixels in height the window shows around the joints, where there are outlines."""
    figure: Mapping[str, Mapping[str, Any]]
    """For a stick figure: each joint's `parent`, its limb's `length`, and `zero` in degrees."""


class StepInfo(TypedDict, total=False):
    """The keys of a step's info that maskteach reads."""

    physics_steps: int
    """How many steps the decision counts for, if not 1."""
    fell: bool
    """Whether `reward.fall_cost` replaces this step's reward."""
    is_success: bool


def offered(env: Env, protocol: Callable[..., Offer]) -> Offer | None:
    """The outermost of an env's wrappers, or the env, that has a protocol's methods."""
    return next(
        (cast(Offer, layer) for layer in layers(env) if isinstance(layer, cast(type, protocol))), None
    )


def metadata_of(env: Env) -> EnvMetadata:
    return cast(EnvMetadata, env.metadata)


def paths_of(env: Env) -> PathFacts | None:
    return metadata_of(env).get("paths")


def can_render(env: Env) -> bool:
    return "rgb_array" in metadata_of(env).get("render_modes", ())


def joint_poses(env: Env) -> Mapping[str, JointPose]:
    body = offered(env, PosesJoints)
    return {} if body is None else {name: JointPose(*pose) for name, pose in body.joint_poses().items()}


def _frames_held(env: Env) -> int:
    """A wrapper that holds an action makes a decision last several of the env's steps."""
    holders = ("ActionRepeat", "Body", "RepeatAction", "MaxAndSkipObservation", "MaxAndSkipEnv")
    held = [vars(layer) for layer in layers(env) if type(layer).__name__ in holders]
    return prod(each.get("repeat") or each.get("num_repeats") or each.get("_skip", 1) for each in held)


def decisions_per_second(env: Env) -> float:
    """At the speed that the env is shown at."""
    return float((metadata_of(env).get("render_fps") or 25) / _frames_held(env))


def decision_seconds(env: Env) -> float | None:
    """The simulated time of one decision: by the env's `dt`, or else by its frame rate."""
    step, rate = getattr(env.unwrapped, "dt", None), metadata_of(env).get("render_fps")
    step = step if isinstance(step, Real) else rate and 1 / rate
    return float(step) * _frames_held(env) if step else None


def command_dimensions(underlying: Sequence[Array | None], sizes: Sequence[int]) -> set[int]:
    """The dimensions that `underlying_actions()` shows to be ordered. A selector may stand before them."""
    return {
        index
        for index, values in enumerate(underlying, len(sizes) - len(underlying))
        if index >= 0
        and values is not None
        and np.shape(values) == (sizes[index],)
        and len(set(np.sign(np.diff(values)))) == 1
    }


def has_time_limit(env: Env) -> bool:
    counts = any(
        isinstance(layer, gym.wrappers.TimeLimit) or hasattr(layer, "max_steps") for layer in layers(env)
    )
    return counts or metadata_of(env).get("has_time_limit", False)
