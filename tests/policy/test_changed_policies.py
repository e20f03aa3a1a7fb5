"""A policy behaves as its torch modules say, whatever is done to them, and never breaks its mask."""

import copy
import io

import numpy as np
import pytest
import torch
from gymnasium import spaces
from teaching_envs import Clock, only, small_model
from torch import nn
from torch.nn.utils import parametrize, prune

from maskteach import MaskError, TaughtPolicy, teach
from maskteach.masks.layout import Layout
from maskteach.policy.optimizer import FlatAdam, Soap

OBS = spaces.Box(-5, 5, (6,))
MASKS = np.tile(np.arange(24) % 5 != 2, (8, 1))


def make(seed=0, sizes=(3, 21), **options):
    torch.manual_seed(seed)
    policy = TaughtPolicy(OBS, spaces.MultiDiscrete(sizes), lambda _: 1e-3, **options)
    with torch.no_grad():
        policy.action_net.weight.normal_(0, 0.2)
    return policy


class Doubled(nn.Module):
    def forward(self, values):
        return 2 * values


def first(policy):
    return policy.mlp_extractor.policy_net[0]


def with_data(policy):
    first(policy).weight.data = -first(policy).weight.data


CHANGES = {
    "output layer": lambda p: setattr(p, "action_net", nn.Linear(64, 4)),
    "layer without bias": lambda p: setattr(p, "action_net", nn.Linear(64, 4, bias=False)),
    "hidden layer": lambda p: p.mlp_extractor.policy_net.__setitem__(0, nn.Linear(6, 64)),
    "activation": lambda p: p.mlp_extractor.policy_net.__setitem__(1, nn.ReLU()),
    "appended": lambda p: p.mlp_extractor.policy_net.append(Doubled()),
    "flattening": lambda p: setattr(p.features_extractor, "flatten", Doubled()),
    "assign": lambda p: p.load_state_dict(make(1).state_dict(), assign=True),
    "data": with_data,
    "hook": lambda p: first(p).register_forward_hook(lambda module, inputs, output: -output),
    "pre-hook": lambda p: p.action_net.register_forward_pre_hook(lambda module, inputs: -inputs[0]),
    "pruning": lambda p: prune.l1_unstructured(first(p), "weight", 0.7),
    "parametrization": lambda p: parametrize.register_parametrization(first(p), "weight", Doubled()),
    "own forward": lambda p: setattr(first(p), "forward", lambda inputs: inputs.repeat(1, 11)[:, :64]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_modules_shows(change):
    policy, obs = make(), torch.randn(8, 6)
    with torch.no_grad():
        actions, _, before = policy(obs, True, MASKS)
        assert policy._fused is not None
        CHANGES[change](policy)
        wanted = policy.get_distribution(obs, MASKS)
        assert not torch.allclose(wanted.log_prob(actions), before)
        assert policy(obs, True, MASKS)[0].tolist() == wanted.mode().tolist()
    assert (
        policy.predict(obs.numpy(), deterministic=True, action_masks=MASKS)[0].tolist()
        == wanted.mode().tolist()
    )
    log_prob = policy.evaluate_actions(obs, actions, torch.tensor(MASKS).float())[1]
    torch.testing.assert_close(log_prob, wanted.log_prob(actions), rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_trace_follows_its_inputs():
    policy = make().requires_grad_(False)
    with torch.no_grad():
        traced = torch.jit.trace(lambda obs: policy(obs, True, MASKS), torch.zeros(8, 6))
        torch.testing.assert_close(
            traced(obs := torch.randn(8, 6)), policy(obs, True, MASKS), rtol=1e-4, atol=1e-4
        )


def test_gradients_of_gradients():
    policy, obs, actions = make(), torch.randn(8, 6), torch.tensor([[0, 5]] * 8)

    def curvature(log_prob):
        [slope] = torch.autograd.grad(log_prob.sum(), policy.action_net.bias, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), policy.action_net.bias)[0]

    fused = policy.evaluate_actions(obs, actions, torch.tensor(MASKS).float())[1]
    wanted = curvature(policy.get_distribution(obs, MASKS).log_prob(actions))
    torch.testing.assert_close(curvature(fused), wanted, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("layer_norm", [False, True])
def test_an_observation_that_is_not_finite_is_named(value, layer_norm):
    obs = np.zeros((8, 6), np.float32)
    obs[5, 2] = value
    policy = make(layer_norm=layer_norm)
    with pytest.raises(MaskError, match=rf"obs\[2\] is {value} in row 5"):
        policy.predict(obs, action_masks=MASKS)
    with torch.no_grad(), pytest.raises(MaskError, match=r"obs\[2\]"):
        policy(torch.tensor(obs), action_masks=MASKS)


@pytest.mark.parametrize("name", ["action_net.bias", "log_spread"])
def test_a_weight_that_is_not_finite_is_named(name):
    policy = make()
    policy.get_parameter(name).data[0] = np.nan
    with pytest.raises(MaskError, match=f"{name} is not finite"):
        policy.predict(np.zeros((8, 6), np.float32), action_masks=MASKS)


@pytest.mark.parametrize("size", [1e5, 1e13, 1e25, 3e38])
@pytest.mark.parametrize("deterministic", [False, True])
def test_no_output_is_large_enough_to_break_the_mask(size, deterministic):
    policy = make()
    policy.action_net.bias.data[:] = torch.tensor([size, -size, -size, size])
    masks = Layout((3, 21)).to_array([0b11100 << 3 | 0b011] * 8)
    actions = policy.predict(np.zeros((8, 6), np.float32), deterministic=deterministic, action_masks=masks)[0]
    assert set(actions[:, 0]) <= {0, 1} and set(actions[:, 1]) <= {2, 3, 4}


@pytest.mark.parametrize("kind", [FlatAdam, Soap])
@pytest.mark.parametrize("way", ["saved", "copied"])
def test_an_optimiser_goes_on_as_if_it_had_not_been_saved(kind, way):
    def step(policy, seed):
        torch.manual_seed(seed)
        policy.optimizer.zero_grad()
        policy.predict_values(torch.randn(8, 6)).square().sum().backward()
        policy.optimizer.step()

    policy = make(optimizer_class=kind)
    step(policy, 0), step(policy, 1)
    if way == "copied":
        twin = copy.deepcopy(policy)
    else:
        twin, file = make(1, optimizer_class=kind), io.BytesIO()
        torch.save(policy.optimizer.state_dict(), file)
        twin.load_state_dict(policy.state_dict())
        twin.optimizer.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    step(policy, 2), step(twin, 2)
    torch.testing.assert_close(twin.state_dict(), policy.state_dict(), rtol=0, atol=0)


UNEVEN = (2,) * 10 + (400, 3, 9)


def test_dimensions_are_not_padded_to_the_widest():
    assert make(sizes=UNEVEN, ordered=[]).action_net.out_features == sum(UNEVEN)


@pytest.mark.parametrize("links", [(), ((0, 10), (10, 12))])
def test_the_weights_of_a_padded_head_still_load(links, monkeypatch):
    monkeypatch.setattr("maskteach.policy.chunks.MOST_VALUES", 2000)
    policy, padded = (make(sizes=UNEVEN, ordered=[12], links=links) for _ in range(2))
    outputs = 1 + 400 * 12
    rows = [0] + [
        1 + 400 * dimension + choice for dimension in range(12) for choice in range(UNEVEN[dimension])
    ]
    weights = policy.state_dict()
    for name in ("action_net.weight", "action_net.bias"):
        weights[name] = torch.zeros(outputs, *weights[name].shape[1:]).index_copy(
            0, torch.tensor(rows), weights[name]
        )
    padded.load_state_dict(weights)
    masks = torch.rand(4, policy.layout.width) < 0.7
    masks[:, [offset + 1 for offset in policy.layout.offsets]] = True
    obs, results = torch.randn(4, 6), []
    actions = policy(obs, True, masks)[0]
    assert padded(obs, True, masks)[0].tolist() == actions.tolist()
    for each in (policy, padded):
        _, log_prob, entropy = each.evaluate_actions(obs, actions, masks)
        results.append([log_prob, entropy, *torch.autograd.grad(entropy.sum(), first(each).weight)])
        monkeypatch.undo()
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


def test_model_save_keeps_the_optimiser(tmp_path):
    kwargs = {"optimizer_class": FlatAdam}
    model = small_model(teach(Clock(), only(0, 1)), TaughtPolicy, policy_kwargs=kwargs).learn(128)
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model").policy.optimizer
    np.testing.assert_equal(loaded.to_arrays(), model.policy.optimizer.to_arrays())
    assert loaded.count == 2
