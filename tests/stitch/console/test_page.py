"""An installer sets a mast up from nothing, in a browser. The tests follow on from each other.

The command is used at a phone's size, and separate nodes at a desktop's.
"""

import re
import secrets
import signal
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from loopback import MEDIAMTX, MediaMtx
from support.browser import browser_page
from support.console import Command, HttpCameras, Nodes
from support.known import through
from support.live import until
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch import Hints, Rig

SIZES = {"command": {"width": 360, "height": 740}, "nodes": {"width": 1200, "height": 900}}
pytestmark = pytest.mark.skipif(not MEDIAMTX.exists(), reason="needs MediaMTX, which `make test` installs")


class Site:
    def __init__(self, program, cameras, page, rig_path):
        self.program, self.cameras, self.page, self.rig_path = program, cameras, page, rig_path
        self.worst = page.locator("#worst")

    def open(self, name):
        self.page.get_by_role("link", name=name, exact=True).press("Enter")
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        """By keyboard."""
        self.button(name).first.press("Enter")

    def picture(self, viewer):
        expect(viewer := self.page.locator(viewer)).not_to_have_class(re.compile("stale"))
        viewer.scroll_into_view_if_needed()
        return viewer

    def on_screen(self, viewer, point):
        """Where a pixel of the picture is."""
        place = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
        found = self.picture(viewer).locator("svg").evaluate(place, list(map(float, point)))
        return found["x"], found["y"]

    def tap(self, viewer, point):
        self.page.mouse.click(*self.on_screen(viewer, point))

    def calibrate(self):
        before = self.rig_path.read_bytes() if self.rig_path.exists() else None
        self.press("Calibrate")
        until(lambda: self.rig_path.exists() and self.rig_path.read_bytes() != before)
        expect(self.page.locator("#activity")).to_be_hidden()
        return Rig.load(self.rig_path)

    def saved(self):
        expect(self.button("Save the views")).to_be_enabled()
        self.press("Save the views")
        expect(self.page.locator("#unsaved")).to_have_text("Nothing has changed.")
        rig = Rig.load(self.rig_path)
        expect(self.page.locator("#viewer image")).to_have_attribute("width", str(rig.canvas.width))
        return rig


@pytest.fixture(scope="module", params=SIZES)
def site(request, tmp_path_factory, pictures):
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        server = stack.enter_context(closing(MediaMtx(folder)))
        cameras = stack.enter_context(closing(HttpCameras({"left": pictures[0], "right": pictures[1]})))
        settings = {
            "rig": folder / "rig.yaml",
            "stream": server.url("rtmp", "private/hunter2"),
            "stream_at_start": "false",
            "stream_rate_hz": 5,
            "auto_calibrate": "false",
            "watch": "ignore",
            "model": "none",
            "pool_s": 0,
        }
        if request.param == "command":
            program = Command(cameras.urls, settings)
        else:
            from support.robot import Robot, use_loopback

            use_loopback(stack.enter_context(pytest.MonkeyPatch.context()))
            robot = stack.enter_context(closing(Robot(f"robot_{secrets.token_hex(3)}", folder)))
            program = Nodes(robot, cameras.urls, settings | {"composed": "false"})
        stack.enter_context(closing(program)).start()
        page = stack.enter_context(browser_page(SIZES[request.param]))
        page.goto(program.url)
        yield Site(program, cameras, page, settings["rig"])


def test_cameras_are_aimed_with_no_rig(site, scene, pictures):
    expect(site.worst).to_contain_text("There is no rig")
    site.open("Aim")
    expect(overlaps := site.page.locator("#overlaps")).to_contain_text(re.compile(r"left and right \d+%"))
    left, right = scene.cameras
    rays = left.lens.rays(np.random.default_rng(0).uniform(0, left.lens.size, (2000, 2)))
    true = np.isfinite(
        right.lens.pixels(rays @ left.world_from_camera.T @ right.world_from_camera)[:, 0]
    ).mean()
    assert int(re.search(r"(\d+)%", overlaps.inner_text())[1]) == pytest.approx(100 * true, abs=6)


def test_a_silent_camera_is_named_and_its_calibration_can_be_cancelled(site, pictures):
    site.cameras.show(right=None)
    expect(site.worst).to_contain_text("right: ")
    expect(site.worst).to_have_class("status error")
    expect(site.page.get_by_label("Camera right", exact=True)).to_have_class(re.compile("stale"))
    site.open("Picture")
    site.press("Calibrate")
    expect(site.button("Cancel")).to_be_focused()
    site.page.reload()
    expect(site.page.locator("#activity")).to_be_in_viewport()
    site.press("Cancel")
    site.cameras.show(right=pictures[1])
    expect(site.worst).to_contain_text("its calibration was cancelled")
    assert not site.rig_path.exists()


