"""MaskableRecurrentPPO in a run."""

from typing import Any, ClassVar

from maskteach.runs.adapters.base import Kwargs
from maskteach.runs.adapters.ppo import PPOAdapter
from maskteach.runs.config import Policy
from maskteach.teaching import Teachers


class RecurrentAdapter(PPOAdapter):
    policy_keys: ClassVar = {*Policy.model_fields} - {"layer_norm"}
    plays_itself = takes_actors = False

    def policy(self, batch: Teachers) -> tuple[Any, Kwargs]:
        from maskteach.learners.recurrent import RecurrentTaughtPolicy

        return RecurrentTaughtPolicy, self._taught_network(batch) | {
            "lstm_hidden_size": self.config.policy.memory
        }

    def model(self, policy: Any, env: Any, rewards: Any, settings: Kwargs) -> Any:
        from maskteach.learners.recurrent import MaskableRecurrentPPO

        return MaskableRecurrentPPO(policy, env, **settings, **self._settings())

    def share_threads(self, model: Any) -> int:
        return self.config.threads
