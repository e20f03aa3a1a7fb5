"""Models that were saved with every action dimension padded to the widest. They are cut to size as they load.

The outputs that are cut were never read, so the model acts as it did.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from maskteach.policy.distribution import Head
from maskteach.policy.optimizer import FlatAdam

OUTPUT_LAYER = ("action_net.weight", "action_net.bias")


class Padding:
    """The outputs of a padded head, and those of them that a policy has now."""

    def __init__(self, head: Head, parameters: Iterable[tuple[str, torch.Tensor]]) -> None:
        ordered = sum(grid.ordered for grid in head.grids)
        free = sorted(each for grid in head.grids for each in grid.order[grid.ordered :])
        widest = max(grid.free_shape[1] for grid in head.grids)
        starts = {dimension: ordered + place * widest for place, dimension in enumerate(free)}
        self._outputs = ordered + len(free) * widest
        self._kept = list(range(ordered))
        for grid in head.grids:
            for dimension in grid.order[grid.ordered :]:
                self._kept += range(starts[dimension], starts[dimension] + grid.free_shape[1])
        self._shapes = {name: each.shape for name, each in parameters}
        self.is_possible = self._outputs != len(self._kept)
        """False where the dimensions are so alike that their head never had another shape."""

    def is_in(self, weights: Mapping[str, Any]) -> bool:
        """Whether these weights are padded."""
        saved = {np.shape(weights.get(name, ()))[:1] for name in OUTPUT_LAYER}
        return self.is_possible and saved == {(self._outputs,)}

    def cut_weights(self, weights: Mapping[str, Any]) -> dict[str, Any]:
        """These weights, cut if they are padded."""
        if not self.is_in(weights):
            return dict(weights)
        return {name: each[self._kept] if name in OUTPUT_LAYER else each for name, each in weights.items()}

    def cut_flat_state(self, saved: Mapping[str, Any], fresh: Mapping[str, Any]) -> dict[str, Any]:
        """The arrays of a FlatAdam, cut if they are padded. `fresh` are those of the policy's own, yet unused."""
        if not self.is_possible:
            return dict(saved)
        places, size = [], 0
        for name, shape in self._shapes.items():
            is_padded = name in OUTPUT_LAYER
            own = size + np.arange(self._outputs * shape[1:].numel() if is_padded else shape.numel())
            places.append(own.reshape(self._outputs, -1)[self._kept].ravel() if is_padded else own)
            size += len(own)
        if np.shape(saved.get("mean", ())) != (size,):
            return dict(saved)
        if fresh.keys() != {"mean", "square", "count"}:  # SOAP's lie along the axes of the padded layer
            return dict(fresh)
        kept = np.concatenate(places)
        return {name: each[kept] if np.shape(each) == (size,) else each for name, each in saved.items()}

    def cut_next_state(self, optimizer: torch.optim.Optimizer) -> None:
        """Cuts the next state that is loaded into the optimiser. SB3 loads that right after the weights."""
        optimizer.load_state_dict = partial(self._load_state, optimizer)  # type: ignore[method-assign]

    def _load_state(self, optimizer: torch.optim.Optimizer, state_dict: dict[str, Any]) -> None:
        del optimizer.load_state_dict  # the class's own is back
        state = dict(state_dict["state"])
        if isinstance(optimizer, FlatAdam):
            fresh = optimizer.state_dict()["state"][0]
            state = {key: self.cut_flat_state(each, fresh) for key, each in state.items()}
        else:
            for index, name in enumerate(self._shapes):
                if name in OUTPUT_LAYER and index in state:
                    state[index] = {
                        key: each[self._kept] if np.shape(each)[:1] == (self._outputs,) else each
                        for key, each in state[index].items()
                    }
        optimizer.load_state_dict(state_dict | {"state": state})
