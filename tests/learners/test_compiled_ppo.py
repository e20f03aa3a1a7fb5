"""A run's PPO, held to sb3-contrib's MaskablePPO on the policy's own modules."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import DummyVecEnv

from maskteach import MaskError
from maskteach.envs.batches import row
from maskteach.learners import ppo_passes
from maskteach.learners.ppo import CompiledPPO
from maskteach.masks.layout import Layout
from maskteach.policy.buffers import WideBuffer, WideDictBuffer
from maskteach.policy.distribution import Head, TaughtDistribution
from maskteach.policy.head_pass import HeadPass
from maskteach.policy.optimizer import FlatAdam, Soap
from maskteach.policy.policy import TaughtPolicy
from maskteach.sb3_private import prepare_rollouts

BOX = spaces.Box(-1, 1, (5,))
CASES = {
    "commands": (BOX, spaces.MultiDiscrete([3, 21, 9, 1]), {"ordered": [1, 2, 3], "layer_norm": True}),
    "two grids": (BOX, spaces.MultiDiscrete([2] * 6 + [300, 11]), {"ordered": [7]}),
    "one-hot": (spaces.Discrete(7), spaces.Discrete(4), {"net_arch": []}),
    "dict": (spaces.Dict(a=BOX, b=spaces.Discrete(3)), spaces.MultiBinary(3), {}),
}


def random_masks(rng, sizes, count):
    """With holes, and with one allowed choice at the least."""
    parts = [rng.random((count, size)) < rng.random((count, 1)) for size in sizes]
    for part in parts:
        part[np.arange(count), rng.integers(part.shape[1], size=count)] = True
    return np.concatenate(parts, 1)


class Noise(gym.Env):
    """Nothing in it depends on the actions, so two learners see the same rollout."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space
        self.sizes = getattr(action_space, "nvec", [2] * 3 if action_space.shape else [4])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        reward, *ends = self.np_random.random(3)
        return self.observation_space.sample(), reward, ends[0] < 0.1, ends[1] < 0.1, {}

    def action_masks(self):
        return random_masks(self.np_random, self.sizes, 1)[0]


def collected(kind, case, optimizer=FlatAdam, **settings):
    observations, actions, network = CASES[case]
    venv = DummyVecEnv([lambda: Noise(observations, actions)] * 3)
    model = kind(
        TaughtPolicy,
        venv,
        n_steps=16,
        batch_size=16,
        n_epochs=2,
        learning_rate=3e-3,
        ent_coef=0.05,
        clip_range=0.05,
        seed=0,
        policy_kwargs={"net_arch": [16, 8], "optimizer_class": optimizer} | network,
        rollout_buffer_class=WideDictBuffer if case == "dict" else WideBuffer,
        rollout_buffer_kwargs={"width": sum(venv.envs[0].sizes)},
        **settings,
    )
    model.set_logger(Logger(None, []))
    if kind is MaskablePPO:
        model.policy.register_forward_hook(lambda *_: None)  # so that the modules do all the work
    model.collect_rollouts(venv, prepare_rollouts(model), model.rollout_buffer, 16)
    return model


def trained(model):
    np.random.seed(0)
    model.train()
    return model.policy.optimizer.weights.numpy()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("settings", [{}, {"target_kl": 1e-5, "max_grad_norm": 100}])
