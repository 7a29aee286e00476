"""GStreamer pipelines, through its C interface: PyGObject is tied to the system's own Python."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from wa_rectify.arrays import Array, check_size
from wa_rectify.errors import InputError
from wa_rectify.media.address import PIPELINE_PREFIX
from wa_rectify.media.capture import Capture

_NULL, _PLAYING = 1, 4
_ERROR = 2
_SILENCE_S = 10
# Four bytes a pixel need no padding of rows, and are what a Jetson's converter gives.
_SINK = "videoconvert ! video/x-raw,format=BGRx ! appsink name=wa_sink max-buffers=1 drop=true sync=false"


class _Error(Structure):
    _fields_ = (("domain", c_int), ("code", c_int), ("message", c_char_p))


_ErrorOut = POINTER(POINTER(_Error))
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "gst_init": (None, c_void_p, c_void_p),
    "gst_parse_launch": (c_void_p, c_char_p, _ErrorOut),
    "gst_bin_get_by_name": (c_void_p, c_void_p, c_char_p),
    "gst_element_set_state": (c_int, c_void_p, c_int),
    "gst_element_get_bus": (c_void_p, c_void_p),
    "gst_bus_pop_filtered": (c_void_p, c_void_p, c_int),
    "gst_message_parse_error": (None, c_void_p, _ErrorOut, c_void_p),
    "gst_app_sink_try_pull_sample": (c_void_p, c_void_p, c_uint64),
    "gst_app_sink_is_eos": (c_int, c_void_p),
    "gst_sample_get_buffer": (c_void_p, c_void_p),
    "gst_sample_get_caps": (c_void_p, c_void_p),
    "gst_caps_get_structure": (c_void_p, c_void_p, c_int),
    "gst_structure_get_int": (c_int, c_void_p, c_char_p, POINTER(c_int)),
    "gst_buffer_extract": (c_size_t, c_void_p, c_size_t, c_void_p, c_size_t),
    "gst_mini_object_unref": (None, c_void_p),
    "gst_object_unref": (None, c_void_p),
    "g_error_free": (None, POINTER(_Error)),
}


@cache
def _library() -> SimpleNamespace:
    try:
        library = CDLL("libgstapp-1.0.so.0")
    except OSError:
        raise InputError(
            "GStreamer is not installed. Run: sudo apt install gstreamer1.0-plugins-base"
        ) from None
    functions = {name: getattr(library, name) for name in _SIGNATURES}
    for name, (result, *arguments) in _SIGNATURES.items():
        functions[name].restype, functions[name].argtypes = result, arguments
    library.gst_init(None, None)
    return SimpleNamespace(**{name.removeprefix("gst_"): each for name, each in functions.items()})


class Pipeline:
    """Plays from when it is made until it is closed."""

    def __init__(self, description: str) -> None:
        self._gst, self._description = _library(), description
        error = POINTER(_Error)()
        pipeline = self._gst.parse_launch(description.encode(), byref(error))
        self._held = [pipeline] if pipeline else []
        if error:
            self.close()
            raise self._failure(error)
        self._bus = self._hold(self._gst.element_get_bus(pipeline))
        self._gst.element_set_state(pipeline, _PLAYING)

    def element(self, name: str) -> int:
        return self._hold(self._gst.bin_get_by_name(self._held[0], name.encode()))

    def check(self) -> None:
        """Raises what has gone wrong, if anything has."""
        if message := self._gst.bus_pop_filtered(self._bus, _ERROR):
            error = POINTER(_Error)()
            self._gst.message_parse_error(message, byref(error), None)
            self._gst.mini_object_unref(message)
            raise self._failure(error)

    def close(self) -> None:
        if self._held:
            self._gst.element_set_state(self._held[0], _NULL)
        while self._held:
            self._gst.object_unref(self._held.pop())

    def _hold(self, pointer: int) -> int:
        self._held.append(pointer)
        return pointer

    def _failure(self, error: Any) -> InputError:
        message = error.contents.message.decode(errors="replace")
        self._gst.g_error_free(error)
        # Any property's value may be a secret.
        for value in re.findall(r"""(?:=\s*["']?|\w+://)([^\s"']{3,})""", self._description):
            message = message.replace(value, "…")
        return InputError(f"GStreamer says: {message.rstrip('.')}. Try the pipeline in gst-launch-1.0.")


def pipeline_captures(text: str) -> Iterator[Capture]:
    """One run's frames. It ends only with an InputError. A sink that was typed for OpenCV is replaced."""
    source = re.sub(r"!\s*appsink\b[^!]*$", "", text.removeprefix(PIPELINE_PREFIX))
    gst, pipeline = _library(), Pipeline(f"{source} ! {_SINK}")
    try:
        sink, heard_s = pipeline.element("wa_sink"), time.monotonic()
        while time.monotonic() - heard_s < _SILENCE_S:
            sample = gst.app_sink_try_pull_sample(sink, 200_000_000)
            if sample:
                yield Capture(partial(cv2.cvtColor, _taken(sample), cv2.COLOR_BGRA2BGR))
                heard_s = time.monotonic()
            pipeline.check()
            if not sample and gst.app_sink_is_eos(sink):
                raise InputError("The GStreamer pipeline has come to its end.")
        raise InputError("The GStreamer pipeline gives no frames. Try it in gst-launch-1.0.")
    finally:
        pipeline.close()


def _taken(sample: int) -> Array:
    gst, width, height = _library(), c_int(), c_int()
    try:
        structure = gst.caps_get_structure(gst.sample_get_caps(sample), 0)
        gst.structure_get_int(structure, b"width", byref(width))
        gst.structure_get_int(structure, b"height", byref(height))
        check_size(width.value, height.value, "The GStreamer pipeline's frame")
        pixels = np.zeros((height.value, width.value, 4), np.uint8)
        gst.buffer_extract(gst.sample_get_buffer(sample), 0, pixels.ctypes.data, pixels.nbytes)
        return pixels
    finally:
        gst.mini_object_unref(sample)
