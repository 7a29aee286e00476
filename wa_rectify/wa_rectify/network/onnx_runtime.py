"""ONNX Runtime, without the telemetry that its newer builds send to their maker. Import it from here."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

__all__ = ["onnxruntime"]
