"""Datasets, picture files and clips, each cut into pieces that any thread or worker can read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from streamfaces.detection.cutting import CROPPING_NOTICES, is_cropped
from streamfaces.errors import SourceError
from streamfaces.fitting.budget import Budget, reading_share
from streamfaces.fitting.faces import Cutter, Faces, Tally
from streamfaces.fitting.fingerprints import checksum_of, place_of, stamp_of
from streamfaces.fitting.runners import on_threads
from streamfaces.model import Settings
from streamfaces.sources import Source, open_source
from streamfaces.sources.base import log
from streamfaces.sources.datasets.reader import DatasetReader
from streamfaces.sources.datasets.source import DatasetSource
from streamfaces.sources.opener import split_dataset
from streamfaces.sources.pictures import FolderSource, PictureSource, read_picture

EACH_ALIGNED_UP_TO = 3000  # pictures of one input
SAMPLE_PICTURES = 32
SAMPLE_SIDE = 256
BATCH = 256  # rows turned into features at a time
READ_ROWS = 512
READ_BYTES = 4 * 2**20  # of pictures; larger reads leave holes that the allocator does not give back
SLOW_PIECE = 512  # pictures in a piece that need detection or a network


@dataclass(frozen=True)
class Piece:
    stop: int  # the row, frame or file that follows it
    faces: Callable[[], Iterable[Faces]]


class Input(ABC):
    name: str
    length: int  # of a clip, an estimate
    start = 0  # what comes before was learned earlier
    cutter: Cutter
    searched = False  # whether faces must be found in it
    _all_searched = False  # saves decoding a sample of large photos twice

    @abstractmethod
    def sample(self) -> Iterator[np.ndarray]:
        """A few pictures, the same ones every time."""

    @abstractmethod
    def pieces(self, start: int, budget: Budget) -> Iterator[Piece]: ...

    def ready_cut(self, cropped: bool | None) -> list[np.ndarray]:
        """Those of the sample that count as cut-out faces."""
        if cropped is False or self._all_searched:
            self.searched = True
            return []
        kept = [_reduced(picture) if is_cropped(picture, cropped) else None for picture in self.sample()]
        self.searched = any(picture is None for picture in kept)
        self._all_searched = self.searched and all(picture is None for picture in kept)
        return [picture for picture in kept if picture is not None]

    def _ranges(self, start: int, budget: Budget, chunk: int = 1) -> Iterator[tuple[int, int]]:
        size = budget.piece
        if self.searched or self.cutter.settings.features.neural:
            size = min(size, SLOW_PIECE)
        if chunk <= 4 * size:
            size = max(round(size / chunk), 1) * chunk
        for first in range(start - start % size, self.length if start < self.length else 0, size):
            yield max(first, start), min(first + size, self.length)


def _reduced(picture: np.ndarray) -> np.ndarray:
    scale = SAMPLE_SIDE / max(picture.shape)
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    return picture if scale >= 1 else cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


class DatasetInput(Input):
    def __init__(self, reader: DatasetReader) -> None:
        with reader:
            self.reader, self.name, self.length = reader, reader.name, len(reader)
            self.place, self.stamp = place_of(reader.path, reader.dataset), stamp_of(reader.files)
            self.first_rows = checksum_of(reader.read(0, 4))
        self._checksums: dict[tuple[int, int], int] = {}

    def sample(self) -> Iterator[np.ndarray]:
        with self.reader.reopened() as reader:
            for block in reader.sample(SAMPLE_PICTURES):
                yield from block.usable_pictures()

    def pieces(self, start: int, budget: Budget) -> Iterator[Piece]:
        wanted = min(READ_ROWS, budget.block, READ_BYTES // math.prod(self.reader.picture_shape))
        rows = self.reader.block_rows(max(wanted, self.reader.chunk_rows))
        for first, stop in self._ranges(start, budget, self.reader.chunk_rows):
            yield Piece(stop, partial(_dataset_faces, self.reader, self.place, self.cutter, first, stop, rows))

    def checksum(self, start: int, stop: int) -> int:
        if (start, stop) not in self._checksums:
            with self.reader.reopened() as reader, closing(reader.blocks(start, stop)) as blocks:
                self._checksums[start, stop] = sum(map(checksum_of, blocks)) % 2**64
        return self._checksums[start, stop]


def _dataset_faces(
    closed: DatasetReader, place: str, cutter: Cutter, start: int, stop: int, rows: int
) -> Iterator[Faces]:
    with closed.reopened() as reader, closing(reader.blocks(start, stop, rows=rows)) as blocks:
        for block in blocks:
            pictures, numbers = block.usable_pictures(), block.rows
            for first in range(0, len(numbers), BATCH):
                yield cutter(pictures[first : first + BATCH], numbers[first : first + BATCH])
            yield cutter([], []).noting(Tally(0, len(block.usable), block.skipped, 0, {place: checksum_of(block)}))


class FileInput(Input):
    """Whole files, which the model remembers one by one."""

    def __init__(self, name: str, paths: Sequence[Path]) -> None:
        self.name, self.length = name, len(paths)
        self.all_paths = self.paths = list(paths)

    def keep(self, paths: list[Path]) -> None:
        self.paths, self.length = paths, len(paths)


class PicturesInput(FileInput):
    def sample(self) -> Iterator[np.ndarray]:
        for path in self.all_paths[:: -(-len(self.all_paths) // SAMPLE_PICTURES)]:
            with suppress(SourceError):
                yield read_picture(path)

    def pieces(self, start: int, budget: Budget) -> Iterator[Piece]:
        for first, stop in self._ranges(start, replace(budget, block=min(budget.block, SLOW_PIECE))):
            paths = [path.absolute() for path in self.paths[first:stop]]
            yield Piece(stop, partial(_picture_faces, paths, self.cutter, first))


def _picture_faces(paths: list[Path], cutter: Cutter, start: int) -> Iterator[Faces]:
    for number, path in enumerate(paths, start):
        try:
            yield cutter([read_picture(path)], [number]).noting(Tally(read=1))
        except SourceError as error:
            log.warning("Passed over %s", error)
            yield cutter([], []).noting(Tally(read=1, skipped=1, unread=[place_of(path)]))


class ClipInput(FileInput):
    """A video or recording. It can only be read in order, so its pieces come with their faces found."""

    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source.name, [path])
        self._frames = self.length = source.length or 0

    def keep(self, paths: list[Path]) -> None:
        self.paths, self.length = paths, self._frames if paths else 0

    def sample(self) -> Iterator[np.ndarray]:
        with open_source(self.all_paths[0]) as source:
            yield from (frame.image for frame in islice(source, SAMPLE_PICTURES))

    def pieces(self, start: int, budget: Budget) -> Iterator[Piece]:
        def look(image: np.ndarray, index: int) -> tuple[int, Faces]:
            return index + 1, self.cutter([image], [index]).noting(Tally(read=1))

        held, count, stop = list[Faces](), 0, start
        with open_source(self.all_paths[0]) as source:
            tasks = (partial(look, frame.image, frame.index) for frame in source if frame.index >= start)
            for stop, faces in on_threads(tasks, budget.threads):
                held.append(faces)
                count += len(faces.rows)
                if max(count, len(held)) >= min(budget.block, SLOW_PIECE):
                    yield Piece(stop, held.copy)
                    held, count = [], 0
        if held:
            yield Piece(stop, held.copy)


def open_inputs(specs: Iterable[str | Path], follow_links: bool, memory: int) -> list[Input]:
    """Single pictures are gathered into one input."""
    inputs, loose = list[Input](), list[Path]()
    for spec in specs:
        with open_source(spec, follow_links=follow_links, reconnect=False) as source:
            if source.live:
                raise SourceError(
                    f"{source.name}: a camera or stream has no end. `streamfaces watch` learns from one, "
                    "and `streamfaces record` makes a file of it."
                )
            if isinstance(source, DatasetSource):
                inputs.append(DatasetInput(source.reader.reopened(reading_share(memory))))
            elif isinstance(source, FolderSource):
                inputs.append(PicturesInput(source.name, source.paths))
            elif isinstance(source, PictureSource):
                loose.append(split_dataset(spec)[0])
            else:
                inputs.append(ClipInput(source, split_dataset(spec)[0]))
    if loose:
        inputs.append(PicturesInput(f"{loose[0]}{' and the other pictures' * (len(loose) > 1)}", loose))
    return inputs


def prepare(inputs: Sequence[Input], settings: Settings, cropped: bool | None) -> None:
    """Gives each input its cutter, and says how pictures are taken if the user has not chosen."""
    ways = {}
    for source in inputs:
        sample = source.ready_cut(cropped)
        source.cutter = Cutter.suited_to(sample if (source.length or 0) > EACH_ALIGNED_UP_TO else [], settings, cropped)
        if sample:
            ways[CROPPING_NOTICES[True]] = True
        if source.searched:
            ways[CROPPING_NOTICES[False]] = True
    for way in ways if cropped is None else ():
        log.info(way)
