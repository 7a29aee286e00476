"""GStreamer pipelines through ctypes. PyGObject has no wheels, so it would complicate `pip install`."""

import os
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.io.redaction import pipeline_secrets, redact_text

_NULL, _PLAYING = 1, 4
_ERROR, _WARNING = 2, 4
_DELTA_UNIT = 1 << 13
APP_SOURCE = "appsrc name=wa_source is-live=true format=time"
APP_SINK = "appsink name=wa_sink sync=false"


class GstSample(NamedTuple):
    data: Array
    size: tuple[int, int]
    pts_ns: int
    is_keyframe: bool


class _Buffer(Structure):
    """The start of GstBuffer's layout, up to its timestamps."""

    _fields_ = (
        ("type", c_size_t),
        ("counts", c_int * 2),
        ("flags", c_uint),
        ("functions", c_void_p * 3),
        ("private_number", c_uint),
        ("private_pointer", c_void_p),
        ("pool", c_void_p),
        ("pts", c_uint64),
        ("dts", c_uint64),
        ("duration", c_uint64),
    )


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
    "gst_buffer_get_size": (c_size_t, c_void_p),
    "gst_buffer_new_allocate": (c_void_p, c_void_p, c_size_t, c_void_p),
    "gst_buffer_fill": (c_size_t, c_void_p, c_size_t, c_void_p, c_size_t),
    "gst_app_src_push_buffer": (c_int, c_void_p, c_void_p),
    "gst_app_src_get_current_level_bytes": (c_uint64, c_void_p),
    "gst_mini_object_unref": (None, c_void_p),
    "gst_object_unref": (None, c_void_p),
    "g_error_free": (None, POINTER(_Error)),
}


@cache
def load_library() -> SimpleNamespace:
    """The first call on a machine builds GStreamer's plugin registry, which can take many seconds."""
    try:
        # GStreamer links libunwind. Unless libgcc's unwinder comes first, a plugin mixes the two,
        # and any C++ exception in it aborts the process. libsrt throws one when a connection closes.
        CDLL("libgcc_s.so.1", os.RTLD_GLOBAL)
        shared = CDLL("libgstapp-1.0.so.0")
    except OSError:
        raise InputError(
            "GStreamer is not installed. Run: sudo apt install gstreamer1.0-plugins-base"
        ) from None
    functions = {name: getattr(shared, name) for name in _SIGNATURES}
    for name, (result, *arguments) in _SIGNATURES.items():
        functions[name].restype, functions[name].argtypes = result, arguments
    shared.gst_init(None, None)
    return SimpleNamespace(**{name.removeprefix("gst_"): function for name, function in functions.items()})


class GstPipeline:
    """Plays from construction until `close`. `advice` is appended to each error message."""

    def __init__(self, description: str, advice: str = "Try the pipeline in gst-launch-1.0.") -> None:
        self._gst, self._description, self._advice = load_library(), description, advice
        error = POINTER(_Error)()
        pipeline = self._gst.parse_launch(description.encode(), byref(error))
        self._references = [pipeline] if pipeline else []
        if error:
            self.close()
            raise self._failure(error)
        self._bus = self._own(self._gst.element_get_bus(pipeline))
        self._source = self._own(self._gst.bin_get_by_name(pipeline, b"wa_source"))
        self._sink = self._own(self._gst.bin_get_by_name(pipeline, b"wa_sink"))
        self._gst.element_set_state(pipeline, _PLAYING)

    @property
    def has_ended(self) -> bool:
        return bool(self._gst.app_sink_is_eos(self._sink))

    @property
    def has_queued_input(self) -> bool:
        """Whether pushed data still waits in the appsrc's queue."""
        return self._gst.app_src_get_current_level_bytes(self._source) > 0

    def push(self, data: Array, pts_ns: int) -> None:
        """Pushes a buffer into the pipeline's `APP_SOURCE`."""
        buffer = self._gst.buffer_new_allocate(None, data.nbytes, None)
        self._gst.buffer_fill(buffer, 0, data.ctypes.data, data.nbytes)
        _Buffer.from_address(buffer).pts = pts_ns
        self._gst.app_src_push_buffer(self._source, buffer)

    def pull(self, timeout_s: float) -> GstSample | None:
        """The next sample of the pipeline's `APP_SINK`, or None after the timeout."""
        gst, width, height = self._gst, c_int(), c_int()
        if not (sample := gst.app_sink_try_pull_sample(self._sink, round(timeout_s * 1e9))):
            self._raise_error()
            return None
        try:
            structure = gst.caps_get_structure(gst.sample_get_caps(sample), 0)
            gst.structure_get_int(structure, b"width", byref(width))
            gst.structure_get_int(structure, b"height", byref(height))
            buffer = gst.sample_get_buffer(sample)
            data, header = np.empty(gst.buffer_get_size(buffer), np.uint8), _Buffer.from_address(buffer)
            gst.buffer_extract(buffer, 0, data.ctypes.data, data.nbytes)
            return GstSample(data, (width.value, height.value), header.pts, not header.flags & _DELTA_UNIT)
        finally:
            gst.mini_object_unref(sample)

    def has_complained(self) -> bool:
        """Whether an element has posted a warning or an error since the last call."""
        if message := self._gst.bus_pop_filtered(self._bus, _ERROR | _WARNING):
            self._gst.mini_object_unref(message)
        return bool(message)

    def close(self) -> None:
        if self._references:
            self._gst.element_set_state(self._references[0], _NULL)
        while self._references:
            self._gst.object_unref(self._references.pop())

    def _raise_error(self) -> None:
        """Raises the first error on the pipeline's bus, if there is one."""
        if message := self._gst.bus_pop_filtered(self._bus, _ERROR):
            error = POINTER(_Error)()
            self._gst.message_parse_error(message, byref(error), None)
            self._gst.mini_object_unref(message)
            raise self._failure(error)

    def _own(self, pointer: int) -> int:
        self._references += [pointer] if pointer else []
        return pointer

    def _failure(self, error: Any) -> InputError:
        message = error.contents.message.decode(errors="replace")
        self._gst.g_error_free(error)
        message = redact_text(message, pipeline_secrets(self._description))
        return InputError(f"GStreamer says: {message.rstrip('.')}. {self._advice}")
