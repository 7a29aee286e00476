"""Who may use the console."""

import cv2
import pytest
from playwright.sync_api import expect

from support.browser import browser_page
from support.commands import status_of
from support.console import Command

TOKEN = "a-long-enough-token"
NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture
def console(tmp_path, pictures, keep):
    files = {name: tmp_path / f"{name}.png" for name in (NAME, "right")}
    for path, picture in zip(files.values(), pictures, strict=True):
        cv2.imwrite(str(path), picture)
    settings = {"rig": tmp_path / "rig.yaml", "auto_calibrate": "false"}
    return lambda token: keep(Command(files, settings, WA_CONSOLE_TOKEN=token)).start().url


@pytest.fixture(scope="module")
def page():
    with browser_page({"width": 360, "height": 740}) as page:
        yield page


def test_it_asks_for_its_token_and_keeps_names_as_text(console, page):
    url = console(TOKEN)
    for path, method in (("cameras/1", "GET"), ("paint", "POST"), ("download_rig", "POST")):
        assert status_of(f"{url}/api/{path}", method, X_Console_Token="wrong") == 401
    page.goto(url)
    expect(wrong := page.get_by_text("That token is wrong")).to_be_hidden()
    for token in ("wrong", TOKEN):
        page.get_by_label("token").fill(token)
        page.get_by_role("button", name="Open").click()
        expect(wrong).to_be_visible(visible=token == "wrong")
    expect(page.get_by_role("button", name=f"Camera {NAME}")).to_be_visible()
    expect(page.get_by_text("No stream URL was given")).to_be_in_viewport()
    assert page.locator("img").count() == 0


def test_another_site_cannot_use_it(console, page, tmp_path):
    url = console("")
    assert status_of(f"{url}/api/state", X_Console_Token="none") == 200
    assert status_of(f"{url}/api/state", X_Console_Token="none", Host="evil.example") == 403
    assert status_of(f"{url}/api/calibrate", "POST") == 403
    for action in ("_rig", "report", "paint"):
        assert status_of(f"{url}/api/{action}", "POST", X_Console_Token="none") == 400

    # To a browser, localhost is another site than 127.0.0.1.
    elsewhere = url.replace("127.0.0.1", "localhost")
    page.route(f"{elsewhere}/", lambda route: route.fulfill(body="<p>Elsewhere", content_type="text/html"))
    page.goto(elsewhere)
    press = """([url, how]) => fetch(url, {method: 'POST', body: '{"camera": "right"}', ...how})
        .then(answer => answer.ok, () => false)"""
    for how in ({"mode": "no-cors"}, {"headers": {"X-Console-Token": "none"}}):
        assert not page.evaluate(press, [f"{url}/api/clear_mask", how])
    assert not (tmp_path / "rig.setup.yaml").exists()
