"""Pictures with their answers, in batches."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from wa_rectify.arrays import Array, Image
from wa_train.data.built_scenes import SceneBuilder
from wa_train.data.camera_effects import degrade, with_body, with_dark_rim, with_overlays
from wa_train.data.lens_views import (
    LensView,
    at_network_size,
    pose,
    random_photo,
    random_pose,
    random_roll_deg,
)
from wa_train.data.lenses import SimulatedLens, random_lens
from wa_train.data.panoramas import look_up
from wa_train.data.paper_warps import KINDS, random_warp
from wa_train.data.scenes import Scenes
from wa_train.data.surfaces import draw_surfaces
from wa_train.frame import CELLS, NODES, SIDE, constant, nodes
from wa_train.settings import Mixture

_ANY_FOV, _ANY_SHRINK = (0, 360), (-1, 1)
_PHOTO_FOVS_DEG = np.array([30, 85])
"""Nearly every photograph's field of view lies between these."""
_WIDEST_ON_PHOTO_DEG = 125
_SLIGHT_SHRINK = 0.08


class Sample(NamedTuple):
    """One picture or, with a leading axis, a batch."""

    image: Tensor
    """RGB bytes, which are quicker than floats to pass between processes."""
    mask: Tensor
    aspect: Tensor
    warp: Tensor
    lens_bounds: Tensor
    """(2, 2): the least and the most that the field of view in degrees, and the shrink, can be."""
    down: Tensor
    """A unit vector. Of a photograph only its direction in the picture is known. Zero if nothing is."""
    perspective_field: Tensor
    is_exact: Tensor
    """1 if the lens, `down` and `perspective_field` are all known, else 0."""

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.image / 255, self.mask.float(), self.aspect

    def to(self, device: torch.device) -> Sample:
        return Sample(*(field.to(device, non_blocking=True) for field in self))

    def first(self, count: int) -> Sample:
        return Sample(*(field[:count] for field in self))


def panorama_sample(scenes: Scenes, rng: Generator) -> Sample:
    view = LensView(random_lens(rng), scenes.random_stretch(rng) @ random_pose(rng.uniform(0, 360), rng))
    return _exact_sample(view.render(scenes.panorama_for(view.lens.fov_deg, rng)), view, rng)


def built_sample(scenes: Scenes, rng: Generator) -> Sample:
    """A room or a road, or things near the camera, in front of a panorama."""
    builder, kind = SceneBuilder(scenes, rng), rng.choice(["room", "road", "near"], p=[0.42, 0.42, 0.16])
    yaw_deg = rng.normal(0, 8) if rng.random() < 0.4 else rng.uniform(-110, 110)
    view = LensView(random_lens(rng), random_pose(yaw_deg, rng))
    rays = view.ray_planes()
    backdrop = scenes.random_stretch(rng) @ pose(rng.uniform(0, 360), 0, 0)
    turned = np.tensordot(backdrop.astype(np.float32), rays, 1)
    image = look_up(scenes.panorama_for(view.lens.fov_deg, rng), turned)
    surfaces = [*builder.room()] if kind == "room" else [*builder.road()] if kind == "road" else []
    if kind == "near" or rng.random() < 0.1:
        surfaces += builder.near_objects(view.world_from_camera[:, 2])
    draw_surfaces(image, rays, surfaces)
    return _exact_sample(at_network_size(image), view, rng)


def _exact_sample(image: Image, view: LensView, rng: Generator) -> Sample:
    lens = view.lens
    if rng.random() < (0.35 if lens.fov_deg > 150 else 0.12):
        image = with_body(image, view.down, rng)
    if np.isfinite(lens.circle_radius):
        image = with_dark_rim(image, lens, rng)
    bounds = [[lens.fov_deg] * 2, [lens.shrink] * 2]
    answers = lens.frame_aspect, lens.warp(), bounds, view.down, view.perspective_field(), 1
    return _sample(with_overlays(degrade(image, rng), rng), np.ones((SIDE, SIDE)), *answers)


