"""What `transform` notes beside each face: the file that it came from, and its label."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.fitting.inputs import DatasetInput, FileInput, Input, PicturesInput
from streamfaces.sources.datasets.labels import FOLDERS, person_folder
from streamfaces.sources.datasets.reader import DatasetReader
from streamfaces.sources.opening import split_dataset
from streamfaces.system.files import printable

type Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Origins:
    name: str
    files: Sequence[Path]  # all that are read
    columns: Callable[[Input, np.ndarray], Columns]  # for these row numbers of an input, which are in order


@contextmanager
def origins_of(inputs: Sequence[Input], source: str | Path, labels: str | None) -> Iterator[Origins]:
    """`inputs` are those of one source. Without a name for the labels, the usual ones are taken if there are any."""
    if isinstance(dataset := inputs[0], DatasetInput):
        with dataset.reader.reopened() as reader:
            if labels := labels or reader.usual_labels():
                reader.label_values(labels, 0, 1)  # a wrong name fails before the work
            yield Origins(reader.name, reader.files, partial(_of_dataset, reader, labels))
        return
    top = split_dataset(source)[0]
    files = [path for one in inputs if isinstance(one, FileInput) for path in one.all_paths]
    labelled = top.is_dir() and any(_label_of(path, top) for path in files)
    if labels and not (labels == FOLDERS and labelled):
        raise SourceError(f"{printable(top)} has no labels {labels!r}. Only the subfolders of a folder can label it.")
    yield Origins(printable(top), files, partial(_of_files, top, labelled))


def _of_dataset(reader: DatasetReader, labels: str | None, source: Input, rows: np.ndarray) -> Columns:
    columns, first = {}, int(rows[0])
    if reader.file_name(first):
        columns["files"] = np.array([reader.file_name(row) for row in rows.tolist()], object)
    if labels:
        columns["labels"] = reader.label_values(labels, first, int(rows[-1]) + 1)[rows - first]
    return columns


def _of_files(top: Path, labelled: bool, source: Input, rows: np.ndarray) -> Columns:
    assert isinstance(source, FileInput)
    if isinstance(source, PicturesInput):
        paths = [source.paths[row] for row in rows]
    elif top.is_dir():
        paths = source.paths * len(rows)
    else:
        return {}
    columns = {"files": np.array(list(map(printable, paths)), object)}
    if labelled:
        columns["labels"] = np.array([_label_of(path, top) for path in paths], object)
    return columns


def _label_of(path: Path, top: Path) -> str:
    return printable(person_folder(path.parts[len(top.parts) : -1]))
