"""Each camera's input to a calibration: its images, lines, hints and priors, read and checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from wa_rectify.arrays import Array, Points, rescale
from wa_rectify.camera.camera_info import load_lens
from wa_rectify.camera.lens import Lens
from wa_rectify.camera.mask import Mask, hidden_by
from wa_rectify.camera.offsets import Offsets
from wa_rectify.camera.parametric_lens import EQUIDISTANT
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.errors import InputError
from wa_rectify.intrinsics.estimate import without_free_form
from wa_rectify.intrinsics.gravity import PredictedDown, predict_down
from wa_rectify.intrinsics.lens_prior import LensPrior
from wa_rectify.intrinsics.lines import MAX_LINES, AnyLens, Lines
from wa_rectify.intrinsics.pooling import pool_over_time
from wa_rectify.intrinsics.predicted_lens import predict_lenses
from wa_rectify.intrinsics.working_images import (
    LIT_SHARE,
    OneOrMoreImages,
    WorkingImages,
    with_shared_stretch,
)
from wa_rectify.io.files.image_file import read_image
from wa_rectify.network.inference import Network
from wa_rectify.options.lens import EstimationOptions
from wa_rectify.runtime.parallel import parallel_map
from wa_rectify.runtime.threads import executor
from wa_stitch.calibration.matching.back_to_back import BackToBack, find_back_to_back, with_equal_circles
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.rig.camera import MAX_CAMERAS
from wa_stitch.rig.hints import Hint, Hints

_MAX_RIG_LINES = 1200
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class CameraInput:
    images: WorkingImages
    lines: Lines
    lens_prior: LensPrior
    hint: Hint
    given_lens: Lens | None
    """A lens to keep as it is, at the frame's own size."""
    mask: Mask | None
    """What the panorama must not show."""
    free_form: Offsets | None
    """The free-form distortion, which is already removed from `images`."""
    predicted_downs: Sequence[PredictedDown]
    model: str = "none"
    """The network that predicted them."""

    @property
    def name(self) -> str:
        return self.images.name

    @property
    def hinted_rotation(self) -> Array | None:
        yaw, pitch, roll = self.hint.yaw_deg, self.hint.pitch_deg, self.hint.roll_deg
        return None if yaw is None else from_yaw_pitch_roll(yaw, pitch, roll)

    @property
    def is_fixed(self) -> bool:
        return self.hint.is_pose_fixed

    @property
    def rough_fov_deg(self) -> float:
        """The field of view as known before any solve, else 0."""
        if self.given_lens:
            return max(self.given_lens.fov_deg)
        if self.lens_prior.predicted:
            return self.lens_prior.candidates()[-1].fov_deg
        return self.hint.fov_deg or (180 if self.images.circle else 0)

    def describe_fov(self, lens: Lens) -> str:
        """The field of view as text. For a circular fisheye, that of its image circle."""
        if (circle := self.images.circle) is None:
            return "{:.1f}°×{:.1f}°".format(*lens.fov_deg)
        ray = lens.rays(self.in_frame(np.array([[circle.x + circle.radius, circle.y]])))[0]
        return f"{2 * np.degrees(np.fmin(np.arccos(ray[2]), lens.max_angle)):.0f}° across its image circle"

    def in_frame(self, points: Points) -> Points:
        """From working pixels to pixels of the frames as they were given."""
        size = self.images.size
        points = self.free_form.apply(points, size) if self.free_form else points
        return rescale(points, np.divide(self.images.frame_size, size))

    def with_longest_lines(self, count: int) -> "CameraInput":
        return replace(self, lines=self.lines.where(np.arange(len(self.lines)) < count))

    def at_instant(self, index: int) -> "CameraInput":
        """With the images of one instant alone. The lines and masks of all are kept."""
        images = self.images.at_instant(index)
        return replace(self, images=images.undistorted(self.free_form) if self.free_form else images)

    def with_circle_fov(self, fov_deg: float) -> AnyLens:
        """The given lens, or else an equidistant one that sees this much across the image circle."""
        if self.given_lens:
            return self.given_lens.resized(*self.images.size)
        return replace(self.lens_prior, fov_deg=None).with_fov(fov_deg, EQUIDISTANT)

    def candidates(self) -> Sequence[AnyLens]:
        lenses = self.lens_prior.candidates()
        return [self.given_lens.resized(*self.images.size)] * len(lenses) if self.given_lens else lenses


def rim_matches(inputs: Sequence[CameraInput]) -> BackToBack | None:
    if any(camera.is_fixed for camera in inputs):
        return None
    return find_back_to_back([camera.images for camera in inputs], [camera.mask for camera in inputs])


def closes_sphere(inputs: Sequence[CameraInput], rotations: Sequence[Array] | Array) -> bool:
    """Whether they are two circular fisheyes, back to back."""
    are_opposite = bool(rotations[0][:, 2] @ rotations[1][:, 2] < -0.95)
    return len(inputs) == 2 and are_opposite and all(camera.images.circle for camera in inputs)


def matches_in_frames(inputs: Sequence[CameraInput], matches: Matches) -> Matches:
    first, second = (inputs[index] for index in matches.pair)
    return Matches(*matches.pair, first.in_frame(matches.in_first), second.in_frame(matches.in_second))