def test_a_rollout_and_its_update_are_those_of_maskable_ppo(case, settings, monkeypatch):
    monkeypatch.setattr(ppo_passes, "ROWS", 7)  # so that a minibatch is taken in pieces
    stock, own = (collected(kind, case, **settings) for kind in (MaskablePPO, CompiledPPO))
    assert own.passes()
    given, made = stock.rollout_buffer, own.rollout_buffer
    for name in ("action_masks", "rewards", "values", "advantages", "returns"):
        np.testing.assert_allclose(getattr(made, name), getattr(given, name), atol=1e-5)
    with torch.no_grad():
        obs = obs_as_tensor(row(made.observations, (slice(None), 1)), "cpu")
        distribution = stock.policy.get_distribution(obs, made.action_masks[:, 1])
        np.testing.assert_allclose(
            made.log_probs[:, 1], distribution.log_prob(torch.tensor(made.actions[:, 1])), atol=1e-4
        )
    given.actions[:], given.log_probs[:] = made.actions, made.log_probs
    before = own.policy.optimizer.weights.numpy().copy()
    np.testing.assert_allclose(trained(own), trained(stock), atol=2e-5)
    assert np.abs(own.policy.optimizer.weights.numpy() - before).max() > 2e-3
    assert own.logger.name_to_value == pytest.approx(stock.logger.name_to_value, abs=1e-4)


def test_two_threads_give_the_same_weights_as_one():
    one, two = (collected(CompiledPPO, "commands", Soap) for _ in range(2))
    two.uses_two_threads = True
    np.testing.assert_array_equal(trained(one), trained(two))


@pytest.mark.parametrize(("log_spread", "reach"), [(-1, 0.3), (-3, 3), (-7, 1), (4, 30)])
def test_chances_and_gradients_are_the_distributions_far_from_the_mask_too(log_spread, reach):
    rng, head = np.random.default_rng(0), Head(Layout((21, 4, 2, 8)), [0, 2, 3])
    masks, spreads = random_masks(rng, head.layout.sizes, 50), torch.full((3,), float(log_spread))
    outputs = torch.tensor(rng.normal(0, reach, (50, head.outputs)), dtype=torch.float32)
    compiled = HeadPass(head, spreads.numpy(), 50)
    choices, drawn = compiled.draw(outputs.numpy(), masks)
    assert np.take_along_axis(masks, choices + head.layout.offsets[:4], 1).all()
    log_probs, entropies = compiled.evaluate(outputs.numpy(), masks, choices)
    by_outputs, by_spread = np.zeros_like(outputs.numpy()), np.zeros(3, np.float32)
    compiled.backward(choices, np.ones(50, np.float32), 0.5, by_outputs, by_spread)

    outputs, spreads = outputs.double().requires_grad_(), spreads.double().requires_grad_()
    reference = TaughtDistribution(head, outputs, spreads)
    reference.apply_masking(masks)
    wanted = reference.log_prob(torch.tensor(choices)), reference.entropy()
    (wanted[0].sum() + 0.5 * wanted[1].sum()).backward()
    np.testing.assert_allclose(drawn, log_probs, atol=1e-5)
    for own, theirs in zip(
        (log_probs, entropies, by_outputs, by_spread), (*wanted, outputs.grad, spreads.grad), strict=True
    ):
        np.testing.assert_allclose(own, theirs.detach(), atol=1e-3, rtol=1e-3)


def test_choices_are_drawn_as_often_as_their_chances_say():
    torch.manual_seed(0)
    compiled = HeadPass(Head(Layout((5, 3)), [0]), np.float32([-0.5]), 20_000)
    masks = np.tile(np.array([1, 1, 0, 1, 0, 1, 0, 1], bool), (20_000, 1))
    choices, log_probs = compiled.draw(np.tile(np.float32([0.2, 0, 9, 1]), (20_000, 1)), masks)
    _, first, counts = np.unique(choices, axis=0, return_index=True, return_counts=True)
    assert len(counts) == 6
    np.testing.assert_allclose(counts / 20_000, np.exp(log_probs[first]), atol=0.01)


@pytest.mark.parametrize("fault", ["is empty", "log_spread is not finite"])
def test_where_nothing_can_be_drawn_the_cause_is_named(fault):
    model = collected(CompiledPPO, "commands")
    if fault == "is empty":
        model.env.envs[1].action_masks = lambda: np.arange(34) > 2
    else:
        model.policy.log_spread.data[0] = np.nan
    with pytest.raises(MaskError, match=fault):
        model.learn(48)
