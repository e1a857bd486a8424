"""Which face of a frame continues which track. Appearance decides, so faces that cross or swap keep their own."""

from dataclasses import dataclass, field

from streamfaces.faces.detection.detector import is_new
from streamfaces.faces.geometry import Detection
from streamfaces.faces.landmarks import after_large_move, after_small_move
from streamfaces.live.observation import Observation, Observer
from streamfaces.live.scheduler import DetectionScheduler
from streamfaces.live.track import Track
from streamfaces.sources import Frame

# A face that stays this alike from frame to frame is followed by its landmarks between the detector's checks.
STEADY = 0.5
DETECT_EVERY = 0.25  # seconds
DETECT_UNCHANGED_EVERY = 0.49  # a check that is due waits this long for the face's pixels to change
# Each check gives a fresh view, and a new track's views may be all that there is to enrol. So it is checked more often.
DETECT_NEW_EVERY, NEW_FRAMES = 0.19, 30
LOST_AFTER = 1.0  # seconds in which the detector has not found a track's face
PATIENCE = 3  # frames in which a missing face is sought where it was; then it waits for the search for new faces

type Pairs = list[tuple[Track, Observation]]


@dataclass(eq=False)
class Tracker:
    tracks: list[Track] = field(default_factory=list)
    tracks_begun: int = 0
    frame_size: tuple[int, ...] = (0, 0)
    scheduler: DetectionScheduler = field(default_factory=DetectionScheduler)

    def end_tracks(self) -> None:
        self.tracks = []
        self.scheduler = DetectionScheduler()

    def update(self, frame: Frame, observer: Observer) -> Pairs:
        """Each face of the frame with its track, in the order of their numbers."""
        if frame.gap or frame.image.shape[:2] != self.frame_size:
            return self._begin_scene(frame, observer)
        if observer.extractor.is_one_face(frame.image):
            return self._follow_cropped(frame, observer)
        return sorted(self._follow(frame, observer), key=lambda pair: pair[0].number)

    def _begin_scene(self, frame: Frame, observer: Observer) -> Pairs:
        self.end_tracks()
        self.frame_size = frame.image.shape[:2]
        self.scheduler.region(frame.image, frame.time, urgent=True)  # notes that the whole frame is searched
        return [(self._begin_track(seen, frame), seen) for seen in observer.in_picture(frame.image)]

    def _follow_cropped(self, frame: Frame, observer: Observer) -> Pairs:
        (seen,) = observer.in_picture(frame.image)
        self.tracks = [track for track in self.tracks[:1] if track.likeness(seen) >= observer.same_person]
        track = self.tracks[0] if self.tracks else self._begin_track(seen, frame)
        track.detected_at = frame.time
        return [(track, seen)]

    def _follow(self, frame: Frame, observer: Observer) -> Pairs:
        """The cheapest way to find each face is tried first."""
        self.tracks = [track for track in self.tracks if 0 <= frame.time - track.detected_at <= LOST_AFTER]
        search = _Search(frame, observer, list(self.tracks))
        search.follow_steady_faces()
        search.detect(self.scheduler)
        search.link_by_appearance()
        for displaced in search.follow_hidden_faces():
            self.tracks.remove(displaced)
        for track in search.missing:
            track.frames_missed += 1
        return search.pairs + [(self._begin_track(seen, frame), seen) for seen in search.unclaimed]

    def _begin_track(self, seen: Observation, frame: Frame) -> Track:
        self.tracks_begun += 1
        self.tracks.append(Track(self.tracks_begun, seen, frame.time, seen.row))
        return self.tracks[-1]


