import time
from contextlib import closing

import av
import numpy as np
import pytest

from support.rtsp_camera import G711, RtspCamera
from wa_rectify.io.address import CAMERA_SCHEMES, Url
from wa_rectify.io.connection import LoginError
from wa_rectify.io.sources.network_camera import network_captures
from wa_rectify.options.video import DecoderOptions

GREY = [np.full((48, 64, 3), 90, np.uint8)] * 25
OTHER_AUDIO = "m=audio 0 RTP/AVP 97\r\na=rtpmap:97 {}/8000\r\na=control:audio\r\n"


def captures_of(camera, login=""):
    url = Url.parse(camera.url.replace("//", f"//{login}"), CAMERA_SCHEMES)
    return closing(network_captures(url, DecoderOptions()))


def test_no_sound_is_lost_when_frames_are_skipped(keep):
    # In G.711's mu-law, the byte 255 - n stands for 8 n, up to n = 15.
    camera = keep(RtspCamera(GREY, G711, lambda number: bytes([255 - number]) * 320))
    levels, count = [], 0
    with captures_of(camera) as captures:
        while len(levels) < 15:
            levels += [frame.to_ndarray().mean() / 8 for frame in next(captures).sound]
            count += 1
            time.sleep(0.15)
    assert levels[0] <= 1 and set(np.diff(levels[:15])) == {1} and count < 10


@pytest.mark.parametrize(
    "fault",
    [
        {"audio": G711},
        {"audio": G711, "refuses_audio": True},
        {"audio": OTHER_AUDIO.format("UNHEARD"), "sound": lambda _: bytes(99)},
        {"audio": OTHER_AUDIO.format("MPEG4-GENERIC"), "sound": lambda _: b"\x07" * 99},
    ],
)
def test_broken_sound_does_not_hold_up_the_picture(keep, fault):
    camera, start_s = keep(RtspCamera(GREY, **fault)), time.monotonic()
    with captures_of(camera) as captures:
        first, second = next(captures), next(captures)
    assert first.image().mean() == pytest.approx(90, abs=2) and not (first.sound or second.sound)
    assert time.monotonic() - start_s < 0.95, "FFmpeg's own wait for sound is over a second"


def test_a_sha_256_login_works_or_is_named(keep):
    with captures_of(keep(RtspCamera(GREY, digests=["MD5", "SHA-256"])), "admin:s3cret@") as captures:
        if int(av.__version__.split(".")[0]) >= 19:
            assert next(captures).size == (64, 48)
        else:
            with pytest.raises(LoginError, match=r"SHA-256 digest login.*MD5"):
                next(captures)
