"""A body's mirror, found by playing states beside their mirror images."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtJoint

from maskteach.bodies.anatomy import Anatomy
from maskteach.bodies.body import Body
from maskteach.masks.layout import Array

TRIALS = 40
UNLIKE = 0.15
"""Mirrored plays may differ by this share of a value's spread, since few models are exactly even."""


@dataclass(frozen=True)
class Mirror:
    order: list[int]
    """For each entry of the observation, the one that takes its place."""
    flipped: list[int]
    flipped_actions: list[int]


class NoMirror(Exception):
    """With the reason."""


def find_mirror(body: Body, signs: list[int]) -> Mirror:
    """Plays states and their mirror images. `signs` says for each command whether it raises its joint's angle."""
    if len(body.observation_space.shape or ()) != 1:
        raise NoMirror("its observation is no flat Box")
    if None in (twins := [body.anatomy.control_twin(index) for index in range(len(signs))]):
        raise NoMirror(f"{body.anatomy.names[twins.index(None)]} has no twin")
    order, turns = np.array(twins).T
    flips = turns * signs * np.array(signs)[order]
    plain, mirrored = np.array(list(_plays(body, order, flips))).transpose(1, 0, 2)
    spread = np.maximum(plain.std(0), 1e-9)
    count = plain.shape[1] - 1
    if np.median(np.abs(plain[:, -1] - mirrored[:, -1])) > UNLIKE * spread[-1]:
        raise NoMirror("a mirrored move earns another reward")
    sources, flipped = [], []
    for entry in range(count):
        candidates = np.concatenate([plain[:, :count], -plain[:, :count]], 1)
        misses = np.median(np.abs(candidates - mirrored[:, [entry]]), 0) / spread[entry]
        best = entry if misses[entry] <= misses.min() + 1e-6 else int(misses.argmin())
        if misses[best] > UNLIKE:
            raise NoMirror(f"played in a mirror, obs[{entry}] matches no other entry")
        sources.append(best % count)
        flipped += [entry] * (best >= count)
    for entry, source in enumerate(sources):
        if sources[source] != entry or (entry in flipped) != (source in flipped):
            raise NoMirror(f"played in a mirror, obs[{entry}] has no one twin")
    return Mirror(sources, flipped, np.flatnonzero(flips < 0).tolist())


def _plays(body: Body, order: Array, flips: Array) -> Iterator[list[Array]]:
    """Pairs of an observation with its reward at the end: of a random move, and of its mirror image."""
    anatomy, rng = body.anatomy, np.random.default_rng(0)
    model = anatomy.model
    own = np.isin(model.dof_bodyid, anatomy.bodies)
    for seed in range(TRIALS):
        commands, pair = rng.uniform(-0.3, 0.3, len(order)), []
        body.reset(seed=seed)
        qpos, qvel = body.simulation().qpos.copy(), own * rng.normal(0, 0.5, model.nv)
        mujoco.mj_integratePos(model, qpos, own * rng.normal(0, 0.05, model.nv), 1)
        for state, action in (
            ((qpos, qvel), commands),
            (_reflected(anatomy, qpos, qvel), commands[order] * flips),
        ):
            body.reset(seed=seed)
            data = body.simulation()
            data.qpos[:], data.qvel[:] = state
            mujoco.mj_forward(model, data)
            obs, reward, *_ = body.step(action)
            pair.append(np.append(obs, float(reward)))
        yield pair


def _reflected(anatomy: Anatomy, qpos: Array, qvel: Array) -> tuple[Array, Array]:
    model: Any = anatomy.model
    places, speeds = qpos.copy(), qvel.copy()
    whole = {
        int(mjtJoint.mjJNT_FREE): ([1, -1, 1, 1, -1, 1, -1], [1, -1, 1, -1, 1, -1]),
        int(mjtJoint.mjJNT_BALL): ([1, -1, 1, -1], [-1, 1, -1]),
    }
    for joint, (twin, sign) in anatomy.twins.items():
        signs = whole.get(int(model.jnt_type[joint]), ([sign], [sign]))
        for new, old, at, each in zip(
            (places, speeds), (qpos, qvel), (model.jnt_qposadr, model.jnt_dofadr), signs, strict=True
        ):
            new[at[twin] : at[twin] + len(each)] = old[at[joint] : at[joint] + len(each)] * each
    return places, speeds
