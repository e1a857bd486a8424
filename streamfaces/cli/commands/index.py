import os
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamfaces.cli.console import counted, eprint, progress
from streamfaces.cli.options import KeepTime, cropped_option, model_argument, settings_options, wrong_names_option
from streamfaces.cli.outputs import warn_if_unready
from streamfaces.errors import SourceError

if TYPE_CHECKING:
    from streamfaces.history.indexing import Indexer


@click.command()
@model_argument
@click.argument("specs", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--keep", type=KeepTime(), default="forever", help="How long from now to keep these visits; for ever by default."
)
@cropped_option
@wrong_names_option
@settings_options
def index(
    model: Path, specs: tuple[str, ...], keep: float, cropped: bool | None, wrong_names: float, **settings: Any
) -> None:
    """Put the visits in photos, videos, recordings and folders of them into MODEL's history.

    Only what is new is looked at, so run it again after adding files or after an interruption. MODEL is created if it
    is absent, and learns nothing.
    """
    import cv2

    from streamfaces.faces.features.neural import add_copies_of_sface
    from streamfaces.history import History
    from streamfaces.history.catalogue import Outcome
    from streamfaces.history.indexing import Indexer, files_in
    from streamfaces.live.engine import Options
    from streamfaces.recognizer import Recognizer
    from streamfaces.system.process_settings import keep_freed_memory

    keep_freed_memory()
    cv2.setNumThreads(1)  # the cores are shared out by file and by stage, and OpenCV's own threads would only compete
    add_copies_of_sface((os.process_cpu_count() or 1) - 1)
    files = files_in(specs)
    if not files:
        raise SourceError("There is nothing to index. Check the path. Archives and datasets must be named one by one.")
    with ExitStack() as stack:
        _take_turn(model, stack)
        recognizer = Recognizer.open(model, **settings)
        recognizer.save()
        warn_if_unready(recognizer.model)
        history = stack.enter_context(History(model, create=True))
        with progress(len(files), "files", unit_scale=True, smoothing=0) as bar:
            indexer = Indexer(history, recognizer.store, Options(False, cropped, wrong_names), keep, bar.update)
            indexer.run(files)
    if indexer.outcomes[Outcome.DAMAGED] == len(files):
        raise SourceError("Nothing could be read.")
    eprint(_summary(indexer))
    if indexer.visits:
        eprint(f"To see and name who is in them, run: streamfaces review {shlex.quote(str(model))}")


def _take_turn(model: Path, stack: ExitStack) -> None:
    """One run uses all cores already, and a second would mostly repeat its work."""
    from streamfaces.system.locks import Lock, LockedError

    try:
        stack.enter_context(Lock(model, "index.lock", 0, "being indexed").held())
    except LockedError:
        eprint(f"Waiting for another `index` of {model} to end.")
        stack.enter_context(Lock(model, "index.lock", -1, "being indexed").held())


def _summary(indexer: Indexer) -> str:
    from streamfaces.history.catalogue import Outcome

    outcomes = indexer.outcomes
    others = {
        Outcome.UNCHANGED: ("was indexed before", "were indexed before"),
        Outcome.MOVED: ("has moved", "have moved"),
        Outcome.COPY: ("is a copy of another", "are copies of others"),
        Outcome.DAMAGED: ("could not be read", "could not be read"),
    }
    facts = [f"Found {counted(indexer.visits, 'visit')} in {counted(outcomes[Outcome.INDEXED], 'new file')}"]
    facts += [counted(outcomes[outcome], *words) for outcome, words in others.items() if outcomes[outcome]]
    return "; ".join(facts) + "."