def test_a_painted_mask_and_a_height_reach_the_calibration(site):
    site.open("Masks")
    site.page.mouse.move(*site.on_screen("#mask-viewer", (60, 60)))
    site.page.mouse.down()
    site.page.mouse.move(*site.on_screen("#mask-viewer", (200, 60)), steps=3)
    site.page.mouse.up()
    expect(site.page.locator("#mask-viewer .painted")).to_have_attribute("d", re.compile("M"))
    site.open("Vehicle")
    expect(site.page.locator("#no-top")).to_contain_text("does not know the ground")
    height = site.page.get_by_label("left: Height")
    height.fill("tall")
    height.press("Enter")
    expect(site.page.locator("#refusal")).to_contain_text("not a plain number")
    expect(site.page.locator("#refusal")).to_be_in_viewport()
    height.fill("1,6")
    height.press("Enter")
    setup = site.rig_path.with_suffix(".setup.yaml")
    until(lambda: Hints.load(setup).cameras["left"].height_m == 1.6)
    expect(site.page.locator("#refusal")).to_be_hidden()
    height.fill("")
    height.press("Enter")
    until(lambda: Hints.load(setup).cameras["left"].height_m is None)
    left, right = site.calibrate().cameras
    assert left.mask.hidden((640, 480))[[60, 60, 60, 200], [70, 190, 300, 130]].tolist() == [1, 1, 0, 0]
    assert right.mask is None
    expect(site.button("Calibrate")).to_be_focused()


def test_ground_points_are_tapped_and_corrected_in_a_magnifier(site):
    for side, point in (("First", (560, 400)), ("Second", (90, 410))):
        site.tap(f'[aria-label="{side} camera\'s picture"]', point)
        site.tap(f'[aria-label="{side} magnifier"]', np.add(point, [4, -3]))
    site.press("Add the point")
    expect(site.page.locator("#points")).to_contain_text("left at")
    (point,) = Hints.load(setup := site.rig_path.with_suffix(".setup.yaml")).ground_points
    assert [*point["left"], *point["right"]] == pytest.approx([564, 397, 94, 407], abs=0.3)
    site.press("Remove")
    until(lambda: not Hints.load(setup).ground_points)


def test_a_drive_says_what_it_needs_and_rough_places_become_hints(site):
    before = site.rig_path.read_bytes()
    site.press("Calibrate from a drive")
    expect(site.page.locator("#activity")).to_contain_text("Drive forward at walking pace.")
    site.press("Cancel")
    expect(site.page.locator("#activity")).to_be_hidden()
    assert site.rig_path.read_bytes() == before
    site.press("Fill in for a car")
    site.press("Save the places")
    left = until(
        lambda: (own := Hints.load(site.rig_path.with_suffix(".setup.yaml")).cameras["left"]).yaw_deg and own
    )
    assert (left.yaw_deg, left.pitch_deg, left.position_m, left.height_m) == (-90, -40, (-1, -1, 0.6), 1)
    assert left.mask.exists()


def test_a_seam_shows_its_quality_and_its_own_pixels(site, scene, pictures):
    site.open("Picture")
    seam = site.page.get_by_role("button", name=re.compile(r"left \| right"))
    expect(seam).to_have_class("status ok")
    seam.press("Enter")
    viewer, rig = site.picture("#viewer"), Rig.load(site.rig_path)
    for key in "++":
        viewer.press(key)
    until(lambda: float(viewer.locator("image").get_attribute("width")) < rig.canvas.width / 2)
    left, top, width, height = map(float, viewer.locator("svg").get_attribute("viewBox").split())
    assert np.isfinite([rig.to_camera(own, [[left + width / 2, top + height / 2]]) for own in (0, 1)]).all()
    lens = scene.cameras[1].lens
    site.cameras.show(right=through(pictures[1], lens, lens, from_yaw_pitch_roll(pitch_deg=1)))
    expect(seam).to_have_class("status warn")
    assert float(re.search(r"([\d.]+) px", seam.inner_text())[1]) == pytest.approx(5, abs=2)
    site.cameras.show(right=pictures[1])
    viewer.press("0")


def test_the_view_is_framed_by_hand(site):
    rig = Rig.load(site.rig_path)
    corners = np.array([[0.2, 0.1], [0.7, 0.5]]) * rig.canvas.size
    site.press("Crop")
    for corner in corners:
        site.tap("#viewer", corner)
    cropped = site.saved().canvas
    assert cropped.rays([[0, 0], cropped.size]) == pytest.approx(rig.canvas.rays(corners), abs=0.02)

    site.press("Drag")
    site.page.keyboard.press("Shift+ArrowRight")
    dragged = site.saved()
    assert dragged.canvas.pixels(cropped.rays([[100, 100]]))[0, 0] > 102

    horizon = np.array([[0.1, 0.3], [0.9, 0.5]]) * dragged.canvas.size
    site.press("Level")
    for point in horizon:
        site.tap("#viewer", point)
    down = site.saved().canvas.rig_from_view[:, 1]
    assert dragged.canvas.rays(horizon) @ down == pytest.approx([0, 0], abs=0.01)

    site.press("Frame afresh")
    assert site.saved().canvas.size == rig.canvas.size


