"""The ray caster. It is one file because Numba's cache does not notice a change in another.

Vectors are tuples, which stay in registers. Colours are BGR from 0 to 1, with a gamma of 2.
"""

from math import copysign, floor, inf, log, sqrt
from typing import Any

from numba import njit

from wa_rectify.arrays import Array
from wa_stitch.demo.scene import Scene
from wa_stitch.demo.solids import Heading, Vec3

TILE_PX = 16
BEAM_PX = 8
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
_function = njit(**_INNER)
_inline = njit(forceinline=True, **_INNER)


@_kernel
def trace_distances(scene: Scene, origin: Vec3, rays: Array, distances: Array) -> None:
    """Shortens each distance to that of the first solid along its ray."""
    for i in range(len(rays)):
        distances[i] = _trace(scene, 0, len(scene.links), origin, _vec3(rays[i]), distances[i])[0]


@_kernel
def draw_static(
    scene: Scene,
    origin: Vec3,
    rays: Array,
    chosen: Array,
    supersample: bool,
    colours: Array,
    distances: Array,
) -> None:
    """Draws the chosen pixels twice: as they are, and as they would be in a moving object's shadow."""
    for i in range(len(chosen)):
        y, x = divmod(chosen[i], rays.shape[1])
        across, down = _ray_differentials(rays, y, x)
        pixel = sqrt(max(_dot(across, across), _dot(down, down))) * (0.7 if supersample else 1.0)
        count = len(_SUBPIXELS) if supersample else 1
        lit = shaded = (0.0, 0.0, 0.0)
        for sample in range(count):
            ray = _vec3(rays[y, x])
            if supersample:
                ray = _unit(_along(_along(ray, across, _SUBPIXELS[sample][0]), down, _SUBPIXELS[sample][1]))
            distance, solid = _trace(scene, 0, len(scene.links), origin, ray, inf)
            if solid < 0:
                in_sun = in_shade = _sky(ray, scene.noise_shift)
            else:
                in_sun, in_shade = _shade(scene, solid, scene, origin, ray, distance, pixel)
            lit, shaded = _along(lit, in_sun, 1 / count), _along(shaded, in_shade, 1 / count)
            if not supersample:
                distances[y, x] = distance
        _store(colours[0, y, x], lit)
        _store(colours[1, y, x], shaded)


@_kernel
def draw_shadows(
    movers: Scene, roots: Array, origin: Vec3, rays: Array, distances: Array, colours: Array, picture: Array
) -> None:
    """Darkens the ground under the movers."""
    for root in roots:
        low, high = _vec3(movers.boxes[root]), _vec3(movers.boxes[root, 3:])
        tip, end = _along(high, _TO_SUN, -high[1] / _TO_SUN[1]), movers.links[root, 1]
        for tile in range(_tile_count(rays)):
            rows, columns = _cull_tile((low[0], -0.1, low[2]), tip, origin, rays, tile)
            for y in rows:
                for x in columns:
                    if colours[0, y, x, 2] == colours[1, y, x, 2]:
                        continue
                    point = _along(origin, _vec3(rays[y, x]), distances[y, x])
                    if point[1] < 0.01 and _trace(movers, root, end, point, _TO_SUN, inf)[1] >= 0:
                        for channel in range(3):
                            picture[y, x, channel] = colours[1, y, x, channel]


@_kernel
def draw_movers(
    movers: Scene, roots: Array, scene: Scene, origin: Vec3, rays: Array, distances: Array, picture: Array
) -> None:
    """Draws the movers wherever they are nearer than `distances`, which it shortens."""
    for root in roots:
        low, high = _vec3(movers.boxes[root]), _vec3(movers.boxes[root, 3:])
        for tile in range(_tile_count(rays)):
            rows, columns = _cull_tile(low, high, origin, rays, tile)
            for y in rows:
                for x in columns:
                    ray, end = _vec3(rays[y, x]), movers.links[root, 1]
                    distance, solid = _trace(movers, root, end, origin, ray, distances[y, x])
                    if solid >= 0:
                        distances[y, x] = distance
                        _store(picture[y, x], _shade(movers, solid, scene, origin, ray, distance, 0.002)[0])


