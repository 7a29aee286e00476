"""Gestures on a view's picture, as changes of its settings. Points are in the view's pixels."""

import numpy as np

from wa_rectify.arrays import Points, unit
from wa_rectify.camera.rotations import from_yaw_pitch_roll, to_yaw_pitch_roll
from wa_rectify.errors import InputError
from wa_rectify.views.projection import PROJECTIONS
from wa_rectify.views.view import ANGLES
from wa_stitch.rig.mounting import axes_of
from wa_stitch.rig.rig import Rig
from wa_stitch.views.view import GROUND_PROJECTIONS, View, idle_settings

Changes = dict[str, object]
_MIN_SPAN = np.radians(2)


def dragged(rig: Rig, name: str, ends: Points) -> Changes:
    """What lay under the first point comes to lie under the second. A panorama stays level."""
    view = rig.view(name)
    if view.projection == "top":
        forward, left = np.nan_to_num(np.subtract(*rig.showing(name).view_to_ground(ends))).tolist()
        return {"forward_m": view.forward_m + forward, "left_m": view.left_m + left}
    right, down = np.degrees(np.diff(_angles(rig, name, ends), axis=0)[0]).tolist()
    changes: Changes = {"yaw_deg": _wrapped(view.yaw_deg - right)}
    if view.projection in ("planar", "bowl"):
        return changes | {
            "pitch_deg": float(np.clip(view.pitch_deg + down, -90, 90 if view.projection == "planar" else 30))
        }
    return changes | ({"shift_deg": float(np.clip(view.shift_deg + down, -90, 90))} if view.fov_deg else {})


def levelled(rig: Rig, name: str, ends: Points) -> Changes:
    """The points lie on the horizon, or on an upright edge if one is above the other."""
    view, canvas = _of_sphere(rig, name, "levelled"), rig.canvas_of(name)
    normal, down = np.cross(*canvas.rays(ends)), canvas.rig_from_view[:, 1]
    if not np.linalg.norm(normal) > _MIN_SPAN:
        raise InputError("Those points are too close together, or opposite. Choose two that lie well apart.")
    normal, (across, along) = unit(normal), np.abs(np.diff(ends, axis=0)[0])
    down = np.sign(normal @ down) * normal if across > along else unit(down - (down @ normal) * normal)
    right, _, level_ahead = axes_of(down, canvas.rig_from_view[:, 2]).T
    # A virtual camera keeps looking where it did.
    ahead = canvas.rig_from_view[:, 2] if view.projection == "planar" else level_ahead
    yaw, pitch, roll = to_yaw_pitch_roll(np.column_stack([right, np.cross(ahead, right), ahead]))
    return {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": roll}


def cropped(rig: Rig, name: str, corners: Points) -> Changes:
    """To the box between two corners, at the cameras' resolution."""
    view, canvas = _of_sphere(rig, name, "cropped"), rig.canvas_of(name)
    angles = _angles(rig, name, np.clip(np.sort(corners, axis=0), -0.5, np.array(canvas.size) - 0.5))
    if not (np.diff(angles, axis=0) > _MIN_SPAN).all():
        raise InputError("That crop is too small. Choose two opposite corners.")
    middle, fov_deg = angles.mean(axis=0), np.degrees(np.ptp(angles, axis=0)).round(2)
    is_planar = view.projection == "planar"
    yaw, pitch = np.degrees(middle).tolist()
    turned = canvas.rig_from_view @ from_yaw_pitch_roll(yaw, -pitch if is_planar else 0)
    changes: Changes = dict(zip(ANGLES, to_yaw_pitch_roll(turned), strict=True))
    changes |= {"fov_deg": tuple(fov_deg.tolist()), "size": None, "keep_proportions": False, "shift_deg": 0.0}
    if is_planar:
        return changes
    unshifted = rig.with_view(changes, name).canvas_of(name)
    now = PROJECTIONS[view.projection].angles_at(unshifted.bounds)[:, 1].mean()
    return changes | {"shift_deg": float(np.degrees(now - middle[1]))}


def afresh(rig: Rig, name: str) -> Changes:
    """Every setting but the projection goes back to its default."""
    return View().model_dump(exclude={"projection", *idle_settings(rig.view(name).projection)})


def _of_sphere(rig: Rig, name: str, done: str) -> View:
    if (view := rig.view(name)).projection in GROUND_PROJECTIONS:
        raise InputError(
            f"A {view.projection} view cannot be {done} by hand. Drag it, or change its settings."
        )
    return view


def _angles(rig: Rig, name: str, points: Points) -> Points:
    canvas = rig.canvas_of(name)
    return PROJECTIONS[canvas.projection].angles_at(
        (points - [canvas.cx, canvas.cy]) / [canvas.fx, canvas.fy]
    )


def _wrapped(angle_deg: float) -> float:
    return (angle_deg + 180) % 360 - 180
