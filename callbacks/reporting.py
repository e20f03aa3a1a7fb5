"""What the mask callback says: its objections before training, and its log during it."""

import warnings
from typing import Any

from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, EvalCallback, EventCallback

from maskteach.callbacks.stacks import compare_wrappers, wrapper_names
from maskteach.envs.statistics import read_statistics
from maskteach.envs.vec_stack import has_attr, in_env
from maskteach.errors import MaskError
from maskteach.lesson.schema import Lesson
from maskteach.masks.survey import Env
from maskteach.policy.head import TaughtHead
from maskteach.policy.policy import FEWEST_ORDERED
from maskteach.teaching import Setup, Tally, Teaching, declared, mark_of
from maskteach.teaching.wrappers.vec_env import CALL


def check_order(policy: Any, setup: Setup) -> None:
    """Objects if a TaughtPolicy and the lesson disagree on which dimensions are commands."""
    if not (isinstance(policy, TaughtHead) and isinstance(setup.lesson, Lesson)):
        return
    right = sorted((set(policy.ordered) | setup.commanded) - setup.unordered)
    for dimension in sorted(set(right) ^ set(policy.ordered)):
        kind = "commands in order" if dimension in right else "choices in no order"
        message = (
            f"the lesson treats dimension {dimension} ({setup.lesson.actions[dimension].name}) as {kind}, but "
            f"TaughtPolicy does not; pass policy_kwargs=dict(ordered={right}), or set policy.ordered in a new run"
        )
        if dimension not in right or setup.layout.sizes[dimension] < FEWEST_ORDERED:
            raise MaskError(message)
        warnings.warn(message, stacklevel=2)  # its rules hold all the same


def check_evaluation(callback: BaseCallback | None, lesson: Teaching, is_guarded: bool) -> None:
    """Objects to an SB3 evaluation callback that would score the model without its masks, or without their guard."""
    if isinstance(callback, CallbackList):
        for each in callback.callbacks:
            check_evaluation(each, lesson, is_guarded)
    elif isinstance(callback, EvalCallback):
        name = type(callback).__name__
        if not (is_guarded or (isinstance(callback, MaskableEvalCallback) and callback.use_masking)):
            raise MaskError(f"this {name} ignores masks; use maskteach.callbacks.TaughtEvalCallback")
        if lesson is not None and not has_attr(callback.eval_env, CALL):
            raise MaskError(
                f"the env of {name} is not taught, so it would score the model without the lesson; "
                "give it maskteach.teach(env, lesson, training=False), or use TaughtEvalCallback"
            )
        _compare(callback, lesson)
    elif isinstance(callback, EventCallback):
        check_evaluation(callback.callback, lesson, is_guarded)


def _compare(callback: EvalCallback, lesson: Teaching) -> None:
    name, env = type(callback).__name__, callback.eval_env
    compare_wrappers(callback.training_env, in_env(env, 0, wrapper_names) or [], name)
    if in_env(env, 0, _gathers_statistics):
        raise MaskError(
            f"a wrapper in the env of {name} keeps statistics of its own, not those of training; "
            "use TaughtEvalCallback, or VecNormalize"
        )
    if has_attr(env, CALL) and (other := mark_of(env.env_method(CALL, "setup")[0].lesson)) != mark_of(lesson):
        warnings.warn(f"{name} scores under {other or 'no lesson'}, not the lesson of training", stacklevel=2)


def _gathers_statistics(env: Env) -> bool:
    """Whether a wrapper scales observations by statistics that it goes on gathering."""
    is_frozen = env.has_wrapper_attr("update_running_mean") and not env.get_wrapper_attr(
        "update_running_mean"
    )
    return not is_frozen and any("NormalizeReward" not in name for name in read_statistics(env))


def log_teaching(model: BaseAlgorithm, lesson: Teaching, tally: Tally) -> None:
    """Records one rollout's time per phase, transitions and share of choices allowed."""
    decisions = sum(count for key, count in tally.items() if key[0] == "phase")
    for name, phase in declared(lesson).phases.items():
        tally["phase", name] += 0
        tally.update({("transition", name, target): 0 for target in phase.next})
    for (kind, *names), count in tally.items():
        key = "/".join(["teacher", kind, "->".join(names)])
        # The console table cuts long keys, and refuses two that it has cut to the same.
        hidden = ("stdout", "log") if len(key) > 40 else None
        if kind == "phase" and names[0]:
            model.logger.record(key, count / max(decisions, 1), exclude=hidden)
        elif kind in ("transition", "skipped", "replaced"):
            model.logger.record(key.rstrip("/"), count, exclude=hidden)
    if (masks := getattr(getattr(model, "rollout_buffer", None), "action_masks", None)) is not None:
        flat = model.policy.layout.flat_width if isinstance(model.policy, TaughtHead) else None
        model.logger.record("teacher/allowed_share", float(masks[..., :flat].mean()))
