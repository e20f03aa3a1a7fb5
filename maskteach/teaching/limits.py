"""What limits one env beside its lesson: its own masks and bounds, and Python teachers. Its guards hold it to them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from maskteach.envs.guard import Guard, Permit, arm_in_worker, post_guards
from maskteach.envs.units import Units, find_units
from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.forms import BOUNDS, read_bounds
from maskteach.masks.layout import Array
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env, Layer, Visit
from maskteach.teaching.python_teacher import TeacherCopy
from maskteach.teaching.types import Info


@dataclass(frozen=True)
class EnvLink:
    """How to reach an env. With nothing in it, only observations and infos carry the env's mask."""

    env: Env | None = None
    """If it lives in this process."""
    others: Sequence[Env] = ()
    """All that the same lesson teaches here."""
    visit: Visit | None = None
    look: Callable[[], list[Layer]] | None = None
    """For an env in another process, these two call a function with it, and survey it."""
    methods: Sequence[tuple[str, Callable[[], Any]]] = ()
    """Masks that come from elsewhere than the env's own layers, each after its name."""
    space: Callable[[], Any] | None = None
    """Fetches the action space of an env that `visit` cannot reach."""

    @property
    def envs(self) -> list[Env]:
        """The env and then the others; none if it is not at hand."""
        return [] if self.env is None else [self.env, *self.others]


class EnvLimits:
    def __init__(self, link: EnvLink, codec: ActionCodec, row: int, copies: list[TeacherCopy]) -> None:
        self.link, self.codec, self.row, self.copies = link, codec, row, copies
        self.env = link.env
        self.own_mask = OwnMask(codec, self.env, link.look, link.visit, link.space)
        self.own_mask.methods += link.methods
        self.own: Sequence[int] | None = None
        """The bits that the env's masks allow each of its dimensions, if it has any."""
        self.bounds: Array | None = None
        self.latest: tuple[Any, Info] = None, {}
        self.is_unread = False
        """Whether the env has yet to be asked about the latest observation and info."""
        self.guards: list[Guard] = []
        """Those in this process."""
        self.has_remote_guards = self._guards_all = self._is_armed = False
        self._post_guards()

    @property
    def asks_env(self) -> bool:
        return bool(self.own_mask.methods) or self.reads_env

    @property
    def reads_env(self) -> bool:
        return bool(self.copies) and any(each.reads_env for each in self.copies)

    @property
    def is_idle(self) -> bool:
        """Whether it has nothing to do at a step whose info brings no mask."""
        return not (
            self.own
            or self.bounds is not None
            or self.copies
            or self.guards
            or self.own_mask.guesses
            or self.own_mask.methods
        )

    def _post_guards(self) -> None:
        if self.env is not None:
            self.guards = post_guards(self.env, self._guards_all)
        elif self.link.visit:
            self.has_remote_guards = bool(
                self.link.visit(partial(arm_in_worker, self._is_armed, self._guards_all, self.row))
            )

    def begin(self, has_rules: bool) -> None:
        """Call at the start of each episode."""
        self.own_mask.check_space()
        self.arm()
        if has_rules:
            self.guard_everywhere()

    def guard_everywhere(self) -> None:
        """Call once there is anything to keep to. Until then nothing comes between most wrappers."""
        if not self._guards_all:
            self._guards_all = True
            self._post_guards()

    def arm(self, is_armed: bool = True) -> None:
        """Without `is_armed` the next action may pass; in a worker, those of this episode."""
        for guard in () if is_armed else self.guards:
            guard.is_armed, guard.permit = False, None
        if is_armed != self._is_armed:
            self._is_armed = is_armed
            if self.has_remote_guards:
                self._post_guards()

    def permit(self, permit: Permit | None) -> None:
        for guard in self.guards:
            guard.permit = permit if guard.is_armed else None

    def find_units(self, bounds: Any, is_exact: bool) -> Units | None:
        """What the choices stand for in the units of the env's bounds; None if those speak of no action."""
        find = partial(find_units, bounds, self.codec, is_exact)
        if self.env is not None:
            return find(self.env)
        found = self.link.visit(find) if self.link.visit and self.has_remote_guards else None
        return found or Units.of_bins(self.codec)

    def read(self, units: Units | None) -> None:
        (obs, info), self.is_unread = self.latest, False
        self.own = self.own_mask.read(obs, info)
        if units is not None:
            if BOUNDS not in info:
                raise MaskError(
                    f'info["{BOUNDS}"] is missing, though the env gave it before; pass it on every time'
                )
            self.bounds = np.ravel(read_bounds(info[BOUNDS], units.values))
        if self.own is not None or units is not None:
            self.guard_everywhere()

    def bits(self) -> Sequence[int] | None:
        """What the env's masks and the Python teachers leave together."""
        allowed = self.own
        for each in self.copies:
            allowed = each.narrowed(allowed)
        return allowed
