"""TaughtPolicy against a plain reference, on both its paths, and against enumeration."""

import copy
import itertools

import numpy as np
import pytest
import torch
from gymnasium import spaces

from maskteach import MaskError, TaughtPolicy
from maskteach.masks.layout import Layout
from maskteach.policy.optimizer import FlatAdam

OBS = spaces.Box(-5, 5, (6,))
CASES = [
    ((3, 21, 21, 21, 21), [1, 2, 3, 4]),
    ((9, 4, 7, 2), [0, 2]),
    ((5, 12), []),
    ((11, 8), [0, 1]),
    ((1, 2, 30), [0, 1]),
]


class ModulePolicy(TaughtPolicy):
    """A subclass takes the path through torch's modules."""


def make(kind, sizes, ordered, links=(), **options):
    torch.manual_seed(0)
    policy = kind(OBS, spaces.MultiDiscrete(sizes), lambda _: 1e-3, ordered=ordered, links=links, **options)
    with torch.no_grad():
        policy.action_net.weight.normal_(0, 0.1)
        policy.log_spread.add_(torch.randn_like(policy.log_spread) * 0.3)
    return policy


def random_masks(layout, count, rng):
    def some(size):
        return int(rng.integers(1, 1 << size))

    def one():
        tables = [[some(layout.sizes[c]) for _ in range(layout.sizes[p])] for p, c in layout.links]
        return layout.pack([some(size) for size in layout.sizes], tables)

    return [one() for _ in range(count)]


def reference(policy, obs, mask, action):
    """One torch Categorical per dimension, over the allowed choices only."""
    layout, ordered = policy.layout, policy.ordered
    free = [d for d in range(len(layout.sizes)) if d not in ordered]
    outputs = policy.action_net(policy.mlp_extractor.forward_actor(obs))
    log_prob = entropy = 0
    for dimension, size in enumerate(layout.sizes):
        bits = layout.options(mask, dimension, action[:dimension])
        allowed = [choice for choice in range(size) if bits >> choice & 1]
        if dimension in ordered:
            at = ordered.index(dimension)
            commands = torch.linspace(-1, 1, size)[allowed]
            normal = torch.distributions.Normal(commands.mean() + outputs[at], policy.log_spread[at].exp())
            logits = normal.log_prob(commands)
        else:
            start = len(ordered) + free.index(dimension) * max(layout.sizes[d] for d in free)
            logits = outputs[start : start + size][allowed]
        categorical = torch.distributions.Categorical(logits=logits)
        log_prob = log_prob + categorical.logits[allowed.index(action[dimension])]
        entropy = entropy + categorical.entropy()
    return log_prob, entropy


def gradients(policy, loss):
    found = torch.autograd.grad(loss, list(policy.parameters()), allow_unused=True, materialize_grads=True)
    return torch.cat([grad.ravel() for grad in found])


@pytest.mark.parametrize("kind", [TaughtPolicy, ModulePolicy])
@pytest.mark.parametrize(("sizes", "ordered"), CASES)
@pytest.mark.parametrize(("entropy_weight", "layer_norm"), [(0.0, False), (0.7, False), (0.7, True)])
def test_log_probability_entropy_and_gradients_match_the_reference(
    kind, sizes, ordered, entropy_weight, layer_norm
):
    policy, rng, count = make(kind, sizes, ordered, layer_norm=layer_norm), np.random.default_rng(0), 40
    masks = random_masks(policy.layout, count, rng)
    actions = [policy.layout.sample(mask, rng) for mask in masks]
    obs, weights = torch.randn(count, 6), torch.randn(3, count)
    flags = torch.tensor(policy.layout.to_array(masks)).float()

    values, log_prob, entropy = policy.evaluate_actions(obs, torch.tensor(actions).float(), flags)
    assert (policy._fused is not None) == (kind is TaughtPolicy)
    rows = [reference(policy, *row) for row in zip(obs, masks, actions, strict=True)]
    wanted = torch.stack([policy.predict_values(obs)[:, 0], *map(torch.stack, zip(*rows, strict=True))])
    got = torch.stack([values[:, 0], log_prob, entropy])
    torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)
    weights[2] *= entropy_weight
    ours, theirs = (gradients(policy, (each * weights).mean()) for each in (got, wanted))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "links"),
    [
        (TaughtPolicy, ()),
        (ModulePolicy, ()),
        (TaughtPolicy, ((0, 1), (1, 2))),
        (TaughtPolicy, ((0, 1), (0, 2))),
    ],
)
def test_samples_and_entropy_match_enumeration(kind, links):
    sizes = (3, 5, 4)
    policy = make(kind, sizes, [1], links)
    layout, obs = policy.layout, torch.randn(1, 6)
    for mask in random_masks(layout, 3, np.random.default_rng(1)):
        every = [
            action
            for action in itertools.product(*map(range, sizes))
            if all(layout.options(mask, d, action) >> action[d] & 1 for d in range(3))
        ]
        exact = torch.stack([reference(policy, obs[0], mask, action)[0] for action in every])
        exact_entropy = -(exact.exp() * exact).sum()
        assert exact.exp().sum().item() == pytest.approx(1, abs=1e-5)

        flags = layout.to_array([mask] * len(every))
        _, log_prob, entropy = policy.evaluate_actions(
            obs.expand(len(every), -1), torch.tensor(every), torch.tensor(flags).float()
        )
        torch.testing.assert_close(log_prob, exact, rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(entropy[0], exact_entropy, rtol=1e-4, atol=1e-4)
        ours, theirs = gradients(policy, entropy[0]), gradients(policy, exact_entropy)
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)

        draws = 20_000
        with torch.no_grad():
            actions, _, drawn = policy(obs.expand(draws, -1), action_masks=layout.to_array([mask] * draws))
        which = np.array([every.index(tuple(action)) for action in actions.tolist()])
        shares = np.bincount(which, minlength=len(every)) / draws
        np.testing.assert_allclose(shares, exact.detach().exp(), atol=0.015)
        np.testing.assert_allclose(drawn, exact.detach()[which], atol=1e-4)


