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
from wa_train.data.camera_effects import degrade, image_circle, obstruct
from wa_train.data.lens_views import random_photo, random_view
from wa_train.data.paper_warps import KINDS, random_warp
from wa_train.data.scenes import Scenes
from wa_train.frame import CELLS, SIDE


class Sample(NamedTuple):
    """One picture or, with a leading axis, a batch."""

    image: Tensor
    mask: Tensor
    aspect: Tensor
    warp: Tensor
    lens: Tensor
    """Field of view in degrees, and shrink."""
    upright: Tensor
    has_lens: Tensor
    """1 if `lens` and `upright` are known, else 0."""

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.image, self.mask, self.aspect

    def to(self, device: torch.device) -> Sample:
        return Sample(*(field.to(device) for field in self))

    def first(self, count: int) -> Sample:
        return Sample(*(field[:count] for field in self))


def lens_sample(panorama: Image, rng: Generator) -> Sample:
    view = random_view(rng)
    image = view.render(panorama)
    if view.fov_deg > 150 and rng.random() < 0.5:
        image = (image * image_circle(view.aspect, rng)).astype(np.uint8)
    image = obstruct(degrade(image, rng), rng)
    answers = view.aspect, view.warp(), [view.fov_deg, view.shrink], view.upright(), 1
    return Sample(_planes(image), torch.ones(1, SIDE, SIDE), *map(_tensor, answers))


def warped_sample(image: Image, mask: Array, warp: Array) -> Sample:
    answers = mask[None], 1, warp, [0, 0], np.zeros((CELLS, CELLS, 3)), 0
    return Sample(_planes(image), *map(_tensor, answers))


def paper_sample(scenes: Scenes, rng: Generator) -> Sample:
    """Half have the black border, so that it cannot be the only cue."""
    if scenes.photos:
        photo = square(scenes.photos[rng.integers(len(scenes.photos))], rng.uniform(0.7, 1), rng.random(2))
    else:
        photo = random_photo(scenes.panoramas[rng.integers(len(scenes.panoramas))], rng)
    warp = random_warp(rng.choice(KINDS), rng)
    warp = warp if rng.random() < 0.5 else warp.without_border()
    return warped_sample(*warp.distort(degrade(photo, rng)), warp.warp())


def square(photo: Image, share: float = 1, place: Array | float = 0.5) -> Image:
    """A square crop, `share` of the shorter side long, at the network's size."""
    side = round(min(photo.shape[:2]) * share)
    top, left = ((np.array(photo.shape[:2]) - side) * place).astype(int)
    return cv2.resize(photo[top : top + side, left : left + side], (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def mirrored(sample: Sample) -> Sample:
    """The same sample, flipped left to right."""
    side = round(len(sample.warp) ** 0.5)
    return sample._replace(
        image=sample.image.flip(2),
        mask=sample.mask.flip(2),
        warp=sample.warp.view(side, side, 2).flip(1).flatten(0, 1) * torch.tensor([-1, 1]),
        upright=sample.upright.flip(1) * torch.tensor([1, -1, 1]),
    )


class Batches(Dataset[Sample]):
    """Batch n depends only on the seed and n, so a resumed run sees what an unbroken one would."""

    def __init__(self, scenes: Scenes, size: int, paper_share: float, seed: tuple[int, ...]) -> None:
        self.scenes, self.size, self.seed = scenes, size, seed
        self.paper_share = paper_share if scenes.panoramas else 1

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([*self.seed, index])
        return default_collate([self._sample(rng) for _ in range(self.size)])

    def _sample(self, rng: Generator) -> Sample:
        if rng.random() < self.paper_share:
            sample = paper_sample(self.scenes, rng)
        else:
            sample = lens_sample(self.scenes.panoramas[rng.integers(len(self.scenes.panoramas))], rng)
        return mirrored(sample) if rng.random() < 0.5 else sample


def _planes(image: Image) -> Tensor:
    return torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).permute(2, 0, 1).contiguous() / 255


def _tensor(values: object) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))
