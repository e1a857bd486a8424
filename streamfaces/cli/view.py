"""The live page, as `watch` and `replay` open it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamfaces.cli.console import eprint

if TYPE_CHECKING:
    from streamfaces.live.results import Result
    from streamfaces.live.visits import Visits
    from streamfaces.recognizer import Recognizer
    from streamfaces.recording.replay import Replay
    from streamfaces.sources import Source

POLL_SECONDS = 0.1

view_option = click.option(
    "--view/--no-view",
    default=lambda: sys.stdout.isatty() and sys.stderr.isatty(),
    help="Show the picture in a private page in the browser. In a terminal, that is the default.",
)


@contextmanager
def watch_in_page(recognizer: Recognizer, source: Source, visits: Visits) -> Iterator[Callable[[Result], None]]:
    """Gives the function to call with each result, after `visits` has had it.

    While a browser is there, a file is held to real time, and its page stays open after the block.
    """
    from streamfaces.live.pacing import Pacer
    from streamfaces.server.live_page import LivePage
    from streamfaces.server.page import Page

    page_state, pacer = LivePage(recognizer, visits, source.live), Pacer()
    with Page(page_state) as page:
        eprint(f"Live page: {page.link}")
        if not source.live:
            eprint("The file plays in real time while the page is open; --no-view runs it at full speed.")

        def show(result: Result) -> None:
            first = page_state.snapshot is None
            if not source.live and page.watched:
                time.sleep(pacer.wait_for(result.time))
            page_state.add(result)
            if first:
                page.start()
                page.open_in_browser()
                if not source.live:
                    page.wait_for_browser()

        yield show
        if page.open and not source.closed:  # Ctrl-C closes the source
            page_state.finished = True
            with recognizer.store.following_file(autosave=False):
                eprint("The file has ended, and its faces can still be named. Close the page or press Ctrl-C to end.")
                while page.open and not source.closed:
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
