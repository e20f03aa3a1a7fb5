"""What a run needs to know of each learner. An adapter imports torch only when it makes something."""

from maskteach.runs.adapters.base import Adapter
from maskteach.runs.adapters.dqn import DQNAdapter
from maskteach.runs.adapters.ppo import PPOAdapter
from maskteach.runs.adapters.recurrent import RecurrentAdapter
from maskteach.runs.adapters.sac import SACAdapter
from maskteach.runs.config import Config

ADAPTERS: dict[str, type[Adapter]] = {
    "ppo": PPOAdapter,
    "recurrent": RecurrentAdapter,
    "sac": SACAdapter,
    "dqn": DQNAdapter,
}


def adapter_of(config: Config) -> Adapter:
    return ADAPTERS[config.learner](config)
