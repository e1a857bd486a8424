"""The visits in a picture: one of no length for each good face."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.faces.alignment import AlignedFace
from streamfaces.faces.extractor import FaceExtractor, NoUsableFace
from streamfaces.history.sighting import Sighting, prepared
from streamfaces.live.engine import Options
from streamfaces.live.views import View, described
from streamfaces.model.matching.matcher import Candidate
from streamfaces.model.model import Model
from streamfaces.sources.arrays import checked_picture
from streamfaces.sources.decoding import decode_photo, decode_picture
from streamfaces.sources.pictures import picture_bytes, read_picture
from streamfaces.system.files import printable

SEARCHED_SIDE = 1280  # the detector scales a larger picture down to this
WIDE_ENOUGH = 64  # pixels; a narrower face in a reduced picture is cut from the whole one


def in_photo(path: Path, model: Model, options: Options) -> list[Sighting]:
    data, name, extractor = picture_bytes(path), printable(path), model.extractor(options.cropped)
    image, reduction, taken = decode_photo(data, name, SEARCHED_SIDE)
    faces = _faces_in(image, extractor)
    if reduction > 1 and any(face.box[2] < WIDE_ENOUGH for face in faces):
        image = decode_picture(data, name)
        faces, reduction = [_in_whole_picture(face, reduction, image, extractor) for face in faces], 1
    clock = taken.timestamp() if taken else path.stat().st_mtime
    return _sightings(_good_views(faces, image, reduction), clock, "", model, options)


def in_picture(image: np.ndarray, clock: float, part: str, model: Model, options: Options) -> list[Sighting]:
    faces = _faces_in(image, model.extractor(options.cropped))
    return _sightings(_good_views(faces, image, 1), clock, part, model, options)


def subject_of(photo: Path | np.ndarray, detector: str) -> View:
    """The face of the person whom a photo is of, aligned to the template."""
    image, name = (
        (read_picture(photo), printable(photo)) if isinstance(photo, Path) else (checked_picture(photo), "The picture")
    )
    try:
        return _good_views([FaceExtractor(detector).subject_of(image)], image, 1)[0]
    except NoUsableFace as cause:
        raise SourceError(f"{name}: {cause}. Choose a clear photo of one person, or crop this one.") from None


def _faces_in(image: np.ndarray, extractor: FaceExtractor) -> list[AlignedFace]:
    """A small picture counts as one face only if it shows one, since folders of photos also hold icons."""
    only_by_its_size = extractor.cropped is None and extractor.is_one_face(image)
    return [] if only_by_its_size and not extractor.detector.in_picture(image) else extractor.in_picture(image)


def _in_whole_picture(face: AlignedFace, reduction: int, image: np.ndarray, extractor: FaceExtractor) -> AlignedFace:
    rough = face.detection.transformed(reduction * np.eye(2, 3))
    return extractor.at(image, extractor.detector.near(image, rough) or rough)


def _good_views(faces: Sequence[AlignedFace], image: np.ndarray, reduction: int) -> list[View]:
    views = []
    for face in faces:
        x, y, width, height = face.box
        corners = np.clip([(x, y), (x + width, y + height)], 0, image.shape[1::-1])
        (left, top), (right, bottom) = np.rint(corners * reduction).astype(int).tolist()
        if not face.flaw:
            views.append(View(face.crop, (left, top, right - left, bottom - top)))
    return views


def _sightings(views: Sequence[View], clock: float, part: str, model: Model, options: Options) -> list[Sighting]:
    """Of several faces that reach one person's threshold, the closest gets the name."""
    matches = {view: match for view in views if (match := _match(view, model, options))}
    owners = {match.name: view for view, match in sorted(matches.items(), key=lambda pair: pair[1].score)}
    people = {view: model.gallery.person(name).id for name, view in owners.items()}
    scores = {view: matches[view].score for view in people}
    return [
        Sighting(clock, clock, 0.0, people.get(view), scores.get(view), prepared([view], model), part) for view in views
    ]


def _match(view: View, model: Model, options: Options) -> Candidate | None:
    if not model.gallery or model.faces_needed:
        return None
    opinion = view.opinion(model.network) if model.network else None
    best = model.matcher.ranking(described([view], model)[0], options.wrong_names, opinion).closest[0]
    return best if best.score >= best.threshold else None
