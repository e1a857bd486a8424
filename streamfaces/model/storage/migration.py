"""Turning the arrays of a version 1 model into those of version 2. Only this module knows the old names."""

import hashlib
import json
from typing import Any

import msgspec
import numpy as np

from streamfaces.model.basis import Origin
from streamfaces.model.gallery import ID_BYTES
from streamfaces.model.storage.codec import decode_samples
from streamfaces.system.arrays import Arrays, json_array, json_value, under, within

# Version 1 described a method's metric by the names that its classes had.
METRIC_KINDS = {"Inside": "subspace", "Selected": "selected", "Blend": "blended"}
STEP_KINDS = {"Eigenspace": "eigenspace", "Projection": "projection", "RobustSpace": "robust", "KernelSpace": "kernel"}

type Json = dict[str, Any]


class _BasisFacts(msgspec.Struct):
    weight: float
    total_variance: float
    faces_seen: int
    ica_refreshes: int
    lineage: int
    inputs: list[str]


class _Node(msgspec.Struct):
    """One object in the outline of a method."""

    kind: str
    parts: Json


def model_from_version_1(old: Arrays) -> Arrays:
    """Raises ValueError or LookupError if `old` is no such model. The result is checked when it is decoded."""
    settings, matcher = (json_value(old[name], dict[str, Any]) for name in ("settings", "matcher/facts"))
    settings["features"] = msgspec.convert(settings["features"], Json) | {"version": 1}
    settings |= {"network": None, "missing_weights": []}
    return {
        "settings": json_array(settings),
        **under("basis", _basis(within(old, "basis"))),
        **under("gallery", _gallery(within(old, "gallery"))),
        **{f"metric/{name}": old[f"matcher/{name}"] for name in ("mean", "directions", "gains")},
        **under("metric", _method(within(old, "method"), matcher["noise"])),
        "matcher/facts": json_array({"faces_seen": matcher["faces_seen"]}),
        "matcher/templates": old["matcher/templates"],
        "matcher/agreements": old["matcher/agreements"],
        **dict.fromkeys(["matcher/unusualness", "matcher/from_covers"], np.zeros_like(old["matcher/agreements"])),
    }


def derived_id(name: str, salt: bytes) -> str:
    """The id of a person who had none. It is not random, because two processes that open one file must agree on it."""
    return hashlib.blake2b(name.encode(errors="replace") + salt, digest_size=ID_BYTES).hexdigest()


def _basis(old: Arrays) -> Arrays:
    facts = json_value(old["facts"], _BasisFacts)
    record = {
        "origin": _origin(facts, has_statistics=bool(old["between"].size)),
        "faces_seen": facts.faces_seen,
        "ica_refreshes": facts.ica_refreshes,
        "generation": facts.lineage,
        "manifest": _manifest(*facts.inputs[:2]) if len(facts.inputs) > 1 else None,
    }
    numbers = {"weight": np.array([facts.weight]), "total_variance": np.array([facts.total_variance])}
    return {**old, **numbers, "facts": json_array(record)}


def _origin(facts: _BasisFacts, has_statistics: bool) -> Origin:
    """Version 1 did not store this, but its counters give it away."""
    if facts.inputs:
        return Origin.FIT
    if has_statistics and not facts.lineage:
        return Origin.PACKAGE
    return Origin.STARTER if has_statistics or facts.weight > facts.faces_seen else Origin.NOTHING


def _manifest(text: str, packed_files: str) -> Json:
    manifest = msgspec.convert(json.loads(text), Json)
    datasets = msgspec.convert(manifest["datasets"], dict[str, Json])
    for entry in datasets.values():
        entry["stat_id"] = entry.pop("stamp")
    return manifest | {"datasets": datasets, "packed_files": packed_files}


def _gallery(old: Arrays) -> Arrays:
    samples, people, first = decode_samples(old), [], 0
    for name, count in json_value(old["people"], list[tuple[str, int]]):
        # With the sample in it, an id does not give away the name that a person had before a rename.
        people.append({"id": derived_id(name, samples[first]), "name": name, "former_ids": [], "samples": count})
        first += count
    return {**old, "people": json_array(people)}


def _method(old: Arrays, noise: object) -> Arrays:
    if not old:
        return {"facts": json_array({"kind": "whole", "noise": noise})}
    outline = json_value(old["outline"], _Node)
    steps, arrays = [], _arrays_of(outline, old)
    for number, step in enumerate(msgspec.convert(outline.parts.get("steps", []), list[_Node])):
        record: Json = {"kind": STEP_KINDS[step.kind]}
        if step.kind == "KernelSpace":
            record |= msgspec.convert(step.parts["kernel"], _Node).parts | {"rank": step.parts["rank"]}
        steps.append(record)
        arrays |= under(f"steps/{number}", _arrays_of(step, old))
    facts = {"kind": METRIC_KINDS[outline.kind], "noise": noise, "share": outline.parts.get("share", 0), "steps": steps}
    return {"facts": json_array(facts), **arrays}


def _arrays_of(node: _Node, old: Arrays) -> dict[str, np.ndarray]:
    """The fields of an object that version 2 keeps as arrays, under the same names."""
    arrays: dict[str, np.ndarray] = {}
    for name, part in node.parts.items():
        if name == "space":
            arrays |= under(name, _arrays_of(msgspec.convert(part, _Node), old))
        elif name in ("weight", "total_variance"):
            arrays[name] = np.array([msgspec.convert(part, float)])
        elif isinstance(part, dict) and "array" in part:
            arrays[name] = old[str(part["array"])]
    return arrays
