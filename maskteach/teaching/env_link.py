"""What a teacher is told when it is made: how to reach its env, what that is like, and what it is used for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from maskteach.envs.protocols import NamesCommands, decision_seconds, metadata_of, offered
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, Layer, Visit


@dataclass(frozen=True)
class EnvLink:
    """With nothing in it, only observations and infos carry the env's mask."""

    envs: Sequence[Env] = ()
    """The env, if it lives in this process, and then those that the same lesson teaches beside it."""
    visit: Visit | None = None
    look: Callable[[], list[Layer]] | None = None
    """For an env in another process, these two call a function with it, and survey it."""
    methods: Sequence[tuple[str, Callable[[], Any]]] = ()
    """Masks that come from elsewhere than the env's own layers, each after its name."""
    row: int = 0
    space: Callable[[], Any] | None = None
    """Fetches the action space of an env that `visit` cannot reach."""


@dataclass(frozen=True)
class EnvFacts:
    decision_seconds: float | None = None
    commands: Sequence[Array | None] = ()
    """What the env's `underlying_actions()` gives."""
    team_size: int = 0
    """How many envs in a row are the members of one team; 0 if that is not known."""

    @classmethod
    def of(cls, env: Env) -> "EnvFacts":
        body = offered(env, NamesCommands)
        commands = body.underlying_actions() if body else ()
        return cls(decision_seconds(env), commands, metadata_of(env).get("team_size", 1))


@dataclass(frozen=True)
class Use:
    training: bool = False
    """Whether the lesson may pay bonuses, charge for straying from advice and end episodes."""
    is_users: bool = False
    """Whether the env is in a person's own script: it must then have a mask, and others may step it."""
    is_alone: bool = False
    """Whether the env is reset only when it is told to."""
    notes_states: bool = False
    """Whether teachers keep where each step began and ended, for a replay."""
    gives_tables: bool = True
    """Whether the policy reads dependent masks."""
    widens: bool = False
    """Whether the teachers widen their lesson themselves, until a callback takes that over."""
