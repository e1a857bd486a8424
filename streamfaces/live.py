"""The watch loop: frames through a session, with edits and learned updates put in between them."""

from collections.abc import Generator

from streamfaces.engine import Options
from streamfaces.keeper import Keeper
from streamfaces.results import Result
from streamfaces.session import Session
from streamfaces.sources import Source
from streamfaces.threads import single_threaded


def watch(keeper: Keeper, source: Source, options: Options) -> Generator[Result, None, None]:
    with single_threaded():
        session = Session(keeper.model, options)
        session.engine.warm_up()
        shared = session.model  # the last model that the session and the keeper had in common
        try:
            for frame in source:
                if keeper.model is not shared:
                    session.edit(shared := keeper.model)
                if session.update_due(source.live):
                    session.install_update()
                    keeper.adopt(shared, shared := session.model)
                yield session.step(frame)
        finally:
            session.finish()
            keeper.adopt(shared, session.model)
