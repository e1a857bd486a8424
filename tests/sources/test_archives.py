"""Zip and tar files of pictures."""

import gzip
import io
import pickle
import struct
import tarfile
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfaces import limits, open_source
from streamfaces.errors import SourceError
from streamfaces.sources.datasets import spans
from streamfaces.sources.datasets.description import describe_file
from streamfaces.sources.datasets.reader import DatasetReader
from tests.support.archives import KINDS, png, write_archive
from tests.support.media import scene

PICTURES = [scene(20 + seed, 30, seed) for seed in range(4)]
each_kind = pytest.mark.parametrize("kind", KINDS)


def numbered(pictures):
    return {f"{number}.png": png(picture) for number, picture in enumerate(pictures)}


@each_kind
def test_an_archive_is_read_like_its_folder(tmp_path, kind, caplog):
    wanted = dict(
        zip(["./Zoë/1.PNG", "Zoë/no ending", "../../outside.png", "/root.png"], map(png, PICTURES), strict=True)
    )
    others = {"__MACOSX/Zoë/._1.PNG": b"litter", "a/.hidden.png": png(PICTURES[0]), "notes": b"text", "a.mp4": b"video"}
    path = write_archive(tmp_path / f"faces.{kind}", others | wanted | {"broken.png": png(PICTURES[0])[:99]})
    source = open_source(path := path.rename(tmp_path / "any name"))
    frames = list(source)
    assert source.still and source.damaged == 1 and all(frame.gap for frame in frames)
    assert [frame.source for frame in frames] == [f"{path}/{name.removeprefix('./')}" for name in wanted]
    assert all(np.array_equal(frame.image, picture) for frame, picture in zip(frames, PICTURES, strict=True))
    assert len(caplog.records) == 2 and "broken.png: this PNG" in caplog.text and "videos (1)" in caplog.text
    assert list(tmp_path.iterdir()) == [path]


@each_kind
def test_labels_come_from_folders_or_from_the_files_beside_the_pictures(tmp_path, kind):
    members = dict.fromkeys(
        ["set/train/Ada/1.a.png", "set/test/Ada/day/2.png", "set/test/Zoë/3.b.png"], png(PICTURES[0])
    )
    with DatasetReader(write_archive(tmp_path / f"tree.{kind}", members)) as reader:
        assert reader.labels(reader.usual_labels()) == ["Ada", "Ada", "Zoë"]
    beside = {"set/train/Ada/1.cls": b"7\n", "set/test/Zoë/3.b.cls": b"9", "set/test/Ada/day/2.json": b'{"who": "Bo"}'}
    with DatasetReader(write_archive(tmp_path / f"shard.{kind}", members | beside)) as reader:
        assert reader.labels(reader.usual_labels()) == ["7", "", "9"]
        assert reader.labels("json:who", 1, 3) == ["Bo", ""]
        for name, cause in {"txt": r"no \.txt files", "json:name": "2.json.*'name'"}.items():
            with pytest.raises(SourceError, match=cause):
                reader.labels(name)
    (facts,) = describe_file(tmp_path / f"shard.{kind}")["datasets"]
    assert (facts["rows"], facts["labels"]) == (3, ["cls"]) and ":/" not in facts["command"]


def test_a_zip_name_in_utf8_without_the_flag(tmp_path):
    path = write_archive(tmp_path / "mac.zip", {"Zo??/1.png": png(PICTURES[0])})
    path.write_bytes(path.read_bytes().replace(b"Zo??", "Zoë".encode()))
    assert [frame.source for frame in open_source(path)] == [f"{path}/Zoë/1.png"]


def test_links_in_a_tar_are_not_followed(tmp_path):
    (tmp_path / "private.png").write_bytes(png(PICTURES[0]))
    with tarfile.open(tmp_path / "links.tar", "w") as archive:
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
            entry = tarfile.TarInfo("a.png")
            entry.type, entry.linkname = kind, str(tmp_path / "private.png")
            archive.addfile(entry)
    with pytest.raises(SourceError, match="no pictures"):
        open_source(tmp_path / "links.tar")


@each_kind
@pytest.mark.parametrize("kept", [0.5, 0.99])
def test_a_cut_off_archive_is_an_error(tmp_path, kind, kept):
    content = write_archive(path := tmp_path / f"faces.{kind}", numbered(PICTURES * 20)).read_bytes()
    size = int(kept * len(content.rstrip(b"\0")))
    path.write_bytes(content[: size - size % 512])
    with pytest.raises(SourceError, match="cut off"):
        open_source(path)


