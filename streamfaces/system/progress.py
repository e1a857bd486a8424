"""How long work tells of its progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Called with the number of things just done.
type Progress = Callable[[int], object]
# Takes a total, its unit and how much is done already; gives what to call as more gets done.
type Stage = Callable[[int, str, int], AbstractContextManager[Progress]]


def silent_stage(total: int, unit: str, done: int) -> AbstractContextManager[Progress]:
    return nullcontext(lambda count: None)
