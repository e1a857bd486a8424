import threading
from pathlib import Path

import click

from streamfaces.cli.console import eprint, stopping_on_signal
from streamfaces.cli.options import model_argument

POLL_SECONDS = 0.2  # Windows lets no signal into an endless wait


@click.command()
@model_argument
@click.option("--view/--no-view", default=True, help="Whether to open the page in a browser, or only print its link.")
def review(model: Path, view: bool) -> None:
    """Look through MODEL's history in a private page, and name its strangers."""
    from streamfaces.history import History
    from streamfaces.recognizer import Recognizer
    from streamfaces.server.editor import Editor
    from streamfaces.server.history_view import HistoryView
    from streamfaces.server.live_page import GalleryPage
    from streamfaces.server.page import Page

    recognizer, stop = Recognizer.load(model), threading.Event()
    editor = Editor(recognizer)
    with (
        History(model) as history,
        recognizer.store.following_file(autosave=False),
        stopping_on_signal(stop.set),
        Page(GalleryPage(recognizer, editor), parts=[HistoryView(history, recognizer, editor)]) as page,
    ):
        page.start()
        eprint(f"Review page: {page.link}\nCtrl-C ends it.")
        if view:
            page.open_in_browser()
        while not stop.wait(POLL_SECONDS):
            pass
