"""The whole `fit` command beside scikit-learn and dask-ml, and its memory, resuming and quality at full size.

`report()` measures speed. `--only formats`, `memory`, `cap`, `kills` or `quality` run the longer checks.
If STREAMFACES_BASELINE names the source folder of another version, the defaults are also timed with that.
"""

import argparse
import os
import random
import resource
import shutil
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import h5py
import numpy as np
import psutil
from sklearn.decomposition import IncrementalPCA
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, headline, table
from benchmarks.faces import SIDE, real_faces
from benchmarks.measured import finish, run, start
from streamfaces.faces.features.classical import Gabor
from streamfaces.model.storage.file import checkpoint_of, load_model
from streamfaces.system.pool import on_threads
from streamfaces.system.process_settings import single_threaded

COMPONENTS = 150
PIXELS = ("--features", "pixels", "--components", COMPONENTS)
PEER_BATCHES = (256, 512, 1024)
PEER_TRIAL_ROWS, PEER_ROWS = 2048, 8192
GABOR_COMPONENTS = Gabor.default_components(Gabor.width)
GZIP = {"chunks": (256, SIDE, SIDE), "compression": "gzip", "compression_opts": 1}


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


def write_repeated(path: Path, packed: Path, rows: int) -> Path:
    """The whole chunks of a gzip dataset over and over, which saves packing them again."""
    with h5py.File(packed) as source, h5py.File(path, "w") as file:
        images, size = file.create_dataset("images", (rows, SIDE, SIDE), np.uint8, **GZIP), GZIP["chunks"][0]
        period = len(source["images"]) // size * size
        for first in range(0, rows, size):
            _, chunk = source["images"].id.read_direct_chunk((first % period, 0, 0))
            images.id.write_direct_chunk((first, 0, 0), chunk)
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return path


def scikit_learn_fit(rows_of: Callable[[slice], np.ndarray], components: int) -> tuple[float, int, IncrementalPCA]:
    """Its rows a second at the settings that win a trial, that batch size, and the fitted estimator."""

    def loop(rows, batch, threads):
        peer = IncrementalPCA(components, copy=False)
        with threadpool_limits(threads):
            for first in range(0, rows, batch):
                peer.partial_fit(rows_of(slice(first, first + batch)).reshape(-1, SIDE**2).astype(np.float32))
        return peer

    trials = [(batch, threads) for batch in PEER_BATCHES for threads in (1, None) if batch >= components]
    best = min(trials, key=lambda trial: best_time(partial(loop, PEER_TRIAL_ROWS, *trial), 1)[0])
    seconds, peer = best_time(partial(loop, PEER_ROWS, *best), 1)
    return PEER_ROWS / seconds, best[0], peer


def gabor_features(path: Path) -> np.ndarray:
    """Those of the first rows, computed on all cores."""
    with h5py.File(path) as file, single_threaded():
        describe = Gabor().of_windows
        tasks = (partial(describe, file["images"][first : first + 256]) for first in range(0, PEER_ROWS, 256))
        return np.concatenate(list(on_threads(tasks, os.process_cpu_count())))


