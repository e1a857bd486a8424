"""Network streams."""

import os
import socket
import time
from urllib.parse import urlsplit

import cv2

from streamfaces.errors import SourceError
from streamfaces.sources.live import Connection, LiveSource
from streamfaces.sources.mjpeg import is_multipart, read_pictures, request_stream, unreachable
from streamfaces.sources.opencv import check_frame_size, configure_opencv
from streamfaces.system.files import printable
from streamfaces.system.urls import StreamUrl, parse_url, without_secrets

PORTS = {"http": 80, "https": 443, "rtsp": 554, "rtmp": 1935, "tcp": None, "udp": None}
STALL_SECONDS = 3.0
OPEN_SECONDS = 8.0  # includes the wait for a key frame
FAILURES_WHEN_LOST = 300  # a closed stream fails at once and for ever, a damaged one until its next key frame
DECODER_THREADS = 4  # each adds a frame of delay


def open_stream(text: str, reconnect: bool) -> LiveSource:
    """Open a stream URL."""
    url = parse_url(text)
    if url is None or url.scheme not in PORTS:
        raise SourceError(
            f"{printable(without_secrets(text))}: not a stream URL. Name a file by its path, and a "
            f"stream as SCHEME://[USER:PASSWORD@]HOST[:PORT]/PATH with one of {', '.join(PORTS)}."
        )
    connect = _connect_http if url.scheme in ("http", "https") else _connect_ffmpeg
    configure_opencv()
    return LiveSource(url.name, lambda: connect(url), reconnect=reconnect)


def _connect_http(url: StreamUrl) -> Connection:
    # FFmpeg would patch over a damaged JPEG, stretch a new size to the old one and not say why it failed.
    with request_stream(url, STALL_SECONDS) as response:
        if is_multipart(response):
            yield from read_pictures(response, url.name)
            return
    yield from _connect_ffmpeg(url)


def _connect_ffmpeg(url: StreamUrl) -> Connection:
    settings = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: int(1000 * OPEN_SECONDS),
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: int(1000 * STALL_SECONDS),
        cv2.CAP_PROP_N_THREADS: min(DECODER_THREADS, os.cpu_count() or 1),
    }
    began = time.monotonic()
    capture = cv2.VideoCapture(url.with_credentials, cv2.CAP_FFMPEG, [x for pair in settings.items() for x in pair])
    try:
        if not capture.isOpened():
            raise _why_not_opened(url, timed_out=time.monotonic() - began >= OPEN_SECONDS)
        check_frame_size(capture, url.name)
        failures, last_picture = 0, time.monotonic()
        # After a time-out the capture is dead, though it claims to be open.
        while failures < FAILURES_WHEN_LOST and time.monotonic() - last_picture < STALL_SECONDS:
            decoded, image = capture.read()
            if decoded:
                yield image
                yield from [None] * failures
                failures, last_picture = 0, time.monotonic()
            else:
                failures += 1
    finally:
        capture.release()


def _why_not_opened(url: StreamUrl, timed_out: bool) -> SourceError:
    """OpenCV gives no cause, so see whether the server is there at all."""
    if timed_out:
        return unreachable(url.name, TimeoutError())
    try:
        address = urlsplit(url.without_credentials)
        if url.scheme != "udp":
            socket.create_connection((address.hostname, address.port or PORTS[url.scheme] or 0), 1.0).close()
    except (OSError, ValueError) as error:
        return unreachable(url.name, error)
    return SourceError(f"{url.name}: the server answers but gives no video. Check the user, password and path.")
