"""Eigenvectors of a large symmetric matrix, in half the time and a fraction of the memory that NumPy takes.

NumPy solves in double precision, since LAPACK's single-precision solver blurs all eigenvalues by a share of the
largest. But only its middle stage does that, which solves a tridiagonal matrix. With just that stage in double
precision, the blur is a share of the mean eigenvalue, and for faces that is a thousand times smaller.

SciPy holds Python's lock meanwhile and has BLAS threads of its own, so this is not for the small and frequent cases.
"""

import numpy as np

RESOLVED_OF_MEAN = 1e-4  # in single precision, this share of the mean eigenvalue is still right to about 1%
STRONG_OF_MEAN = 0.02  # from this share on, the axes that follow from the eigenvectors are orthogonal too
FEW = 4  # up to one in so many eigenvectors are found faster one by one


def repays(size: int, rank: int) -> bool:
    """Middling sizes at middling ranks are left out: those are the merges that `fit` does beside other threads."""
    return size > 1024 or (size > 512 and not size < FEW * rank < FEW * (size - 1))


def leading_eigenpairs(symmetric: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues that stand above rounding noise, and their eigenvectors as rows.

    Reads the upper triangle of `symmetric` and overwrites it. The vectors have its precision.
    """
    from scipy.linalg import eigh_tridiagonal, get_lapack_funcs

    size, rank, mean = len(symmetric), min(rank, len(symmetric)), float(np.diag(symmetric).mean(dtype=np.float64))
    reduce, reflect = get_lapack_funcs(("sytrd", "ormqr"), (symmetric,))
    reflectors, diagonal, beside, scales, _ = reduce(symmetric.T, lower=True, lwork=64 * size, overwrite_a=True)
    wanted = {"select": "i", "select_range": (size - rank, size - 1)} if FEW * rank <= size else {}
    values, vectors = eigh_tridiagonal(diagonal.astype(np.float64), beside.astype(np.float64), **wanted)
    noise = max(8 * np.finfo(symmetric.dtype).eps * mean, size * np.finfo(np.float64).eps * values[-1])
    values = values[values > noise][::-1][:rank]
    vectors = vectors[:, ::-1][:, : len(values)].astype(symmetric.dtype, order="F")
    if len(values):
        # The reflections begin one row below the diagonal, and leave the first coordinate alone.
        work = 64 * (len(values) + 65)
        vectors[1:] = reflect("L", "N", reflectors[1:, :-1], scales, vectors[1:], work)[0]
    return values, vectors.T
