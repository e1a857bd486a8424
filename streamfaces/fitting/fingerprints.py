"""Short digests by which an input is known again. They give away no path, since a path may hold a name."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from streamfaces.model.manifest import DIGEST_DIGITS
from streamfaces.sources.datasets.reader import Block
from streamfaces.system.files import open_file


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:DIGEST_DIGITS]


def path_id_of(path: Path, dataset: str = "") -> str:
    return digest_of([os.path.realpath(path), dataset])


def file_digest(path: Path) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_DIGITS]


def stat_id_of(paths: Iterable[Path]) -> str:
    """Stays the same while nobody writes to these files, which saves reading them."""
    return digest_of([(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in map(Path.stat, paths)])


def checksum_of(block: Block) -> int:
    """Depends on every pixel and its row. The sums of blocks add up, modulo 2**64, wherever they are cut."""
    pictures = block.usable_pictures()
    if isinstance(pictures, list) or not len(pictures) or pictures[0].size % 8:
        sums = np.array([zlib.crc32(picture.tobytes()) for picture in pictures], np.uint64)
    else:
        words = np.ascontiguousarray(pictures).reshape(len(pictures), -1).view("<u8")
        sums = np.einsum("ij,j->i", words, _odd_numbers(words.shape[1]))
    sums ^= sums >> np.uint64(29)
    return int((sums + np.uint64(1)) @ (2 * block.rows + 1).astype(np.uint64))


@lru_cache(maxsize=4)
def _odd_numbers(count: int) -> np.ndarray:
    return np.frombuffer(hashlib.shake_128().digest(8 * count), "<u8") | np.uint64(1)
