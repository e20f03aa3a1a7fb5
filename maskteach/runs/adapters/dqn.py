"""MaskableDQN in a run."""

from functools import partial
from typing import Any, ClassVar

from maskteach.runs.adapters.base import Between, Kwargs
from maskteach.runs.adapters.off_policy import OffPolicyAdapter
from maskteach.teaching import Teachers


class DQNAdapter(OffPolicyAdapter):
    policy_keys: ClassVar = {"layers", "critic_layers", "board", "ordered"}
    draws_actions = False
    plays_itself = True

    def policy(self, batch: Teachers) -> tuple[Any, Kwargs]:
        from maskteach.learners.dqn_policy import MaskableDQNPolicy

        return MaskableDQNPolicy, self._network(batch) | {"net_arch": self._layers[1]}

    def model(self, policy: Any, env: Any, rewards: Any, settings: Kwargs) -> Any:
        from maskteach.learners.dqn import MaskableDQN

        dqn, envs = self.config.dqn, self.config.envs
        updates = dqn.updates * envs  # for one step of all envs
        own: Kwargs = {
            "train_freq": max(round(1 / updates), 1),
            "gradient_steps": max(round(updates), 1),
            "n_steps": dqn.n_steps,
            "target_update_interval": envs,
        }
        return self._with_replay(partial(MaskableDQN, policy, env, **own, **settings))

    def follow_schedules(self, model: Any, between: Between, done: float) -> None:
        from stable_baselines3.common.utils import ConstantSchedule

        dqn = self.config.dqn
        left = max(1 - done / dqn.exploration_fraction, 0) if dqn.exploration_fraction else not done
        model.exploration_rate = dqn.exploration_final_eps + left * (1 - dqn.exploration_final_eps)
        model.exploration_schedule = ConstantSchedule(model.exploration_rate)
