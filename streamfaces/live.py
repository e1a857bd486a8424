"""The watch loop: frames through a session, with edits and learned updates put in between them."""

from collections.abc import Generator
from contextlib import nullcontext

from streamfaces.engine.core import Options
from streamfaces.engine.session import Session
from streamfaces.keeper import Keeper
from streamfaces.recording.recorder import Recorder
from streamfaces.results import Result
from streamfaces.sources import Source
from streamfaces.threads import single_threaded


def watch(keeper: Keeper, source: Source, options: Options, recorder: Recorder | None = None) -> Generator[Result]:
    with single_threaded():
        session = Session(keeper.model, options)
        session.engine.eyes.warm_up()
        shared = session.model  # the last model that the session and the keeper had in common
        try:
            with recorder.following(source, session) if recorder else nullcontext():
                for frame in source:
                    if keeper.model is not shared:
                        before, shared = shared, keeper.model
                        session.edit(shared)
                        if recorder:
                            recorder.note_edit(before, shared)
                    if session.update_due(source.live):
                        installed = session.install_update()
                        keeper.adopt(shared, shared := session.model)
                        if recorder:
                            recorder.note_update(installed, shared)
                    yield recorder.step(session, frame) if recorder else session.step(frame)
        finally:
            session.finish()
            keeper.adopt(shared, session.model)