@_kernel
def draw_beams(
    scene: Scene,
    body: Scene,
    pose: tuple[Vec3, Heading],
    origin: Vec3,
    rays: Array,
    beams: Array,
    work: Scene,
    picture: Array,
) -> None:
    """Draws a moving camera's picture in small tiles, each of which searches the BVH once for all its rays.

    `origin`, `rays` and `body` are in the vehicle's frame. A beam is a tile's top, left and angular radius.
    `rays` has each pixel's direction, its angular size or 0 to skip it, and room for a distance and a solid.
    """
    place, heading = pose
    eye = _along(place, _turned(origin, heading), 1.0)
    sun = _turned(_turned(_TO_SUN, (heading[0], -heading[1], 1.0, 0.0)), (1.0, 0.0, heading[2], -heading[3]))
    for beam in beams:
        top, left = int(beam[0]), int(beam[1])
        tile = rays[top : top + BEAM_PX, left : left + BEAM_PX]
        near = _within_cone(scene, eye, _turned(_vec3(beam[3:]), heading), 0.0, beam[2], work)
        low, high = (1e9, 1e9, 1e9), (-1e9, -1e9, -1e9)
        for y in range(tile.shape[0]):
            for x in range(tile.shape[1]):
                if tile[y, x, 3] > 0:
                    ray = _turned(_vec3(tile[y, x]), heading)
                    distance, solid = _trace(near, 0, len(near.links), eye, ray, inf)
                    tile[y, x, 4], tile[y, x, 5] = distance, solid
                    if solid >= 0:
                        a, b, c = _along(eye, ray, distance)
                        low = min(low[0], a), min(low[1], b), min(low[2], c)
                        high = max(high[0], a), max(high[1], b), max(high[2], c)
        size = _along(high, low, -1.0)
        if size[0] >= 0:
            near = _within_cone(scene, _lerp(low, high, 0.5), _TO_SUN, sqrt(_dot(size, size)) / 2, 0.0, work)
        for y in range(tile.shape[0]):
            for x in range(tile.shape[1]):
                pixel, distance, solid = tile[y, x, 3], tile[y, x, 4], int(tile[y, x, 5])
                if pixel == 0:
                    continue
                ray = _turned(_vec3(tile[y, x]), heading)
                if solid < 0:
                    colour = _sky(ray, scene.noise_shift)
                else:
                    colour, shaded = _shade(scene, solid, near, eye, ray, distance, pixel)
                    point = _along(origin, _vec3(tile[y, x]), distance)
                    if _trace(body, 0, len(body.links), point, sun, inf)[1] >= 0:
                        colour = shaded
                _store(picture[top + y, left + x], colour)


@_function
def _within_cone(scene: Scene, apex: Vec3, axis: Vec3, radius: float, spread: float, work: Scene) -> Scene:
    """The solids that a cone may touch, as a flat list in `work`. If they do not fit, the whole scene."""
    inverse, node, count = _inverse(axis), 0, 0
    while node < len(scene.links):
        low, high = _vec3(scene.boxes[node]), _vec3(scene.boxes[node, 3:])
        depth = 0.0
        for i in range(3):
            depth += max((low[i] - apex[i]) * axis[i], (high[i] - apex[i]) * axis[i])
        margin, ones = radius + spread * max(depth, 0.0), (1.0, 1.0, 1.0)
        near, far = _slabs(_along(low, ones, -margin), _along(high, ones, margin), apex, inverse)
        if max(near, 0.0) > far:
            node = scene.links[node, 1]
            continue
        if scene.links[node, 0] >= 0:
            if count == len(work.links):
                return scene
            for i in range(6):
                work.boxes[count, i] = scene.boxes[node, i]
            work.links[count, 0], work.links[count, 1] = scene.links[node, 0], count + 1
            count += 1
        node += 1
    return Scene(scene.solids, work.boxes, work.links[:count], scene.texels, scene.decals, scene.noise_shift)


