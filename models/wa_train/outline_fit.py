"""Fits the outline branch. It needs masks but no pictures, so it trains alone, and far faster."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from wa_train.data.paper_warps import KINDS, random_warp
from wa_train.frame import NODES, nodes
from wa_train.network.outline import Outline
from wa_train.network.tps import Spline
from wa_train.objective import distance_px

_BATCH = 128
_RATE = 3e-3
_NOISE_FLOOR = 0.01
"""Directions in which profiles vary less than this are mostly pixel steps, and are not amplified further."""


def fit_outline(outline: Outline, masks: int, steps: int, seed: int) -> None:
    fit_to_examples(outline, *examples(outline, masks, seed), steps)


def examples(outline: Outline, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Profiles of random masks, and the control offsets whose spline is nearest to each one's warp."""
    rng = np.random.default_rng(seed)
    to_control = Spline(outline.side, NODES).matrix.pinverse()
    profiles, offsets = [], []
    for index in range(count):
        warp = random_warp(KINDS[index % len(KINDS)], rng)
        profiles.append(outline.profile(torch.tensor(warp.mask()[None]).float()))
        offsets.append(to_control @ torch.tensor(warp.warp() - nodes()).float())
    return torch.cat(profiles), torch.stack(offsets)


def fit_to_examples(outline: Outline, profiles: Tensor, offsets: Tensor, steps: int) -> None:
    variances, directions = torch.linalg.eigh(profiles.T.cov())
    outline.typical.copy_(profiles.mean(0))
    outline.whitening.copy_(directions / (variances + _NOISE_FLOOR**2).sqrt())
    optimizer = torch.optim.AdamW(outline.parameters(), _RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, steps, pct_start=0.07)
    for _ in range(steps):
        chosen = torch.randint(len(profiles), (_BATCH,))
        distance_px(outline.offsets(profiles[chosen]), offsets[chosen]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
