"""What follows for a model when its gallery is edited. Every enrolment, merge and removal ends here."""

from collections.abc import Iterable, Sequence
from copy import replace
from itertools import batched

import numpy as np

from streamfaces.faces.alignment import Framing, reframed
from streamfaces.faces.crops import decode_crops, encode_crop
from streamfaces.model.basis import Basis
from streamfaces.model.forgetting import holds, made_anew
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.matching.likeness import most_varied
from streamfaces.model.model import Model
from streamfaces.model.projection import rows_of
from streamfaces.model.settings import Settings
from streamfaces.model.teaching import learns_from_enrolment
from streamfaces.subspace.pca import update, with_spares
from streamfaces.system.process_settings import single_threaded

MAX_SAMPLES = 32  # of one person
TEACHING_BLOCK = 2048  # samples
BLOCKS_FOR_ICA = 4


def with_edited_gallery(model: Model, gallery: Gallery, earlier: Sequence[Model] = ()) -> Model:
    """The model with another gallery. A basis that is made of the enrolled faces follows the change.

    `earlier` are other models that may hold the network's opinions of the new samples.
    """
    settings, basis = model.settings, model.basis
    gallery = within_sample_limit(model, gallery)
    gone = [person for person in model.gallery if person.id not in gallery.ids]
    is_in_basis = any(holds(model, person) for person in gone)
    if gone:
        rows_of.cache_clear()
    if is_in_basis:
        basis = with_enrolled_faces(settings, made_anew(model), gallery.samples())
    elif learns_from_enrolment(settings, basis):
        known = set(model.gallery.samples())
        basis = with_enrolled_faces(settings, basis, (sample for sample in gallery.samples() if sample not in known))
    if basis is model.basis:
        return model.with_gallery(gallery, earlier)
    return Model.build(settings, basis, gallery, earlier=(model, *earlier))


def with_enrolled(model: Model, additions: Sequence[Person], framing: Framing) -> Model:
    """Adds samples that were cut under `framing`. A blank model takes that framing over; any other keeps its own."""
    if model.blank:
        model = model.with_framing(framing)
    additions = reframed_gallery(Gallery(tuple(additions)), framing, model.settings.framing).people
    return with_edited_gallery(model, model.gallery.with_samples(additions))


def within_sample_limit(model: Model, gallery: Gallery) -> Gallery:
    """Whoever has more than MAX_SAMPLES keeps those that are most varied under the model's metric."""

    def thinned(person: Person) -> Person:
        embeddings = model.describe_samples(person.samples).vector
        return replace(person, samples=tuple(person.samples[pick] for pick in most_varied(embeddings, MAX_SAMPLES)))

    crowded = [thinned(person) for person in gallery if len(person.samples) > MAX_SAMPLES]
    return gallery.with_people(crowded) if crowded else gallery


def with_enrolled_faces(settings: Settings, basis: Basis, samples: Iterable[bytes]) -> Basis:
    """The basis after these samples, if it is one that learns from the enrolled."""
    if not learns_from_enrolment(settings, basis):
        return basis
    features, rank = settings.features.load(), with_spares(settings.components)
    for_ica: list[np.ndarray] = []
    for block in batched(samples, TEACHING_BLOCK, strict=False):
        rows = features(decode_crops(block))
        basis = basis.moved_to(update(basis.space, rows, rank), len(rows))
        for_ica = [*for_ica[: BLOCKS_FOR_ICA - 1], rows]
    return basis.refreshed(np.concatenate(for_ica), settings.ica) if for_ica else basis


def reframed_gallery(gallery: Gallery, old: Framing, new: Framing) -> Gallery:
    """With every sample cut anew. The same sample always gives the same bytes, so edits of it can still be matched."""
    if old == new:
        return gallery

    def recut(person: Person) -> Person:
        crops = (reframed(crop, old, new) for crop in decode_crops(person.samples))
        return replace(person, samples=tuple(map(encode_crop, crops)))

    with single_threaded():
        return Gallery(tuple(map(recut, gallery)))
