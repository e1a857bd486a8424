"""Network streams. Each kind loads its own library, since those take memory and time."""

import os
import socket
from contextlib import closing
from copy import replace
from itertools import dropwhile, takewhile
from typing import BinaryIO
from urllib.parse import urlsplit

from streamfaces.errors import SourceError
from streamfaces.sources.connection import Connection, Deadline, unreachable
from streamfaces.sources.live import LiveSource
from streamfaces.system.files import printable
from streamfaces.system.urls import StreamUrl, parse_url, without_secrets

SCHEMES = ("http", "https", "rtsp", "rtmp", "tcp", "udp")
STALL_SECONDS = 3.0
OPEN_SECONDS = 8.0  # includes the wait for a key frame
DECODER_THREADS = 4  # each adds a frame of delay


def open_stream(text: str, reconnect: bool, name: str | None = None, patient: bool = False) -> LiveSource:
    """Open a stream URL."""
    url = parse_url(text)
    if url is None or url.scheme not in SCHEMES:
        raise SourceError(
            f"{name or printable(without_secrets(text))}: not a stream URL. Name a file by its path, and a "
            f"stream as SCHEME://[USER:PASSWORD@]HOST[:PORT]/PATH with one of {', '.join(SCHEMES)}."
        )
    named = replace(url, name=name or url.name)
    return LiveSource(named.name, lambda: _connect(named), reconnect=reconnect, patient=patient)


def _connect(url: StreamUrl) -> Connection:
    deadline = Deadline(OPEN_SECONDS)
    pictures = (_over_http if url.scheme in ("http", "https") else _decoded)(url, deadline)
    with closing(pictures):
        for picture in pictures:
            yield picture
            if picture is not None:
                deadline.renew(STALL_SECONDS)
    if deadline.passed:
        raise unreachable(url.name, TimeoutError())


def _over_http(url: StreamUrl, deadline: Deadline) -> Connection:
    from streamfaces.sources.http import request_stream
    from streamfaces.sources.mjpeg import read_pictures

    with request_stream(url, deadline) as (body, content):
        # The ffmpeg program, as a server, sends no content type that fits, so the leading boundary counts too.
        if content.get_content_maintype() == "multipart" or body.peek(2).startswith(b"--"):
            # FFmpeg would patch over a damaged JPEG.
            yield from read_pictures(body, content.get_boundary() or "ffmpeg", url.name)
        else:
            yield from _decoded(url, deadline, body)


def _decoded(url: StreamUrl, deadline: Deadline, body: BinaryIO | None = None) -> Connection:
    """FFmpeg reads `body`, or else makes the connection itself."""
    import av

    from streamfaces.sources.ffmpeg import SELF_CONTAINED, VideoDecoder

    name, timeouts = url.name, (deadline.seconds_left, STALL_SECONDS)
    options = SELF_CONTAINED if body else {"rtsp_flags": "prefer_tcp"} if url.scheme == "rtsp" else {}
    try:
        socket.getaddrinfo(urlsplit(url.without_credentials).hostname, None)  # FFmpeg would not give this cause
    except (OSError, ValueError) as error:
        raise unreachable(name, error) from None
    try:
        with av.open(body or url.with_credentials, "r", container_options=options, timeout=timeouts) as container:
            decoder = VideoDecoder(container, name, min(DECODER_THREADS, os.process_cpu_count() or 1))
            frames = decoder.live_frames(takewhile(lambda _: not deadline.passed, container.demux(decoder.track)))
            # What comes before the first key frame cannot be decoded, and is not damaged.
            yield from dropwhile(lambda frame: frame is None, frames)
    except av.FFmpegError as error:  # its message quotes the URL
        if deadline.passed or isinstance(error, av.ExitError):
            raise unreachable(name, TimeoutError()) from None
        if isinstance(error, OSError):
            raise unreachable(name, error) from None
        raise SourceError(
            f"{name}: the server answers but gives no video. Check the user, password and path."
        ) from None
