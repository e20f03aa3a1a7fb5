"""Small robots, written as people's files are: with whatever they like left out."""

ROWS = {1: [("", 0)], 2: [("F", 1), ("R", -1)], 3: [("F", 1), ("M", 0), ("R", -1)]}


def urdf(size=1.0, mass=10.0, effort=None, shape=None):
    """A quadruped with straight legs, whose root has no mass. At size 1 a link of a leg is 0.2 m long."""
    length, effort = 0.2 * size, effort or 10 * mass * size

    def link(name, share, geometry, at=0.0):
        inertia = share * mass * length**2 / 10
        return (
            f'<link name="{name}"><inertial><origin xyz="0 0 {at}"/><mass value="{share * mass}"/>'
            f'<inertia ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/></inertial>'
            f'<visual><geometry><mesh filename="package://gone/looks.dae"/></geometry></visual>'
            f'<collision><origin xyz="0 0 {at}"/><geometry>{geometry}</geometry></collision></link>'
        )

    def joint(parent, child, xyz, axis=None, limits=(-1, 1)):
        kind = "revolute" if axis else "fixed"
        more = f'<axis xyz="{axis}"/><limit lower="{limits[0]}" upper="{limits[1]}" effort="{effort}" velocity="20"/>'
        return (
            f'<joint name="{child}_joint" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
            f'<origin xyz="{xyz}"/>{more if axis else ""}</joint>'
        )

    rod, ball = (
        f'<box size="{length / 12} {length / 12} {0.9 * length}"/>',
        f'<sphere radius="{length / 10}"/>',
    )
    parts = ['<link name="base"/>', joint("base", "trunk", "0 0 0")]
    parts.append(link("trunk", 0.6, shape or f'<box size="{2 * length} {length} {length / 2}"/>'))
    for row, x in ROWS[2]:
        for hand, y in (("L", 1), ("R", -1)):
            hip, thigh, calf, foot = (f"{row}{hand}_{part}" for part in ("hip", "thigh", "calf", "foot"))
            parts += [
                joint("trunk", hip, f"{x * length} {y * length / 2} 0", "1 0 0"),
                link(hip, 0.04, ball),
                joint(hip, thigh, f"0 {y * length / 5} 0", "0 1 0", (-1, 3)),
                link(thigh, 0.04, rod, -length / 2),
                joint(thigh, calf, f"0 0 {-length}", "0 1 0", (-2.7, -0.5)),
                link(calf, 0.015, rod, -length / 2),
                joint(calf, foot, f"0 0 {-length}"),
                link(foot, 0.005, ball),
            ]
    return f'<?xml version="1.0"?><robot name="dog">{"".join(parts)}</robot>'


def hexapod():
    """It sprawls, lies flat as it is written, and has motors."""
    legs, motors = "", ""
    for row, x in ROWS[3]:
        for hand, y in (("L", 1), ("R", -1)):
            name = f"{row}{hand}"
            legs += (
                f'<body pos="{0.1 * x} {0.05 * y} 0"><joint name="{name}_coxa" axis="0 0 1" range="-45 45"/>'
                f'<geom fromto="0 0 0 0 {0.03 * y} 0"/><body pos="0 {0.03 * y} 0">'
                f'<joint name="{name}_femur" axis="{y} 0 0" range="-80 80"/><geom fromto="0 0 0 0 {0.06 * y} 0"/>'
                f'<body pos="0 {0.06 * y} 0"><joint name="{name}_tibia" axis="{y} 0 0" range="-140 10"/>'
                f'<geom fromto="0 0 0 0 {0.11 * y} 0"/></body></body></body>'
            )
            motors += "".join(
                f'<motor joint="{name}_{part}" ctrlrange="-2 2"/>' for part in ("coxa", "femur", "tibia")
            )
    return (
        '<mujoco><default><geom type="capsule" size="0.008"/></default><worldbody><geom type="plane" size="1 1 1"/>'
        f'<body pos="0 0 1"><freejoint/><geom type="box" size=".12 .05 .015"/>{legs}</body></worldbody>'
        f"<actuator>{motors}</actuator></mujoco>"
    )


def biped(more=""):
    """With flat feet."""
    legs = "".join(
        f'<body pos="0 {0.07 * y} -0.05"><joint name="{hand}_roll" axis="1 0 0" range="-30 30"/>'
        f'<joint name="{hand}_hip" range="-90 60"/><geom fromto="0 0 0 0 0 -0.2"/><body pos="0 0 -0.2">'
        f'<joint name="{hand}_knee" range="0 140"/><geom fromto="0 0 0 0 0 -0.2"/><body pos="0 0 -0.2">'
        f'<joint name="{hand}_ankle" range="-60 60"/><geom type="box" size=".08 .03 .01" pos="0 0 -0.025"/>'
        "</body></body></body>"
        for hand, y in (("left", 1), ("right", -1))
    )
    return (
        '<mujoco><default><geom type="capsule" size="0.02"/><joint axis="0 1 0"/></default>'
        f'<worldbody><body><geom type="box" size=".05 .08 .1" pos="0 0 .05"/>{legs}</body></worldbody>{more}</mujoco>'
    )


HIP = '<body pos="{at} 0"><joint name="{n}_hip" range="-30 100"/><geom fromto="0 0 0 0 0 -.12"/>'
KNEE = '<body pos="0 0 -.12"><joint name="{n}_knee" range="-150 0"/>'
SHIN = '<geom fromto="0 0 0 0 0 -.12"/>'


def each_leg(text):
    places = {"FL": ".15 .08", "FR": ".15 -.08", "RL": "-.15 .08", "RR": "-.15 -.08"}
    return "".join(text.format(n=name, at=at) for name, at in places.items())


def dog(leg=HIP + KNEE + SHIN, more="", trunk=""):
    """An MJCF quadruped. `leg` leaves two bodies open."""
    return (
        '<mujoco><default><joint axis="0 1 0"/><geom type="capsule" size=".012" mass=".1"/></default><worldbody>'
        '<body name="trunk"><freejoint/><geom type="box" size=".15 .06 .03" mass="2"/>'
        f"{trunk}{each_leg(leg + '</body></body>')}</body></worldbody>{more}</mujoco>"
    )
