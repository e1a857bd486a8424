"""How long work tells of its progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from streamfaces.model import Progress

# Takes a total, its unit and how much is done already; gives what to call as more gets done.
type Stage = Callable[[int, str, int], AbstractContextManager[Progress]]


def unseen(total: int, unit: str, done: int) -> AbstractContextManager[Progress]:
    return nullcontext(lambda count: None)
