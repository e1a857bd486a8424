"""A zip or tar file of pictures, such as a WebDataset shard, as a dataset with a picture file in each row."""

import json
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from itertools import batched, takewhile
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import h5py
import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.datasets.base import ONLY_DATASET
from streamfaces.sources.datasets.labels import FOLDERS, person_folder
from streamfaces.sources.datasets.members import Member
from streamfaces.sources.datasets.plain_file import PlainFile
from streamfaces.sources.datasets.spans import Span, SpanReader
from streamfaces.sources.datasets.storage import RowStorage
from streamfaces.sources.decoding import SIGNATURE_BYTES, picture_format
from streamfaces.sources.pictures import PICTURE_ENDINGS, VIDEO_ENDINGS, is_litter
from streamfaces.system.log import log

# Members are listed in arrays, at some 70 bytes each. A checksum of -1 stands for none.
PLACE = np.dtype([("offset", np.int64), ("size", np.int64), ("compression", np.int8), ("crc", np.int64)])
LABEL_ENDINGS = {".cls", ".json", ".txt"}  # no pictures, so not worth a look
LABEL_FILE_BYTES = 2**20
LISTED_AT_A_TIME = 4096


class _Listing:
    def __init__(self, members: Iterable[Member]) -> None:
        names, places = [np.array([], "T")], [np.array([], PLACE)]
        for batch in batched(members, LISTED_AT_A_TIME, strict=False):
            names.append(np.array([name for name, _ in batch], "T"))
            spans = [(one.offset, one.size, one.compression, -1 if one.crc is None else one.crc) for _, one in batch]
            places.append(np.array(spans, PLACE))
        self.names, self._places = np.concatenate(names), np.concatenate(places)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: slice | np.ndarray) -> _Listing:
        other = copy(self)
        other.names, other._places = self.names[index], self._places[index]
        return other

    def span(self, number: int) -> Span:
        offset, size, compression, crc = self._places[number].item()
        return Span(offset, size, compression, None if crc < 0 else crc)


