"""`teach`: an env, or a VecEnv, with a teacher beside it."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Literal, TypeVar, get_args

import gymnasium as gym

from maskteach.errors import MaskError, suggest
from maskteach.files.fields import fold
from maskteach.masks.actions import DEFAULT_BINS
from maskteach.masks.survey import layers
from maskteach.teaching.options import OnForbidden, Options, Setup
from maskteach.teaching.rewards import is_auto
from maskteach.teaching.step.view import read_history
from maskteach.teaching.types import LessonLike, Teaching, split
from maskteach.teaching.wrappers.env import TaughtEnv
from maskteach.teaching.wrappers.front import TaughtFront

Taught = TypeVar("Taught", bound=TaughtFront)
_SHAPES = (
    "this env is already taught for training, so its lesson pays, charges or ends episodes; "
    "to score with training=False, teach the env inside, or a new one"
)


def teach(
    env: Any,
    lesson: LessonLike = None,
    *,
    mirror: bool = False,
    show: Sequence[str] = (),
    history: int | Sequence[int] = 0,
    bins: int = DEFAULT_BINS,
    training: bool = True,
    dependent: bool = False,
    continuous: bool = False,
    on_forbidden: OnForbidden = "error",
    reward_scale: Literal["auto"] | None = None,
) -> Any:
    """Gives an Env or VecEnv `action_masks()`, from a lesson and the env's own mask.

    Action spaces that SB3 cannot mask are adapted, and a selector that the lesson names first is
    added if the env lacks it. An env that already has this lesson is returned as it is.

    Args:
        env: A Gymnasium env, or an SB3 VecEnv. The teacher goes beneath a VecEnv's wrappers.
        lesson: A shipped name, a path, a dict, a Lesson or a Python teacher; or a list of one lesson and
            Python teachers, whose masks all hold. None for the env's own mask alone.
        mirror: Swap the two sides of observations and actions with the roles.
        show: What to add to the observation: signals, memory, `last(ACTION)`, `since(ACTION)`, attributes
            of a Python teacher, or "phase" for one flag per phase. They extend a flat Box; any other
            observation becomes a Dict, with them under "teacher".
        history: How many earlier observations to add to a flat one; or a list of how many decisions back each lies.
        bins: The number of choices for each dimension of a Box action space.
        training: Whether the lesson may pay bonuses, charge for straying from advice, and end episodes.
        dependent: Give out dependent masks, which only a TaughtPolicy that was trained on them reads.
        continuous: Make the action space a Box from -1 to 1, which is mapped into what is allowed now.
            Any learner for continuous actions then obeys the lesson.
        on_forbidden: What a forbidden action leads to. "error" stops before the step. "replace" executes the
            nearest allowed one, and says so in `info["action_replaced"]`. "warn" lets the env have it.
        reward_scale: "auto" divides rewards by their running size in training, and measures the cost of advice
            by it, so that an env learns alike whatever it pays. Logged returns stay as they are.

    >>> import gymnasium as gym, walker_env
    >>> env = teach(gym.make("maskteach/Walker-v0"), "walker")
    >>> _ = env.reset(seed=0)
    >>> env.action_masks()[:3].tolist()
    [True, False, False]
    """
    lesson, python_teachers = split(lesson)
    if on_forbidden not in get_args(OnForbidden):
        raise MaskError(
            f"on_forbidden is {on_forbidden!r}; {suggest(str(on_forbidden), get_args(OnForbidden))}"
        )
    shown = tuple(map(fold, [show] if isinstance(show, str) else show))
    options = Options(
        mirror,
        shown,
        bins,
        continuous=continuous,
        on_forbidden=on_forbidden,
        python_teachers=python_teachers,
        history=read_history(history),
        scales_rewards=is_auto(reward_scale),
    )
    if isinstance(env, gym.Env):
        for layer in layers(env):
            if isinstance(layer, TaughtEnv):
                _check_same(layer.batch.setup(), lesson, options)
                if not layer.take_up(training, dependent):
                    raise MaskError(_SHAPES)
                return env
        return _for_a_script(TaughtEnv(env, lesson, options, training), dependent)

    # Imported here, so that teaching a plain env loads no torch.
    from stable_baselines3.common.vec_env import VecEnv

    from maskteach.envs.vec_stack import has_attr, place_for_teacher, vec_layers
    from maskteach.teaching.wrappers.vec_env import CALL, TaughtVecEnv

    if not isinstance(env, VecEnv):
        raise MaskError(f"teach() takes a Gymnasium Env or an SB3 VecEnv, not {env!r:.80}")
    if has_attr(env, CALL):
        _check_same(env.env_method(CALL, "setup")[0], lesson, options)
        if not all(env.env_method(CALL, "take_up", training, dependent)):
            raise MaskError(_SHAPES)
        return env
    holder, base = place_for_teacher(env)
    wrapper = _for_a_script(TaughtVecEnv(base, lesson, options, training), dependent)
    if holder is None:
        wrapper.share_lesson()
        return wrapper
    if (wrapper.observation_space, wrapper.action_space) != (base.observation_space, base.action_space):
        raise MaskError(f"this teacher changes the env's spaces; call teach() before {type(holder).__name__}")
    for outer in takewhile(lambda each: each is not base, vec_layers(env)):
        outer.action_space = wrapper.action_space  # equal, but it tells which dimensions are ordered
    holder.venv = wrapper
    wrapper.share_lesson()
    return env


def _check_same(setup: Setup, lesson: Teaching, options: Options) -> None:
    if (lesson is not None and lesson != setup.lesson) or options not in (setup.options, Options()):
        raise MaskError(
            "this env is already taught, differently; call set_lesson() on it, or teach a new env"
        )


def _for_a_script(env: Taught, dependent: bool) -> Taught:
    env.gives_tables = dependent
    if env.batch.purpose.training:
        env.widen_by_itself()
    return env
