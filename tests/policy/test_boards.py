"""The network for a game's board."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from maskteach import TaughtPolicy
from maskteach.policy.extractors import BoardExtractor


@pytest.mark.parametrize("choices", [12, 9 * 12, 9 * 12 + 1])
def test_a_pattern_that_moves_by_a_column_takes_its_score_along(choices):
    torch.manual_seed(0)
    policy = TaughtPolicy(
        spaces.Box(0, 1, (9, 12, 2)),
        spaces.Discrete(choices),
        lambda _: 0,
        net_arch=[],
        features_extractor_class=BoardExtractor,
        features_extractor_kwargs={"choices": choices},
    )
    board = torch.zeros(1, 9, 12, 2)
    board[0, 3:6, 5, 0] = 1
    extractor = policy.features_extractor
    here, there = (extractor(each)[0, extractor.scores] for each in (board, board.roll(1, 2)))
    place = 5 if choices == 12 else 2 * 12 + 5
    assert there[place + 1].item() == pytest.approx(here[place].item(), abs=1e-6)
    assert there[place].item() != pytest.approx(here[place].item(), abs=1e-6)
    strongest = policy.action_net.weight.argmax(1)[: len(extractor.scores)]
    assert np.array_equal(strongest, extractor.scores)