def read_inputs(
    cameras: Sequence[OneOrMoreImages],
    names: Sequence[str] | None,
    lenses: Sequence[Lens | None] | None,
    masks: Sequence[Array | None] | None,
    hints: Hints,
    estimation: EstimationOptions,
) -> list[CameraInput]:
    names = _checked_names(names, len(cameras))
    hinted = _checked_hints(hints, names)
    aspects = [hint.pixel_aspect or estimation.pixel_aspect for hint in hinted]
    frames = parallel_map(WorkingImages.of, cameras, names, aspects)
    frames = list(with_equal_circles(frames if any(aspects) else with_shared_stretch(frames, cameras)))
    given = list(map(_given_lens, frames, _one_per_camera(lenses, Lens, names, "a Lens"), hinted))
    hidden = list(map(_mask, frames, _one_per_camera(masks, np.ndarray, names, "a mask image"), hinted))
    masked = []
    for images, hint, mask in zip(frames, hinted, hidden, strict=True):
        if not hint.is_pose_fixed:
            images.require_detail()
        masked.append(images.ignoring(mask.hidden(images.size)) if mask else images)
    usable = pool_over_time(masked)
    if len(usable[0].greys) > 1 and find_back_to_back(masked, hidden):
        # Thin rims need every instant, and their edge would be masked as a part of the rig.
        usable = masked
    unknown = [images for images, lens in zip(usable, given, strict=True) if not lens]
    network = None if estimation.model == "none" else Network(estimation.model)
    max_lines = min(_MAX_RIG_LINES // len(names), MAX_LINES)
    with executor("lines", 1) as background:
        raw_lines = background.submit(parallel_map, partial(Lines.find, max_count=max_lines), usable)
        predictions = iter(predict_lenses(unknown, estimation, network))
    priors = [
        LensPrior(images.size, None if lens else next(predictions), images.circle, hint.fov_deg, hint.fixed)
        for images, lens, hint in zip(usable, given, hinted, strict=True)
    ]
    correct = partial(without_free_form, estimation=estimation, max_count=max_lines)
    found = parallel_map(correct, raw_lines.result(), usable, priors)
    inputs = []
    for images, lens, mask, hint, lens_prior, (lines, free_form) in zip(
        usable, given, hidden, hinted, priors, found, strict=True
    ):
        predicted = lens_prior.predicted
        images = images.undistorted(free_form) if free_form else images
        downs = []
        if network and (hint.is_relative or not hint.is_pose_fixed):
            downs = predict_down(images.colours[0], network, predicted.prediction if predicted else None)
        inputs.append(
            CameraInput(images, lines, lens_prior, hint, lens, mask, free_form, downs, estimation.model)
        )
    return inputs


def _checked_names(names: Sequence[str] | None, count: int) -> Sequence[str]:
    if not 2 <= count <= MAX_CAMERAS:
        raise InputError(
            f"A rig has 2 to {MAX_CAMERAS} cameras, not {count}. Pass a list such as [left, right]."
        )
    names = names or [f"camera_{index}" for index in range(count)]
    if len(set(names)) != count or len(names) != count:
        raise InputError(f"Give each of the {count} cameras a name of its own.")
    return names


def _checked_hints(hints: Hints, names: Sequence[str]) -> list[Hint]:
    hinted = hints.for_cameras(names)
    for key in ("yaw_deg", "position_m"):
        missing = [name for name, hint in zip(names, hinted, strict=True) if getattr(hint, key) is None]
        if 0 < len(missing) < len(names):
            raise InputError(
                f"The hints have no {key} for {', '.join(missing)}. Give it for all, or for none."
            )
    return hinted


def _one_per_camera(
    items: Sequence[_Item | None] | None, kind: type[_Item], names: Sequence[str], what: str
) -> Sequence[_Item | None]:
    if items is None or not len(items):
        return [None] * len(names)
    if len(items) != len(names) or not all(item is None or isinstance(item, kind) for item in items):
        raise InputError(f"Give {what}, or None, for each of the {len(names)} cameras.")
    return items


def _given_lens(images: WorkingImages, lens: Lens | None, hint: Hint) -> Lens | None:
    lens = load_lens(hint.camera_info) if hint.camera_info else lens
    return lens and lens.for_frame(*images.frame_size, f"The frame of {images.name}")


def _mask(images: WorkingImages, image: Array | None, hint: Hint) -> Mask | None:
    """The user's mask and a fisheye's dark border, together."""
    parts = [images.circle.outside(images.size, LIT_SHARE)] if images.circle else []
    image = read_image(hint.mask) if hint.mask else image
    if image is not None:
        if image.ndim not in (2, 3) or not image.size:
            raise InputError(f"The mask of {images.name} has shape {image.shape}. Give an image.")
        parts.append(hidden_by(image))
        if parts[-1].mean() > 0.95:
            raise InputError(
                f"The mask of {images.name} hides nearly all of it. Paint it white where the picture is "
                "to be used and black elsewhere, with no transparency."
            )
    return Mask.of(*parts) if any(part.any() for part in parts) else None