@_inline
def _turned(a: Vec3, heading: Heading) -> Vec3:
    y, z = a[1] * heading[2] + a[2] * heading[3], a[2] * heading[2] - a[1] * heading[3]
    return a[0] * heading[0] + z * heading[1], y, z * heading[0] - a[0] * heading[1]


@_inline
def _tile_count(rays: Array) -> int:
    return -(-rays.shape[0] // TILE_PX) * -(-rays.shape[1] // TILE_PX)


@_inline
def _cull_tile(low: Vec3, high: Vec3, origin: Vec3, rays: Array, tile: int) -> tuple[range, range]:
    """The tile's rows and columns, or none if it cannot see the box."""
    height, width = rays.shape[:2]
    row, column = divmod(tile, -(-width // TILE_PX))
    top, left = row * TILE_PX, column * TILE_PX
    bottom, right = min(top + TILE_PX, height), min(left + TILE_PX, width)
    ray = _vec3(rays[(top + bottom) // 2, (left + right) // 2])
    corner, far = _along(ray, _vec3(rays[top, left]), -1.0), _along(_lerp(low, high, 0.5), origin, -1.0)
    margin = 1.3 * sqrt(_dot(corner, corner) * _dot(far, far))
    ones = (1.0, 1.0, 1.0)
    near, beyond = _slabs(_along(low, ones, -margin), _along(high, ones, margin), origin, _inverse(ray))
    return range(top, bottom if max(near, 0.0) <= beyond else top), range(left, right)


@_inline
def _ray_differentials(rays: Array, y: int, x: int) -> tuple[Vec3, Vec3]:
    """The ray differentials: how the ray changes over one pixel across, and one down."""
    y, x = max(y, 1), max(x, 1)
    ray = _vec3(rays[y, x])
    return _along(ray, _vec3(rays[y, x - 1]), -1.0), _along(ray, _vec3(rays[y - 1, x]), -1.0)


@_inline
def _trace(scene: Scene, node: int, end: int, origin: Vec3, ray: Vec3, limit: float) -> tuple[float, int]:
    """Traverses the BVH. Returns the distance and index of the first solid within `limit`, or index -1."""
    inverse, found = _inverse(ray), -1
    while node < end:
        near, far = _slabs(_vec3(scene.boxes[node]), _vec3(scene.boxes[node, 3:]), origin, inverse)
        if max(near, 0.0) > min(far, limit):
            node = scene.links[node, 1]
            continue
        solid = scene.links[node, 0]
        if solid >= 0:
            distance = _intersect(scene.solids[solid], origin, ray)
            if 0 < distance < limit:
                limit, found = distance, solid
        node += 1
    return limit, found


@_inline
def _intersect(solid: Any, origin: Vec3, ray: Vec3) -> float:
    start, step = _to_local(solid, _along(origin, _vec3(solid.centre), -1.0)), _to_local(solid, ray)
    near, far = _slabs((-1.0, -1.0, -1.0), (1.0, 1.0, 1.0), start, _inverse(step))
    rounding = _vec3(solid.rounding)
    a = _dot(_multiply(rounding, step), step)
    if a > 0:
        b, c = _dot(_multiply(rounding, step), start), _dot(_multiply(rounding, start), start) - 1
        if b * b < a * c:
            return inf
        root = sqrt(b * b - a * c)
        near, far = max(near, (-b - root) / a), min(far, (root - b) / a)
    if near > far:
        return inf
    if solid.leaf_m > 0 and (near < 0 or _leaf(solid, _along(origin, ray, near)) < 0):
        return far if far > 0.05 and _leaf(solid, _along(origin, ray, far)) >= 0 else inf
    return near


@_inline
def _leaf(solid: Any, point: Vec3) -> float:
    """A number from 0 to 1 that is the same all over one leaf, or -1 between leaves."""
    x, y, z = _scaled(point, 1 / solid.leaf_m)
    x, y, z = 0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x + 0.3 * z, z + 0.4 * x
    offset = x - floor(x) - 0.5, y - floor(y) - 0.5, z - floor(z) - 0.5
    chance = _hash(floor(x) + 57 * floor(z), floor(y))
    return chance / 0.7 if chance < 0.7 and _dot(offset, offset) < 0.3 else -1.0


@_inline
def _shade(
    owner: Scene, number: int, scene: Scene, origin: Vec3, ray: Vec3, distance: float, pixel: float
) -> tuple[Vec3, Vec3]:
    """The colour of a hit on one of `owner`'s solids, and its colour if the sun were hidden."""
    solid, point = owner.solids[number], _along(origin, ray, distance)
    local = _to_local(solid, _along(point, _vec3(solid.centre), -1.0))
    normal = _normal(solid, local)
    facing = abs(_dot(normal, ray))
    albedo = _albedo(owner, solid, point, local, normal, distance * pixel / sqrt(max(facing, 0.02)))
    ambient = _lerp(_BOUNCED_LIGHT, _SKYLIGHT, 0.55 + 0.45 * normal[1])
    if abs(normal[1]) < 0.5:
        ambient = _scaled(ambient, min(0.75 + 0.12 * point[1], 1.1))
    sun = _dot(normal, _TO_SUN)
    if solid.leaf_m > 0:
        sun = max(0.35 + 0.6 * sun, 0.0)
    start = _along(point, _TO_SUN, 0.005 + 2 * solid.leaf_m)
    if sun < 0 or _trace(scene, 0, len(scene.links), start, _TO_SUN, inf)[1] >= 0:
        sun = 0.0
    lit, shaded = _multiply(albedo, _sqrt(_along(ambient, _SUNLIGHT, sun))), _multiply(albedo, _sqrt(ambient))
    if solid.gloss > 0:
        reflected = _along(ray, normal, 2 * facing)
        surroundings = _lerp((0.2, 0.2, 0.22), _clear_sky(reflected), _smoothstep(reflected[1], 0.0, 0.35))
        lit = _lerp(lit, surroundings, solid.gloss * (0.25 + 0.75 * (1 - facing) ** 3))
        specular = solid.gloss * min(2 * sun, 0.8) * max(_dot(reflected, _TO_SUN), 0.0) ** 48
        lit = _along(lit, _SUNLIGHT, specular)
        shaded = lit
    haze = distance / (distance + _HAZE_M)
    return _lerp(lit, _HORIZON, haze), _lerp(shaded, _HORIZON, haze)


@_inline
def _normal(solid: Any, local: Vec3) -> Vec3:
    outward = _multiply(local, _vec3(solid.rounding))
    if _dot(outward, local) < 1 - 1e-6:
        x, y, z = local
        face = max(abs(x), abs(y), abs(z))
        outward = x * (abs(x) == face), y * (abs(y) == face), z * (abs(z) == face)
    x, y, z = _multiply(outward, _inverse(_vec3(solid.half_size)))
    return _unit((x, y - solid.shear[0] * x - solid.shear[1] * z, z))


@_inline
def _albedo(scene: Scene, solid: Any, point: Vec3, local: Vec3, normal: Vec3, blur_m: float) -> Vec3:
    """The surface's colour before lighting, without detail finer than `blur_m`."""
    colour = _vec3(solid.colour)
    if solid.leaf_m > 0:
        leaf = _leaf(solid, point)
        return _multiply(colour, (0.8 + 0.2 * leaf, 0.75 + 0.5 * leaf, 0.6 + 0.8 * leaf))
    sideways = abs(normal[0]) > abs(normal[2])
    u, v = (point[0], point[2]) if abs(normal[1]) > 0.95 else (point[2] if sideways else point[0], point[1])
    u += scene.noise_shift
    if solid.tile_m[0] > 0:
        colour = _multiply(colour, _tiles(u, v, solid.tile_m[0], solid.tile_m[1], blur_m))
    if solid.decal >= 0:
        across = 0.5 + (local[2] if sideways else -local[0]) * copysign(0.5, normal[0 if sideways else 2])
        levels = scene.decals[solid.decal]
        footprint = max(blur_m * levels[0, 2] / (2 * solid.half_size[1]), 1.0)
        level = min(log(footprint) / log(2), len(levels) - 1.001)
        down, t = 0.5 - local[1] / 2, level - int(level)
        fine, fine_alpha = _texel(scene.texels, levels[int(level)], across, down)
        coarse, coarse_alpha = _texel(scene.texels, levels[int(level) + 1], across, down)
        transparency = 1 - fine_alpha - t * (coarse_alpha - fine_alpha)
        colour = _along(_lerp(fine, coarse, t), colour, transparency)
    if solid.grain > 0:
        noise = _fractal_noise(u * 0.45, v * 0.45, blur_m * 0.45, 3.3, 0.85)
        colour = _scaled(colour, 1 + solid.grain * noise)
    return colour


@_inline
def _tiles(u: float, v: float, width: float, height: float, blur_m: float) -> Vec3:
    """The tint of bricks or slabs, each its own, with dark joints."""
    row = floor(v / height)
    across, up = u / width + _hash(row, 1), v / height - row
    column = floor(across)
    to_joint = min((0.5 - abs(across - column - 0.5)) * width, (0.5 - abs(up - 0.5)) * height)
    joint = (1 - _smoothstep(to_joint, 0.008 - blur_m / 2, 0.008 + blur_m / 2)) * min(0.025 / blur_m, 1.0)
    contrast = 1 - _smoothstep(blur_m, height / 2, 2 * height)
    tone = 1 + contrast * (0.2 * (_hash(column, row) - 0.5) - 0.35 * joint)
    warmth = 0.06 * contrast * (_hash(row, column) - 0.5)
    return tone - warmth, tone, tone + warmth


@_function
def _texel(texels: Array, level: Array, across: float, down: float) -> tuple[Vec3, float]:
    first, width, height = level[0], level[1], level[2]
    x = min(max(across * width - 0.5, 0.0), width - 1.001)
    y = min(max(down * height - 0.5, 0.0), height - 1.001)
    colour, alpha = (0.0, 0.0, 0.0), 0.0
    for corner in range(4):
        column, row = int(x) + corner % 2, int(y) + corner // 2
        weight = (1 - abs(x - column)) * (1 - abs(y - row)) / 255
        texel = texels[first + row * width + column]
        colour, alpha = _along(colour, _vec3(texel), weight), alpha + weight * texel[3]
    return colour, alpha


@_inline
def _clear_sky(ray: Vec3) -> Vec3:
    return _lerp(_HORIZON, _ZENITH, min(1.25 * max(ray[1], 0.0) / (0.3 + abs(ray[1])), 1.0))


@_function
def _sky(ray: Vec3, noise_shift: float) -> Vec3:
    reach = 2.4 / (abs(ray[1]) + 0.22)
    u, v = ray[0] * reach + noise_shift, ray[2] * reach + 4.1
    density = _fractal_noise(u, v, 0.008, 2.1, 0.52)
    towards_sun = _fractal_noise(u - 0.12, v - 0.16, 0.06, 2.1, 0.52)
    shadow = _smoothstep(density - towards_sun - 0.4 * density, -0.4, 0.1)
    cloud = _lerp((0.94, 0.85, 0.8), (1.1, 1.13, 1.15), shadow)
    return _lerp(_clear_sky(ray), cloud, _smoothstep(density, 0.06, 0.36) * _smoothstep(ray[1], 0.0, 0.2))


@_function
def _fractal_noise(u: float, v: float, blur: float, lacunarity: float, persistence: float) -> float:
    """Value noise about zero. Each octave scales frequency by `lacunarity` and amplitude by `persistence`."""
    total, strength = 0.0, 1.0
    for _ in range(6):
        if blur > 0.7:
            break
        x, y = floor(u), floor(v)
        across, down = _smoothstep(u - x, 0.0, 1.0), _smoothstep(v - y, 0.0, 1.0)
        upper = _hash(x, y) * (1 - across) + _hash(x + 1, y) * across
        lower = _hash(x, y + 1) * (1 - across) + _hash(x + 1, y + 1) * across
        total += strength * min(1.4 - 2 * blur, 1.0) * (upper + (lower - upper) * down - 0.5)
        u, v = lacunarity * (0.8 * u + 0.6 * v), lacunarity * (0.8 * v - 0.6 * u)
        blur, strength = blur * lacunarity, strength * persistence
    return total


@_inline
def _hash(i: int, j: int) -> float:
    bits = (i * 374761393 + j * 668265263) & 0xFFFFFFFF
    bits = ((bits ^ bits >> 13) * 1274126177) & 0xFFFFFFFF
    return ((bits ^ bits >> 16) & 0xFFFF) / 0x10000


@_inline
def _store(pixel: Array, colour: Vec3) -> None:
    for channel in range(3):
        # Highlights roll off instead of clipping, so that a camera's gain can be undone.
        glare = max(colour[channel] - 0.8, 0.0)
        pixel[channel] = int(255 * (colour[channel] - glare + glare / (1 + 25 * glare * glare) ** 0.5) + 0.5)


@_inline
def _slabs(low: Vec3, high: Vec3, origin: Vec3, inverse: Vec3) -> tuple[float, float]:
    """The distances at which a ray enters and leaves a box. It misses if the first is the larger."""
    a, b = _multiply(_along(low, origin, -1.0), inverse), _multiply(_along(high, origin, -1.0), inverse)
    near = max(min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]))
    return near, min(max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2]))


@_inline
def _to_local(solid: Any, vector: Vec3) -> Vec3:
    x, y, z = vector
    half_size = solid.half_size
    return (x - solid.shear[0] * y) / half_size[0], y / half_size[1], (z - solid.shear[1] * y) / half_size[2]


@_inline
def _smoothstep(value: float, low: float, high: float) -> float:
    t = min(max((value - low) / (high - low), 0.0), 1.0)
    return t * t * (3 - 2 * t)


@_inline
def _vec3(values: Array) -> Vec3:
    return 1.0 * values[0], 1.0 * values[1], 1.0 * values[2]


@_inline
def _along(start: Vec3, step: Vec3, amount: float) -> Vec3:
    return start[0] + step[0] * amount, start[1] + step[1] * amount, start[2] + step[2] * amount


@_inline
def _lerp(a: Vec3, b: Vec3, t: float) -> Vec3:
    return _along(a, _along(b, a, -1.0), t)


@_inline
def _multiply(a: Vec3, b: Vec3) -> Vec3:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@_inline
def _scaled(a: Vec3, factor: float) -> Vec3:
    return a[0] * factor, a[1] * factor, a[2] * factor


@_inline
def _dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_inline
def _unit(a: Vec3) -> Vec3:
    return _scaled(a, 1 / sqrt(_dot(a, a)))


@_inline
def _sqrt(a: Vec3) -> Vec3:
    return sqrt(a[0]), sqrt(a[1]), sqrt(a[2])


@_inline
def _inverse(a: Vec3) -> Vec3:
    return 1 / (a[0] + 1e-30), 1 / (a[1] + 1e-30), 1 / (a[2] + 1e-30)
