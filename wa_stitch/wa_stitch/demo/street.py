"""The layout: the rig stands in a square, and looks across a road and up a side street."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle
from math import hypot
from random import Random

from wa_stitch.demo import buildings, props
from wa_stitch.demo.scene import Scene, Traffic, pack
from wa_stitch.demo.solids import POST, Interval, Material, MovingObject, Solid, block, placed

_NEAR_KERB_M, _FAR_KERB_M, _FRONTS_M, _BEHIND_M = 6.0, 12.6, 16.0, -15.0
ROAD_LEVEL_M = -0.1
ISLAND_HALF_LENGTH_M, ISLAND_Z_M = 11.0, 0.7
"""The centres of the island's round ends are at x = ±length, and at this z."""
_KERB = Material(0xCFCCC4, grain=0.2, tile_m=(1.1, 5))
_PAINT = Material(0xE6E4DA, grain=0.2)
_TARMAC = Material(0x6E6D70, grain=0.2)
_RAMP_M = 4.5
_RAISED, _PAINTED = (-0.2, 0.002), (-0.2, ROAD_LEVEL_M + 0.002)
_MIDDLE_M = (_NEAR_KERB_M + _FAR_KERB_M) / 2
_FAR_M = 400.0
_SHOPS = (
    "BAKERY BOOKS CAFE FLOWERS CINEMA GROCER HOTEL MUSIC CYCLES TAILOR OPTICS GELATO CAMERAS TOYS DELI MAPS"
)
_CARS = [0xC62F2A, 0xE8E8E4, 0x2C62A8, 0xE9B52F, 0x2F8A78, 0x8C949C]


@dataclass(frozen=True)
class Street:
    scene: Scene
    traffic: Traffic


@lru_cache(maxsize=4)
def build_street(seed: int, with_circuit: bool = False, grade: float = 0.0) -> Street:
    """`with_circuit` makes the square an island, with a road around it that nothing else drives on.

    With a `grade`, the road past the island climbs a ramp, runs level, and comes down again.
    """
    random = Random(seed)
    side_x = random.uniform(-3, 3)
    solids = _ground(random, side_x, with_circuit) + _houses(random, side_x) + _furniture(random, side_x)
    noise_shift, movers = random.uniform(0, 1000), _movers(random, side_x)
    if with_circuit:
        solids += _roadside(random, side_x)
        movers = [mover for mover in movers if mover.solids[0].centre[2] > _MIDDLE_M]
    solids += _ramps(grade) if grade else []
    return Street(pack(solids, noise_shift), Traffic(movers))


def road_rise_m(x: float, z: float, grade: float) -> float:
    return grade * min(max(2 * _RAMP_M - abs(x), 0), _RAMP_M) * (z > _NEAR_KERB_M)


def _ramps(grade: float) -> list[Solid]:
    """A block that is sheared far enough has a ramp for a side."""
    y, z = (ROAD_LEVEL_M, ROAD_LEVEL_M + grade * _RAMP_M), (_NEAR_KERB_M, _FAR_KERB_M)
    return [
        replace(block((-1.5 * sign * _RAMP_M, 0.5 * sign * _RAMP_M), y, z, _TARMAC), shear=(sign / grade, 0))
        for sign in (-1, 1)
    ]


