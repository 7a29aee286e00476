"""The launch arguments. It imports no ROS, so it is tested wherever Python runs."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from pydantic import Field
from pydantic.fields import FieldInfo

from wa_rectify.errors import InputError
from wa_rectify.io.address_words import WORDS_HELP
from wa_rectify.options.base import NOT_AT_LAUNCH, LocalPath, Settings, default_text, validated
from wa_rectify.options.inputs import InputOptions
from wa_rectify.options.lens import Correction, RefreshOptions
from wa_rectify.options.topics import (
    CompressionOptions,
    EncodingOptions,
    RectifyNodeOptions,
    TransportOptions,
)
from wa_rectify.options.video import DecoderOptions, EncoderOptions, RecordingOptions, StreamingOptions
from wa_stitch.options.console import ConsoleOptions
from wa_stitch.options.nodes import DEMO_VEHICLE_CAMERAS, DemoOptions, SourceOptions, StitchNodeOptions
from wa_stitch.options.stitching import CalibrationOptions, StitcherOptions
from wa_stitch.options.views import NamedViews, OutputViews
from wa_stitch.views.view import View

TOPIC = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_TRANSPORT = r"^([a-z][a-zA-Z0-9_]*)?$"


class LaunchOptions(Settings):
    demo: bool | Literal["vehicle"] = Field(
        False,
        description="true uses the demo scene in place of cameras, and the rig named demo. vehicle, with "
        "multi_camera.launch.py, drives a car with four fisheyes through it.",
    )
    source: str = Field(
        "",
        description="One topic, URL, device, file or bag that holds all the cameras, in place of one each.",
    )
    composed: bool = Field(True, description="Run all nodes in one process. false gives each its own.")
    namespace: str = Field(
        "", pattern=rf"^(/|{TOPIC.pattern}/?)?$", description="The namespace of all nodes and topics."
    )
    platform: Literal["", "tx2nx", "orin", "orin_nano", "x86"] = Field(
        "",
        description="The profile in config/platforms to start from: tx2nx, orin, orin_nano or x86. "
        "The Docker images set it, through WA_PLATFORM.",
    )
    params_file: LocalPath = Field(
        "", description="A parameter file like config/params.yaml. Arguments win over it."
    )
    use_sim_time: bool = Field(False, description="Follow /clock, as when a bag is played.")
    transport: str = Field(
        "",
        pattern=_TRANSPORT,
        description="The image_transport plugin that the cameras' topics come through, such as compressed "
        "or ffmpeg.",
    )
    panorama_transport: str = Field(
        "", pattern=_TRANSPORT, description="Another such plugin, to publish the panorama through as well."
    )


class Group(NamedTuple):
    model: type[Settings]
    title: str
    remark: str = ""


GROUPS = (
    Group(StitchNodeOptions, "Stitch node"),
    Group(
        View,
        "The view",
        "Each one that is set changes the saved rig's panorama. All can be set while it runs.",
    ),
    Group(NamedViews, "Other views", "While it runs, each setting is the parameter views.NAME.SETTING."),
    Group(StitcherOptions, "Drawing", "Rectify nodes read device too."),
    Group(CalibrationOptions, "Calibrating", "Rectify nodes read correction and model too."),
    Group(Correction, "Rectify nodes", "composed:=false always uses keep: all."),
    Group(RefreshOptions, "Free-form warp"),
    Group(CompressionOptions, "Image topics that are published"),
    Group(EncodingOptions, "The views' image topics"),
    Group(TransportOptions, "Image topics that are read"),
    Group(SourceOptions, "Camera node"),
    Group(InputOptions, "Splitting a source, and starting a recording"),
    Group(DecoderOptions, "Live cameras"),
    Group(DemoOptions, "Demo scene"),
    Group(StreamingOptions, "Streaming"),
    Group(RecordingOptions, "Recording"),
    Group(OutputViews, "What is streamed and recorded"),
    Group(EncoderOptions, "Video, whether streamed or recorded"),
    Group(ConsoleOptions, "Console"),
)
"""The launch arguments, config/params.yaml and the settings page all follow from these models' fields."""
PARAMETERS: list[type[Settings]] = [*(group.model for group in GROUPS), RectifyNodeOptions]


def launch_fields(model: type[Settings]) -> dict[str, FieldInfo]:
    return {name: field for name, field in model.model_fields.items() if NOT_AT_LAUNCH not in field.metadata}


def argument_descriptions(cameras: Sequence[str]) -> dict[str, str]:
    """Every launch argument. One left empty is not passed on, so that a parameter file's value holds."""
    models: list[type[Settings]] = [LaunchOptions, *PARAMETERS]
    fields = {name: field for model in models for name, field in launch_fields(model).items()}
    kinds = "an image topic, a URL, a device, a file, BAG:TOPIC or gst:PIPELINE"
    return {
        **{camera: f"This camera: {kinds}. {WORDS_HELP} (unset: {camera}/image_raw)" for camera in cameras},
        **{name: f"{field.description} (unset: {default_text(field)})" for name, field in fields.items()},
    }


def named_cameras(arguments: Mapping[str, str]) -> list[str]:
    if arguments.get("demo") == "vehicle" and not arguments.get("cameras"):
        return list(DEMO_VEHICLE_CAMERAS)
    return camera_names(arguments["cameras"])


def camera_names(text: str) -> list[str]:
    """From a list as people type it: front,left or [front, left]."""
    names = re.findall(r"[^\s,\[\]'\"]+", text)
    advice = "Give their names, as in cameras:=front,left,back,right."
    validated(StitchNodeOptions, {"cameras": names}, "Cannot use cameras:=", advice)
    for name in {"cameras", *argument_descriptions([])}.intersection(names):
        raise InputError(
            f"A camera cannot be called {name}, which is a launch argument. Choose another name."
        )
    return names
