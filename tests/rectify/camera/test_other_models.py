"""Models that ROS does not have. The truth is OpenCV, or each paper's formula from pixels to rays."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from support.calibration_files import BASALT, CAMODOCAL, FISHEYE, GYROFLOW, OCAMCALIB, OMNIDIR, PINHOLE, ROS
from wa_rectify import InputError, load_lens, save_lens
from wa_rectify.arrays import grid_points, unit

PIXELS = grid_points(np.linspace(0, 799, 23), np.linspace(0, 599, 19))
NO_POSE = np.zeros(3), np.zeros(3)


@pytest.fixture
def load(tmp_path):
    def load(text, name=""):
        (tmp_path / "lens").write_text(text)
        return load_lens(f"{tmp_path}/lens{name}")

    return load


def kalibr(model, intrinsics, distortion="none", coefficients=()):
    camera = {"camera_model": model, "intrinsics": intrinsics, "resolution": [800, 600]}
    return yaml.dump(
        {"cam0": camera | {"distortion_model": distortion, "distortion_coeffs": [*coefficients]}}
    )


def basalt(model, **intrinsics):
    cameras = [{"camera_type": model, "intrinsics": intrinsics}]
    return json.dumps({"value0": {"intrinsics": cameras, "resolution": [[800, 600]]}})


def ros(model, matrix, coefficients):
    values = {"distortion_model": model, "K": np.ravel(matrix).tolist(), "D": coefficients}
    return yaml.dump({"width": 800, "height": 600, **values})


def plane(fx, fy, cx, cy):
    points = (PIXELS - [cx, cy]) / [fx, fy]
    return points, np.square(points).sum(axis=1)


@np.errstate(invalid="ignore")
def extended_unified_rays(alpha, beta, *pinhole):
    points, r2 = plane(*pinhole)
    z = (1 - beta * alpha**2 * r2) / (alpha * np.sqrt(1 - (2 * alpha - 1) * beta * r2) + 1 - alpha)
    return unit(np.column_stack([points, z]))


@np.errstate(invalid="ignore")
def off_sphere(rays, xi):
    """Where rays from a point that is `xi` behind a unit sphere's centre leave it."""
    z = rays[:, 2:]
    return (xi * z + np.sqrt(1 - xi**2 * (1 - z**2))) * rays - [0, 0, xi]


def double_sphere_rays(xi, alpha, *pinhole):
    return off_sphere(extended_unified_rays(alpha, 1, *pinhole), xi)


def mei_rays(skew):
    points = np.linalg.solve([[610, skew], [0, 606]], (PIXELS - [402.5, 297.5]).T).T
    points = cv2.undistortPoints(points[:, None].copy(), np.eye(3), np.array([-0.12, 0.09, 0.001, -0.002]))
    return off_sphere(unit(np.column_stack([points[:, 0], np.ones(len(points))])), 1.4)


def fov_rays(w, *pinhole):
    points, r2 = plane(*pinhole)
    r = np.sqrt(r2)
    return unit(np.column_stack([points * (np.sin(r * w) / (2 * r * np.tan(w / 2)))[:, None], np.cos(r * w)]))


def scaramuzza_rays():
    down, right = np.linalg.solve([[1.002, -0.006], [0.001, 1]], (PIXELS[:, ::-1] - [296.5, 404.25]).T)
    back = np.polyval([4e-9, -1.1e-6, 1.5e-3, 0, -240], np.hypot(down, right))
    return unit(np.column_stack([right, down, -back]))


K = 150.5, 151.25, 399.5, 301.75
WIDE = {"fx": 220, "fy": 221, "cx": 398, "cy": 303}
MEI = [-0.12, 0.09, 0.001, -0.002]
CASES = {
    "basalt ds": (BASALT, ":0", double_sphere_rays(-0.25, 0.58, *K), 115),
    "kalibr ds": (kalibr("ds", [-0.25, 0.58, *K]), "", double_sphere_rays(-0.25, 0.58, *K), 115),
    "kalibr eucm": (
        kalibr("eucm", [0.6, 1.1, *WIDE.values()]),
        "",
        extended_unified_rays(0.6, 1.1, *WIDE.values()),
        115,
    ),
    "basalt eucm": (
        basalt("eucm", **WIDE, alpha=0.6, beta=1.1),
        "",
        extended_unified_rays(0.6, 1.1, *WIDE.values()),
        115,
    ),
    "basalt ucm": (
        basalt("ucm", **WIDE, alpha=0.62),
        "",
        extended_unified_rays(0.62, 1, *WIDE.values()),
        115,
    ),
    "omnidir": (OMNIDIR, "", mei_rays(0.8), 105),
    "camodocal": (CAMODOCAL, "", mei_rays(0), 105),
    "kalibr omni": (kalibr("omni", [1.4, 610, 606, 402.5, 297.5], "radtan", MEI), "", mei_rays(0), 105),
    "fov": (
        kalibr("pinhole", [380, 381, 398, 303], "fov", [0.93]),
        "",
        fov_rays(0.93, 380, 381, 398, 303),
        70,
    ),
    "ocamcalib": (OCAMCALIB, "", scaramuzza_rays(), 115),
}


def assert_fits(lens, rays, pixels):
    """The stated errors are true, and small."""
    fit = lens.conversion
    for own, stated_px in ((lens, fit.error_px), (replace(lens, offsets=None), fit.error_without_offsets_px)):
        assert (
            0.3 * stated_px - 0.02 < np.hypot(*(own.project(rays) - pixels).T).max() < 1.2 * stated_px + 0.05
        )
    assert fit.error_px < 0.5
    assert np.degrees(np.linalg.norm(lens.rays(pixels) - rays, axis=1)).max() < 0.3


