"""Stepping several envs of one kind, in one call where the env offers that."""

from collections.abc import Callable, Sequence

from gymnasium import spaces

from maskteach.envs.protocols import Step, StepsMany
from maskteach.envs.tasks import TaskFamily
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers

Stepper = Callable[[Sequence[Env], Array], list[Step]]
_CHECKS = ("Contract", "OrderEnforcing", "PassiveEnvChecker")


def stepper(example: Env) -> Stepper:
    """Uses the env's `step_many(envs, actions)`, unless a wrapper or a subclass has a say in `step`."""
    *wrappers, base = layers(example)
    owner = next(kind for kind in type(base).__mro__ if "step" in vars(kind))
    has_tasks = any(type(wrapper) is TaskFamily for wrapper in wrappers)
    if (
        isinstance(base, StepsMany)
        and "step_many" in vars(owner)
        and all(type(wrapper).__name__ in _CHECKS or type(wrapper) is TaskFamily for wrapper in wrappers)
    ):
        step_many = base.step_many
        if has_tasks:
            return lambda envs, actions: [
                (*step[:4], step[4] | {"task": env.get_wrapper_attr("task")})
                for env, step in zip(envs, step_many([env.unwrapped for env in envs], actions), strict=True)
            ]
        return lambda envs, actions: step_many([env.unwrapped for env in envs], actions)
    if isinstance(example.action_space, spaces.Discrete):  # some envs refuse numpy's integers
        return lambda envs, actions: [env.step(a) for env, a in zip(envs, actions.tolist(), strict=True)]
    return lambda envs, actions: [env.step(action) for env, action in zip(envs, actions, strict=True)]
