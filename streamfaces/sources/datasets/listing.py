"""Which datasets of a file hold pictures."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import h5py

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.files import LinkedFile, hdf5_errors
from streamfaces.sources.datasets.layout import layout_name

LISTED_IN_A_MESSAGE = 10
LAYOUTS = "(N, H, W), (N, H, W, C), (N, C, H, W), flat rows, or an encoded picture per row"


@dataclass(frozen=True)
class DatasetInfo:
    """One dataset. `layout` is None unless it can hold pictures."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    layout: str | None
    chunks: tuple[int, ...] | None
    compression: str | None
    problem: str | None = None  # why it cannot be looked at


def list_datasets(path: Path, *, follow_links: bool = False) -> list[DatasetInfo]:
    """Every dataset of a file: those with a `layout` are plausible sources, others may be labels."""
    with closing(LinkedFile(path, follow_links)) as file, hdf5_errors(file.name):
        return _survey(file)


def _survey(file: LinkedFile) -> list[DatasetInfo]:
    found = []
    for name in file.names():
        try:
            item = file.find(name)
            if isinstance(item, h5py.Dataset):
                file.check_storage(item)
                dtype = "variable length" if item.dtype.kind == "O" else str(item.dtype)
                shape, layout = item.shape or (), layout_name(item)
                found.append(DatasetInfo(name, shape, dtype, layout, item.chunks, item.compression))
        except SourceError as refusal:
            found.append(DatasetInfo(name, (), "unreadable", None, None, None, problem=str(refusal)))
    return found


def only_plausible_dataset(file: LinkedFile) -> str:
    """The name of the file's one dataset of pictures."""
    found = _survey(file)
    for info in found:
        if info.problem:  # it may be the very dataset that was meant
            raise SourceError(info.problem)
    plausible = [info for info in found if info.layout]
    if len(plausible) == 1:
        return plausible[0].name
    if plausible:
        raise SourceError(
            f"{file.name}: several datasets could hold the pictures: {_listed(plausible)}. "
            f"Name one, as in {file.name}:{plausible[0].name}"
        )
    raise SourceError(
        f"{file.name}: no dataset holds pictures; it has {_listed(found)}. Pictures are stored as {LAYOUTS}."
    )


def find_dataset(file: LinkedFile, name: str) -> h5py.Dataset:
    """A dataset whose storage is all there."""
    dataset = file.find(name)
    if not isinstance(dataset, h5py.Dataset):
        raise SourceError(f"{file.name}: has no dataset {name!r}. It has {_listed(_survey(file))}.")
    file.check_storage(dataset)
    return dataset


def _listed(datasets: list[DatasetInfo]) -> str:
    listed = ", ".join(f"{info.name} {info.shape} {info.dtype}" for info in datasets[:LISTED_IN_A_MESSAGE])
    more = len(datasets) - LISTED_IN_A_MESSAGE
    return f"{listed} and {more} more" if more > 0 else listed or "no datasets"
