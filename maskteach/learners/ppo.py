"""MaskablePPO as a run trains it: the same rollouts and updates, in less time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance, obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv

from maskteach.envs.batches import stack
from maskteach.masks.layout import Array
from maskteach.policy.fused import fingerprint
from maskteach.policy.optimizer import Both, Job, in_turn
from maskteach.sb3_private import last_observation, move_on

if TYPE_CHECKING:
    from maskteach.learners.ppo_passes import Minibatch, PPOPasses


class CompiledPPO(MaskablePPO):
    """Where `PPOPasses` takes the policy, they stand in for its modules. Else MaskablePPO's own methods run.

    It heeds the settings that a config has. `train` gives the same weights on one thread as on two.
    """

    batch_size: int
    uses_two_threads = False
    _passes: "PPOPasses | None" = None
    _passes_from: list[Any] | None = None

    def passes(self) -> "PPOPasses | None":
        """For the policy as it is now."""
        from maskteach.learners.ppo_passes import PPOPasses  # only training waits for numba

        now = fingerprint(self.policy)
        if now != self._passes_from:
            self._passes, self._passes_from = PPOPasses.of(self.policy) if now else None, now
        return self._passes

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_passes", "_passes_from"]

    def _update_info_buffer(self, infos: Any, dones: Array | None = None) -> None:
        """A run counts its own episodes, and this would make a dict for each env."""

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fills the buffer, unless the callback stops it. The critic runs once, when all steps have been made."""
        passes, buffer = self.passes(), rollout_buffer
        if passes is None:
            return super().collect_rollouts(env, callback, buffer, n_rollout_steps, use_masking)
        buffer.reset()
        callback.on_rollout_start()
        cut_off: dict[tuple[int, int], Any] = {}
        no_values = torch.zeros(env.num_envs)
        for step in range(n_rollout_steps):
            obs, masks = last_observation(self), get_action_masks(env)
            actions, log_probs = self._draw(passes, obs, masks)
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            if not callback.on_step():
                return False
            for index in dones.nonzero()[0].tolist():
                if infos[index].get("TimeLimit.truncated"):
                    cut_off[step, index] = infos[index]["terminal_observation"]
            starts = move_on(self, new_obs, dones)
            buffer.add(obs, actions, rewards, starts, no_values, log_probs, action_masks=masks)
        for steps in np.array_split(np.arange(buffer.values.size), -(-buffer.values.size // self.batch_size)):
            buffer.values.flat[steps] = passes.values(passes.features(_at(buffer.observations, steps)))
        if cut_off:
            last_values = passes.values(passes.features(stack(list(cut_off.values()))))
            buffer.rewards[tuple(zip(*cut_off, strict=True))] += self.gamma * last_values
        buffer.compute_returns_and_advantage(torch.from_numpy(passes.values(passes.features(new_obs))), dones)
        callback.on_rollout_end()
        return True

    def _draw(self, passes: "PPOPasses", obs: Any, masks: Array) -> tuple[Array, torch.Tensor]:
        choices, log_probs = passes.draw(passes.features(obs), masks)
        if np.isfinite(log_probs).all():
            return choices.reshape(-1, *(self.action_space.shape or ())), torch.from_numpy(log_probs)
        with torch.no_grad():  # the modules say what is wrong, or can still choose
            actions, _, exact = self.policy(obs_as_tensor(obs, self.device), action_masks=masks)
        return actions.numpy(), exact

    def train(self) -> None:
        """One update from the buffer, with MaskablePPO's log."""
        passes = self.passes()
        if passes is None:
            return super().train()
        optimizer: Any = self.policy.optimizer
        self._update_learning_rate(optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        logs: list[dict[str, float]] = []
        with _two_threads() if self.uses_two_threads else nullcontext(in_turn) as both:
            for batch in self._minibatches(passes):
                logs.append({})
                passes.grad.zero_()
                both(
                    partial(passes.actor_gradient, batch, clip_range, self.ent_coef, logs[-1]),
                    partial(passes.critic_gradient, batch, self.vf_coef, logs[-1]),
                )
                if self.target_kl is not None and logs[-1]["approx_kl"] > 1.5 * self.target_kl:
                    break
                shrinking = self.max_grad_norm / (float(passes.grad.norm()) + 1e-6)
                optimizer.apply(passes.grad.mul_(min(shrinking, 1)), both)
        self._record(logs, clip_range)

    def _minibatches(self, passes: "PPOPasses") -> Iterator["Minibatch"]:
        """Of all epochs, in the order that the buffer's `get` would give them."""
        from maskteach.learners.ppo_passes import Minibatch

        buffer = self.rollout_buffer
        for _ in range(self.n_epochs):
            self._n_updates += 1
            envs, steps = np.divmod(np.random.permutation(buffer.values.size), buffer.buffer_size)
            order = steps * buffer.n_envs + envs
            for start in range(0, len(order), self.batch_size):
                at = order[start : start + self.batch_size]
                yield Minibatch(
                    passes.features(_at(buffer.observations, at)),
                    _at(buffer.action_masks, at),
                    _at(buffer.actions, at).astype(np.int64, copy=False),
                    *(_at(column, at) for column in (buffer.log_probs, buffer.advantages, buffer.returns)),
                )

    def _record(self, logs: list[dict[str, float]], clip_range: float) -> None:
        buffer, last = self.rollout_buffer, logs[-1]
        per_epoch = -(-buffer.values.size // self.batch_size)
        last_epoch = logs[(len(logs) - 1) // per_epoch * per_epoch :]
        figures = {name: sum(log[name] for log in logs) / len(logs) for name in sorted(last)} | {
            "approx_kl": sum(log["approx_kl"] for log in last_epoch) / len(last_epoch),
            "loss": last["policy_gradient_loss"]
            + self.ent_coef * last["entropy_loss"]
            + self.vf_coef * last["value_loss"],
            "explained_variance": explained_variance(buffer.values.ravel(), buffer.returns.ravel()),
            "n_updates": self._n_updates,
            "clip_range": clip_range,
        }
        for name, value in figures.items():
            self.logger.record(f"train/{name}", value)


def _at(column: Any, steps: Array) -> Any:
    """These steps of a buffer's column, whose rows and envs count as one axis."""
    if isinstance(column, dict):
        return {key: _at(part, steps) for key, part in column.items()}
    return column.reshape(-1, *column.shape[2:]).take(steps, 0)


@contextmanager
def _two_threads() -> Iterator[Both]:
    """The second thread ends with the update, so that none is alive when a process is forked."""
    with ThreadPoolExecutor(
        1, initializer=torch.set_num_threads, initargs=(torch.get_num_threads(),)
    ) as pool:

        def both(first: Job, second: Job) -> None:
            other = pool.submit(second)
            first()
            other.result()

        yield both
