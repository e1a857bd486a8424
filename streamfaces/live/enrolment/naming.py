"""What to check before some views get a typed name, and what each answer does to the gallery."""

import unicodedata
from collections.abc import Sequence
from copy import replace

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.faces.crops import encode_crop
from streamfaces.live.engine import RESEMBLANCE
from streamfaces.live.views import SAME_PERSON_TO_NETWORK, View, described, views_of
from streamfaces.model.gallery import Gallery, Person, clean_name, name_key
from streamfaces.model.matching.likeness import surely_one_person
from streamfaces.model.matching.second_opinion import likeness
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model.model import Model

LABELS = ("unknown", "stranger")  # of faces without a name
# Letters and a symbol that are drawn as nothing.
FILLERS = "\N{HANGUL CHOSEONG FILLER}\N{HANGUL JUNGSEONG FILLER}\N{BRAILLE PATTERN BLANK}"


def typed_name(text: str) -> str:
    """A name that cannot be mistaken for the lack of one."""
    name = clean_name(text)
    visible = "".join(
        character
        for character in name_key(name)
        if unicodedata.category(character)[0] in "LNPS" and character not in FILLERS
    )
    if not visible:
        raise StreamfacesError("The name is empty. Give at least one character that can be seen.")
    if visible in LABELS:
        raise StreamfacesError(f"“{name}” is what a face without a name is called. Choose another name.")
    return name


def looks_like(person: Person, views: Sequence[View], model: Model) -> bool:
    """Whether most of the views would get this person's name, and none is far from it."""
    if model.unready:
        return True  # it has no opinion yet
    embedded, network, shares = described(views, model), model.network, []
    for place, view in enumerate(views):
        opinion = view.opinion(network) if network else None
        closest = model.matcher.ranking(embedded[place], DEFAULT_WRONG_NAMES, opinion).closest
        shares.append(next((one.score / one.threshold for one in closest if one.name == person.name), 0.0))
    return bool(np.median(shares) >= 1 and min(shares) >= RESEMBLANCE)


def samples_showing(views: Sequence[View], person: Person, model: Model) -> tuple[bytes, ...]:
    """Those of a person's samples that show the face in `views`."""
    if network := model.network:
        stored = model.opinions_by_sample()
        theirs = np.array([stored[sample] for sample in person.samples], np.float32)
        ours = np.array([view.opinion(network) for view in views])
        same = likeness(theirs, ours, network.calibration).mean(axis=1) >= SAME_PERSON_TO_NETWORK
    else:
        alike = described(views_of(person.samples), model).likeness(described(views, model))
        same = alike.max(axis=1) >= surely_one_person(model.matcher.metric)
    return tuple(sample for sample, is_same in zip(person.samples, same, strict=True) if is_same)


def with_views(gallery: Gallery, name: str, views: Sequence[View]) -> Gallery:
    return gallery.with_samples([Person(name, tuple(encode_crop(view.crop) for view in views))])


def with_samples_moved(gallery: Gallery, wrong: str, samples: Sequence[bytes], name: str) -> Gallery:
    """`wrong` loses these samples to `name`, and goes if they had no others."""
    person = gallery.person(wrong)
    kept = tuple(sample for sample in person.samples if sample not in samples)
    moved = tuple(sample for sample in person.samples if sample in samples)
    return gallery.with_people([replace(person, samples=kept)]).with_samples([Person(name, moved)])


def respelt(gallery: Gallery, old: str, new: str) -> Gallery:
    """A rename, or a merge if somebody has the new name already."""
    if gallery.find(new) in (None, gallery.person(old)):
        return gallery.renamed(old, new)
    return gallery.merged(old, new)
