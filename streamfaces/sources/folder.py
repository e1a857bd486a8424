"""A folder tree of pictures and videos."""

from collections.abc import Generator, Iterator
from copy import replace
from pathlib import Path

from streamfaces.errors import SourceError
from streamfaces.sources.base import DEFAULT_FPS, Frame, Source
from streamfaces.sources.pictures import FolderSource, media_in
from streamfaces.system.files import printable
from streamfaces.system.log import log


class FolderWithVideos(Source):
    """The pictures of a folder tree and then each video, numbered and timed as if they were joined end to end."""

    def __init__(self, folder: Path, pictures: list[Path], videos: list[Path]) -> None:
        super().__init__(printable(folder))
        self.folder, self._pictures, self._videos = folder, pictures, videos
        self._part: Source | None = None

    def parts(self) -> Iterator[Source]:
        """A video that cannot be read is reported and counted as damaged."""
        self.damaged, self._part = 0, None
        for part in self._readable_parts():
            self._part = part
            if self.closed:
                return
            yield part
            self.damaged += part.damaged
        if self._part is None:
            raise SourceError(f"{self.name}: none of its videos can be read. Copy or export them again.")

    def _readable_parts(self) -> Iterator[Source]:
        from streamfaces.sources.video import VideoSource  # FFmpeg is slow to load

        if self._pictures:
            yield FolderSource(self.folder, self._pictures, beside_videos=True)
        for path in self._videos:
            try:
                video = VideoSource(path)
                video.check_decodes()
            except SourceError as error:
                self.damaged += 1
                log.warning("Passed over %s", error)
            else:
                yield video

    def _frames(self) -> Generator[Frame]:
        index, start = 0, 0.0
        for part in self.parts():
            end = start
            for number, frame in enumerate(part):
                yield replace(frame, index=index, time=start + frame.time, gap=frame.gap or not number)
                index, end = index + 1, start + frame.time
            start = end + 1 / (part.fps or DEFAULT_FPS)

    def close(self) -> None:
        super().close()
        if self._part:
            self._part.close()


def open_folder(folder: Path) -> Source:
    pictures, videos = media_in(folder)
    return FolderWithVideos(folder, pictures, videos) if videos else FolderSource(folder, pictures)
