"""Going through one file for its visits."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import NamedTuple

from streamfaces.history.catalogue import MediaFile
from streamfaces.history.looks import looks_at, with_first_opinions
from streamfaces.history.photos import in_photo, in_picture
from streamfaces.history.sighting import Sighting, became_known, sighting_of
from streamfaces.live.engine import Options
from streamfaces.live.visits import Event, Visit, Visits
from streamfaces.model.store import ModelStore
from streamfaces.opener import open_source
from streamfaces.recording.frame_log import RecordingFile
from streamfaces.recording.source import RecordingSource
from streamfaces.sources import Source
from streamfaces.sources.video import VideoSource
from streamfaces.system.background import read_ahead

REPORT_EVERY = 5.0  # seconds of a video
LOOKS_AHEAD = 64


class Found(NamedTuple):
    """What one more stretch of a file has given."""

    sightings: list[Sighting]
    position: float | None  # from which a later run can go on, in seconds or in pictures; None at the end
    share: float  # of the file that is done


def scanning(file: MediaFile, position: float, store: ModelStore, options: Options) -> Generator[Found]:
    """From `position` on. Each frame is judged by the store's model of that moment."""
    if file.is_photo:
        yield Found(in_photo(file.path, store.model, options), None, 1)
        return
    with open_source(file.spec) as source:
        scan = _in_pictures if source.still else _in_video
        yield from scan(source, _start_of(source, file), position, store, options)


def _in_pictures(source: Source, clock: float, position: float, store: ModelStore, options: Options) -> Iterator[Found]:
    for frame in source:
        if frame.index >= position:
            own = frame.source.removeprefix(source.name)  # such as /ada.jpg in an archive
            part = own if own or source.length == 1 else f":{frame.index}"
            sightings = in_picture(frame.image, clock, part, store.model, options)
            yield Found(sightings, frame.index + 1, min((frame.index + 1) / (source.length or math.inf), 1))
    yield Found([], None, 1)


def _in_video(source: Source, start: float, position: float, store: ModelStore, options: Options) -> Iterator[Found]:
    """Decoding, finding faces, asking the network and making visits each have a thread."""
    ended, earlier = list[Sighting](), dict[Visit, Visit]()

    def hear(event: Event) -> None:
        if event.kind == "end" and (successor := became_known(event.visit)):
            earlier.setdefault(successor, event.visit)
        elif event.kind == "end":
            ended.append(sighting_of(event.visit, store.model, earlier.pop(event.visit, None)))

    visits, next_report = Visits(hear, began=datetime.fromtimestamp(start, UTC)), position
    found = read_ahead(looks_at(source, position, store, options), LOOKS_AHEAD)
    with closing(read_ahead(with_first_opinions(found), LOOKS_AHEAD)) as looks:
        for result, model in looks:
            visits.recent = ()  # the groups know a stranger who returns, so `Visits` need not spend time on it
            visits.update(result, model)
            if not visits.present and all(face.flaw for face in result.faces):
                position = result.time
            if ended or result.time >= next_report:
                yield Found(ended.copy(), position, min(result.time / (_seconds_of(source) or math.inf), 1))
                ended.clear()
                next_report = result.time + REPORT_EVERY
    visits.finish()
    yield Found(ended, None, 1)


def _start_of(source: Source, file: MediaFile) -> float:
    """The Unix time of the source's start. Without a note of it, the file was last written as it ended."""
    if isinstance(source, VideoSource) and source.filmed:
        return source.filmed.timestamp()
    if isinstance(source, RecordingSource) and source.length:
        with RecordingFile(source.path) as recording:
            return float(recording.index["clock"][0] - recording.index["time"][0])
    return file.path.stat().st_mtime - _seconds_of(source)


def _seconds_of(source: Source) -> float:
    """0 if it has no length, or none that is known."""
    return source.length / source.fps if source.length and source.fps and not source.still else 0
