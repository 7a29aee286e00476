"""The nodes' parameters."""

from __future__ import annotations

import os
import zlib
from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from wa_rectify.io.address import expand_variables, is_live
from wa_rectify.io.address_words import TOPIC_PREFIX
from wa_rectify.options.base import NOT_AT_LAUNCH, LocalPath, Settings
from wa_rectify.options.topics import CameraName
from wa_stitch.options.hints import HintsFile
from wa_stitch.options.stitching import PipelineOptions

DEMO, DEMO_VEHICLE = "demo", "demo:vehicle"
DEMO_VEHICLE_CAMERAS = "front", "right", "back", "left"
NODE_NAMES = "stitch", "camera", "stream", "console"
"""Each camera also has NAME_rectify."""


class StitchNodeOptions(PipelineOptions, HintsFile):
    cameras: Annotated[list[CameraName], NOT_AT_LAUNCH] = Field(
        ["left", "right"],
        min_length=2,
        max_length=16,
        description="The cameras' names. Each begins its camera's topics, and finds it in the rig file.",
    )
    rig: LocalPath = Field(
        "",
        description="The rig's name: it is kept in $ROS_HOME/wa_stitch/NAMESPACE/NAME.yaml. "
        "Or the path of a rig file, with a slash in it or ending in .yaml. Empty gives default, "
        "or a name of their own if the sources are recordings.",
    )
    tf_poses: Literal["ignore", "hint", "fixed"] = Field(
        "ignore",
        description="Take each camera's pose from TF, by the frame_id of its images: as a hint to start "
        "from, or as fixed values.",
    )
    base_frame: str = Field(
        "base_link", min_length=1, description="The level frame for tf_poses: x forward, y left, z up."
    )
    ground_frame: str = Field(
        "auto",
        description="For tf_poses with no height_m in the hints: a frame on the ground. auto takes "
        "base_footprint if TF has it, and else base_frame. none leaves the ground unknown.",
    )
    odometry_topic: str = Field(
        "",
        pattern=r"^(~?/)?([A-Za-z_]\w*/)*[A-Za-z_]\w*$|^$",
        description="A nav_msgs/Odometry topic, which gives the scale of a drive.",
    )
    camera_tf: bool = Field(True, description="Publish the pose of each camera that has no parent in TF.")
    frame_id: Annotated[str, NOT_AT_LAUNCH] = Field(
        "",
        description="The panorama's frame: x right, y down, z forward. Empty gives panorama_optical_frame, "
        "or NAMESPACE/panorama_optical_frame in a namespace.",
    )

    @field_validator("cameras")
    @classmethod
    def _are_distinct(cls, names: list[str]) -> list[str]:
        if len(set(names)) < len(names):
            raise ValueError("each camera needs a name of its own")
        return names


class DemoOptions(Settings):
    demo_rate_hz: float = Field(15.0, gt=0, le=120, description="The demo cameras' frames a second.")
    demo_width: int = Field(1024, ge=320, le=4096, description="The width of their 4:3 frames, in pixels.")


class SourceOptions(Settings):
    cameras: Annotated[list[CameraName], NOT_AT_LAUNCH] = Field(
        ["left", "right"], min_length=1, description="The cameras' names."
    )
    sources: Annotated[list[str], NOT_AT_LAUNCH] = Field(
        [""],
        description="What the camera node reads for each camera in turn: a URL, a device, a file, BAG:TOPIC, "
        "gst:PIPELINE, demo or demo:vehicle. An empty string leaves that camera to its own driver. "
        "topic:NAME is an image topic to split or crop. A single one holds all the cameras. "
        "${NAME} is taken from the environment.",
    )

    @model_validator(mode="after")
    def _has_one_each(self) -> SourceOptions:
        if len(self.sources) not in (1, len(self.cameras)) and any(self.sources):
            raise ValueError(f"give one source for each of the cameras {', '.join(self.cameras)}")
        return self

    @property
    def is_shared(self) -> bool:
        return len(self.sources) == 1 < len(self.cameras) and self.sources[0] not in ("", DEMO, DEMO_VEHICLE)

    def default_rig(self) -> str:
        """A replay must not take the place of the robot's own rig, or use that of another replay."""
        addresses = (expand_variables(text) for text in self.sources if text not in ("", DEMO, DEMO_VEHICLE))
        recordings = "\n".join(
            os.path.realpath(text)
            for text in addresses
            if not (is_live(text) or text.startswith(TOPIC_PREFIX))
        )
        return f"replay_{zlib.crc32(os.fsencode(recordings)):08x}" if recordings else "default"
