"""Enrolling people from their sources, and saying what came of it."""

from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from dataclasses import dataclass, field

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.faces.crops import encode_crop
from streamfaces.live.enrolment.collector import SampleCollector
from streamfaces.model.edits import with_enrolled
from streamfaces.model.gallery import Gallery, Person, clean_name
from streamfaces.model.model import Model
from streamfaces.model.store import ModelStore
from streamfaces.sources.opening import SourceSpec

LOOKALIKE_SHARE = 0.0005  # of unrelated photos that are pointed out by mistake
REASONS_IN_A_MESSAGE = 3
ENOUGH_VIEWS = 5  # for eigenfaces alone
SAME_VIEW = 0.8  # the likeness from which two samples count as one view


@dataclass
class Enrolment:
    """What came of enrolling one person."""

    name: str
    added: int = 0
    samples: int = 0  # that the person now has
    passed_over: list[str] = field(default_factory=list)  # each names the source and the reason
    lookalikes: dict[str, str] = field(default_factory=dict)  # source to the other person it looks like
    needs_more_views: bool = False  # to be recognised in other rooms; only in a model without a network


@dataclass(frozen=True)
class _Collected:
    addition: Person  # with the new samples only
    origins: list[str]  # of each sample
    passed_over: list[str]


def enrol(store: ModelStore, collector: SampleCollector, people: Mapping[str, Sequence[SourceSpec]]) -> list[Enrolment]:
    """Fails only if nobody has a usable face."""
    # Collecting takes a while. Each name is looked up now, so that the samples find their person after a rename.
    before = store.model.gallery
    entries = [before.find(name) or Person(name, ()) for name in map(clean_name, people)]
    found, unclear = [], False
    for entry, specs in zip(entries, people.values(), strict=True):
        collection = collector.collect(specs)
        addition = replace(entry, samples=tuple(map(encode_crop, collection.crops)), former_ids=())
        unclear |= collection.unclear
        found.append(_Collected(addition, collection.origins, collection.passed_over))
    additions = [one.addition for one in found if one.addition.samples]
    if not additions:
        raise _nobody_enrolled([reason for one in found for reason in one.passed_over], unclear)
    model = store.edit(lambda model: with_enrolled(model, additions, collector.framing))
    opinions = model.opinions_by_sample()
    return [_outcome(one, before, model, opinions) for one in found]


def _nobody_enrolled(reasons: list[str], unclear: bool) -> StreamfacesError:
    listed = "; ".join(reasons[:REASONS_IN_A_MESSAGE]).rstrip(".") or "There is no picture"
    if len(reasons) > REASONS_IN_A_MESSAGE:
        listed += f" (and {len(reasons) - REASONS_IN_A_MESSAGE} more)"
    if unclear:
        return StreamfacesError(f"Nobody was enrolled. {listed}.")
    return StreamfacesError(
        f"No usable face, so nobody was enrolled. {listed}. "
        "Give a sharp, well-lit photo or clip of one person facing the camera."
    )


def _outcome(collected: _Collected, before: Gallery, model: Model, opinions: Mapping[bytes, np.ndarray]) -> Enrolment:
    addition = collected.addition
    person = model.gallery.find_id(addition.id) or model.gallery.find(addition.name)
    if person is None:
        return Enrolment(addition.name, passed_over=collected.passed_over)
    earlier = before.find_id(addition.id)
    added = set(person.samples).intersection(addition.samples).difference(earlier.samples if earlier else ())
    lookalikes = _lookalikes(model, person, addition.samples, collected.origins, opinions)
    return Enrolment(
        person.name,
        len(added),
        len(person.samples),
        collected.passed_over,
        lookalikes,
        _needs_more_views(model, person),
    )


def _needs_more_views(model: Model, person: Person) -> bool:
    if model.network or not model.features.needs_basis:
        return False
    embedded = model.describe_samples(person.samples)
    repeats = np.tril(embedded.likeness(embedded) >= SAME_VIEW, -1).any(axis=1)
    return int((~repeats).sum()) < ENOUGH_VIEWS


def _lookalikes(
    model: Model,
    person: Person,
    samples: tuple[bytes, ...],
    origins: Iterable[str],
    opinions: Mapping[bytes, np.ndarray],
) -> dict[str, str]:
    """The sources whose face would pass for somebody else."""
    if len(model.gallery) < 2 or model.faces_needed or not samples:
        return {}
    found: dict[str, str] = {}
    embedded = model.describe_samples(samples)
    for place, (sample, origin) in enumerate(zip(samples, origins, strict=True)):
        if model.network and sample not in opinions:
            continue  # it was too like the others to be kept
        opinion = opinions[sample].astype(np.float32) if model.network else None
        for other in model.matcher.ranking(embedded[place], LOOKALIKE_SHARE, opinion).closest:
            if other.score >= other.threshold and other.name != person.name:
                found.setdefault(origin, other.name)
    return found
