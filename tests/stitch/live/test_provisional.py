"""An automatic rig is checked, and replaced by a better one. One that was asked for stays."""

import numpy as np
import pytest

from support.known import through
from support.live import until
from support.mast import Mast
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch import Rig
from wa_stitch.demo import DemoRig
from wa_stitch.demo.score import score
from wa_stitch.live.camera_monitor import Findings
from wa_stitch.live.movement import CameraMovement
from wa_stitch.live.provisional import Probation
from wa_stitch.rig.store import RigStore

NAMES = ["left", "right"]
ALIGNED, MISALIGNED = Findings(is_aligned=True, detail=1), Findings(is_aligned=False, detail=1)


@pytest.fixture(scope="module")
def blocked(scene, pictures):
    """A hoarding fills the overlap. It is so near that its parallax is 5°."""
    lens, (left, right) = scene.cameras[1].lens, DemoRig((640, 480), seed=3, baseline_m=0).frames()
    right = through(right, lens, lens, from_yaw_pitch_roll(yaw_deg=5))
    return np.hstack([pictures[0][:, :360], left[:, 360:]]), np.hstack([right[:, :280], pictures[1][:, 280:]])


def started(keep, path, pictures):
    mast = keep(Mast(dict(zip(NAMES, pictures, strict=True)), path))
    mast.start()
    return mast


def test_a_rig_made_behind_a_near_thing_is_replaced_after_a_restart_too(
    keep, tmp_path, scene, pictures, blocked
):
    first = started(keep, tmp_path / "rig.yaml", blocked)
    until(lambda: first.rigs.rig)
    first.close()
    wrong = Rig.load(first.path)
    assert score(wrong, scene).seam_px > 10
    second = started(keep, first.path, pictures)
    until(second.rigs.store.earlier)
    until(lambda: score(second.rigs.rig, scene).seam_px < 0.5)
    assert second.rigs.rig.canvas.size == wrong.canvas.size
    second.says("rig", "ok", "provisional")
    assert second.calibrate().success and not second.rigs.store.is_provisional()


def test_a_rig_made_in_fog_is_replaced(keep, tmp_path, scene, pictures):
    noise = np.random.default_rng(0).normal(0, 1.5, (2, 480, 640, 1))
    mast = started(keep, tmp_path / "rig.yaml", (170 + 0.12 * np.array(pictures) + noise).astype(np.uint8))
    foggy = until(lambda: mast.rigs.rig)
    mast.says("seams", "ok", "No camera has been seen to move")
    mast.pictures.update(zip(NAMES, pictures, strict=True))
    until(lambda: mast.rigs.rig is not foggy)
    assert score(mast.rigs.rig, scene).direction_deg < min(score(foggy, scene).direction_deg, 1)


def test_a_file_that_is_edited_while_it_runs_is_not_replaced(keep, tmp_path, pictures, blocked):
    mast = started(keep, tmp_path / "rig.yaml", blocked)
    until(lambda: mast.rigs.rig)
    mast.path.write_text(edited := mast.path.read_text() + "# Checked on site.\n")
    mast.pictures.update(zip(NAMES, pictures, strict=True))
    until(lambda: mast.rigs._probation is None)
    assert mast.path.read_text() == edited


def test_editing_the_file_ends_its_probation(tmp_path, good_rig):
    store = RigStore(tmp_path / "rig.yaml")
    store.save(good_rig, "", is_provisional=True)
    assert store.is_provisional()
    store.path.write_text(store.path.read_text() + "# Checked on site.\n")
    assert not store.is_provisional()


@pytest.mark.parametrize(("aligned", "needed"), [(0, 5), (40, 40), (5000, 600)])
def test_a_seam_must_fail_for_as_long_as_it_lined_up(good_rig, aligned, needed):
    probation = Probation(good_rig, 0)
    for findings in [ALIGNED] * aligned + [MISALIGNED] * (needed - 1):
        probation.note(findings)
    assert not probation.is_due(1)
    probation.note(MISALIGNED)
    assert probation.is_due(1)
    probation.note_try(1)
    assert not probation.is_due(30) and probation.is_due(31)


def test_a_knock_is_left_to_the_watch_setting(good_rig):
    probation = Probation(good_rig, 0)
    for _ in range(20):
        probation.note(
            Findings(movement=CameraMovement(("left",), True, 3, is_observed=True), is_aligned=False)
        )
    assert not probation.is_due(20)
