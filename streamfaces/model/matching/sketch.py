"""The signs of an embedding, packed into words: enough to estimate cosines, at a thirty-second of the size."""

import numpy as np


def sketch(embeddings: np.ndarray) -> np.ndarray:
    bits = np.packbits(embeddings > 0, axis=-1)
    if spare := -bits.shape[-1] % 8:
        bits = np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, spare)])
    return bits.view(np.uint64)


def estimated_cosines(sketches: np.ndarray, probe: np.ndarray, width: int) -> np.ndarray:
    """Between one sketch and the columns of (words, n) sketches, all of embeddings of `width` numbers."""
    differing = np.bitwise_count(sketches ^ probe[:, None]).sum(axis=0, dtype=np.uint16)
    return np.cos(differing * np.float32(np.pi / width))
