"""SAC, on intervals of commands, in a run."""

from functools import partial
from typing import Any, ClassVar

from maskteach.runs.adapters.base import Between, Kwargs
from maskteach.runs.adapters.off_policy import OffPolicyAdapter
from maskteach.teaching import Teachers


class SACAdapter(OffPolicyAdapter):
    policy_keys: ClassVar = {"layers", "critic_layers", "layer_norm", "ordered"}
    is_continuous = True
    return_size = 15.0
    """At 1, what one action adds to a value is lost in the noise of the critics' updates."""

    def policy(self, batch: Teachers) -> tuple[Any, Kwargs]:
        from maskteach.learners.sac_policy import IntervalSACPolicy

        if self.config.policy.board:
            raise self.config.error(("policy", "board"), "it needs a learner other than sac")
        actor, critic = self._layers
        own = self.config.sac.model_dump(include={"temperature", "weight_decay"})
        return IntervalSACPolicy, own | {
            "layers": actor,
            "critic_layers": critic,
            "optimizer_class": self._optimizer,
        }

    def model(self, policy: Any, env: Any, rewards: Any, settings: Kwargs) -> Any:
        from maskteach.learners.sac import LessonSAC

        sac = self.config.sac
        own = sac.model_dump(include={"updates", "actor_every", "entropy", "pessimism"})
        return self._with_replay(partial(LessonSAC, env, rewards, horizon=sac.n_steps, **own, **settings))

    def restart(self, model: Any) -> None:
        model.replay_buffer.forget_judgements()  # as a run does that is resumed from its files
        super().restart(model)

    def follow_schedules(self, model: Any, between: Between, done: float) -> None:
        model.entropy = between(self.config.sac.entropy, self.config.sac.final_entropy)

    def optimizers(self, model: Any) -> Kwargs:
        return super().optimizers(model) | {"critic/": model.policy.critic_optimizer}
