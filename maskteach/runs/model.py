"""The policy and learner that a config describes, and their state as a snapshot."""

from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, VecTransposeImage

from maskteach.envs.statistics import PREFIX, of_wrappers
from maskteach.errors import RunError
from maskteach.learners.dqn import MaskableDQN
from maskteach.learners.dqn_policy import MaskableDQNPolicy
from maskteach.learners.recurrent import MaskableRecurrentPPO, RecurrentTaughtPolicy
from maskteach.learners.rows import KeepsLastObservation
from maskteach.learners.sac import LessonSAC, RewardSource
from maskteach.learners.sac_policy import IntervalSACPolicy
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.parallel.vec_env import RunVecEnv
from maskteach.policy.extractors import BoardExtractor, board_in, default_extractor
from maskteach.policy.optimizer import FlatAdam, Soap
from maskteach.policy.policy import TaughtPolicy
from maskteach.runs.config import PPO, Config, Learning, OffPolicy
from maskteach.runs.snapshot import CLIP, EPSILON, Metadata, Snapshot
from maskteach.teaching.batch import TeacherBatch

_PPO_KEYS = {*PPO.model_fields} - {*Learning.model_fields, "final_ent_coef"}


def settled(config: Config, batch: TeacherBatch) -> Config:
    """The config with what it left to the first lesson filled in, since a model depends on that."""
    ordered = sorted(batch.setup().ordered) if config.policy.ordered is None else config.policy.ordered
    return config.changed({"mirror": batch.options.mirror, "policy": {"ordered": ordered}})


def _policy_recipe(config: Config, batch: TeacherBatch) -> tuple[Any, dict[str, Any]]:
    policy, learning = config.policy, config.learning
    actor, critic = (
        list(policy.layers),
        list(policy.layers if policy.critic_layers is None else policy.critic_layers),
    )
    if policy.board and (config.learner == "sac" or board_in(batch.view.space) is None):
        raise config.error(
            ("policy", "board"),
            "it needs an observation of 4 x 4 cells or more, with its planes last, and a learner other than sac",
        )
    optimizer = Soap if learning.optimizer == "soap" else FlatAdam
    if config.learner == "sac":
        own = {"temperature": config.sac.temperature, "weight_decay": learning.weight_decay}
        return IntervalSACPolicy, own | {
            "layers": actor,
            "critic_layers": critic,
            "optimizer_class": optimizer,
        }
    kwargs: dict[str, Any] = {
        "net_arch": {"pi": actor, "vf": critic},
        "features_extractor_class": BoardExtractor if policy.board else default_extractor(batch.view.space),
        "optimizer_class": optimizer,
        "optimizer_kwargs": {"weight_decay": learning.weight_decay},
    }
    if config.learner == "dqn":
        return MaskableDQNPolicy, kwargs | {"net_arch": critic}
    if policy.kind == "stock":
        return MaskableActorCriticPolicy, kwargs
    kwargs |= {
        "ordered": settled(config, batch).policy.ordered,
        "spread": policy.spread,
        "links": batch.layout.links,
    }
    if config.learner == "recurrent":
        return RecurrentTaughtPolicy, kwargs | {"lstm_hidden_size": policy.memory}
    return TaughtPolicy, kwargs | {"layer_norm": policy.layer_norm}


def make_policy(config: Config, batch: TeacherBatch) -> BasePolicy:
    """An untrained policy. Torch's generator is left as it was, so no training is disturbed."""
    kind, kwargs = _policy_recipe(config, batch)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        policy: BasePolicy = kind(
            _channels_first(batch.view.space), batch.action_space, lambda _: 0.0, **kwargs
        )
    policy.set_training_mode(False)
    return policy


def _channels_first(space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _channels_first(part) for key, part in space.spaces.items()})
    if is_image_space(space) and not is_image_space_channels_first(space):
        return VecTransposeImage.transpose_space(space)
    return space


def make_model(config: Config, source: RewardSource, env: VecEnv, learning_rate: Schedule) -> BaseAlgorithm:
    kind, kwargs = _policy_recipe(config, source.batch)
    env = _normalized(env, isinstance(config.learning, OffPolicy)) if config.normalize else env
    settings = config.learning.model_dump(include={"batch_size", "gamma", "tau"})
    settings |= {
        "learning_rate": learning_rate,
        "policy_kwargs": kwargs,
        "seed": config.seed,
        "device": "cpu",
    }
    if isinstance(learning := config.learning, OffPolicy):
        return _off_policy(config, learning, source, env, settings)
    if config.envs * config.ppo.n_steps % config.ppo.batch_size == 1:
        raise config.error(
            ("ppo", "batch_size"), "the last minibatch of a rollout would hold one step; change it"
        )
    settings |= config.ppo.model_dump(include=_PPO_KEYS)
    return (MaskablePPO if config.learner == "ppo" else MaskableRecurrentPPO)(kind, env, **settings)


