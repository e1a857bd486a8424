"""A model as named arrays and back. Model files, recordings and the starter all use this layout."""

from dataclasses import asdict
from itertools import islice, pairwise

import numpy as np

from streamfaces.basis import Basis
from streamfaces.detection.finder import DETECTORS
from streamfaces.features import FeatureChoice
from streamfaces.gallery import Gallery, Person, clean_name
from streamfaces.matching.matcher import Matcher
from streamfaces.matching.methods import method_named
from streamfaces.matching.metric import Metric
from streamfaces.matching.variants import embedding_width
from streamfaces.model import Model, Settings
from streamfaces.storage.arrays import Arrays, json_array, json_value, under, within
from streamfaces.storage.method_arrays import variant_arrays, variant_from
from streamfaces.subspace.pca import Eigenspace


def model_arrays(model: Model) -> Arrays:
    matcher, metric = model.matcher, model.matcher.metric
    return {
        "settings": json_array(asdict(model.settings)),
        **under("basis", basis_arrays(model.basis)),
        **under("gallery", gallery_arrays(model.gallery)),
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
    mean, gains = _floats(arrays, "matcher/mean", -1), _floats(arrays, "matcher/gains", -1)
    directions = _floats(arrays, "matcher/directions", len(gains), len(mean))
    metric = variant_from(within(arrays, "method"), Metric(mean, directions, gains, float(facts["noise"])))
    width = embedding_width(metric, width)
    templates = arrays["matcher/templates"]
    if templates.shape != (len(gallery), width) or settings.detector not in DETECTORS or settings.components < 1:
        raise ValueError("its settings, gallery and templates disagree")
    names = tuple(person.name for person in gallery)
    counts = np.array([len(person.samples) for person in gallery], np.int32)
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


def gallery_arrays(gallery: Gallery) -> Arrays:
    samples = [sample for person in gallery for sample in person.samples]
    return {
        "people": json_array([[person.name, len(person.samples)] for person in gallery]),
        "sizes": np.array([len(sample) for sample in samples], np.int64),
        "crops": np.frombuffer(b"".join(samples), np.uint8),
    }


def gallery_from(arrays: Arrays) -> Gallery:
    people, sizes, crops = json_value(arrays["people"]), arrays["sizes"], arrays["crops"]
    if sum(count for _, count in people) != len(sizes) or sizes.sum() != len(crops):
        raise ValueError("its gallery is incomplete")
    samples = (crops[start:end].tobytes() for start, end in pairwise([0, *np.cumsum(sizes).tolist()]))
    return Gallery(tuple(Person(clean_name(name), tuple(islice(samples, count))) for name, count in people))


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
