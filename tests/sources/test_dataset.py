import shutil
import subprocess
import sys
import tracemalloc
import zlib
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

from streamfaces.errors import SourceError
from streamfaces.opener import open_source
from streamfaces.sources.datasets.listing import DatasetInfo
from streamfaces.sources.datasets.opening import list_datasets
from streamfaces.sources.datasets.reader import DatasetReader
from tests.support.media import difference, scene

BGR = np.stack([scene(40, 32, seed) for seed in range(20)])
RGB = BGR[..., ::-1]
GREY = BGR[..., 2]
PLANES = RGB.transpose(0, 3, 1, 2)


def write(path, values=None, attrs=(), name="faces", **options):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=values, **options).attrs.update(attrs)
    return path


def read_all(path, dataset=None, **options):
    with DatasetReader(path, dataset, **options) as reader:
        return np.concatenate([block.usable_pictures() for block in reader.blocks(rows=7)])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "own").mkdir()
    return tmp_path / "own/faces.h5"


LAYOUTS = {
    "grey": (GREY, {}, GREY),
    "one channel last": (GREY[..., None], {}, GREY),
    "one channel first": (GREY[:, None], {}, GREY),
    "rgb": (RGB, {}, BGR),
    "rgba": (np.concatenate([RGB, GREY[..., None]], axis=3), {}, BGR),
    "bgr": (BGR, {"channel_order": "BGR"}, BGR),
    "planes": (PLANES, {}, BGR),
    "flat": (GREY.reshape(20, -1), {}, GREY),
    "flat square": (GREY[:, :32].reshape(20, -1), {}, GREY[:, :32]),
    "flat rgb": (RGB.reshape(20, -1), {}, BGR),
    "flat planes": (PLANES.reshape(20, -1), {}, BGR),
    "flat declared": (GREY.reshape(20, -1), {"image_shape": (10, 128)}, GREY.reshape(20, 10, 128)),
    "matlab": (PLANES.swapaxes(2, 3), {"MATLAB_class": "uint8"}, BGR),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_layout(path, layout, dtype):
    values, attrs, expected = LAYOUTS[layout]
    assert np.array_equal(read_all(write(path, values.astype(dtype), attrs)), expected)


def test_shape_of_real_flat_faces_is_found(data, tmp_path):
    def faces(folder):
        return np.stack([frame.image for frame, _ in zip(open_source(data / folder), range(30), strict=False)])

    grey, colour = faces("orl")[..., 0], faces("london")
    for height, width in [(112, 92), (62, 47), (64, 64), (96, 64), (128, 72), (32, 32), (48, 48), (24, 24)]:
        small, bgr = (
            np.stack([cv2.resize(face, (width, height), interpolation=cv2.INTER_AREA) for face in group])
            for group in (grey, colour)
        )
        rgb = bgr[..., ::-1]
        for kind, (stored, expected) in enumerate([(small, small), (rgb, bgr), (rgb.transpose(0, 3, 1, 2), bgr)]):
            path = write(tmp_path / f"{height}x{width}-{kind}.h5", stored.reshape(30, -1))
            assert np.array_equal(read_all(path), expected), path.name


def test_ambiguous_shapes_name_the_way_out(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (20, 1280), np.uint8)
    with pytest.raises(SourceError, match="image_shape"):
        read_all(write(tmp_path / "noise.h5", noise))
    with pytest.raises(SourceError, match="last axis"):
        read_all(write(tmp_path / "last.h5", np.ones((16, 16, 200))))


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("f2", 1 / 255, 0),
        (">f8", 1 / 255, 0),
        ("f4", 2 / 255, -1),
        ("f4", 1 / 50, -2.4),
        ("f8", 1e-8, 0),
        ("i1", 1, -128),
        (">u2", 257, 0),
        ("u2", 16, 0),
        ("u2", 4, 0),
        ("i2", 257, -32768),
        ("i8", 1, 0),
        ("u4", 0x01010101, 0),
    ],
)
def test_type_and_range(path, dtype, scale, offset):
    write(path, (GREY.astype(float) * scale + offset).astype(dtype))
    assert difference(read_all(path), GREY) < 0.6


