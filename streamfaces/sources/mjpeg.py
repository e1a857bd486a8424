"""Motion JPEG over HTTP: one picture in each part of an endless multipart response."""

import re
from io import BufferedReader

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.connection import Connection
from streamfaces.sources.decoding import decode_frame

LINE_BYTES = 2**16
PART_HEADER = re.compile(rb"content-(?:type:|length:\s*([0-9]{1,15}))", re.IGNORECASE)


def read_pictures(response: BufferedReader, boundary: str, name: str) -> Connection:
    """Each part as a picture, or None where it is damaged."""
    # Cameras disagree on whether the header's boundary includes the leading dashes.
    divider = b"--" + boundary.lstrip("-").encode(errors="replace")
    while True:
        try:
            part = _read_part(response, divider, name)
        except EOFError:
            return
        try:
            image = decode_frame(part, name)
        except SourceError:
            image = None
        yield image


def _read_part(response: BufferedReader, boundary: bytes, name: str) -> bytes:
    in_headers, length, skipped = False, 0, 0
    while (line := _read_line(response)).strip() or not in_headers:
        _check_size(skipped := skipped + len(line), name)
        if header := PART_HEADER.match(line):
            in_headers, length = True, int(header[1] or length)
    _check_size(length, name)
    if length:
        part = response.read(length)
        if len(part) < length:
            raise EOFError
        return part
    collected = bytearray()
    while boundary not in (line := _read_line(response)):
        collected += line
        _check_size(len(collected), name)
    return bytes(collected + line.partition(boundary)[0])


def _read_line(response: BufferedReader) -> bytes:
    if not (line := response.readline(LINE_BYTES)):
        raise EOFError
    return line


def _check_size(size: int, name: str) -> None:
    if size > limits.MAX_STREAM_FRAME_BYTES:
        raise SourceError(
            f"{name}: sends a frame past the limit of {limits.MAX_STREAM_FRAME_BYTES:,} bytes. "
            "Lower the camera's resolution or quality."
        )
