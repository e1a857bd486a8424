"""Values made of arrays, numbers, text, containers and this package's plain classes, stored field by field.

They come back to the bit, and with their arrays' memory order, on which the last bit of a product depends.
Reading runs no code that the file names.
"""

import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np

from streamfaces.storage.arrays import Arrays, json_array, json_value

CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
MAX_ARRAY_BYTES = 2**31


def value_arrays(value: Any, like: Any = None) -> Arrays:
    """Leaves out the content of whatever `like` holds too. The reader must then be given the same `like`."""
    arrays: dict[str, np.ndarray] = {}
    names: dict[int, str] = {}  # an array held in two places stays one array

    def pack(value: Any, like: Any) -> Any:
        if isinstance(value, np.generic):
            return {"scalar": value.item(), "dtype": value.dtype.str}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            columns = value.ndim > 1 and abs(value.strides[0]) < abs(value.strides[-1])
            layout = {"dtype": value.dtype.str, "shape": value.shape, "order": "F" if columns else "C"}
            if isinstance(like, np.ndarray) and like.dtype == value.dtype and np.array_equal(like, value):
                return {"array": None, **layout}
            name = names.setdefault(id(value), str(len(names)))
            arrays[name] = _trimmed(value)
            return {"array": name, **layout}
        kind = type(value)
        if kind is tuple and not any(isinstance(item, np.ndarray) for item in value) and value == like:
            return {"like": True}
        if isinstance(value, dict):
            return {"dict": [[pack(key, None), pack(item, None)] for key, item in value.items()]}
        if isinstance(value, deque):
            return {"deque": [pack(item, None) for item in value], "limit": value.maxlen}
        if kind in CONTAINERS.values():
            return {"container": kind.__name__, "items": list(map(pack, value, _items(like), strict=False))}
        packed = {name: pack(getattr(value, name), getattr(like, name, None)) for name in _field_names(value)}
        return {"class": f"{kind.__module__}:{kind.__name__}", "fields": packed}

    tree = pack(value, like)
    return {"tree": json_array(tree), **arrays}


def value_from(arrays: Arrays, like: Any = None) -> Any:
    """An object of a class other than a dataclass or named tuple needs an example in its place in `like`.

    Raises ValueError, TypeError or LookupError if the classes no longer have the fields that were stored.
    """
    made: dict[str, np.ndarray] = {}

    def unpack(node: Any, like: Any) -> Any:
        match node:
            case {"scalar": number, "dtype": dtype}:
                return _number_type(dtype).type(number)
            case {"array": None, "order": order}:
                return np.asarray(like, order=order)
            case {"array": name, "dtype": dtype, "shape": shape, "order": order}:
                if name not in made:
                    made[name] = _padded(arrays[name], _number_type(dtype), tuple(shape), order)
                return made[name]
            case {"like": True}:
                return like
            case {"dict": pairs}:
                return {unpack(key, None): unpack(item, (like or {}).get(unpack(key, None))) for key, item in pairs}
            case {"deque": items, "limit": limit}:
                return deque([unpack(item, None) for item in items], limit)
            case {"container": name, "items": items}:
                return CONTAINERS[name](map(unpack, items, _items(like), strict=False))
            case {"class": name, "fields": packed}:
                values = {field: unpack(item, getattr(like, field, None)) for field, item in packed.items()}
                return _instance(name, values, like)
            case dict() | list():
                raise ValueError("a value is of no known kind")
        return node

    return unpack(json_value(arrays["tree"]), like)


def _items(like: Any) -> Iterator[Any]:
    return chain(like if isinstance(like, tuple | list) else (), repeat(None))


def _field_names(thing: Any) -> list[str]:
    if is_dataclass(thing):
        return [field.name for field in fields(thing)]
    return list(getattr(thing, "_fields", None) or vars(thing))


def _instance(name: str, values: dict[str, Any], like: Any) -> Any:
    module, _, short = name.partition(":")
    kind: Any = vars(sys.modules[module])[short] if module.startswith("streamfaces.") else None
    if not isinstance(kind, type) or not (is_dataclass(kind) or hasattr(kind, "_fields") or type(like) is kind):
        raise ValueError(f"{name} is no part of the engine")
    if set(values) != set(_field_names(like if type(like) is kind else kind)):
        raise ValueError(f"{short} has other fields in this version")
    if issubclass(kind, tuple):
        return kind(**values)
    instance: Any = object.__new__(kind)
    for field, value in values.items():
        object.__setattr__(instance, field, value)
    return instance


def _number_type(name: str) -> np.dtype:
    if (dtype := np.dtype(name)).kind not in "bfiu":
        raise ValueError(f"{dtype} is no type of number")
    return dtype


def _trimmed(array: np.ndarray) -> np.ndarray:
    """Without trailing zeros, which are most of a young reservoir."""
    array = np.atleast_1d(array.view(np.uint8) if array.dtype == bool else array)
    used, axes = array.view(f"u{array.itemsize}") != 0, range(array.ndim)
    places = [np.flatnonzero(used.any(axis=tuple(other for other in axes if other != axis))) for axis in axes]
    return array[tuple(slice(place.max(initial=-1) + 1) for place in places)]


def _padded(stored: np.ndarray, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    if np.prod(shape, dtype=float) * dtype.itemsize > MAX_ARRAY_BYTES:
        raise ValueError("an array is larger than any that the engine holds")
    array = np.zeros(shape, dtype, order)
    np.atleast_1d(array)[tuple(map(slice, stored.shape))] = stored
    return array
