"""A basis as named arrays, and back: the layout of the packaged starter, and of that part of a model's file."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from streamfaces.model.basis import Basis, Origin
from streamfaces.model.manifest import FitManifest
from streamfaces.subspace.pca import Eigenspace
from streamfaces.system.arrays import Arrays, floats, halved_if_lossless, json_array, json_value

type Count = Annotated[int, Meta(ge=0)]


class BasisRecord(Struct):
    origin: Origin
    faces_seen: Count
    ica_refreshes: Count
    generation: Count
    manifest: FitManifest | None


def encode_basis(basis: Basis) -> Arrays:
    """Without its recent rows: they show whoever was in view, and a model holds only those who are enrolled."""
    record = BasisRecord(basis.origin, basis.faces_seen, basis.ica_refreshes, basis.generation, basis.manifest)
    return {
        "facts": json_array(record),
        **encode_eigenspace(basis.space),
        "between": halved_if_lossless(basis.between),
        "unmixing": basis.unmixing,
    }


def decode_basis(arrays: Arrays) -> Basis:
    record, space = json_value(arrays["facts"], BasisRecord), decode_eigenspace(arrays)
    between, unmixing = floats(arrays, "between", -1, -1), floats(arrays, "unmixing", -1, -1)
    if between.shape[0] != between.shape[1] or max(len(between), unmixing.shape[1]) > space.rank:
        raise ValueError("its statistics do not fit its components")
    return Basis(
        space,
        between,
        unmixing,
        record.origin,
        record.faces_seen,
        record.ica_refreshes,
        record.generation,
        record.manifest,
    )


def encode_eigenspace(space: Eigenspace) -> Arrays:
    return {
        "mean": space.mean,
        "components": halved_if_lossless(space.components),
        "variances": space.variances,
        "weight": np.array([space.weight], np.float64),
        "total_variance": np.array([space.total_variance], np.float64),
    }


def decode_eigenspace(arrays: Arrays) -> Eigenspace:
    mean, variances = floats(arrays, "mean", -1), floats(arrays, "variances", -1)
    components = floats(arrays, "components", len(variances), len(mean))
    weight, total_variance = (floats(arrays, name, 1).item() for name in ("weight", "total_variance"))
    return Eigenspace(mean, components, variances, weight, total_variance)
