import io
import os
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.opener import open_source
from streamfaces.sources.decoding import decode_picture, load_rarer_formats
from tests.support.media import difference, scene, write_video

PICTURE = scene()
GREY = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY)


def saved(kind, picture=PICTURE, mode="RGB", **options):
    load_rarer_formats()
    file = io.BytesIO()
    Image.fromarray(picture[..., ::-1]).convert(mode, palette=Image.Palette.ADAPTIVE).save(file, kind, **options)
    return file.getvalue()


def read(path):
    (frame,) = open_source(path)
    assert frame.image.dtype == np.uint8
    assert frame.image.flags.c_contiguous
    return frame.image


def test_awkward_photos_all_show_the_same_picture(data, capfd):
    clean = cv2.cvtColor(read(data / "awkward/plain.jpg"), cv2.COLOR_BGR2GRAY)
    paths = [path for path in (data / "awkward").iterdir() if not path.name.startswith(("bad_", "._"))]
    assert len(paths) >= 10
    for path in paths:
        assert difference(cv2.cvtColor(read(path), cv2.COLOR_BGR2GRAY), clean) < 4, path
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bad_empty.jpg", "empty"),
        ("bad_lfs_pointer.onnx", "Git LFS"),
        ("bad_mangled.gif", "GIF picture is damaged"),
        ("bad_truncated.jpg", "cut off"),
        ("._plain.jpg", "macOS"),
    ],
)
def test_bad_file_gets_its_cause(data, name, cause):
    with pytest.raises(SourceError, match=f"{name}: .*{cause}"):
        open_source(data / "awkward" / name)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, "RGB") for kind in ("JPEG", "PNG", "GIF", "PPM", "BMP", "WEBP", "TIFF", "HEIF", "AVIF", "JPEG2000")),
        *(("PNG", "RGBA"), ("PNG", "P"), ("JPEG", "CMYK"), ("TIFF", "CMYK")),
    ],
)
def test_format_is_known_by_content(tmp_path, kind, mode):
    path = tmp_path / "Zoë 100%d"
    path.write_bytes(saved(kind, mode=mode))
    assert difference(read(path), PICTURE) < 8


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_sideways_photo_comes_upright(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert difference(decode_picture(saved(kind, np.rot90(PICTURE), exif=exif.tobytes()), "photo"), PICTURE) < 5


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("ending", [".png", ".tiff", ".pnm"])
@pytest.mark.parametrize("picture", [GREY, PICTURE], ids=["grey", "colour"])
def test_deep_picture_keeps_its_brightness(bits, ending, picture):
    encoded = cv2.imencode(ending, picture.astype(np.uint16) << (bits - 8))[1].tobytes()
    assert difference(decode_picture(encoded, "deep"), np.broadcast_to(np.atleast_3d(picture), PICTURE.shape)) < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_unfinished_download_is_not_decoded_into_noise(kind):
    whole = saved(kind)
    assert difference(decode_picture(whole + bytes(9000), "padded"), PICTURE) < 5
    with pytest.raises(SourceError, match=r"cut off|damaged"):
        decode_picture(whole[: len(whole) * 3 // 4] + bytes(9000), "unfinished")


@pytest.mark.filterwarnings("ignore:Image size")
def test_declared_size_past_the_limit_is_refused_before_decoding():
    with pytest.raises(SourceError, match=f"limit of {limits.MAX_PICTURE_PIXELS:,} pixels"):
        decode_picture(b"P5 16000 16000 255\n", "huge")
    with pytest.raises(SourceError, match="limit"):
        decode_picture(b"P5 100000 100000 255\n", "huge")
    with pytest.raises(SourceError, match=r"cut off|damaged"):  # a 200-megapixel photo is within it
        decode_picture(b"P5 16320 12240 255\n", "phone")


def test_file_past_the_limit_is_not_read(tmp_path):
    path = tmp_path / "huge.jpg"
    path.write_bytes(saved("JPEG"))
    os.truncate(path, limits.MAX_PICTURE_BYTES + 1)
    with pytest.raises(SourceError, match="limit"):
        open_source(path)


@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP"]), st.integers(0, 300), st.binary(max_size=8))
def test_damage_ends_in_a_picture_or_a_message(kind, place, junk):
    whole = saved(kind)
    try:
        assert decode_picture(whole[:place] + junk + whole[place + 4 :], "fuzzed").shape[2] == 3
    except SourceError as error:
        assert str(error).startswith("fuzzed: ")


def test_folder_is_read_in_natural_order_without_litter(tmp_path, caplog):
    wanted = ["a/2.PNG", "a/10", "B/1.jpg", "c.png"]
    for name in [*wanted, ".hidden.png", "__MACOSX/a/1.png", "a/@eaDir/1.png", ".git/1.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(saved("PNG"))
    (tmp_path / "notes.txt").write_text("not a picture")
    (tmp_path / "BMW").write_text("BMW drivers are in the second folder")
    (tmp_path / "broken.jpg").write_bytes(saved("JPEG")[:700])
    (tmp_path / "a/circle").symlink_to(tmp_path)
    (tmp_path / "gone.jpg").symlink_to("nowhere")
    source = open_source(tmp_path)
    frames = list(source)
    assert [frame.source for frame in frames] == [str(tmp_path / name) for name in wanted]
    assert source.still and all(frame.gap for frame in frames)
    assert source.damaged == 1
    assert len(caplog.records) == 2
    assert all(words in caplog.text for words in ("broken.jpg: this JPEG", "gone.jpg"))


def test_folder_without_readable_pictures_is_an_error(tmp_path):
    with pytest.raises(SourceError, match="no pictures"):
        open_source(tmp_path)
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(SourceError, match="none of its pictures"):
        list(open_source(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_name_that_is_not_utf8(tmp_path):
    picture = tmp_path / os.fsdecode(b"caf\xe9.png")
    picture.write_bytes(saved("PNG"))
    video = write_video(tmp_path / "a.avi", [PICTURE]).rename(tmp_path / os.fsdecode(b"caf\xe9.avi"))
    for path in (picture, video):
        (frame,) = open_source(path)
        assert b"caf?" in frame.source.encode()
