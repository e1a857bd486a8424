"""A model as named arrays and back. Model files, recordings and the starter all use this layout."""

from contextlib import suppress
from dataclasses import asdict
from itertools import islice, pairwise

import numpy as np

from streamfaces.basis import Basis
from streamfaces.detection.finder import DETECTORS
from streamfaces.errors import StreamfacesError
from streamfaces.features import CLASSICAL, FeatureChoice, check_feature_name
from streamfaces.features.base import CROP_SIDE
from streamfaces.gallery import Gallery, Person, clean_name, encode_crop
from streamfaces.limits import MAX_COMPONENTS
from streamfaces.matching.matcher import Matcher
from streamfaces.matching.methods import method_named
from streamfaces.matching.metric import Metric
from streamfaces.matching.variants import embedding_width
from streamfaces.model import Model, Settings
from streamfaces.storage.arrays import Arrays, Parts, joined, json_array, json_value, under, within
from streamfaces.storage.method_arrays import variant_arrays, variant_from
from streamfaces.subspace.pca import Eigenspace

SFACE_WIDTH = 128
JPEG_SCAN, JPEG_END = b"\xff\xda", b"\xff\xd9"
SCAN_HEADER_BYTES = 14


def model_arrays(model: Model) -> Arrays:
    return joined(model_parts(model))


def model_parts(model: Model) -> Parts:
    matcher, metric = model.matcher, model.matcher.metric
    return {
        "settings": json_array(asdict(model.settings)),
        **under("basis", basis_arrays(model.basis)),
        **under("gallery", gallery_parts(model.gallery)),
        "matcher/facts": json_array({"faces_seen": matcher.faces_seen, "noise": metric.noise}),
        "matcher/mean": metric.mean,
        "matcher/directions": metric.directions.astype(np.float16),
        "matcher/gains": metric.gains,
        **under("method", variant_arrays(metric)),
        "matcher/templates": matcher.templates,
        "matcher/agreements": matcher.agreements,
    }


def model_from(arrays: Arrays) -> Model:
    """Raises KeyError, TypeError or ValueError if the parts do not fit together."""
    stored = json_value(arrays["settings"])
    framing = stored["framing"] and tuple(np.reshape(stored["framing"], 6).astype(float).tolist())
    settings = Settings(**stored | {"features": FeatureChoice(**stored["features"]), "framing": framing})
    basis, gallery = basis_from(within(arrays, "basis")), gallery_from(within(arrays, "gallery"))
    facts, width = json_value(arrays["matcher/facts"]), len(basis.space.mean)
    method_named(settings.method)
    _check_width(settings.features, width)
    mean, gains = _floats(arrays, "matcher/mean", -1), _floats(arrays, "matcher/gains", -1)
    directions = _floats(arrays, "matcher/directions", len(gains), len(mean))
    metric = variant_from(within(arrays, "method"), Metric(mean, directions, gains, float(facts["noise"])))
    width = embedding_width(metric, width)
    templates = arrays["matcher/templates"]
    possible = settings.detector in DETECTORS and settings.components in range(1, MAX_COMPONENTS + 1)
    if templates.shape != (len(gallery), width) or not possible:
        raise ValueError("its settings, gallery and templates disagree")
    names = tuple(person.name for person in gallery)
    counts = np.array([len(person.samples) for person in gallery], np.int32)
    if not counts.all():
        raise ValueError("a person has no sample")
    agreements = _floats(arrays, "matcher/agreements", len(gallery))
    return Model(settings, basis, gallery, Matcher(metric, names, templates, agreements, counts, facts["faces_seen"]))


def basis_arrays(basis: Basis) -> Arrays:
    space = basis.space
    counters = {name: getattr(basis, name) for name in ("faces_seen", "ica_refreshes", "lineage", "inputs")}
    return {
        "facts": json_array({"weight": space.weight, "total_variance": space.total_variance, **counters}),
        "mean": space.mean,
        "components": _compact(space.components),
        "variances": space.variances,
        "between": _compact(basis.between),
        "unmixing": basis.unmixing,
    }


