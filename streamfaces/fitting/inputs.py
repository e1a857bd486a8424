"""Datasets, picture files and clips, each cut into partitions that any thread or worker can read."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import cv2
import numpy as np

from streamfaces.errors import SourceError, UnreachableFileError
from streamfaces.faces.alignment import FRAMING_SAMPLE, is_cropped
from streamfaces.faces.extractor import CroppingNotice
from streamfaces.fitting.budget import Budget, reading_share
from streamfaces.fitting.fingerprints import checksum_of, path_id_of, stat_id_of
from streamfaces.fitting.rows import Counts, FaceRows, RowMaker
from streamfaces.model.settings import Settings
from streamfaces.opener import open_source
from streamfaces.sources import Source
from streamfaces.sources.datasets.reader import DatasetReader
from streamfaces.sources.datasets.source import DatasetSource
from streamfaces.sources.folder import FolderWithVideos
from streamfaces.sources.opening import split_dataset
from streamfaces.sources.pictures import FolderSource, PictureSource, read_picture
from streamfaces.system.log import log
from streamfaces.system.pool import on_threads

if TYPE_CHECKING:
    from streamfaces.sources.video import VideoSource

EACH_ALIGNED_UP_TO = 3000  # pictures of one input
SAMPLE_SIDE = 256
BATCH = 256  # rows turned into features at a time
READ_ROWS = 512
READ_BYTES = 4 * 2**20  # of pictures; larger reads leave holes that the allocator does not give back
SLOW_PARTITION = 512  # pictures in a partition that need detection or a network


@dataclass(frozen=True)
class Partition:
    stop: int  # the row, frame or file that follows it
    faces: Callable[[], Iterable[FaceRows]]
    expected: int | None = None  # the number of faces, where each row is one


@dataclass(frozen=True, eq=False)
class Survey:
    """What a sample of an input's pictures shows."""

    ready_cut: list[np.ndarray]  # those that count as cut-out faces
    searched: bool  # whether there are others, in which faces must be found


class Input(ABC):
    """It never changes: `from_row`, `only` and `prepared` give copies. Only a prepared one has partitions."""

    name: str
    length: int  # of a clip, an estimate
    start = 0  # what comes before was learned earlier
    row_maker: RowMaker
    searched = False  # whether faces must be found in it
    _has_no_crops = False  # remembered, which saves decoding a sample of large photos twice

    @abstractmethod
    def sample(self) -> Iterator[np.ndarray]:
        """A few pictures, the same ones every time."""

    @abstractmethod
    def partitions(self, start: int, budget: Budget) -> Iterator[Partition]: ...

    def survey(self, cropped: bool | None) -> Survey:
        if cropped is False or self._has_no_crops:
            return Survey([], searched=True)
        kept = [_reduced(picture) if is_cropped(picture, cropped) else None for picture in self.sample()]
        ready_cut = [picture for picture in kept if picture is not None]
        self._has_no_crops = bool(kept) and not ready_cut
        return Survey(ready_cut, searched=len(ready_cut) < len(kept))

    def prepared(self, survey: Survey, settings: Settings, cropped: bool | None) -> Self:
        sample = survey.ready_cut if self.length > EACH_ALIGNED_UP_TO else []
        return self._copy_with(row_maker=RowMaker.suited_to(sample, settings, cropped), searched=survey.searched)

    @property
    def slow(self) -> bool:
        """Whether each picture needs a detector or a network."""
        return self.searched or not self.row_maker.settings.features.kind.reads_window

    def _copy_with(self, **changes: object) -> Self:
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def _ranges(self, start: int, budget: Budget, chunk: int = 1) -> Iterator[tuple[int, int]]:
        size = min(budget.partition, SLOW_PARTITION) if self.slow else budget.partition_of(self.length)
        if chunk <= 4 * size:
            size = max(round(size / chunk), 1) * chunk
        for first in range(start - start % size, self.length if start < self.length else 0, size):
            yield max(first, start), min(first + size, self.length)


def _for_picture_files(budget: Budget) -> Budget:
    """Decoding is slow, so the partitions are smaller, and a few thousand pictures already share the cores."""
    return budget.with_short_partitions(SLOW_PARTITION)


def _reduced(picture: np.ndarray) -> np.ndarray:
    scale = SAMPLE_SIDE / max(picture.shape)
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    return picture if scale >= 1 else cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


