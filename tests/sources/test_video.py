import subprocess
import sys
import threading

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.opener import open_source
from tests.support.media import difference, ffmpeg, scene, write_video

PICTURES = [scene(seed=seed) for seed in range(60)]


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "clip.avi", PICTURES, fps=20)


def test_every_frame_comes_with_its_time_whatever_the_name(video, caplog):
    source = open_source(video.rename(video.with_name("rtsp: 100%03d 李.JPG")))
    assert (source.length, source.fps, source.live, source.still) == (60, 20, False, False)
    for _ in range(2):
        frames = list(source)
        assert [frame.index for frame in frames] == list(range(60))
        assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 20)
        assert all(difference(f.image, p) < 5 and not f.gap for f, p in zip(frames, PICTURES, strict=True))
    assert not caplog.text


def test_real_clips_raise_no_false_alarm(data, caplog):
    for path in [*sorted((data / "signers").glob("*.mkv"))[:4], data / "scenes/man.gif"]:
        source = open_source(path)
        assert source.length - sum(1 for _ in source) in (0, 1)
    assert not caplog.text


def test_animated_gif_is_a_video(tmp_path):
    first, *rest = (Image.fromarray(picture) for picture in PICTURES[:3])
    first.save(tmp_path / "moving", "GIF", save_all=True, append_images=rest, duration=[100, 300, 100])
    assert [frame.time for frame in open_source(tmp_path / "moving")] == pytest.approx([0, 0.1, 0.4])


