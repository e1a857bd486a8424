"""A model as named arrays and JSON records, and back. Model files, recordings and the starter all use this layout.

Every stored name is spelled out here, so renaming or moving a class changes no file. docs/formats.md describes them.
The decoders raise ValueError or LookupError for parts that do not fit together.
"""

from contextlib import suppress
from itertools import islice, pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from streamfaces.errors import StreamfacesError
from streamfaces.faces.crops import CROP_SHAPE, CROP_SIDE, encode_crop
from streamfaces.faces.detection.detector import DETECTORS
from streamfaces.faces.features.choice import FeatureChoice, is_feature_name
from streamfaces.limits import MAX_COMPONENTS
from streamfaces.model.basis_codec import Count, decode_basis, encode_basis
from streamfaces.model.gallery import Gallery, Person, clean_name
from streamfaces.model.matching.matcher import Matcher
from streamfaces.model.matching.methods import METHODS
from streamfaces.model.matching.second_opinion import SETTING_WIDTH, NetworkGallery
from streamfaces.model.matching.variants import embedding_width
from streamfaces.model.model import Model
from streamfaces.model.network import Network
from streamfaces.model.settings import Settings
from streamfaces.model.storage.metric_codec import decode_metric, encode_metric
from streamfaces.sources.stored_pictures import decoded_within
from streamfaces.system.arrays import Arrays, Parts, floats, json_array, json_value, under, within
from streamfaces.system.hdf5 import FromNewerRelease

JPEG_START, JPEG_SCAN, JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
SCAN_HEADER_BYTES = 14


class FeaturesRecord(Struct):
    name: str
    version: Annotated[int, Meta(ge=1)]
    scaling: str | None
    sha256: str | None


class SettingsRecord(Struct):
    features: FeaturesRecord
    detector: str
    components: Annotated[int, Meta(ge=1, le=MAX_COMPONENTS)]
    ica: Count
    method: str
    framing: Annotated[tuple[float, ...], Meta(min_length=6, max_length=6)] | None
    network: FeaturesRecord | None
    missing_weights: tuple[str, ...]


class PersonRecord(Struct):
    id: str
    name: str
    former_ids: tuple[str, ...]
    samples: Annotated[int, Meta(ge=1)]


class MatcherRecord(Struct):
    faces_seen: Count


def encode_model(model: Model) -> Parts:
    matcher = model.matcher
    return {
        "settings": json_array(_settings_record(model.settings)),
        **under("basis", encode_basis(model.basis)),
        **under("gallery", _encode_gallery(model.gallery)),
        **under("metric", encode_metric(matcher.metric)),
        "matcher/facts": json_array(MatcherRecord(matcher.faces_seen)),
        "matcher/templates": matcher.templates,
        "matcher/agreements": matcher.agreements,
        "matcher/unusualness": matcher.unusualness,
        "matcher/from_covers": matcher.from_covers,
        **({"matcher/opinions": matcher.network.samples} if matcher.network else {}),
    }


def decode_model(parts: Parts) -> Model:
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    settings = _settings_from(json_value(arrays["settings"], SettingsRecord))
    basis = decode_basis(within(arrays, "basis"))
    feature_width = len(basis.space.mean)
    _check_width(settings.features, feature_width)
    gallery = _decode_gallery(json_value(arrays["gallery/people"], list[PersonRecord]), within(parts, "gallery"))
    metric = decode_metric(within(arrays, "metric"))

    templates = arrays["matcher/templates"]
    if templates.dtype != np.int8 or templates.shape != (len(gallery), embedding_width(metric, feature_width)):
        raise ValueError("its gallery, metric and templates disagree")
    counts = np.array([len(person.samples) for person in gallery], np.int32)
    matcher = Matcher(
        metric,
        names=tuple(person.name for person in gallery),
        templates=templates,
        agreements=floats(arrays, "matcher/agreements", len(gallery)),
        unusualness=floats(arrays, "matcher/unusualness", len(gallery)).clip(0, 1),
        from_covers=floats(arrays, "matcher/from_covers", len(gallery)).clip(0, 1),
        counts=counts,
        calibration=metric.calibration,
        network=_decode_opinions(arrays, settings, counts),
        faces_seen=json_value(arrays["matcher/facts"], MatcherRecord).faces_seen,
    )
    if settings.features.kind.starter and metric.usual is None:
        # Version 1 did not measure how unusual a face is, and is not safe without that.
        return Model.build(settings, basis, gallery)
    return Model(settings, basis, gallery, matcher)


def encode_samples(samples: list[bytes]) -> Parts:
    return {"sizes": np.array([len(sample) for sample in samples], np.int64), "crops": samples}


