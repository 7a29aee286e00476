"""The street's primitives. Coordinates are in metres: x right, y up from the ground, z forward."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from wa_rectify.arrays import Array

Vec3: TypeAlias = tuple[float, float, float]
Interval: TypeAlias = tuple[float, float]

Heading: TypeAlias = tuple[float, float, float, float]
"""The cosine and the sine of a yaw, and then of a pitch."""

BALL: Vec3 = (1, 1, 1)
POST: Vec3 = (1, 0, 1)
DISC: Vec3 = (1, 1, 0)


@dataclass(frozen=True, eq=False)
class Material:
    colour: int
    """0xRRGGBB."""
    grain: float = 0.1
    gloss: float = 0.0
    tile_m: Interval = (0, 0)
    """The width and height of its bricks or slabs, if it has any."""
    leaf_m: float = 0.0
    """The size of its leaves, if it is foliage that light gets through."""
    decal: Array | None = None
    """A premultiplied BGRA picture, stretched over each face."""


@dataclass(frozen=True)
class Solid:
    """The intersection of a box and an ellipsoid. This one shape gives blocks, balls and posts."""

    centre: Vec3
    half_size: Vec3
    material: Material
    rounding: Vec3 = (0, 0, 0)
    """Where the box spans ±1, the solid is the part with rounding · (x², y², z²) ≤ 1."""
    shear: Interval = (0, 0)
    """Shear: how far it shifts in x and z for each metre of height."""
    swing: float = 0.0
    """A limb's shear in x at full stride, about the height `joint_m`."""
    joint_m: float = 0.0


@dataclass(frozen=True)
class MovingObject:
    """Moves along x, and wraps around when it is `range_m` from the middle."""

    solids: list[Solid]
    start_m: float
    speed_m_s: float
    range_m: float


def block(x: Interval, y: Interval, z: Interval, material: Material, rounding: Vec3 = (0, 0, 0)) -> Solid:
    centre = (x[0] + x[1]) / 2, (y[0] + y[1]) / 2, (z[0] + z[1]) / 2
    half_size = abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2, abs(z[1] - z[0]) / 2
    return Solid(centre, half_size, material, rounding)


def placed(solids: list[Solid], x: float, z: float, turns: int = 0, y: float = 0.0) -> list[Solid]:
    """Moves an object from the origin to x, z. Its front, -z, faces -x after one quarter turn."""
    for _ in range(turns % 4):
        solids = [_quarter_turn(solid) for solid in solids]
    return [replace(s, centre=(s.centre[0] + x, s.centre[1] + y, s.centre[2] + z)) for s in solids]


def _quarter_turn(solid: Solid) -> Solid:
    x, y, z = solid.centre
    return replace(
        solid,
        centre=(z, y, -x),
        half_size=solid.half_size[::-1],
        rounding=solid.rounding[::-1],
        shear=(solid.shear[1], -solid.shear[0]),
    )
