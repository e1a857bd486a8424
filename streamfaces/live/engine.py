"""Labelling frames. No clock, thread or file, so that live use and replay decide alike."""

from copy import replace
from dataclasses import dataclass

from streamfaces.faces.alignment import AlignedFace
from streamfaces.live.observation import Observation, Observer
from streamfaces.live.results import Face, Result
from streamfaces.live.selection import FaceSelector
from streamfaces.live.track import Track
from streamfaces.live.tracker import DETECT_EVERY, Tracker
from streamfaces.model.matching.matcher import Candidate
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES, check_wrong_names
from streamfaces.model.model import Model
from streamfaces.sources import Frame

# Recordings store this. Raise it with any change to what the engine decides, and remake recordings/sample.h5.
RULES_VERSION = 2
# A face this near to its threshold may be the enrolled person on a bad day.
RESEMBLANCE = 0.6
TEACH_EVERY = 3  # good frames of a track


@dataclass(frozen=True)
class Options:
    learn: bool = True
    cropped: bool | None = None  # None goes by each picture's size
    wrong_names: float = DEFAULT_WRONG_NAMES

    def __post_init__(self) -> None:
        check_wrong_names(self.wrong_names)


class Engine:
    def __init__(self, model: Model, options: Options) -> None:
        self.options = options
        self.observer = Observer(model, options.cropped)
        self.tracker = Tracker()
        self.selector = FaceSelector(model.features.width)

    @property
    def model(self) -> Model:
        return self.observer.model

    def install(self, model: Model) -> None:
        """Changes the model between frames."""
        old = self.model
        if model is old:
            return
        self.observer = Observer(model, self.options.cropped)
        if model.settings != old.settings:
            self.selector = FaceSelector(model.features.width)
            self.tracker.end_tracks()
        people_changed = model.gallery != old.gallery
        for track in self.tracker.tracks:
            track.seen = replace(track.seen, embedding=model.matcher.metric.embed(track.seen.row))
            if people_changed:
                track.votes = []

    def identify(self, frame: Frame) -> Result:
        """Labels a picture on its own."""
        faces = []
        for seen in self.observer.in_picture(frame.image):
            closest = self.model.matcher.closest(seen.embedding, self.options.wrong_names)
            faces.append(self._face(frame, seen.face, closest, closest[0] if closest else None))
        return _result(frame, faces)

    def step(self, frame: Frame) -> Result:
        """Labels the next frame of a stream. The faces that should teach are left in `selector`."""
        return _result(frame, [self._label(frame, *pair) for pair in self.tracker.update(frame, self.observer)])

    def _label(self, frame: Frame, track: Track, seen: Observation) -> Face:
        track.seen = seen
        closest = self.model.matcher.closest(seen.embedding, self.options.wrong_names)
        best, supported = closest[0] if closest else None, False
        if seen.face.flaw:
            # Poor faces all look alike, so a track could pass through them to another person.
            track.votes, track.good_frames = [], 0
        else:
            track.vote(closest, seen.row)
            if closest:
                best, supported = track.verdict(closest)
            just_detected = frame.time - track.detected_at < DETECT_EVERY
            if self.options.learn and not self.model.frozen and just_detected and track.good_frames % TEACH_EVERY == 1:
                self._offer_for_learning(frame, track, best)
        return self._face(frame, seen.face, closest, best, supported, track)

    def _offer_for_learning(self, frame: Frame, track: Track, best: Candidate | None) -> None:
        model, features = self.model, self.model.features
        basis_is_untaught = features.needs_basis and model.basis.space.weight < features.least_faces
        first_of_track = track.good_frames == 1
        is_photo = first_of_track and (frame.gap or self.observer.extractor.is_one_face(frame.image))
        if basis_is_untaught:
            self.selector.add_unfiltered(track.seen)
        elif not is_photo:
            self.selector.add_variation(track.seen, None if first_of_track else track.usual_row, model)
        elif best is None or best.score < RESEMBLANCE * best.threshold:
            self.selector.add_photo(track.seen)

    def _face(
        self,
        frame: Frame,
        face: AlignedFace,
        closest: tuple[Candidate, ...],
        best: Candidate | None,
        supported: bool = True,
        track: Track | None = None,
    ) -> Face:
        height, width = frame.image.shape[:2]
        x, y, across, down = face.box
        left, right = (min(max(round(edge), 0), width) for edge in (x, x + across))
        top, bottom = (min(max(round(edge), 0), height) for edge in (y, y + down))
        trusted = supported and not face.flaw and not self.model.faces_needed
        name = best.name if best and trusted and best.score >= best.threshold else None
        who, score, threshold = best or (None, None, None)
        box = (left, top, right - left, bottom - top)
        votes = track.scores_for(best.name) if track and best else ()
        return Face(
            track.number if track else None, box, name, who, score, threshold, face.flaw, face.crop, closest, votes
        )


def _result(frame: Frame, faces: list[Face]) -> Result:
    """Of several faces with one name, the closest keeps it."""
    owners = {face.name: face for face in sorted(faces, key=lambda face: face.score or 0)}
    unique = tuple(face if not face.name or owners[face.name] is face else replace(face, name=None) for face in faces)
    return Result(frame.source, frame.index, frame.time, unique, frame.image, frame.arrived)
