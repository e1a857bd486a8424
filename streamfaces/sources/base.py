"""What every source of frames has in common."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

DEFAULT_FPS = 30.0


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a source.

    `image` is uint8 (height, width, 3) in BGR order, and `time` is in seconds from the source's start.
    `gap` says that nothing continues from the frame before. `arrived` is `time.monotonic()` at capture,
    for live sources.
    """

    image: np.ndarray = field(repr=False)
    index: int
    time: float
    source: str
    gap: bool = False
    arrived: float = 0.0


class Source(ABC):
    """Frames in order. Each loop over a file starts from its beginning; a live source carries on."""

    live = False
    still = False  # separate pictures, not a moving scene

    def __init__(self, name: str, *, length: int | None = None, fps: float | None = None) -> None:
        self.name = name
        self.length = length  # an estimate, for progress
        self.fps = fps
        self.dropped = 0
        self.damaged = 0
        self.reconnects = 0
        self.closed = False

    @abstractmethod
    def _frames(self) -> Generator[Frame]:
        """Yield the frames, and let go of whatever that takes when the generator is closed."""

    def __iter__(self) -> Iterator[Frame]:
        if self.closed:
            return
        frames = self._frames()
        try:
            for frame in frames:
                yield frame
                if self.closed:
                    return
        finally:
            frames.close()

    def parts(self) -> Iterator[Source]:
        """Sources that together hold all its frames, each with its own frame numbers and times. Usually just itself."""
        yield self

    def close(self) -> None:
        """End the iteration. Takes no lock, so any thread or signal handler may call it."""
        self.closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"