class PictureArchive(PlainFile):
    """The rows are the pictures in the order in which they are stored."""

    def __init__(self, path: Path, members: Iterable[Member], compression: int = 0) -> None:
        """`compression` is that of the whole file."""
        self._compression = compression
        listing = _Listing(member for member in members if not _is_litter(member[0]))
        super().__init__(path)
        try:
            is_picture = np.fromiter((self._is_picture(listing, number) for number in range(len(listing))), bool)
            self._pictures, others = listing[is_picture], listing[~is_picture]
            self._check_has_pictures(others)
        except BaseException:
            self.close()
            raise
        self._others = others[np.argsort(others.names)]
        self._first, self._rows = 0, len(self._pictures)  # a part lists the pictures from its first row on
        self._shared_folders = _shared_folders(self._pictures.names)

    def _open(self) -> None:
        super()._open()
        self._whole = self.reader(Span(0, self.size, self._compression))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_whole"}

    def _is_picture(self, listing: _Listing, number: int) -> bool:
        """As in a folder: by its ending, or else by its content."""
        ending = _ending(listing.names[number])
        if ending in PICTURE_ENDINGS or ending in LABEL_ENDINGS:
            return ending in PICTURE_ENDINGS
        with suppress(OSError):
            return picture_format(self._start_of(listing.span(number), SIGNATURE_BYTES)) is not None
        return False

    def _check_has_pictures(self, others: _Listing) -> None:
        videos = sum(_ending(name) in VIDEO_ENDINGS for name in others.names)
        if not len(self._pictures):
            raise SourceError(f"{self.name}: no pictures in this archive. Unpack it, and name what it holds.")
        if videos:
            log.warning("%s: passed over its videos (%d). To use them, unpack it.", self.name, videos)

    def _start_of(self, span: Span, count: int) -> bytes:
        if not span.compression:
            return self._whole.read(span.offset, min(count, span.size))
        return SpanReader(self.file, span).read(0, count)

    def _content(self, span: Span, limit: int, name: str) -> bytes:
        try:
            content = self._start_of(span, limit + 1) if span.size <= limit else None
            if content is None or len(content) > limit:
                raise SourceError(f"{name}: past the limit of {limit:,} bytes for such a file in an archive.")
            if not span.compression and span.crc not in (None, zlib.crc32(content)):
                raise OSError
        except OSError:
            raise SourceError(f"{name}: is damaged. Copy or download the archive again.") from None
        return content

    def member_name(self, row: int) -> str:
        return f"{self.name}/{self._pictures.names[row - self._first].removeprefix('./')}"

    def picture_file(self, row: int) -> bytes:
        return self._content(self._pictures.span(row - self._first), limits.MAX_ROW_BYTES, self.member_name(row))

    def names(self) -> list[str]:
        return [ONLY_DATASET]

    def array(self, name: str) -> _PictureFiles:
        if name != ONLY_DATASET:
            raise SourceError(f"{self.name}: an archive is read whole. Leave out :{name}, or unpack that part of it.")
        return _PictureFiles(self, self._rows)

    def storage(self, array: Any, name: str, cache_limit: int) -> RowStorage:
        return _ArchiveStorage(array, name, cache_limit)

    def part(self, start: int, stop: int) -> Self:
        other = copy(self)
        other._pictures = self._pictures[start - self._first : stop - self._first]
        other._first, other._others = start, self._others[:0]
        return other

    def usual_labels(self, dataset: str, rows: int) -> str | None:
        if self._beside(self._pictures.names[0], "cls") is not None:
            return "cls"
        return FOLDERS if (np.strings.count(self._pictures.names, "/") > self._shared_folders).any() else None

    def labels(self, name: str, start: int, stop: int, rows: int) -> np.ndarray:
        """`name` is FOLDERS, the ending of the file beside each picture that holds its label, or `json:FIELD`."""
        pictures = self._pictures.names[start:stop].tolist()
        if name == FOLDERS:
            return np.array(
                [person_folder(picture.split("/")[self._shared_folders : -1]) for picture in pictures], object
            )
        ending, _, field = name.removeprefix(".").partition(":")
        if start == 0 and not np.strings.endswith(self._others.names, f".{ending}").any():
            raise SourceError(
                f"{self.name}: has no .{ending} files. Its labels are named by `{FOLDERS}`, by the ending of the "
                "file beside each picture, such as `cls`, or by `json:FIELD`."
            )
        numbers = [self._beside(picture, ending) for picture in pictures]
        # In the order in which they are stored, since going back in a compressed file is slow.
        stored = sorted((one for one in numbers if one is not None), key=lambda one: self._others.span(one).offset)
        labels = {number: self._label_in(number, field) for number in stored}
        return np.array(["" if number is None else labels[number] for number in numbers], object)

    def _label_in(self, number: int, field: str) -> str:
        name = f"{self.name}/{self._others.names[number]}"
        try:
            text = self._content(self._others.span(number), LABEL_FILE_BYTES, name).decode("utf-8-sig")
            label = json.loads(text)[field] if field else text.strip()
        except ValueError, LookupError, TypeError, RecursionError:
            wanted = f"JSON with the field {field!r}" if field else "UTF-8 text"
            raise SourceError(f"{name}: is no {wanted}. Check the labels' name.") from None
        return "" if label is None else str(label)

    def _beside(self, picture: str, ending: str) -> int | None:
        """WebDataset cuts a file's name at its first dot, and other tools at its last."""
        folder, slash, file = picture.rpartition("/")
        for stem in (file.rpartition(".")[0], file.partition(".")[0]):
            wanted, names = f"{folder}{slash}{stem}.{ending}", self._others.names
            if (number := bisect_left(names, wanted)) < len(names) and names[number] == wanted:
                return number
        return None


class _PictureFiles:
    """Stands in for an HDF5 dataset of encoded pictures."""

    attrs: Mapping[str, Any] = MappingProxyType({})
    dtype = h5py.vlen_dtype(np.uint8)
    chunks = compression = None

    def __init__(self, archive: PictureArchive, rows: int) -> None:
        self.archive, self.shape = archive, (rows,)

    def __getitem__(self, index: Any) -> np.ndarray:
        raise NotImplementedError("its files are read one at a time")


class _ArchiveStorage(RowStorage):
    def picture_files(self, start: int, stop: int) -> Iterator[bytes | SourceError]:
        for row in range(start, stop):
            try:
                yield self.data.archive.picture_file(row)
            except SourceError as error:
                yield error

    def file_name(self, row: int) -> str:
        return self.data.archive.member_name(row)


def _shared_folders(names: np.ndarray) -> int:
    """How many leading folders all these names have in common, which the first and last in order show."""
    first, last = (name.split("/")[:-1] for name in (names.min(), names.max()))
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))))


def _is_litter(name: str) -> bool:
    return any(is_litter(part) for part in name.split("/") if part not in (".", ".."))


def _ending(name: str) -> str:
    return name[name.rfind(".") :].lower()
