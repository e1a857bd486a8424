"""A running model, its changes and a tracker as named arrays, from which a replay gets the very same ones back.

The decoders raise ValueError or LookupError for parts that do not fit together.
"""

from copy import replace
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from streamfaces.faces.alignment import AlignedFace
from streamfaces.faces.crops import CROP_SHAPE
from streamfaces.faces.geometry import Detection
from streamfaces.live.observation import THUMBNAIL_SIDE, Observer
from streamfaces.live.opinions import Opinion, TrackOpinions
from streamfaces.live.scheduler import DetectionScheduler, cell_grid
from streamfaces.live.track import Track, Vote
from streamfaces.live.tracker import Tracker
from streamfaces.model.basis import RecentRows
from streamfaces.model.basis_codec import Count
from streamfaces.model.changes import Change, GalleryChange, LearningStep, Replacement
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.learning import TrainingBatch
from streamfaces.model.matching.second_opinion import SETTING_WIDTH
from streamfaces.model.matching.sketch import sketch
from streamfaces.model.model import Model
from streamfaces.model.storage.codec import (
    decode_model,
    decode_samples,
    encode_model,
    encode_samples,
    stored_name,
)
from streamfaces.recording.layout import ChangeRecord, EditedPerson, GalleryRecord, LearningRecord, ModelRecord
from streamfaces.system.arrays import Arrays, Parts, floats, json_array, json_value, under, within

FARTHEST = 1e7  # pixels; no face lies further out

type Coordinate = Annotated[float, Meta(ge=-FARTHEST, le=FARTHEST)]
type Point = tuple[Coordinate, Coordinate]


class ViewRecord(Struct):
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    landmarks: tuple[Point, Point, Point, Point, Point]
    turn: float
    flaw: str | None


class TrackRecord(Struct):
    number: int
    detected_at: float
    good_frames: Count
    frames_missed: Count
    votes: list[dict[str, float]]
    views: Annotated[list[ViewRecord], Meta(min_length=1)]  # the last one seen, and then that of each opinion
    asked_at: float
    times_asked: Count


class TrackerRecord(Struct):
    tracks: list[TrackRecord]
    tracks_begun: Count
    frame_size: tuple[Count, Count]
    scanned_at: float
    whole_at: float


def encode_running_model(model: Model) -> Parts:
    """The model file's layout, and the recent rows that a model file leaves out."""
    parts = under("model", encode_model(model))
    if recent := model.basis.recent:
        parts |= {"recent/rows": recent.rows, "recent/new": json_array(recent.new)}
    return parts


def decode_running_model(arrays: Arrays) -> Model:
    model = decode_model(within(arrays, "model"))
    if "recent/rows" not in arrays:
        return model
    recent = RecentRows(_rows(arrays, "recent/rows", model), json_value(arrays["recent/new"], int))
    return replace(model, basis=replace(model.basis, recent=recent))


def encode_change(change: Change) -> tuple[ChangeRecord, Parts]:
    match change:
        case GalleryChange():
            return _encode_gallery_change(change.before, change.after)
        case LearningStep(batch=batch):
            record = LearningRecord(change.faces_seen, change.ica_refreshes)
            return record, {"rows": batch.rows, "weights": batch.weights}
        case Replacement():
            return ModelRecord(), encode_running_model(change.model)


def decode_change(record: ChangeRecord, arrays: Arrays, before: Model) -> Change:
    match record:
        case GalleryRecord():
            return GalleryChange(before.gallery, _decode_gallery_change(record, arrays, before.gallery))
        case LearningRecord():
            rows = _rows(arrays, "rows", before)
            batch = TrainingBatch(rows, floats(arrays, "weights", len(rows)))
            return LearningStep(batch, record.faces_seen, record.ica_refreshes)
        case ModelRecord():
            return Replacement(decode_running_model(arrays))


def encode_tracker(tracker: Tracker) -> Arrays:
    """Features and embeddings are left out, since they follow from the crops."""
    scheduler, tracks = tracker.scheduler, []
    arrays: dict[str, np.ndarray] = {}
    for place, track in enumerate(tracker.tracks):
        record, own_arrays = _encode_track(track)
        tracks.append(record)
        arrays |= under(f"tracks/{place}", own_arrays)
    if scheduler.reference is not None:
        arrays["reference"] = scheduler.reference
    height, width = tracker.frame_size
    facts = TrackerRecord(tracks, tracker.tracks_begun, (height, width), scheduler.scanned_at, scheduler.whole_at)
    return {"facts": json_array(facts), **arrays}