def dask_ml_rate(path: Path, batch: int) -> float:
    import dask.array
    from dask_ml.decomposition import IncrementalPCA

    with h5py.File(path) as file:
        faces = dask.array.from_array(file["images"], (batch, SIDE, SIDE), lock=True)[: PEER_ROWS // 2]
        faces = faces.reshape(-1, SIDE**2).astype(np.float32)
        peers = [IncrementalPCA(COMPONENTS, batch_size=batch, svd_solver=solver) for solver in ("full", "randomized")]
        return len(faces) / min(best_time(lambda peer=peer: peer.fit(faces), 1)[0] for peer in peers)


def with_defaults(source: Path, rows: int) -> tuple[str, list[tuple]]:
    """A headline, and lines of a name, the faces, their rate, the peer's rate and the peak memory."""
    describing, features = best_time(partial(gabor_features, source), 2)
    fitting, batch, peer = scikit_learn_fit(features.__getitem__, GABOR_COMPONENTS)
    peer_fit = PEER_ROWS / (describing + PEER_ROWS / fitting)
    peer_transform = PEER_ROWS / (describing + best_time(partial(peer.transform, features), 2)[0])
    versions = {"": {}}
    if baseline := os.environ.get("STREAMFACES_BASELINE"):
        version = tomllib.loads(Path(baseline, "pyproject.toml").read_text())["project"]["version"]
        versions[f", version {version}"] = {"cwd": baseline, "env": os.environ | {"PYTHONPATH": baseline}}
    fits = [(f"scikit-learn loop, Gabor, batches of {batch}", PEER_ROWS, peer_fit, peer_fit, None)]
    transforms = [("scikit-learn `transform`, Gabor", PEER_ROWS, peer_transform, peer_transform, None)]
    for name, options in versions.items():
        seconds, peak = fit_anew(source, **options)
        fits.append((f"`fit`, defaults{name}", rows, rows / seconds, peer_fit, peak))
        output = source.with_name("coefficients.h5")
        seconds, peak = run("transform", source.with_name("model.h5"), source, output, **options)
        transforms.append((f"`transform`, defaults{name}", rows, rows / seconds, peer_transform, peak))
        output.unlink()
    rate = fits[1][2]
    return headline(
        f"`fit` at its defaults: Gabor features, {GABOR_COMPONENTS} components and ICA",
        f"{rate:,.0f} faces/s",
        f"{rate / peer_fit:.1f} times scikit-learn on the same features",
    ), fits + transforms


def with_pixels(folder: Path, rows: int) -> tuple[str, list[tuple]]:
    """As `with_defaults`."""
    plain, packed = write_faces(folder / "plain.h5", rows), write_faces(folder / "gzip.h5", rows // 5, **GZIP)
    with h5py.File(plain) as file:
        peer, batch, _ = scikit_learn_fit(file["images"].__getitem__, COMPONENTS)
    lines = [(f"scikit-learn loop, pixels, batches of {batch}", PEER_ROWS, peer, peer, None)]
    if find_spec("dask_ml"):
        lines.append(("dask-ml, pixels", PEER_ROWS // 2, dask_ml_rate(plain, 1024), peer, None))

    def measure(name, source, count, *arguments):
        seconds, peak = fit_anew(source, *PIXELS, *arguments)
        lines.append((name, count, count / seconds, peer, peak))
        return count / seconds

    measure("`fit`, pixels, with ICA", plain, rows)
    with plain.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    measure("`fit`, pixels, `--ica 0`, from a cold cache", plain, rows, "--ica", 0)
    measure("The same from gzip, cached", packed, rows // 5, "--ica", 0)
    rate = measure("The same, five times as long", write_repeated(folder / "long.h5", packed, rows), rows, "--ica", 0)
    return headline(
        f"`fit` on pixels, {COMPONENTS} components, {rows:,} faces from gzip",
        f"{rate:,.0f} faces/s",
        f"{rate / peer:.0f} times scikit-learn",
    ), lines


def speed(folder: Path, rows: int) -> str:
    first, defaults = with_defaults(write_faces(folder / "small.h5", rows // 5), rows // 5)
    second, pixels = with_pixels(folder, rows)
    lines = [
        (name, f"{count:,}", f"{rate:,.0f}", f"{rate / peer:.1f}x", f"{peak:.0f} MB" if peak else "")
        for name, count, rate, peer, peak in defaults + pixels
    ]
    return (
        f"## Fitting a dataset\n\n{first}\n\n{second}\n\nThe whole command, start-up and saving included, on uint8 "
        f"faces of 64x64 made by shifting real ones. Gabor features keep {GABOR_COMPONENTS} components, pixels "
        f"{COMPONENTS}. The peer is `IncrementalPCA` with its fastest batch size and thread count. It takes the first "
        "rows of the uncompressed file, since its rate does not depend on the length. It gets our Gabor features, "
        "computed on all cores, and that time counts. Each speed is relative to the scikit-learn row above it.\n\n"
        + table(["Run", "Faces", "Faces/s", "Speed", "Peak memory"], lines)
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
