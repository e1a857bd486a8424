"""Finding a dataset in somebody else's HDF5 file, without being led to other files or to made-up zeros."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

import h5py

from streamfaces.errors import SourceError, UnreachableFileError
from streamfaces.sources.datasets.base import DatasetFile
from streamfaces.sources.datasets.hdf5_storage import Hdf5Storage
from streamfaces.system.files import printable
from streamfaces.system.hdf5 import HDF5_ERRORS, MODEL_FORMAT, open_shared, text_attribute

MAX_LINK_DEPTH = 16


@contextmanager
def hdf5_errors(name: str) -> Iterator[None]:
    """Turn h5py's errors into a message about `name`."""
    try:
        yield
    except FileNotFoundError:
        raise UnreachableFileError(f"{name}: no such file. Check the path.") from None
    except HDF5_ERRORS as error:
        raise SourceError(
            f"{name}: cannot be read as HDF5 ({printable(str(error))}). Copy or write the file again."
        ) from None


def open_hdf5(path: Path) -> h5py.File:
    """Open a file for reading, also one that is being written in SWMR mode or was left so by a crash."""
    with hdf5_errors(printable(path)):
        try:
            return h5py.File(path, "r")
        except OSError as error:
            is_locked, is_marked = "unable to lock" in str(error), "already open for write" in str(error)
        try:
            return open_shared(path, h5py.h5f.ACC_RDONLY | h5py.h5f.ACC_SWMR_READ)
        except HDF5_ERRORS:
            if not (is_locked or is_marked):
                raise
        crashed = "" if is_locked else " If that program has crashed, `h5clear -s` releases the file."
        raise SourceError(f"{printable(path)}: another program has it open for writing. Close it there first.{crashed}")


class Hdf5File(DatasetFile):
    """An HDF5 file together with the files that it refers to.

    HDF5 follows links to any local file and reads what is missing as zeros, so each is checked here first.
    """

    def __init__(self, path: Path, follow_links: bool) -> None:
        self.name = printable(path)
        self.root = open_hdf5(path.absolute())
        self._path, self._follow_links = path.absolute(), follow_links
        self._folders = (path.absolute().parent.resolve(), path.resolve().parent)
        self._files = {path.absolute(): self.root}
        self.paths = {path.absolute()}  # with those of external storage

    @property
    def is_model(self) -> bool:
        return text_attribute(self.root, "format") == MODEL_FORMAT

    def array(self, name: str) -> h5py.Dataset | None:
        dataset = self.find(name)
        if not isinstance(dataset, h5py.Dataset):
            return None
        self.check_storage(dataset)
        return dataset

    def storage(self, array: h5py.Dataset, name: str, cache_limit: int) -> Hdf5Storage:
        return Hdf5Storage(array, name, cache_limit)

    def errors(self, name: str) -> AbstractContextManager[None]:
        return hdf5_errors(name)

    def reopened(self) -> Self:
        return type(self)(self._path, self._follow_links)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("root", "_files")}

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def names(self) -> list[str]:
        """The path of each object and external link in the file itself."""
        names: list[str] = []

        def note(name: str, link: Any) -> None:
            if not isinstance(link, h5py.SoftLink):  # only another name for something listed
                names.append(f"/{name}")

        self.root.visititems_links(note)
        return names

    def find(self, name: str, group: Any = None, depth: int = 0) -> Any:
        """The object at a path, or None."""
        if depth > MAX_LINK_DEPTH:
            raise SourceError(f"{self.name}: the links to {name} go round in a circle. Name the data itself.")
        item = self.root if group is None else group.file if name.startswith("/") else group
        for part in name.split("/"):
            if part in ("", "."):
                continue
            link = item.get(part, getlink=True) if isinstance(item, h5py.Group) else None
            if link is None:
                return None
            if isinstance(link, h5py.ExternalLink):
                item = self.find(link.path, self._open(link.filename, item), depth + 1)
            elif isinstance(link, h5py.SoftLink):
                item = self.find(link.path, item, depth + 1)
            else:
                item = item[part]
        return item

    def check_storage(self, dataset: h5py.Dataset, depth: int = 0) -> None:
        """Refuse a dataset whose values lie in files that are missing, too short or out of bounds."""
        remaining = dataset.nbytes
        for filename, offset, size in dataset.external or ():
            path = self._locate(filename, dataset, by_name=False)
            if path.stat().st_size < offset + min(size, remaining):
                raise SourceError(f"{self.name}: its data in {printable(path)} is cut off. Copy it again.")
            remaining -= min(size, remaining)
        for mapping in dataset.virtual_sources() if dataset.is_virtual else ():
            filename = mapping.file_name.replace("%%", "%")
            file = dataset.file if filename == "." else self._open(filename, dataset)
            source = self.find(mapping.dset_name, file, depth + 1)
            if not isinstance(source, h5py.Dataset) or not _covers(source, mapping):
                raise SourceError(
                    f"{self.name}: the virtual source {printable(filename)}:{mapping.dset_name} is missing "
                    "or smaller than declared. Restore it, or build the virtual dataset again."
                )
            self.check_storage(source, depth + 1)

    def _open(self, filename: str, referrer: Any) -> h5py.File:
        path = self._locate(filename, referrer, by_name=True)
        if path not in self._files:
            self._files[path] = open_hdf5(path)
        return self._files[path]

    def _locate(self, filename: str, referrer: Any, by_name: bool) -> Path:
        folder = Path(referrer.file.filename).parent
        path = folder / filename
        if by_name and Path(filename).is_absolute() and not os.access(path, os.F_OK):
            path = folder / path.name  # as HDF5 does for files that were moved together
        if not self._follow_links and not any(path.resolve().is_relative_to(own) for own in self._folders):
            raise SourceError(
                f"{self.name}: refers to {printable(filename)}, outside its own folder. "
                "If you trust the file, pass --follow-links (follow_links=True)."
            )
        if not path.is_file():
            raise SourceError(
                f"{self.name}: its data lies in {printable(filename)}, which is missing. Put that file back."
            )
        self.paths.add(path)
        return path


def _covers(source: h5py.Dataset, mapping: Any) -> bool:
    if mapping.src_space.get_select_type() == h5py.h5s.SEL_ALL:
        return bool(source.size >= mapping.vspace.get_select_npoints())
    last = mapping.src_space.get_select_bounds()[1]
    return len(last) == source.ndim and all(i < size for i, size in zip(last, source.shape, strict=True))
