"""Which of SB3's feature extractors suits an observation."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    CombinedExtractor,
    FlattenExtractor,
    NatureCNN,
)
from torch import Tensor, nn

from maskteach.envs.observations import is_small_image
from maskteach.masks.survey import KEY

SMALLEST_BOARD = 4
FILTERS = 32
FEATURES = 128


class SmallImagesFlat(CombinedExtractor):
    """Flattens the images that are too small for the CNN."""

    def __init__(self, observation_space: spaces.Dict, **kwargs: Any) -> None:
        parts = {
            key: spaces.Box(0, 1, part.shape, np.float32) if is_small_image(part) else part
            for key, part in observation_space.items()
        }
        super().__init__(spaces.Dict(list(parts.items())), **kwargs)


def board_in(space: spaces.Space[Any]) -> str | None:
    """The key of the first part that has rows, columns and planes, and is no picture; empty if that is the whole."""
    for key, part in space.items() if isinstance(space, spaces.Dict) else [("", space)]:
        if (
            len(shape := part.shape or ()) == 3
            and min(shape[:2]) >= SMALLEST_BOARD
            and not is_image_space(part)
        ):
            return key
    return None


class BoardExtractor(BaseFeaturesExtractor):
    """Looks for the same patterns at every place of a board. The observation's other parts are added as they are."""

    def __init__(self, observation_space: spaces.Space[Any]) -> None:
        self.key = board_in(observation_space)
        parts = (
            dict(observation_space) if isinstance(observation_space, spaces.Dict) else {"": observation_space}
        )
        rows, columns, planes = parts.pop(self.key or "").shape or ()
        self.others = [key for key in parts if key != KEY]
        super().__init__(observation_space, FEATURES + sum(spaces.flatdim(parts[key]) for key in self.others))
        self.patterns = nn.Sequential(
            nn.Conv2d(planes, FILTERS, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(FILTERS, FILTERS, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(FILTERS, 12, 1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(12 * rows * columns, FEATURES),
            nn.ReLU(),
        )

    def forward(self, obs: Any) -> Tensor:
        board = obs[self.key] if self.key else obs
        return torch.cat(
            [self.patterns(board.permute(0, 3, 1, 2)), *(obs[key].flatten(1) for key in self.others)], 1
        )


def default_extractor(space: spaces.Space[Any]) -> type:
    if isinstance(space, spaces.Dict):
        return SmallImagesFlat if any(map(is_small_image, space.values())) else CombinedExtractor
    return NatureCNN if is_image_space(space) and not is_small_image(space) else FlattenExtractor
