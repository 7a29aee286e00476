"""The correction network: an initial estimate of a lens from one picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, unit
from wa_rectify.errors import InputError
from wa_rectify.network.tensorrt.client import Tensors, is_installed
from wa_rectify.network.tensorrt.engine import ON_THE_CPU, Engine
from wa_rectify.network.tensorrt.engine_cache import TOLERANCES
from wa_rectify.options.lens import DeviceName
from wa_rectify.runtime.health import Status

SHIPPED_MODEL = Path(__file__).with_name("wa_rectify.onnx")
_SIDE = 256
_OPTIONAL_OUTPUTS = {"down", "down_sigma"}
_TRAINED_ASPECTS = (0.5, 2.6)


@dataclass(frozen=True)
class Prediction:
    warp: Array
    """(rows, columns, 2): the source point of each grid node of the undistorted picture, from -1 to 1."""
    fov_deg: float
    """Along the frame's longer side."""
    covariance: Array
    """Of the field of view and of `ParametricLens.shrink`."""
    down: Array | None = None
    """Gravity's unit vector in the optical frame (x right, y down, z forward), if the model gives it."""
    down_sigma_deg: float | None = None
    """The true direction is within this angle of `down` 68% of the time."""


class Network:
    def __init__(self, model: str, device: DeviceName = "cpu") -> None:
        """`model` is "shipped", or the path of a file from `wa-train export`.

        On any device but the CPU it runs on TensorRT, if that is installed, once its engine is built.
        """
        self._path = SHIPPED_MODEL if model == "shipped" else Path(model).expanduser()
        if not self._path.is_file():
            raise self._error("is missing")
        self.engine: Engine | None = None
        if device != "cpu" and is_installed():
            self.engine = Engine(self._path.read_bytes, self._run_on_cpu, _preprocess(synthetic_image()))
        self._session: Any = None

    @property
    def status(self) -> Status:
        return self.engine.status if self.engine else Status("ok", ON_THE_CPU)

    def rest(self) -> None:
        """Frees ONNX Runtime's memory until the next run."""
        self._session = None

    def predict(self, images: Sequence[Image]) -> Prediction:
        """The mean over one camera's frames. They share their errors, so it is no surer than one of them."""
        inputs = map(_preprocess, images)
        outputs = [(self.engine and self.engine.run(feed)) or self._run_on_cpu(feed) for feed in inputs]
        names = TOLERANCES.keys() & outputs[0].keys()
        stacked = {name: np.array([output[name][0] for output in outputs], float) for name in names}
        warp, lens, covariance = (stacked[name].mean(axis=0) for name in ("warp", "lens", "covariance"))
        if not (np.abs(warp) < 2).all() or not 0 < lens[0] < 360 or not np.linalg.det(covariance) > 0:
            raise self._error("is damaged")
        if not stacked.keys() >= _OPTIONAL_OUTPUTS:
            return Prediction(warp, float(lens[0]), covariance)
        down, sigma_deg = self._mean_down(stacked["down"], stacked["down_sigma"].ravel())
        return Prediction(warp, float(lens[0]), covariance, down, sigma_deg)

    def _mean_down(self, downs: Array, sigmas_deg: Array) -> tuple[Array, float]:
        """Weighted by inverse variance. The sigma comes from the mean weight, not from the sum."""
        is_unit = downs.shape == (len(sigmas_deg), 3) and np.allclose(np.linalg.norm(downs, axis=1), 1, 0.01)
        if not is_unit or not ((sigmas_deg > 0) & np.isfinite(sigmas_deg)).all():
            raise self._error("is damaged")
        weights = sigmas_deg**-2
        return unit(weights @ downs), float(weights.mean() ** -0.5)

    def _run_on_cpu(self, inputs: Tensors) -> Tensors:
        self._session = session = self._session or self._load()
        absent = _OPTIONAL_OUTPUTS - {output.name for output in session.get_outputs()}
        names = [name for name in TOLERANCES if name not in absent]
        try:
            return dict(zip(names, session.run(names, inputs), strict=True))
        except Exception as error:
            raise self._error("is not a correction network") from error

    def _load(self) -> Any:
        # Imported late, so that a calibrated rig does not pay for its memory.
        from wa_rectify.network.onnx_runtime import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Preparing the graph or its weights takes longer than it saves in the few runs of a calibration.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
        # It runs rarely and beside live video, so it must not keep memory or spin a core.
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Left to itself, it counts a container's host's cores, and those that a Jetson has offline.
        options.intra_op_num_threads = cv2.getNumberOfCPUs()
        try:
            return onnxruntime.InferenceSession(str(self._path), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise self._error("is damaged") from error

    def _error(self, state: str) -> InputError:
        return InputError(
            f"The model {self._path} {state}. Check its path or install wa_stitch again, "
            "or set model to none to calibrate from geometry alone."
        )


def synthetic_image() -> Image:
    """A tiled wall seen through a fisheye lens."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, _SIDE)] * 2)
    spread = 4 * np.tan(0.9 * np.hypot(x, y)) / np.hypot(x, y)
    column, row = np.floor(x * spread), np.floor(y * spread)
    channels = [128 + 100 * np.sin(2.3 * column + 1.1 * row + phase) for phase in (0, 0.5, 1)]
    return np.dstack(channels).astype(np.uint8)


def _preprocess(image: Image) -> Tensors:
    small = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return {
        "image": cv2.dnn.blobFromImage(small, 1 / 255, swapRB=True),
        "mask": np.ones((1, 1, _SIDE, _SIDE), np.float32),
        "aspect": np.clip([image.shape[1] / image.shape[0]], *_TRAINED_ASPECTS).astype(np.float32),
    }
