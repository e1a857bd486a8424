"""The page's address and thread, and opening it in a browser."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Self

from streamfaces.server.state import PageState
from streamfaces.system.background import wait_for

UNWATCHED_AFTER = 15.0  # seconds without a browser: time enough to start one, or to reload
BROWSER_START, FIRST_DRAWING, RELOAD = 4.0, 0.3, 5.0  # seconds


class Page:
    """Listens at once, so that `link` can be given out. Requests wait until `start`."""

    def __init__(self, page_state: PageState) -> None:
        self.page_state = page_state
        self.token = secrets.token_urlsafe(24)
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.socket.getsockname()[1]
        self.link = f"http://127.0.0.1:{self.port}/{self.token}/"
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

    def start(self) -> None:
        """Loading aiohttp takes a quarter of a second, which the first result should not wait for."""
        if self._thread.ident is None:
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
        if self._thread.ident is not None:
            wait_for(self._thread)  # an edit under way is finished first
        self.socket.close()

    def _remove_signpost(self) -> None:
        if self._signpost:
            self._signpost.unlink(missing_ok=True)

    def _serve(self) -> None:
        from streamfaces.server.routes import serve

        serve(self)