class _Search:
    """The work on one frame. Each pass takes tracks out of `missing`, and puts them into `pairs` with their face."""

    def __init__(self, frame: Frame, observer: Observer, tracks: list[Track]) -> None:
        self.pairs: Pairs = []
        self.missing = tracks
        self.unclaimed: list[Observation] = []  # detected, and given to no track
        self._taken: list[Detection] = []  # the places of `pairs`
        self._image, self._time, self._observer = frame.image, frame.time, observer

    def follow_steady_faces(self) -> None:
        """A good face that was detected a moment ago needs no detector: it has not changed, or moved a little."""
        moved: list[Track] = []
        changed: dict[Track, Detection] = {}
        for track in self._just_missing():
            seen, waited = track.seen, self._time - track.detected_at
            longest_wait = DETECT_NEW_EVERY if track.good_frames < NEW_FRAMES else DETECT_UNCHANGED_EVERY
            if not track.votes or waited >= longest_wait:
                continue
            if unchanged := seen.found_again_in(self._image):
                self._pair_if_free(track, unchanged)
            elif waited < DETECT_EVERY:
                moved.append(track)
        places = after_small_move(self._image, [track.seen.detection for track in moved])
        for track, place in zip(moved, places, strict=True):
            if (seen := track.seen.moved_to(place)).still_in(self._image):
                self._pair_if_free(track, seen)
            else:
                changed[track] = place
        for track, seen in zip(changed, self._observer.at(self._image, changed.values()), strict=True):
            self._pair_if_alike(track, seen, max(STEADY, self._observer.same_person))

    def detect(self, scheduler: DetectionScheduler) -> None:
        """Looks near each missing face, and in the rest of the frame when that is due."""
        detector, taken, sought = self._observer.extractor.detector, self._taken, self._just_missing()
        found: list[Detection] = []
        may_have_jumped = False
        nearby = detector.near_each(self._image, [track.seen.detection for track in sought])
        for track, face in zip(sought, nearby, strict=True):
            if face and is_new(face, taken + found):
                found.append(face)
            may_have_jumped |= face is None and track.detected_at >= scheduler.scanned_at
        if region := scheduler.region(self._image, self._time, urgent=may_have_jumped, following=bool(taken or found)):
            found += detector.in_region(self._image, region, taken + found, scheduler.quick)
        self.unclaimed = self._observer.at(self._image, found)

    def link_by_appearance(self) -> None:
        """The most alike track and face are linked first."""
        links = [(self._link_strength(track, seen), track, seen) for track in self.missing for seen in self.unclaimed]
        for strength, track, seen in sorted(links, key=lambda link: -link[0]):
            if strength >= self._observer.same_person and track in self.missing and seen in self.unclaimed:
                self.unclaimed.remove(seen)
                track.detected_at = self._time
                self._pair(track, seen)

    def follow_hidden_faces(self) -> list[Track]:
        """A hand can hide a face from the detector or mislead it, while the landmarks still hold on.

        Returns the tracks that are still missing, and whose place somebody else has taken.
        """
        displaced = []
        for track in list(self.missing):
            last = track.seen.detection
            if track.votes and track.frames_missed < PATIENCE:
                (held,) = self._observer.at(self._image, [after_large_move(self._image, last)])
                self._pair_if_alike(track, held, self._observer.same_person)
                if track not in self.missing:
                    self.unclaimed = [seen for seen in self.unclaimed if is_new(seen.detection, [held.detection])]
                    continue
            if not is_new(last, [seen.detection for seen in self.unclaimed]):
                displaced.append(track)
        return displaced

    def _just_missing(self) -> list[Track]:
        return [track for track in self.missing if track.frames_missed < PATIENCE]

    def _link_strength(self, track: Track, seen: Observation) -> float:
        """Poor faces are linked by place alone. That is safe, because no vote survives one."""
        either_is_poor = seen.face.flaw or not track.votes
        if either_is_poor and not is_new(seen.detection, [track.seen.detection]):
            return max(track.likeness(seen), self._observer.same_person)
        return track.likeness(seen)

    def _pair_if_alike(self, track: Track, seen: Observation, least: float) -> None:
        if not seen.face.flaw and track.likeness(seen) >= least:
            self._pair_if_free(track, seen)

    def _pair_if_free(self, track: Track, seen: Observation) -> None:
        if is_new(seen.detection, self._taken):
            self._pair(track, seen)

    def _pair(self, track: Track, seen: Observation) -> None:
        track.frames_missed = 0
        self.missing.remove(track)
        self.pairs.append((track, seen))
        self._taken.append(seen.detection)
