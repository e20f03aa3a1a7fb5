"""The interface between a run and its learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from maskteach.runs.config import Config, Learning
from maskteach.teaching import Teachers

Kwargs = dict[str, Any]
Between = Callable[[float, float | None], float]
"""From a setting's first and final value, its value now."""


def settled(config: Config, batch: Teachers) -> Config:
    """The config with what it left to the first lesson filled in, since a model depends on that."""
    return config.changed({"mirror": batch.options.mirror, "policy": {"ordered": ordered_of(config, batch)}})


def ordered_of(config: Config, batch: Teachers) -> tuple[int, ...]:
    """The dimensions whose choices are commands: the config's, or else those that the lesson and env show."""
    return tuple(sorted(batch.setup().ordered) if config.policy.ordered is None else config.policy.ordered)


class Adapter(ABC):
    """Makes the model of a config's learner, and takes it through a run's rollouts and updates."""

    policy_keys: ClassVar[set[str]]
    """The keys of the config's `policy` that it heeds."""
    is_continuous = False
    """Whether it takes intervals of commands in place of masks, and a flat observation."""
    return_size = 1.0
    """What `reward.scale: auto` makes of the size of the returns."""
    draws_actions = True
    plays_itself = False
    takes_actors = False

    def __init__(self, config: Config) -> None:
        self.config = config

    @abstractmethod
    def policy(self, batch: Teachers) -> tuple[Any, Kwargs]:
        """The policy's class and arguments."""

    @abstractmethod
    def model(self, policy: Any, env: Any, rewards: Any, settings: Kwargs) -> Any:
        """The learner. `settings` are the arguments that all of them take."""

    @abstractmethod
    def follow_schedules(self, model: Any, between: Between, done: float) -> None:
        """Sets those of its own settings that move over the run, of which the share `done` is past."""

    def share_threads(self, model: Any) -> int:
        """How many of the config's `threads` torch gets: all, unless the model has a better use for them."""
        return self.config.threads

    def restart(self, model: Any) -> None:
        """Resets the model's envs, for its first rollout."""
        from maskteach.sb3_private import prepare_rollouts

        prepare_rollouts(model)

    @abstractmethod
    def rollout_length(self, model: Any) -> int:
        """The steps of all envs that make one rollout."""

    @abstractmethod
    def collect(self, model: Any, callback: Any) -> None:
        """Makes one rollout, and calls the SB3 callback at each step."""

    @abstractmethod
    def update(self, model: Any) -> None:
        """Learns from the rollout that has just been collected."""

    def check(self) -> None:
        """Refuses settings that it cannot learn with."""
        return

    def optimizers(self, model: Any) -> Kwargs:
        """Each under the prefix of its arrays in a checkpoint."""
        return {"": model.policy.optimizer}

    def ignored_settings(self) -> list[str]:
        """Those that the config's file states, with other values than the defaults, and that do nothing."""
        config = self.config
        sections = {
            name: value
            for name, value in config
            if isinstance(value, Learning) and value is not config.learning
        }
        return ["actors"] * (config.actors > 1 and not self.takes_actors) + [
            f"{section}.{key}"
            for section, settings in (sections | {"policy": config.policy}).items()
            for key, value in settings
            if config.states(section, key)
            and value != type(settings).model_fields[key].default
            and not (section == "policy" and key in self.policy_keys)
        ]

    @property
    def _layers(self) -> tuple[list[int], list[int]]:
        """The actor's and the critic's."""
        policy = self.config.policy
        return list(policy.layers), list(
            policy.layers if policy.critic_layers is None else policy.critic_layers
        )

    @property
    def _optimizer(self) -> type:
        from maskteach.policy.optimizer import FlatAdam, Soap

        return Soap if self.config.learning.optimizer == "soap" else FlatAdam

    def _network(self, batch: Teachers) -> Kwargs:
        """The arguments of a policy that is built on SB3's."""
        from maskteach.policy.extractors import BoardExtractor, board_in, default_extractor

        config, space = self.config, batch.view.space
        if config.policy.board and board_in(space) is None:
            raise config.error(
                ("policy", "board"), "it needs an observation of 4 x 4 cells or more, with its planes last"
            )
        has_places = config.policy.board and len(batch.layout.sizes) == 1 and not ordered_of(config, batch)
        extractor = (
            BoardExtractor if config.policy.board else None if batch.view.tables else default_extractor(space)
        )
        return {
            "net_arch": dict(zip(("pi", "vf"), self._layers, strict=True)),
            "features_extractor_class": extractor,
            "features_extractor_kwargs": {"choices": batch.layout.flat_width} if has_places else {},
            "optimizer_class": self._optimizer,
            "optimizer_kwargs": {"weight_decay": config.learning.weight_decay},
        }