def test_dark_rows_are_scaled_like_the_others(path):
    dark = np.concatenate([GREY, GREY // 200])
    with DatasetReader(write(path, dark.astype("f4"))) as reader:
        assert np.array_equal(reader.read(20, 40).pictures, dark[20:])
        assert reader.read(40, 50).pictures.shape == (0, 40, 32)


def test_declared_range_wins_and_clipping_is_reported(path, caplog):
    write(path, GREY.astype("f4"), {"value_range": (0, 51)})
    assert np.array_equal(read_all(path), np.minimum(GREY, 51) * 5)
    assert caplog.text.count("clipped") == 1


@pytest.mark.parametrize(
    "storage",
    [
        {"chunks": (1, 40, 32)},
        {"chunks": (6, 16, 8)},
        {"chunks": (9, 40, 32), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
    ],
)
def test_storage(path, storage):
    assert np.array_equal(read_all(write(path, GREY, **storage)), GREY)


@pytest.mark.parametrize("kind", ["variable", "strings", "opaque", "padded"])
def test_encoded_rows(path, kind):
    rows = [cv2.imencode(".png", picture)[1] for picture in BGR]
    rows[3] = rows[3][:200]
    padded = np.stack([np.pad(row, (0, 5000 - len(row))) for row in rows])
    if kind == "variable":
        write(path, np.array(rows, object), dtype=h5py.vlen_dtype(np.uint8))
    else:
        write(
            path,
            {"strings": padded.view("S5000")[:, 0], "opaque": padded.view("V5000")[:, 0]}.get(kind, padded),
        )
    assert np.array_equal(read_all(path), np.delete(BGR, 3, axis=0))


@pytest.mark.filterwarnings("error")
def test_rows_that_are_not_finite_are_skipped_and_counted(path):
    values = GREY / 255
    values[2, 5, 5], values[9, 0, 0], values[19] = np.nan, np.inf, -np.inf
    source = open_source(write(path, values, {"fps": 10}))
    frames = list(source)
    assert [frame.index for frame in frames] == [row for row in range(19) if row not in (2, 9)]
    assert all(np.array_equal(f.image[..., 1], GREY[f.index]) and f.time == f.index / 10 for f in frames)
    assert source.damaged == 3


def test_blocks_follow_the_chunks_wherever_they_start(path):
    with DatasetReader(write(path, GREY, chunks=(4, 40, 32))) as reader:
        assert (len(reader), reader.picture_shape, reader.block_rows(11)) == (20, (40, 32), 8)
        assert [(b.start, b.stop) for b in reader.blocks(5, 19, rows=8)] == [(5, 8), (8, 16), (16, 19)]
        assert not list(reader.blocks(20, rows=8))


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_blocks_keep_to_the_memory_budget(path, dtype):
    budget = 8 * 2**20
    with DatasetReader(write(path, np.tile(GREY, (600, 1, 1)).astype(dtype)), memory=budget) as reader:
        tracemalloc.start()
        rows = sum(len(block.pictures) for block in reader.blocks())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert rows == 12_000
    assert peak < budget


def test_damaged_chunk_is_named_after_the_rows_before_it(path):
    write(path, GREY / 255, chunks=(4, 40, 32), compression="gzip")
    with h5py.File(path) as file:
        offset = file["faces"].id.get_chunk_info(3).byte_offset
    with path.open("r+b") as file:
        file.seek(offset + 20)
        file.write(b"damage")
    with DatasetReader(path) as reader:
        blocks = reader.blocks(rows=8)
        assert np.array_equal(next(blocks).pictures, GREY[:8])
        with pytest.raises(SourceError, match="rows 12 to 15 is damaged"):
            next(blocks)


def test_dataset_that_is_open_elsewhere_in_the_process(path):
    with h5py.File(write(path, GREY, compression="gzip")) as file, DatasetReader(path) as other:
        held = file["faces"]
        assert np.array_equal(read_all(path), held[:])
        assert np.array_equal(other.read(0, 20).pictures, GREY)


def test_cut_off_file(path):
    path.write_bytes(write(path, GREY).read_bytes()[:9000])
    with pytest.raises(SourceError, match="truncated"):
        open_source(path)


def test_rows_that_were_never_written_are_no_faces(path, caplog):
    with h5py.File(path, "w") as file:
        faces = file.create_dataset("faces", (10**9, 40, 32), "u1", chunks=(5, 40, 32))
        faces[:10], faces[15:25] = GREY[:10], GREY[10:]
    assert np.array_equal(read_all(path), GREY)
    assert "only the first 25" in caplog.text
    with h5py.File(path, "a") as file:
        file["faces"][-1] = 1
    with pytest.raises(SourceError, match="never written are past the limit"):
        read_all(path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": (10**11, 64, 64), "chunks": (1, 64, 64)}, "rows, past the limit"),
        ({"shape": (4, 10**6, 10**6), "chunks": (1, 64, 64)}, "a row, past the limit"),
        ({"shape": (4, 10**12), "chunks": (1, 64)}, "a row, past the limit"),
        ({"shape": (10**6, 64, 64), "chunks": (2**19, 64, 64)}, "a chunk, past the limit"),
        ({"shape": (10**9, 64, 64)}, "no row of it was ever written"),
        ({"shape": (0, 64, 64)}, "no row"),
        ({"shape": (4, 64, 64), "compression": 32001, "allow_unknown_filter": True}, "HDF5_PLUGIN_PATH"),
    ],
)
def test_declared_but_unreadable(path, options, cause):
    with pytest.raises(SourceError, match=cause):
        open_source(write(path, dtype="u1", **options))


def test_choice_of_dataset(path):
    write(path, np.ones((20, 512)), name="embeddings")
    with pytest.raises(SourceError, match=r"no dataset holds pictures.*embeddings"):
        open_source(path)
    write(path, GREY, name="train/x", chunks=(2, 40, 32), compression="gzip")
    assert open_source(path).name == f"{path}:/train/x"
    write(path, RGB[:5], name="test/x")
    with pytest.raises(SourceError, match=r"several.*/test/x.*/train/x"):
        open_source(path)
    assert open_source(f"{path}:/test/x").length == open_source(f"{path}:test/x").length == 5
    with pytest.raises(SourceError, match=r"no dataset '/train'.*/train/x"):
        open_source(f"{path}:/train")
    assert list_datasets(path)[2] == DatasetInfo(
        "/train/x", (20, 40, 32), "uint8", "grey pictures", (2, 40, 32), "gzip"
    )


def test_model_is_no_source(path):
    with h5py.File(write(path, GREY), "a") as file:
        file.attrs["format"] = "streamfaces-model"
    with pytest.raises(SourceError, match=r"model.*swapped"):
        open_source(path)


def refer(path, target, how):
    """Make `path` hold GREY by way of the file `target`, which is relative to its folder."""
    with h5py.File(path, "w") as file:
        if how == "storage":
            (path.parent / target).write_bytes(GREY.tobytes())
            file.create_dataset("faces", GREY.shape, "u1", external=[(target, 0, GREY.nbytes)])
            return
        write(path.parent / target, GREY)
        if how == "link":
            file["faces"] = h5py.ExternalLink(target, "/faces")
        else:
            layout = h5py.VirtualLayout(GREY.shape, "u1")
            source = h5py.VirtualSource(target, "faces", GREY.shape)
            layout[:10], layout[10:] = source[:10], source[10:]
            file.create_virtual_dataset("faces", layout)


@pytest.mark.parametrize("how", ["link", "storage", "virtual"])
class TestOtherFiles:
    def test_in_the_same_folder_are_read(self, path, how):
        refer(path, "part", how)
        assert np.array_equal(read_all(path), GREY)

    def test_outside_are_read_only_when_asked(self, path, how):
        refer(path, "../part", how)
        with pytest.raises(SourceError, match="--follow-links"):
            open_source(path)
        assert np.array_equal(read_all(path, follow_links=True), GREY)

    def test_behind_a_symbolic_link_count_as_outside(self, path, how):
        (path.parent / "up").symlink_to("..")
        refer(path, "up/part", how)
        with pytest.raises(SourceError, match="outside"):
            open_source(f"{path}:/faces")

    def test_that_are_missing_or_short_are_an_error(self, path, how):
        refer(path, "part", how)
        part = path.parent / "part"
        part.write_bytes(part.read_bytes()[:9000])
        with pytest.raises(SourceError, match=r"cut off|truncated"):
            open_source(path)
        part.unlink()
        with pytest.raises(SourceError, match="part, which is missing"):
            open_source(path)

    def test_are_not_taken_from_the_working_directory(self, path, how, monkeypatch):
        refer(path, "part", how)
        monkeypatch.chdir(path.parent.parent)
        write(Path("part"), 255 - GREY)
        assert np.array_equal(read_all("own/faces.h5"), GREY)


def test_virtual_sources_that_moved_along_shrank_or_lack_the_dataset(path, tmp_path):
    refer(path, str(path.parent / "part"), "virtual")
    moved = Path(shutil.move(path.parent, tmp_path / "moved"))
    assert np.array_equal(read_all(moved / path.name), GREY)
    for values, name in ((GREY[:15], "faces"), (GREY, "other")):
        (moved / "part").unlink()
        write(moved / "part", values, name=name)
        with pytest.raises(SourceError, match="virtual source"):
            read_all(moved / path.name)


def test_link_that_is_not_needed_does_not_get_in_the_way(path):
    with h5py.File(write(path, GREY), "a") as file:
        file["circle"] = h5py.SoftLink("/circle")
        file["notes"] = h5py.ExternalLink("../notes.h5", "/")
    assert np.array_equal(read_all(path, "faces"), GREY)
    assert [info.name for info in list_datasets(path) if info.layout] == ["/faces"]
    assert "outside" in list_datasets(path)[1].problem
    with pytest.raises(SourceError, match="circle"):
        read_all(path, "circle")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array(["Zoë", "李"], h5py.string_dtype()), ["Zoë", "李"]),
        (np.array(["Zoë".encode(), b"Al  "]), ["Zoë", "Al"]),
        (np.array([[7], [8]]), ["7", "8"]),
        (np.array([[7.0, np.nan]]), ["7", ""]),
        (np.array([1, 0], h5py.enum_dtype({"Ada": 0, "Bo": 1})), ["Bo", "Ada"]),
    ],
)
def test_labels(path, values, expected):
    write(write(write(path, GREY[:2]), values, name="names"), [1, 2, 3], name="more")
    with DatasetReader(path) as reader:
        assert reader.labels("names") == expected
        assert reader.labels("/names", 1, 2) == expected[1:]
        with pytest.raises(SourceError, match="one label for each of 2"):
            reader.labels("more")


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_a_file_that_its_writer_still_has_open_is_read_or_called_so(path, libver):
    program = "import h5py, sys; file = h5py.File(sys.argv[1], 'a', libver=sys.argv[2]); print(flush=True); input()"
    with h5py.File(path, "w", libver=libver) as file:
        file["faces"] = GREY
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, path, libver], **pipes) as writer:
        try:
            writer.stdout.readline()
            if libver == "earliest":
                assert np.array_equal(read_all(path), GREY)
                return
            with pytest.raises(SourceError, match=r"open for writing\. Close it there first\.$"):
                open_source(path)
        finally:
            writer.kill()
    with pytest.raises(SourceError, match="crashed, `h5clear"):
        open_source(path)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "f4"])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("chunks", [(6, 40, 32), (11, 30, 20)])
def test_gzip_chunks_are_unpacked_without_hdf5(path, monkeypatch, dtype, shuffle, chunks):
    write(path, GREY.astype(dtype), {"value_range": (0, 255)}, chunks=chunks, compression="gzip", shuffle=shuffle)
    monkeypatch.delattr(h5py.Dataset, "read_direct")
    np.testing.assert_array_equal(read_all(path), GREY)


def test_a_gzip_dataset_may_hold_a_chunk_that_is_not_packed(path):
    with h5py.File(write(path, GREY, chunks=(5, 40, 32), compression="gzip"), "r+") as file:
        file["faces"].id.write_direct_chunk((5, 0, 0), GREY[5:10].tobytes(), filter_mask=1)
    np.testing.assert_array_equal(read_all(path), GREY)


@pytest.mark.parametrize("content", [b"no gzip", zlib.compress(bytes(5 * 40 * 32))[:-4] + b"sum?"])
def test_a_damaged_gzip_chunk_is_named(path, content):
    with h5py.File(write(path, GREY, chunks=(5, 40, 32), compression="gzip"), "r+") as file:
        file["faces"].id.write_direct_chunk((5, 0, 0), content)
    with pytest.raises(SourceError, match="rows 5 to 9 is damaged"):
        read_all(path)
