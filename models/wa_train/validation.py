"""Scores on views of scenes that were held out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from wa_train.data.samples import Batches, Sample
from wa_train.data.scenes import Scenes
from wa_train.frame import PX
from wa_train.network.corrector import Corrector

Predictor: TypeAlias = Callable[[Sample], tuple[Tensor, Tensor, Tensor]]
"""From a batch to its warps, lenses and covariances."""

_BATCH = 8
_SEED = 2**31
_ONE_SIGMA = 0.683


@dataclass(frozen=True)
class ViewErrors:
    warp_px: Tensor
    """(views,) mean distance from the true warp."""
    lens: Tensor
    """(views with a known lens, 2) absolute error of the field of view and shrink."""
    sigmas: Tensor
    """The same, in the network's own standard deviations."""

    def summary(self) -> dict[str, float]:
        scores = {"warp_px": self.warp_px.median()}
        if len(self.lens):
            scores["fov_deg"], scores["shrink"] = self.lens.median(0).values
            scores["fov_within_1_sigma"] = (self.sigmas[:, 0] < 1).float().mean()
            scores["fov_within_2_sigma"] = (self.sigmas[:, 0] < 2).float().mean()
        return {name: round(score.item(), 3) for name, score in scores.items()}


@torch.no_grad()
def predict(network: Corrector, batch: Sample) -> tuple[Tensor, Tensor, Tensor]:
    found = network(*batch.to(network.grid.device).inputs)
    return found.warp.cpu(), found.lens.cpu(), found.covariance.cpu()


def view_errors(predictor: Predictor, scenes: Scenes, views: int) -> ViewErrors:
    """Through lenses if there are panoramas, else through the paper's warps. Always the same views."""
    batches = Batches(scenes, min(views, _BATCH), 0, (_SEED,))
    rows = []
    for index in range(max(views // _BATCH, 1)):
        batch = batches[index]
        warp, lens, covariance = predictor(batch)
        error = (lens - batch.lens).abs()
        sigmas = error / covariance.diagonal(dim1=1, dim2=2).sqrt()
        known = batch.has_lens > 0
        rows.append(((warp - batch.warp).norm(dim=2).mean(1) / PX, error[known], sigmas[known]))
    return ViewErrors(*map(torch.cat, zip(*rows, strict=True)))


def calibrate_uncertainty(network: Corrector, errors: ViewErrors) -> None:
    """Scales the covariance so that one standard deviation holds 68% of these errors."""
    if len(errors.sigmas):
        network.lens_head.inflation *= errors.sigmas.quantile(_ONE_SIGMA, dim=0).to(network.grid.device)