def photo_sample(scenes: Scenes, rng: Generator) -> Sample:
    """A photograph, taken for a level pinhole picture and bent as a lens would bend it."""
    photo, lens = scenes.photos[rng.integers(len(scenes.photos))], _lens_for_photo(rng)
    view = LensView(lens, pose(0, 0, random_roll_deg(rng)))
    x, y, z = view.ray_planes(SIDE)
    x, y = x / z, y / z
    size = np.array(photo.shape[1::-1])
    reach = np.array([np.abs(x).max(), np.abs(y).max()])
    scale = float(((size - 1) / 2 / reach).min() * rng.uniform(0.9, 1))
    left, top = (scale * reach + rng.random(2) * (size - 1 - 2 * scale * reach)).tolist()
    image = cv2.remap(photo, scale * x + left, scale * y + top, cv2.INTER_CUBIC)
    # A strong bend on a narrow view is like no real lens, so it says nothing of the field of view.
    share = scale * np.tan(np.radians(lens.fov_deg / 2)) / (size.max() / 2)
    fovs = 2 * np.degrees(np.arctan(share * np.tan(np.radians(_PHOTO_FOVS_DEG / 2))))
    bounds = [fovs if lens.shrink < _SLIGHT_SHRINK else _ANY_FOV, [lens.shrink] * 2]
    answers = lens.frame_aspect, lens.warp(), bounds, view.down, np.zeros((CELLS, CELLS, 3)), 0
    return _sample(with_overlays(degrade(image, rng), rng), np.ones((SIDE, SIDE)), *answers)


def _lens_for_photo(rng: Generator) -> SimulatedLens:
    while True:
        lens = random_lens(rng)
        if lens.rays(nodes(2))[:, 2].min() > np.cos(np.radians(_WIDEST_ON_PHOTO_DEG / 2)):
            return lens


def warped_sample(image: Image, mask: Array, warp: Array) -> Sample:
    return _sample(image, mask, 1, warp, [_ANY_FOV, _ANY_SHRINK], np.zeros(3), np.zeros((CELLS, CELLS, 3)), 0)


def paper_sample(scenes: Scenes, rng: Generator) -> Sample:
    """Some have no black border, so that it cannot be the only cue."""
    if scenes.photos:
        photo = square(scenes.photos[rng.integers(len(scenes.photos))], rng.uniform(0.7, 1), rng.random(2))
    else:
        photo = random_photo(scenes.panoramas[rng.integers(len(scenes.panoramas))], rng)
    kind = rng.choice(KINDS)
    warp = random_warp(kind, rng)
    # With no border, little of an irregular warp can be seen.
    if rng.random() < (0.15 if kind == "irregular" else 0.45):
        warp = warp.without_border()
    return warped_sample(*warp.distort(degrade(photo, rng)), warp.warp())


def square(photo: Image, share: float = 1, place: Array | float = 0.5) -> Image:
    """A square crop, `share` of the shorter side long, at the network's size."""
    side = round(min(photo.shape[:2]) * share)
    top, left = ((np.array(photo.shape[:2]) - side) * place).astype(int)
    return at_network_size(photo[top : top + side, left : left + side])


def mirrored(sample: Sample) -> Sample:
    """The same sample or batch, flipped left to right."""
    device = sample.warp.device
    return sample._replace(
        image=sample.image.flip(-1),
        mask=sample.mask.flip(-1),
        warp=sample.warp.unflatten(-2, (NODES, NODES)).flip(-2).flatten(-3, -2) * constant((-1, 1), device),
        down=sample.down * constant((-1, 1, 1), device),
        perspective_field=sample.perspective_field.flip(-2) * constant((1, -1, 1), device),
    )


class Batches(Dataset[Sample]):
    """Batch n depends only on the seed and n, so a resumed run sees what an unbroken one would."""

    def __init__(self, scenes: Scenes, size: int, mixture: Mixture, seed: tuple[int, ...]) -> None:
        self.scenes, self.size, self.seed = scenes, size, seed
        shares = {
            panorama_sample: mixture.panoramas * bool(scenes.panoramas),
            built_sample: mixture.built * bool(scenes.panoramas),
            photo_sample: mixture.photos * bool(scenes.photos),
            paper_sample: mixture.paper,
        }
        self._makers = list(shares)
        self._shares = np.array(list(shares.values())) if any(shares.values()) else np.array([0, 0, 0, 1])

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([*self.seed, index])
        return default_collate([self._sample(rng) for _ in range(self.size)])

    def _sample(self, rng: Generator) -> Sample:
        maker = self._makers[rng.choice(len(self._makers), p=self._shares / self._shares.sum())]
        sample = maker(self.scenes, rng)
        return mirrored(sample) if rng.random() < 0.5 else sample


def _sample(image: Image, mask: Array, *answers: object) -> Sample:
    planes = torch.from_numpy(np.stack(cv2.split(image)[::-1]))
    floats = (torch.from_numpy(np.array(values, np.float32)) for values in answers)
    return Sample(planes, torch.from_numpy(mask[None] > 0), *floats)
