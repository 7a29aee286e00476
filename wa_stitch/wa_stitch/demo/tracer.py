"""The ray caster. It is one file because Numba's cache does not notice a change in another.

Vectors are tuples, which stay in registers. Colours are BGR from 0 to 1, with a gamma of 2.
"""

from __future__ import annotations

from math import copysign, floor, inf, log, sqrt
from typing import Any

from numba import njit

from wa_rectify.arrays import Array
from wa_stitch.demo.scene import Scene
from wa_stitch.demo.solids import Triple

TILE_PX = 16
_TO_SUN = (-0.64, 0.6, -0.48)
_SUNLIGHT = (0.8, 1.08, 1.35)
_SKYLIGHT = (0.38, 0.27, 0.2)
_BOUNCED_LIGHT = (0.22, 0.27, 0.32)
_HORIZON = (0.95, 0.88, 0.8)
_ZENITH = (0.8, 0.47, 0.2)
_HAZE_M = 340.0
_SUBPIXELS = ((-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125))

# Nothing here allocates, and counting references to the scene's arrays would cost more than the tracing.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nnan", "nsz"},
    "_nrt": False,
}
_kernel = njit(cache=True, nogil=True, **_OPTIONS)
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}
_stage = njit(**_INNER)
_step = njit(forceinline=True, **_INNER)


@_kernel
def measure(scene: Scene, origin: Triple, rays: Array, distances: Array) -> None:
    """Shortens each distance to that of the first solid along its ray."""
    for i in range(len(rays)):
        distances[i] = _cast(scene, 0, len(scene.links), origin, _triple(rays[i]), distances[i])[0]


@_kernel
def draw_still(
    scene: Scene, origin: Triple, rays: Array, chosen: Array, smooth: bool, colours: Array, distances: Array
) -> None:
    """Draws the chosen pixels twice: as they are, and as they would be under a passing shadow."""
    for i in range(len(chosen)):
        y, x = divmod(chosen[i], rays.shape[1])
        across, down = _spacing(rays, y, x)
        pixel = sqrt(max(_dot(across, across), _dot(down, down))) * (0.7 if smooth else 1.0)
        count = len(_SUBPIXELS) if smooth else 1
        lit = shaded = (0.0, 0.0, 0.0)
        for sample in range(count):
            ray = _triple(rays[y, x])
            if smooth:
                ray = _unit(_along(_along(ray, across, _SUBPIXELS[sample][0]), down, _SUBPIXELS[sample][1]))
            distance, solid = _cast(scene, 0, len(scene.links), origin, ray, inf)
            if solid < 0:
                in_sun = in_shade = _sky(ray, scene.noise_shift)
            else:
                in_sun, in_shade = _shade(scene, solid, scene, origin, ray, distance, pixel)
            lit, shaded = _along(lit, in_sun, 1 / count), _along(shaded, in_shade, 1 / count)
            if not smooth:
                distances[y, x] = distance
        _store(colours[0, y, x], lit)
        _store(colours[1, y, x], shaded)


@_kernel
def draw_shadows(
    movers: Scene, roots: Array, origin: Triple, rays: Array, distances: Array, colours: Array, picture: Array
) -> None:
    """Darkens the ground under the movers."""
    for root in roots:
        low, high = _triple(movers.boxes[root]), _triple(movers.boxes[root, 3:])
        tip = _along(high, _TO_SUN, -high[1] / _TO_SUN[1])
        for tile in range(_tile_count(rays)):
            rows, columns = _tile_seeing((low[0], -0.1, low[2]), tip, origin, rays, tile)
            for y in rows:
                for x in columns:
                    if colours[0, y, x, 2] == colours[1, y, x, 2]:
                        continue
                    point = _along(origin, _triple(rays[y, x]), distances[y, x])
                    if (
                        point[1] < 0.01
                        and _cast(movers, root, movers.links[root, 1], point, _TO_SUN, inf)[1] >= 0
                    ):
                        for channel in range(3):
                            picture[y, x, channel] = colours[1, y, x, channel]


@_kernel
def draw_movers(
    movers: Scene, roots: Array, scene: Scene, origin: Triple, rays: Array, distances: Array, picture: Array
) -> None:
    """Draws the movers wherever they are nearer than `distances`, which it shortens."""
    for root in roots:
        low, high = _triple(movers.boxes[root]), _triple(movers.boxes[root, 3:])
        for tile in range(_tile_count(rays)):
            rows, columns = _tile_seeing(low, high, origin, rays, tile)
            for y in rows:
                for x in columns:
                    ray = _triple(rays[y, x])
                    distance, solid = _cast(movers, root, movers.links[root, 1], origin, ray, distances[y, x])
                    if solid >= 0:
                        distances[y, x] = distance
                        _store(picture[y, x], _shade(movers, solid, scene, origin, ray, distance, 0.002)[0])


