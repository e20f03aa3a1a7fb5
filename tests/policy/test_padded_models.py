"""A model that was saved with a padded head is cut as it loads, and its optimiser's state with it."""

import pytest
import torch
from gymnasium import spaces

from maskteach import TaughtPolicy
from maskteach.policy.optimizer import FlatAdam, Soap

SIZES = (2, 300, 3, 2, 9, 2)
"""That of 9 is ordered. The dimensions of 2 share a grid, so the outputs are in another order than these."""
ROWS = [0] + [
    1 + 300 * place + choice for place in (0, 3, 4, 1, 2) for choice in range((2, 300, 3, 2, 2)[place])
]


def trained(kind):
    seen, taken = spaces.Box(-1, 1, (3,)), spaces.MultiDiscrete(SIZES)
    policy = TaughtPolicy(seen, taken, lambda _: 0.1, ordered=[4], net_arch=[4], optimizer_class=kind)
    sum((each * torch.randn_like(each)).sum() for each in policy.parameters()).backward()
    policy.optimizer.step()
    return policy


def padded(name, tensor):
    if not name.startswith("action_net") or not tensor.dim():
        return tensor
    return torch.ones(1 + 300 * 5, *tensor.shape[1:]).index_copy(0, torch.tensor(ROWS), tensor)


def padded_state(policy):
    saved, named = policy.optimizer.state_dict(), list(policy.named_parameters())
    if not isinstance(policy.optimizer, FlatAdam):
        state = {
            index: {key: padded(named[index][0], each) for key, each in own.items()}
            for index, own in saved["state"].items()
        }
        return saved | {"state": state}
    state = dict(saved["state"][0])
    for key in ("mean", "square"):
        parts = zip(named, state[key].split([each.numel() for _, each in named]), strict=True)
        state[key] = torch.cat([padded(name, part.view_as(each)).ravel() for (name, each), part in parts])
    return saved | {"state": {0: state}}


@pytest.mark.parametrize("kind", [torch.optim.Adam, FlatAdam, Soap])
def test_weights_and_moments_are_cut(kind):
    old, new = trained(kind), trained(kind)
    wanted = (new if kind is Soap else old).optimizer.state_dict()["state"]
    new.load_state_dict({name: padded(name, each) for name, each in old.state_dict().items()})
    new.optimizer.load_state_dict(padded_state(old))
    torch.testing.assert_close(new.state_dict(), old.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(new.optimizer.state_dict()["state"], wanted, rtol=0, atol=0)
