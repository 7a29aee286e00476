"""The manual's examples work, and its links lead somewhere."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from support.known import street
from wa_stitch import Hints, Rig, View
from wa_stitch.calibration.layout import Layout
from wa_stitch.demo.score import score

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_the_example_rig_looks_where_it_says(tmp_path):
    (tmp_path / "rig.yaml").write_text(examples("docs/rig-file.md", "yaml")[0])
    landed = Rig.load(tmp_path / "rig.yaml").to_panorama(1, [[511.5, 383.5]])
    np.testing.assert_allclose(landed, [[749.5 + 510 * np.radians(35), 299.5]], atol=1e-6)


def test_the_example_hints_are_read(tmp_path):
    (tmp_path / "hints.yaml").write_text(examples("docs/calibration.md", "yaml")[0])
    left, front = Hints.load(tmp_path / "hints.yaml").for_cameras(["left", "front"])
    assert (left.yaw_deg, front.mask) == (-90, tmp_path / "front_mask.png")


def test_the_vehicle_example_gives_a_ground_and_an_outline():
    names = ["front", "right", "back", "left"]
    layout = Layout.of(Hints.load(ROOT / "examples/vehicle_hints.yaml"), names)
    assert (layout.surface.ground_m, layout.surface.outline.size_m.tolist()) == (0, [4.4, 1.8])


def test_the_python_examples_run(tmp_path, monkeypatch):
    demo, (left, right) = street()
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("left.jpg", left)
    cv2.imwrite("right.jpg", right)
    names = {"left": left, "right": right, "image": left}
    for code in [*examples("README.md", "python"), *examples("docs/python.md", "python")]:
        exec(code, names)
    saved = Rig.load("rig.yaml")
    assert saved.canvas.width == 1920 and score(saved, demo).seam_px < 1
    assert names["panorama"].shape[1::-1] == saved.with_view(View(projection="equirectangular")).canvas.size
