"""Whether two pictures show one person."""

from dataclasses import dataclass

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.faces.crops import encode_crop
from streamfaces.faces.extractor import FaceExtractor, NoUsableFace
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.model import Model
from streamfaces.sources import Source


@dataclass(frozen=True)
class Verification:
    """It is true if the pictures show one person."""

    same: bool
    score: float  # higher is more alike
    threshold: float  # the score from which they count as one person

    def __bool__(self) -> bool:
        return self.same


def only_face(source: Source, extractor: FaceExtractor) -> np.ndarray:
    """The crop of the subject of the source's one picture."""
    frames = iter(source)
    frame = next(frames, None)
    if frame is None or next(frames, None):
        raise SourceError(f"{source.name} is not one picture. Give two photos, or use `enroll` and `identify`.")
    try:
        return extractor.subject_of(frame.image).crop
    except NoUsableFace as reason:
        raise SourceError(f"{source.name}: {reason}. Give a sharp, well-lit photo of one person.") from None


def compare(model: Model, first: np.ndarray, second: np.ndarray, wrong_names: float) -> Verification:
    """Each crop in turn is enrolled and the other identified, so that their order makes no difference."""
    candidates = []
    for enrolled, probe in ((first, second), (second, first)):
        knowing_one = model.with_gallery(Gallery((Person("one", (encode_crop(enrolled),)),)))
        candidates.append(knowing_one.ranking_of(probe, wrong_names).closest[0])
    score, threshold = np.mean([candidate[1:] for candidate in candidates], axis=0).tolist()
    return Verification(score >= threshold, score, threshold)
