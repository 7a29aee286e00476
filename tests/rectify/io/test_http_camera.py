import base64
import time
from contextlib import closing, suppress
from http.client import parse_headers
from itertools import count, islice
from socketserver import StreamRequestHandler, ThreadingTCPServer

import cv2
import numpy as np
import pytest

from support.rtsp_camera import digest_is_right
from wa_rectify import InputError
from wa_rectify.io.address import CAMERA_SCHEMES, Url
from wa_rectify.io.connection import LoginError
from wa_rectify.io.sources.jpeg_stream import split_jpegs
from wa_rectify.io.sources.network_camera import network_captures
from wa_rectify.options.video import DecoderOptions
from wa_rectify.runtime.threads import start_thread

NOISE = np.random.default_rng(0).integers(0, 20, (48, 64, 3), np.uint8)
PICTURES = [NOISE + np.uint8(50 * number) for number in range(4)]
JPEGS = [cv2.imencode(".jpg", picture)[1].tobytes() for picture in PICTURES]
THUMBNAIL = b"Exif\0\0" + cv2.imencode(".jpg", NOISE[:8, :8])[1].tobytes()
MULTIPART = b"Content-Type: multipart/x-mixed-replace;boundary=cut\r\n"


def with_thumbnail(jpeg):
    return jpeg[:2] + b"\xff\xe1" + (len(THUMBNAIL) + 2).to_bytes(2, "big") + THUMBNAIL + jpeg[2:]


def reply(body, headers=b"", status=b"200 OK"):
    return b"HTTP/1.0 %b\r\n%b\r\n%b" % (status, headers, body)


def snapshot(data, length=None):
    return reply(data, b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n" % (length or len(data)))


@pytest.fixture
def camera():
    """Gives the numbers of the first pictures from a server whose replies `answer(path, headers)` makes."""

    class Handler(StreamRequestHandler):
        def handle(self):
            path = self.rfile.readline().split()[1].decode()
            with suppress(OSError):
                self.wfile.write(server.answer(path, parse_headers(self.rfile)))

    def numbers(answer, wanted=1, login="", path="/cam?key=s3cret"):
        server.answer = answer if callable(answer) else lambda *_: answer
        url = Url.parse(f"http://{login}127.0.0.1:{server.server_address[1]}{path}", CAMERA_SCHEMES)
        with closing(network_captures(url, DecoderOptions())) as captures:
            images = [capture.image() for capture in islice(captures, wanted)]
        errors = [[cv2.absdiff(image, picture).mean() for picture in PICTURES] for image in images]
        assert np.min(errors, axis=1).max() < 6
        return np.argmin(errors, axis=1).tolist()

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        start_thread("camera", server.serve_forever, 0.005)
        yield numbers
        server.shutdown()


@pytest.mark.parametrize(
    ("headers", "part"),
    [
        (MULTIPART, lambda jpeg: b"Content-Type: image/jpeg\r\n\r\n%b\r\n--cut\r\n" % jpeg),
        (MULTIPART + b"Content-Length: 0\r\n", lambda jpeg: b"--other\nContent-Length: 9\n\n%b\n" % jpeg),
        (b"Content-Type: text/html\r\n", lambda jpeg: b"--cut\r\n\r\n" + with_thumbnail(jpeg) + bytes(700)),
        (b"", lambda jpeg: jpeg),
        (MULTIPART, lambda jpeg: b"--cut\r\n\r\n" + jpeg[:-2]),
        (MULTIPART, lambda jpeg: JPEGS[0][:-400] + b"\r\n--cut\r\n\r\n" + jpeg),
    ],
    ids=["late boundary", "wrong lengths", "thumbnail", "bare", "no end marker", "cut pictures"],
)
def test_untidy_mjpeg_gives_each_whole_picture(camera, headers, part):
    assert camera(reply(b"".join(map(part, JPEGS)), headers), 4) == [0, 1, 2, 3]


def test_a_jpeg_is_given_at_its_last_byte_however_it_arrives():
    jpeg = with_thumbnail(JPEGS[0])
    pieces = (bytes([value]) for value in b"\xff--cut" + jpeg)
    assert next(split_jpegs(lambda: next(pieces))) == jpeg


@pytest.mark.parametrize(
    "still",
    [
        lambda number: snapshot(JPEGS[number] + THUMBNAIL),
        lambda number: snapshot(JPEGS[number], 1000),
        lambda number: reply(cv2.imencode(".png", PICTURES[number])[1].tobytes()),
    ],
)
def test_a_snapshot_is_polled(camera, still):
    requests, start_s = count(), time.monotonic()
    assert camera(lambda *_: still(next(requests) % 4), 3) == [0, 1, 2]
    assert time.monotonic() - start_s > 0.15


@pytest.mark.parametrize("algorithm", ["basic", "MD5", "MD5-sess", "SHA-256"])
def test_a_login_is_given_after_a_redirect_and_a_wrong_one_is_tried_once(camera, algorithm):
    wrong = []

    def answer(path, headers):
        if path != "/moved":
            return reply(b"", b"Location: /moved\r\n", b"302 Found")
        given = headers["Authorization"]
        if given == f"Basic {base64.b64encode(b'admin:s3cret@#').decode()}" or digest_is_right(
            given, "GET", "s3cret@#"
        ):
            return snapshot(JPEGS[1])
        wrong.extend([given] if given else [])
        asked = f'Digest realm="camera", qop="auth,auth-int", nonce="a=", algorithm={algorithm}'
        asked = 'Basic realm="camera"' if algorithm == "basic" else f"Negotiate, {asked}"
        return reply(b"", f"WWW-Authenticate: {asked}\r\n".encode(), b"401 Unauthorized")

    assert camera(answer, 2, "admin:s3cret%40%23@") == [1, 1]
    with pytest.raises(LoginError, match="refused the user name or password"):
        camera(answer, 1, "admin:guess@")
    assert len(wrong) == 1
    with pytest.raises(LoginError, match="asks for a login"):
        camera(answer)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (snapshot(b"<!DOCTYPE html><form>Password</form>"), "HTML web page"),
        (reply(b'{"error": 1}'), "text, which is not a picture"),
        (reply(b""), "answers with nothing"),
        (reply(bytes([1, 255, 7]) * 300), "unknown format"),
        (reply(b"--cut\r\n\r\nhello\r\n" * 99, MULTIPART), "no whole JPEG"),
        (reply(JPEGS[0][:-400] * 12, MULTIPART), "damaged, cut short"),
        (reply(b"", status=b"500 Oops"), "fault of its own .HTTP 500"),
        (reply(b"", status=b"503 Busy"), "busy"),
        (reply(b"", status=b"404 No"), "no stream at that path"),
        (reply(b"", b"Location: /again\r\n", b"302 Found"), "redirects in a loop"),
        (b"RTSP/1.0 400 Bad Request\r\n\r\n", "no valid HTTP reply"),
    ],
    ids=range(11),
)
def test_a_failure_names_its_cause(camera, answer, words):
    with pytest.raises(InputError, match=words) as caught:
        camera(answer)
    assert not any(word in str(caught.value) for word in ("s3cret", "password", "network"))
