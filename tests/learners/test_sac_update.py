"""SAC's hand-written gradients against autograd, and its replay across an edit."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from learner_envs import BATTERY
from run_kit import At
from teaching_envs import lesson

from maskteach.learners.replay import Intervals, Minibatch
from maskteach.learners.sac_passes import SACPasses
from maskteach.learners.sac_policy import LOG_SPREADS, IntervalSACPolicy
from maskteach.lesson.loading import edit_lesson, load_lesson
from maskteach.runs.config import Config, load_config
from maskteach.training.trainer import Trainer


def intervals():
    reach = torch.rand(9, 2) * (torch.rand(9, 2) < 0.8)
    return Intervals(torch.randn(9, 2), reach, (reach > 0).float())


def drawn(policy, obs, allowed, noise):
    mean, raw = policy.actor(obs)[0].chunk(2, 1)
    low, high = LOG_SPREADS
    first = np.arctanh(2 * (np.log(0.6) - low) / (high - low) - 1)
    spread = (low + (high - low) * ((raw + first).tanh() + 1) / 2).exp()
    before = mean + spread * noise
    log_prob = torch.distributions.Normal(mean, spread).log_prob(before) - (1 - before.tanh() ** 2).log()
    commands = allowed.middle + allowed.reach * before.tanh()
    return torch.cat([obs, commands], 1), (log_prob * allowed.is_open).sum(1)


def arrays(parts):
    return parts.numpy() if isinstance(parts, torch.Tensor) else type(parts)(*map(arrays, parts))


def test_the_gradients_are_autograds():
    torch.manual_seed(0)
    policy = IntervalSACPolicy(
        spaces.Box(-9, 9, (5,)), spaces.Box(-1, 1, (2,)), lambda _: 0, (8, 6), (7, 9), 0.3
    )
    for param in policy.parameters():
        param.data.add_(0.1 * torch.randn_like(param))
    parts = (
        torch.randn(9, 5),
        torch.randn(9, 2),
        intervals(),
        torch.randn(9),
        torch.rand(9),
        torch.randn(9, 5),
    )
    batch, temperature = (
        Minibatch(*parts, intervals(), torch.randn(2, 9, 2)),
        policy.log_temperature.exp().item(),
    )

    passes = SACPasses(policy, 9, 1)

    def gradient(loss, params):
        return torch.cat([each.ravel() for each in torch.autograd.grad(loss, list(params))])

    later, log_prob = drawn(policy, batch.later_obs, batch.later_allowed, batch.noise[0])
    target = batch.returns + batch.discounts * (
        policy.critic_target(later)[..., 0].amin(0) - temperature * log_prob
    )
    errors = policy.critic(torch.cat([batch.obs, batch.commands], 1))[..., 0] - target.detach()
    wanted = gradient(errors.square().mean(1).sum() / 2, policy.critic.parameters())
    torch.testing.assert_close(passes.critic_gradient(arrays(batch), 1.0)[0], wanted, rtol=1e-3, atol=1e-4)

    now, log_prob = drawn(policy, batch.obs, batch.allowed, batch.noise[1])
    loss = (temperature * log_prob).mean() - policy.critic(now).mean()
    loss -= policy.log_temperature[0] * (log_prob.detach() - 0.7 * batch.allowed.is_open.sum(1)).mean()
    wanted = gradient(loss, [*policy.actor.parameters(), policy.log_temperature])
    torch.testing.assert_close(passes.actor_gradient(arrays(batch), -0.7), wanted, rtol=1e-3, atol=1e-4)


def judged(replay):
    replay._judge(np.arange(replay.size() * replay.n_envs))
    return replay.ends[: replay.size()].copy(), replay.parts[: replay.size(), :, -1].copy()


def test_stored_steps_are_judged_by_their_own_seconds(tmp_path):
    rule = "format: 2\nactions: [torque]\nrules: [{when: seconds > 0.22, commands: {torque: [-1, %s]}}]"
    config = Config(env="Pendulum-v1", learner="sac", steps=8, envs=1, validation={"episodes": 1})
    with Trainer(config, tmp_path, lesson(rule % 0.5)) as trainer:
        trainer.run()
        trainer.set_lesson(lesson(rule % 0))
        ends, _ = judged(trainer.learner.model.replay_buffer)
    assert ends[:6, 0, 0, 0, 1].tolist() == [1, 1, 1, 1, 0, 0]


def test_an_edit_works_out_costs_and_intervals_anew(tmp_path):
    settings = {
        "steps": 40,
        "envs": 2,
        "sac": {"learning_starts": 16, "batch_size": 8},
        "validation": {"episodes": 1},
    }
    config = Config(env="LearnerBattery-v0", learner="sac", normalize=False).changed(settings)
    edited = lesson(
        BATTERY.replace(
            "}}]", "}}, {commands: {power: [-1, \"info.get('cap', 0.5)\"]}, goals: {charge: [0.4, 0.5]}}]"
        )
    )
    with Trainer(config, tmp_path / "run", lesson(BATTERY)) as trainer:
        trainer.run()
        replay = trainer.learner.model.replay_buffer
        commands, (_, before) = replay.actions.copy(), judged(replay)
        trainer.set_lesson(edited)
        ends, costs = judged(replay)
    charges = np.stack(
        [each[: replay.size(), :, 0] for each in (replay.observations, replay.next_observations)], 2
    )
    off = np.maximum(charges[..., 1] - 0.5, 0) + np.maximum(0.4 - charges[..., 1], 0)
    np.testing.assert_allclose(costs, 0.2 * off / (off + 0.2), atol=1e-5)
    np.testing.assert_allclose(ends[..., 0, 1], np.minimum(4 * (1 - charges), 0.5), atol=1e-5)
    assert not before.any() and (replay.actions == commands).all()


@pytest.mark.filterwarnings("error::UserWarning")
def test_relabeling_agrees_with_what_the_walkers_teachers_said(tmp_path):
    walk, seen = (
        edit_lesson(load_lesson("walk"), ("rules",), []),
        [],
    )  # its rules are strict whatever `advice` is
    config = load_config("walk-sac").changed(
        {"steps": 800, "envs": 2, "validation": {"episodes": 1, "playoff": 0}}
    )

    def edit_and_undo(trainer):
        replay = trainer.learner.model.replay_buffer
        for each in (walk, edit_lesson(walk, ("advice",), "strict"), edit_lesson(walk, ("name",), "again")):
            trainer.set_lesson(each)
            seen.append(judged(replay))
        trainer.stop(hurry=True)

    with Trainer(config, tmp_path / "run", walk) as trainer:
        trainer.run([At(700, edit_and_undo)])
    (live_ends, live), (_, strict), (ends, again) = seen
    np.testing.assert_allclose(ends, live_ends, atol=1e-6)
    np.testing.assert_allclose([again, strict], [live, 3 * live], rtol=1e-4, atol=1e-6)
    assert live.mean() > 0.05
