"""Pictures for the page: frames, samples and the basis."""

import base64
import hashlib
from typing import Any

import cv2
import numpy as np

from streamfaces.errors import SourceError, StreamfacesError
from streamfaces.faces.alignment import AlignedFace
from streamfaces.faces.extractor import NoUsableFace
from streamfaces.model.gallery import Person
from streamfaces.model.model import Model
from streamfaces.sources.decoding import decode_picture

LONGEST_SIDE = 1280
SHOWN_COMPONENTS = 8


def jpeg(image: np.ndarray, quality: int = 80, longest: int = LONGEST_SIDE) -> bytes:
    height, width = image.shape[:2]
    if (scale := longest / max(height, width)) < 1:
        image = cv2.resize(image, (max(round(width * scale), 1), max(round(height * scale), 1)))
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def inline(image: np.ndarray) -> str:
    """An address that holds the picture itself."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(image, 90)).decode()


def subject_of_photo(content: bytes, model: Model) -> AlignedFace:
    """Raises SourceError, whose message is to follow the photo's name."""
    try:
        return model.extractor(None).subject_of(decode_picture(content, "photo"))
    except (NoUsableFace, SourceError) as reason:
        raise SourceError(str(reason).removeprefix("photo: ")) from None


def sample_id(sample: bytes) -> str:
    """By content, because a sample's place may change while the page shows it."""
    return hashlib.blake2b(sample, digest_size=8).hexdigest()


def sample_of(person: Person, wanted: str) -> bytes:
    for sample in person.samples:
        if sample_id(sample) == wanted:
            return sample
    raise StreamfacesError(f"{person.name} no longer has that sample.")


def described_basis(model: Model) -> dict[str, Any]:
    basis, features = model.basis, model.features
    facts = {"faces_seen": basis.faces_seen, "ica_refreshes": basis.ica_refreshes}
    if not features.reads_window:
        return facts | {"features": "neural", "eigenfaces": [], "independent": []}
    kinds = {"eigenfaces": basis.space.components, "independent": basis.independent_components()}
    pictures = {kind: [_tile(features.picture(row)) for row in rows[:SHOWN_COMPONENTS]] for kind, rows in kinds.items()}
    return facts | {"features": model.settings.features.name} | pictures


def _tile(picture: np.ndarray) -> str:
    # A component's sign is arbitrary, and would flicker from one update to the next.
    picture = picture * np.copysign(1, (picture**3).sum())
    levels = np.clip(128 + 40 * picture / max(picture.std(), 1e-12), 0, 255).astype(np.uint8)
    return inline(levels)
