"""Enrolling people from their sources, and saying what came of it."""

from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from dataclasses import dataclass, field

from streamfaces.errors import StreamfacesError
from streamfaces.faces.crops import encode_crop
from streamfaces.live.enrolment.collector import SampleCollector
from streamfaces.model.edits import with_enrolled
from streamfaces.model.gallery import Gallery, Person, clean_name
from streamfaces.model.model import Model, rows_of
from streamfaces.model.store import ModelStore
from streamfaces.sources.opening import SourceSpec

LOOKALIKE_SHARE = 0.0005  # of unrelated photos that are pointed out by mistake
REASONS_IN_A_MESSAGE = 3


@dataclass
class Enrolment:
    """What came of enrolling one person."""

    name: str
    added: int = 0
    samples: int = 0  # that the person now has
    passed_over: list[str] = field(default_factory=list)  # each names the source and the reason
    lookalikes: dict[str, str] = field(default_factory=dict)  # source to the other person it looks like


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
    found = []
    for entry, specs in zip(entries, people.values(), strict=True):
        collection = collector.collect(specs)
        addition = replace(entry, samples=tuple(map(encode_crop, collection.crops)), former_ids=())
        found.append(_Collected(addition, collection.origins, collection.passed_over))
    additions = [one.addition for one in found if one.addition.samples]
    if not additions:
        raise _nobody_enrolled([reason for one in found for reason in one.passed_over])
    model = store.edit(lambda model: with_enrolled(model, additions, collector.framing))
    return [_outcome(one, before, model) for one in found]


def _nobody_enrolled(reasons: list[str]) -> StreamfacesError:
    listed = "; ".join(reasons[:REASONS_IN_A_MESSAGE]).rstrip(".") or "There is no picture"
    if len(reasons) > REASONS_IN_A_MESSAGE:
        listed += f" (and {len(reasons) - REASONS_IN_A_MESSAGE} more)"
    return StreamfacesError(
        f"No usable face, so nobody was enrolled. {listed}. "
        "Give a sharp, well-lit photo or clip of one person facing the camera."
    )


def _outcome(collected: _Collected, before: Gallery, model: Model) -> Enrolment:
    addition = collected.addition
    person = model.gallery.find_id(addition.id) or model.gallery.find(addition.name)
    if person is None:
        return Enrolment(addition.name, passed_over=collected.passed_over)
    earlier = before.find_id(addition.id)
    added = set(person.samples).intersection(addition.samples).difference(earlier.samples if earlier else ())
    lookalikes = _lookalikes(model, person, addition.samples, collected.origins)
    return Enrolment(person.name, len(added), len(person.samples), collected.passed_over, lookalikes)


def _lookalikes(model: Model, person: Person, samples: tuple[bytes, ...], origins: Iterable[str]) -> dict[str, str]:
    """The sources whose face would pass for somebody else."""
    if len(model.gallery) < 2 or model.faces_needed or not samples:
        return {}
    found: dict[str, str] = {}
    embeddings = model.matcher.metric.embed(rows_of(model.settings.features, samples))
    for embedding, origin in zip(embeddings, origins, strict=True):
        for other in model.matcher.closest(embedding, LOOKALIKE_SHARE):
            if other.score >= other.threshold and other.name != person.name:
                found.setdefault(origin, other.name)
    return found
