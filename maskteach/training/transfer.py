"""Starting from another run's policy, which may have been shown other values."""

from dataclasses import replace

import numpy as np

from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.runs.agent import Agent
from maskteach.runs.plan import Origin
from maskteach.teaching.view import View
from maskteach.training.learner import TrainingStack

MEMORY = 10_000
"""The most observations that the old normaliser counts for, so that it soon fits the new values too."""
CONSTANT = 1e-6
"""A value whose variance was below this never moved, so its weights were never trained."""
_SHAPE = ("kind", "layers", "critic_layers", "layer_norm", "board", "memory")


def start_from(origin: Origin, learner: TrainingStack) -> None:
    """Values that the policy is shown are matched by name. A new one starts with no say in what it does."""
    old, own = origin.snapshot, learner.snapshot(with_optimizer=True)
    batch = Agent(origin.config, old, origin.name).batch
    for what, theirs, ours in (
        ("learner", origin.config.learner, learner.config.learner),
        ("choices for each action", list(batch.layout.sizes), list(learner.batch.layout.sizes)),
        ("`normalize`", origin.config.normalize, learner.config.normalize),
    ):
        if theirs != ours:
            raise RunError(
                f"--from: {origin.name} has the {what} {theirs}, and this run {ours}; use the same"
            )
    columns = _columns(batch.view, learner.batch.view, origin.name)
    width = len(columns) + len(batch.view.names) - len(learner.batch.view.names)
    was_constant = old.normalizer.get("var/", np.ones(width)) < CONSTANT

    def moved(name: str, array: Array, like: Array) -> Array:
        """An input layer is one whose shape has changed by as much as the observation's."""
        axes = [
            at for at, sizes in enumerate(zip(array.shape, like.shape, strict=False)) if len(set(sizes)) > 1
        ]
        if array.shape == like.shape:
            return array
        if (
            array.ndim != like.ndim
            or len(axes) > 1
            or array.shape[axes[0]] < width
            or like.shape[axes[0]] - array.shape[axes[0]] != len(columns) - width
        ):
            raise RunError(
                f"--from: {name} of {origin.name} is {array.shape}, where this run needs {like.shape}; give both the same `policy`"
            )
        rows = np.moveaxis(array, axes[0], 0)
        if name.startswith(("mean/", "var/")):
            return np.where(columns < 0, like, rows[columns])
        inputs = rows[columns].copy()
        inputs[(columns < 0) | was_constant[columns]] = 0
        return np.moveaxis(np.concatenate([inputs, rows[width:]]), 0, axes[0])

    shapes = [[getattr(each.policy, key) for key in _SHAPE] for each in (origin.config, learner.config)]
    if old.weights.keys() != own.weights.keys() or shapes[0] != shapes[1]:
        raise RunError(f"--from: the network of {origin.name} has other layers; give both the same `policy`")
    weights = {name: moved(name, old.weights[name], like) for name, like in own.weights.items()}
    normalizer = {
        name: np.minimum(old.normalizer[name], MEMORY)
        if name.startswith("count/")
        else moved(name, old.normalizer[name], like)
        for name, like in own.normalizer.items()
        if name in old.normalizer
    }
    learner.restore(replace(own, weights=weights, normalizer=own.normalizer | normalizer), origin.name)


def _columns(old: View, new: View, source: str) -> Array:
    """For each value of the new observation, its place in the old one, or -1. Empty where that is no flat Box."""
    if not (old.is_flat and new.is_flat):
        if old.space != new.space:
            raise RunError(
                f"--from: {source} saw another observation, and only a flat Box can change; show the same"
            )
        return np.empty(0, int)
    before, after = ((view.space.shape or (0,))[0] - len(view.names) for view in (old, new))
    if before != after:
        raise RunError(
            f"--from: the env of {source} gives {before} values, and this one {after}; use the same"
        )
    places = {name: before + at for at, name in enumerate(old.names)}
    found = [places.get(name, -1) for name in new.names]
    if len(old.names) == len(new.names):  # a name that has changed is taken for the same value
        if any(place not in (-1, before + at) for at, place in enumerate(found)):
            raise RunError(
                f"--from: {source} was shown {', '.join(old.names)}; keep these in that order, or add to them"
            )
        found = list(range(before, before + len(found)))
    return np.array([*range(before), *found])
