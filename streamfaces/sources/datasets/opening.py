"""Opening a dataset file of any kind."""

from contextlib import closing
from itertools import chain
from pathlib import Path

from streamfaces.sources.datasets.base import DatasetFile
from streamfaces.sources.datasets.hdf5_file import Hdf5File
from streamfaces.sources.datasets.kinds import GZIP, dataset_kind
from streamfaces.sources.datasets.listing import DatasetInfo
from streamfaces.sources.datasets.members import tar_members, zip_members
from streamfaces.sources.datasets.numpy_file import NpyFile, NpzFile
from streamfaces.sources.datasets.spans import Span, SpanReader
from streamfaces.system.files import open_file, printable


def list_datasets(path: Path, *, follow_links: bool = False) -> list[DatasetInfo]:
    """Every dataset of a file: those with a `layout` are plausible sources, others may be labels."""
    with closing(open_dataset_file(path, follow_links)) as file, file.errors(file.name):
        return file.survey()


def open_dataset_file(path: Path, follow_links: bool) -> DatasetFile:
    kind = dataset_kind(path)
    if kind == "npy":
        return NpyFile(path)
    if kind not in ("zip", "tar", "tar.gz"):
        return Hdf5File(path, follow_links)
    from streamfaces.sources.datasets.archive import PictureArchive  # loads the picture decoders

    compression = GZIP if kind == "tar.gz" else 0
    with open_file(path) as file:
        if kind != "zip":
            content = SpanReader(file, Span(0, path.stat().st_size, compression))
            return PictureArchive(path, tar_members(content, printable(path)), compression)
        members, arrays = zip_members(file, printable(path)), dict[str, Span]()
        for name, span in members:
            if not name.endswith(".npy"):
                return PictureArchive(path, chain(arrays.items(), [(name, span)], members))
            arrays[name] = span
        return NpzFile(path, arrays)
