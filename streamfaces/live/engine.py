"""Labelling frames. No clock, thread or file, so that live use and replay decide alike."""

from copy import replace
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamfaces.live.observation import Observation, Observer
from streamfaces.live.opinions import Need
from streamfaces.live.results import Face, Result
from streamfaces.live.selection import FaceSelector
from streamfaces.live.track import Track
from streamfaces.live.tracker import DETECT_EVERY, Tracker
from streamfaces.live.views import View
from streamfaces.model.matching.matcher import Candidate, Ranking
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES, check_wrong_names
from streamfaces.model.model import Model
from streamfaces.model.network import Network
from streamfaces.sources import Frame

# Recordings store this. Raise it with any change to what the engine decides, and remake recordings/sample.h5.
RULES_VERSION = 6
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
        self._rankings: dict[Track, Ranking] = {}  # of the last frame, for the faces that have not changed

    @property
    def model(self) -> Model:
        return self.observer.model

    def install(self, model: Model) -> None:
        """Changes the model between frames."""
        old = self.model
        if model is old:
            return
        self.observer, self._rankings = Observer(model, self.options.cropped), {}
        if model.settings != old.settings:
            self.selector = FaceSelector(model.features.width)
            self.tracker.end_tracks()
        people_changed = model.gallery != old.gallery
        for track in self.tracker.tracks:
            track.renew_views(lambda view: view.under(model))
            if people_changed:
                track.votes = []

    def describe_singly(self) -> None:
        """Describes the tracks' faces again, as a replay that begins here will. Together, they round otherwise."""
        self._rankings = {}
        for track in self.tracker.tracks:
            track.renew_views(lambda view: self.observer.described([view.face], [view.thumbnail])[0])

    def identify(self, frame: Frame) -> Result:
        """Labels a picture on its own."""
        faces, network = [], self._network
        for seen in self.observer.in_picture(frame.image):
            opinion = network.opinion(seen.face.crop) if network and not seen.face.flaw else None
            ranking = self.model.matcher.ranking(seen.embedding, self.options.wrong_names, opinion)
            faces.append(self._face(frame, seen, ranking, next(iter(ranking.closest), None), opinion=opinion))
        return _result(frame, faces)

    def step(self, frame: Frame) -> Result:
        """Labels the next frame of a stream. The faces that should teach are left in `selector`."""
        rankings: dict[Track, Ranking] = {}
        for track, seen in self.tracker.update(frame, self.observer):
            unchanged = seen.embedding is track.seen.embedding and track in self._rankings
            track.seen = seen
            rankings[track] = self._rankings[track] if unchanged else self._ranking(track)
        asked: dict[Track, np.ndarray] = {}
        if network := self._network:
            for track in self._most_in_need(frame, rankings):
                asked[track] = network.opinion(track.seen.face.crop)
                if not track.opinions.add(asked[track], track.seen, frame.time, network.calibration):
                    track.votes = []
                rankings[track] = self._ranking(track)
        self._rankings = rankings
        return _result(frame, [self._label(frame, track, rankings[track], asked.get(track)) for track in rankings])

    @property
    def _network(self) -> Network | None:
        """There is nothing to ask it while nobody is enrolled."""
        return self.model.network if self.model.gallery else None

    def _ranking(self, track: Track) -> Ranking:
        opinion = track.opinions.of(track.seen) if self._network and not track.seen.face.flaw else None
        return self.model.matcher.ranking(track.seen.embedding, self.options.wrong_names, opinion)

    def _most_in_need(self, frame: Frame, rankings: dict[Track, Ranking]) -> list[Track]:
        """One track at most, so that a crowd does not stall the picture. A photo has no next frame to wait for."""
        needs = {
            track: track.opinions.need(track.seen, frame.time, ranking, self._eigenfaces_disagree(ranking))
            for track, ranking in rankings.items()
            if not track.seen.face.flaw
        }
        waiting = [track for track in needs if needs[track] > Need.NONE]
        waiting.sort(key=lambda track: (-needs[track], track.opinions.asked_at, -track.seen.face.box[2]))
        return waiting if frame.gap else waiting[:1]

    def _eigenfaces_disagree(self, ranking: Ranking) -> bool:
        """Whether they alone would give a name that the joint score does not."""
        matcher, wrong_names = self.model.matcher, self.options.wrong_names
        return any(
            person.score < person.threshold and opinions.eigenfaces >= matcher.own_threshold(person.name, wrong_names)
            for person, opinions in zip(*ranking, strict=True)
        )

    def _label(self, frame: Frame, track: Track, ranking: Ranking, opinion: np.ndarray | None) -> Face:
        seen = track.seen
        undecided = self._network is not None and not ranking.is_joint  # it still waits for the network
        best, supported = next(iter(ranking.closest), None), False
        if seen.face.flaw:
            # Poor faces all look alike, so a track could pass through them to another person.
            track.votes, track.good_frames = [], 0
        else:
            track.vote(() if undecided else ranking.closest)
            if best and not undecided:
                best, supported = track.verdict(ranking.closest)
            just_detected = frame.time - track.detected_at < DETECT_EVERY
            if self.options.learn and not self.model.frozen and just_detected and track.good_frames % TEACH_EVERY == 1:
                self._offer_for_learning(frame, track, best)
        return self._face(frame, seen, ranking, best, supported, track, opinion)

    def _offer_for_learning(self, frame: Frame, track: Track, best: Candidate | None) -> None:
        model = self.model
        basis_is_untaught = model.faces_missing_from_basis > 0
        first_of_track = track.good_frames == 1
        is_photo = first_of_track and (frame.gap or self.observer.extractor.is_one_face(frame.image))
        if basis_is_untaught:
            self.selector.add_unfiltered(track.seen)
        elif not is_photo:
            self.selector.add_variation(track.seen, None if first_of_track else track.usual_row, model)
        elif best is None or best.score < RESEMBLANCE * best.threshold:
            self.selector.add_photo(track.seen, model)

    def _face(
        self,
        frame: Frame,
        seen: Observation,
        ranking: Ranking,
        best: Candidate | None,
        supported: bool = True,
        track: Track | None = None,
        opinion: np.ndarray | None = None,
    ) -> Face:
        face, (height, width) = seen.face, frame.image.shape[:2]
        x, y, across, down = face.box
        left, right = (min(max(round(edge), 0), width) for edge in (x, x + across))
        top, bottom = (min(max(round(edge), 0), height) for edge in (y, y + down))
        trusted = supported and not face.flaw and not self.model.faces_needed
        name = best.name if best and trusted and best.score >= best.threshold else None
        who, score, threshold = best or (None, None, None)
        box = (left, top, right - left, bottom - top)
        votes = track.scores_for(best.name) if track and best else ()
        view = View(face.crop, box, frame.time)
        view.keep_description(self.model, seen)
        if opinion is not None and (network := self.model.network):
            view.keep_opinion(network, opinion)
        embed = partial(_embedding, self.model.network, seen.embedding.vector, view)
        number, (closest, parts) = track.number if track else None, ranking
        return Face(number, box, name, who, score, threshold, face.flaw, face.crop, closest, votes, parts, view, embed)


def _embedding(network: Network | None, vector: np.ndarray, view: View) -> np.ndarray:
    return network.joint_embedding(vector, view.opinion(network)) if network else vector.copy()


def _result(frame: Frame, faces: list[Face]) -> Result:
    """Of several faces with one name, the closest keeps it."""
    owners = {face.name: face for face in sorted(faces, key=lambda face: face.score or 0)}
    unique = tuple(face if not face.name or owners[face.name] is face else replace(face, name=None) for face in faces)
    return Result(frame.source, frame.index, frame.time, unique, frame.image, frame.arrived)
