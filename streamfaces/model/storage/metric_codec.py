"""The metric of each method, and the fitted subspaces inside it, as named arrays and one JSON record."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from streamfaces.model.basis_codec import decode_eigenspace, encode_eigenspace
from streamfaces.model.matching.covers import Covers
from streamfaces.model.matching.metric import Metric, Usual
from streamfaces.model.matching.variants import BlendedMetric, SelectedMetric, SubspaceMetric
from streamfaces.subspace.batch import Fitted, Projection
from streamfaces.subspace.kernel import Kernel, KernelSpace
from streamfaces.subspace.pca import Eigenspace
from streamfaces.subspace.robust import RobustSpace
from streamfaces.system.arrays import Arrays, floats, halved_if_lossless, json_array, json_value, under, within


class EigenspaceStep(Struct, tag_field="kind", tag="eigenspace"):
    pass


class ProjectionStep(Struct, tag_field="kind", tag="projection"):
    pass


class RobustStep(Struct, tag_field="kind", tag="robust"):
    pass


class KernelStep(Struct, tag_field="kind", tag="kernel"):
    name: str
    gamma: float
    degree: int
    coef0: float
    rank: int


type StepRecord = EigenspaceStep | ProjectionStep | RobustStep | KernelStep


class MetricRecord(Struct):
    kind: Literal["whole", "subspace", "selected", "blended"]
    noise: Annotated[float, Meta(ge=0, le=1e6)]
    share: Annotated[float, Meta(ge=0, le=1)] = 0.0  # this and `steps` go with "blended"
    steps: list[StepRecord] = []


def encode_metric(metric: Metric) -> Arrays:
    arrays = {"mean": metric.mean, "directions": halved_if_lossless(metric.directions), "gains": metric.gains}
    if usual := metric.usual:
        arrays |= {
            "usual/lengths": np.array([usual.length, usual.leading_length], np.float64),
            "usual/energy": usual.energy,
            "usual/importance": usual.importance,
        }
        if covers := usual.covers:
            arrays |= {"covers/filters": covers.filters, "covers/patterns": covers.patterns}
    match metric:
        case SubspaceMetric():
            record = MetricRecord("subspace", metric.noise)
        case SelectedMetric():
            record = MetricRecord("selected", metric.noise)
            arrays["kept"] = metric.kept
        case BlendedMetric():
            record = MetricRecord("blended", metric.noise, metric.share)
            for number, step in enumerate(metric.steps):
                step_record, step_arrays = _encode_step(step)
                record.steps.append(step_record)
                arrays |= under(f"steps/{number}", step_arrays)
        case _:
            record = MetricRecord("whole", metric.noise)
    return {"facts": json_array(record), **arrays}


def decode_metric(arrays: Arrays) -> Metric:
    record = json_value(arrays["facts"], MetricRecord)
    mean, gains = floats(arrays, "mean", -1), floats(arrays, "gains", -1)
    shared = mean, floats(arrays, "directions", len(gains), len(mean)), gains, record.noise, _decode_usual(arrays)
    match record.kind:
        case "subspace":
            return SubspaceMetric(*shared)
        case "selected":
            return SelectedMetric(*shared, arrays["kept"])
        case "blended":
            steps = (_decode_step(step, within(arrays, f"steps/{number}")) for number, step in enumerate(record.steps))
            return BlendedMetric(*shared, tuple(steps), record.share)
        case "whole":
            return Metric(*shared)


def _decode_usual(arrays: Arrays) -> Usual | None:
    if "usual/lengths" not in arrays:
        return None
    (length, leading_length), covers = floats(arrays, "usual/lengths", 2).tolist(), None
    if "covers/filters" in arrays:
        filters = floats(arrays, "covers/filters", -1, len(arrays["mean"]))
        covers = Covers(filters, floats(arrays, "covers/patterns", *filters.shape)) if len(filters) else None
    energy = floats(arrays, "usual/energy", 2, -1, -1)
    importance = floats(arrays, "usual/importance", *energy.shape[1:])
    if min(length, leading_length, energy.min(), importance.min()) <= 0 or len(arrays["mean"]) % importance.size:
        raise ValueError("what it takes for a usual face does not fit its features")
    return Usual(length, leading_length, energy, importance, covers)


def _encode_step(step: Fitted) -> tuple[StepRecord, Arrays]:
    match step:
        case Eigenspace():
            return EigenspaceStep(), encode_eigenspace(step)
        case Projection():
            return ProjectionStep(), {"mean": step.mean, "filters": step.filters, "images": step.images}
        case RobustSpace():
            return RobustStep(), {**under("space", encode_eigenspace(step.space)), "deviations": step.deviations}
        case KernelSpace(kernel=kernel):
            arrays = {"origin": step.origin, "landmarks": step.landmarks, "whitening": step.whitening}
            record = KernelStep(kernel.name, kernel.gamma or 0.0, kernel.degree, kernel.coef0, step.rank)
            return record, arrays | under("space", encode_eigenspace(step.space))
    raise TypeError(f"{type(step).__name__} has no stored form")


def _decode_step(record: StepRecord, arrays: Arrays) -> Fitted:
    match record:
        case EigenspaceStep():
            return decode_eigenspace(arrays)
        case ProjectionStep():
            filters = floats(arrays, "filters", -1, -1)
            return Projection(floats(arrays, "mean", -1), filters, floats(arrays, "images", *filters.shape))
        case RobustStep():
            return RobustSpace(decode_eigenspace(within(arrays, "space")), floats(arrays, "deviations", -1))
        case KernelStep():
            return KernelSpace(
                Kernel(record.name, record.gamma, record.degree, record.coef0),
                floats(arrays, "origin", -1),
                floats(arrays, "landmarks", -1, -1),
                floats(arrays, "whitening", -1, -1),
                decode_eigenspace(within(arrays, "space")),
                record.rank,
            )
