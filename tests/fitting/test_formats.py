"""NumPy files and archives are fitted as HDF5 is."""

import h5py
import numpy as np
import pytest

from streamfaces.errors import SourceError
from streamfaces.fitting import cluster
from streamfaces.fitting.transform import transform
from tests.support.archives import png, write_archive
from tests.support.fitting import assert_same_basis, fitted, interrupt_after, write_dataset

ROWS = 600  # two partitions
LABELS = {"npy": "who.npy", "npz": "labels", "deflated.zip": "folders", "tar.gz": "cls"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, faces):
    folder, images, people = tmp_path_factory.mktemp("formats"), faces[:ROWS], np.arange(ROWS) // 200
    np.save(folder / "faces.npy", images)
    np.save(folder / "who.npy", people)
    np.savez_compressed(folder / "faces.npz", images=images, labels=people)
    pictures = {f"{people[row]}/{row}.png": png(face) for row, face in enumerate(images)}
    write_archive(folder / "faces.deflated.zip", pictures)
    write_archive(folder / "faces.tar.gz", pictures | {name[:-3] + "cls": name[:1].encode() for name in pictures})
    write_dataset(folder / "faces.h5", images, people)
    return folder


@pytest.fixture(scope="module")
def twin(folder):
    return fitted(folder / "twin.h5", folder / "faces.h5", labels="labels")


@pytest.mark.parametrize("kind", LABELS)
def test_an_interrupted_fit_with_labels_ends_as_that_of_hdf5(folder, twin, tmp_path, kind):
    path, source = tmp_path / "model.h5", folder / f"faces.{kind}"
    with pytest.raises(KeyboardInterrupt):
        fitted(path, source, labels=LABELS[kind], after_partition=interrupt_after(1))
    model = fitted(path, source, labels=LABELS[kind], resume=True)
    assert_same_basis(model, twin)
    assert [(one.name, one.samples) for one in model.gallery.people] == [
        (one.name, one.samples) for one in twin.gallery.people
    ]
    assert fitted(path, source).basis.faces_seen == ROWS


def test_workers_read_every_kind(folder, twin, tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp", "processes": False}
    with pytest.importorskip("distributed").LocalCluster(n_workers=1, threads_per_worker=2, **local) as running:
        for kind in LABELS:
            joined = cluster.dask_cluster(scheduler=running.scheduler_address)
            model = fitted(tmp_path / f"{kind}.h5", folder / f"faces.{kind}", cluster=joined)
            assert model.basis.faces_seen == ROWS
            np.testing.assert_allclose(model.basis.space.mean, twin.basis.space.mean, atol=1e-3)


@pytest.mark.parametrize("kind", ["h5", *LABELS])
def test_transform_carries_the_labels_along(folder, twin, tmp_path, kind):
    transform(twin, folder / f"faces.{kind}", tmp_path / "out.h5", labels="who.npy" if kind == "npy" else None)
    with h5py.File(tmp_path / "out.h5") as file:
        is_archive = "files" in file
        assert is_archive == (kind in ("deflated.zip", "tar.gz")) == (file["labels"].dtype == object)
        assert np.array_equal(file["labels"][:].astype(int), file["rows"][:] // 200)
        assert not is_archive or file["files"].asstr()[599].endswith(f"faces.{kind}/2/599.png")


def test_labels_follow_their_rows_past_skipped_ones(twin, faces, tmp_path):
    images = faces[:5].astype(np.float32)
    images[[0, 3]] = np.nan
    with h5py.File(write_dataset(source := tmp_path / "faces.h5", images), "r+") as file:
        file["who"] = ["a", "b", "Zoë", "d", "e"]
    transform(twin, source, tmp_path / "out.h5", labels="who")
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["labels"].asstr()[:].tolist() == ["b", "Zoë", "e"]
    with pytest.raises(SourceError, match="no dataset 'whom'"):
        transform(twin, source, tmp_path / "other.h5", labels="whom")


def test_one_file_of_labels_does_not_serve_two_arrays(folder, faces, tmp_path):
    np.save(tmp_path / "more.npy", faces[ROWS : 2 * ROWS])
    with pytest.raises(SourceError, match="one by one"):
        fitted(tmp_path / "model.h5", folder / "faces.npy", tmp_path / "more.npy", labels=str(folder / "who.npy"))
