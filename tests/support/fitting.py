"""Small datasets, and fits of them in this process."""

import subprocess
import sys
from contextlib import contextmanager

import h5py
import numpy as np

from streamfaces.fitting.fit import FitOptions, fit
from streamfaces.model.creation import open_model
from streamfaces.model.storage.file import load_model
from streamfaces.model.store import ModelStore

SMALL = {"features": "pixels", "components": 20, "ica": 4, "detector": "cascade"}
SMALL_ARGUMENTS = [word for name, value in SMALL.items() for word in (f"--{name}", value)]
LITTLE_MEMORY = 4 * 2**20  # blocks of 128 rows, in partitions of 512


def write_dataset(path, images, labels=None, **storage):
    with h5py.File(path, "w") as file:
        file.create_dataset("images", data=images, **storage)
        if labels is not None:
            file["labels"] = labels
    return path


def fitted(path, *sources, settings=SMALL, after_partition=lambda: None, cluster=None, memory=LITTLE_MEMORY, **options):
    @contextmanager
    def stage(total, unit, done):
        yield lambda count: unit in ("faces", "pictures") and after_partition()

    store = ModelStore(*open_model(path, settings, from_nothing=True))
    fit(store, sources, FitOptions(memory=memory, **options), cluster=cluster, stage=stage)
    return load_model(path)


def interrupt_after(partitions):
    remaining = iter(range(partitions - 1, -1, -1))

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


PAUSING = """
import itertools, sys
from streamfaces import cli
from streamfaces.fitting import passes

passes.WORK_PER_CHECKPOINT = 0
wanted, written = int(sys.argv.pop(1)), itertools.count(1)

def pause(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".checkpoint") and next(written) == wanted:
        print("paused", flush=True)
        sys.stdin.readline()

sys.addaudithook(pause)
cli.main()
"""


def paused_at_checkpoint(number, *arguments):
    """The real command, held in the middle of writing its n-th checkpoint until its standard input is closed."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", PAUSING, *map(str, (number, *arguments))], text=True, **pipes)
    assert process.stdout.readline() == "paused\n", process.communicate()
    return process
