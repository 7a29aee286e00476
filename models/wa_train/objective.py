"""The losses, with the modules that only they need."""

from dataclasses import replace
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from wa_train.data.samples import Sample
from wa_train.frame import NODES, PX, SIDE, constant, nodes_to_centres
from wa_train.network.camera_heads import SPREAD
from wa_train.network.corrector import Corrector, Prediction
from wa_train.network.encoder import pretrained_weights, standardised
from wa_train.network.flow_module import FlowModule
from wa_train.network.tps import Spline
from wa_train.settings import Training

_FLOW_DECAY = 0.8
_FLOW_UNIT = 8 * PX
_COMPARED_SIDE = SIDE // 2


class Objective(nn.Module):
    """Gives each weighted loss of a batch, by name."""

    def __init__(self, network: Corrector, settings: Training, teacher: Corrector | None = None) -> None:
        super().__init__()
        self.network, self.settings = network, settings
        self.teacher = teacher.requires_grad_(False) if teacher and settings.losses.teacher else None
        # Only the pass that is trained is compiled: each other shape of batch would be compiled again.
        self._predict = torch.compile(network.forward, dynamic=False, disable=not settings.compile)
        width, sides = network.settings.width, network.settings.control_points
        self.perspective = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3))
        self.flow_module = FlowModule(2 * network.settings.embedding) if settings.losses.flow else None
        self.vgg = vgg_to_relu3_3(settings.vgg) if settings.losses.perceptual else None
        self.at_control_points = nn.ModuleList(Spline(NODES, side) for side in sides)

    def forward(self, batch: Sample, with_flow: bool) -> dict[str, Tensor]:
        image, mask, aspect = batch.inputs
        found = self._predict(image, mask, aspect)
        if not with_flow:
            found = replace(found, warp=found.warp - found.flow)
        small = F.avg_pool2d(image, SIDE // _COMPARED_SIDE)
        corrected, target = (apply_warp(small, warp) for warp in (found.warp, batch.warp))
        field_error = (self.perspective(found.features).float() - batch.perspective_field).abs()
        losses = {
            "image": F.mse_loss(corrected, target),
            "grid": grid_loss(found.control_points[-1]),
            "warp": self._warp_loss(found, batch.warp),
            "lens": lens_loss(found.lens, found.covariance, batch.lens_bounds, batch.is_exact).mean(),
            "down": down_loss(found.down, found.down_sigma_deg, batch.down, batch.is_exact).mean(),
            "perspective": (field_error.mean((1, 2, 3)) * batch.is_exact).mean(),
        }
        # A loss that sees part of the batch counts for that part, so that each picture has one weight.
        guided = min(self.settings.guided, len(small))
        if self.vgg is not None:
            ours, theirs = (self.vgg(standardised(image[:guided])).float() for image in (corrected, target))
            losses["perceptual"] = F.mse_loss(ours, theirs) * guided / len(small)
        if self.flow_module is not None and with_flow:
            losses["flow"] = (
                self._flow_loss(self.flow_module, found, batch.first(guided)) * guided / len(small)
            )
        if self.teacher is not None:
            losses["teacher"] = teacher_loss(found, self.teacher(*batch.first(self.settings.taught).inputs))
        return {name: loss * getattr(self.settings.losses, name) for name, loss in losses.items()}

    def _warp_loss(self, found: Prediction, warp: Tensor) -> Tensor:
        """The whole warp, and more lightly each head, so that the cascade closes in step by step."""
        heads = zip(found.control_points, self.at_control_points, strict=True)
        steps = torch.stack([log_distance(points, resample(warp)) for points, resample in heads])
        return log_distance(found.warp, warp) + 0.25 * steps.mean()

    def _flow_loss(self, module: FlowModule, found: Prediction, batch: Sample) -> Tensor:
        image, mask, _ = batch.inputs
        count, grid = len(image), self.network.grid
        target = self.network.encoder.early(apply_warp(image, batch.warp), torch.ones_like(mask))
        iterates = module(found.early[:count], target)
        guide = self.at_control_points[-1](iterates[-1].detach())
        moves = found.control_points[-1][:count] - self.at_control_points[-1](grid)
        return sequence_loss(iterates, batch.warp - grid) + direction_loss(moves, guide)


def apply_warp(image: Tensor, warp: Tensor) -> Tensor:
    """The corrected pictures, at the size of the square `image`."""
    with torch.autocast(image.device.type, enabled=False):
        spread = _spread(image.shape[-1], warp.device)
        points = spread @ warp.transpose(1, 2).reshape(-1, 2, NODES, NODES) @ spread.T
        return F.grid_sample(image, points.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)


@cache
def _spread(side: int, device: torch.device) -> Tensor:
    return torch.tensor(nodes_to_centres(side), device=device)


def log_distance(points: Tensor, truth: Tensor) -> Tensor:
    """log(1 + a picture's mean distance in pixels), so that pictures with no cue do not drown the rest."""
    return (((points - truth) / PX).square().sum(-1) + 1e-4).sqrt().mean(-1).log1p().mean()


def grid_loss(points: Tensor) -> Tensor:
    """The mean of 1 − cos between consecutive edges of the control grid."""
    side = round(points.shape[1] ** 0.5)
    rows = points.reshape(-1, side, side, 2)
    edges = torch.cat([rows, rows.transpose(1, 2)]).diff(dim=2)
    return (1 - F.cosine_similarity(edges[:, :, 1:], edges[:, :, :-1], dim=3)).mean()


def sequence_loss(iterates: list[Tensor], flow: Tensor) -> Tensor:
    """The L1 error of each iterate, the later ones counting more."""
    errors = [_FLOW_DECAY**age * F.l1_loss(iterate, flow) for age, iterate in enumerate(reversed(iterates))]
    return torch.stack(errors).sum() / _FLOW_UNIT


def direction_loss(moves: Tensor, guide: Tensor) -> Tensor:
    """1 − cos between each control point's move and the flow there. Short ones have no direction."""
    lengths = [(vectors.square().sum(2) + PX**2).sqrt() for vectors in (moves, guide)]
    return (1 - ((moves * guide).sum(2) + PX**2) / (lengths[0] * lengths[1])).mean()


def lens_loss(lens: Tensor, covariance: Tensor, bounds: Tensor, is_exact: Tensor) -> Tensor:
    """L1 for the answer, which learns faster than a likelihood. The covariance is fitted to what is left."""
    error = lens - lens.detach().clamp(bounds[..., 0], bounds[..., 1])
    fov, shrink = (error.detach() / covariance.diagonal(dim1=1, dim2=2).sqrt()).unbind(1)
    variances = covariance[:, 0, 0] * covariance[:, 1, 1]
    correlation = covariance[:, 0, 1] / variances.sqrt()
    free = 1 - correlation**2
    surprise = (fov**2 - 2 * correlation * fov * shrink + shrink**2) / free + (variances * free).log()
    return (error / constant(SPREAD, error.device)).abs().mean(1) + 0.02 * surprise * is_exact


def down_loss(down: Tensor, sigma_deg: Tensor, truth: Tensor, is_exact: Tensor) -> Tensor:
    """The distance from the true unit vector, and a likelihood for the uncertainty.

    A photograph's pitch is unknown, so its truth takes the predicted pitch, within the usual range.
    """
    forward = down[:, 2:].detach().clamp(-0.5, 0.5)
    pitched = torch.cat([truth[:, :2] * (1 - forward**2).sqrt(), forward], 1)
    target = torch.where(is_exact[:, None] > 0, truth, pitched)
    distance = ((down - target).square().sum(1) + 1e-4).sqrt() * truth.any(1)
    surprise = angle_deg(down.detach(), truth) / sigma_deg + sigma_deg.log()
    return distance + 0.05 * surprise * is_exact


def angle_deg(first: Tensor, second: Tensor) -> Tensor:
    return F.cosine_similarity(first, second, dim=1).clamp(-1, 1).acos().rad2deg()


def teacher_loss(student: Prediction, teacher: Prediction) -> Tensor:
    count = len(teacher.warp)
    ours, theirs = student.features[:count].float(), teacher.features.float()
    return F.mse_loss(ours, theirs) / theirs.var() + 0.02 * log_distance(student.warp[:count], teacher.warp)


def vgg_to_relu3_3(name: str | None) -> nn.Module:
    layers: list[nn.Module] = []
    inputs = 3
    for channels, depth in ((64, 2), (128, 2), (256, 3)):
        for _ in range(depth):
            layers += [nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU()]
            inputs = channels
        layers.append(nn.MaxPool2d(2))
    vgg = nn.Sequential(*layers[:-1])
    if name:
        weights = pretrained_weights(name)
        vgg.load_state_dict({key: weights[f"features.{key}"] for key in vgg.state_dict()})
    return vgg.requires_grad_(False)
