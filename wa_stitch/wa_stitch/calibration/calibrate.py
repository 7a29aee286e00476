"""The stages of a calibration, in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from wa_rectify.errors import InputError
from wa_rectify.fit.lines import Lines
from wa_rectify.fit.pictures import Frames, Pictures
from wa_rectify.lens import Lens
from wa_rectify.settings import validated
from wa_stitch.calibration import refusals
from wa_stitch.calibration.adjust import adjust
from wa_stitch.calibration.features import find_features, is_overlay, match_features
from wa_stitch.calibration.horizon import level_rotations
from wa_stitch.calibration.matches import Matches
from wa_stitch.calibration.search import first_guess
from wa_stitch.calibration.tracking import track_overlap
from wa_stitch.calibration.verify import checked_error_px, confirmed_overlaps, hold_out
from wa_stitch.camera import MAX_CAMERAS, Camera
from wa_stitch.exposure import exposure_gains
from wa_stitch.framing import frame_view
from wa_stitch.rig import Rig
from wa_stitch.view import View


def calibrate(
    cameras: Sequence[Frames],
    *,
    lenses: Sequence[Lens | None] | None = None,
    names: Sequence[str] | None = None,
    **view: Any,
) -> Rig:
    """Find a rig from what its cameras see, or raise CalibrationError.

    Each camera gives an image, or a list in which equal places are the same instant. `lenses` are used as
    they are, and None is measured. Other options are the fields of `View`.
    """
    wanted = validated(View, view, "Cannot calibrate with these options")
    pictures, given = _read_inputs(cameras, lenses, names)
    lines = [Lines.find(each.greys) for each in pictures]
    working = [lens and lens.resized(*each.size) for lens, each in zip(given, pictures, strict=True)]
    geometry, rough = first_guess(pictures, working, match_cameras(pictures))
    geometry = adjust(geometry, rough, lines)
    geometry = adjust(geometry, rough, lines)
    for _ in range(2):
        overlaps = [
            track_overlap(pictures, geometry, *pair) for pair in combinations(range(len(pictures)), 2)
        ]
        used, held_out = zip(*map(hold_out, confirmed_overlaps(pictures, overlaps)), strict=True)
        geometry = adjust(geometry, used, lines)
    error_px = checked_error_px(pictures, geometry, held_out)
    found = [
        Camera(each.name, given[index] or geometry.ros_lens(index).resized(*each.frame_size), rotation)
        for index, (each, rotation) in enumerate(zip(pictures, level_rotations(geometry, lines), strict=True))
    ]
    gains = exposure_gains(found, [each.colour for each in pictures])
    found = [replace(camera, gain=tuple(gain)) for camera, gain in zip(found, gains.tolist(), strict=True)]
    return Rig(tuple(found), frame_view(found, wanted), error_px)


def match_cameras(pictures: Sequence[Pictures]) -> list[Matches]:
    """Candidate matches for every pair of cameras, over all instants, without those on overlays."""
    features = [[find_features(grey) for grey in each.greys] for each in pictures]
    candidates = []
    for first, second in combinations(range(len(pictures)), 2):
        instants = zip(features[first], features[second], strict=False)
        matches = Matches.joined([match_features(first, second, *instant) for instant in instants])
        overlay = is_overlay(matches)
        if (
            len(np.unique(matches.in_first[overlay] // 64, axis=0))
            > 0.3 * np.prod(pictures[first].size) / 64**2
            and overlay.mean() > 0.8
        ):
            raise refusals.same_view(pictures[first].name, pictures[second].name)
        candidates.append(matches.where(~overlay))
    return candidates


def _read_inputs(
    cameras: Sequence[Frames], lenses: Sequence[Lens | None] | None, names: Sequence[str] | None
) -> tuple[list[Pictures], list[Lens | None]]:
    if not 2 <= len(cameras) <= MAX_CAMERAS:
        raise InputError(
            f"A rig has 2 to {MAX_CAMERAS} cameras, not {len(cameras)}. Pass a list such as [left, right]."
        )
    names = names or [f"camera_{index}" for index in range(len(cameras))]
    lenses = lenses or [None] * len(cameras)
    if len(lenses) != len(cameras) or not all(isinstance(lens, Lens | None) for lens in lenses):
        raise InputError(f"Give a Lens, or None, for each of the {len(cameras)} cameras.")
    if len(set(names)) != len(cameras) or len(names) != len(cameras):
        raise InputError(f"Give each of the {len(cameras)} cameras a name of its own.")
    pictures = [Pictures.of(frames, name) for frames, name in zip(cameras, names, strict=True)]
    return pictures, [
        lens and lens.for_frame(*each.frame_size, f"The frame of {each.name}")
        for lens, each in zip(lenses, pictures, strict=True)
    ]
