"""PettingZoo's envs by their ids, and what is needed of them. PettingZoo is an extra."""

import pkgutil
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium as gym

from maskteach.agents.seat import Seat
from maskteach.agents.team import Team
from maskteach.errors import RunError
from maskteach.masks.survey import Env

PATHS_ID = "maskteach/Paths-v0"
_NAMESPACES = {"atari", "butterfly", "classic", "mpe", "sisl"}
_REGISTERED_BY = {"mpe": "mpe2"}
"""For a namespace, the package that registers it."""


def names_game(name: str) -> bool:
    """Whether an id, `module:Id` or `module:function` is PettingZoo's and not Gymnasium's. It imports that module."""
    module, _, bare = name.rpartition(":")
    imported = import_module(module) if module else None
    if bare in gym.registry:
        return False
    is_known = bare == PATHS_ID or bare.partition("/")[0] in _NAMESPACES
    if find_spec("pettingzoo") is None and is_known:
        raise RunError(f'{name} needs PettingZoo; in the checkout, run: pip install -e ".[pettingzoo]"')
    return is_known or callable(getattr(imported, bare, None)) or (bool(module) and _kind(bare) is not None)


def _kind(name: str) -> Any:
    """A team that can move at once is served so."""
    with suppress(ImportError):
        import pettingzoo

        import_module(_REGISTERED_BY.get(name.partition("/")[0], "pettingzoo"))
        return (
            "parallel"
            if name in pettingzoo.parallel_registry
            else "aec"
            if name in pettingzoo.aec_registry
            else None
        )
    return None


def make_game(name: str, kwargs: dict[str, Any]) -> Env:
    """For a name that passes `names_game`."""
    import pettingzoo
    from pettingzoo.env_registry.exceptions import PettingZooRegistryError

    module, _, bare = name.rpartition(":")
    if bare == PATHS_ID:
        return as_env(pkgutil.resolve_name("maskteach.agents.paths:Paths")(**kwargs))
    if module and callable(make := getattr(import_module(module), bare, None)):
        return as_env(make(**kwargs))
    try:
        env = as_env(pettingzoo.make(_kind(bare) or "aec", bare, **kwargs))
    except PettingZooRegistryError as cause:
        raise RunError(f"cannot make {name!r}: {cause.__cause__ or cause}") from None
    if isinstance(env, Seat) and bare.startswith("classic/") and "hanabi" not in bare:
        env.standings.sides = [[agent] for agent in env.agents]  # random games of chess are slow to show it
    return env


def as_env(game: Any) -> Env:
    """One seat of a game whose agents take turns, or the first member of a team that moves at once."""
    from pettingzoo import AECEnv, ParallelEnv

    if not isinstance(game, AECEnv | ParallelEnv):
        raise RunError(f"{game!r:.80} is neither an AECEnv nor a ParallelEnv of PettingZoo")
    if not (agents := getattr(game, "possible_agents", None)):
        raise RunError(
            f"{game} does not list its `possible_agents`; each needs a place that is known beforehand"
        )
    for kind, space_of in (("observation", game.observation_space), ("action", game.action_space)):
        if other := next((each for each in agents if space_of(each) != space_of(agents[0])), None):
            raise RunError(
                f"the agents share one policy, but {agents[0]} has the {kind} space {space_of(agents[0])!s:.80}, and "
                f"{other} has {space_of(other)!s:.80}; make them alike, as SuperSuit's pad wrappers do"
            )
    return Seat(game) if isinstance(game, AECEnv) else Team(game).members[0]
