"""What teachers are told when they are made, and what they tell a callback."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gymnasium.vector.utils import CloudpickleWrapper

from maskteach.envs.protocols import (
    NamesCommands,
    PathFacts,
    decision_seconds,
    metadata_of,
    offered,
    paths_of,
)
from maskteach.masks.actions import DEFAULT_BINS
from maskteach.masks.layout import Array, Layout, Link
from maskteach.masks.survey import Env
from maskteach.teaching.types import PythonTeacher, Teaching

OnForbidden = Literal["warn", "replace", "error"]


@dataclass(frozen=True)
class Options:
    """How a lesson is put before a policy. A trained model depends on all of these."""

    mirror: bool = False
    show: tuple[str, ...] = ()
    bins: int = DEFAULT_BINS
    links: tuple[Link, ...] = ()
    """The dependent pairs that the policy knows, where an edited lesson has fewer."""
    continuous: bool = False
    on_forbidden: OnForbidden = "error"
    python_teachers: tuple[PythonTeacher, ...] = ()
    """Those whose masks hold as well as the lesson's."""
    history: tuple[int, ...] = ()
    """For each earlier observation that the policy sees, how many decisions back it lies."""
    scales_rewards: bool = False
    """Whether the teachers do in training what `reward.scale: auto` does in a run."""


@dataclass(frozen=True)
class Purpose:
    training: bool = False
    """Whether the lesson may pay bonuses, charge for straying from advice and end episodes."""
    is_users: bool = False
    """Whether the env is in a person's own script: it must then have a mask, and others may step it."""
    resets_itself: bool = False
    """Whether the env has begun its next episode by the time that the last step is taken in, as in a VecEnv."""


@dataclass(frozen=True)
class EnvFacts:
    decision_seconds: float | None = None
    commands: Sequence[Array | None] = ()
    """What the env's `underlying_actions()` gives."""
    team_size: int = 0
    """How many envs in a row are the members of one team; 0 if that is not known."""
    paths: PathFacts | None = None

    @classmethod
    def of(cls, env: Env) -> "EnvFacts":
        body = offered(env, NamesCommands)
        commands = body.underlying_actions() if body else ()
        return cls(decision_seconds(env), commands, metadata_of(env).get("team_size", 1), paths_of(env))


@dataclass(frozen=True)
class Setup:
    """What a callback needs to know of a taught env, which may live in another process."""

    lesson: Teaching
    options: Options
    layout: Layout
    ordered: frozenset[int]
    """The dimensions that the env or the lesson shows to be commands."""
    unordered: frozenset[int]
    commanded: frozenset[int]
    """Those for which the lesson has ranges."""
    has_rules: bool
    """Whether the lesson can forbid anything."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker answers by pickle, which cannot send a teacher that is a lambda or was defined in __main__.
        return _unpack_setup, (CloudpickleWrapper(vars(self)),)  # type: ignore[arg-type]


def _unpack_setup(fields: Any) -> Setup:
    return Setup(**fields.fn)
