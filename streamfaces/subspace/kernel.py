"""Kernel PCA that streams: Nyström's approximation (Williams and Seeger 2001) before the linear PCA.

Each row is described by its likeness to a bounded set of landmark rows. With every row a landmark, the
result is exact kernel PCA.
"""

from copy import replace
from dataclasses import dataclass

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.subspace.batch import Rows, sample
from streamfaces.subspace.linalg import spectrum, working_dtype
from streamfaces.subspace.pca import Eigenspace, update, with_spares

KERNELS = ("rbf", "poly", "cosine", "linear")
LANDMARKS = 2000
BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Kernel:
    name: str = "rbf"
    gamma: float | None = None  # None: one over the mean squared distance between landmarks
    degree: int = 3
    coef0: float = 1.0


@dataclass(frozen=True, eq=False)
class KernelSpace:
    kernel: Kernel
    origin: np.ndarray  # (d,), taken from the rows where that does not change the kernel
    landmarks: np.ndarray  # (m, d), less the origin. These are training rows: mind whose faces they are
    whitening: np.ndarray  # (r, m)
    space: Eigenspace  # of the r features, with spare components
    rank: int

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Rows whose products approximate the kernel."""
        return _likeness(self.kernel, rows - self.origin, self.landmarks) @ self.whitening.T

    def project(self, rows: np.ndarray) -> np.ndarray:
        space = self.space.truncated(self.rank)
        likeness = _likeness(self.kernel, rows - self.origin, self.landmarks)
        folded = np.linalg.multi_dot([likeness, self.whitening.T, space.components.T])
        return folded - space.components @ space.mean


def kernel_space(landmarks: np.ndarray, rank: int, kernel: Kernel) -> KernelSpace:
    """A space on these landmarks that has seen no rows yet."""
    if kernel.name not in KERNELS:
        raise StreamfacesError(f"There is no kernel {kernel.name!r}. Choose from {', '.join(KERNELS)}.")
    dtype = working_dtype(landmarks)
    origin = landmarks.mean(axis=0, dtype=np.float64).astype(dtype)
    if kernel.gamma is None:
        centred = landmarks - origin
        kernel = replace(kernel, gamma=1 / (2 * float(np.vecdot(centred, centred).mean()) or 1))
    if kernel.name not in ("rbf", "linear"):
        origin = np.zeros_like(origin)
    landmarks = landmarks - origin
    values, vectors = spectrum(_likeness(kernel, landmarks, landmarks))
    whitening = (vectors / np.sqrt(values)[:, None]).astype(dtype)
    return KernelSpace(kernel, origin, landmarks, whitening, Eigenspace.empty(len(values)), rank)


def update_kernel(fitted: KernelSpace, rows: Rows) -> KernelSpace:
    """`fitted` after also seeing `rows`, with the same landmarks."""
    space, count = fitted.space, rows.shape[0]
    exact = not space.weight and count <= len(fitted.landmarks)
    size = max(len(fitted.landmarks), BLOCK_ROWS)
    for first in range(0, count, size):
        space = update(space, fitted.features(rows[first : first + size]), with_spares(fitted.rank), exact=exact)
    return replace(fitted, space=space)


def fit_kernel_pca(
    rows: Rows, rank: int, kernel: Kernel | None = None, *, landmarks: int = LANDMARKS, seed: int = 0
) -> KernelSpace:
    """Kernel PCA with landmarks drawn at random from all the rows.

    Args:
        rows: (N, d) array, memory map or HDF5 dataset.
        rank: The most components to keep.
        kernel: By default RBF, with a width that suits the rows.
        landmarks: How many rows to describe the others by.
        seed: Chooses the landmarks.
    """
    return update_kernel(kernel_space(sample(rows, landmarks, seed), rank, kernel or Kernel()), rows)


def stream_kernel(fitted: KernelSpace | None, rows: Rows, rank: int, kernel: Kernel, landmarks: int) -> KernelSpace:
    """Kernel PCA of a stream whose first `landmarks` rows become the landmarks, in however many blocks.

    Args:
        fitted: The result so far, or None for the first block.
        rows: The next block.
        rank: The most components to keep.
        kernel: Used until all landmarks are there.
        landmarks: How many rows to describe the others by.
    """
    if fitted is None:
        return update_kernel(kernel_space(rows[:landmarks], rank, kernel), rows)
    held = len(fitted.landmarks)
    if held < landmarks and held == fitted.space.weight:
        earlier = fitted.landmarks + fitted.origin
        grown = kernel_space(np.concatenate([earlier, rows[: landmarks - held]]), rank, kernel)
        fitted = update_kernel(grown, earlier)
    return update_kernel(fitted, rows)


def _likeness(kernel: Kernel, rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    products = rows @ landmarks.T
    if kernel.name == "linear":
        return products
    if kernel.name == "poly":
        return (kernel.gamma * products + kernel.coef0) ** kernel.degree
    squares, others = np.vecdot(rows, rows)[..., None], np.vecdot(landmarks, landmarks)
    if kernel.name == "cosine":
        return products / np.maximum(np.sqrt(squares) * np.sqrt(others), np.finfo(products.dtype).tiny)
    products -= squares / 2
    products -= others / 2
    products *= 2 * (kernel.gamma or 0)
    return np.exp(np.minimum(products, 0, out=products), out=products)
