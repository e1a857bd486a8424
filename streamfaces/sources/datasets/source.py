"""The rows of a dataset as frames."""

from collections.abc import Generator
from pathlib import Path

from streamfaces.sources.base import DEFAULT_FPS, Frame, Source
from streamfaces.sources.datasets.reader import DatasetReader
from streamfaces.sources.pixels import to_bgr
from streamfaces.system.log import log

BLOCK_PIXELS = 2**21  # small, so that the first frame comes at once


class DatasetSource(Source):
    """A dataset played as a video. An archive's pictures are separate ones. A frame's index is its row."""

    def __init__(self, path: Path, dataset: str | None = None, *, follow_links: bool = False) -> None:
        with DatasetReader(path, dataset, follow_links=follow_links) as reader:
            super().__init__(reader.name, length=len(reader), fps=reader.fps or DEFAULT_FPS)
            self.still = reader.file_name(0) is not None
        self.reader = reader  # closed; `reopened` gives one to read with

    def _frames(self) -> Generator[Frame]:
        assert self.fps
        self.damaged = 0
        with self.reader.reopened() as reader:
            rows = max(1, BLOCK_PIXELS // (reader.picture_shape[0] * reader.picture_shape[1]))
            for block in reader.blocks(rows=rows):
                self.damaged += block.skipped
                for problem in block.problems:
                    log.warning("Passed over %s", problem)
                for row, picture in zip(block.rows.tolist(), block.usable_pictures(), strict=True):
                    time = 0.0 if self.still else row / self.fps
                    yield Frame(to_bgr(picture), row, time, reader.file_name(row) or self.name, gap=self.still)
        if self.damaged and not self.still:
            log.warning("%s: skipped %d rows that hold no usable picture.", self.name, self.damaged)
