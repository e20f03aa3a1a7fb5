"""Starting from another run's policy, whose inputs and outputs are matched with this one's by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs

from maskteach.envs.statistics import of_wrappers
from maskteach.errors import LessonError, RunError
from maskteach.masks.layout import Array
from maskteach.policy.head import TaughtHead
from maskteach.runs.agent import Agent
from maskteach.runs.model import migrated
from maskteach.runs.plan import Origin
from maskteach.training.matching import NEW, Match, Side, places
from maskteach.training.stack import TrainingStack

MEMORY = 10_000
"""The most observations that the old normaliser counts for, so that it soon fits the new values too."""
CONSTANT = 1e-6
"""A value whose variance was below this never moved, so its weights were never trained."""
SHOWN = "teacher"
"""The key of the shown values in an observation that is no flat Box."""
_SHAPE = ("kind", "layers", "critic_layers", "layer_norm", "board", "memory")
Output = tuple[int, int | str]
"""What one output of a network is for: a dimension, and one of its choices or a figure of its distribution."""
Move = tuple[str, int, Array]
"""A weight's name, one of its axes, and for each place along that, the old place or NEW."""


def start_from(origin: Origin, learner: TrainingStack) -> list[str]:
    """Gives the learner the origin's policy. What is new starts with no say in it, and its names are returned."""
    saved, own = origin.snapshot, learner.snapshot(with_optimizer=True)
    for what, theirs, ours in (
        ("learner", origin.config.learner, learner.config.learner),
        ("`normalize`", origin.config.normalize, learner.config.normalize),
    ):
        if theirs != ours:
            raise RunError(
                f"--from: {origin.name} has the {what} {theirs}, and this run {ours}; use the same"
            )
    shapes = [[getattr(each.policy, key) for key in _SHAPE] for each in (origin.config, learner.config)]
    if saved.weights.keys() != own.weights.keys() or shapes[0] != shapes[1]:
        raise RunError(f"--from: the network of {origin.name} has other layers; give both the same `policy`")
    agent = Agent(origin.config, saved, origin.name)
    with agent.make_env() as env:
        old = Side(origin.config, agent.batch, agent.policy, env.metadata, env.observation_space)
    new = Side(
        learner.config, learner.batch, learner.model.policy, learner.metadata, learner.envs.observation_space
    )
    weights = dict(migrated(saved, agent.policy).weights)
    if learner.batch.view.tables:  # such a network has no weight for any one choice, so it is taken as it is
        try:
            agent.batch.view.check(learner.batch.lesson)
        except LessonError as cause:
            raise RunError(f"--from: under {origin.name}, {cause}") from None
        learner.restore(replace(own, weights=weights, normalizer=saved.normalizer), origin.name)
        return []
    match = Match(old, new, origin.name)
    for name, axis, found in [*_input_moves(match, saved.normalizer), *_output_moves(match)]:
        weights[name] = _moved(weights[name], axis, found, own.weights[name] if name == "log_spread" else 0)
    for name, like in own.weights.items():
        if weights[name].shape != like.shape:
            raise RunError(
                f"--from: {name} of {origin.name} is {saved.weights[name].shape}, where this run needs "
                f"{like.shape}; give both the same `policy`"
            )
    normalizer = _statistics(match, saved.normalizer, own.normalizer)
    learner.restore(replace(own, weights=weights, normalizer=normalizer), origin.name)
    return match.newcomers


def _moved(array: Array, axis: int, found: Array, fresh: Any) -> Array:
    """The old values at their new places along an axis, and `fresh` at the others."""
    blank = np.zeros_like(array, shape=(*array.shape[:axis], 1, *array.shape[axis + 1 :]))
    taken = np.concatenate([array, blank], axis).take(found, axis)
    is_new = (found == NEW).reshape(-1, *[1] * (array.ndim - axis - 1))
    return np.where(is_new, fresh, taken).astype(array.dtype)


def _statistics(match: Match, saved: dict[str, Array], own: dict[str, Array]) -> dict[str, Array]:
    """The normaliser's, and those of the env's wrappers."""
    result, wrappers = dict(own), of_wrappers(own)
    for name, like in own.items():
        part, _, key = name.partition("/")
        if name in wrappers:
            found = match.observed if like.shape == match.observed.shape else None
        elif match.new.is_flat:
            found = match.columns
        else:
            found = match.shown if key == SHOWN else None
            # An observation that is no Dict goes under "obs" once values are shown beside it.
            key = key if isinstance(match.old.space, spaces.Dict) else _whole_key(key, saved)
        array = saved.get(f"{part}/{key}")
        if array is None:
            continue
        if part == "count":
            result[name] = np.minimum(array, MEMORY)
        elif found is not None and len(array) > found.max(initial=NEW):
            result[name] = _moved(array, 0, found, like)
        elif array.shape == like.shape:
            result[name] = array
    return result


