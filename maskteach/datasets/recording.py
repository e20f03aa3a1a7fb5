"""Playing a batch of episodes, and writing down each step in the env's own terms."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maskteach.envs.batches import stack
from maskteach.errors import RunError
from maskteach.evaluation.episodes import Job, envs_for
from maskteach.masks.layout import Array, Layout
from maskteach.rollout.fault_catcher import FaultCatcher
from maskteach.rollout.play import MAX_DECISIONS, EnvSlot, Episode, Masks, Observations
from maskteach.runs.agent import Agent
from maskteach.teaching import declared

_SCALARS = (bool, int, float, str, np.number, np.bool_)


@dataclass
class Recording:
    episode: Episode
    fault: str = ""
    """How the env misbehaved, if it did; there are then no arrays."""
    arrays: dict[str, Array] = field(default_factory=dict)
    """The fields of a Minari episode. A nested one has a key such as "infos/phase"."""


def record_job(job: Job) -> list[Recording]:
    agent = Agent(job.config, job.snapshot)
    with envs_for(agent, job.specs) as envs:
        if "team_size" in envs[0].metadata:
            raise RunError(
                "a dataset holds the episodes of one agent, and this run moves a team; `graduate` needs none"
            )
        catchers = [
            FaultCatcher(env, spec.seed, agent.config.bins) for env, spec in zip(envs, job.specs, strict=True)
        ]
        tapes = {catcher: _Tape(spec.seed) for catcher, spec in zip(catchers, job.specs, strict=True)}
        if sound := [catcher for catcher in catchers if not catcher.fault]:
            _play(agent, {catcher: tapes[catcher] for catcher in sound})
    return [tape.finish(catcher.fault) for catcher, tape in tapes.items()]


def _play(agent: Agent, tapes: Mapping[Any, "_Tape"]) -> None:
    player = agent.player(list(tapes))

    def act(obs: Observations, masks: Masks) -> Array:
        actions = agent.choose(obs, masks)
        busy = [slot for slot in player.slots if not slot.episode.ending]
        for slot, choices in zip(busy, player.batch.as_choices(actions, len(busy)).tolist(), strict=True):
            tapes[slot.env].decide(slot, choices)
        return actions

    seeds = [tape.episode.seed for tape in tapes.values()]
    player.play(seeds, act, lambda slot: tapes[slot.env].see(slot), MAX_DECISIONS, ranges=False)


class _Tape:
    """One episode: T actions and rewards, and T + 1 of everything else."""

    def __init__(self, seed: int) -> None:
        self.episode = Episode(seed)
        self.observations: list[Any] = []
        self.infos: list[dict[str, Any]] = []
        self.choices: list[list[int]] = []
        self.masks: list[list[int]] = []
        self.rewards: list[float] = []

    def see(self, slot: EnvSlot) -> None:
        self.episode, self.codec = slot.episode, slot.teacher.codec
        self.observations.append(deepcopy(slot.obs))  # some envs write each observation over the last
        info = {key: value for key, value in slot.episode.info.items() if isinstance(value, _SCALARS)}
        self.infos.append(info | {"phase": slot.teacher.phase} | _orders(slot))
        if slot.episode.decisions:
            self.rewards.append(slot.reward)
        if slot.episode.ending:
            is_open = (
                slot.teacher.batch.final_mask(slot.teacher.row) is not None
            )  # a last state need not allow anything
            bits = slot.teacher.env_mask() if is_open else [0] * len(self.codec.sizes)
            self.masks.append(bits[self.codec.added :])

    def decide(self, slot: EnvSlot, choices: Sequence[int]) -> None:
        self.choices.append(slot.teacher.routed(choices)[self.codec.added :])
        self.masks.append(slot.teacher.env_mask(choices)[self.codec.added :])

    def finish(self, fault: str) -> Recording:
        episode = self.episode
        if fault or episode.ending == "cut":
            return Recording(episode, fault or f"the episode did not end in {MAX_DECISIONS:,} decisions")
        layout = Layout(self.codec.env_sizes)
        is_last = np.arange(episode.decisions) == episode.decisions - 1
        shared = [key for key in self.infos[0] if all(key in info for info in self.infos)]
        infos = {key: np.array([info[key] for info in self.infos]) for key in shared} | {
            "action_mask": layout.to_array([layout.pack(mask) for mask in self.masks]),
            "task": np.full(len(self.infos), json.dumps(episode.info.get("task", {}), default=_plain)),
        }
        fields = {
            "observations": stack(self.observations),
            "actions": self.codec.decode(np.pad(self.choices, ((0, 0), (self.codec.added, 0)))),
            "rewards": np.array(self.rewards),
            "terminations": is_last & (episode.ending == "terminated"),
            "truncations": is_last & (episode.ending != "terminated"),
            "infos": infos,
        }
        return Recording(episode, arrays=_flattened(fields))


def _orders(slot: EnvSlot) -> dict[str, float]:
    lesson = slot.teacher.lesson
    return {f"order_{name}": slot.teacher.memory[name] for name in declared(lesson).orders}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _flattened(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Array]:
    flat: dict[str, Array] = {}
    for key, value in tree.items():
        name = prefix + str(key).replace("/", "_")  # HDF5 too would read a slash as nesting
        flat |= _flattened(value, f"{name}/") if isinstance(value, dict) else {name: value}
    return flat
