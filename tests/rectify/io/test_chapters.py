import pytest

from camcorder import GREY, write_clip
from rectify.io.test_video_files import number, numbered
from rectify.io.test_video_tracks import pip_times_s, pips, played
from wa_rectify.errors import InputError
from wa_rectify.io.files.chapter_names import grouped, is_video_set
from wa_rectify.io.files.chapters import open_video


def record_chapters(folder, names):
    """Five seconds each, with the frames numbered right through."""
    frames = numbered(10 * len(names))
    return [write_clip(folder / name, frames[10 * index :][:10], 2) for index, name in enumerate(names)]


@pytest.mark.parametrize(
    ("names", "given"),
    [
        (["part9.mp4", "part10.mp4", "part11.mp4"], "part*.mp4"),
        (["GOPR0042.MP4", "GP010042.MP4", "GP020042.MP4"], "GOPR0042.MP4"),
        (["gx010042.mp4", "gx020042.mp4", "gx030042.mp4"], "gx010042.mp4"),
        (["GH010042.MP4", "GH020042.MP4", "GH010043.MP4"], ""),
        ([f"00000{n}_2026-01-01_10-00-{5 * n:02}.ts" for n in (1, 2, 3)], ""),
    ],
)
def test_chapters_play_as_one_recording(tmp_path, names, given):
    paths = record_chapters(tmp_path, names)
    for clutter in (f"._{names[0]}", "GL010042.LRV", "notes.txt"):
        (tmp_path / clutter).write_text("Not a chapter.")
    video = open_video(str(tmp_path / given))
    assert is_video_set(str(tmp_path / given)) == (given not in names)
    assert (video.paths, video.rate, video.duration_s, video.frame_count) == (paths, 2, 15, 30)
    assert len(video.notes) == 1 and "3 files" in video.notes[0]
    assert list(map(number, video.images_at(tick / 2 for tick in range(99)))) == list(range(30))
    assert list(map(number, video.images_at([4.5, 9.9, 14.5]))) == [9, 20, 29]


def test_a_seek_opens_only_its_own_chapter(tmp_path):
    paths = record_chapters(tmp_path, ["1.mp4", "2.mp4", "3.mp4"])
    video = open_video(str(tmp_path))
    for path in paths[:2]:
        path.unlink()
    assert number(next(video.images_at([12]))) == 24


def test_a_shells_glob_gives_each_recording_once(tmp_path):
    names = ["GH010001.MP4", "GH010002.MP4", "GH020001.MP4", "GH020003.MP4"]
    paths = list(map(str, record_chapters(tmp_path, names)))
    assert grouped([*paths, "rtsp://camera/?a=[1]"]) == [paths[0], paths[1], paths[3], "rtsp://camera/?a=[1]"]
    assert [len(open_video(path).paths) for path in paths] == [2, 1, 1, 1]


def test_a_file_whose_name_looks_like_a_pattern_is_a_file(tmp_path):
    paths = record_chapters(tmp_path, ["clip[1].mp4", "clip1.mp4"])
    assert not is_video_set(str(paths[0])) and open_video(str(paths[0])).paths == paths[:1]


@pytest.mark.parametrize(
    ("names", "note"),
    [
        (["GH010001.MP4", "GH030001.MP4"], "missing between GH010001.MP4 and GH030001.MP4"),
        (["a1.mp4", "a2.mp4", "a4.mp4"], "missing between a2.mp4 and a4.mp4"),
        (["20260101_100000.mp4", "20260101_100105.mp4"], "60 s are missing"),
        (["back.mp4", "front.mp4"], "several cameras"),
        (["cam0.mp4", "cam1.mp4"], "several cameras"),
    ],
)
def test_doubtful_chapters_are_noted(tmp_path, names, note):
    record_chapters(tmp_path, names)
    (found,) = open_video(str(tmp_path)).notes[1:]
    assert note in found


def test_chapters_named_by_their_times_have_no_gap(tmp_path):
    record_chapters(tmp_path, ["20260101_100000.mp4", "20260101_100005.mp4", "20260101_100010.mp4"])
    assert len(open_video(str(tmp_path)).notes) == 1


def test_what_is_not_one_recording_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no videos"):
        open_video(str(tmp_path))
    with pytest.raises(InputError, match="No video matches"):
        open_video(f"{tmp_path}/*.mp4")
    record_chapters(tmp_path, ["1.mp4"])
    write_clip(tmp_path / "2.mp4", [GREY] * 3, 2)
    with pytest.raises(InputError, match=r"2\.mp4 is 32×32, but .*1\.mp4 is 160×32"):
        open_video(str(tmp_path))


def test_sound_runs_on_across_chapters(tmp_path):
    # The first chapter's sound is too long, and the second has none.
    for index, sound in enumerate([pips(1.5, [0.9, 1.2]), None, pips(1, [0.1])]):
        write_clip(tmp_path / f"{index}.mp4", [GREY] * 3, 3, sound)
    assert pip_times_s(played(open_video(str(tmp_path)), 0.5)) == pytest.approx([0.4, 1.6], abs=0.002)
