"""How a prepared robot says which of its geoms are feet."""

from typing import Any

import numpy as np
from mujoco import mjtObj, mjtSensor

from maskteach.bodies.anatomy import subtree
from maskteach.robots.isolating import free_name

_FOOT = "maskteach_foot_"


def write_feet(spec: Any, feet: list[list[int]]) -> None:
    """A tuple of geoms for each."""
    geoms = spec.geoms
    for number, foot in enumerate(feet):
        for geom in foot:
            geoms[geom].name = geoms[geom].name or free_name(f"geom_{geom}", {each.name for each in geoms})
        names = [geoms[geom].name for geom in foot]
        made = spec.add_tuple(name=f"{_FOOT}{number}")
        made.objtype, made.objname, made.objprm = (
            [int(mjtObj.mjOBJ_GEOM)] * len(foot),
            names,
            [0.0] * len(foot),
        )


def read_feet(model: Any) -> list[list[int]]:
    """Format 1 has a contact sensor on the end of each leg instead, where only the foot is solid."""
    tuples = [model.tuple(at) for at in range(model.ntuple) if model.tuple(at).name.startswith(_FOOT)]
    feet = [model.tuple_objid[each.adr[0] :][: each.size[0]].tolist() for each in tuples]
    is_on_link = (model.sensor_type == mjtSensor.mjSENS_CONTACT) & (
        model.sensor_objtype == mjtObj.mjOBJ_XBODY
    )
    for link in () if tuples else model.sensor_objid[is_on_link]:
        is_beyond = np.isin(model.geom_bodyid, subtree(model, link))
        feet.append(np.flatnonzero(is_beyond & (model.geom_contype > 0)).tolist())
    return feet