@pytest.mark.parametrize("shape", [(24,), (1, 24)])
def test_untrained_it_takes_the_centre_of_the_allowed_commands(shape):
    policy = TaughtPolicy(OBS, spaces.MultiDiscrete([3, 21]), lambda _: 1e-3)
    mask = np.zeros(24, bool)
    mask[2], mask[3 + 13 : 3 + 20] = True, True
    action, _ = policy.predict(np.ones(6, np.float32), deterministic=True, action_masks=mask.reshape(shape))
    assert policy.ordered == [1]
    assert action.tolist() == [2, 16]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (None, "does not act without masks"),
        (np.ones((1, 9), bool), "need 10"),
        (np.array([[True] * 3 + [False] * 7]), "dimension 1 is empty"),
        (np.array([[0, -np.inf] * 5]), "other than 0 and 1"),
    ],
)
def test_it_refuses_a_missing_or_bad_mask(mask, message):
    with pytest.raises(MaskError, match=message):
        make(TaughtPolicy, (3, 7), [1]).predict(np.zeros(6, np.float32), action_masks=mask)


@pytest.mark.parametrize("kind", [TaughtPolicy, ModulePolicy])
def test_the_deterministic_command_is_the_median_not_the_edge(kind):
    policy = kind(OBS, spaces.MultiDiscrete([21]), lambda _: 1e-3, spread=0.5)
    with torch.no_grad():
        policy.action_net.bias.fill_(0.4)
    # Bins 6 to 14 have the weights .28 .38 .49 .61 .73 .84 .92 .98 1, of which half is passed at bin 11.
    masks = Layout((21,)).to_array([0b111111111 << 6, 1 << 2 | 1 << 18])
    actions, _ = policy.predict(np.zeros((2, 6), np.float32), deterministic=True, action_masks=masks)
    assert actions.tolist() == [[11], [18]]


def test_a_copy_acts_with_its_own_weights():
    policy, masks = make(TaughtPolicy, (21,), [0]), Layout((21,)).to_array([2**21 - 1])
    obs = np.zeros((1, 6), np.float32)
    assert policy.predict(obs, deterministic=True, action_masks=masks)[0].item() == 10
    twin = copy.deepcopy(policy)
    with torch.no_grad():
        twin.action_net.bias.fill_(0.2)
    assert twin.predict(obs, deterministic=True, action_masks=masks)[0].item() == 12
    assert policy.predict(obs, deterministic=True, action_masks=masks)[0].item() == 10


def test_flat_adam_takes_the_steps_of_torchs_adam():
    torch.manual_seed(0)
    ours = torch.nn.Linear(4, 3)
    theirs = copy.deepcopy(ours)
    optimizers = (
        FlatAdam(ours.parameters(), lr=0.01),
        torch.optim.Adam(theirs.parameters(), lr=0.01, eps=1e-5),
    )
    for inputs in torch.randn(20, 8, 4):
        for network, optimizer in zip((ours, theirs), optimizers, strict=True):
            optimizer.zero_grad()
            network(inputs).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
