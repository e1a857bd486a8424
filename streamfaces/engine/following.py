"""Which face of a frame continues which track."""

from dataclasses import dataclass, field

import numpy as np

from streamfaces.detection.finder import Finder, is_new
from streamfaces.detection.geometry import Detection
from streamfaces.engine.scanning import Scanner
from streamfaces.engine.sightings import Eyes, Sighting
from streamfaces.engine.tracking import Track
from streamfaces.sources import Frame

# A face that stays this alike from frame to frame is followed by its landmarks between the detector's checks.
STEADY = 0.6
DETECT_EVERY = 0.19  # seconds
LOST_AFTER = 1.0  # seconds without the detector's word

type Pairs = list[tuple[Track, Sighting]]


@dataclass(eq=False)
class Follower:
    tracks: list[Track] = field(default_factory=list)
    tracks_begun: int = 0
    frame_size: tuple[int, ...] = (0, 0)
    scanner: Scanner = field(default_factory=Scanner)

    def end_tracks(self) -> None:
        self.tracks, self.scanner = [], Scanner()

    def step(self, frame: Frame, eyes: Eyes) -> Pairs:
        """Each face of the frame with its track, in the order of their numbers."""
        image = frame.image
        if frame.gap or image.shape[:2] != self.frame_size:
            self.end_tracks()
            self.frame_size = image.shape[:2]
            self.scanner.region(image, frame.time, urgent=True)
            return [(self._begin(seen, frame), seen) for seen in eyes.in_picture(image)]
        if eyes.is_one_face(image):
            (seen,) = eyes.in_picture(image)
            self.tracks = [t for t in self.tracks[:1] if t.seen.embedding @ seen.embedding >= eyes.continuity]
            track = self.tracks[0] if self.tracks else self._begin(seen, frame)
            track.detected_at = frame.time
            return [(track, seen)]
        return sorted(self._follow(frame, eyes), key=lambda pair: pair[0].number)

    def _follow(self, frame: Frame, eyes: Eyes) -> Pairs:
        self.tracks = [track for track in self.tracks if 0 <= frame.time - track.detected_at <= LOST_AFTER]
        pairs, free = list[tuple[Track, Sighting]](), []
        for track in self.tracks:
            fresh = frame.time - track.detected_at < DETECT_EVERY
            if fresh and (held := _held(frame.image, eyes, track, pairs, far=False)):
                pairs.append((track, held))
            else:
                free.append(track)
        sightings = self._search(frame, eyes, free, [seen.detection for _, seen in pairs])
        # Appearance decides who is who, so that faces which cross or swap keep their own tracks.
        links = [(_likeness(track, seen, eyes), track, seen) for track in free for seen in sightings]
        for likeness, track, seen in sorted(links, key=lambda link: -link[0]):
            if likeness >= eyes.continuity and track in free and seen in sightings:
                free.remove(track)
                sightings.remove(seen)
                track.detected_at = frame.time
                pairs.append((track, seen))
        # A hand can hide a face from the detector or mislead it, while the landmarks still hold on.
        for track in free:
            if held := _held(frame.image, eyes, track, pairs, far=True):
                pairs.append((track, held))
                sightings = [seen for seen in sightings if is_new(seen.detection, [held.detection])]
            elif not is_new(track.seen.detection, [seen.detection for seen in sightings]):
                self.tracks.remove(track)  # someone else has its place
        return pairs + [(self._begin(seen, frame), seen) for seen in sightings]

    def _search(self, frame: Frame, eyes: Eyes, tracks: list[Track], held: list[Detection]) -> list[Sighting]:
        """What the detector finds near these tracks, and in the rest of the frame when a look is due."""
        found: list[Detection] = []
        just_lost = False
        for track in tracks:
            face = eyes.finder.near(frame.image, track.seen.detection)
            if face and is_new(face, held + found):
                found.append(face)
            just_lost |= face is None and track.detected_at >= self.scanner.scanned_at  # it may have jumped
        if region := self.scanner.region(frame.image, frame.time, urgent=just_lost):
            found += eyes.finder.in_region(frame.image, region, held + found, self.scanner.quick)
        return [eyes.at(frame.image, face) for face in found]

    def _begin(self, seen: Sighting, frame: Frame) -> Track:
        self.tracks_begun += 1
        self.tracks.append(Track(self.tracks_begun, seen, frame.time, seen.row))
        return self.tracks[-1]


def _held(image: np.ndarray, eyes: Eyes, track: Track, taken: Pairs, far: bool) -> Sighting | None:
    """The good face like the track's that its landmarks alone lead to, if there is one."""
    if not track.votes:
        return None
    if not far and track.seen.still_in(image) and is_new(track.seen.detection, [seen.detection for _, seen in taken]):
        return track.seen
    face = Finder.followed(image, track.seen.detection, far)
    if not is_new(face, [seen.detection for _, seen in taken]):
        return None
    seen = eyes.at(image, face)
    alike = track.seen.embedding @ seen.embedding >= (eyes.continuity if far else max(STEADY, eyes.continuity))
    return seen if alike and not seen.cutout.flaw else None


def _likeness(track: Track, seen: Sighting, eyes: Eyes) -> float:
    """Poor faces are linked by place alone. That is safe, because no vote survives one."""
    likeness = float(track.seen.embedding @ seen.embedding)
    if (seen.cutout.flaw or not track.votes) and not is_new(seen.detection, [track.seen.detection]):
        return max(likeness, eyes.continuity)
    return likeness
