"""Turns launch arguments into processes. It imports no ROS, so it is tested wherever Python runs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wa_rectify.errors import InputError
from wa_rectify.io.address import CAMERA_SCHEMES, SERVER_SCHEMES, Url, expand_variables, is_url, redact
from wa_rectify.io.address_words import TOPIC_PREFIX, location_and_words
from wa_rectify.options.base import Settings, validated
from wa_stitch.options.nodes import DEMO, DEMO_VEHICLE, DEMO_VEHICLE_CAMERAS, StitchNodeOptions
from wa_stitch.ros.launch.arguments import PARAMETERS, TOPIC, LaunchOptions, launch_fields
from wa_stitch.ros.launch.config_files import read_profile
from wa_stitch.ros.launch.params_file import Sections, read_sections, written

_FAULT = "Cannot use the launch arguments"
_WHOLE = "_whole"
# Our nodes read and publish these themselves.
_OWN_TRANSPORTS = "", "raw", "compressed"


@dataclass(frozen=True)
class Process:
    package: str
    executable: str
    ros_arguments: list[str]
    arguments: list[str] = field(default_factory=list)
    additional_env: dict[str, str] = field(default_factory=dict, repr=False)


def plan(cameras: Sequence[str], arguments: Mapping[str, str]) -> list[Process]:
    """Raises InputError, before anything has started, for an argument that cannot be used."""

    def given(names: Iterable[str]) -> dict[str, str]:
        return {name: arguments[name] for name in names if arguments.get(name)}

    launch = validated(LaunchOptions, given(LaunchOptions.model_fields), _FAULT)
    demo_source = DEMO_VEHICLE if launch.demo == "vehicle" else DEMO
    inputs = dict.fromkeys(cameras, demo_source) if launch.demo else given(cameras)
    if launch.source and inputs:
        raise InputError(
            "source:= holds all the cameras. Give it, or a source for each camera, but not both."
        )
    topics, sources = _topics_and_sources(cameras, inputs, launch.source)
    values = _checked(StitchNodeOptions, {"cameras": cameras, **_demo_settings(cameras, sources)})
    for model in PARAMETERS:
        values |= _checked(model, given(launch_fields(model)))
    values |= {"sources": sources} if any(sources) else {}
    values |= {"image_transport": "compressed"} if launch.transport == "compressed" else {}
    sections = read_sections(launch.params_file, PARAMETERS, values) if launch.params_file else {}
    if launch.platform:
        profile = {name: value for name, value in read_profile(launch.platform).items() if name not in values}
        sections = _over(profile, sections)
    # The file too may ask for cameras, a stream or the console.
    in_force = {
        name: value for section in sections.values() for name, value in section.items() if value
    } | values
    _check_addresses(cameras, in_force)

    secrets: dict[str, str] = {}
    for name in {"stream", "sources"} & values.keys():
        values[name] = _hidden(values[name], secrets)
    from_drivers = [camera for camera, source in zip(cameras, sources, strict=False) if not source]
    from_drivers += [name for name in topics if name.endswith(_WHOLE)]
    encoded = {
        name: topics.get(name, f"{name}/image_raw")
        for name in from_drivers
        if launch.transport not in _OWN_TRANSPORTS
    }
    topics |= {camera: _decoded(topic, launch.transport) for camera, topic in encoded.items()}
    shared = ["--params-file", written(sections)] if any(sections.values()) else []
    shared += _shared_arguments(launch, topics) + _parameters(**values)

    def process(package: str, executable: str, *own: str) -> Process:
        return Process(package, executable, [*shared, *own], [], secrets)

    republishers = _republishers(launch, encoded)
    if launch.composed:
        return [process("wa_stitch", "composed_nodes"), *republishers]
    needed = {
        "stitch_node": True,
        "camera_node": any(in_force.get("sources", ())),
        "stream_node": in_force.get("stream") or in_force.get("record"),
        "console_node": in_force.get("console"),
    }
    processes = [process("wa_stitch", executable) for executable, is_needed in needed.items() if is_needed]
    for camera in cameras:
        # The overlap lies at the edge of each image, which keep:=inside would cut off.
        own = ["-r", f"__node:={camera}_rectify", *_parameters(camera=camera, keep="all")]
        processes.append(process("wa_rectify", "rectify_node", *own))
    return processes + republishers


def _topics_and_sources(
    cameras: Sequence[str], inputs: Mapping[str, str], shared: str
) -> tuple[dict[str, str], list[str]]:
    """Where each NAME/image_raw is remapped to, and what the camera node reads."""
    topics: dict[str, str] = {}
    sources = []
    read_as: dict[str, str] = {}
    for camera in cameras[:1] if shared else cameras:
        text = shared or inputs.get(camera, "")
        location = location_and_words(text)[0]
        if not _is_topic(location):
            sources.append(text)
        elif location == text and not shared:
            topics[camera] = text
            sources.append("")
        else:
            # The camera node cuts this topic. It may be the very one that the node would publish.
            name = read_as.setdefault(location, camera + _WHOLE)
            topics[name] = location
            sources.append(f"{TOPIC_PREFIX}{name}/image_raw{text.removeprefix(location)}")
            is_own = {own for own in cameras if f"/{location}".endswith(f"/{own}/image_raw")}
            topics |= {own: f"{own}/cut/image_raw" for own in is_own if shared or own == camera}
    return topics, sources


def _demo_settings(cameras: Sequence[str], sources: Sequence[str]) -> dict[str, str]:
    if DEMO_VEHICLE not in sources:
        return {"rig": DEMO if len(cameras) == 2 else f"{DEMO}{len(cameras)}"} if DEMO in sources else {}
    if sorted(cameras) != sorted(DEMO_VEHICLE_CAMERAS):
        raise InputError(
            "The demo vehicle has cameras of its own. Use multi_camera.launch.py, with no cameras:=."
        )
    return {"rig": "demo_vehicle", "tf_poses": "fixed"}


def _over(defaults: dict[str, Any], sections: Sections) -> Sections:
    """ROS gives a node the last section that matches it, so the defaults go first."""
    return {"/**": {}, **sections} | {"/**": defaults | sections.get("/**", {})}


def _is_topic(text: str) -> bool:
    return text != DEMO and bool(TOPIC.fullmatch(text)) and not text.startswith("/dev/")


def _checked(model: type[Settings], given: Mapping[str, Any]) -> dict[str, Any]:
    """As ROS parameters, which have no pairs and no None: those stay as they were typed."""
    values = validated(model, given, _FAULT).model_dump(exclude_unset=True)
    return {name: given[name] if isinstance(value, tuple | None) else value for name, value in values.items()}


def _check_addresses(cameras: Sequence[str], values: Mapping[str, Any]) -> None:
    named = [(*pair, CAMERA_SCHEMES) for pair in zip(cameras, values.get("sources", ()), strict=False)]
    for name, text, schemes in [*named, ("stream", values.get("stream", ""), SERVER_SCHEMES)]:
        try:
            if is_url(text := expand_variables(str(text))) or (text and name == "stream"):
                Url.parse(text, schemes)
        except InputError as error:
            raise InputError(f"Cannot use {name}:=. {error}") from None


def _hidden(value: Any, secrets: dict[str, str]) -> Any:
    """A node's arguments reach logs and `ps`, so a URL travels in its environment."""
    if isinstance(value, list):
        return [_hidden(item, secrets) for item in value]
    if redact(value) == value:
        return value
    name = f"WA_STITCH_ADDRESS_{len(secrets)}"
    secrets[name] = value
    return f"${{{name}}}"