class DatasetInput(Input):
    def __init__(self, reader: DatasetReader) -> None:
        with reader:
            self.reader, self.name, self.length = reader, reader.name, len(reader)
            self.path_id, self.stat_id = path_id_of(reader.path, reader.dataset), stat_id_of(reader.files)
            self.first_rows = checksum_of(reader.read(0, 4))
        self._checksums: dict[tuple[int, int], int] = {}

    def from_row(self, start: int) -> Self:
        return self._copy_with(start=start)

    def sample(self) -> Iterator[np.ndarray]:
        with self.reader.reopened() as reader:
            for block in reader.sample(FRAMING_SAMPLE):
                yield from block.usable_pictures()

    def partitions(self, start: int, budget: Budget) -> Iterator[Partition]:
        wanted = min(READ_ROWS, budget.block, READ_BYTES // math.prod(self.reader.picture_shape))
        rows = self.reader.block_rows(max(wanted, self.reader.chunk_rows))
        cut_by = _for_picture_files(budget) if self.reader.encoded else budget
        for first, stop in self._ranges(start, cut_by, self.reader.chunk_rows):
            reader = self.reader.part(first, stop)
            faces = partial(_dataset_faces, reader, self.path_id, self.row_maker, first, stop, rows)
            yield Partition(stop, faces, None if self.searched else stop - first)

    def checksum(self, start: int, stop: int) -> int:
        if (start, stop) not in self._checksums:
            with self.reader.reopened() as reader, closing(reader.blocks(start, stop)) as blocks:
                self._checksums[start, stop] = sum(map(checksum_of, blocks)) % 2**64
        return self._checksums[start, stop]


def _dataset_faces(
    closed: DatasetReader, path_id: str, row_maker: RowMaker, start: int, stop: int, rows: int
) -> Iterator[FaceRows]:
    with closed.reopened() as reader, closing(reader.blocks(start, stop, rows=rows)) as blocks:
        for block in blocks:
            pictures, numbers = block.usable_pictures(), block.rows
            for problem in block.problems:
                log.warning("Passed over %s", problem)
            for first in range(0, len(numbers), BATCH):
                yield row_maker(pictures[first : first + BATCH], numbers[first : first + BATCH])
            yield row_maker([], []).noting(
                Counts(0, len(block.usable), block.skipped, 0, {path_id: checksum_of(block)})
            )


class FileInput(Input):
    """Whole files, which the model remembers one by one."""

    def __init__(self, name: str, paths: Sequence[Path]) -> None:
        self.name, self.length = name, len(paths)
        self.all_paths = self.paths = list(paths)

    def only(self, paths: list[Path]) -> Self:
        return self._copy_with(paths=paths, length=len(paths))


class PicturesInput(FileInput):
    def sample(self) -> Iterator[np.ndarray]:
        for path in self.all_paths[:: -(-len(self.all_paths) // FRAMING_SAMPLE)]:
            with suppress(SourceError):
                yield read_picture(path)

    def partitions(self, start: int, budget: Budget) -> Iterator[Partition]:
        for first, stop in self._ranges(start, _for_picture_files(budget)):
            paths = [path.absolute() for path in self.paths[first:stop]]
            forbidden = {path for path in paths if not os.access(path, os.R_OK) and path.exists()}
            yield Partition(stop, partial(_picture_faces, paths, forbidden, self.row_maker, first))


def _picture_faces(paths: list[Path], forbidden: set[Path], row_maker: RowMaker, start: int) -> Iterator[FaceRows]:
    """Passes over damaged pictures, and those that the command itself may not read. Any other must be there."""
    for number, path in enumerate(paths, start):
        try:
            yield row_maker([read_picture(path)], [number]).noting(Counts(read=1))
        except SourceError as error:
            if isinstance(error, UnreachableFileError) and path not in forbidden:
                raise
            log.warning("Passed over %s", error)
            yield row_maker([], []).noting(Counts(read=1, skipped=1, unread=[path_id_of(path)]))


class ClipInput(FileInput):
    """A video or recording. It can only be read in order, so its partitions come with their faces found."""

    def __init__(self, source: Source, path: Path) -> None:
        super().__init__(source.name, [path])
        self.length = source.length or 0

    def only(self, paths: list[Path]) -> Self:
        return self  # its one file

    def sample(self) -> Iterator[np.ndarray]:
        with open_source(self.all_paths[0]) as source:
            yield from (frame.image for frame in islice(source, FRAMING_SAMPLE))

    def partitions(self, start: int, budget: Budget) -> Iterator[Partition]:
        def look(image: np.ndarray, index: int) -> tuple[int, FaceRows]:
            return index + 1, self.row_maker([image], [index]).noting(Counts(read=1))

        held, count, stop = list[FaceRows](), 0, start
        with open_source(self.all_paths[0]) as source:
            tasks = (partial(look, frame.image, frame.index) for frame in source if frame.index >= start)
            for stop, faces in on_threads(tasks, budget.threads):
                held.append(faces)
                count += len(faces.rows)
                if max(count, len(held)) >= min(budget.block, SLOW_PARTITION):
                    yield Partition(stop, held.copy)
                    held, count = [], 0
        if held:
            yield Partition(stop, held.copy)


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
            elif isinstance(source, FolderSource | FolderWithVideos):
                inputs += map(_of_folders_part, source.parts())
            elif isinstance(source, PictureSource):
                loose.append(split_dataset(spec)[0])
            else:
                inputs.append(ClipInput(source, split_dataset(spec)[0]))
    if loose:
        inputs.append(PicturesInput(f"{loose[0]}{' and the other pictures' * (len(loose) > 1)}", loose))
    return inputs


def _of_folders_part(part: Source) -> Input:
    if isinstance(part, FolderSource):
        return PicturesInput(part.name, part.paths)
    return ClipInput(part, cast("VideoSource", part).path)


def prepared(inputs: Sequence[Input], settings: Settings, cropped: bool | None) -> list[Input]:
    """The inputs, ready to be read. Says how pictures are taken if the user has not chosen."""
    notice, ready = CroppingNotice(cropped), []
    for source in inputs:
        survey = source.survey(cropped)
        ready.append(source.prepared(survey, settings, cropped))
        if survey.ready_cut:
            notice.say(as_cropped=True)
        if survey.searched:
            notice.say(as_cropped=False)
    return ready
