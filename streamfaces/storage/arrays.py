"""Named arrays in an HDF5 group, each under a checksum."""

import json
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

Arrays = Mapping[str, np.ndarray]

CHUNK_BYTES = 2**20


def write_arrays(group: h5py.Group, arrays: Arrays) -> None:
    for name, array in arrays.items():
        if not array.size:
            group.create_dataset(name, array.shape, array.dtype)
            continue
        rows = min(len(array), max(CHUNK_BYTES // array[:1].nbytes, 1))
        rows = -(-len(array) // -(-len(array) // rows))  # even chunks, as the last is stored whole
        group.create_dataset(name, data=array, chunks=(rows, *array.shape[1:]), fletcher32=True)


def read_arrays(group: h5py.Group, prefix: str = "") -> dict[str, np.ndarray]:
    """Raises ValueError for anything that `write_arrays` would not have written, and OSError for damage."""
    arrays: dict[str, np.ndarray] = {}
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink) or prefix.count("/") > 4:
            raise ValueError(f"{name} is a link")
        item = group[name]
        if isinstance(item, h5py.Group):
            arrays |= read_arrays(item, f"{prefix}{name}/")
            continue
        stored = min(item.id.get_storage_size(), group.file.id.get_filesize())
        if item.dtype.kind not in "fiu" or item.external or item.is_virtual or item.nbytes > stored:
            raise ValueError(f"{name} does not hold the data that it declares")
        arrays[prefix + name] = item[()]
    return arrays


def json_array(value: object) -> np.ndarray:
    """HDF5's own strings have no checksum."""
    return np.frombuffer(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"), np.uint8)


def json_value(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def within(arrays: Arrays, group: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(f"{group}/"): array for name, array in arrays.items() if name.startswith(f"{group}/")}


def under(group: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{group}/{name}": array for name, array in arrays.items()}
