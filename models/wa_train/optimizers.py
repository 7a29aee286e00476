"""Adam, and by choice Muon for the weight matrices."""

import torch
from torch import nn

from wa_train.objective import Objective
from wa_train.settings import Training

_SMALLEST_MATRIX_SIDE = 32
"""Narrower layers are inputs, outputs and tables, whose directions should not all move equally."""


def optimizers(objective: Objective, settings: Training) -> list[torch.optim.Optimizer]:
    """Each has two groups: the Swin layers, then the new ones."""
    swin = set(objective.network.encoder.swin.parameters())
    matrices = {
        layer.weight
        for layer in objective.modules()
        if settings.muon and isinstance(layer, nn.Linear) and min(layer.weight.shape) >= _SMALLEST_MATRIX_SIDE
    }
    learning = [parameter for parameter in objective.parameters() if parameter.requires_grad]

    def groups(are_matrices: bool) -> list[dict[str, object]]:
        chosen = [p for p in learning if (p in matrices) == are_matrices]
        return [{"params": [p for p in chosen if (p in swin) == in_swin]} for in_swin in (True, False)]

    return [
        torch.optim.Muon(groups(are_matrices=True), settings.rate, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(groups(are_matrices=False), settings.rate, betas=(0.9, 0.99), fused=True),
    ]
