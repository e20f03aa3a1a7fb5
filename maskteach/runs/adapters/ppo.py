"""sb3-contrib's MaskablePPO in a run."""

from typing import Any, ClassVar

from maskteach.runs.adapters.base import Adapter, Between, Kwargs, settled
from maskteach.runs.config import PPO, Learning, Policy
from maskteach.teaching import Teachers

_OWN_KEYS = {*PPO.model_fields} - {*Learning.model_fields, "final_ent_coef"}


class PPOAdapter(Adapter):
    policy_keys: ClassVar = {*Policy.model_fields} - {"memory"}
    plays_itself = takes_actors = True

    def policy(self, batch: Teachers) -> tuple[Any, Kwargs]:
        from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

        from maskteach.policy.policy import TaughtPolicy

        if self.config.policy.kind == "stock":
            return MaskableActorCriticPolicy, self._network(batch)
        return TaughtPolicy, self._taught_network(batch) | {"layer_norm": self.config.policy.layer_norm}

    def _taught_network(self, batch: Teachers) -> Kwargs:
        policy = settled(self.config, batch).policy
        return self._network(batch) | {
            "ordered": policy.ordered,
            "spread": policy.spread,
            "links": batch.layout.links,
        }

    def model(self, policy: Any, env: Any, rewards: Any, settings: Kwargs) -> Any:
        from sb3_contrib import MaskablePPO

        return MaskablePPO(policy, env, **settings, **self._settings())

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