def _off_policy(
    config: Config, learning: OffPolicy, source: RewardSource, env: VecEnv, settings: dict[str, Any]
) -> BaseAlgorithm:
    """Its replay starts no larger than the run's steps can fill, and grows if the run goes on."""
    most_rows = max(learning.buffer_size // config.envs, learning.n_steps + 1)
    rows = min(most_rows, config.steps // config.envs + learning.n_steps + 2)
    settings = settings | {"buffer_size": rows * config.envs}
    model: LessonSAC | MaskableDQN
    try:
        if config.learner == "sac":
            own = config.sac.model_dump(include={"updates", "actor_every", "entropy", "pessimism"})
            model = LessonSAC(env, source, horizon=learning.n_steps, **own, **settings)
        else:
            each = learning.updates * config.envs  # the updates for one step of all envs
            settings |= {"train_freq": max(round(1 / each), 1), "gradient_steps": max(round(each), 1)}
            model = MaskableDQN(
                MaskableDQNPolicy,
                env,
                n_steps=learning.n_steps,
                target_update_interval=config.envs,
                **settings,
            )
    except MemoryError:
        message = f"a replay of {rows * config.envs:,} steps does not fit in memory; lower it"
        raise config.error((config.learner, "buffer_size"), message) from None
    model.replay_buffer.most_rows = most_rows
    return model


def _normalized(env: VecEnv, has_replay: bool) -> VecEnv:
    if _channels_first(env.observation_space) != env.observation_space:
        env = VecTransposeImage(env)  # beneath the normaliser, from where a replay takes its observations
    space = env.observation_space
    parts = space.spaces if isinstance(space, spaces.Dict) else {"": space}
    keys = [key for key, part in parts.items() if isinstance(part, spaces.Box) and not is_image_space(part)]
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


def take_snapshot(
    model: BaseAlgorithm, metadata: Metadata, lesson: Lesson | None, with_optimizer: bool
) -> Snapshot:
    weights = {name: tensor.numpy().copy() for name, tensor in model.policy.state_dict().items()}
    normalizer = {
        f"{part}/{key}": np.array(getattr(statistics, part))
        for key, statistics in _statistics(model).items()
        for part in ("mean", "var", "count")
    }
    if isinstance(envs := model.env and model.env.unwrapped, RunVecEnv):
        normalizer |= envs.statistics()
    optimizers = _optimizers(model).items() if with_optimizer else ()
    state = {prefix + name: array for prefix, each in optimizers for name, array in each.to_arrays().items()}
    return Snapshot(metadata, lesson, weights, normalizer, state)


def _optimizers(model: BaseAlgorithm) -> dict[str, FlatAdam]:
    """Each under the prefix of its arrays."""
    critic = {"critic/": model.policy.critic_optimizer} if isinstance(model, LessonSAC) else {}
    return {"": cast(FlatAdam, model.policy.optimizer)} | critic


def _check_shapes(given: dict[str, Array], wanted: dict[str, Any], source: str) -> None:
    for name in sorted(given.keys() | wanted.keys()):
        shapes = [tuple(arrays[name].shape) if name in arrays else "absent" for arrays in (given, wanted)]
        if shapes[0] != shapes[1]:
            raise RunError(
                f"{source}: the saved model does not fit config.yaml and its env: {name} is {shapes[0]}, "
                f"where they need {shapes[1]}; restore the config that it was trained with"
            )


def load_weights(policy: BasePolicy, snapshot: Snapshot, source: str) -> None:
    if isinstance(policy, TaughtPolicy):
        policy.fit_to_weights(snapshot.weights)
    _check_shapes(snapshot.weights, policy.state_dict(), source)
    policy.load_state_dict({name: torch.tensor(array) for name, array in snapshot.weights.items()})


def restore(model: BaseAlgorithm, snapshot: Snapshot, source: str) -> None:
    load_weights(model.policy, snapshot, source)
    given, wanted = (
        {
            name: array
            for name, array in each.arrays().items()
            if f"/{PREFIX}" not in name and not name.startswith("pool/")
        }
        for each in (snapshot, take_snapshot(model, snapshot.metadata, None, True))
    )
    _check_shapes(given, wanted, source)
    if isinstance(envs := model.env and model.env.unwrapped, RunVecEnv):
        envs.restore_statistics(of_wrappers(snapshot.normalizer))
    for key, statistics in _statistics(model).items():
        statistics.mean, statistics.var = (
            snapshot.normalizer[f"{part}/{key}"].copy() for part in ("mean", "var")
        )
        statistics.count = float(snapshot.normalizer[f"count/{key}"])
    for prefix, optimizer in _optimizers(model).items():
        own = {name: array for name, array in snapshot.optimizer.items() if name.startswith(prefix)}
        optimizer.load_arrays({name.removeprefix(prefix): array for name, array in own.items()})
