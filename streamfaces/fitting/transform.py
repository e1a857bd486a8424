"""Streaming the coefficients of an input's faces to an HDF5 file."""

from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.fitting.budget import DEFAULT_MEMORY, Budget
from streamfaces.fitting.inputs import DatasetInput, Input, Partition, PicturesInput, open_inputs, prepared
from streamfaces.fitting.rows import Counts
from streamfaces.model.model import Model
from streamfaces.system.atomic import remove_drafts, replacing
from streamfaces.system.files import printable
from streamfaces.system.hdf5 import COEFFICIENTS_FORMAT
from streamfaces.system.outputs import COEFFICIENTS, check_outputs
from streamfaces.system.pool import on_threads
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Stage, silent_stage

CHUNK_ROWS = 1024

type Columns = dict[str, np.ndarray]


def transform(
    model: Model,
    source: str | Path,
    output: Path,
    *,
    ica: bool = False,
    cropped: bool | None = None,
    follow_links: bool = False,
    memory: int = DEFAULT_MEMORY,
    overwrite: bool = False,
    stage: Stage = silent_stage,
) -> Counts:
    """Writes `coefficients` and `rows`, with `boxes` if faces were searched for and `files` for a folder."""
    basis = model.basis
    axes = basis.space.components[: basis.unmixing.shape[1] if ica else model.settings.components]
    columns = np.ascontiguousarray((basis.unmixing @ axes if ica else axes).T, np.float32)
    with single_threaded():
        (opened,) = open_inputs([source], follow_links, memory)
        inputs = opened.reader.files if isinstance(opened, DatasetInput) else [source]
        check_outputs(inputs, (output, COEFFICIENTS), overwrite=overwrite)
        (opened,) = prepared([opened], model.settings, cropped)
        budget, counts = Budget.of(memory, model.settings), Counts()
        tasks = (partial(_project, partition, basis.space.mean, columns) for partition in opened.partitions(0, budget))
        remove_drafts(output)
        with (
            replacing(output) as draft,
            closing(_Output(draft, opened, "ica" if ica else "pca")) as file,
            closing(on_threads(tasks, budget.threads)) as results,
            stage(opened.length, "pictures" if opened.searched else "faces", 0) as progress,
        ):
            for found, values in results:
                file.append(values)
                counts += found
                progress(found.read)
            if not counts.faces:
                raise SourceError(f"{opened.name}: no usable face. If each picture is a cut-out face, pass --cropped.")
            file.finish()
            check_outputs([], (output, COEFFICIENTS), overwrite=overwrite)  # it may have appeared meanwhile
    return counts


def _project(partition: Partition, mean: np.ndarray, columns: np.ndarray) -> tuple[Counts, Columns]:
    counts, parts = Counts(), []
    for faces in partition.faces():
        counts += faces.counts
        centred = faces.rows.astype(np.float32)
        centred -= mean
        parts.append((centred @ columns, faces.numbers, faces.boxes))
    names = ("coefficients", "rows", "boxes")
    return counts, {name: np.concatenate(part) for name, part in zip(names, zip(*parts, strict=True), strict=True)}


class _Output:
    def __init__(self, path: Path, source: Input, kind: str) -> None:
        # With a chunk cache, HDF5 crashes on a full disk.
        self._file, self._source = h5py.File(path, "w", rdcc_nbytes=0), source
        self._file.attrs.update(format=COEFFICIENTS_FORMAT, kind=kind, source=printable(source.name))

    def append(self, columns: Columns) -> None:
        if isinstance(self._source, PicturesInput):
            names = [printable(self._source.paths[row]) for row in columns["rows"]]
            columns["files"] = np.array(names, h5py.string_dtype())
        if not self._source.searched:
            del columns["boxes"]
        for name, values in columns.items():
            shape = values.shape[1:]
            if name not in self._file:
                self._file.create_dataset(
                    name, (0, *shape), values.dtype, maxshape=(None, *shape), chunks=(CHUNK_ROWS, *shape)
                )
            if len(values):
                dataset = self._file[name]
                dataset.resize(len(dataset) + len(values), axis=0)
                dataset[-len(values) :] = values

    def finish(self) -> None:
        try:
            self._file.close()
        except RuntimeError as error:
            raise OSError(str(error)) from error

    def close(self) -> None:
        with suppress(OSError):  # the failure that led here is the one to report
            self.finish()
