"""The policy and learner that a config describes, and their state as a snapshot."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, VecTransposeImage

from maskteach.envs.statistics import of_wrappers
from maskteach.errors import RunError
from maskteach.learners.rows import KeepsLastObservation
from maskteach.learners.sac import RewardSource
from maskteach.lesson.schema import Lesson
from maskteach.masks.choices import DECISIONS, choice_keys
from maskteach.masks.layout import Array
from maskteach.parallel.vec_env import RunVecEnv
from maskteach.policy.optimizer import FlatAdam
from maskteach.policy.padded import Padding
from maskteach.policy.policy import TaughtPolicy
from maskteach.runs.adapters import adapter_of
from maskteach.runs.config import Config, OffPolicy
from maskteach.runs.snapshot import CLIP, EPSILON, Metadata, Snapshot
from maskteach.teaching import Teachers


def make_policy(config: Config, batch: Teachers) -> BasePolicy:
    """An untrained policy. Torch's generator is left as it was, so no training is disturbed."""
    _check_choices(config, batch)
    kind, kwargs = adapter_of(config).policy(batch)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        policy: BasePolicy = kind(
            _channels_first(batch.view.space), batch.action_space, lambda _: 0.0, **kwargs
        )
    policy.set_training_mode(False)
    return policy


def _check_choices(config: Config, batch: Teachers) -> None:
    if batch.view.tables and (config.learner, config.policy.kind) != ("ppo", "taught"):
        message = "`features` and `prefer` need the learner ppo, with the taught policy"
        raise config.error(("learner",), f"{message}; use that, or remove them from the lesson")


def _channels_first(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _channels_first(part) for key, part in space.spaces.items()})
    if is_image_space(space) and not is_image_space_channels_first(space):
        return VecTransposeImage.transpose_space(space)
    return space


def make_model(config: Config, source: RewardSource, env: VecEnv, learning_rate: Schedule) -> BaseAlgorithm:
    (adapter := adapter_of(config)).check()
    _check_choices(config, source.batch)
    kind, kwargs = adapter.policy(source.batch)
    env = _normalized(env, isinstance(config.learning, OffPolicy)) if config.normalize else env
    settings = config.learning.model_dump(include={"batch_size", "gamma", "tau"})
    settings |= {
        "learning_rate": learning_rate,
        "policy_kwargs": kwargs,
        "seed": config.seed,
        "device": "cpu",
    }
    model: BaseAlgorithm = adapter.model(kind, env, source, settings)
    return model


def _normalized(env: VecEnv, has_replay: bool) -> VecEnv:
    if _channels_first(env.observation_space) != env.observation_space:
        env = VecTransposeImage(env)  # beneath the normaliser, from where a replay takes its observations
    space = env.observation_space
    parts = space.spaces if isinstance(space, spaces.Dict) else {"": space}
    keys = [key for key, part in parts.items() if isinstance(part, spaces.Box) and not is_image_space(part)]
    keys = [
        key for key in keys if key not in (DECISIONS, *map(str, choice_keys(space)))
    ]  # their policy scales these
    if not keys:
        return env
    named = keys if isinstance(space, spaces.Dict) else None
    env = KeepsLastObservation(env) if has_replay else env
    normalizer = VecNormalize(env, norm_reward=False, clip_obs=CLIP, epsilon=EPSILON, norm_obs_keys=named)
    # A rollout is stored in its space's type, and whole numbers would lose what normalising has made of them.
    floats = {
        key: spaces.Box(-CLIP, CLIP, part.shape)
        if key in keys and not np.issubdtype(part.dtype, np.floating)
        else part
        for key, part in parts.items()
    }
    normalizer.observation_space = spaces.Dict(list(floats.items())) if named else floats[""]
    return normalizer


def _statistics(model: BaseAlgorithm) -> dict[str, Any]:
    if (normalizer := model.get_vec_normalize_env()) is None:
        return {}
    return normalizer.obs_rms if isinstance(normalizer.obs_rms, dict) else {"": normalizer.obs_rms}


def _envs(model: BaseAlgorithm) -> RunVecEnv:
    assert model.env is not None and isinstance(model.env.unwrapped, RunVecEnv)
    return model.env.unwrapped


def normalizer_arrays(model: BaseAlgorithm) -> dict[str, Array]:
    """A copy of the statistics of its normaliser, and of its envs' wrappers."""
    own = {
        f"{part}/{key}": np.array(getattr(statistics, part))
        for key, statistics in _statistics(model).items()
        for part in ("mean", "var", "count")
    }
    return own | _envs(model).statistics()


def take_snapshot(
    config: Config, model: BaseAlgorithm, metadata: Metadata, lesson: Lesson | None, with_optimizer: bool
) -> Snapshot:
    weights = {name: tensor.numpy().copy() for name, tensor in model.policy.state_dict().items()}
    optimizers = adapter_of(config).optimizers(model).items() if with_optimizer else ()
    state = {prefix + name: array for prefix, each in optimizers for name, array in each.to_arrays().items()}
    return Snapshot(metadata, lesson, weights, normalizer_arrays(model), state)


def _check_shapes(given: dict[str, Array], wanted: dict[str, Any], source: str) -> None:
    for name in sorted(given.keys() | wanted.keys()):
        shapes = [tuple(arrays[name].shape) if name in arrays else "absent" for arrays in (given, wanted)]
        if shapes[0] != shapes[1]:
            raise RunError(
                f"{source}: the saved model does not fit config.yaml and its env: {name} is {shapes[0]}, "
                f"where they need {shapes[1]}; restore the config that it was trained with"
            )


def migrated(snapshot: Snapshot, policy: BasePolicy) -> Snapshot:
    """The snapshot in the shapes of this policy, if it was saved with a padded head."""
    if not (type(policy) is TaughtPolicy and isinstance(policy.optimizer, FlatAdam)):
        return snapshot
    padding = Padding(policy.head, policy.named_parameters())
    if not padding.is_possible:
        return snapshot
    state = padding.cut_flat_state(snapshot.optimizer, policy.optimizer.to_arrays())
    return replace(snapshot, weights=padding.cut_weights(snapshot.weights), optimizer=state)


def load_weights(policy: BasePolicy, snapshot: Snapshot, source: str) -> None:
    weights = migrated(snapshot, policy).weights
    _check_shapes(weights, policy.state_dict(), source)
    policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def load_statistics(model: BaseAlgorithm, normalizer: dict[str, Array]) -> None:
    _envs(model).restore_statistics(of_wrappers(normalizer))
    for key, statistics in _statistics(model).items():
        statistics.mean, statistics.var = (normalizer[f"{part}/{key}"].copy() for part in ("mean", "var"))
        statistics.count = float(normalizer[f"count/{key}"])


def restore(config: Config, model: BaseAlgorithm, snapshot: Snapshot, source: str) -> None:
    snapshot = migrated(snapshot, model.policy)
    load_weights(model.policy, snapshot, source)
    wanted = take_snapshot(config, model, snapshot.metadata, None, True)
    _check_shapes(snapshot.model_arrays(), wanted.model_arrays(), source)
    load_statistics(model, snapshot.normalizer)
    for prefix, optimizer in adapter_of(config).optimizers(model).items():
        own = {name: array for name, array in snapshot.optimizer.items() if name.startswith(prefix)}
        optimizer.load_arrays({name.removeprefix(prefix): array for name, array in own.items()})