def _republishers(launch: LaunchOptions, topics: Mapping[str, str]) -> list[Process]:
    def republish(name: str, transports: tuple[str, str], ends: tuple[str, str]) -> Process:
        arguments = [*_namespace(launch), "-r", f"__node:={name}_republish"]
        for side, transport, topic in zip(("in", "out"), transports, ends, strict=True):
            suffix = "" if transport == "raw" else f"/{transport}"
            arguments += ["-r", f"{side}{suffix}:={topic.removesuffix(suffix)}{suffix}"]
        # Humble reads the transports from its arguments, and later releases from parameters.
        arguments += _parameters(in_transport=transports[0], out_transport=transports[1])
        return Process("image_transport", "republish", arguments, list(transports))

    processes, relayed, plugin = [], {}, launch.transport
    for camera, topic in topics.items():
        base = topic.removesuffix(f"/{plugin}")
        relayed[f"{base}/{plugin}"] = reliable = f"{base}_reliable/{plugin}"
        processes.append(republish(camera, (plugin, "raw"), (reliable, _decoded(topic, plugin))))
    if relayed:
        arguments = _namespace(launch) + _parameters(inputs=list(relayed), outputs=list(relayed.values()))
        processes.append(Process("wa_stitch", "relay_node", arguments))
    if launch.panorama_transport not in _OWN_TRANSPORTS:
        processes.append(republish("panorama", ("raw", launch.panorama_transport), ("panorama", "panorama")))
    return processes


def _decoded(topic: str, transport: str) -> str:
    """Beside the camera's own topic, and so beside its camera_info."""
    return topic.removesuffix(f"/{transport}") + "_decoded"


def _namespace(launch: LaunchOptions) -> list[str]:
    return ["-r", f"__ns:=/{launch.namespace.strip('/')}"] if launch.namespace else []


def _shared_arguments(launch: LaunchOptions, topics: Mapping[str, str]) -> list[str]:
    arguments = _namespace(launch)
    for camera, topic in topics.items():
        arguments += ["-r", f"{camera}/image_raw:={topic}"]
    return arguments + _parameters(**launch.model_dump(include={"use_sim_time"}, exclude_unset=True))


def _parameters(**values: object) -> list[str]:
    """ROS reads each value as YAML. As JSON, text stays text."""
    pairs = (f"{name}:={json.dumps(value, ensure_ascii=False)}" for name, value in values.items())
    return [word for pair in pairs for word in ("-p", pair)]
