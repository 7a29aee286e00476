"""Earlier rigs and reports."""

import base64
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from support.known import rig_of, street
from wa_rectify import InputError
from wa_stitch import Rig, examine
from wa_stitch.report import report
from wa_stitch.rig.store import RigStore


def saved(folder, count):
    store = RigStore(folder / "rig.yaml")
    rig = rig_of()
    for number in range(1, count + 1):
        store.save(replace(rig, error_px=number), f"report {number}")
    return store


def test_going_back_loses_nothing(tmp_path):
    store = saved(tmp_path, 3)
    assert store.restore().error_px == Rig.load(store.path).error_px == 2
    assert store.report_path.read_text() == "report 2"
    assert store.restore("1").error_px == 1
    assert store.restore(store.earlier()[0]).error_px == 3
    assert store.restore().error_px == 2
    with pytest.raises(InputError, match=r"no earlier rig named \.\./rig. Choose from 0003_"):
        store.restore("../rig")


def test_a_damaged_earlier_rig_changes_nothing(tmp_path):
    store = saved(tmp_path, 2)
    (store.history / f"{store.earlier()[0]}.yaml").write_text("cameras: [")
    with pytest.raises(InputError, match="damaged"):
        store.restore()
    assert store.load().error_px == 2


def test_only_the_oldest_of_our_own_files_go(tmp_path, monkeypatch):
    monkeypatch.setattr("wa_stitch.rig.store.MAX_EARLIER", 2)
    (tmp_path / "rig.history").mkdir()
    (tmp_path / "rig.history/best.yaml").touch()
    store = saved(tmp_path, 5)
    assert [Rig.load(store.history / f"{name}.yaml").error_px for name in store.earlier()] == [4, 3]
    assert len(list(store.history.iterdir())) == 5


def test_the_report_holds_its_pictures_and_keeps_names_text_and_masks_hidden():
    left, right = (frame.copy() for frame in street()[1])
    mask = np.full((600, 800), 255, np.uint8)
    mask[100:200, 600:700], left[110:190, 610:690] = 0, (255, 0, 255)
    calibration = examine([left, right], names=['<script>"port"', "starboard"], masks=[mask, None])
    page = report(calibration)
    assert "<script" not in page and "&lt;script&gt;&quot;port&quot; and starboard" in page
    assert f"{calibration.rig.error_px:.2f} px" in page and page.count("<svg") == 2
    assert not re.search(r"(src|href)=\"(?!data:)", page)
    data = [np.frombuffer(base64.b64decode(text), np.uint8) for text in re.findall(r"base64,([^\"]+)", page)]
    panorama, _, camera, _ = (cv2.imdecode(image, cv2.IMREAD_COLOR) for image in data)
    for picture in (panorama, camera):
        assert picture.std() > 30 and not cv2.inRange(picture, (200, 0, 200), (255, 60, 255)).any()


def test_naming_a_rig_keeps_its_comments_and_its_date(tmp_path):
    store = saved(tmp_path, 2)
    (path,) = store.earlier_paths()
    path.write_text(f"# Measured in May.\n{path.read_text()}")
    date = path.stat().st_mtime_ns
    for name in ("first", 'no: "é" #1'):
        store.rename(path, name)
    assert path.read_text("utf-8").startswith("# Measured in May.") and path.stat().st_mtime_ns == date
    assert store.restore(name).error_px == 1
