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
            self.tracks = [track for track in self.tracks if self._continues(track, seen)][:1]
            pairs = [(self.tracks[0] if self.tracks else self._begin(seen, frame), seen)]
        else:
            pairs = self._follow(frame)
        return _result(frame, [self._label(frame, track, seen) for track, seen in pairs])

    def _follow(self, frame: Frame) -> list[tuple[Track, Sighting]]:
        image, pairs = frame.image, list[tuple[Track, Sighting]]()
        self.tracks = [track for track in self.tracks if 0 <= frame.time - track.detected_at <= LOST_AFTER]
        found: list[Detection] = []
        for track in self.tracks:
            if (face := self.finder.near(image, track.detection)) and is_new(face, found):
                found.append(face)
        region = self.scanner.region(image, frame.time, urgent=self._just_lost(len(found)))
        if region:
            found += self.finder.in_region(image, region, found)
        sightings, free = [self._detected(image, face) for face in found], list(self.tracks)
        # Appearance decides who is who, so that faces which cross or swap keep their own tracks.
        links = [(float(track.embedding @ seen.embedding), track, seen) for track in free for seen in sightings]
        for likeness, track, seen in sorted(links, key=lambda link: -link[0]):
            if likeness < self._continuity:
                break
            if track in free and seen in sightings:
                free.remove(track)
                sightings.remove(seen)
                track.detected_at = frame.time
                pairs.append((track, seen))
        # A hand can hide a face from the detector or mislead it, while the landmarks still hold on.
        for track in free:
            face = Finder.followed(image, track.detection)
            usurpers = [seen for seen in sightings if not is_new(track.detection, [seen.detection])]
            held = self._detected(image, face) if is_new(face, [seen.detection for _, seen in pairs]) else None
            if held and self._continues(track, held):
                pairs.append((track, held))
                sightings = [seen for seen in sightings if is_new(face, [seen.detection])]
            elif usurpers:
                self.tracks.remove(track)
        pairs += [(self._begin(seen, frame), seen) for seen in sightings]
        return sorted(pairs, key=lambda pair: pair[0].number)

    def _just_lost(self, found: int) -> bool:
        """A face that the last frame had and this one lacks may have jumped."""
        latest = max((track.detected_at for track in self.tracks), default=0.0)
        return latest > self.scanner.scanned_at and found < sum(t.detected_at == latest for t in self.tracks)

    @property
    def _continuity(self) -> float:
        return CONTINUITY + 2 * self.model.matcher.metric.noise

    def _continues(self, track: Track, seen: Sighting) -> bool:
        return float(track.embedding @ seen.embedding) >= self._continuity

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
            track.votes = []
        else:
            track.vote(closest, seen.row)
            if closest:
                best, supported = track.verdict(closest)
            if self.options.learn and track.good_frames % LESSON_EVERY == 1 and track.detected_at == frame.time:
                self._offer(track, seen, best)
        face = self._face(frame, seen.cutout, closest, best, supported)
        return replace(face, track=track.number, votes=track.scores_for(best.name) if best else ())

    def _offer(self, track: Track, seen: Sighting, best: Candidate | None) -> None:
        row, model = seen.row, self.model
        if best and best.score >= RESEMBLANCE * best.threshold and not model.faces_needed:
            # Whitening shrinks what it sees often, and must not shrink what sets an enrolled person apart.
            # So they teach only how their face varies.
            if track.good_frames == 1:
                return
            row = row - track.usual_row + model.basis.space.mean
        self.reservoir.offer(row, seen.embedding)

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
