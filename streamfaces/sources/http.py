"""Asking a camera for its stream over HTTP."""

import io
import logging
import ssl
import threading
import time
from collections.abc import Buffer, Iterator
from contextlib import closing, contextmanager, suppress
from email.message import Message
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth, HTTPDigestAuth

from streamfaces.errors import SourceError
from streamfaces.sources.connection import Deadline, unreachable
from streamfaces.system.urls import StreamUrl

POLL_SECONDS = 0.1
URLLIB3_LOGGERS = ("urllib3.connectionpool", "urllib3.connection")


@contextmanager
def request_stream(url: StreamUrl, deadline: Deadline) -> Iterator[tuple[io.BufferedReader[Any], Message]]:
    """The body and content type of the server's answer, if it is a stream. The body ends when the deadline passes."""
    with requests.Session() as session:
        session.trust_env = False  # a proxy would get the camera's address and password
        session.headers["Accept-Encoding"] = "identity"
        session.mount("https://", _TrustingTheSystem())
        try:
            with _unlogged():
                response = _logged_in(session, url, deadline)
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:  # their messages may quote the URL
            raise unreachable(url.name, error) from None
        with closing(response):
            content = Message()
            content["Content-Type"] = response.headers.get("Content-Type", "")
            _check_is_stream(response, content.get_content_type(), url.name)
            with io.BufferedReader(_Body(response.raw, deadline)) as body:
                yield body, content


def _logged_in(session: requests.Session, url: StreamUrl, deadline: Deadline) -> requests.Response:
    """The password goes only to the camera itself, and only in the form that it asks for."""
    response = session.get(url.without_credentials, stream=True, timeout=deadline.seconds_left)
    same_host = urlsplit(response.url).hostname == urlsplit(url.without_credentials).hostname
    if response.status_code != 401 or not url.credentials or not same_host:
        return response
    response.close()
    user, password = url.credentials
    wants_digest = "digest" in response.headers.get("WWW-Authenticate", "").lower()
    login = HTTPDigestAuth(user, password) if wants_digest else HTTPBasicAuth(user.encode(), password.encode())
    # Requests leaves a challenge that it does not know unanswered, and fails on one that lacks a field.
    with suppress(KeyError):
        response = session.get(response.url, auth=login, stream=True, timeout=deadline.seconds_left)
    if response.status_code == 401 and not response.request.headers.get("Authorization"):
        response.close()
        raise SourceError(
            f"{url.name}: the server asks for a kind of Digest login that is not supported. "
            "Set the camera to MD5 or SHA-256, or use its RTSP address."
        )
    return response


def _check_is_stream(response: requests.Response, kind: str, name: str) -> None:
    if response.status_code in (401, 403):
        raise SourceError(
            f"{name}: the server wants a user and password, or refused these. Write them as USER:PASSWORD@HOST."
        )
    if not response.ok:
        raise SourceError(
            f"{name}: the server answers with error {response.status_code}. "
            "Check the stream's path in the camera's manual."
        )
    what = {"text/html": "a web page", "image/jpeg": "a single picture"}.get(kind)
    if not kind.startswith("multipart/") and (what or response.raw.length_remaining is not None):
        raise SourceError(
            f"{name}: this is {what or 'a file'}, not a live stream. Use the camera's MJPEG or RTSP address, "
            "or download the file and name it."
        )


class _TrustingTheSystem(HTTPAdapter):
    """A camera's certificate is installed in the system or named by SSL_CERT_FILE, and requests looks at neither."""

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": ssl.create_default_context()}


@contextmanager
def _unlogged() -> Iterator[None]:
    """Urllib3 logs the path of each request, and some cameras take their password there."""
    thread = threading.get_ident()

    def is_not_ours(record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    for name in URLLIB3_LOGGERS:
        logging.getLogger(name).addFilter(is_not_ours)
    try:
        yield
    finally:
        for name in URLLIB3_LOGGERS:
            logging.getLogger(name).removeFilter(is_not_ours)


class _Body(io.RawIOBase):
    """Gives bytes as they arrive. A connection that breaks, or outlasts its deadline, simply ends."""

    def __init__(self, response: urllib3.HTTPResponse, deadline: Deadline) -> None:
        self._response = response
        threading.Thread(target=self._end_at, args=[deadline], name="streamfaces deadline", daemon=True).start()

    def _end_at(self, deadline: Deadline) -> None:
        while not (self.closed or deadline.passed):
            time.sleep(POLL_SECONDS)
        with suppress(OSError, ValueError, RuntimeError):  # it has ended already
            self._response.shutdown()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view, data = memoryview(buffer), b""
        with suppress(urllib3.exceptions.HTTPError):
            data = self._response.read1(len(view))
        view[: len(data)] = data
        return len(data)
