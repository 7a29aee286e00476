"""Turns launch arguments into processes. It imports no ROS, so it is tested wherever Python runs."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from wa_rectify.errors import InputError
from wa_rectify.files import read_yaml
from wa_rectify.settings import Settings, validated
from wa_stitch.method import Method
from wa_stitch.ros.settings import DEMO, Source, StitchSettings
from wa_stitch.view import View

_TOPIC = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)
_STITCH_ARGUMENTS = ("rig", "auto_calibrate", "hints", "tf_poses", "base_frame", "watch", "device")


class LaunchSettings(Settings):
    demo: bool = Field(False, description="Use the demo scene in place of cameras, and the rig named demo.")
    composed: bool = Field(True, description="Run all nodes in one process. false gives each its own.")
    namespace: str = Field(
        "", pattern=rf"^(/|{_TOPIC.pattern}/?)?$", description="The namespace of all nodes and topics."
    )
    params_file: str = Field(
        "", description="A parameter file like config/params.yaml. Arguments win over it."
    )
    use_sim_time: bool = Field(False, description="Follow /clock, as when a bag is played.")


@dataclass(frozen=True)
class Process:
    package: str
    executable: str
    ros_arguments: list[str]


def argument_descriptions(cameras: Sequence[str]) -> dict[str, str]:
    """Every launch argument. One left empty is not passed on, so that a parameter file's value holds."""
    fields = {
        **LaunchSettings.model_fields,
        **{name: StitchSettings.model_fields[name] for name in _STITCH_ARGUMENTS},
        **Method.model_fields,
        **View.model_fields,
    }
    return {
        **{camera: f"This camera's image topic. (unset: {camera}/image_raw)" for camera in cameras},
        **{name: f"{field.description} (unset: {_shown(field.default)})" for name, field in fields.items()},
    }


def camera_names(text: str) -> list[str]:
    """From a list as people type it: front,left or [front, left]."""
    names = re.findall(r"[^\s,\[\]'\"]+", text)
    advice = "Give their names, as in cameras:=front,left,back,right."
    validated(StitchSettings, {"cameras": names}, "Cannot use cameras:=", advice)
    for name in {"cameras", *argument_descriptions([])}.intersection(names):
        raise InputError(
            f"A camera cannot be called {name}, which is a launch argument. Choose another name."
        )
    return names


def plan(cameras: Sequence[str], arguments: Mapping[str, str]) -> list[Process]:
    """Raises InputError, before anything has started, for an argument that cannot be used."""

    def given(names: Sequence[str] | Mapping[str, object]) -> dict[str, str]:
        return {name: arguments[name] for name in names if arguments.get(name)}

    fault = "Cannot use the launch arguments"
    launch = validated(LaunchSettings, given(LaunchSettings.model_fields), fault)
    inputs = dict.fromkeys(cameras, DEMO) if launch.demo else given(cameras)
    topics = {camera: text for camera, text in inputs.items() if _is_topic(text)}
    sources = {
        camera: validated(Source, {"source": text}, f"Cannot use {camera}:=, which is not a topic").source
        for camera, text in inputs.items()
        if camera not in topics
    }
    demo_rig = (
        {"rig": DEMO if len(cameras) == 2 else f"{DEMO}{len(cameras)}"} if DEMO in sources.values() else {}
    )
    stitch = validated(StitchSettings, {"cameras": cameras, **demo_rig, **given(_STITCH_ARGUMENTS)}, fault)
    view = given(View.model_fields)
    validated(View, view, fault)
    method = validated(Method, given(Method.model_fields), fault).model_dump(exclude_unset=True)

    shared = _shared_arguments(launch, topics) + _parameters(**method)
    shared += _parameters(demo_cameras=list(cameras)) if demo_rig else []
    stitching = [*shared, *_parameters(**stitch.model_dump(exclude_unset=True), **view)]
    if launch.composed:
        in_process = _parameters(sources=[sources.get(camera, "") for camera in cameras])
        return [Process("wa_stitch", "composed_nodes", [*stitching, *in_process])]

    processes = [Process("wa_stitch", "stitch_node", stitching)]
    for camera in cameras:
        # The overlap lies at the edge of each image, which keep:=inside would cut off.
        own = ["-r", f"__node:={camera}_rectify", *_parameters(camera=camera, keep="all")]
        processes.append(Process("wa_rectify", "rectify_node", [*shared, *own]))
    for camera, source in sources.items():
        own = ["-r", f"__node:={camera}_camera", *_parameters(camera=camera, source=source)]
        processes.append(Process("wa_stitch", "camera_node", [*shared, *own]))
    return processes


def transport_environment(config_folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environment` so that Fast DDS carries large images, unless the user has seen to it."""
    own = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"
    if any(environment.get(name) for name in own) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    profile = "fastdds_localhost.xml" if environment.get("ROS_LOCALHOST_ONLY") == "1" else "fastdds.xml"
    return {"FASTRTPS_DEFAULT_PROFILES_FILE": str(config_folder / profile)}


def _is_topic(text: str) -> bool:
    return text != DEMO and bool(_TOPIC.fullmatch(text)) and not text.startswith("/dev/")


def _shared_arguments(launch: LaunchSettings, topics: Mapping[str, str]) -> list[str]:
    arguments = []
    if launch.namespace:
        arguments += ["-r", f"__ns:=/{launch.namespace.strip('/')}"]
    for camera, topic in topics.items():
        arguments += ["-r", f"{camera}/image_raw:={topic}"]
    if launch.params_file:
        path = Path(launch.params_file).expanduser()
        read_yaml(path, "parameter file")
        arguments += ["--params-file", str(path)]
    return arguments + _parameters(**launch.model_dump(include={"use_sim_time"}, exclude_unset=True))


def _parameters(**values: object) -> list[str]:
    """ROS reads each value as YAML. As JSON, text stays text."""
    pairs = (f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in values.items())
    return [word for pair in pairs for word in ("-p", pair)]


def _shown(default: object) -> str:
    return "auto" if default is None else str(default).lower() or "none"
