"""A teacher written in Python: a function, or an object such as a `transitions` model."""

import inspect
import warnings
from collections import Counter
from collections.abc import Sequence
from enum import Enum
from types import MethodType
from typing import Any

import gymnasium as gym

from maskteach.envs.masks import as_written_for
from maskteach.errors import LessonError, MaskError
from maskteach.files.fields import fold
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import choices_in
from maskteach.masks.survey import Env
from maskteach.teaching import python_contract as contract
from maskteach.teaching.python_copies import Copier
from maskteach.teaching.types import OWN_MASK, Info, PythonTeacher, Tally


class TeacherCopy:
    """Each env gets its own object: a new one from a class or a factory, else a copy.

    An object without `reset(obs, info)` is made anew for each episode. `envs` starts with the env that
    this one teaches, and is empty if that lives in another process. One that stands in place of a lesson counts its
    phases in `tally`.
    """

    def __init__(
        self, code: PythonTeacher, codec: ActionCodec, envs: Sequence[Env], tally: Tally | None = None
    ) -> None:
        self.phase, self.leads, self.tally = "", tally is not None, Counter() if tally is None else tally
        if not (hasattr(code, "action_mask") or callable(code)):
            raise LessonError(f"{code!r:.80} is no teacher; {contract.CONTRACT}")
        self.code: Any = code
        self.codec = codec
        self.name = f"the teacher {getattr(code, '__name__', type(code).__name__)}"
        self.allowed: list[int] = []
        self._spellings: dict[str, str] = {}
        self._seen: tuple[Any, Info] | None = None
        self.is_mask_fn, is_factory = contract.is_mask_fn(code), contract.is_factory(code)
        self._copier = (
            None if is_factory else Copier(code.__self__ if inspect.ismethod(code) else code, self.name, envs)
        )
        takes_env = self.is_mask_fn or (is_factory and contract.required(code) == ["env"])
        if takes_env and not envs:
            raise LessonError(
                f"{self.name} reads the env, which is not in this process; call "
                "maskteach.teach(env, teacher) in the function that makes each env"
            )
        self._arguments = [as_written_for(envs[0])] if takes_env else []
        self.reads_env = takes_env or bool(self._copier and self._copier.reads_env)
        self._make()
        self.idle = list(contract.idle_methods(self.model, self.name))
        for message in self.idle:
            if not inspect.ismethod(code):  # the object behind a method, such as a game, has uses of its own
                raise LessonError(f"{message}. If you call it yourself, give it another name")
            warnings.warn(message, stacklevel=2)

    def _make(self) -> None:
        try:
            model = self._copier.make() if self._copier else self.code(*self._arguments)
        except TypeError as cause:
            raise LessonError(f"{self.name} cannot be made for each env ({cause}); pass a class") from cause
        self.model: Any = model
        if self._copier and self._copier.original is not self.code:  # a method, whose object has the others
            self._ask = MethodType(self.code.__func__, model)
        else:
            self._ask = getattr(model, "action_mask", None) or model
        if not callable(self._ask):
            raise LessonError(f"{self.name} is no teacher; {contract.CONTRACT}")
        self._observe, self._reset = (
            self._hook(*each) for each in (("observe", "action, obs, info"), ("reset", "obs, info"))
        )
        contract.check_method(self._ask, "env" if self.is_mask_fn else "obs, info", self.name)

    def _hook(self, name: str, wanted: str) -> Any:
        method = getattr(self.model, name, None)
        if name == "reset" and type(
            getattr(getattr(method, "func", None), "__self__", None)
        ).__name__.endswith("Event"):
            return None  # a machine's trigger of that name, which would leave all else as it is
        # The object behind a method, such as an env, may have a `reset` for other ends.
        if method is None or (
            inspect.ismethod(self.code) and not contract.takes(method, len(wanted.split()))
        ):
            return None
        contract.check_method(method, wanted, self.name)
        return method

    def _refresh(self) -> None:
        if self._copier and self.model is not self._copier.original and not isinstance(self.model, gym.Env):
            self._copier.pass_on_changes(self.model)

    def _saw(self, obs: Any, info: Info) -> None:
        self._seen = obs, info
        self._note_phase()

    def _note_phase(self) -> None:
        phase = _phase_name(getattr(self.model, "state", ""))
        if self.phase and phase != self.phase:
            self.tally["transition", self.phase, phase] += 1
        self.phase = phase

    def reset(self, obs: Any, info: Info) -> None:
        if self._reset is not None:
            self._refresh()
            self._reset(obs, info)
        else:
            self._make()
        self.phase = ""
        self._saw(obs, info)

    def step(self, action: Any, obs: Any, info: Info) -> None:
        self.tally["phase", self.phase] += 1
        if self._observe is not None:
            self._observe(action, obs, info)
        self._saw(obs, info)

    def shown(self, name: str) -> Any:
        """The attribute, or what the method gives, whose name is this one in any case."""
        spelled = self._spellings.get(name) or next(
            (each for each in dir(self.model) if fold(each) == name), name
        )
        self._spellings[name] = spelled
        value = getattr(self.model, spelled, None)
        return value() if callable(value) else value

    def narrowed(self, own: Sequence[int] | None) -> list[int]:
        """Of the bits that are left for each of the env's dimensions, those that it allows."""
        if self._seen is not None or self.is_mask_fn:  # others are asked once a step: it may move a machine
            self._refresh()
            mask = self._ask(*(self._arguments if self.is_mask_fn else self._seen or ()))
            self.allowed = self.codec.read_mask(mask, self.name)
            self._seen = None
            self._note_phase()
        own = own or [(1 << size) - 1 for size in self.codec.env_sizes]
        allowed = [mine & its for mine, its in zip(self.allowed, own, strict=True)]
        if not all(allowed):
            dimension = allowed.index(0)
            raise MaskError(
                f"the mask of dimension {dimension} is empty{self.phase and ' in phase ' + self.phase}: "
                f"{self.name} allows {choices_in(self.allowed[dimension])}; "
                f"{OWN_MASK} allows {choices_in(own[dimension])}"
            )
        return allowed


def _phase_name(state: Any) -> str:
    """Parallel states make one name. A state that is data makes none."""
    if isinstance(state, list | tuple):
        names = [_phase_name(each) for each in state[:20]]
        return "+".join(names) if all(names) else ""
    return state.name if isinstance(state, Enum) else state if isinstance(state, str) else ""
