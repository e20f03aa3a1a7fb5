"""sb3-contrib's MaskablePPO in a run."""

from typing import Any, ClassVar

from maskteach.runs.adapters.base import Adapter, Between, Kwargs, ordered_of
from maskteach.runs.config import PPO, Learning, Policy
from maskteach.teaching import Teachers

_OWN_KEYS = {*PPO.model_fields} - {*Learning.model_fields, "final_ent_coef", "coach"}


class PPOAdapter(Adapter):
    policy_keys: ClassVar = {*Policy.model_fields} - {"memory"}
    plays_itself = takes_actors = True

    def policy(self, batch: Teachers) -> tuple[Any, Kwargs]:
        from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

        from maskteach.policy.choice_policy import ChoicePolicy
        from maskteach.policy.policy import TaughtPolicy

        if self.config.policy.kind == "stock":
            return MaskableActorCriticPolicy, self._network(batch)
        return ChoicePolicy if batch.view.tables else TaughtPolicy, self._taught_network(batch) | {
            "layer_norm": self.config.policy.layer_norm
        }

    def _taught_network(self, batch: Teachers) -> Kwargs:
        return self._network(batch) | {
            "ordered": ordered_of(self.config, batch),
            "spread": self.config.policy.spread,
            "links": batch.layout.links,
        }

    def model(self, policy: Any, env: Any, rewards: Any, settings: Kwargs) -> Any:
        from maskteach.learners.ppo import CompiledPPO
        from maskteach.policy.buffers import wide_buffer

        buffer: Kwargs = {
            "rollout_buffer_class": wide_buffer(env.observation_space),
            "rollout_buffer_kwargs": {"width": rewards.batch.layout.width},
        }
        return CompiledPPO(policy, env, **settings, **buffer, **self._settings())

    def share_threads(self, model: Any) -> int:
        model.uses_two_threads = self.config.threads > 1 and model.passes() is not None
        return self.config.threads // 2 if model.uses_two_threads else self.config.threads

    def rollout_length(self, model: Any) -> int:
        return self.config.ppo.n_steps

    def collect(self, model: Any, callback: Any) -> None:
        model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)

    def update(self, model: Any) -> None:
        model.train()
        model.policy.set_training_mode(False)

    def check(self) -> None:
        config = self.config
        if config.envs * config.ppo.n_steps % config.ppo.batch_size == 1:
            raise config.error(
                ("ppo", "batch_size"), "the last minibatch of a rollout would hold one step; change it"
            )

    def _settings(self) -> Kwargs:
        return self.config.ppo.model_dump(include=_OWN_KEYS)

    def follow_schedules(self, model: Any, between: Between, done: float) -> None:
        model.rollout_buffer.gamma = model.gamma
        model.ent_coef = between(self.config.ppo.ent_coef, self.config.ppo.final_ent_coef)