def decode_samples(parts: Parts) -> list[bytes]:
    sizes, crops = np.asarray(parts["sizes"]), parts["crops"]
    if isinstance(crops, np.ndarray):
        if sizes.dtype != np.int64 or sizes.ndim != 1 or (sizes <= 0).any() or crops.shape != (sizes.sum(),):
            raise ValueError("its gallery is incomplete")
        crops = [crops[start:end].tobytes() for start, end in pairwise([0, *np.cumsum(sizes).tolist()])]
    _check_samples(crops)
    return crops


def stored_name(name: str) -> str:
    try:
        return clean_name(name)
    except StreamfacesError:
        raise ValueError("a name is empty, too long or not printable") from None


def _decode_opinions(arrays: Arrays, settings: Settings, counts: np.ndarray) -> NetworkGallery | None:
    if not settings.network or not len(counts):
        return None
    opinions, width = floats(arrays, "matcher/opinions", int(counts.sum()), -1), settings.network.kind.fixed_width
    if opinions.shape[1] <= SETTING_WIDTH or width not in (None, opinions.shape[1] - SETTING_WIDTH):
        raise ValueError("its stored embeddings are not its network's")
    return NetworkGallery(Network(settings.network, settings.framing).calibration, opinions.astype(np.float16), counts)


def _features_record(choice: FeatureChoice) -> FeaturesRecord:
    return FeaturesRecord(choice.name, choice.kind.version, choice.scaling, choice.sha256)


def _features_from(record: FeaturesRecord) -> FeatureChoice:
    features = FeatureChoice(record.name, record.scaling, record.sha256)
    if not is_feature_name(features.name):
        raise FromNewerRelease(f"the features {features.name!r}")
    if record.version > features.kind.version:
        raise FromNewerRelease(f"version {record.version} of the {features.name} features")
    return features


def _settings_record(settings: Settings) -> SettingsRecord:
    return SettingsRecord(
        _features_record(settings.features),
        settings.detector,
        settings.components,
        settings.ica,
        settings.method,
        settings.framing,
        _features_record(settings.network) if settings.network else None,
        settings.missing_weights,
    )


def _settings_from(record: SettingsRecord) -> Settings:
    """The text is under a checksum, so a name that we do not know was written by a release that does."""
    features, network = _features_from(record.features), _features_from(record.network) if record.network else None
    if record.detector not in DETECTORS:
        raise FromNewerRelease(f"the detector {record.detector!r}")
    if record.method not in METHODS:
        raise FromNewerRelease(f"the method {record.method!r}")
    if record.framing and not np.isfinite(record.framing).all():
        raise ValueError("its framing is not finite")
    return Settings(
        features,
        record.detector,
        record.components,
        record.ica,
        record.method,
        record.framing,
        network,
        record.missing_weights,
    )


def _encode_gallery(gallery: Gallery) -> Parts:
    people = [PersonRecord(person.id, person.name, person.former_ids, len(person.samples)) for person in gallery]
    return {"people": json_array(people), **encode_samples(list(gallery.samples()))}


def _decode_gallery(records: list[PersonRecord], parts: Parts) -> Gallery:
    samples = decode_samples(parts)
    if sum(record.samples for record in records) != len(samples):
        raise ValueError("its gallery is incomplete")
    rest = iter(samples)
    people = tuple(
        Person(stored_name(record.name), tuple(islice(rest, record.samples)), record.id, record.former_ids)
        for record in records
    )
    if len((gallery := Gallery(people)).ids) != sum(len(person.ids) for person in people):
        raise ValueError("two of its people share an id")
    return gallery


def _check_samples(samples: list[bytes]) -> None:
    """Decoding all would take seconds. One with our own JPEG header and an end mark always decodes, to our size."""
    own = encode_crop(np.zeros(CROP_SHAPE, np.uint8))
    header = own[: own.index(JPEG_SCAN) + SCAN_HEADER_BYTES]
    for sample in samples:
        if sample.startswith(header) and sample.endswith(JPEG_END):
            continue
        if not sample.startswith(JPEG_START) or decoded_within(sample, CROP_SIDE**2).shape != CROP_SHAPE:
            raise ValueError(f"a sample is no JPEG picture of {CROP_SIDE}x{CROP_SIDE}")


def _check_width(features: FeatureChoice, width: int) -> None:
    """Reading a model downloads nothing, and needs no network's file: what uses that reports its absence."""
    wanted = features.kind.fixed_width
    if wanted is None:
        with suppress(StreamfacesError):
            wanted = features.load().width
    if wanted not in (None, width):
        raise ValueError(f"its basis has rows of {width:,} numbers, and its features give {wanted:,}")
