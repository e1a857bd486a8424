"""What a method adds to the default metric, as plain arrays and one JSON outline that names no code to run."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from streamfaces.matching.metric import Metric
from streamfaces.matching.variants import Blend, Inside, Selected
from streamfaces.storage.arrays import Arrays, json_array, json_value
from streamfaces.subspace.batch import Projection
from streamfaces.subspace.kernel import Kernel, KernelSpace
from streamfaces.subspace.pca import Eigenspace
from streamfaces.subspace.robust import RobustSpace

VARIANTS = {kind.__name__: kind for kind in (Blend, Inside, Selected)}
PARTS = {kind.__name__: kind for kind in (Eigenspace, Kernel, KernelSpace, Projection, RobustSpace)}
SHARED = {field.name for field in fields(Metric)}


def variant_arrays(metric: Metric) -> Arrays:
    if type(metric) is Metric:
        return {}
    arrays: dict[str, np.ndarray] = {}

    def outline(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return {"array": name}
        if isinstance(value, tuple):
            return [outline(item, f"{name}.{place}") for place, item in enumerate(value)]
        if is_dataclass(value):
            own = [field.name for field in fields(value) if value is not metric or field.name not in SHARED]
            parts = {field: outline(getattr(value, field), f"{name}.{field}") for field in own}
            return {"kind": type(value).__name__, "parts": parts}
        return value.item() if isinstance(value, np.generic) else value

    return {"outline": json_array(outline(metric, "metric")), **arrays}


def variant_from(arrays: Arrays, metric: Metric) -> Metric:
    """Raises KeyError, TypeError or ValueError if the arrays are not as `variant_arrays` left them."""
    if not arrays:
        return metric
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("its method is not finite")

    def parts(outline: dict[str, Any]) -> dict[str, Any]:
        return {field: filled(part) for field, part in dict(outline["parts"]).items()}

    def filled(outline: Any) -> Any:
        if isinstance(outline, list):
            return tuple(map(filled, outline))
        if isinstance(outline, dict):
            return arrays[outline["array"]] if "array" in outline else PARTS[outline["kind"]](**parts(outline))
        return outline

    top = json_value(arrays["outline"])
    return VARIANTS[top["kind"]](**{field: getattr(metric, field) for field in SHARED}, **parts(top))