def basis_from(arrays: Arrays) -> Basis:
    facts = json_value(arrays["facts"])
    mean, variances = _floats(arrays, "mean", -1), _floats(arrays, "variances", -1)
    components = _floats(arrays, "components", len(variances), len(mean))
    space = Eigenspace(mean, components, variances, float(facts["weight"]), float(facts["total_variance"]))
    between, unmixing = (
        _floats(arrays, "between", *[len(arrays["between"])] * 2),
        _floats(arrays, "unmixing", -1, -1),
    )
    if max(len(between), unmixing.shape[1]) > space.rank:
        raise ValueError("its statistics cover more components than it has")
    seen, refreshes, lineage = (int(facts[name]) for name in ("faces_seen", "ica_refreshes", "lineage"))
    return Basis(space, between, unmixing, seen, refreshes, lineage, tuple(facts["inputs"]))


def gallery_parts(gallery: Gallery) -> Parts:
    samples = [sample for person in gallery for sample in person.samples]
    return {
        "people": json_array([[person.name, len(person.samples)] for person in gallery]),
        "sizes": np.array([len(sample) for sample in samples], np.int64),
        "crops": samples,
    }


def gallery_from(arrays: Arrays) -> Gallery:
    people, sizes, crops = json_value(arrays["people"]), arrays["sizes"], arrays["crops"]
    if sum(count for _, count in people) != len(sizes) or sizes.sum() != len(crops) or (sizes <= 0).any():
        raise ValueError("its gallery is incomplete")
    samples = [crops[start:end].tobytes() for start, end in pairwise([0, *np.cumsum(sizes).tolist()])]
    _check_samples(samples)
    rest = iter(samples)
    return Gallery(tuple(Person(clean_name(name), tuple(islice(rest, count))) for name, count in people))


def _check_samples(samples: list[bytes]) -> None:
    """Decoding all would take seconds. One with our own JPEG header and an end mark always decodes, to our size."""
    own = encode_crop(np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8))
    header = own[: own.index(JPEG_SCAN) + SCAN_HEADER_BYTES]
    for sample in samples:
        if not (sample.startswith(header) and sample.endswith(JPEG_END)):
            from streamfaces.sources.recording import decoded_within

            try:
                sound = sample[:2] == own[:2] and decoded_within(sample, CROP_SIDE**2).shape[:2] == (CROP_SIDE,) * 2
            except OSError, ValueError:
                sound = False
            if not sound:
                raise ValueError(f"a sample is no JPEG picture of {CROP_SIDE}x{CROP_SIDE}")


def _check_width(features: FeatureChoice, width: int) -> None:
    """Reading a model downloads nothing, and needs no network's file: what uses that reports its absence."""
    check_feature_name(features.name)
    wanted = width
    if not features.neural:
        wanted = CLASSICAL[features.name].width
    elif features.name == "sface":
        wanted = SFACE_WIDTH
    else:
        with suppress(StreamfacesError):
            wanted = features.load().width
    if wanted != width:
        raise ValueError(f"its basis has rows of {width:,} numbers, and its features give {wanted:,}")


def _floats(arrays: Arrays, name: str, *shape: int) -> np.ndarray:
    array = arrays[name].astype(np.float32, copy=False)
    fits = array.ndim == len(shape) and all(
        size in (-1, actual) for size, actual in zip(shape, array.shape, strict=True)
    )
    if not fits or not np.isfinite(array).all():
        raise ValueError(f"{name} has the wrong shape or is not finite")
    return array


def _compact(array: np.ndarray) -> np.ndarray:
    """Half precision where that loses nothing, as for the starter."""
    with np.errstate(over="ignore"):
        if (array[:1].astype(np.float16) == array[:1]).all() and ((half := array.astype(np.float16)) == array).all():
            return half
    return array
