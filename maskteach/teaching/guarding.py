"""A teacher's hold on the guards in its env, in whichever process that lives."""

from functools import partial
from typing import Any

from maskteach.envs.guard import Guard, arm_in_worker, post_guards
from maskteach.envs.units import Units, find_units
from maskteach.masks.actions import ActionCodec
from maskteach.masks.survey import Env, Visit


class Guards:
    """Give the env, or for one in a worker, `visit`. With neither there is nothing to guard."""

    def __init__(self, env: Env | None, visit: Visit | None = None, row: int = 0) -> None:
        self._env, self._visit, self._row = env, visit, row
        self.are_everywhere = self._is_armed = False
        self.here: list[Guard] = [] if env is None else post_guards(env)
        """Those in this process, which the teacher arms at each step."""
        self.exist = bool(self.here) or self._tell()

    def _tell(self) -> bool:
        return bool(
            self._visit
            and self._visit(partial(arm_in_worker, self._is_armed, self.are_everywhere, self._row))
        )

    def post_everywhere(self) -> None:
        self.are_everywhere = True
        self.here = [] if self._env is None else post_guards(self._env, everywhere=True)
        self.exist = bool(self.here) or self._tell()

    def arm(self) -> None:
        if not self._is_armed:
            self._is_armed = True
            if self.exist:
                self._tell()

    def release(self) -> None:
        """Lets the next action pass; in a worker, those of this episode."""
        for guard in self.here:
            guard.is_armed, guard.permit = False, None
        if self._is_armed and self.exist:
            self._is_armed = False
            self._tell()

    def units(self, bounds: Any, codec: ActionCodec, is_exact: bool) -> Units | None:
        find = partial(find_units, bounds, codec, is_exact)
        if self._env is not None:
            return find(self._env)
        return self._visit(find) if self._visit and self.exist else None
