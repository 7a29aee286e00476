import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from camcorder import GREY, RATE_HZ, chatter, heard, write_clip
from rectify.io.test_video_tracks import record_tracks
from wa_rectify.io.files.video import Video
from wa_rectify.io.sources.line_up import line_up
from wa_rectify.io.sources.line_up.groups import Groups, Link

WIDTH, HEIGHT = 160, 120


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def lined_up(tmp_path):
    """Each camera is its pictures, at 10 Hz, and further arguments of `write_clip`."""

    def run(*cameras):
        paths = (write_clip(tmp_path / f"{n}.mov", own, 10, **more) for n, (own, more) in enumerate(cameras))
        return line_up(list(map(Video, paths)))

    return run


def blind(sound, codec="pcm_s16le"):
    return [GREY] * round(10 * len(sound) / RATE_HZ), {"sound": sound, "codec": codec}


def texture(rng, width=WIDTH):
    grey = cv2.resize(
        rng.uniform(40, 180, (HEIGHT // 4, width // 4)), (width, HEIGHT), None, 0, 0, cv2.INTER_CUBIC
    )
    return np.dstack([grey.astype(np.uint8)] * 3)


def turning(rng, turns, yaw_deg):
    """A camera with its own scenery, on a rig that makes these small turns."""
    picture, mount = texture(rng), Rotation.from_euler("y", yaw_deg, degrees=True)
    K = np.array([[100, 0, WIDTH / 2], [0, 100, HEIGHT / 2], [0, 0, 1]])
    warps = K @ Rotation.from_rotvec(mount.apply(turns)).as_matrix() @ np.linalg.inv(K)
    return [
        cv2.warpPerspective(picture, warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT) for warp in warps
    ]


def passing(picture, places):
    """A bright ball at each place in turn."""
    return [cv2.circle(picture.copy(), (round(x), round(y)), 7, (255, 255, 255), -1) for x, y in places]


def test_sound_lines_up_unlike_microphones(lined_up, rng):
    sound, starts_s = chatter(rng, 5 * RATE_HZ), np.array([0.5, 0, 1.737, 0.5])
    codecs = ["aac", "libmp3lame", "pcm_s16le", "pcm_s16le"]
    cut = (heard(rng, sound, 0)[round(start_s * RATE_HZ) :][: 3 * RATE_HZ] for start_s in starts_s)
    offsets_s, (note,) = lined_up(*map(blind, cut, codecs))
    assert offsets_s == pytest.approx(starts_s - 0.5, abs=0.004) and offsets_s[3] == 0
    assert "By their sound" in note
    typed = note.removesuffix(".").split("--time-offsets-s ")[1]
    assert list(map(float, typed.split(","))) == pytest.approx(offsets_s, abs=6e-4)


def test_a_few_clicks_line_up_by_their_times(lined_up, rng):
    clicks = np.isin(np.arange(3 * RATE_HZ), [15000, 19000, 30000, 37000]) * 0.9
    first, second = (own + rng.normal(0, 0.002, len(own)) for own in (clicks, clicks[8000:]))
    assert lined_up(blind(first), blind(second, "aac")).offsets_s == pytest.approx([0, 0.5], abs=0.01)


def test_sound_that_is_in_step_overrules_clocks_and_lengths(lined_up, rng):
    sound = heard(rng, chatter(rng, 4 * RATE_HZ), 10)
    cameras = blind(sound), blind(sound[160 : 2 * RATE_HZ + 160])
    for (_, more), second in zip(cameras, (0, 2), strict=True):
        more["tags"] = {"creation_time": f"2026-01-01T10:00:0{second}Z"}
    assert lined_up(*cameras) == ([0, 0], [])


@pytest.mark.parametrize("kind", ["beat", "clicks", "unrelated", "silence"])
def test_sound_that_proves_nothing_shifts_nothing(lined_up, rng, kind):
    count = 3 * RATE_HZ
    beat, click = np.resize(chatter(rng, 7000), count) / 20, 0.9 * (np.arange(count) == 9000)
    sounds = {
        "beat": (beat, np.roll(beat, 3000)),
        "clicks": (click, np.roll(click, 8000)),
        "unrelated": (chatter(rng, count) / 20, chatter(rng, count) / 20),
        "silence": (0 * click, 0 * click),
    }
    assert lined_up(*map(blind, sounds[kind])) == ([0, 0], [])


def test_a_camera_that_hears_nothing_is_named(lined_up, rng):
    sound = heard(rng, chatter(rng, 3 * RATE_HZ), 10)
    offsets_s, notes = lined_up(blind(sound), blind(0 * sound), blind(sound[RATE_HZ:]))
    assert offsets_s == [0, 0, 1] and "in step with" in notes[1] and "1.mov" in notes[1]


def test_shake_lines_up_cameras_that_face_apart(lined_up, rng):
    turns = rng.normal(0, 0.003, (52, 3))
    films = [turning(rng, turns[start:][:40], yaw_deg) for start, yaw_deg in ((0, 0), (12, 180), (1, 90))]
    offsets_s, (note,) = lined_up(*((film, {}) for film in films))
    # One frame is left to calibration.
    assert offsets_s == pytest.approx([0, 1.2, 0], abs=0.11) and offsets_s[2] == 0 and "motion" in note


def test_a_steady_vibration_is_ambiguous(lined_up, rng):
    turns = np.resize(rng.normal(0, 0.003, (7, 3)), (45, 3))
    assert lined_up((turning(rng, turns[:40], 0), {}), (turning(rng, turns[3:43], 90), {})) == ([0, 0], [])


@pytest.mark.parametrize(
    ("switches", "second_end", "offset_s"),
    # One change alone could be each camera's own. It counts only if the lengths agree with it.
    [((12, 17, 26), 34, 0.8), ((20,), 36, 0.8), ((20,), 31, 0)],
)
def test_a_lamp_lines_up_fixed_cameras(lined_up, rng, switches, second_end, offset_s):
    gains = 1 - 0.3 * (np.searchsorted(switches, np.arange(36)) % 2)
    first, second = (
        [cv2.convertScaleAbs(own, alpha=g) for g in gains] for own in (texture(rng), texture(rng))
    )
    assert lined_up((first, {}), (second[8:second_end], {})).offsets_s == pytest.approx([0, offset_s])


def test_a_thing_that_moves_in_the_overlap_lines_up_fixed_cameras(lined_up, rng):
    film = passing(texture(rng, 220), rng.uniform((70, 20), (150, 100), (84, 2)))
    left, right = [own[:, :WIDTH].copy() for own in film], [own[:, -WIDTH:].copy() for own in film]
    assert lined_up((left[12:], {}), (right[:72], {})).offsets_s == pytest.approx([0, -1.2], abs=0.03)


@pytest.mark.parametrize("is_overlapping", [False, True])
def test_a_thing_that_passes_one_camera_and_then_the_other_is_no_lag(lined_up, rng, is_overlapping):
    """If they share the background, the thing is so near that parallax makes it 0.8 s late."""
    background = texture(rng)
    films = [
        passing(own, [(5 * (tick - late), 60) for tick in range(count)])
        for own, late, count in ((background, 0, 44), (background if is_overlapping else texture(rng), 8, 40))
    ]
    offsets_s, (note,) = lined_up(*((film, {}) for film in films))
    assert offsets_s == [0, 0] and "lengths differ by 0.4 s" in note


@pytest.mark.parametrize(
    ("tag", "values", "counts", "offset_s", "words"),
    [
        (
            "creation_time",
            ("2026-01-01T10:00:00Z", "2026-01-01T10:00:02Z"),
            (34, 10),
            2.4,
            "clocks and lengths",
        ),
        ("timecode", ("23:59:59:08", "00:00:00:03"), (15, 10), 0.5, "timecodes and lengths"),
        (
            "creation_time",
            ("2026-01-01T10:00:00Z", "2026-01-01T10:00:02Z"),
            (25, 25),
            0,
            "right, give --time-offsets-s 0,2.",
        ),
        (
            "creation_time",
            ("2026-01-01T10:00:00Z", "2026-01-01T10:07:00Z"),
            (15, 10),
            0,
            "together, give --time-offsets-s 0,0.5.",
        ),
        ("timecode", ("10:00:00:00", "10:00:00:05"), (10, 10), 0, "timecodes differ by 0.5 s"),
    ],
)
def test_clocks_count_only_if_the_lengths_agree_with_them(lined_up, tag, values, counts, offset_s, words):
    cameras = (([GREY] * count, {"tags": {tag: value}}) for value, count in zip(values, counts, strict=True))
    offsets_s, (note,) = lined_up(*cameras)
    assert offsets_s == pytest.approx([0, offset_s]) and words in note


def test_tracks_of_one_file_go_by_their_stamps(tmp_path):
    path = record_tracks(tmp_path / "a.mkv", [(32, 9, 0), (32, 9, 0)], first_ticks=(0, 3))
    assert line_up([Video(path, 0), Video(path, 1)]).offsets_s == pytest.approx([0, 0.3])


def test_lags_must_add_up_around_the_rig():
    ring, triangle = Groups(16), Groups(3)
    links = [Link(a, b, 0.5 * (b - a), 9) for a, b in ring.open_pairs(range(16))]
    ring.join([*links, Link(0, 15, -3, 1)], "sound", 0.05)
    triangle.join([Link(0, 1, 1), Link(1, 2, 1), Link(0, 2, 5)], "sound", 0.05)
    assert ring.offsets_s() == pytest.approx(0.5 * np.arange(16)) and triangle.offsets_s() == [0, 0, 0]
