"""Going through one file for its visits."""

from collections.abc import Generator
from copy import replace
from datetime import UTC, datetime
from typing import NamedTuple

from streamfaces.history.catalogue import MediaFile
from streamfaces.history.photos import in_photo, in_picture
from streamfaces.history.sighting import Sighting, became_known, sighting_of
from streamfaces.live.engine import Engine, Options
from streamfaces.live.results import Result
from streamfaces.live.scheduler import INTERVAL, WHILE_FOLLOWING
from streamfaces.live.visits import Event, Visit, Visits
from streamfaces.model.store import ModelStore
from streamfaces.opener import open_source
from streamfaces.recording.frame_log import RecordingFile
from streamfaces.recording.source import RecordingSource
from streamfaces.sources import Source
from streamfaces.sources.video import VideoSource
from streamfaces.system.background import read_ahead

CLOSE_LOOKS = 0.11  # seconds between two looks while a face has yet to begin its visit
REPORT_EVERY = 5.0  # seconds of a video
REPORTS_AHEAD = 8


class Found(NamedTuple):
    """What one more stretch of a file has given."""

    sightings: list[Sighting]
    position: float  # from which a later run can go on: in seconds, or in pictures for separate ones
    share: float  # of the file that is done


class _Ended(NamedTuple):
    visits: list[tuple[Visit, Visit | None]]  # each with the stranger's visit that it began as
    position: float
    frames: int


def scanning(file: MediaFile, position: float, store: ModelStore, options: Options) -> Generator[Found]:
    """From `position` on. Each frame is judged by the store's model of that moment."""
    if file.is_photo:
        yield Found(in_photo(file.path, store.model, options), 1, 1)
        return
    with open_source(file.spec) as source:
        start = _start_of(source, file)
        if source.still:
            for frame in source:
                if frame.index >= position:
                    part = "" if source.length == 1 else f":{frame.source}"
                    sightings = in_picture(frame.image, start, part, store.model, options)
                    yield Found(sightings, frame.index + 1, _share(frame.index, source))
            return
        # Decoding, following the faces and describing the visits each have a thread.
        for ended in read_ahead(_following(source, start, position, store, options), REPORTS_AHEAD):
            sightings = [sighting_of(visit, store.model, earlier) for visit, earlier in ended.visits]
            yield Found(sightings, ended.position, _share(ended.frames, source))


def _following(source: Source, start: float, position: float, store: ModelStore, options: Options) -> Generator[_Ended]:
    """Looks as often as a stream searches for new faces, and skips the frames in which a stream only follows them."""
    if isinstance(source, VideoSource):
        source.spacing = CLOSE_LOOKS
    engine, ended, earlier = Engine(store.model, options), list[Visit](), dict[Visit, Visit]()

    def hear(event: Event) -> None:
        if event.kind == "end" and (successor := became_known(event.visit)):
            earlier.setdefault(successor, event.visit)
        elif event.kind == "end":
            ended.append(event.visit)

    def report(frames: int) -> _Ended:
        finished, ended[:] = [(visit, earlier.pop(visit, None)) for visit in ended], []
        return _Ended(finished, position, frames)

    visits = Visits(hear, began=datetime.fromtimestamp(start, UTC))
    next_look, next_report, gap = position, position, False
    for frame in source:
        gap |= frame.gap
        if frame.time >= next_look:
            engine.install(store.model)
            result = engine.step(replace(frame, gap=gap))
            visits.update(result, engine.model)
            next_look, gap = frame.time + _pause_after(result, visits), False
            if not visits.present:
                position = frame.time
        if ended or frame.time >= next_report:
            yield report(frame.index)
            next_report = frame.time + REPORT_EVERY
    visits.finish()
    yield report(source.length or 0)


def _pause_after(result: Result, visits: Visits) -> float:
    followed = {visit.track for visit in visits.present}
    if not result.faces:
        return INTERVAL
    return INTERVAL * WHILE_FOLLOWING if all(face.track in followed for face in result.faces) else INTERVAL


def _start_of(source: Source, file: MediaFile) -> float:
    """The Unix time of the source's start. Without a note of it, the file was last written as it ended."""
    if isinstance(source, VideoSource) and source.filmed:
        return source.filmed.timestamp()
    if isinstance(source, RecordingSource) and source.length:
        with RecordingFile(source.path) as recording:
            return float(recording.index["clock"][0] - recording.index["time"][0])
    seconds = source.length / source.fps if source.length and source.fps and not source.still else 0
    return file.path.stat().st_mtime - seconds


def _share(frames: int, source: Source) -> float:
    return min(frames / source.length, 1) if source.length else 0
