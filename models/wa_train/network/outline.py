"""From the mask's outline to control points.

Where a picture has a black border, its outline all but gives the warp, to a precision that 4×4 patches
lose. This small branch reads it at full size, which leaves the encoder to learn from what pictures show.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from wa_train.frame import PX, centres
from wa_train.network.blocks import zeroed
from wa_train.network.swin import Mlp

SECTORS = 128
_HIDDEN = 192


def has_border(mask: Tensor) -> Tensor:
    """(batch, 1, 1): 0 for a full frame, rising to 1 when a hundredth of it is missing."""
    return (100 * (1 - mask).mean((2, 3))).clamp(0, 1)[:, None]


class Outline(nn.Module):
    by_angle: Tensor
    typical: Tensor
    whitening: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        x, y = centres().T
        order = np.argsort(np.arctan2(y, x), kind="stable")
        self.register_buffer("by_angle", torch.tensor(order, dtype=torch.int32), persistent=False)
        self.register_buffer("typical", torch.ones(SECTORS))
        self.register_buffer("whitening", torch.eye(SECTORS))
        self.embed = nn.Linear(SECTORS, _HIDDEN)
        self.blocks = nn.ModuleList(Mlp(_HIDDEN, _HIDDEN) for _ in range(3))
        self.points = zeroed(nn.Linear(_HIDDEN, 2 * side**2))

    def profile(self, mask: Tensor) -> Tensor:
        """How far the content reaches in each direction, as a share of the way to the frame."""
        sectors = mask.flatten(1).index_select(1, self.by_angle).reshape(mask.shape[0], SECTORS, -1)
        return sectors.mean(2).sqrt()

    def offsets(self, profile: Tensor) -> Tensor:
        hidden = self.embed((profile - self.typical) @ self.whitening)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.points(hidden).reshape(profile.shape[0], -1, 2) * (4 * PX)

    def forward(self, mask: Tensor) -> Tensor:
        with torch.autocast(mask.device.type, enabled=False):
            return self.offsets(self.profile(mask))
