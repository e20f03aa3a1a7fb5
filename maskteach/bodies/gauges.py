"""What a body's `info` holds: its joints' angles, its feet's contacts, and its trunk's height, tilt and speed."""

import math
from typing import Any

import numpy as np

from maskteach.bodies.anatomy import Anatomy

LEAD = 0.1
"""By this share of the trunk's height over the feet one foot must be ahead of its twin, to lead."""
_GROUND = -2
_NO_FOOT = -1


class Gauges:
    def __init__(self, anatomy: Anatomy) -> None:
        model, posed, self._trunk = anatomy.model, anatomy.posed, anatomy.trunk
        read = [
            (name, each)
            for name, each in zip(anatomy.names, anatomy.controls, strict=True)
            if each.joint is not None
        ]
        joints = [control.joint for _, control in read]
        self._names = [name for name, _ in read]
        self._speed_names = [f"{name}_speed" for name in self._names]
        self._angles, self._speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._units = np.array([math.degrees(1) if control.is_angle else 1.0 for _, control in read])
        self.contacts = [leg.contact for leg in anatomy.legs]
        self._owners = np.where(np.isin(model.geom_bodyid, anatomy.bodies), _NO_FOOT, _GROUND).tolist()
        """For each geom, the number of its foot."""
        for index, leg in enumerate(anatomy.legs):
            for geom in leg.foot:
                self._owners[geom] = index
        self._upright = posed.xmat[self._trunk].reshape(3, 3).T.copy()
        self.pair = [
            leg.foot[0]
            for leg in anatomy.legs
            if anatomy.twins and leg.side in (anatomy.legs[0].side, anatomy.legs[0].other_side)
        ]
        """A geom of the first foot, and one of its twin."""
        self._lead = LEAD * (posed.xpos[self._trunk, 2] - anatomy.bottom(self.pair[0])) if self.pair else 0.0

    def start(self, data: Any) -> None:
        self._origin = self._place = data.xpos[self._trunk].tolist()
        self._leader = self._lead_swaps = 0

    def read(self, data: Any, seconds: float) -> dict[str, Any]:
        """Call once for each decision, with the time that it took."""
        info: dict[str, Any] = dict(
            zip(self._names, (data.qpos[self._angles] * self._units).tolist(), strict=True)
        )
        info.update(zip(self._speed_names, (data.qvel[self._speeds] * self._units).tolist(), strict=True))
        if self.contacts:
            down = set()
            for (first, second), is_excluded in zip(
                data.contact.geom.tolist(), data.contact.exclude.tolist(), strict=True
            ):
                if not is_excluded and _GROUND in (owners := (self._owners[first], self._owners[second])):
                    down.add(max(owners))
            info.update((name, index in down) for index, name in enumerate(self.contacts))
        return info | self._read_trunk(data, seconds) if self._trunk else info

    def _read_trunk(self, data: Any, seconds: float) -> dict[str, Any]:
        turn = (data.xmat[self._trunk].reshape(3, 3) @ self._upright).tolist()
        heading = math.atan2(-turn[0][1], turn[1][1])  # from its sideways axis, which pitching leaves alone
        ahead = math.cos(heading), math.sin(heading)
        before, (x, y, z) = self._place, data.xpos[self._trunk].tolist()
        self._place = [x, y, z]
        readings: dict[str, Any] = {
            "height": z,
            "pitch": math.degrees(math.atan2(-turn[2][0], turn[2][2])),
            "tilt": math.degrees(math.acos(min(max(turn[2][2], -1), 1))),
            "speed": ((x - before[0]) * ahead[0] + (y - before[1]) * ahead[1]) / seconds,
            "distance": math.hypot(x - self._origin[0], y - self._origin[1]),
        }
        if self.pair:
            first, second = data.geom_xpos[self.pair].tolist()
            lead = (first[0] - second[0]) * ahead[0] + (first[1] - second[1]) * ahead[1]
            if abs(lead) > self._lead:
                self._lead_swaps += self._leader * lead < 0
                self._leader = 1 if lead > 0 else -1
            readings["lead_swaps"] = self._lead_swaps
        return readings
