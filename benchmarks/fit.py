"""The whole `fit` command beside scikit-learn and dask-ml, and its memory, resuming and quality at full size.

`report()` measures speed. `--only formats`, `memory`, `cap`, `kills` or `quality` run the longer checks.
"""

import argparse
import os
import random
import resource
import shutil
import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import cv2
import h5py
import numpy as np
import psutil
from sklearn.decomposition import IncrementalPCA
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, table
from benchmarks.faces import SIDE, real_faces
from benchmarks.measured import finish, run, start
from streamfaces.model.storage.file import checkpoint_of, load_model

COMPONENTS = 150
PIXELS = ("--features", "pixels", "--components", COMPONENTS)
PEER_BATCHES = (256, 512, 1024)
PEER_TRIAL_ROWS, PEER_ROWS = 2048, 8192


def write_faces(path: Path, rows: int, **storage) -> Path:
    """Rounds of the real faces, each round shifted differently."""
    faces = real_faces().reshape(-1, SIDE, SIDE)
    padded = np.pad(faces, ((0, 0), (3, 3), (3, 3)), "edge")
    with h5py.File(path, "w") as file:
        images = file.create_dataset("images", (rows, SIDE, SIDE), np.uint8, **storage)
        for turn, first in enumerate(range(0, rows, len(faces))):
            top, left = (3 + turn) % 7, (3 + turn // 7) % 7
            images[first : first + len(faces)] = padded[: rows - first, top : top + SIDE, left : left + SIDE]
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return path


def fit_anew(source: Path, *arguments, **options) -> tuple[float, float]:
    source.with_name("model.h5").unlink(missing_ok=True)
    return run("fit", source.with_name("model.h5"), source, *arguments, **options)


def scikit_learn_rate(path: Path, rows: int, batch: int, threads: int | None) -> float:
    def loop():
        peer = IncrementalPCA(COMPONENTS, copy=False)
        with h5py.File(path) as file, threadpool_limits(threads):
            for first in range(0, rows, batch):
                peer.partial_fit(file["images"][first : first + batch].reshape(-1, SIDE**2).astype(np.float32))

    return rows / best_time(loop, 1)[0]


def dask_ml_rate(path: Path, batch: int) -> float:
    import dask.array
    from dask_ml.decomposition import IncrementalPCA

    with h5py.File(path) as file:
        faces = dask.array.from_array(file["images"], (batch, SIDE, SIDE), lock=True)[: PEER_ROWS // 2]
        faces = faces.reshape(-1, SIDE**2).astype(np.float32)
        peers = [IncrementalPCA(COMPONENTS, batch_size=batch, svd_solver=solver) for solver in ("full", "randomized")]
        return len(faces) / min(best_time(lambda peer=peer: peer.fit(faces), 1)[0] for peer in peers)


def speed(folder: Path, rows: int) -> str:
    plain, fewer = write_faces(folder / "plain.h5", rows), rows // 5
    small = write_faces(folder / "small.h5", fewer)
    packed = write_faces(folder / "gzip.h5", fewer, chunks=(256, SIDE, SIDE), compression="gzip", compression_opts=1)
    trials = [(batch, threads) for batch in PEER_BATCHES for threads in (1, None)]
    batch, threads = max(trials, key=lambda trial: scikit_learn_rate(plain, PEER_TRIAL_ROWS, *trial))
    peer = scikit_learn_rate(plain, PEER_ROWS, batch, threads)
    lines = [(f"scikit-learn `IncrementalPCA` loop, pixels, batches of {batch}", PEER_ROWS, peer, "")]
    if find_spec("dask_ml"):
        lines.append(("dask-ml `IncrementalPCA`, pixels", PEER_ROWS // 2, dask_ml_rate(plain, 1024), ""))

    def measure(name, source, count, *arguments):
        seconds, peak = fit_anew(source, *arguments)
        lines.append((name, count, count / seconds, f"{peak:.0f} MB"))

    measure("`fit`, pixels, `--ica 0`", plain, rows, *PIXELS, "--ica", 0)
    measure("With ICA", plain, rows, *PIXELS)
    with plain.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    measure("From a cold cache, `--ica 0`", plain, rows, *PIXELS, "--ica", 0)
    measure("From gzip, `--ica 0`", packed, fewer, *PIXELS, "--ica", 0)
    measure("Gabor features, `--ica 0`", small, fewer, "--components", COMPONENTS, "--ica", 0)
    return (
        f"## Fitting a dataset\n\nThe whole command, start-up and saving included, with {COMPONENTS} components, on "
        "uint8 faces of 64x64 made by shifting real ones. The peers read the first rows of the same file, since "
        "their rate does not depend on its length; scikit-learn has its fastest batch size and thread count, and "
        "dask-ml its faster solver. A cold cache is this system's; a virtual machine's host may have its own.\n\n"
        + table(
            ["Run", "Faces", "Faces/s", "Speed", "Peak memory"],
            [(name, f"{count:,}", f"{rate:,.0f}", f"{rate / peer:.1f}x", peak) for name, count, rate, peak in lines],
        )
    )


def formats(folder: Path, rows: int) -> str:
    """The same faces in each kind of file: `rows` of them in arrays, and a fifth and a fiftieth as many JPEGs."""
    with h5py.File(write_faces(folder / "faces.h5", rows)) as file:
        faces = file["images"][:]
    np.save(folder / "faces.npy", faces)
    np.savez(folder / "faces.npz", faces=faces)
    sources = [(f"faces.{ending}", rows) for ending in ("h5", "npy", "npz")]
    for count in (rows // 50, rows // 5):
        for number, face in enumerate(faces[:count]):
            path = folder / f"jpegs-{count}" / str(number // 100) / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), face)
        archives = [
            shutil.make_archive(tree := folder / f"jpegs-{count}", kind, tree) for kind in ("zip", "tar", "gztar")
        ]
        sources += [(Path(source).name, count) for source in (tree, *archives)]
    lines = []
    for name, count in sources:
        seconds, peak = fit_anew(folder / name, *PIXELS, "--ica", 0)
        lines.append((name, f"{count:,}", f"{seconds:.1f} s", f"{peak:.0f} MB"))
    return table(["Source", "Faces", "Time", "Peak memory"], lines)


def memory(folder: Path, rows: int) -> str:
    files = [write_faces(folder / f"{count}.h5", count) for count in (rows // 10, rows)]
    lines = []
    for name, arguments in (("Pixels, `--ica 0`", (*PIXELS, "--ica", 0)), ("Defaults", ())):
        few, many = (fit_anew(file, *arguments)[1] for file in files)
        lines.append((name, f"{few:.0f} MB", f"{many:.0f} MB", f"{many / few - 1:.0%}"))
    return table(["Peak memory", f"{rows // 10:,} faces", f"{rows:,} faces", "Growth"], lines)


def cap(folder: Path, gigabytes: float) -> str:
    rows = int(gigabytes * 1e9 / SIDE**2)
    source = write_faces(folder / "large.h5", rows)
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))}
    runs = {
        "`fit`": fit_anew(source, *PIXELS, **capped),
        "`transform`": run("transform", folder / "model.h5", source, folder / "out.h5", **capped),
    }
    with h5py.File(folder / "out.h5") as file:
        counts = load_model(folder / "model.h5").basis.faces_seen, len(file["coefficients"])
    lines = [
        (name, f"{count:,}", f"{seconds:.0f} s", f"{peak:.0f} MB")
        for (name, (seconds, peak)), count in zip(runs.items(), counts, strict=True)
    ]
    return table([f"{gigabytes:g} GB under a 1 GB cap", "Faces", "Time", "Peak memory"], lines)


def kills(folder: Path, rows: int, wanted: int) -> str:
    source, model, dice = write_faces(folder / "faces.h5", rows), folder / "killed.h5", random.Random(0)
    seconds, _ = fit_anew(source, *PIXELS)
    unbroken, killed, resumed, fits, worst = load_model(folder / "model.h5").basis, 0, 0, 0, np.zeros(3)
    while killed < wanted or not model.exists():
        if model.exists():
            model.unlink()
            checkpoint_of(model).unlink(missing_ok=True)
        process = start("fit", model, source, *PIXELS, "--resume")
        try:
            process.wait(dice.uniform(0, seconds * 0.6) if killed < wanted else None)
            finish(process)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
            killed, resumed = killed + 1, resumed + checkpoint_of(model).exists()
        if model.exists():
            basis, fits = load_model(model).basis, fits + 1
            pca, ica = basis.space.components - unbroken.space.components, basis.unmixing - unbroken.unmixing
            relative = np.abs(ica).max() / np.abs(unbroken.unmixing).max()
            worst = np.maximum(worst, (abs(basis.faces_seen - rows), np.abs(pca).max(), relative))
    return table(
        ["Faces", "Kills", "With a checkpoint", "Fits finished", "Rows miscounted", "PCA differs", "ICA differs"],
        [(f"{rows:,}", killed, resumed, fits, *(f"{value:g}" for value in worst))],
    )


def quality(folder: Path, rows: int) -> str:
    source, model = write_faces(folder / "faces.h5", rows), folder / "model.h5"
    scatter, total = np.zeros((SIDE**2, SIDE**2)), np.zeros(SIDE**2)
    with h5py.File(source) as file:
        for first in range(0, rows, 4096):
            block = file["images"][first : first + 4096].reshape(-1, SIDE**2) - np.float32(128)
            scatter, total = scatter + block.T @ block, total + block.sum(axis=0, dtype=np.float64)
    scatter -= np.outer(total, total / rows)
    exact, lines = np.linalg.eigvalsh(scatter)[-COMPONENTS:].sum(), []
    for name, arguments in {
        "One pass": (),
        "Three passes": ("--passes", 3),
        "Two Dask workers": ("--workers", 2),
        "Two Dask workers, one killed": ("--workers", 2, "--memory", "48M"),
    }.items():
        model.unlink(missing_ok=True)
        process = start("fit", model, source, *PIXELS, "--ica", 0, *arguments)
        if "killed" in name:
            while not checkpoint_of(model).exists() and process.poll() is None:
                time.sleep(0.01)
            max(psutil.Process(process.pid).children(True), key=lambda child: child.cpu_times().user).kill()
        finish(process)
        basis = load_model(model).basis
        axes = np.linalg.qr(basis.space.components[:COMPONENTS].T.astype(np.float64))[0].T
        lines.append((name, f"{basis.faces_seen:,}", f"{np.vdot(axes @ scatter, axes) / exact:.4%}"))
    return table(["Run", "Faces", "Variance captured, of exact PCA's"], lines)


def report() -> str:
    with tempfile.TemporaryDirectory() as folder:
        return speed(Path(folder), 500_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "formats", "memory", "cap", "kills", "quality"], default="speed")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--gigabytes", type=float, default=10)
    parser.add_argument("--kills", type=int, default=20)
    options = parser.parse_args()
    check, *sizes = {
        "speed": (speed, options.rows),
        "formats": (formats, options.rows),
        "memory": (memory, options.rows),
        "cap": (cap, options.gigabytes),
        "kills": (kills, options.rows, options.kills),
        "quality": (quality, options.rows),
    }[options.only]
    with tempfile.TemporaryDirectory() as folder:
        print(check(Path(folder), *sizes))


if __name__ == "__main__":
    main()