def _ground(random: Random, side_x: float, with_circuit: bool) -> list[Solid]:
    paving = Material(0xBFB3A0, grain=0.14, tile_m=(random.uniform(0.6, 0.9), random.uniform(0.4, 0.55)))
    everywhere = -_FAR_M, _FAR_M
    solids = [
        block(everywhere, (-1, ROAD_LEVEL_M), everywhere, _TARMAC),
        *(_circuit(paving) if with_circuit else _pavement(everywhere, _NEAR_KERB_M, paving)),
    ]
    for sign in (-1, 1):
        corner = side_x + 3.4 * sign
        solids += [
            block((corner, sign * _FAR_M), (-0.2, 0), (_FAR_KERB_M, _FAR_M), paving),
            block((corner, sign * _FAR_M), _RAISED, (_FAR_KERB_M - 0.25, _FAR_KERB_M), _KERB),
            block((corner, corner - 0.25 * sign), _RAISED, (_FAR_KERB_M - 0.25, _FAR_M), _KERB),
        ]
    crossing = side_x - 7
    for x in range(-80, 80, 4):
        if abs(x + 1 - crossing) > 3:
            solids.append(block((x, x + 2), _PAINTED, (_MIDDLE_M - 0.07, _MIDDLE_M + 0.07), _PAINT))
    for z in range(15, 64, 4):
        solids.append(block((side_x - 0.07, side_x + 0.07), _PAINTED, (z, z + 2), _PAINT))
    for stripe in range(6):
        edge = _NEAR_KERB_M + 0.45 + stripe
        solids.append(block((crossing - 1.6, crossing + 1.6), _PAINTED, (edge, edge + 0.5), _PAINT))
    for x in (-6, 2):
        centre = x + random.uniform(-1, 1), 0.0, random.uniform(2.5, 4.5)
        solids.append(Solid(centre, (0.33, 0.003, 0.33), Material(0x66605A, 0.4, tile_m=(0.11, 0.11)), POST))
    return solids


def _pavement(x: Interval, kerb_z: float, paving: Material) -> list[Solid]:
    """It reaches from its kerb towards -z."""
    return [
        block(x, (-0.2, 0), (-_FAR_M, kerb_z - 0.25), paving),
        block(x, _RAISED, (kerb_z - 0.25, kerb_z), _KERB),
    ]


def _circuit(paving: Material) -> list[Solid]:
    """The island, and the pavements on the outside of the road around it."""
    length, solids = ISLAND_HALF_LENGTH_M, _pavement((-21, 21), -13.2, paving)
    for inset, top, material in ((0.0, -0.002, _KERB), (0.25, 0.0, paving)):
        radius = _NEAR_KERB_M - ISLAND_Z_M - inset
        z = ISLAND_Z_M - radius, ISLAND_Z_M + radius
        solids.append(block((-length, length), (-0.2, top), z, material))
        solids += [block((x - radius, x + radius), (-0.2, top), z, material, POST) for x in (-length, length)]
    for sign in (-1, 1):
        solids += _pavement((21.25 * sign, _FAR_M * sign), _NEAR_KERB_M, paving)
        solids.append(block((21 * sign, 21.25 * sign), _RAISED, (-_FAR_M, _NEAR_KERB_M), _KERB))
    return solids


def _roadside(random: Random, side_x: float) -> list[Solid]:
    """What passes close to the vehicle: parking bays, cones, and people who wait."""
    solids = []
    for bay in range(-5, 6):
        solids.append(block((2.6 * bay - 0.06, 2.6 * bay + 0.06), _PAINTED, (-13.2, -8.4), _PAINT))
    for bay, colour in zip(random.sample(range(-5, 5), 5), _CARS, strict=False):
        solids += placed(props.car(colour), 2.6 * bay + 1.3, -10.9, 1, ROAD_LEVEL_M)
    for x, z in [(-8, 9.45), (-1.5, 9.45), (0.5, 9.45), (20.3, 2), (20.3, -0.5), (-20.3, 2), (-20.3, -0.5)]:
        solids += placed(props.cone(), x, z, y=ROAD_LEVEL_M)
    for x, z, turns in [(side_x - 7.6, 4.7, 3), (3, -4, 1), (-14.6, -1, 2)]:
        solids += placed(props.person(random), x, z, turns)
    return solids


