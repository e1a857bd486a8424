"""One frame in, one result out. No clock, thread or file, so that live use and replay decide alike."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamfaces.detection.cutting import Cutout, cut_cropped, cut_detected, is_cropped
from streamfaces.detection.finder import Finder, is_new
from streamfaces.detection.geometry import TEMPLATE, Detection
from streamfaces.learning import Reservoir
from streamfaces.matching.matcher import Candidate
from streamfaces.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model import Model
from streamfaces.results import Face, Result
from streamfaces.scanning import Scanner
from streamfaces.sources import Frame
from streamfaces.tracking import Track

# A face that stays this alike from frame to frame is followed by its landmarks between the detector's checks.
STEADY = 0.7
DETECT_EVERY = 0.12  # seconds
LOST_AFTER = 1.0  # seconds without the detector's word
# One face in two successive frames has a higher cosine than this, and two people a lower one.
CONTINUITY = 0.37  # plus twice the metric's noise
# A face this near to its threshold may be the enrolled person on a bad day.
RESEMBLANCE = 0.6
LESSON_EVERY = 3  # good frames


@dataclass(frozen=True)
class Options:
    learn: bool = True
    cropped: bool | None = None  # None goes by each picture's size
    wrong_names: float = DEFAULT_WRONG_NAMES


@dataclass(frozen=True, eq=False)
class Sighting:
    detection: Detection
    cutout: Cutout
    row: np.ndarray
    embedding: np.ndarray


class Engine:
    def __init__(self, model: Model, options: Options) -> None:
        self.model, self.options = model, options
        self.tracks: list[Track] = []
        self.tracks_begun = 0
        self.frame_size = (0, 0)
        self.scanner = Scanner()
        self.reservoir = Reservoir(model.features.width)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.model.settings.detector)

    def warm_up(self) -> None:
        """Loads the networks now, so that the first frame is not late and a missing one is noticed early."""
        if not self.options.cropped:
            self.finder.in_region(np.zeros((32, 32, 3), np.uint8), (0, 0, 32, 32), [])
        self._described(Detection((0, 0, 1, 1), TEMPLATE), cut_cropped(np.zeros((32, 32, 3), np.uint8), None))

    def install(self, model: Model) -> None:
        """Changes the model between frames."""
        old, self.model = self.model, model
        if model.settings != old.settings:
            self.__dict__.pop("finder", None)
            self.tracks, self.scanner, self.reservoir = [], Scanner(), Reservoir(model.features.width)
        for track in self.tracks:
            if model.matcher.metric is not old.matcher.metric:
                track.embedding = model.matcher.metric.embed(track.row)
            if model.gallery is not old.gallery:
                track.votes = []

    def identify(self, frame: Frame) -> Result:
        """Labels a picture on its own."""
        faces = []
        for seen in self._in_picture(frame.image):
            closest = self.model.matcher.closest(seen.embedding, self.options.wrong_names)
            faces.append(self._face(frame, seen.cutout, closest, closest[0] if closest else None))
        return _result(frame, faces)

    def step(self, frame: Frame) -> Result:
        """Labels the next frame of a stream."""
        image = frame.image
        if frame.gap or image.shape[:2] != self.frame_size:
            self.tracks, self.scanner, self.frame_size = [], Scanner(), image.shape[:2]
            self.scanner.region(image, frame.time, urgent=True)
            pairs = [(self._begin(seen, frame), seen) for seen in self._in_picture(image)]
        elif is_cropped(image, self.options.cropped):
            (seen,) = self._in_picture(image)
            self.tracks = [track for track in self.tracks if track.embedding @ seen.embedding >= self._continuity][:1]
            pairs = [(self.tracks[0] if self.tracks else self._begin(seen, frame), seen)]
            self.tracks[0].detected_at = frame.time
        else:
            pairs = self._follow(frame)
        return _result(frame, [self._label(frame, track, seen) for track, seen in pairs])

    def _follow(self, frame: Frame) -> list[tuple[Track, Sighting]]:
        image = frame.image
        self.tracks = [track for track in self.tracks if 0 <= frame.time - track.detected_at <= LOST_AFTER]
        pairs: list[tuple[Track, Sighting]] = []
        free = []
        for track in self.tracks:
            fresh = frame.time - track.detected_at < DETECT_EVERY
            if not (fresh and self._hold(image, track, pairs, far=False, least=STEADY)):
                free.append(track)
        sightings = self._search(frame, free, [seen.detection for _, seen in pairs])
        # Appearance decides who is who, so that faces which cross or swap keep their own tracks.
        links = [(self._likeness(track, seen), track, seen) for track in free for seen in sightings]
        for likeness, track, seen in sorted(links, key=lambda link: -link[0]):
            if likeness >= self._continuity and track in free and seen in sightings:
                free.remove(track)
                sightings.remove(seen)
                track.detected_at = frame.time
                pairs.append((track, seen))
        # A hand can hide a face from the detector or mislead it, while the landmarks still hold on.
        for track in free:
            if self._hold(image, track, pairs, far=True, least=self._continuity):
                sightings = [seen for seen in sightings if is_new(seen.detection, [pairs[-1][1].detection])]
            elif not is_new(track.detection, [seen.detection for seen in sightings]):
                self.tracks.remove(track)  # someone else has its place
        pairs += [(self._begin(seen, frame), seen) for seen in sightings]
        return sorted(pairs, key=lambda pair: pair[0].number)

    def _hold(
        self, image: np.ndarray, track: Track, pairs: list[tuple[Track, Sighting]], far: bool, least: float
    ) -> bool:
        """Adds a good face to `pairs` if its landmarks alone lead to one that looks like it."""
        if not track.votes:
            return False
        face = Finder.followed(image, track.detection, far)
        if not is_new(face, [seen.detection for _, seen in pairs]):
            return False
        seen = self._detected(image, face)
        held = not seen.cutout.flaw and float(track.embedding @ seen.embedding) >= least
        if held:
            pairs.append((track, seen))
        return held

    def _search(self, frame: Frame, tracks: list[Track], held: list[Detection]) -> list[Sighting]:
        """What the detector finds near these tracks, and in the rest of the frame when a look is due."""
        found: list[Detection] = []
        just_lost = False
        for track in tracks:
            face = self.finder.near(frame.image, track.detection)
            if face and is_new(face, held + found):
                found.append(face)
            just_lost |= face is None and track.detected_at >= self.scanner.scanned_at  # it may have jumped
        if region := self.scanner.region(frame.image, frame.time, urgent=just_lost):
            found += self.finder.in_region(frame.image, region, held + found, self.scanner.quick)
        return [self._detected(frame.image, face) for face in found]

    @property
    def _continuity(self) -> float:
        return CONTINUITY + 2 * self.model.matcher.metric.noise

    def _likeness(self, track: Track, seen: Sighting) -> float:
        """Poor faces are linked by place alone. That is safe, because no vote survives one."""
        likeness = float(track.embedding @ seen.embedding)
        if (seen.cutout.flaw or not track.votes) and not is_new(seen.detection, [track.detection]):
            return max(likeness, self._continuity)
        return likeness

    def _in_picture(self, image: np.ndarray) -> list[Sighting]:
        if is_cropped(image, self.options.cropped):
            cutout = cut_cropped(image, self.model.settings.framing)
            return [self._described(Detection(cutout.box, TEMPLATE), cutout)]
        return [self._detected(image, face) for face in self.finder.in_picture(image)]

    def _detected(self, image: np.ndarray, face: Detection) -> Sighting:
        return self._described(face, cut_detected(image, face, self.model.settings.framing))

    def _described(self, face: Detection, cutout: Cutout) -> Sighting:
        row = self.model.features(cutout.crop[None])[0]
        return Sighting(face, cutout, row, self.model.matcher.metric.embed(row))

    def _begin(self, seen: Sighting, frame: Frame) -> Track:
        self.tracks_begun += 1
        self.tracks.append(Track(self.tracks_begun, seen.detection, frame.time, seen.row, seen.embedding, seen.row))
        return self.tracks[-1]

    def _label(self, frame: Frame, track: Track, seen: Sighting) -> Face:
        track.detection, track.row, track.embedding = seen.detection, seen.row, seen.embedding
        closest = self.model.matcher.closest(seen.embedding, self.options.wrong_names)
        best, supported = closest[0] if closest else None, False
        if seen.cutout.flaw:
            # Poor faces all look alike, so a track could pass through them to another person.
            track.votes, track.good_frames = [], 0
        else:
            track.vote(closest, seen.row)
            if closest:
                best, supported = track.verdict(closest)
            confirmed = frame.time - track.detected_at < DETECT_EVERY
            if self.options.learn and not self.model.frozen and confirmed and track.good_frames % LESSON_EVERY == 1:
                self._offer(frame, track, seen, best)
        face = self._face(frame, seen.cutout, closest, best, supported)
        return replace(face, track=track.number, votes=track.scores_for(best.name) if best else ())

    def _offer(self, frame: Frame, track: Track, seen: Sighting, best: Candidate | None) -> None:
        model, first = self.model, track.good_frames == 1
        if not model.settings.features.neural and model.basis.space.weight < model.features.least_faces:
            self.reservoir.take(seen.row, seen.embedding)
        elif not first or not (frame.gap or is_cropped(frame.image, self.options.cropped)):
            usual = None if first else track.usual_row
            self.reservoir.offer_sighting(seen.row, usual, seen.embedding, model.basis.space.mean)
        elif not best or best.score < RESEMBLANCE * best.threshold:
            self.reservoir.offer_photo(seen.row, seen.embedding)

    def _face(
        self,
        frame: Frame,
        cutout: Cutout,
        closest: tuple[Candidate, ...],
        best: Candidate | None,
        supported: bool = True,
    ) -> Face:
        height, width = frame.image.shape[:2]
        x, y, across, down = cutout.box
        left, right = (min(max(round(edge), 0), width) for edge in (x, x + across))
        top, bottom = (min(max(round(edge), 0), height) for edge in (y, y + down))
        trusted = supported and not cutout.flaw and not self.model.faces_needed
        name = best.name if best and trusted and best.score >= best.threshold else None
        who, score, threshold = best or (None, None, None)
        box = (left, top, right - left, bottom - top)
        return Face(None, box, name, who, score, threshold, cutout.flaw, cutout.crop, closest, ())


def _result(frame: Frame, faces: list[Face]) -> Result:
    """Of several faces with one name, the closest keeps it."""
    owners = {face.name: face for face in sorted(faces, key=lambda face: face.score or 0)}
    unique = tuple(face if not face.name or owners[face.name] is face else replace(face, name=None) for face in faces)
    return Result(frame.source, frame.index, frame.time, unique, frame.image, frame.arrived)
