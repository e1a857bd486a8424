"""Pictures with the names of their people, from a folder or a dataset."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.kinds import dataset_kind
from streamfaces.sources.datasets.labels import SPLIT_FOLDERS
from streamfaces.sources.datasets.source import DatasetSource
from streamfaces.sources.opening import split_dataset
from streamfaces.sources.pictures import FolderSource, read_picture
from streamfaces.system.background import read_ahead
from streamfaces.system.files import printable
from streamfaces.system.log import log

MAX_FACES = 20_000  # every test face is compared with every training face
TRAINING_FOLDERS = {"train", "training"}


@dataclass(frozen=True, eq=False)
class Picture:
    name: str  # of the person; empty if there is no label
    origin: str
    image: np.ndarray


@dataclass(frozen=True, eq=False)
class Labelled:
    """Pictures that are yet to be read."""

    source: str
    files: Sequence[Path]
    count: int
    pictures: Iterable[Picture | str]  # a text names one that cannot be read, and says why
    is_tree: bool = False  # whether it is a folder with one subfolder per person
    training: frozenset[str] = frozenset()  # the origins in a `train` folder, if the source comes divided


def open_labelled(spec: str, labels: str | None = None, follow_links: bool = False) -> Labelled:
    path, dataset = split_dataset(spec)
    if dataset_kind(path):
        return _of_dataset(path, dataset, labels, follow_links)
    if not path.is_dir() or labels:
        raise SourceError(
            f"{printable(path)} is neither a folder with one subfolder per person nor a dataset with --labels."
        )
    folder = FolderSource(path)
    _check_count(folder.name, len(folder.paths))
    places = [file.relative_to(path) for file in folder.paths]
    names = _names_of(places)
    if not has_two_people(names):
        raise SourceError(f"{folder.name} has no two people with two pictures each. Give each person a subfolder.")
    training = frozenset(printable(place) for place in places if place.parts[0].casefold() in TRAINING_FOLDERS)
    is_tree = all(name in ("", printable(Path(place.parts[0]))) for name, place in zip(names, places, strict=True))
    pictures = read_ahead((_read(path, place, name) for place, name in zip(places, names, strict=True)), depth=1)
    divided = len(training) < len(places)
    return Labelled(folder.name, folder.paths, len(places), pictures, is_tree, training if divided else frozenset())


def _read(folder: Path, place: Path, name: str) -> Picture | str:
    try:
        return Picture(name, printable(place), read_picture(folder / place))
    except SourceError as error:
        return str(error).replace(printable(folder / place), printable(place), 1)


def _of_dataset(path: Path, dataset: str | None, labels: str | None, follow_links: bool) -> Labelled:
    source = DatasetSource(path, dataset, follow_links=follow_links)
    with source.reader.reopened() as reader:
        _check_count(reader.name, len(reader))
        try:
            names = reader.labels(labels or reader.usual_labels() or f"{reader.dataset.rpartition('/')[0]}/labels")
        except SourceError as error:
            hint = "" if labels else " Say which dataset holds each row's person with --labels."
            raise SourceError(f"{error}{hint}") from None
    return Labelled(source.name, [path], len(names), _rows(source, names))


def _rows(source: DatasetSource, names: Sequence[str]) -> Iterator[Picture | str]:
    unread = set(range(len(names)))
    for frame in source:
        unread.discard(frame.index)
        yield Picture(names[frame.index], f"row {frame.index}", frame.image)
    yield from (f"row {row}: it holds no usable picture" for row in sorted(unread))


def _check_count(name: str, count: int) -> None:
    if count > MAX_FACES:
        raise SourceError(f"{name} has {count:,} pictures, and at most {MAX_FACES:,} are compared. Give a part of it.")


def _names_of(places: list[Path]) -> list[str]:
    """By subfolder, or else by file name, as in `subject01.happy` and `Ada_0001.jpg`."""
    tops = {place.parts[0].casefold() for place in places if place.parent.parts}
    if tops and tops <= SPLIT_FOLDERS:
        return _names_of([Path(*place.parts[1:] or place.parts) for place in places])
    if tops:
        return [printable(Path(place.parts[0])) if place.parent.parts else "" for place in places]
    log.info("There are no subfolders of people, so names are taken from file names.")
    names = [printable(place).partition(".")[0] for place in places]
    return names if has_two_people(names) else [re.sub(r"[-_ (]+[0-9]+\)?$", "", name) for name in names]


def has_two_people(names: Iterable[str]) -> bool:
    """Whether two of the names occur at least twice each. An empty one is nobody's."""
    return sum(count > 1 for count in Counter(filter(None, names)).values()) > 1
