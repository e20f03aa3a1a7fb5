"""What limits an env beside its lesson: its own masks and bounds, and Python teachers. Its guards hold it to them all."""

from collections.abc import Callable, Container, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from maskteach.envs.batches import rows_of
from maskteach.envs.guard import Guard, Permit, arm_in_worker, post_guards
from maskteach.envs.units import Units, find_units
from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.forms import BOUNDS, read_bounds
from maskteach.masks.layout import Array
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env, Layer, Visit
from maskteach.teaching.python_teacher import TeacherCopy
from maskteach.teaching.table import Table
from maskteach.teaching.types import Info, Rows

NO_MASK = (
    "there is nothing to mask with: no lesson was given, and the env has no action_masks(), "
    'info["action_mask"] or obs["action_mask"]'
)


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

    def begin(self, has_rules: bool, *seen: Any) -> None:
        """Call at the start of each episode. Python teachers need its first observation and info."""
        for each in self.copies:
            each.reset(*seen)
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


class Limits:
    """Those of all the envs. Only the `busy` ones are looked at one by one, so most envs cost nothing here."""

    def __init__(self, envs: list[EnvLimits]) -> None:
        self.envs, self.busy = envs, set[int]()
        self.has_flags = self.needs_mask = self._ignores_bounds = False
        self.units: Units | None = None
        """What the choices stand for in the units of the envs' bounds, if they give any."""

    def __getitem__(self, row: int) -> EnvLimits:
        return self.envs[row]

    def __iter__(self) -> Iterator[EnvLimits]:
        return iter(self.envs)

    def led_by(self, leads: Sequence[list[TeacherCopy]]) -> "Limits":
        """A copy with these Python teachers in place of a lesson, or with none there."""
        new = copy(self)
        new.envs, new.busy = (
            [copy(each) for each in self.envs],
            self.busy | {row for row, lead in enumerate(leads) if lead},
        )
        for limits, lead in zip(new.envs, leads, strict=True):
            limits.copies = lead + [each for each in limits.copies if not each.leads]
        return new

    def take_in(
        self,
        rows: Rows,
        obs: Any,
        infos: Sequence[Any],
        running: Container[int],
        is_exact: bool,
        everywhere: bool,
    ) -> None:
        """Reads the masks that came with these observations. An `action_masks()` is asked when the policy asks."""
        obs = rows_of(obs)
        for index, row in enumerate(rows):
            if everywhere or row in self.busy:
                limits = self.envs[row]
                limits.latest, limits.is_unread = (obs[index], infos[index]), row in running
                if limits.is_unread and (limits.own_mask.guesses or not limits.own_mask.methods):
                    self.read(row, is_exact)
                for guard in limits.guards if row in running else ():
                    guard.arm(*limits.latest)
                (self.busy.discard if limits.is_idle else self.busy.add)(row)

    def read(self, row: int, is_exact: bool) -> None:
        limits = self.envs[row]
        info = limits.latest[1]
        if BOUNDS in info and self.units is None and not self._ignores_bounds:
            self.units = limits.find_units(info[BOUNDS], is_exact)
            self._ignores_bounds = self.units is None
        limits.read(self.units)
        if self.needs_mask and not (limits.own or self.units or limits.own_mask.has_resized):
            raise MaskError(NO_MASK)

    def put(self, table: Table, rows: Rows) -> None:
        """Writes what they allow now into the table."""
        if not (self.busy or self.has_flags or self.units):
            return
        for row in rows:
            if self.envs[row].is_unread:
                self.read(row, table.bound.setting.is_exact)
        layout, added, bits = (
            table.bound.layout,
            table.bound.codec.added,
            [self.envs[row].bits() for row in rows],
        )
        self.has_flags = self.has_flags or any(bits)
        if self.has_flags:
            masks = [
                layout.pack([*layout.everything[:added], *(each or layout.everything[added:])])
                for each in bits
            ]
            table.put("own", rows, layout.to_array(masks)[:, : layout.flat_width])
        if self.units:
            name = "bounds", len(self.units.values)
            table.reserve(name, 2 * name[1])
            table.put(name, rows, [self.envs[row].bounds for row in rows])