def _whole_key(key: str, saved: dict[str, Array]) -> str:
    if key == SHOWN:
        return key
    return "" if "mean/" in saved else "obs"


def _input_moves(match: Match, normalizer: dict[str, Array]) -> list[Move]:
    old, new = match.old, match.new
    if new.is_flat:
        found, variances = match.columns.copy(), normalizer.get("var/")
        before = len(old.view.names) + spaces.flatdim(old.space)
    else:
        features = [_features(side) for side in (old, new)]
        found, before = places(*features), len(features[0])
        variances = np.ones(before)
        shown = [index for index, name in enumerate(features[0]) if isinstance(name, str)]
        variances[shown] = normalizer.get(f"var/{SHOWN}", 1)
    if variances is not None and found.tolist() != list(range(before)):
        found[variances[found] < CONSTANT] = NEW
    if new.config.learner != "sac":
        return [(name, 1, found) for name in _first_layers(new)]
    commands = _outputs_found(match, *([(each, "command") for each in side.driven] for side in (old, new)))
    with_commands = np.concatenate([found, np.where(commands == NEW, NEW, before + commands)])
    critics = [(f"{name}.weight_0", 1, with_commands) for name in ("critic", "critic_target")]
    return [("actor.weight_0", 1, found), *critics]


def _features(side: Side) -> list[int | str]:
    """For each input of the first layer: the name of a shown value, or a number among those from the env."""
    policy = side.policy.q_net if side.config.learner == "dqn" else side.policy
    space, names = policy.observation_space, side.view.names
    features: list[int | str] = list(range(policy.features_extractor.features_dim - len(names)))
    if names:
        # The extractor passes shown values on as they are, so the first feature that follows them is their place.
        outputs = []
        for value in (0, 1):
            obs = {key: torch.zeros(1, *part.shape) for key, part in space.items()}
            obs[SHOWN] += value
            with torch.no_grad():
                outputs.append(policy.features_extractor(preprocess_obs(obs, space))[0])
        first = int((outputs[0] != outputs[1]).nonzero()[0])
        features[first:first] = names
    return features


def _first_layers(side: Side) -> list[str]:
    """The weights that read the features."""
    if side.config.learner == "dqn":
        return ["q_net.q_net.0.weight", "q_net_target.q_net.0.weight"]
    if side.config.learner == "recurrent":
        return ["lstm_actor.weight_ih_l0", "lstm_critic.weight_ih_l0"]
    hidden = side.policy.mlp_extractor
    return [
        "mlp_extractor.policy_net.0.weight" if len(hidden.policy_net) else "action_net.weight",
        "mlp_extractor.value_net.0.weight" if len(hidden.value_net) else "value_net.weight",
    ]


def _output_moves(match: Match) -> list[Move]:
    old, new = match.old, match.new
    found = _outputs_found(match, _outputs(old), _outputs(new))
    if new.config.learner == "sac":
        last = len(new.config.policy.layers)
        return [(f"actor.weight_{last}", 2, found), (f"actor.bias_{last}", 0, found)]
    layers = ["action_net"]
    if new.config.learner == "dqn":
        layers = [f"{net}.q_net.{len(new.policy.q_net.q_net) - 1}" for net in ("q_net", "q_net_target")]
    moves = [(f"{layer}.{part}", 0, found) for layer in layers for part in ("weight", "bias")]
    if isinstance(new.policy, TaughtHead):
        spreads = ([(each, "spread") for each in side.policy.ordered] for side in (old, new))
        moves.append(("log_spread", 0, _outputs_found(match, *spreads)))
    return moves


def _outputs(side: Side) -> list[Output]:
    if side.config.learner == "sac":
        return [(each, figure) for figure in ("mean", "spread") for each in side.driven]
    if not isinstance(side.policy, TaughtHead):
        return [(each, choice) for each, size in enumerate(side.sizes) for choice in range(size)]
    outputs: list[Output] = [(each, "shift") for each in side.policy.ordered]
    for grid in side.policy.head.grids:
        free = grid.order[grid.ordered :]
        outputs += [(each, choice) for each in free for choice in range(grid.free_shape[1])]
    return outputs


def _outputs_found(match: Match, old: Sequence[Output], new: Sequence[Output]) -> Array:
    wanted = [
        (match.dimensions[each], match.choice(each, what) if isinstance(what, int) else what)
        for each, what in new
    ]
    return places(old, wanted)
