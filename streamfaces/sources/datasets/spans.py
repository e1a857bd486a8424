"""Reading any part of a file, or of a compressed stream in it, without unpacking it to disk or memory."""

import io
import threading
import zlib
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any, BinaryIO

from streamfaces.sources.datasets.kinds import GZIP

DEFLATE = -zlib.MAX_WBITS  # as zip files hold it
PIECE_BYTES = 2**16
MARKS = 256  # in one stream, of some 50 kB each
LEAST_MARK_DISTANCE = 2**20
STREAMS_REMEMBERED = 4


@dataclass(frozen=True)
class Span:
    """Where some content lies in a file."""

    offset: int
    size: int  # as stored
    compression: int = 0  # none, DEFLATE or GZIP
    crc: int | None = None  # of the whole content, where the compression does not hold it


class SpanReader:
    """Raises OSError where the content is damaged. Past its end, it gives fewer bytes than were asked for."""

    def __init__(self, file: BinaryIO, span: Span, identity: object = None) -> None:
        """Readers with the same span and an `identity` of the file share what they learn of a compressed stream."""
        self._file, self.span = file, span
        self._marks = (_marks_of(identity, span) if identity else _Marks(span)) if span.compression else None
        self._at: _Mark | None = None

    def read(self, start: int, count: int) -> bytes:
        if self._marks is None:
            self._file.seek(self.span.offset + start)
            return self._file.read(max(min(count, self.span.size - start), 0))
        nearest = self._marks.before(start)
        if self._at is None or not nearest.unpacked <= self._at.unpacked <= start:
            self._at = nearest.copy()
        at, self._at = self._at, None  # after a failure, it is not to be used again
        while at.unpacked < start and self._unpack(at, min(start - at.unpacked, 16 * PIECE_BYTES)):
            pass
        content = io.BytesIO()
        while content.tell() < count and content.write(self._unpack(at, count - content.tell())):
            pass
        self._at = at
        return content.getvalue()

    def _unpack(self, at: _Mark, most: int) -> bytes:
        """The next bytes, and none only at the end."""
        assert self._marks
        while True:
            if at.inflater.eof and (self.span.compression != GZIP or at.packed >= self.span.size):
                return b""
            if at.inflater.eof:  # gzip files may be joined end to end
                at.inflater = zlib.decompressobj(GZIP)
            self._marks.offer(at)
            self._file.seek(self.span.offset + at.packed)
            # Little more is read than is needed, since zlib copies what it leaves over.
            piece = self._file.read(min(PIECE_BYTES, most + 512, self.span.size - at.packed))
            try:
                content = at.inflater.decompress(piece, most)
            except zlib.error as error:
                raise OSError(str(error)) from None
            left = at.inflater.unused_data if at.inflater.eof else at.inflater.unconsumed_tail
            at.packed, at.unpacked = at.packed + len(piece) - len(left), at.unpacked + len(content)
            if self.span.crc is not None:
                at.crc = zlib.crc32(content, at.crc)
                if at.inflater.eof and at.crc != self.span.crc:
                    raise OSError("wrong checksum")
            if content or not piece:
                return content


@dataclass
class _Mark:
    """A place in a compressed stream, with the state that it takes to go on from there."""

    inflater: Any
    packed: int = 0
    unpacked: int = 0
    crc: int = 0

    def copy(self) -> _Mark:
        return _Mark(self.inflater.copy(), self.packed, self.unpacked, self.crc)


class _Marks:
    """Without these, every piece of a fit would unpack all that comes before it."""

    def __init__(self, span: Span) -> None:
        self._marks = [_Mark(zlib.decompressobj(span.compression))]
        self._distance = max(span.size // MARKS, LEAST_MARK_DISTANCE)
        self._lock = threading.Lock()

    def before(self, place: int) -> _Mark:
        return self._marks[bisect_right(self._marks, place, key=attrgetter("unpacked")) - 1]

    def offer(self, mark: _Mark) -> None:
        with self._lock:
            if mark.packed >= self._marks[-1].packed + self._distance:
                self._marks.append(mark.copy())


@lru_cache(STREAMS_REMEMBERED)
def _marks_of(identity: object, span: Span) -> _Marks:
    return _Marks(span)