def test_sideways_ten_bit_video_comes_upright(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.rot90(scene(), -1))
    stored = ffmpeg("-i", tmp_path / "a.png", "-pix_fmt", "yuv420p10le", "-crf", "5", tmp_path / "a.mp4")
    (frame,) = open_source(ffmpeg("-i", stored, "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "b.mov"))
    assert difference(frame.image, scene()) < 5


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_all_eight_orientations_come_upright(tmp_path, turns, mirrored):
    """With pixels that are not square, which must be stretched before they are turned."""
    with av.open(path := tmp_path / "a.mov", "w") as video:
        track = video.add_stream("mjpeg", 30, {"qmin": "1", "qmax": "1"})
        track.codec_context.width, track.codec_context.height, track.codec_context.pix_fmt = 32, 48, "yuvj444p"
        track.codec_context.sample_aspect_ratio = 2
        track.set_display_rotation(90 * turns, hflip=mirrored)
        video.mux(track.encode(av.VideoFrame.from_ndarray(cv2.resize(scene(), (32, 48)), "bgr24")))
    (frame,) = open_source(path)
    turned = np.rot90(scene(), turns)
    assert difference(frame.image, turned[:, ::-1] if mirrored else turned) < 5


@pytest.mark.parametrize(
    ("name", "stored", "declared"),
    [
        ("pal.mpg", "120:96", ["-aspect", "16:9", "-r", "25"]),
        ("interlaced-hdv.ts", "128:96", ["-aspect", "16:9", "-r", "25", "-flags", "+ilme+ildct", "-top", "1"]),
        ("half-width.mp4", "86:96", ["-aspect", "16:9"]),
        ("half-height.mkv", "170:48", ["-aspect", "16:9"]),
    ],
)
def test_pixels_become_square(video, name, stored, declared):
    squeezed = ffmpeg(
        "-i", video, "-frames", "9", "-vf", f"scale={stored}", "-q:v", "2", *declared, video.with_name(name)
    )
    image = next(iter(open_source(squeezed))).image
    assert image.shape[:2] == pytest.approx((96, 171), abs=1)
    assert difference(cv2.resize(image, (64, 48)), PICTURES[0]) < 6


def test_the_containers_ratio_overrules_the_codecs(video):
    square = ffmpeg("-i", video, "-frames", "1", video.with_name("square.mp4"))
    (frame,) = open_source(ffmpeg("-i", square, "-c", "copy", "-aspect", "2:1", video.with_name("wide.mkv")))
    assert frame.image.shape == (48, 96, 3)


@pytest.mark.parametrize(("ending", "rate"), [(".h264", 10), (".h264", 30), (".hevc", 12.5), (".m2v", 50)])
def test_a_bare_stream_is_timed_as_it_declares(video, ending, rate):
    source = open_source(ffmpeg("-r", str(rate), "-i", video, "-frames", "8", video.with_suffix(ending)))
    assert source.fps == rate
    assert [frame.time for frame in source] == pytest.approx(np.arange(8) / rate)


def test_a_file_with_jpegs_inside_is_no_video(tmp_path):
    first, *rest = map(Image.fromarray, PICTURES)
    first.save(tmp_path / "album.pdf", save_all=True, append_images=rest)
    (tmp_path / "album.db").write_bytes(
        b"".join(bytes(100) + cv2.imencode(".jpg", one)[1].tobytes() for one in PICTURES)
    )
    for path in tmp_path.iterdir():
        with pytest.raises(SourceError, match="not a picture"):
            open_source(path)


def test_sound_with_a_cover_is_no_video(tmp_path):
    cv2.imwrite(str(tmp_path / "cover.png"), scene())
    song = ffmpeg(
        "-f", "lavfi", "-i", "sine=d=0.1", "-i", tmp_path / "cover.png", "-map", "0", "-map", "1", tmp_path / "a.mp3"
    )
    with pytest.raises(SourceError, match="holds no video"):
        open_source(song)


@pytest.mark.parametrize("matrix", ["bt2020nc", "bt2020c"])
def test_an_hdr_video_is_read(video, matrix):
    colours = ["-colorspace", matrix, "-color_primaries", "bt2020", "-color_trc", "arib-std-b67"]
    hdr = ffmpeg("-i", video, "-frames", "1", "-pix_fmt", "yuv420p10le", *colours, video.with_suffix(".mov"))
    (frame,) = open_source(hdr)
    assert difference(frame.image, PICTURES[0]) < 8


def test_variable_frame_rate_keeps_the_files_times(video, caplog):
    uneven = ffmpeg("-i", video, "-vf", "setpts=N*N/20/TB", "-frames", "6", "-vsync", "vfr", video.with_suffix(".mkv"))
    assert [frame.time for frame in open_source(uneven)] == pytest.approx(np.arange(6) ** 2 / 20)
    assert not caplog.text


@pytest.mark.parametrize("ending", [".h264", ".mjpeg", ".ts", ".y4m", ".webm"])
def test_other_containers(video, ending, caplog):
    times = [frame.time for frame in open_source(ffmpeg("-i", video, "-frames", "8", video.with_suffix(ending)))]
    assert len(times) == 8
    assert times[0] == 0 and (np.diff(times) > 0).all()
    assert not caplog.text


def test_cut_off_video_gives_what_it_has_and_says_so(video, caplog, capfd):
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 6 // 10])
    assert 20 < len(list(open_source(video))) < 45
    assert "cut off" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_mp4_without_its_index_is_an_error(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES, codec="mp4v")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(SourceError, match="cut off"):
        open_source(path)


def test_damaged_frame_is_skipped_and_counted(video, caplog):
    content = bytearray(video.read_bytes())
    start = [place for place in range(len(content)) if content.startswith(b"\xff\xd8\xff", place)][30]
    end = content.index(b"\xff\xd9", start)
    content[start:end] = bytes(end - start)
    video.write_bytes(content)
    source = open_source(video)
    assert [frame.index for frame in source] == [*range(30), *range(31, 60)]
    assert source.damaged == 1
    assert "1 damaged" in caplog.text


def test_frames_past_the_limit_are_refused(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W12000 H8000 F25:1 C420\nFRAME\n")
    with pytest.raises(SourceError, match=f"limit of {limits.MAX_FRAME_PIXELS:,}"):
        open_source(tmp_path / "huge.y4m")


def test_playlist_is_not_followed(video):
    playlist = video.with_name("list.mp4")
    playlist.write_text(f"ffconcat version 1.0\n# é\nfile {video.name}\n", encoding="utf-8")
    with pytest.raises(SourceError, match="text file"):
        open_source(playlist)


def test_closing_ends_the_loop_and_its_thread(video):
    before = set(threading.enumerate())
    source = open_source(video)
    assert len([source.close() for _ in source]) == 1
    assert set(threading.enumerate()) <= before


def test_program_may_end_in_the_middle_of_a_video(video):
    program = "import sys, streamfaces as s; frames = iter(s.open_source(sys.argv[1])); next(frames)"
    result = subprocess.run([sys.executable, "-c", program, video], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("name", ["clip.avi", "clip.mp4"])
def test_spaced_frames_keep_their_own_pictures_and_times(video, name, caplog):
    source = open_source(video if name == video.name else ffmpeg("-i", video, "-crf", "5", video.with_name(name)))
    whole = {round(frame.time, 3): frame.image for frame in source}
    source.spacing = 0.12
    frames = list(source)
    gaps = np.diff([0, *(frame.time for frame in frames[1:]), 3])
    assert gaps[:-1].min() >= 0.12 and gaps.max() < 0.35
    assert all(np.array_equal(frame.image, whole[round(frame.time, 3)]) for frame in frames)
    assert not caplog.text
