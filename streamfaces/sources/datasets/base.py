"""What every kind of dataset file offers to the reader."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.labels import could_label, read_labels
from streamfaces.sources.datasets.layout import Array
from streamfaces.sources.datasets.listing import DatasetInfo, listed
from streamfaces.sources.datasets.storage import RowStorage

ONLY_DATASET = "/"  # its name, in a file that cannot hold several
LABEL_NAMES = ("labels", "label", "names", "y", "targets", "target")


class DatasetFile(ABC):
    """An open file of named arrays. A closed one can be sent to another process, and reopened there."""

    name: str
    paths: set[Path]  # the file, and those that it has led to

    @abstractmethod
    def names(self) -> list[str]:
        """Of everything that may be an array."""

    @abstractmethod
    def array(self, name: str) -> Array | None:
        """None if there is none of this name. Raises SourceError if its values cannot be had."""

    @abstractmethod
    def reopened(self) -> Self: ...

    @abstractmethod
    def close(self) -> None: ...

    def existing(self, name: str) -> Array:
        if (array := self.array(name)) is None:
            raise SourceError(f"{self.name}: has no dataset {name!r}. It has {listed(self.survey())}.")
        return array

    def survey(self) -> list[DatasetInfo]:
        found = []
        for name in self.names():
            try:
                if (array := self.array(name)) is not None:
                    found.append(DatasetInfo.of(name, array))
            except SourceError as refusal:
                found.append(DatasetInfo(name, (), "unreadable", None, None, None, problem=str(refusal)))
        return found

    def storage(self, array: Any, name: str, cache_limit: int) -> RowStorage:
        return RowStorage(array, name, cache_limit)

    def part(self, start: int, stop: int) -> Self:
        """As much as another process needs to read these rows."""
        return self

    def errors(self, name: str) -> AbstractContextManager[None]:
        """Turns the errors of the format's library into a message about `name`."""
        return nullcontext()

    def labels(self, name: str, start: int, stop: int, rows: int) -> np.ndarray:
        """The labels of a range of the dataset's `rows` rows, as numbers or strings."""
        return read_labels(self.existing(name), start, stop, rows, f"{self.name}:{name}")

    def usual_labels(self, dataset: str, rows: int) -> str | None:
        """The labels that go with a dataset by custom, if there are any."""
        for name in (f"{dataset.rpartition('/')[0]}/{usual}" for usual in LABEL_NAMES):
            with suppress(SourceError):
                if (array := self.array(name)) is not None and could_label(array, rows):
                    return name
        return None
