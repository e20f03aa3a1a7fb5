"""Putting the joints that have no motor where a model's equalities want them."""

import copy
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtDisableBit

from maskteach.masks.layout import Array

LONGEST_STEP = 0.3
"""In radians. A longer one could fold a closed loop the other way."""


class Ties:
    """Mimic joints, tied tendons and closed loops."""

    def __init__(self, model: Any, driven: Sequence[int]) -> None:
        self._free = [dof for dof in range(6, model.nv) if model.dof_jntid[dof] not in driven]
        self._are_any = bool(self._free and model.eq_active0.any())
        if self._are_any:
            self._model = copy.copy(model)
            others = (
                mjtDisableBit.mjDSBL_CONTACT,
                mjtDisableBit.mjDSBL_LIMIT,
                mjtDisableBit.mjDSBL_FRICTIONLOSS,
            )
            self._model.opt.disableflags |= sum(map(int, others))
            self._model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
            self._data = mujoco.MjData(self._model)

    def closed(self, qpos: Array) -> Array:
        """The nearest pose that keeps them, with the driven joints as they are."""
        if not self._are_any:
            return qpos
        model, data, move = self._model, self._data, np.zeros(self._model.nv)
        data.qpos = qpos
        for _ in range(50):
            mujoco.mj_fwdPosition(model, data)
            slopes = data.efc_J.reshape(-1, model.nv)[: data.ne, self._free]
            step = np.linalg.lstsq(slopes, -data.efc_pos[: data.ne], rcond=1e-4)[0]
            if np.abs(step).max() < 1e-5:
                break
            move[self._free] = step * min(1, LONGEST_STEP / np.abs(step).max())
            mujoco.mj_integratePos(model, data.qpos, move, 1)
        return np.array(data.qpos)
