"""The page's address and thread, and opening it in a browser."""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Self

from streamfaces.server.access import Access
from streamfaces.server.state import PageState, Part
from streamfaces.system.background import wait_for

UNWATCHED_AFTER = 15.0  # seconds without a browser: time enough to start one, or to reload
BROWSER_START, FIRST_DRAWING, RELOAD = 4.0, 0.3, 5.0  # seconds


class Page:
    """Listens at once, so that `link` can be given out. Requests wait until `start`.

    A request chooses among the states, of which there is one for each camera, with `?camera=ID`.
    """

    def __init__(self, *states: PageState, parts: Sequence[Part] = (), access: Access | None = None) -> None:
        self.states, self.parts, self.access = states, parts, access or Access()
        self.socket = self.access.listen()
        self.port: int = self.socket.getsockname()[1]
        self.token = "" if self.access.token else secrets.token_urlsafe(24)  # of the private link
        self.root = f"/{self.token}" if self.token else ""
        self.link = f"{self.access.origin(self.port)}{self.root}/"
        self.closing = Future[str | None]()
        self._browsers, self._left_at = 0, time.monotonic()
        self._visited = threading.Event()
        self._signpost: Path | None = None
        self._thread = threading.Thread(target=self._serve, name="page", daemon=True)

    @property
    def watched(self) -> bool:
        return self._browsers > 0 or time.monotonic() - self._left_at < UNWATCHED_AFTER

    @property
    def open(self) -> bool:
        """Whether a browser shows it, or did a moment ago and may be reloading."""
        return self._browsers > 0 or (self._visited.is_set() and time.monotonic() - self._left_at < RELOAD)

    @property
    def started(self) -> bool:
        return self._thread.ident is not None

    def start(self) -> None:
        """Loading aiohttp takes a quarter of a second, which the first result should not wait for."""
        if not self.started:
            self._thread.start()

    def open_in_browser(self) -> None:
        # Other users can read a command line, so the browser is given a private file that leads to the link.
        # It lies in the home folder, the only one that sandboxed browsers can read.
        with suppress(OSError, RuntimeError):  # then the printed link has to do
            handle, name = tempfile.mkstemp(".html", "streamfaces-", Path.home())
            self._signpost = Path(name)
            with os.fdopen(handle, "w") as file:
                file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={self.link}">')
            # Without a terminal, no text-mode browser can take ours over, and Ctrl-C spares the browser.
            opener = subprocess.Popen(
                [sys.executable, "-I", "-m", "webbrowser", self._signpost.as_uri()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={key: value for key, value in os.environ.items() if key != "TERM"},
                start_new_session=True,
            )
            threading.Thread(target=opener.wait, daemon=True).start()

    def wait_for_browser(self) -> None:
        """A short file would be over before the browser has started."""
        if self._visited.wait(BROWSER_START):
            time.sleep(FIRST_DRAWING)

    def browser_came(self) -> None:
        self._browsers += 1
        self._remove_signpost()
        self._visited.set()

    def browser_left(self) -> None:
        self._left_at = time.monotonic()
        self._browsers -= 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._remove_signpost()
        self.closing.set_result((str(error) or type(error).__name__) if isinstance(error, Exception) else None)
        if self.started:
            wait_for(self._thread)  # an edit under way is finished first
        self.socket.close()

    def _remove_signpost(self) -> None:
        if self._signpost:
            self._signpost.unlink(missing_ok=True)

    def _serve(self) -> None:
        from streamfaces.server.routes import serve

        serve(self)
