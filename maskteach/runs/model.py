"""The policy and learner that a config describes, and their state as a snapshot."""

from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, VecTransposeImage

from maskteach.errors import RunError
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.policy.extractors import default_extractor
from maskteach.policy.optimizer import FlatAdam, Soap
from maskteach.policy.policy import TaughtPolicy
from maskteach.runs.config import Config
from maskteach.runs.snapshot import CLIP, EPSILON, Metadata, Snapshot
from maskteach.teaching.batch import TeacherBatch

_OURS = {
    "learning_rate",
    "final_learning_rate",
    "warmup_steps",
    "final_gamma",
    "optimizer",
    "weight_decay",
}
"""The `ppo` settings that MaskablePPO does not take as they are."""


def settled(config: Config, batch: TeacherBatch) -> Config:
    """The config with what it left to the first lesson filled in, since a model depends on that."""
    ordered = sorted(batch.setup().ordered) if config.policy.ordered is None else config.policy.ordered
    return config.changed({"mirror": batch.options.mirror, "policy": {"ordered": ordered}})


def _policy_recipe(
    config: Config, batch: TeacherBatch
) -> tuple[type[MaskableActorCriticPolicy], dict[str, Any]]:
    actor, critic = config.policy.layers, config.policy.critic_layers
    kwargs: dict[str, Any] = {
        "net_arch": {"pi": list(actor), "vf": list(actor if critic is None else critic)},
        "features_extractor_class": default_extractor(batch.view.space),
        "optimizer_class": Soap if config.ppo.optimizer == "soap" else FlatAdam,
        "optimizer_kwargs": {"weight_decay": config.ppo.weight_decay},
    }
    if config.policy.kind == "stock":
        return MaskableActorCriticPolicy, kwargs
    ordered = settled(config, batch).policy.ordered
    return TaughtPolicy, kwargs | {
        "ordered": ordered,
        "spread": config.policy.spread,
        "layer_norm": config.policy.layer_norm,
        "links": batch.layout.links,
    }


def make_policy(config: Config, batch: TeacherBatch) -> MaskableActorCriticPolicy:
    """An untrained policy. Torch's generator is left as it was, so no training is disturbed."""
    kind, kwargs = _policy_recipe(config, batch)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        policy = kind(_channels_first(batch.view.space), batch.codec.space, lambda _: 0.0, **kwargs)
    policy.set_training_mode(False)
    return policy


def _channels_first(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _channels_first(part) for key, part in space.spaces.items()})
    if is_image_space(space) and not is_image_space_channels_first(space):
        return VecTransposeImage.transpose_space(space)
    return space


def make_model(config: Config, batch: TeacherBatch, env: VecEnv, learning_rate: Schedule) -> MaskablePPO:
    kind, kwargs = _policy_recipe(config, batch)
    settings = config.ppo.model_dump(exclude=_OURS)
    if config.envs * config.ppo.n_steps % config.ppo.batch_size == 1:
        raise config.error(
            ("ppo", "batch_size"), "the last minibatch of a rollout would hold one step; change it"
        )
    env = _normalized(env) if config.normalize else env
    return MaskablePPO(
        kind, env, learning_rate, policy_kwargs=kwargs, seed=config.seed, device="cpu", **settings
    )


def _normalized(env: VecEnv) -> VecEnv:
    space = env.observation_space
    parts = space.spaces if isinstance(space, spaces.Dict) else {"": space}
    keys = [key for key, part in parts.items() if isinstance(part, spaces.Box) and not is_image_space(part)]
    if not keys:
        return env
    named = keys if isinstance(space, spaces.Dict) else None
    return VecNormalize(env, norm_reward=False, clip_obs=CLIP, epsilon=EPSILON, norm_obs_keys=named)


def _statistics(model: MaskablePPO) -> dict[str, Any]:
    if (normalizer := model.get_vec_normalize_env()) is None:
        return {}
    return normalizer.obs_rms if isinstance(normalizer.obs_rms, dict) else {"": normalizer.obs_rms}


def take_snapshot(
    model: MaskablePPO, metadata: Metadata, lesson: Lesson | None, with_optimizer: bool
) -> Snapshot:
    weights = {name: tensor.numpy().copy() for name, tensor in model.policy.state_dict().items()}
    normalizer = {
        f"{part}/{key}": np.array(getattr(statistics, part))
        for key, statistics in _statistics(model).items()
        for part in ("mean", "var", "count")
    }
    return Snapshot(
        metadata, lesson, weights, normalizer, _optimizer(model).to_arrays() if with_optimizer else {}
    )


def _optimizer(model: MaskablePPO) -> FlatAdam:
    return cast(FlatAdam, model.policy.optimizer)


def _check_shapes(given: dict[str, Array], wanted: dict[str, Any], source: str) -> None:
    for name in sorted(given.keys() | wanted.keys()):
        shapes = [tuple(arrays[name].shape) if name in arrays else "absent" for arrays in (given, wanted)]
        if shapes[0] != shapes[1]:
            raise RunError(
                f"{source}: the saved model does not fit config.yaml and its env: {name} is {shapes[0]}, "
                f"where they need {shapes[1]}; restore the config that it was trained with"
            )


def load_weights(policy: MaskableActorCriticPolicy, snapshot: Snapshot, source: str) -> None:
    if isinstance(policy, TaughtPolicy):
        policy.fit_to_weights(snapshot.weights)
    _check_shapes(snapshot.weights, policy.state_dict(), source)
    policy.load_state_dict({name: torch.tensor(array) for name, array in snapshot.weights.items()})


def restore(model: MaskablePPO, snapshot: Snapshot, source: str) -> None:
    load_weights(model.policy, snapshot, source)
    _check_shapes(snapshot.arrays(), take_snapshot(model, snapshot.metadata, None, True).arrays(), source)
    for key, statistics in _statistics(model).items():
        statistics.mean, statistics.var = (
            snapshot.normalizer[f"{part}/{key}"].copy() for part in ("mean", "var")
        )
        statistics.count = float(snapshot.normalizer[f"count/{key}"])
    _optimizer(model).load_arrays(snapshot.optimizer)