@pytest.mark.parametrize("kind", ["zip", "deflated.zip"])
def test_a_zip_member_with_a_wrong_checksum_is_passed_over(tmp_path, kind, caplog):
    path = write_archive(tmp_path / f"faces.{kind}", numbered(PICTURES))
    checksum = struct.pack("<I", zlib.crc32(png(PICTURES[2])))
    path.write_bytes(path.read_bytes().replace(checksum, bytes(4)))
    assert [frame.index for frame in open_source(path)] == [0, 1, 3]
    assert "2.png: is damaged" in caplog.text


def test_declared_sizes_are_not_trusted(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 10**5)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("small.png", png(PICTURES[0]))
        archive.writestr("bomb.png", png(PICTURES[0]) + bytes(30 * 10**6))
        archive.getinfo("bomb.png").file_size, archive.getinfo("small.png").file_size = 10, 2**60
    source = open_source(tmp_path / "bomb.zip")
    tracemalloc.start()
    assert [frame.index for frame in source] == [0]
    assert tracemalloc.get_traced_memory()[1] < 10**7
    tracemalloc.stop()
    assert "bomb.png: past the limit" in caplog.text

    with zipfile.ZipFile(tmp_path / "overlapping.zip", "w") as archive:
        archive.writestr("a.png", png(PICTURES[0]))
        archive.filelist *= 1000
    for name, kind in {"member.tar": tarfile.REGTYPE, "header.tar": tarfile.GNUTYPE_LONGNAME}.items():
        entry = tarfile.TarInfo("a.png")
        entry.type, entry.size = kind, 2**60
        (tmp_path / name).write_bytes(entry.tobuf(tarfile.GNU_FORMAT) + bytes(9999))
    for name in ("overlapping.zip", "member.tar", "header.tar"):
        with pytest.raises(SourceError, match="damaged"):
            open_source(tmp_path / name)


def test_large_pictures_after_a_small_one_do_not_fill_a_block(tmp_path):
    large = png(np.zeros((1000, 1000), np.uint8))
    members = {"0.png": png(PICTURES[0])} | {f"{number}.png": large for number in range(1, 9)}
    with DatasetReader(write_archive(tmp_path / "faces.zip", members)) as reader:
        assert [len(block.pictures) for block in reader.blocks()] == [3, 2, 2, 2]


def test_a_worker_gets_only_its_part_of_the_listing(tmp_path):
    members = {f"{number}.png": png(PICTURES[number % 4][:8, :8]) for number in range(2000)}
    with DatasetReader(write_archive(tmp_path / "faces.zip", members)) as reader:
        sent = pickle.dumps(reader.part(1001, 1003))
    with pickle.loads(sent).reopened() as reader:
        assert len(sent) < 3000 and np.array_equal(reader.read(1001, 1003).pictures[1], PICTURES[2][:8, :8])


def test_what_is_not_read_says_what_to_do(tmp_path):
    with (
        tarfile.open(tmp_path / "faces.tar.xz", "w:xz"),
        zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as one,
    ):
        one.writestr("a.png", png(PICTURES[0]))
    write_archive(tmp_path / "letter.zip", {"[Content_Types].xml": b"<", "word/media/1.png": png(PICTURES[0])})
    for path in tmp_path.iterdir():
        with pytest.raises(SourceError, match=r"(?i)unpack"):
            open_source(path)
    with pytest.raises(SourceError, match="read whole"):
        open_source(f"{write_archive(tmp_path / 'faces.tar', numbered(PICTURES))}:/train")


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzed")
    return [write_archive(folder / f"faces.{kind}", numbered(p[:8, :8] for p in PICTURES)) for kind in KINDS]


@given(st.floats(0, 1), st.binary(min_size=1, max_size=8))
def test_damage_ends_in_pictures_or_a_message(archives, share, junk):
    for path in archives:
        whole = path.read_bytes()
        place = int(share * len(whole.rstrip(b"\0")))
        (damaged := path.with_name("damaged")).write_bytes(whole[:place] + junk + whole[place + len(junk) :])
        try:
            assert all(frame.image.shape == (8, 8, 3) for frame in open_source(damaged))
        except SourceError as error:
            assert "damaged" in str(error)


@given(st.lists(st.tuples(st.integers(0, 310_000), st.integers(0, 90_000)), min_size=1, max_size=6))
def test_any_part_of_a_compressed_stream_can_be_read_in_any_order(parts):
    content = np.random.default_rng(0).integers(0, 4, 300_000, np.uint8).tobytes()
    packed = gzip.compress(content[:100_000], 1) + gzip.compress(content[100_000:], 1)  # two files, joined
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "LEAST_MARK_DISTANCE", 5000)
        reader = spans.SpanReader(io.BytesIO(b"head" + packed), spans.Span(4, len(packed), spans.GZIP))
    assert [reader.read(start, count) for start, count in parts] == [content[start:][:count] for start, count in parts]
