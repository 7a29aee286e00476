"""One camera's lens from its images: the network gives a prior, and lines and vanishing points refine it."""

from dataclasses import replace
from functools import partial
from typing import Any

from wa_rectify.camera.lens import Lens
from wa_rectify.camera.offsets import Offsets
from wa_rectify.errors import CalibrationError, Refusal
from wa_rectify.intrinsics.free_form import free_form_offsets
from wa_rectify.intrinsics.lens_prior import LensPrior
from wa_rectify.intrinsics.lines import MAX_LINES, Lines
from wa_rectify.intrinsics.pooling import pool_over_time
from wa_rectify.intrinsics.predicted_lens import predict_lenses
from wa_rectify.intrinsics.single_camera import fit_lens, straightening_lens
from wa_rectify.intrinsics.working_images import OneOrMoreImages, WorkingImages
from wa_rectify.network.inference import Network
from wa_rectify.options.base import validated
from wa_rectify.options.lens import EstimationOptions
from wa_rectify.runtime.parallel import one_blas_thread
from wa_rectify.runtime.threads import executor

_MIN_LINES = 8


def estimate_lens(frames: OneOrMoreImages, **options: Any) -> Lens:
    """The lens of one image, or of a list from one camera, with its `uncertainty`.

    Options are the fields of `EstimationOptions`. Raises CalibrationError if the images do not constrain it.
    """
    estimation = validated(EstimationOptions, options, "Cannot estimate a lens with these options")
    return estimate_intrinsics(frames, estimation)


@one_blas_thread()
def estimate_intrinsics(
    frames: OneOrMoreImages,
    estimation: EstimationOptions,
    network: Network | None = None,
    tagged_aspect: float | None = None,
) -> Lens:
    images = WorkingImages.of(frames, "the camera", estimation.pixel_aspect or tagged_aspect)
    images.require_detail()
    [images] = pool_over_time([images])
    with executor("network", 1) as background:
        prediction = background.submit(predict_lenses, [images], estimation, network)
        lines = Lines.find(images)
    [predicted] = prediction.result()
    lens_prior = LensPrior(images.size, predicted, images.circle)
    lines, offsets = without_free_form(lines, images, lens_prior, estimation)
    if len(lines) < _MIN_LINES and not predicted:
        raise CalibrationError(
            Refusal.NO_LINES,
            f"The view has too few straight edges ({len(lines)}) to measure the lens. Point the camera at "
            "buildings or a room, or give its calibration as camera_info.",
        )
    return replace(fit_lens(lines, lens_prior), offsets=offsets).resized(*images.frame_size)


def without_free_form(
    lines: Lines,
    images: WorkingImages,
    lens_prior: LensPrior,
    estimation: EstimationOptions,
    max_count: int = MAX_LINES,
) -> tuple[Lines, Offsets | None]:
    """If a free-form warp is asked for and helps, it is returned, and the lines are found with it removed."""
    if not lens_prior.predicted or estimation.correction != "free_form":
        return lines, None
    straighten = partial(straightening_lens, lens_prior=lens_prior)
    offsets = free_form_offsets(lens_prior.predicted, lines, straighten)
    return Lines.find(images.undistorted(offsets), max_count) if offsets else lines, offsets
