"""From a picture and its mask to one map of features."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from wa_train.frame import CELLS, constant
from wa_train.network.blocks import Ced, Focus, Place, SpatialAttention, at_input_size, to_maps, to_tokens
from wa_train.network.swin import PatchEmbedding, Stage
from wa_train.settings import Architecture


def pretrained_weights(name: str) -> dict[str, Tensor]:
    return load_file(hf_hub_download(name, "model.safetensors"))


def standardised(image: Tensor) -> Tensor:
    """RGB in 0..1, scaled as for ImageNet."""
    mean = constant((0.485, 0.456, 0.406), image.device)
    deviation = constant((0.229, 0.224, 0.225), image.device)
    return (image - mean.view(3, 1, 1)) / deviation.view(3, 1, 1)


class Swin(nn.Module):
    def __init__(self, settings: Architecture) -> None:
        super().__init__()
        self.patch_embed = PatchEmbedding(4, settings.embedding)
        self.layers = nn.ModuleList(
            Stage(index, depth, settings.embedding, settings.head_channels)
            for index, depth in enumerate(settings.depths)
        )

    def load_pretrained(self, name: str) -> None:
        weights = pretrained_weights(name)
        colours = weights["patch_embed.proj.weight"]
        weights["patch_embed.proj.weight"] = torch.cat([colours, torch.zeros_like(colours[:, :1])], 1)
        self.load_state_dict({key: weights[key] for key in self.state_dict()})

    def freeze(self, stages: int) -> None:
        self.patch_embed.requires_grad_(stages == 0)
        for index, stage in enumerate(self.layers):
            stage.requires_grad_(index >= stages)


class Encoder(nn.Module):
    def __init__(self, settings: Architecture) -> None:
        super().__init__()
        channels = [settings.embedding << stage for stage in (1, 2, 3)]
        self.swin = Swin(settings)
        self.ceds = nn.ModuleList(
            [Ced(channels[0], 2 * CELLS), Ced(channels[1], CELLS)] if settings.ced else []
        )
        self.taps = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(c), nn.Linear(c, settings.width)) for c in channels
        )
        self.place = Place(CELLS, settings.width)
        self.focus = Focus(settings.width) if settings.focus else nn.Identity()
        self.attention = SpatialAttention(settings.width) if settings.attention else nn.Identity()

    def early(self, image: Tensor, mask: Tensor) -> Tensor:
        """The tokens after two stages, at 1/8 size."""
        planes = at_input_size(torch.cat([standardised(image), 1 - mask], 1))
        return self.swin.layers[1](self.swin.layers[0](self.swin.patch_embed(planes)))

    def forward(self, early: Tensor, mask: Tensor, aspect: Tensor) -> Tensor:
        """(batch, CELLS, CELLS, width), drawn from the last three stages."""
        fine = self.ceds[0](early, mask, aspect) if self.ceds else early
        middle = self.swin.layers[2](fine)
        middle = self.ceds[1](middle, mask, aspect) if self.ceds else middle
        coarse = self.swin.layers[3](middle)
        maps = (
            F.avg_pool2d(to_maps(self.taps[0](fine)), 2)
            + to_maps(self.taps[1](middle))
            + F.interpolate(to_maps(self.taps[2](coarse)), size=(CELLS, CELLS))
        )
        return self.attention(self.focus(to_tokens(maps) + self.place(mask, aspect)))
