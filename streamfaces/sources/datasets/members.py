"""The members of zip and tar archives. Names are only ever text, and sizes are checked against the file."""

import struct
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, cast

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.spans import DEFLATE, Span, SpanReader
from streamfaces.system.files import printable

type Member = tuple[str, Span]

ZIP_HEADER = struct.Struct("<4s22xHH")  # before each member: signature, and the lengths of its name and extras
ENCRYPTED, UTF8_NAME = 0x1, 0x800
LONGEST_TAR_HEADER = 2**20


def zip_members(file: BinaryIO, name: str) -> Iterator[Member]:
    damaged = SourceError(f"{name}: this zip file is damaged or cut off. Copy or download it again.")
    try:
        with zipfile.ZipFile(file) as archive:
            entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
            directory = archive.start_dir
    except zipfile.BadZipFile, NotImplementedError, OSError, ValueError:
        raise damaged from None
    free = 0  # members that overlap would let a small file unpack to any size
    for entry in entries:
        if entry.is_dir():
            continue
        if entry.flag_bits & ENCRYPTED or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise SourceError(
                f"{name}: this zip file is encrypted, or compressed in an unusual way. Unpack it and name the folder."
            )
        if not free <= entry.header_offset <= directory - ZIP_HEADER.size:
            raise damaged
        file.seek(entry.header_offset)
        signature, *lengths = ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))
        offset = entry.header_offset + ZIP_HEADER.size + sum(lengths)
        if signature != b"PK\x03\x04" or (free := offset + entry.compress_size) > directory:
            raise damaged
        yield _zip_name(entry), Span(offset, entry.compress_size, DEFLATE if entry.compress_type else 0, entry.CRC)


def _zip_name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename.replace("\\", "/")
    if not name.isascii() and not entry.flag_bits & UTF8_NAME:
        with suppress(UnicodeError):  # macOS and Linux write UTF-8 without saying so
            name = name.encode("cp437").decode()
    return printable(name)


def tar_members(content: SpanReader, name: str) -> Iterator[Member]:
    """Regular files only: links are never followed. The spans are places in `content`."""
    try:
        with tarfile.TarFile(fileobj=cast(Any, _Headers(content)), encoding="utf-8") as archive:
            while entry := archive.next():
                cast(Any, archive).members.clear()  # it would keep them all
                if entry.isreg() and not entry.issparse():
                    yield printable(entry.name), Span(entry.offset_data, entry.size)
            # Tarfile takes a damaged or missing header for the end, which really is a block of zeros.
            if content.read(archive.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError
            content.read(archive.offset + LONGEST_TAR_HEADER, 1)  # gzip checks its checksum at the very end
    except tarfile.TarError, OSError, ValueError, OverflowError, RecursionError:
        raise SourceError(f"{name}: this tar file is damaged or cut off. Copy or download it again.") from None


class _Headers:
    """The file object that tarfile reads headers from. It would read whatever size a header declares."""

    def __init__(self, content: SpanReader) -> None:
        self._content, self._place = content, 0

    def read(self, count: int) -> bytes:
        if not 0 <= count <= LONGEST_TAR_HEADER:
            raise tarfile.ReadError
        data = self._content.read(self._place, count)
        self._place += len(data)
        return data

    def seek(self, place: int) -> None:
        self._place = place

    def tell(self) -> int:
        return self._place
