"""Small datasets, and fits of them in this process."""

from contextlib import contextmanager

import h5py
import numpy as np

from streamfaces.fitting.fit import Options, fit
from streamfaces.recognizer import Recognizer
from streamfaces.storage.model_file import load_model

SMALL = {"features": "pixels", "components": 20, "ica": 4, "detector": "cascade"}
SMALL_ARGUMENTS = [word for name, value in SMALL.items() for word in (f"--{name}", value)]
LITTLE_MEMORY = 4 * 2**20  # blocks of 128 rows, in pieces of 512


def write_dataset(path, images, labels=None, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("images", data=images, **storage)
        if labels is not None:
            file["labels"] = labels
    return path


def fitted(path, *sources, settings=SMALL, after_piece=lambda: None, cluster=None, memory=LITTLE_MEMORY, **options):
    @contextmanager
    def stage(total, unit, done):
        yield lambda count: unit in ("faces", "pictures") and after_piece()

    keeper = Recognizer.open(path, from_nothing=True, **settings).keeper
    fit(keeper, sources, Options(memory=memory, **options), cluster=cluster, stage=stage)
    return load_model(path)


def interrupt_after(pieces):
    remaining = iter(range(pieces - 1, -1, -1))

    def count():
        if not next(remaining):
            raise KeyboardInterrupt

    return count


def captured(model, faces):
    """The variance that the model's components capture, as a share of what exact PCA's do."""
    rows = faces.reshape(len(faces), -1).astype(np.float32)
    rows -= rows.mean(axis=0, dtype=np.float64)
    count = model.settings.components
    axes = np.linalg.qr(model.basis.space.components[:count].T.astype(np.float64))[0]
    return np.square(rows @ axes).sum() / np.linalg.eigvalsh((rows @ rows.T).astype(np.float64))[-count:].sum()


def assert_same_basis(one, other):
    assert one.basis.faces_seen == other.basis.faces_seen
    np.testing.assert_allclose(one.basis.space.components, other.basis.space.components, atol=1e-6)
    np.testing.assert_allclose(one.basis.unmixing, other.basis.unmixing, rtol=1e-5)
