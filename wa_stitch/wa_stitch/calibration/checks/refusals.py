"""The messages with which a calibration is refused. Each names a cause and a remedy."""

from collections.abc import Collection, Sequence

from wa_rectify.errors import CalibrationError, Refusal
from wa_stitch.calibration.inputs import CameraInput

_HINTS = "Or give each camera's rough field of view and yaw as hints."
_FIX = "If you know the cameras' angles, give them as hints and set fixed."
_SURE_OVERLAP_DEG = 540
MIRROR_REMEDY = (
    "Switch its mirroring off, or add #mirror to its address, as in rear.mp4#mirror. If cameras share a "
    "source, give each its cell, as in both.mp4#cell=1/2x1 both.mp4#cell=2/2x1#mirror."
)


class NoOverlapError(CalibrationError):
    connected: Collection[int]
    """The cameras that are joined to the first."""


def no_overlap(inputs: Sequence[CameraInput], connected: Collection[int]) -> NoOverlapError:
    refusal = NoOverlapError(*_no_overlap(inputs, connected))
    refusal.connected = connected
    return refusal


def _no_overlap(inputs: Sequence[CameraInput], connected: Collection[int]) -> tuple[Refusal, str]:
    reached, rest = (
        ", ".join(camera.name for index, camera in enumerate(inputs) if (index in connected) == side)
        for side in (True, False)
    )
    if len(inputs) == 2 and all(camera.images.circle for camera in inputs):
        return (
            Refusal.NO_OVERLAP,
            f"Found no shared view between the fisheyes {reached} and {rest}. Back to back, each must "
            "see about 190°, with detail at its rim. Otherwise give their field of view and yaws as hints, "
            "and set fixed.",
        )
    fovs_deg = [camera.rough_fov_deg for camera in inputs]
    if sum(fovs_deg) > _SURE_OVERLAP_DEG and min(fovs_deg) > 140:
        return (
            Refusal.TOO_FAR_APART,
            f"Lenses this wide must overlap, but nothing looks alike between {reached} and {rest}. That "
            "happens when cameras stand far apart compared with what they see, as on the sides of a vehicle. "
            "Calibrate while the vehicle drives and turns, or in an open place. Or give rough angles and "
            "positions, and one height_m, with no pose fixed, as in examples/vehicle_hints.yaml.",
        )
    return (
        Refusal.NO_OVERLAP,
        f"Found no shared view between {reached} and {rest}. Burnt-in text does not count. Check that these "
        "are the right cameras, turn them until about a quarter of each picture overlaps, and have something "
        "with detail in that part, a few metres away. If you gave calibrations, check that each is its "
        f"camera's. {_HINTS if inputs[0].hinted_rotation is None else _FIX}",
    )


def mirrored(suspects: Sequence[str]) -> CalibrationError:
    check = " See in which of them text reads backwards." * (len(suspects) > 1)
    return CalibrationError(
        Refusal.NO_OVERLAP,
        f"{' or '.join(suspects)} gives a mirror image, as a reversing camera does.{check} {MIRROR_REMEDY}",
    )


def look_alike(first: str, second: str) -> CalibrationError:
    return CalibrationError(
        Refusal.NO_OVERLAP,
        f"{first} and {second} see a like pattern, such as rows of windows, but not the same place: the "
        "marks between its repeats differ. Turn them until about a quarter of each picture overlaps, and put "
        f"something distinct in that part. {_HINTS}",
    )


def same_view(first: str, second: str) -> CalibrationError:
    return CalibrationError(
        Refusal.SAME_VIEW,
        f"{first} and {second} show the same picture. Check that one source is not given twice, and that the "
        "cameras are turned apart.",
    )


def same_direction(names: Sequence[str]) -> CalibrationError:
    return CalibrationError(
        Refusal.SAME_VIEW,
        f"{' and '.join(names)} look the same way, as a stereo pair does, so together they see no more than "
        "one. Turn them apart until about a quarter of each picture overlaps.",
    )


def unmeasured_lenses(names: Sequence[str]) -> CalibrationError:
    return CalibrationError(
        Refusal.NO_LINES,
        f"{' and '.join(names)} stand apart and see almost no straight edges, so their lenses cannot be "
        "measured. Show them buildings, or give their rough field of view as a hint, or their camera_info.",
    )


def poor_fit(first: CameraInput, second: CameraInput, error_px: float) -> CalibrationError:
    is_given = first.given_lens or second.given_lens
    lenses = "Check that each calibration belongs to its camera, or leave them out. " if is_given else ""
    return CalibrationError(
        Refusal.POOR_FIT,
        f"{first.name} and {second.name} overlap, but no rig lines them up: {error_px:.1f} px of error "
        f"remains. {lenses}Hold the rig still, and point it at things that are far away compared with the "
        f"gap between cameras. {_FIX}",
    )
