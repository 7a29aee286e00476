"""Everything that a training run can be told."""

import json
from collections.abc import Iterator

from pydantic import Field

from wa_rectify.options.base import Settings


class Architecture(Settings):
    """Which parts the network has, and how wide they are."""

    pretrained: str | None = Field(
        "timm/swin_tiny_patch4_window7_224.ms_in1k",
        description="The Swin weights to start from, as a Hugging Face name. null: random weights.",
    )
    embedding: int = Field(96, ge=8, multiple_of=4, description="Channels of the first Swin stage.")
    depths: tuple[int, int, int, int] = Field((2, 2, 6, 2), description="Swin blocks in each stage.")
    head_channels: int = Field(32, ge=1, description="Channels of one attention head.")
    width: int = Field(128, ge=8, multiple_of=4, description="Channels between the encoder and the heads.")
    ced: bool = Field(True, description="CED blocks after Swin stages 2 and 3.")
    focus: bool = Field(True, description="The Focus block.")
    attention: bool = Field(True, description="Spatial attention.")
    control_points: tuple[int, ...] = Field(
        (10, 10, 12, 14), min_length=1, description="Control points a side, for each TPS head."
    )
    decoder: bool = Field(True, description="The residual-flow decoder.")
    lens_start: bool = Field(True, description="Start the control points from the lens head's answer.")


class Losses(Settings):
    """The weight of each loss. Zero switches it off, with any module that only it needs."""

    image: float = Field(1, ge=0, description="Mean squared error of the corrected image.")
    perceptual: float = Field(1, ge=0, description="Squared distance of VGG-16 relu3_3 features.")
    grid: float = Field(1, ge=0, description="Bends of the control grid.")
    flow: float = Field(1, ge=0, description="The flow module's error, and its hold on the control points.")
    warp: float = Field(4, ge=0, description="Distance from the known warp.")
    lens: float = Field(24, ge=0, description="Error of the field of view and shrink, and their covariance.")
    down: float = Field(6, ge=0, description="Error of the way down, and of its uncertainty.")
    perspective: float = Field(15, ge=0, description="Error of each cell's elevation and upward direction.")
    teacher: float = Field(10, ge=0, description="Distance from the unpruned network's features and warp.")


class Mixture(Settings):
    """The share of each kind of training picture. A kind is left out if its source is missing."""

    panoramas: float = Field(0.37, ge=0, description="Views of the panoramas through simulated lenses.")
    built: float = Field(0.22, ge=0, description="Views of random rooms, roads and near objects.")
    photos: float = Field(0.13, ge=0, description="Photographs, bent by simulated lenses.")
    paper: float = Field(0.28, ge=0, description="The paper's wide-angle, fisheye and irregular warps.")


class Training(Settings):
    """One run."""

    network: Architecture = Architecture()
    losses: Losses = Losses()
    mixture: Mixture = Mixture()
    steps: int = Field(5000, ge=1, description="Length of the run.")
    minutes: float | None = Field(
        None, gt=0, description="Length of the run by the clock, in place of steps."
    )
    batch: int = Field(16, ge=1, description="Pictures a step, in each process.")
    reuse: int = Field(1, ge=1, description="Steps that each picture serves, where drawing is the slow part.")
    guided: int = Field(1, ge=1, description="How many of them get the costly perceptual and flow losses.")
    taught: int = Field(4, ge=1, description="How many of them the teacher sees, when distilling.")
    rate: float = Field(1e-3, gt=0, description="Peak learning rate of the new layers.")
    encoder_rate: float = Field(2e-4, gt=0, description="Peak learning rate of the Swin layers.")
    muon: bool = Field(False, description="Muon for the weight matrices, in place of Adam. It needs a GPU.")
    warm_up: float = Field(0.06, gt=0, lt=1, description="Share of the run in which the rate rises.")
    tps_only: float = Field(0.3, ge=0, le=1, description="Share of the run before the flow parts join in.")
    frozen_stages: int = Field(2, ge=0, le=4, description="Swin stages that keep their first weights.")
    l1_penalty: float = Field(
        0.003,
        ge=0,
        description="Pull of prunable weights to zero in the second phase, in learning rates a step.",
    )
    vgg: str | None = Field("timm/vgg16.tv_in1k", description="VGG-16 weights. null: random weights.")
    held_out: float = Field(0.08, gt=0, lt=1, description="Share of the scenes kept for validation.")
    validation_views: int = Field(192, ge=1, description="Views of those scenes.")
    save_minutes: float = Field(5, ge=0, description="Time between checkpoints.")
    bf16: bool = Field(True, description="Mixed precision. Switch it off on hardware with no bfloat16.")
    compile: bool = Field(False, description="torch.compile: slow to start, then faster on a GPU.")
    workers: int = Field(0, ge=0, description="Processes that draw pictures. A GPU needs several.")
    seed: int = Field(0, ge=0, description="Seeds the weights and the pictures.")


def described(settings: Settings, indent: str = "") -> Iterator[str]:
    """Lines of YAML: each value, with its description."""
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, Settings):
            yield f"{indent}{name}:"
            yield from described(value, indent + "  ")
        else:
            yield f"{indent}{name}: {json.dumps(value)}  # {field.description}"
