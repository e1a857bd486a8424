"""Motion JPEG over HTTP: one picture in each part of an endless multipart response."""

import re
import socket
import ssl
import urllib.error
import urllib.request
from contextlib import suppress
from http.client import HTTPException, HTTPResponse

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.decoding import decode_picture
from streamfaces.sources.live import Connection
from streamfaces.system.urls import StreamUrl

LINE_BYTES = 2**16
PART_HEADER = re.compile(rb"content-(?:type:|length:\s*([0-9]{1,15}))", re.IGNORECASE)


def request_stream(url: StreamUrl, timeout: float) -> HTTPResponse:
    """The server's answer, if it is a stream. Errors are reworded, because urllib's may quote the URL."""
    opener = urllib.request.build_opener()
    try:
        if url.credentials:
            passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
            passwords.add_password(None, f"{url.scheme}://{url.host}/", *url.credentials)
            opener.add_handler(urllib.request.HTTPDigestAuthHandler(passwords))
            opener.add_handler(urllib.request.HTTPBasicAuthHandler(passwords))
        response: HTTPResponse = opener.open(url.without_credentials, timeout=timeout)
    except urllib.error.HTTPError as error:
        if error.fp:
            error.close()
        raise SourceError(f"{url.name}: {_refusal(error.code)}") from None
    except (OSError, ValueError, OverflowError, HTTPException) as error:
        raise unreachable(url.name, getattr(error, "reason", error)) from None
    kind = response.headers.get_content_type()
    if kind.startswith("multipart/") or (kind not in ("text/html", "image/jpeg") and response.length is None):
        return response
    response.close()
    what = {"text/html": "a web page", "image/jpeg": "a single picture"}.get(kind, "a file")
    raise SourceError(
        f"{url.name}: this is {what}, not a live stream. Use the camera's MJPEG or RTSP address, "
        "or download the file and name it."
    )


def _refusal(status: int) -> str:
    if status in (401, 403):
        return "the server wants a user and password, or refused these. Write them as USER:PASSWORD@HOST."
    return f"the server answers with error {status}. Check the stream's path in the camera's manual."


def unreachable(name: str, error: object) -> SourceError:
    """A failure to connect, in words that quote nothing from the error."""
    causes = (
        (socket.gaierror, "the host name is unknown"),
        (ConnectionRefusedError, "the connection was refused"),
        (TimeoutError, "the server does not answer"),
        (ssl.SSLCertVerificationError, "its certificate is not trusted (SSL_CERT_FILE names one to trust)"),
    )
    cause = next((words for kind, words in causes if isinstance(error, kind)), "no connection can be made")
    return SourceError(f"{name}: {cause}. Check the address and port, and that the camera is on.")


def is_multipart(response: HTTPResponse) -> bool:
    """By the header or, since ffmpeg's own server sends none that fits, by the leading boundary."""
    with suppress(OSError, HTTPException):
        return response.headers.get_content_maintype() == "multipart" or response.peek(2).startswith(b"--")
    return False


def read_pictures(response: HTTPResponse, name: str) -> Connection:
    """Each part as a picture, or None where it is damaged."""
    # Cameras disagree on whether the header's boundary includes the leading dashes.
    boundary = (response.headers.get_boundary() or "ffmpeg").lstrip("-").encode(errors="replace")
    try:
        while True:
            part = _read_part(response, b"--" + boundary, name)
            try:
                image = decode_picture(part, name, limits.MAX_FRAME_PIXELS)
            except SourceError:
                image = None
            yield image
    except TimeoutError as error:
        raise unreachable(name, error) from None
    except OSError, EOFError, ValueError, HTTPException:
        return


def _read_part(response: HTTPResponse, boundary: bytes, name: str) -> bytes:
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


def _read_line(response: HTTPResponse) -> bytes:
    if not (line := response.readline(LINE_BYTES)):
        raise EOFError
    return line


def _check_size(size: int, name: str) -> None:
    if size > limits.MAX_STREAM_FRAME_BYTES:
        raise SourceError(
            f"{name}: sends a frame past the limit of {limits.MAX_STREAM_FRAME_BYTES:,} bytes. "
            "Lower the camera's resolution or quality."
        )
