"""The whole network, as it runs at inference."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wa_train.frame import NODES
from wa_train.network.camera_heads import DownHead, LensHead, radial_offsets
from wa_train.network.encoder import Encoder
from wa_train.network.heads import FlowDecoder, TpsHead, warped
from wa_train.network.tps import Spline, node_tensor
from wa_train.settings import Architecture


@dataclass(frozen=True)
class Prediction:
    warp: Tensor
    """(batch, NODES², 2): where in the input each node of the corrected picture is found."""
    control_points: list[Tensor]
    """The same for the grid of each TPS head."""
    flow: Tensor
    """The part of `warp` that is not the last head's spline."""
    lens: Tensor
    covariance: Tensor
    down: Tensor
    """(batch, 3) in the optical frame. It is shorter than 1 where the picture leaves it unclear."""
    down_sigma_deg: Tensor
    early: Tensor
    features: Tensor


class Corrector(nn.Module):
    grid: Tensor
    finest_grid: Tensor

    def __init__(self, settings: Architecture) -> None:
        super().__init__()
        self.settings = settings
        sides = settings.control_points
        self.encoder = Encoder(settings)
        self.lens_head = LensHead(settings.width)
        self.down_head = DownHead(settings.width)
        self.heads = nn.ModuleList(TpsHead(settings.width, side) for side in sides)
        self.starts = nn.ModuleList(Spline(sides[-1], side) for side in sides)
        self.ups = nn.ModuleList(Spline(*pair) for pair in zip(sides, (*sides[1:], NODES), strict=True))
        self.decoder = FlowDecoder(settings.width) if settings.decoder else None
        self.register_buffer("grid", node_tensor(NODES), persistent=False)
        self.register_buffer("finest_grid", node_tensor(sides[-1]), persistent=False)

    def forward(self, image: Tensor, mask: Tensor, aspect: Tensor) -> Prediction:
        """`image` is RGB in 0..1, `mask` is 1 where it has content, `aspect` is its true width / height."""
        early = self.encoder.early(image, mask)
        features = self.encoder(early, mask, aspect)
        lens, covariance = self.lens_head(features)
        shrink = lens[:, 1] if self.settings.lens_start else torch.zeros_like(aspect)
        start = radial_offsets(self.finest_grid, shrink, aspect)

        control_points = []
        carried = torch.zeros_like(self.starts[0](start))
        sides = self.settings.control_points
        for side, head, resample, up in zip(sides, self.heads, self.starts, self.ups, strict=True):
            base = resample(start)
            moves = carried + head(warped(features, head.grid + base + carried, side))
            control_points.append(head.grid + base + moves)
            carried = up(moves)

        spline = self.grid + up(base + moves)
        flow = torch.zeros_like(spline)
        if self.decoder is not None:
            flow = self.decoder(warped(features, control_points[-1], sides[-1]))
        down, down_sigma_deg = self.down_head(features)
        return Prediction(
            spline + flow, control_points, flow, lens, covariance, down, down_sigma_deg, early, features
        )
