"""Which of SB3's feature extractors suits an observation."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN

from maskteach.envs.observations import is_small_image


class SmallImagesFlat(CombinedExtractor):
    """Flattens the images that are too small for the CNN."""

    def __init__(self, observation_space: spaces.Dict, **kwargs: Any) -> None:
        parts = {
            key: spaces.Box(0, 1, part.shape, np.float32) if is_small_image(part) else part
            for key, part in observation_space.items()
        }
        super().__init__(spaces.Dict(list(parts.items())), **kwargs)


def default_extractor(space: spaces.Space[Any]) -> type:
    if isinstance(space, spaces.Dict):
        return SmallImagesFlat if any(map(is_small_image, space.values())) else CombinedExtractor
    return NatureCNN if is_image_space(space) and not is_small_image(space) else FlattenExtractor
