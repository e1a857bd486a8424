"""Telling by its content which kind of dataset a file is, before any reader is loaded."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from streamfaces.system.files import open_file
from streamfaces.system.hdf5 import is_hdf5

type Kind = Literal["hdf5", "npy", "zip", "tar", "tar.gz"]

GZIP = 16 + zlib.MAX_WBITS  # what zlib calls that format
TAR_HEADER_BYTES = 512
ZIP_FIRST_NAME = 30  # where it begins
DOCUMENT_PARTS = (b"[Content_Types].xml", b"_rels/", b"mimetype")  # office documents and e-books are zip files too


def dataset_kind(path: Path) -> Kind | None:
    """An `.npz` file is a zip."""
    if not path.is_file():
        return None
    with open_file(path) as file:
        start = file.read(8 * TAR_HEADER_BYTES)
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None if start.startswith(DOCUMENT_PARTS, ZIP_FIRST_NAME) else "zip"
    if _is_tar(start):
        return "tar"
    with suppress(zlib.error):
        if _is_tar(zlib.decompressobj(GZIP).decompress(start, TAR_HEADER_BYTES)):
            return "tar.gz"
    # Last, since its signature may follow a header, as it also does inside an archive.
    return "hdf5" if is_hdf5(path) else None


def _is_tar(start: bytes) -> bool:
    return start.startswith(b"ustar", 257)
