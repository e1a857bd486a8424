"""The two ways to apply ICA to faces, after PCA (Bartlett, Movellan and Sejnowski 2002)."""

import numpy as np

from streamfaces.subspace.batch import Projection, Rows, after_pca, coefficients
from streamfaces.subspace.classes import class_statistics, select_features
from streamfaces.subspace.ica import fit_ica
from streamfaces.subspace.pca import Eigenspace


def independent_images(space: Eigenspace, *, seed: int = 0) -> tuple[Projection, bool]:
    """Architecture I: mixes of the eigenfaces that are independent across pixels, and so come out local.

    The second value says whether ICA converged.

    Args:
        space: The eigenfaces to mix.
        seed: Makes the random start repeatable.
    """
    fit = fit_ica(space.components.T, space.rank, seed=seed)
    mixes = fit.unmixing / np.linalg.norm(fit.unmixing, axis=1, keepdims=True)
    # ICA takes each image's mean level away, so a flat image within the space is left for us to add.
    mixes = np.concatenate([mixes, np.linalg.svd(mixes)[2][len(mixes) :]])
    mixes *= np.where(((mixes @ space.components) ** 3).sum(axis=1, keepdims=True) < 0, -1, 1)
    return after_pca(space, np.linalg.inv(mixes).T), fit.converged


def independent_coefficients(space: Eigenspace, rows: Rows, *, seed: int = 0) -> tuple[Projection, bool]:
    """Architecture II: coefficients that are independent across the faces in `rows`, of unit variance.

    Args:
        space: The PCA to work in.
        rows: (N, d) array, memory map or HDF5 dataset.
        seed: Makes the random start repeatable.
    """
    fit = fit_ica(coefficients(space, rows), space.rank, seed=seed)
    return after_pca(space, fit.unmixing), fit.converged


def ordered_by_class(projection: Projection, rows: Rows, labels: np.ndarray) -> tuple[Projection, np.ndarray]:
    """The components by falling class-variance ratio, and those ratios. Cut with `.selected(slice(n))`.

    Args:
        projection: The components to order.
        rows: (N, d) array, memory map or HDF5 dataset.
        labels: (N,) each row's class.
    """
    projected = coefficients(projection, rows)
    order = select_features(class_statistics(projected, labels), projected.shape[1])
    return projection.selected(order.kept), order.ratios[order.kept]
