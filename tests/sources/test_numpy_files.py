"""`.npy` and `.npz` files."""

import tracemalloc

import h5py
import numpy as np
import pytest

from streamfaces import open_source
from streamfaces.errors import SourceError
from streamfaces.sources.datasets import numpy_file
from streamfaces.sources.datasets.reader import DatasetReader
from tests.support.media import scene

RGB = np.array([scene(40, 32, seed) for seed in range(20)])
GREY = RGB[..., 0]
LAYOUTS = {
    "grey": GREY,
    "channels last": RGB,
    "channels first": RGB.transpose(0, 3, 1, 2).copy(),
    "flat": GREY.reshape(20, -1),
    "big-endian floats": (GREY / 255).astype(">f4"),
    "twelve bits": GREY.astype(np.uint16) * 16,
    "Fortran order": np.asfortranarray(RGB),
}
SAVERS = {
    "npy": lambda file, values: np.save(file, values),
    "npz": lambda file, values: np.savez(file, y=np.arange(20), x=values),
    "compressed": lambda file, values: np.savez_compressed(file, y=np.arange(20), x=values),
}


def saved(path, values, how="npy"):
    with path.open("wb") as file:
        SAVERS[how](file, values)
    return path


@pytest.mark.parametrize("how", SAVERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_array_is_read_as_from_hdf5(tmp_path, layout, how, monkeypatch):
    if how != "compressed":
        monkeypatch.setattr(numpy_file, "BAND_BYTES", 1000)
    with h5py.File(tmp_path / "twin.h5", "w") as file:
        file["x"] = LAYOUTS[layout]
    with (
        DatasetReader(saved(tmp_path / "faces", LAYOUTS[layout], how)) as reader,
        DatasetReader(tmp_path / "twin.h5") as twin,
    ):
        assert len(reader) == 20
        for start, stop in [(7, 12), (0, 20), (19, 20), (20, 20)]:
            assert np.array_equal(reader.read(start, stop).pictures, twin.read(start, stop).pictures)


def test_an_array_of_an_npz_is_named_like_a_dataset(tmp_path):
    np.savez(path := tmp_path / "faces.npz", x_train=GREY, x_test=GREY[:5], names=["Zoë"] * 5)
    with pytest.raises(SourceError, match=r"several.*/x_train.*/x_test"):
        open_source(path)
    assert open_source(f"{path}:x_test").length == 5
    with DatasetReader(path, "/x_test") as reader:
        assert reader.labels(reader.usual_labels(), 1, 3) == ["Zoë"] * 2


def test_the_labels_of_an_npy_are_in_another(tmp_path):
    np.save(tmp_path / "who.npy", np.arange(20.0)[None])
    np.save(tmp_path / "few.npy", np.arange(5))
    with DatasetReader(saved(tmp_path / "faces.npy", GREY)) as reader:
        assert reader.labels("who.npy", 2, 4) == reader.labels(str(tmp_path / "who.npy"), 2, 4) == ["2", "3"]
        for name, cause in {"few.npy": "not one label for each", "labels": r"path of a \.npy"}.items():
            with pytest.raises(SourceError, match=cause):
                reader.labels(name)


@pytest.mark.parametrize("how", SAVERS)
def test_nothing_is_unpickled(tmp_path, how):
    with pytest.raises(SourceError, match="pickled"):
        open_source(saved(tmp_path / "faces", np.array([GREY[0], GREY[1, :9]], object), how))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-1], "cut off"),
        (lambda content: content.replace(b"(20, 40, 32), }" + b" " * 9, b"(20000000000, 40, 32), }"), "cut off"),
        (lambda content: content.replace(b"descr", b"desc("), "damaged"),
    ],
)
def test_a_damaged_npy(tmp_path, damage, cause):
    path = saved(tmp_path / "faces.npy", GREY)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SourceError, match=cause):
        open_source(path)


def test_damage_in_a_compressed_array_is_an_error(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (20, 40, 32), np.uint8)
    content = (path := saved(tmp_path / "faces.npz", noise, "compressed")).read_bytes()
    path.write_bytes(content[:20_000] + b"damage" + content[20_006:])
    with pytest.raises(SourceError, match="damaged"):
        list(open_source(path))


@pytest.mark.parametrize("how", SAVERS)
def test_blocks_keep_to_the_memory_budget(tmp_path, how):
    budget = 8 * 2**20
    with DatasetReader(saved(tmp_path / "faces", np.tile(GREY, (600, 1, 1)), how), memory=budget) as reader:
        tracemalloc.start()
        rows = sum(len(block.pictures) for block in reader.blocks())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert rows == 12_000 and peak < budget