@_step
def _tile_count(rays: Array) -> int:
    return -(-rays.shape[0] // TILE_PX) * -(-rays.shape[1] // TILE_PX)


@_step
def _tile_seeing(low: Triple, high: Triple, origin: Triple, rays: Array, tile: int) -> tuple[range, range]:
    """The tile's rows and columns, or none if it cannot see the box."""
    height, width = rays.shape[:2]
    row, column = divmod(tile, -(-width // TILE_PX))
    top, left = row * TILE_PX, column * TILE_PX
    bottom, right = min(top + TILE_PX, height), min(left + TILE_PX, width)
    ray = _triple(rays[(top + bottom) // 2, (left + right) // 2])
    corner, far = _along(ray, _triple(rays[top, left]), -1.0), _along(_mix(low, high, 0.5), origin, -1.0)
    margin = 1.3 * sqrt(_dot(corner, corner) * _dot(far, far))
    ones = (1.0, 1.0, 1.0)
    near, beyond = _slabs(_along(low, ones, -margin), _along(high, ones, margin), origin, _inverse(ray))
    return range(top, bottom if max(near, 0.0) <= beyond else top), range(left, right)


@_step
def _spacing(rays: Array, y: int, x: int) -> tuple[Triple, Triple]:
    """How the ray changes over one pixel across, and one down."""
    y, x = max(y, 1), max(x, 1)
    ray = _triple(rays[y, x])
    return _along(ray, _triple(rays[y, x - 1]), -1.0), _along(ray, _triple(rays[y - 1, x]), -1.0)


@_stage
def _cast(scene: Scene, node: int, end: int, origin: Triple, ray: Triple, limit: float) -> tuple[float, int]:
    """The distance and number of the first solid within `limit`, or -1 for none."""
    inverse, found = _inverse(ray), -1
    while node < end:
        near, far = _slabs(_triple(scene.boxes[node]), _triple(scene.boxes[node, 3:]), origin, inverse)
        if max(near, 0.0) > min(far, limit):
            node = scene.links[node, 1]
            continue
        solid = scene.links[node, 0]
        if solid >= 0:
            distance = _hit(scene.solids[solid], origin, ray)
            if 0 < distance < limit:
                limit, found = distance, solid
        node += 1
    return limit, found


@_step
def _hit(solid: Any, origin: Triple, ray: Triple) -> float:
    start, step = _local(solid, _along(origin, _triple(solid.centre), -1.0)), _local(solid, ray)
    near, far = _slabs((-1.0, -1.0, -1.0), (1.0, 1.0, 1.0), start, _inverse(step))
    rounding = _triple(solid.rounding)
    a = _dot(_times(rounding, step), step)
    if a > 0:
        b, c = _dot(_times(rounding, step), start), _dot(_times(rounding, start), start) - 1
        if b * b < a * c:
            return inf
        root = sqrt(b * b - a * c)
        near, far = max(near, (-b - root) / a), min(far, (root - b) / a)
    if near > far:
        return inf
    if solid.leaf_m > 0 and (near < 0 or _leaf(solid, _along(origin, ray, near)) < 0):
        return far if far > 0.05 and _leaf(solid, _along(origin, ray, far)) >= 0 else inf
    return near


@_step
def _leaf(solid: Any, point: Triple) -> float:
    """A number from 0 to 1 that is the same all over one leaf, or -1 between leaves."""
    x, y, z = _scaled(point, 1 / solid.leaf_m)
    x, y, z = 0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x + 0.3 * z, z + 0.4 * x
    offset = x - floor(x) - 0.5, y - floor(y) - 0.5, z - floor(z) - 0.5
    chance = _random(floor(x) + 57 * floor(z), floor(y))
    return chance / 0.7 if chance < 0.7 and _dot(offset, offset) < 0.3 else -1.0


@_stage
def _shade(
    owner: Scene, number: int, scene: Scene, origin: Triple, ray: Triple, distance: float, pixel: float
) -> tuple[Triple, Triple]:
    """The colour of a hit on one of `owner`'s solids, and its colour if the sun were hidden."""
    solid, point = owner.solids[number], _along(origin, ray, distance)
    local = _local(solid, _along(point, _triple(solid.centre), -1.0))
    normal = _normal(solid, local)
    facing = abs(_dot(normal, ray))
    paint = _paint(owner, solid, point, local, normal, distance * pixel / sqrt(max(facing, 0.02)))
    ambient = _mix(_BOUNCED_LIGHT, _SKYLIGHT, 0.55 + 0.45 * normal[1])
    if abs(normal[1]) < 0.5:
        ambient = _scaled(ambient, min(0.75 + 0.12 * point[1], 1.1))
    sun = _dot(normal, _TO_SUN)
    if solid.leaf_m > 0:
        sun = max(0.35 + 0.6 * sun, 0.0)
    start = _along(point, _TO_SUN, 0.005 + 2 * solid.leaf_m)
    if sun < 0 or _cast(scene, 0, len(scene.links), start, _TO_SUN, inf)[1] >= 0:
        sun = 0.0
    lit, shaded = _times(paint, _root(_along(ambient, _SUNLIGHT, sun))), _times(paint, _root(ambient))
    if solid.gloss > 0:
        mirrored = _along(ray, normal, 2 * facing)
        surroundings = _mix((0.2, 0.2, 0.22), _clear_sky(mirrored), _ramp(mirrored[1], 0.0, 0.35))
        lit = _mix(lit, surroundings, solid.gloss * (0.25 + 0.75 * (1 - facing) ** 3))
        lit = _along(
            lit, _SUNLIGHT, solid.gloss * min(2 * sun, 0.8) * max(_dot(mirrored, _TO_SUN), 0.0) ** 48
        )
        shaded = lit
    haze = distance / (distance + _HAZE_M)
    return _mix(lit, _HORIZON, haze), _mix(shaded, _HORIZON, haze)


@_step
def _normal(solid: Any, local: Triple) -> Triple:
    outward = _times(local, _triple(solid.rounding))
    if _dot(outward, local) < 1 - 1e-6:
        x, y, z = local
        face = max(abs(x), abs(y), abs(z))
        outward = x * (abs(x) == face), y * (abs(y) == face), z * (abs(z) == face)
    x, y, z = _times(outward, _inverse(_triple(solid.half_size)))
    return _unit((x, y - solid.lean[0] * x - solid.lean[1] * z, z))


@_step
def _paint(scene: Scene, solid: Any, point: Triple, local: Triple, normal: Triple, blur_m: float) -> Triple:
    """The surface's own colour, without the detail that is finer than `blur_m`."""
    colour = _triple(solid.colour)
    if solid.leaf_m > 0:
        leaf = _leaf(solid, point)
        return _times(colour, (0.8 + 0.2 * leaf, 0.75 + 0.5 * leaf, 0.6 + 0.8 * leaf))
    sideways = abs(normal[0]) > abs(normal[2])
    u, v = (point[0], point[2]) if abs(normal[1]) > 0.95 else (point[2] if sideways else point[0], point[1])
    u += scene.noise_shift
    if solid.tile_m[0] > 0:
        colour = _times(colour, _tiles(u, v, solid.tile_m[0], solid.tile_m[1], blur_m))
    if solid.decal >= 0:
        across = 0.5 + (local[2] if sideways else -local[0]) * copysign(0.5, normal[0 if sideways else 2])
        levels = scene.decals[solid.decal]
        level = min(
            log(max(blur_m * levels[0, 2] / (2 * solid.half_size[1]), 1.0)) / log(2), len(levels) - 1.001
        )
        down, share = 0.5 - local[1] / 2, level - int(level)
        fine, fine_cover = _texel(scene.texels, levels[int(level)], across, down)
        coarse, coarse_cover = _texel(scene.texels, levels[int(level) + 1], across, down)
        colour = _along(
            _mix(fine, coarse, share), colour, 1 - fine_cover - share * (coarse_cover - fine_cover)
        )
    if solid.grain > 0:
        colour = _scaled(colour, 1 + solid.grain * _mottle(u * 0.45, v * 0.45, blur_m * 0.45, 3.3, 0.85))
    return colour


@_step
def _tiles(u: float, v: float, width: float, height: float, blur_m: float) -> Triple:
    """The tint of bricks or slabs, each its own, with dark joints."""
    row = floor(v / height)
    across, up = u / width + _random(row, 1), v / height - row
    column = floor(across)
    to_joint = min((0.5 - abs(across - column - 0.5)) * width, (0.5 - abs(up - 0.5)) * height)
    joint = (1 - _ramp(to_joint, 0.008 - blur_m / 2, 0.008 + blur_m / 2)) * min(0.025 / blur_m, 1.0)
    contrast = 1 - _ramp(blur_m, height / 2, 2 * height)
    tone = 1 + contrast * (0.2 * (_random(column, row) - 0.5) - 0.35 * joint)
    warmth = 0.06 * contrast * (_random(row, column) - 0.5)
    return tone - warmth, tone, tone + warmth


@_stage
def _texel(texels: Array, level: Array, across: float, down: float) -> tuple[Triple, float]:
    first, width, height = level[0], level[1], level[2]
    x, y = (
        min(max(across * width - 0.5, 0.0), width - 1.001),
        min(max(down * height - 0.5, 0.0), height - 1.001),
    )
    colour, cover = (0.0, 0.0, 0.0), 0.0
    for corner in range(4):
        column, row = int(x) + corner % 2, int(y) + corner // 2
        weight = (1 - abs(x - column)) * (1 - abs(y - row)) / 255
        texel = texels[first + row * width + column]
        colour, cover = _along(colour, _triple(texel), weight), cover + weight * texel[3]
    return colour, cover


@_step
def _clear_sky(ray: Triple) -> Triple:
    return _mix(_HORIZON, _ZENITH, min(1.25 * max(ray[1], 0.0) / (0.3 + abs(ray[1])), 1.0))


@_stage
def _sky(ray: Triple, noise_shift: float) -> Triple:
    reach = 2.4 / (abs(ray[1]) + 0.22)
    u, v = ray[0] * reach + noise_shift, ray[2] * reach + 4.1
    density = _mottle(u, v, 0.008, 2.1, 0.52)
    shadow = _ramp(density - _mottle(u - 0.12, v - 0.16, 0.06, 2.1, 0.52) - 0.4 * density, -0.4, 0.1)
    cloud = _mix((0.94, 0.85, 0.8), (1.1, 1.13, 1.15), shadow)
    return _mix(_clear_sky(ray), cloud, _ramp(density, 0.06, 0.36) * _ramp(ray[1], 0.0, 0.2))


@_stage
def _mottle(u: float, v: float, blur: float, finer: float, fainter: float) -> float:
    """Noise about zero that never repeats. Each layer is `finer` and `fainter` than the last."""
    total, strength = 0.0, 1.0
    for _ in range(6):
        if blur > 0.7:
            break
        x, y = floor(u), floor(v)
        across, down = _ramp(u - x, 0.0, 1.0), _ramp(v - y, 0.0, 1.0)
        upper = _random(x, y) * (1 - across) + _random(x + 1, y) * across
        lower = _random(x, y + 1) * (1 - across) + _random(x + 1, y + 1) * across
        total += strength * min(1.4 - 2 * blur, 1.0) * (upper + (lower - upper) * down - 0.5)
        u, v = finer * (0.8 * u + 0.6 * v), finer * (0.8 * v - 0.6 * u)
        blur, strength = blur * finer, strength * fainter
    return total


@_step
def _random(i: int, j: int) -> float:
    bits = (i * 374761393 + j * 668265263) & 0xFFFFFFFF
    bits = ((bits ^ bits >> 13) * 1274126177) & 0xFFFFFFFF
    return ((bits ^ bits >> 16) & 0xFFFF) / 0x10000


@_step
def _store(pixel: Array, colour: Triple) -> None:
    for channel in range(3):
        # Highlights roll off instead of clipping, so that a camera's gain can be undone.
        glare = max(colour[channel] - 0.8, 0.0)
        pixel[channel] = int(255 * (colour[channel] - glare + glare / (1 + 25 * glare * glare) ** 0.5) + 0.5)


@_step
def _slabs(low: Triple, high: Triple, origin: Triple, inverse: Triple) -> tuple[float, float]:
    """The distances at which a ray enters and leaves a box. It misses if the first is the larger."""
    a, b = _times(_along(low, origin, -1.0), inverse), _times(_along(high, origin, -1.0), inverse)
    near = max(min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]))
    return near, min(max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2]))


@_step
def _local(solid: Any, vector: Triple) -> Triple:
    x, y, z = vector
    half_size = solid.half_size
    return (x - solid.lean[0] * y) / half_size[0], y / half_size[1], (z - solid.lean[1] * y) / half_size[2]


@_step
def _ramp(value: float, low: float, high: float) -> float:
    share = min(max((value - low) / (high - low), 0.0), 1.0)
    return share * share * (3 - 2 * share)


@_step
def _triple(values: Array) -> Triple:
    return 1.0 * values[0], 1.0 * values[1], 1.0 * values[2]


@_step
def _along(start: Triple, step: Triple, amount: float) -> Triple:
    return start[0] + step[0] * amount, start[1] + step[1] * amount, start[2] + step[2] * amount


@_step
def _mix(a: Triple, b: Triple, share: float) -> Triple:
    return _along(a, _along(b, a, -1.0), share)


@_step
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@_step
def _scaled(a: Triple, factor: float) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@_step
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_step
def _unit(a: Triple) -> Triple:
    return _scaled(a, 1 / sqrt(_dot(a, a)))


@_step
def _root(a: Triple) -> Triple:
    return sqrt(a[0]), sqrt(a[1]), sqrt(a[2])


@_step
def _inverse(a: Triple) -> Triple:
    return 1 / (a[0] + 1e-30), 1 / (a[1] + 1e-30), 1 / (a[2] + 1e-30)