@pytest.mark.parametrize("case", CASES)
def test_each_model_is_fitted_as_well_as_it_says(load, case):
    text, name, rays, least_deg = CASES[case]
    lens = load(text, name)
    assert lens.conversion.max_angle_deg > least_deg
    covered = np.degrees(np.arccos(rays[:, 2])) < lens.conversion.max_angle_deg
    assert_fits(lens, rays[covered], PIXELS[covered])


@pytest.mark.parametrize("skew", [0.2, -1.5, 9])
def test_a_fisheyes_skew_is_kept_where_it_matters(load, tmp_path, skew):
    matrix = FISHEYE.camera_matrix + np.diag([skew, 0], 1)
    lens = load(ros("fisheye", matrix, list(FISHEYE.distortion)))
    rays = FISHEYE.rays(PIXELS * 0.96 + [16, 12])
    rays = rays[rays[:, 2] > 0.05]
    true = cv2.fisheye.projectPoints(
        rays[None], *NO_POSE, matrix, np.array(lens.distortion), alpha=skew / 310.5
    )
    assert_fits(lens, rays, true[0][0])
    assert replace(lens, offsets=None) == FISHEYE
    assert bool(lens.offsets) == (abs(skew) > 1)
    assert lens.resized(400, 300).conversion.error_px == lens.conversion.error_px / 2
    save_lens(lens, tmp_path / "saved.yaml")
    assert load_lens(tmp_path / "saved.yaml") == lens


@pytest.mark.parametrize(
    ("more", "name"), [([0.004, -0.001, 0.002, 0.001], "thin prism"), ([0, 0, 0, 0, 0.02, -0.01], "tilted")]
)
def test_thin_prism_and_tilt(load, more, name):
    coefficients = [*PINHOLE.distortion, 0, 0, 0, *more]
    lens, rays = load(ros("plumb_bob", PINHOLE.camera_matrix, coefficients)), PINHOLE.rays(PIXELS * 0.95 + 15)
    true = cv2.projectPoints(rays, *NO_POSE, PINHOLE.camera_matrix, np.array(coefficients))[0][:, 0]
    assert_fits(lens, rays, true)
    assert f"Fitted the {name}" in str(lens.conversion)


def test_ros_models_in_other_layouts_are_exact(load):
    pinhole = {"fx": 510.5, "fy": 512.25, "cx": 401.5, "cy": 298.75}
    eight = dict(zip(["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"], np.arange(1, 9) / 100, strict=True))
    rational = replace(PINHOLE, model="rational_polynomial", distortion=tuple(eight.values()))
    sections = {"mu": 310.5, "mv": 312.25, "u0": 399.5, "v0": 301.75}
    sections |= dict(zip(["k2", "k3", "k4", "k5"], FISHEYE.distortion, strict=True))
    vins = {"model_type": "KANNALA_BRANDT", "width": 800, "height": 600, "projection_parameters": sections}
    for lens, true in [
        (load(BASALT, ":cam1"), FISHEYE),
        (load(basalt("pinhole", **pinhole)), replace(PINHOLE, distortion=())),
        (load(basalt("pinhole-radtan8", **pinhole, **eight, rpmax=2.5)), rational),
        (load(yaml.dump(vins)), FISHEYE),
        (load(GYROFLOW), FISHEYE),
        (load(GYROFLOW.replace("310.5", "-310.5").replace("312.25", "-312.25")), FISHEYE),
        (load(GYROFLOW.replace("399.5", "250")), replace(FISHEYE, cx=400, cy=300)),
        (load(GYROFLOW.replace("399.5", "250").replace("false", "true")), replace(FISHEYE, cx=250)),
        (load(GYROFLOW.replace('stretch": 1.0', 'stretch": 2.0')), FISHEYE.resized(400, 600)),
    ]:
        assert (lens, lens.conversion) == (true, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kalibr("ds", [0.58, -0.25, *K]), "alpha is -0.25.*xi and then alpha"),
        (kalibr("ds", [0.58, *K]), "5 numbers.*xi, alpha, fx"),
        (kalibr("omni", [*K], "radtan", MEI), "needs xi"),
        (kalibr("omni", [1.4, *K], "equidistant", MEI), "joins the Mei model with equidistant"),
        (kalibr("omni", [1.4, 610, 606, 400, 300], "radtan", [-40.5, 0, 0, 0]), "almost none of the frame"),
        (kalibr("omni", [1.4, 610, 606, 400, 300], "radtan", [0, 0, 0.4, -0.3]), r"only to \d+\.\d px"),
        (kalibr("pinhole", [*K], "fov", MEI), "one coefficient"),
        (ROS.replace("plumb_bob", "ucm"), "needs alpha"),
        (basalt("fisheye624", **WIDE), "unknown name 'fisheye624'"),
        (basalt("ds", **WIDE, xi=0.1, alhpa=0.6), "did you mean 'alpha'"),
        (basalt("kb4", **WIDE, k1=0.1), "has no k2, k3, k4"),
        (BASALT.replace("[800, 600], ", ""), "resolution list of as many"),
        (GYROFLOW.replace('lens": null', 'lens": "gopro_superview"'), "stretched unevenly"),
        (GYROFLOW.replace('model": null', 'model": "ptlens"'), "ptlens model is not supported"),
        (OCAMCALIB.replace("296.5", "296,5"), "line 11: '296,5'"),
        (OCAMCALIB.replace("600 800", ""), "ends before its image size"),
        (OCAMCALIB.replace("3 380.5", "2 380.5"), "check the count"),
    ],
    ids=range(17),
)
def test_what_cannot_be_fitted_is_named(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)
