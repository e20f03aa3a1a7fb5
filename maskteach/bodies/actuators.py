"""What each of a MuJoCo model's controls drives, and how."""

from dataclasses import dataclass
from typing import Any, Literal

from mujoco import mjtBias, mjtDyn, mjtGain, mjtJoint, mjtTrn

Kind = Literal["motor", "position servo", "speed servo", "actuator"]
Mount = Literal["hinge", "slide", "ball", "tendon", "site"]
_MOUNTS: dict[int, Mount] = {int(mjtJoint.mjJNT_HINGE): "hinge", int(mjtJoint.mjJNT_SLIDE): "slide"}


@dataclass(frozen=True)
class Control:
    """One entry of `ctrl`. Its units are MuJoCo's: radians, metres and newtons."""

    label: str
    """The model's name for its joint, or else for its actuator."""
    kind: Kind
    mount: Mount
    joint: int | None
    """The hinge or slide that it drives."""
    limits: tuple[float, float] | None
    """Those of that joint."""
    span: tuple[float, float] | None
    """The values that it takes."""
    scale: float
    """A motor's force, or a servo's target, for a control of 1."""
    offset: float = 0.0
    """A position servo's target for a control of 0."""

    @property
    def is_angle(self) -> bool:
        return self.mount == "hinge" and self.joint is not None


def read_controls(model: Any) -> list[Control]:
    """In the order of `ctrl`. An actuator may have several controls, or none."""
    counts = getattr(model, "actuator_ctrlnum", [1] * model.nu)  # MuJoCo 3 has one each
    owners = [(actuator, count) for actuator, count in enumerate(counts) for _ in range(count)]
    return [_control(model, index, actuator, count == 1) for index, (actuator, count) in enumerate(owners)]


def _control(model: Any, index: int, actuator: int, is_single: bool) -> Control:
    transmission, place = mjtTrn(model.actuator_trntype[actuator]), int(model.actuator_trnid[actuator, 0])
    mount: Mount = "tendon" if transmission == mjtTrn.mjTRN_TENDON else "site"
    if transmission in (mjtTrn.mjTRN_JOINT, mjtTrn.mjTRN_JOINTINPARENT):
        mount = _MOUNTS.get(int(model.jnt_type[place]), "ball")
    joint = place if is_single and mount in ("hinge", "slide") else None
    kind, scale, offset = _drive(model, actuator) if is_single else ("actuator", 1.0, 0.0)
    return Control(
        (joint is not None and model.joint(joint).name) or model.actuator(actuator).name,
        kind,
        mount,
        joint,
        _pair(model.jnt_range[joint]) if joint is not None and model.jnt_limited[joint] else None,
        _pair(model.actuator_ctrlrange[index]) if model.actuator_ctrllimited[index] else None,
        scale,
        offset,
    )


def _drive(model: Any, actuator: int) -> tuple[Kind, float, float]:
    """The kind, `scale` and `offset`, from MuJoCo's force = gain * control + bias."""
    gain, gear = float(model.actuator_gainprm[actuator, 0]), float(model.actuator_gear[actuator, 0]) or 1.0
    constant, by_length, by_speed = map(float, model.actuator_biasprm[actuator, :3])
    bias, integrates = (
        mjtBias(model.actuator_biastype[actuator]),
        model.actuator_dyntype[actuator] == mjtDyn.mjDYN_INTEGRATOR,
    )
    if model.actuator_gaintype[actuator] != mjtGain.mjGAIN_FIXED or not gain:
        return "actuator", 1.0, 0.0
    if bias == mjtBias.mjBIAS_AFFINE and by_length < 0:
        kind: Kind = "speed servo" if integrates else "position servo"
        return kind, gain / -by_length / gear, constant / -by_length / gear
    if integrates or bias not in (mjtBias.mjBIAS_NONE, mjtBias.mjBIAS_AFFINE):
        return "actuator", 1.0, 0.0
    if bias == mjtBias.mjBIAS_AFFINE and by_speed < 0:
        return "speed servo", gain / -by_speed / gear, 0.0
    return "motor", gain * gear, 0.0


def _pair(ends: Any) -> tuple[float, float]:
    return float(ends[0]), float(ends[1])
