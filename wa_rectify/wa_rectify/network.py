"""The correction network: a first guess at a lens, from the look of one picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image
from wa_rectify.errors import InputError

SHIPPED_MODEL = Path(__file__).with_name("wa_rectify.onnx")
_SIDE = 256
_TRAINED_ASPECTS = (0.5, 2.6)


@dataclass(frozen=True)
class Prediction:
    warp: Array
    """(rows, columns, 2): where a grid over the corrected picture reads the raw one. Both span -1 to 1."""
    fov_deg: float
    """Along the frame's longer side."""
    covariance: Array
    """Of the field of view and of `LensShape.shrink`."""


class Network:
    def __init__(self, model: str) -> None:
        """`model` is "shipped", or the path of a file from `wa-train export`."""
        import onnxruntime  # Late, since a rig that is already calibrated never needs its memory.

        self._path = SHIPPED_MODEL if model == "shipped" else Path(model).expanduser()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # It runs a few times beside live video, so it should hold neither memory nor a spinning core.
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not self._path.is_file():
            raise self._error("is missing")
        try:
            self._session = onnxruntime.InferenceSession(str(self._path), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise self._error("is damaged") from error

    def predict(self, images: Sequence[Image]) -> Prediction:
        """The mean over one camera's frames. They share their errors, so it is no surer than one of them."""
        height, width = images[0].shape[:2]
        fixed = {
            "mask": np.ones((1, 1, _SIDE, _SIDE), np.float32),
            "aspect": np.clip([width / height], *_TRAINED_ASPECTS).astype(np.float32),
        }
        outputs = []
        for image in images:
            small = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
            blob = cv2.dnn.blobFromImage(small, 1 / 255, swapRB=True)
            try:
                outputs.append(self._session.run(["warp", "lens", "covariance"], {"image": blob, **fixed}))
            except Exception as error:
                raise self._error("is not a correction network") from error
        warp, lens, covariance = (
            np.mean(each, axis=0, dtype=float)[0] for each in zip(*outputs, strict=True)
        )
        if not (np.abs(warp) < 2).all() or not 0 < lens[0] < 360 or not np.linalg.det(covariance) > 0:
            raise self._error("is damaged")
        return Prediction(warp, float(lens[0]), covariance)

    def _error(self, state: str) -> InputError:
        return InputError(
            f"The model {self._path} {state}. Check its path or install wa_stitch again, "
            "or set model to none to calibrate from geometry alone."
        )
