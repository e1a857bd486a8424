"""Adding harvested crops to the gallery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamfaces.creation import taught
from streamfaces.gallery import MAX_SAMPLES, Person, clean_name, most_varied, name_key
from streamfaces.model import Model, Progress, rows_of

LOOKALIKE_SHARE = 0.0005  # of unrelated photos that are pointed out by mistake


@dataclass
class Enrolment:
    """What came of enrolling one person."""

    name: str
    added: int = 0
    samples: int = 0  # that the person now has
    passed_over: list[str] = field(default_factory=list)  # each names the source and the reason
    lookalikes: dict[str, str] = field(default_factory=dict)  # source to the other person it looks like


def with_samples(model: Model, additions: Mapping[str, Sequence[bytes]], progress: Progress | None = None) -> Model:
    """`additions` gives names their new encoded crops. Each person keeps the most varied of old and new."""
    people, fresh = dict[str, Person](), list[bytes]()
    for name, new in additions.items():
        known = people.get(name_key(name)) or model.gallery.find(name) or Person(clean_name(name), ())
        pool = tuple(dict.fromkeys([*known.samples, *new]))
        if len(pool) > MAX_SAMPLES:
            embeddings = model.matcher.metric.embed(rows_of(model.settings.features, pool))
            pool = tuple(pool[pick] for pick in most_varied(embeddings, MAX_SAMPLES))
        people[name_key(name)] = Person(known.name, pool)
        fresh += [sample for sample in pool if sample not in known.samples]
    gallery, basis = model.gallery.with_people(people.values()), taught(model.settings, model.basis, fresh)
    if basis is model.basis:
        return model.with_gallery(gallery, progress)
    return Model.build(model.settings, basis, gallery, progress)


def lookalikes(model: Model, name: str, samples: Sequence[bytes], origins: Sequence[str]) -> dict[str, str]:
    """The sources whose face would pass for somebody else."""
    if len(model.gallery) < 2 or model.faces_needed or not samples:
        return {}
    found: dict[str, str] = {}
    embeddings: np.ndarray = model.matcher.metric.embed(rows_of(model.settings.features, tuple(samples)))
    for embedding, origin in zip(embeddings, origins, strict=True):
        for other in model.matcher.closest(embedding, LOOKALIKE_SHARE):
            if other.score >= other.threshold and name_key(other.name) != name_key(name):
                found.setdefault(origin, other.name)
    return found