def _houses(random: Random, side_x: float) -> list[Solid]:
    names = cycle(random.sample(_SHOPS.split(), len(_SHOPS.split())))
    walls = cycle(random.sample(buildings.WALLS, len(buildings.WALLS)))
    solids = placed(buildings.clock_tower(random), side_x + random.uniform(-1, 1), 72)
    # Each row's first corner, its direction, its length, and the quarter turns that make it face the street.
    rows = [
        ((side_x - 6, _FRONTS_M), (-1, 0), 90, 0),
        ((side_x + 6, _FRONTS_M), (1, 0), 90, 0),
        ((side_x - 5.9, _FRONTS_M + 0.3), (0, 1), 42, 3),
        ((side_x + 5.9, _FRONTS_M + 0.3), (0, 1), 42, 1),
        ((side_x - 16, 78), (1, 0), 30, 0),
        ((-100, -12), (0, 1), 28, 3),
        ((100, -12), (0, 1), 28, 1),
        ((-34, _BEHIND_M), (1, 0), 68, 2),
        ((-34, _BEHIND_M), (0, 1), 12, 3),
        ((34, _BEHIND_M), (0, 1), 12, 1),
    ]
    for (x0, z0), (dx, dz), length, turns in rows:
        done = 0.0
        while done < length:
            width = random.uniform(6.5, 9)
            x, z = x0 + dx * (done + width / 2), z0 + dz * (done + width / 2)
            house = buildings.house(random, width, 6, next(walls), next(names), hypot(x, z))
            solids += placed(house, x, z, turns)
            done += width
    return solids


def _furniture(random: Random, side_x: float) -> list[Solid]:
    solids = [flag for z in (18, 27) for flag in placed(props.bunting(random, 11.8), side_x, z)]
    for sign in (-1, 1):
        for x in (15, 29, 43, 60):
            solids += placed(props.tree(random, 20 if x < 30 else 8), side_x + sign * x, _FAR_KERB_M + 0.9)
        for x in (11, 22, 36, 52):
            solids += placed(props.tree(random, 26 if x < 30 else 8), sign * (x + random.uniform(0, 2)), 4.6)
        for z in (30, 44, 58):
            solids += placed(props.tree(random, 8), side_x + sign * 4.2, z + random.uniform(-4, 4))
        for x in (5, 22, 36):
            solids += placed(props.lamp(), side_x + sign * x, _FAR_KERB_M + 0.5)
        for x in range(2, 10, 2):
            solids += placed(props.bollard(), sign * (x - 0.6) + side_x / 3, _NEAR_KERB_M - 0.45)
        solids += placed(props.lamp(), sign * random.uniform(6, 8), 5.2)
        solids += placed(props.bench(), sign * random.uniform(5.5, 6.5), 0.8, turns=sign)
        solids += placed(props.planter(random), sign * random.uniform(3.6, 5), 2.3)
        solids += placed(props.billboard(random), sign * random.uniform(10, 13), random.uniform(1, 2.5), sign)
        solids += placed(props.billboard(random), side_x + sign * random.uniform(7, 12), _FAR_KERB_M + 0.7)
        for z, colour in zip((21, 35), random.sample(_CARS, 2), strict=True):
            parked = props.car(colour)
            solids += placed(parked, side_x + 2.2 * sign, z + random.uniform(-2, 4), -sign, ROAD_LEVEL_M)
    return solids


def _movers(random: Random, side_x: float) -> list[MovingObject]:
    movers = []
    colours = iter(_CARS)
    for z, speed, starts in [(7.8, 6.0, (-7, -55, 37)), (10.9, -7.0, (8, 52, -38))]:
        for start in starts:
            car = placed(props.car(next(colours)), 0, z, 0 if speed > 0 else 2, ROAD_LEVEL_M)
            movers.append(MovingObject(car, side_x + start, speed, 70))
    walks = [(3.6, 1.2, -5.2, 12), (4.3, -1.1, 2.8, 10)]
    walks += [
        (random.uniform(14.3, 15), (-1) ** i * random.uniform(1, 1.4), 9 * i - 30, 35) for i in range(8)
    ]
    for z, speed, start_m, range_m in walks:
        person = placed(props.person(random), 0, z, 0 if speed > 0 else 2)
        movers.append(MovingObject(person, start_m, speed, range_m))
    return movers
