"""One connection to a camera or stream: what it yields, how long it may be silent, and why it failed."""

import socket
import ssl
import time
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from streamfaces.errors import SourceError


class Unconverted(NamedTuple):
    """A decoded frame. Turning it into BGR costs almost as much as decoding did, so that waits until it is wanted."""

    brightness: np.ndarray
    picture: Callable[[], np.ndarray]


class Skipped:
    """A frame that was left undecoded in order to catch up."""


# One connection's pictures, with None for a damaged one. It raises SourceError, or ends, when it is lost.
type Connection = Generator[np.ndarray | Unconverted | Skipped | None]


class Deadline:
    """The time by which a connection must have sent its next picture."""

    def __init__(self, seconds: float) -> None:
        self.renew(seconds)

    def renew(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end

    @property
    def seconds_left(self) -> float:
        """Never zero, which libraries take for no time-out or refuse."""
        return max(self._end - time.monotonic(), 0.01)


def unreachable(name: str, error: BaseException) -> SourceError:
    return SourceError(f"{name}: {cause_of(error)}. Check the address and port, and that the camera is on.")


def cause_of(error: BaseException | None) -> str:
    """A failure to connect, in words that quote nothing from the error."""
    causes = (
        (socket.gaierror, "the host name is unknown"),
        (ConnectionRefusedError, "the connection was refused"),
        (TimeoutError, "the server does not answer"),
        (ssl.SSLCertVerificationError, "its certificate is not trusted (SSL_CERT_FILE names one to trust)"),
    )
    cause = None
    while error and not cause:  # libraries wrap the system's error in their own
        cause = next((words for kind, words in causes if isinstance(error, kind)), None)
        error = error.__cause__ or error.__context__
    return cause or "no connection can be made"
