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
WINDOW = 7  # a cell sees three cells each way, and so every line of four that it could complete
MOST_PLANES = 9  # more are mixed down to so many, which keeps a window's weights small enough for SOAP
FILTERS = (48, 32)
POOLED = 8  # features of each row and of each column
FIRST_SAY = 3.0  # the first weight from a place's score to the logit of its choice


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
    """Looks for the same patterns around every cell, and gives the strongest of each column and row.

    Unless the `choices` are as many as the columns, it also gives two for each cell. Other parts are added as they are.
    """

    def __init__(self, observation_space: spaces.Space[Any], choices: int = 0) -> None:
        self.key = board_in(observation_space)
        parts = (
            dict(observation_space) if isinstance(observation_space, spaces.Dict) else {"": observation_space}
        )
        rows, columns, planes = parts.pop(self.key or "").shape or ()
        self.others, self.has_cells = [key for key in parts if key != KEY], choices != columns
        pooled, cells = POOLED * (rows + columns), rows * columns
        width = pooled + 2 * cells * self.has_cells + sum(spaces.flatdim(parts[key]) for key in self.others)
        super().__init__(observation_space, width)
        self.scores = range(0, POOLED * columns, POOLED) if choices == columns else range(0)
        """If each choice is a place, the feature that is its score. A last one may be to pass."""
        if choices - cells in (0, 1):
            self.scores = range(pooled, pooled + 2 * cells, 2)
        self.score_filter = 2 * POOLED if self.has_cells else 0
        self.mix = nn.Linear(planes, MOST_PLANES) if planes > MOST_PLANES else nn.Identity()
        self.window = nn.Linear(WINDOW**2 * (min(planes, MOST_PLANES) + 1), FILTERS[0])
        self.patterns = nn.Sequential(nn.ReLU(), nn.Linear(*FILTERS), nn.ReLU())
        self.last = nn.Linear(FILTERS[1], 2 * POOLED + 2 * self.has_cells)

    def forward(self, obs: Any) -> Tensor:
        board = self.mix(obs[self.key] if self.key else obs)
        board = torch.cat([board, torch.ones_like(board[..., :1])], 3)  # so that the edge shows
        weight = self.window.weight.view(FILTERS[0], WINDOW, WINDOW, -1).permute(0, 3, 1, 2)
        seen = nn.functional.conv2d(board.permute(0, 3, 1, 2), weight, self.window.bias, padding=WINDOW // 2)
        found = self.last(self.patterns(seen.permute(0, 2, 3, 1)))
        parts = [found[..., :POOLED].amax(1), found[..., POOLED : 2 * POOLED].amax(2)]
        parts += [found[..., 2 * POOLED :]] if self.has_cells else []
        return torch.cat([each.flatten(1) for each in (*parts, *(obs[key] for key in self.others))], 1)

    @torch.no_grad()
    def lead_into(self, action_net: nn.Linear) -> None:
        """Starts each logit as its place's score, so that what is learned in one place holds in all."""
        if self.scores:
            self.last.weight[self.score_filter] *= 0.1
            action_net.weight[range(len(self.scores)), self.scores] = FIRST_SAY


def default_extractor(space: spaces.Space[Any]) -> type:
    if isinstance(space, spaces.Dict):
        return SmallImagesFlat if any(map(is_small_image, space.values())) else CombinedExtractor
    return NatureCNN if is_image_space(space) and not is_small_image(space) else FlattenExtractor
