"""Named arrays in an HDF5 group, each under a checksum."""

import io
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import h5py
import msgspec
import numpy as np

type Arrays = Mapping[str, np.ndarray]
# A list stands for its bytes end to end, and is written without being joined in memory.
type Parts = Mapping[str, np.ndarray | list[bytes]]

CHUNK_BYTES = 2**20
DEEPEST_GROUP = 8  # groups can be linked in a circle


@contextmanager
def new_file(stream: io.IOBase, kind: str, version: int) -> Iterator[h5py.File]:
    with h5py.File(stream, "w", libver=("v110", "v110")) as file:
        file.attrs["format"], file.attrs["version"] = np.bytes_(kind), version
        yield file


def write_arrays(group: h5py.Group, arrays: Parts) -> None:
    for name, array in arrays.items():
        if isinstance(array, list):
            _write_pieces(group, name, array)
        else:
            _create(group, name, array.shape, array.dtype)[...] = array


def _create(group: h5py.Group, name: str, shape: tuple[int, ...], dtype: np.dtype) -> h5py.Dataset:
    if 0 in shape:
        return group.create_dataset(name, shape, dtype)
    rows = min(shape[0], max(CHUNK_BYTES // (math.prod(shape[1:]) * dtype.itemsize), 1))
    rows = -(-shape[0] // -(-shape[0] // rows))  # even chunks, as the last is stored whole
    return group.create_dataset(name, shape, dtype, chunks=(rows, *shape[1:]), fletcher32=True)


def _write_pieces(group: h5py.Group, name: str, pieces: list[bytes]) -> None:
    data = _create(group, name, (sum(map(len, pieces)),), np.dtype(np.uint8))
    held, start, (size,) = bytearray(), 0, data.chunks or (1,)
    for piece in pieces:
        held += piece
        while len(held) >= size:
            data[start : start + size] = np.frombuffer(held[:size], np.uint8)
            del held[:size]
            start += size
    data[start:] = np.frombuffer(held, np.uint8)


def joined(parts: Parts) -> dict[str, np.ndarray]:
    return {
        name: np.frombuffer(b"".join(part), np.uint8) if isinstance(part, list) else part
        for name, part in parts.items()
    }


def read_arrays(group: h5py.Group, prefix: str = "") -> dict[str, np.ndarray]:
    """Raises ValueError for anything that `write_arrays` would not have written, and OSError for damage."""
    arrays: dict[str, np.ndarray] = {}
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink) or prefix.count("/") > DEEPEST_GROUP:
            raise ValueError(f"{name} is a link")
        item = group[name]
        if isinstance(item, h5py.Group):
            arrays |= read_arrays(item, f"{prefix}{name}/")
            continue
        if not isinstance(item, h5py.Dataset):
            raise ValueError(f"{name} is no array")
        stored = min(item.id.get_storage_size(), group.file.id.get_filesize())
        if item.dtype.kind not in "fiu" or item.external or item.is_virtual or item.nbytes > stored:
            raise ValueError(f"{name} does not hold the data that it declares")
        arrays[prefix + name] = item[()]
    return arrays


def json_array(record: object) -> np.ndarray:
    """JSON text as bytes, since HDF5's own strings have no checksum."""
    text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False)
    return np.frombuffer(text.encode(errors="backslashreplace"), np.uint8)


def json_value[T](array: np.ndarray | bytes, kind: type[T]) -> T:
    """Raises ValueError unless the JSON text has the fields and types of `kind`."""
    # msgspec's own parser refuses the escapes that stand for a file name which is not UTF-8.
    return msgspec.convert(json.loads(array if isinstance(array, bytes) else array.tobytes()), kind)


def floats(arrays: Arrays, name: str, *shape: int) -> np.ndarray:
    """A stored array of finite numbers, in single precision or better. In `shape`, -1 stands for any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        size in (-1, actual) for size, actual in zip(shape, array.shape, strict=True)
    )
    if fits and array.dtype.kind == "f":
        array = array.astype(np.promote_types(array.dtype, np.float32), copy=False)
        if np.isfinite(array).all():
            return array
    raise ValueError(f"{name} has the wrong shape or is not finite")


def halved_if_lossless(array: np.ndarray) -> np.ndarray:
    """In half precision if `floats` gives the same array back, as it does for the starter."""
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        first_row_fits = (array[:1].astype(np.float16) == array[:1]).all()  # saves converting most arrays
        if first_row_fits and ((half := array.astype(np.float16)) == array).all():
            return half
    return array


def within[Part](arrays: Mapping[str, Part], group: str) -> dict[str, Part]:
    return {name.removeprefix(f"{group}/"): array for name, array in arrays.items() if name.startswith(f"{group}/")}


def under[Part](group: str, arrays: Mapping[str, Part]) -> dict[str, Part]:
    return {f"{group}/{name}": array for name, array in arrays.items()}
