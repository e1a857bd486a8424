"""Streaming the coefficients of an input's faces to an HDF5 file."""

from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.fitting.budget import DEFAULT_MEMORY, Budget
from streamfaces.fitting.inputs import Input, Partition, open_inputs, prepared
from streamfaces.fitting.origins import Columns, origins_of
from streamfaces.fitting.projection import Projection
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


def transform(
    model: Model,
    source: str | Path,
    output: Path,
    *,
    ica: bool = False,
    labels: str | None = None,
    cropped: bool | None = None,
    follow_links: bool = False,
    memory: int = DEFAULT_MEMORY,
    overwrite: bool = False,
    stage: Stage = silent_stage,
) -> Counts:
    """Writes `coefficients` and `rows`, and where the source has them, `boxes`, `files` and `labels`."""
    projection = Projection.of(model, ica)
    with single_threaded(), ExitStack() as stack:
        inputs = open_inputs([source], follow_links, memory)
        origins = stack.enter_context(origins_of(inputs, source, labels))
        check_outputs(origins.files, (output, COEFFICIENTS), overwrite=overwrite)
        inputs = prepared(inputs, model.settings, cropped)
        # Nothing is merged, and the coefficients of a partition wait in memory.
        budget, counts = Budget.of(memory, model.settings).with_short_partitions(2 * CHUNK_ROWS), Counts()
        searched = any(one.searched for one in inputs)
        tasks = (
            partial(_project, one, partition, projection) for one in inputs for partition in one.partitions(0, budget)
        )
        remove_drafts(output)
        with (
            replacing(output) as draft,
            closing(_Output(draft, origins.name, "ica" if ica else "pca")) as file,
            closing(on_threads(tasks, budget.threads)) as results,
            stage(sum(one.length for one in inputs), "pictures" if searched else "faces", 0) as progress,
        ):
            for one, found, columns in results:
                if not searched:
                    del columns["boxes"]
                if found.faces:
                    file.append(columns | origins.columns(one, columns["rows"]))
                counts += found
                progress(found.read)
            if not counts.faces:
                raise SourceError(f"{origins.name}: no usable face. If each picture is a cut-out face, pass --cropped.")
            file.finish()
            check_outputs([], (output, COEFFICIENTS), overwrite=overwrite)  # it may have appeared meanwhile
    return counts


def _project(source: Input, partition: Partition, projection: Projection) -> tuple[Input, Counts, Columns]:
    counts, parts = Counts(), []
    for faces in partition.faces():
        counts += faces.counts
        parts.append((projection(faces.rows), faces.numbers, faces.boxes))
    names = ("coefficients", "rows", "boxes")
    columns = {name: np.concatenate(part) for name, part in zip(names, zip(*parts, strict=True), strict=True)}
    return source, counts, columns


class _Output:
    def __init__(self, path: Path, source: str, kind: str) -> None:
        # With a chunk cache, HDF5 crashes on a full disk.
        self._file = h5py.File(path, "w", rdcc_nbytes=0)
        self._file.attrs.update(format=COEFFICIENTS_FORMAT, kind=kind, source=printable(source))

    def append(self, columns: Columns) -> None:
        for name, values in columns.items():
            shape = values.shape[1:]
            if values.dtype == object:  # HDF5 ends a string at a null
                values = np.array([text.replace("\0", "") for text in values], h5py.string_dtype())
            if name not in self._file:
                self._file.create_dataset(
                    name, (0, *shape), values.dtype, maxshape=(None, *shape), chunks=(CHUNK_ROWS, *shape)
                )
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
