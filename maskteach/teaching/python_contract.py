"""What kind of Python teacher something is, and which of its parts would never run."""

import inspect
from collections.abc import Iterator
from difflib import get_close_matches
from types import CodeType
from typing import Any

from maskteach.errors import LessonError

CONTRACT = (
    "give a lesson's name or path, a Lesson, a function (obs, info) -> mask, a function (env) -> mask, "
    "or an object with a method action_mask(obs, info)"
)
_OTHER_NAMES = {
    "observe": ("step", "on_step", "after_step", "post_step", "update", "tick", "on_observe", "on_action"),
    "reset": (
        "on_reset",
        "on_episode_start",
        "episode_start",
        "new_episode",
        "begin_episode",
        "start_episode",
        "restart",
    ),
}
_OF_A_STEP = ("o", "a", "info", "state", "reward", "env")
"""How the names begin that people give to what a step brings."""
_FOR_LESSONS = ("bonus", "reward", "should_end", "is_done")


def required(function: Any) -> list[str]:
    """The names of the arguments that a call must give."""
    parameters = inspect.signature(function).parameters.values()
    return [
        p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def is_mask_fn(code: Any) -> bool:
    """Whether it is a function of the env alone, as sb3-contrib's ActionMasker takes."""
    if not callable(code) or inspect.isclass(code) or hasattr(code, "action_mask") or takes(code, 2):
        return False
    return len(names := required(code)) == 1 and not names[0].startswith(("obs", "state"))


def is_factory(code: Any) -> bool:
    """Whether calling it makes the teacher."""
    return inspect.isclass(code) or (
        callable(code) and not hasattr(code, "action_mask") and takes(code, 0) and not takes(code, 2)
    )


def check_method(method: Any, wanted: str, teacher: str) -> None:
    if not (callable(method) and takes(method, len(wanted.split()))):
        raise LessonError(f"{teacher}: {method!r:.80} must take ({wanted})")
    kinds = inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction
    if any(is_kind(method) for is_kind in kinds):
        raise LessonError(
            f"{teacher}: {method.__name__} would never run; write it without `async` and `yield`"
        )


def idle_methods(model: Any, teacher: str) -> Iterator[str]:
    """A message for each method that looks meant to be called, and that nothing calls."""
    classes = [
        kind
        for kind in type(model).__mro__
        if not kind.__module__.startswith(("transitions", "torch", "gymnasium"))
    ]
    methods = {
        name: each for kind in classes for name, each in vars(kind).items() if inspect.isfunction(each)
    }
    used = {name for method in methods.values() for name in _names_in(method.__code__)}
    for name in sorted(methods.keys() - used):
        given = required(methods[name])[1:]
        if name == "update" and given and not any(each.startswith(_OF_A_STEP) for each in given):
            continue  # as a curriculum's update(progress), which its user calls
        for hook, others in _OTHER_NAMES.items():
            is_near = name.lstrip("_") in others or get_close_matches(name, [hook], cutoff=0.75)
            if is_near and not hasattr(model, hook):
                yield f"{teacher}: {name}() is never called, so its masks may be stale; name it {hook}"
        if name == "show":
            yield f"{teacher}: show() is never called; keep each value as an attribute, and name that in `show`"
        elif name in _FOR_LESSONS:
            yield f"{teacher}: {name}() is never called; a Python teacher only masks, so write a lesson for that"
        elif name == "action_masks":
            yield f"{teacher}: {name}() is never called; the masks come from action_mask(obs, info)"


def _names_in(code: CodeType) -> Iterator[str]:
    """Also those in quotes, by which a `transitions` machine names its callbacks."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        else:
            yield from (
                each
                for each in (constant if isinstance(constant, tuple) else [constant])
                if isinstance(each, str)
            )
