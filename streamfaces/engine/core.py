"""Labelling frames. No clock, thread or file, so that live use and replay decide alike."""

from dataclasses import dataclass, replace

from streamfaces.detection.cutting import Cutout
from streamfaces.engine.following import DETECT_EVERY, Follower
from streamfaces.engine.learning import Reservoir
from streamfaces.engine.sightings import Eyes, Sighting
from streamfaces.engine.tracking import Track
from streamfaces.matching.matcher import Candidate
from streamfaces.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model import Model
from streamfaces.results import Face, Result
from streamfaces.sources import Frame

# A face this near to its threshold may be the enrolled person on a bad day.
RESEMBLANCE = 0.6
LESSON_EVERY = 3  # good frames


@dataclass(frozen=True)
class Options:
    learn: bool = True
    cropped: bool | None = None  # None goes by each picture's size
    wrong_names: float = DEFAULT_WRONG_NAMES


class Engine:
    def __init__(self, model: Model, options: Options) -> None:
        self.options = options
        self.eyes = Eyes(model, options.cropped)
        self.follower = Follower()
        self.reservoir = Reservoir(model.features.width)

    @property
    def model(self) -> Model:
        return self.eyes.model

    def install(self, model: Model) -> None:
        """Changes the model between frames."""
        old, self.eyes.model = self.model, model
        if model.settings != old.settings:
            self.eyes, self.reservoir = Eyes(model, self.options.cropped), Reservoir(model.features.width)
            self.follower.end_tracks()
        for track in self.follower.tracks:
            if model.matcher.metric is not old.matcher.metric:
                track.seen = replace(track.seen, embedding=model.matcher.metric.embed(track.seen.row))
            if model.gallery is not old.gallery:
                track.votes = []

    def identify(self, frame: Frame) -> Result:
        """Labels a picture on its own."""
        faces = []
        for seen in self.eyes.in_picture(frame.image):
            closest = self.model.matcher.closest(seen.embedding, self.options.wrong_names)
            faces.append(self._face(frame, seen.cutout, closest, closest[0] if closest else None))
        return _result(frame, faces)

    def step(self, frame: Frame) -> Result:
        """Labels the next frame of a stream."""
        return _result(frame, [self._label(frame, *pair) for pair in self.follower.step(frame, self.eyes)])

    def _label(self, frame: Frame, track: Track, seen: Sighting) -> Face:
        track.seen = seen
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
        elif not first or not (frame.gap or self.eyes.is_one_face(frame.image)):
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