def test_a_view_is_added_changed_and_removed(site):
    site.page.get_by_text("Projection, size and other views").press("Enter")
    site.press("Add the view")
    expect(site.button("virtual")).to_have_attribute("aria-pressed", "true")
    size = site.page.locator("#settings [name=size]")
    size.fill("300")
    size.press("Enter")
    expect(site.page.locator("#refusal")).to_contain_text("not two numbers")
    size.fill("300x200")
    size.press("Enter")
    expect(site.page.locator("#viewer image")).to_have_attribute("width", "300")
    site.press("Remove this view")
    expect(site.button("virtual")).to_have_count(0)


def test_rigs_are_named_compared_moved_and_listed_once(site, tmp_path):
    site.open("Rigs")
    rows = site.page.locator("#rigs article")
    rows.first.get_by_label("Name").fill("<b>mast")
    with site.page.expect_download() as download:
        site.button("Download").first.click()
    expect(rows.first.locator("b").first).to_contain_text("<b>mast · ")
    title, count = rows.first.locator("b").first.inner_text(), rows.count()
    rig = Rig.load(download.value.path())
    assert rig.name == "<b>mast"

    turned = replace(rig.cameras[1], rig_from_camera=from_yaw_pitch_roll(2) @ rig.cameras[1].rig_from_camera)
    replace(rig, name="weak", cameras=(rig.cameras[0], turned), warnings=("Few matches.",)).save(
        tmp_path / "a.yaml"
    )
    (tmp_path / "b.yaml").write_text("cameras: [")
    site.page.get_by_label("Upload").set_input_files(tmp_path / "b.yaml")
    expect(site.page.locator("#refusal")).to_contain_text("b.yaml is damaged")
    site.page.get_by_label("Upload").set_input_files(tmp_path / "a.yaml")
    expect(site.worst).to_contain_text("Few matches.")
    expect(site.worst).to_have_class("status warn")
    mast = rows.filter(has_text="<b>mast")
    mast.get_by_role("button", name="Compare").press("Enter")
    expect(mast.locator("td").nth(1)).to_have_text("1.00°")

    for name in ("<b>mast", "weak", "<b>mast", "weak"):
        rows.filter(has_text=f"{name} · ").get_by_role("button", name="Use this rig").press("Enter")
        expect(rows.first).to_contain_text(f"{name} · ")
    expect(rows).to_have_count(count + 1)
    expect(mast.locator("b").first).to_have_text(title.removesuffix(" · in use"))

    mast.get_by_role("button", name="Report").press("Enter")
    expect(
        site.page.frame_locator("iframe").get_by_text(f"Made on {rig.calibrated_at:%Y-%m-%d}")
    ).to_be_visible()
    site.page.go_back()
    expect(site.page.locator("#report")).to_be_hidden()
    expect(rows.first).to_be_visible()


def test_a_lost_rig_file_is_noticed_and_written_again(site):
    site.rig_path.unlink()
    site.open("Health")
    expect(site.page.locator("#notes")).to_contain_text("no longer holds the rig in use")
    site.open("Picture")
    assert site.saved().name == "weak"


def test_a_refused_stream_is_the_line_in_view(site):
    site.press("Start streaming")
    expect(site.worst).to_contain_text("Check the URL, the stream key and the password")
    expect(site.worst).to_have_class("status error")
    expect(site.worst).to_be_in_viewport()
    site.press("Stop streaming")
    expect(site.worst).not_to_contain_text("stream key")
    assert "hunter2" not in site.page.content()


def test_a_suspended_program_is_stale_and_a_stop_outlasts_a_restart(site):
    site.program.signal(signal.SIGSTOP)
    expect(site.worst).to_contain_text("No word from the program", timeout=4000)
    expect(site.page.locator("body")).to_have_class("stale")
    site.program.close()
    site.press("Calibrate")
    expect(site.page.locator("#refusal")).to_contain_text("The program did not answer")
    del site.program.settings["stream_at_start"]
    site.program.start()
    site.open("Health")
    expect(site.page.locator("body")).not_to_have_class("stale")
    expect(site.page.locator("#notes")).to_contain_text("It was stopped")
    expect(site.worst).to_contain_text("Few matches.")