def decode_tracker(arrays: Arrays, observer: Observer) -> Tracker:
    record = json_value(arrays["facts"], TrackerRecord)
    tracks = [_decode_track(track, within(arrays, f"tracks/{n}"), observer) for n, track in enumerate(record.tracks)]
    reference = _picture(arrays, "reference", (*cell_grid(record.frame_size), 3)) if "reference" in arrays else None
    scheduler = DetectionScheduler(reference, record.scanned_at, record.whole_at)
    return Tracker(tracks, record.tracks_begun, record.frame_size, scheduler)


def _encode_track(track: Track) -> tuple[TrackRecord, Arrays]:
    opinions, views = track.opinions, [track.seen, *(opinion.view for opinion in track.opinions.kept)]
    record = TrackRecord(
        track.number,
        track.detected_at,
        track.good_frames,
        track.frames_missed,
        [vote.scores for vote in track.votes],
        [_view_record(view.face) for view in views],
        opinions.asked_at,
        opinions.times_asked,
    )
    return record, {
        "crops": np.array([view.face.crop for view in views]),
        "thumbnails": np.array([view.thumbnail for view in views]),
        "sketches": np.array([vote.view for vote in track.votes], np.uint64).ravel(),
        "opinions": np.array([opinion.values for opinion in opinions.kept], np.float32).ravel(),
    }


def _view_record(face: AlignedFace) -> ViewRecord:
    x, y, width, height = map(float, face.box)
    return ViewRecord((x, y, width, height), face.detection.landmarks.tolist(), face.detection.turn, face.flaw)


def _decode_track(record: TrackRecord, arrays: Arrays, observer: Observer) -> Track:
    crops = _picture(arrays, "crops", (len(record.views), *CROP_SHAPE))
    thumbnails = _picture(arrays, "thumbnails", (len(record.views), THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    faces = [
        AlignedFace(Detection(view.box, np.array(view.landmarks), view.turn), crop, view.flaw)
        for view, crop in zip(record.views, crops, strict=True)
    ]
    # One at a time, as `Engine.describe_singly` did when they were recorded.
    seen, *views = (observer.described([face], [small])[0] for face, small in zip(faces, thumbnails, strict=True))
    sketches = arrays["sketches"].astype(np.uint64).reshape(len(record.votes), len(sketch(seen.embedding.vector)))
    network = observer.model.network
    values = floats(arrays, "opinions", -1).reshape(len(views), network.load().width + SETTING_WIDTH if network else 0)
    opinions = TrackOpinions(list(map(Opinion, values, views, strict=True)), record.asked_at, record.times_asked)
    votes = list(map(Vote, record.votes, sketches, strict=True))
    # The usual row matters only for choosing what to learn, and that is recorded with each learning step.
    return Track(
        record.number, seen, record.detected_at, seen.row, record.good_frames, record.frames_missed, votes, opinions
    )


def _encode_gallery_change(before: Gallery, after: Gallery) -> tuple[GalleryRecord, Parts]:
    places = {person.id: place for place, person in enumerate(before)}
    numbers = {sample: number for number, sample in enumerate(before.samples())}
    people: list[int | EditedPerson] = []
    added: list[bytes] = []
    for person in after:
        if before.find_id(person.id) == person:
            people.append(places[person.id])
            continue
        for sample in person.samples:
            if sample not in numbers:
                numbers[sample] = before.sample_count + len(added)
                added.append(sample)
        people.append(EditedPerson(person.id, person.name, person.former_ids, [numbers[own] for own in person.samples]))
    return GalleryRecord(people), encode_samples(added)


def _decode_gallery_change(record: GalleryRecord, arrays: Arrays, before: Gallery) -> Gallery:
    samples = [*before.samples(), *decode_samples(arrays)]

    def person_from(item: int | EditedPerson) -> Person:
        if isinstance(item, int):
            return before.people[item]
        return Person(
            stored_name(item.name), tuple(samples[number] for number in item.samples), item.id, item.former_ids
        )

    return Gallery(tuple(map(person_from, record.people)))


def _rows(arrays: Arrays, name: str, model: Model) -> np.ndarray:
    return floats(arrays, name, -1, len(model.basis.space.mean)).astype(np.float16)


def _picture(arrays: Arrays, name: str, shape: tuple[int, ...]) -> np.ndarray:
    if arrays[name].shape != shape or arrays[name].dtype != np.uint8:
        raise ValueError(f"{name} is no picture of shape {shape}")
    return arrays[name]
