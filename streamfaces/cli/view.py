"""The page, as `watch`, `serve` and `replay` open it."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamfaces.cli.console import eprint

if TYPE_CHECKING:
    from streamfaces.live.results import Result
    from streamfaces.recording.replay import Replay
    from streamfaces.server.access import Access
    from streamfaces.service.service import Service

POLL_SECONDS = 0.1
TOKEN_VARIABLE = "STREAMFACES_TOKEN"

view_option = click.option(
    "--view/--no-view",
    default=lambda: sys.stdout.isatty() and sys.stderr.isatty(),
    help="Show the picture in a private page in the browser. In a terminal, that is the default.",
)


def token_from_environment() -> str | None:
    return os.environ.get(TOKEN_VARIABLE) or None


@contextmanager
def service_in_page(service: Service, access: Access, browser: bool, logged: bool = False) -> Iterator[None]:
    """Serves the page and the API while the block runs the service.

    While a browser shows the page, a file is held to real time, and the page stays open after the block.

    Args:
        service: With all its cameras added.
        access: Where to listen, and who is let in.
        browser: Whether to open the page in a browser.
        logged: Whether messages go to a log. A private link is then not printed, since it holds a token.
    """
    from streamfaces.live.pacing import Pacer
    from streamfaces.server.access import is_strong
    from streamfaces.server.api.operations import Api
    from streamfaces.server.editor import Editor
    from streamfaces.server.history_view import HistoryView
    from streamfaces.server.live_page import CameraPage
    from streamfaces.server.page import Page

    recognizer, editor = service.recognizer, Editor(service.recognizer)
    files = [camera for camera in service.cameras if not camera.source.live]

    def pace(pacer: Pacer, result: Result) -> None:
        if page.watched:
            time.sleep(pacer.wait_for(result.time))

    def open_page(result: Result | None = None) -> None:
        if not page.started:
            page.start()
            if browser:
                page.open_in_browser()
                if files:
                    page.wait_for_browser()

    for camera in files:
        camera.add_sink(partial(pace, Pacer()))
    states = [CameraPage(recognizer, camera, editor) for camera in service.cameras]
    history = [HistoryView(service.history, recognizer, editor)] if service.history else []
    with Page(*states, parts=[Api(service), *history], access=access) as page:
        if logged and page.token:
            eprint(f"The page and the API are closed until a token is set, in [server] or as {TOKEN_VARIABLE}.")
        else:
            eprint(f"Live page: {page.link}")
        if access.token and not is_strong(access.token):
            eprint("The token is easy to guess. Choose a long random one before a proxy lets other machines in.")
        if not access.is_local and not access.tls:
            eprint("Without a certificate or an HTTPS proxy, others on the network can read the token and pictures.")
        if files and browser:
            eprint("The file plays in real time while the page is open; --no-view runs it at full speed.")
        if browser and len(service.cameras) == 1:
            service.cameras[0].add_sink(open_page)  # so that the first result does not wait for the server to load
        else:
            open_page()
        yield
        if page.open and not service.stopped:
            with recognizer.store.following_file(autosave=False):
                eprint("The file has ended, and its faces can still be named. Close the page or press Ctrl-C to end.")
                while page.open and not service.stopped:
                    time.sleep(POLL_SECONDS)


def replay_in_page(replay: Replay, speed: float | None, start: int, stop: int, other_model: Path | None) -> None:
    """Plays the frames from `start` up to `stop`, in real time unless a speed is given, until Ctrl-C."""
    from streamfaces.server.page import Page
    from streamfaces.server.replay_page import ReplayPage
    from streamfaces.system.files import printable

    playback = ReplayPage(replay, speed or 1.0, start, stop, printable(other_model) if other_model else None)
    with Page(playback) as page, suppress(KeyboardInterrupt):
        eprint(f"Replay page: {page.link}\nCtrl-C ends the replay.")
        page.start()
        page.open_in_browser()
        playback.run()
