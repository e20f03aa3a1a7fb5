"""Where a student's examples come from: episodes that the agent labels as they go, or a collected dataset."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maskteach.errors import RunError
from maskteach.evaluation.episodes import EpisodeSpec, envs_for
from maskteach.export.interface import Interface
from maskteach.export.rules import breaks_rule
from maskteach.export.student import Examples, Student
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Array, Layout
from maskteach.masks.survey import Env
from maskteach.rollout.fault_catcher import FaultCatcher
from maskteach.rollout.play import Episode, Masks, Observations
from maskteach.runs.agent import Agent

SHAKE = 0.5
"""The standard deviation of the noise, in commands."""


@dataclass
class Practice:
    examples: Examples
    episodes: list[Episode]
    faults: list[str]
    """An env may refuse a forbidden action, which then ends that episode."""
    breaks: Counter[int]
    """For each seed, the student's decisions that broke a rule."""
    met_own_mask: bool
    """Whether the env gave a mask or bounds, or narrowed its action space, which it may do only after some steps."""


def practise(
    agent: Agent,
    interface: Interface,
    student: Student | None,
    seeds: Sequence[int],
    shaken: Sequence[bool] = (),
) -> Practice:
    """One episode for each seed, played by the student, or if there is none by the agent.

    The teacher follows either, and the agent works the selector, which no env heeds. In the episodes with odd
    seeds, the student's `shaken` dimensions get noise, so that it learns to recover from stumbles.
    """
    observations, labels, bits = [], [], []
    breaks: Counter[int] = Counter()
    dimensions, rng = list(interface.commands), np.random.default_rng(seeds[0])
    highest = interface.valid.sum(1) - 1
    with envs_for(agent, [EpisodeSpec({}, seed) for seed in seeds]) as envs, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the mask was ignored")  # the episodes count these
        catchers = [FaultCatcher(env, seed, agent.config.bins) for env, seed in zip(envs, seeds, strict=True)]
        if fault := next((catcher.fault for catcher in catchers if catcher.fault), None):
            raise RunError(f"the env failed in {fault}")
        player = agent.player(catchers)
        if student is not None:  # it has to keep out of the others' way by itself
            player.choose_again = None
            player.batch.is_strict = False  # a choice outside the mask is counted, and played
        layout = Layout(player.batch.codec.env_sizes)

        def act(obs: Observations, masks: Masks) -> Array:
            busy = [slot for slot in player.slots if not slot.episode.ending]
            actions = agent.choose(obs, masks).reshape(len(busy), -1).round().astype(np.int64)
            observations.append(interface.observed(np.array([slot.obs for slot in busy])))
            added = player.batch.codec.added
            routed = np.array(
                [slot.teacher.routed(row) for slot, row in zip(busy, actions.tolist(), strict=True)]
            )
            labels.append(routed[:, added:][:, dimensions])
            for slot, choices in zip(busy, actions.tolist(), strict=True):
                bits.append(layout.pack(slot.teacher.env_mask(choices)[added:]))
            if student is None:
                return actions
            chosen = student.choose(observations[-1])
            if any(shaken):
                odd = np.array([[slot.episode.seed % 2] for slot in busy])
                noise = rng.normal(0, SHAKE, chosen.shape) * highest / 2 * shaken * odd
                chosen = (chosen + noise).round().clip(0, highest)
            routed[:, added:][:, dimensions] = chosen
            taken = [slot.teacher.routed(row) for slot, row in zip(busy, routed.tolist(), strict=True)]
            for slot, row in zip(busy, taken, strict=True):
                breaks[slot.episode.seed] += breaks_rule(slot.teacher, row)
            return np.array(taken)

        episodes = player.play(seeds, act, ranges=False)
    masks = _padded(layout.to_array(bits), layout, interface)
    examples = Examples(np.concatenate(observations), np.concatenate(labels), masks)
    faults = [catcher.fault for catcher in catchers if catcher.fault]
    return Practice(examples, episodes, faults, breaks, player.batch.has_own_limits)


def dataset_examples(path: Path, env: Env, bins: int, interface: Interface) -> Examples:
    from maskteach.datasets.store import read_dataset

    dataset, codec = read_dataset(path), ActionCodec(env.action_space, bins)
    own = env.observation_space.shape, env.action_space, list(codec.sizes)
    sizes = dataset.storage.metadata["maskteach"].get("mask_sizes")
    if (dataset.observation_space.shape, dataset.action_space, sizes) != own:
        raise RunError(f"{path}: its spaces or bins are not this run's; collect a dataset from this run")
    parts = []
    try:
        for episode in dataset.iterate_episodes():
            actions = np.reshape(episode.actions, (len(episode), -1))
            if codec.values is None:
                choices = actions.astype(np.int64) - codec.starts
            else:
                choices = np.abs(actions[..., None] - codec.values).argmin(2)
            masks = _padded((episode.infos or {})["action_mask"][:-1], Layout(codec.sizes), interface)
            observations = interface.observed(episode.observations[:-1])
            parts.append(Examples(observations, choices[:, list(interface.commands)], masks))
    except (OSError, KeyError) as cause:
        raise RunError(f"{path}: this dataset is cut off or damaged ({cause}); copy it again") from None
    return Examples.joined(parts)


def _padded(masks: Array, layout: Layout, interface: Interface) -> Array:
    """Flat masks as (example, dimension, choice), without the dimensions that do nothing."""
    valid = interface.valid
    starts = np.array(layout.offsets)[list(interface.commands), None]
    padded: Array = masks[:, (starts + np.arange(valid.shape[1])) * valid] & valid
    return padded
