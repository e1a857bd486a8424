"""The subspace methods by name. It imports nothing, so that the command line can list them at once."""

DEFAULT_METHOD = "ica"
METHOD_TITLES = {
    "ica": "ppca, with independent components that find covers",
    "ppca": "probabilistic PCA: whitened, with the residual",
    "pca": "whitened PCA",
    "eigenfaces": "plain PCA",
    "ica1": "ICA architecture I: independent images",
    "ica2": "ICA architecture II: independent coefficients",
    "select": "ppca of the most discriminative features",
    "lda": "Fisherfaces",
    "lpp": "Laplacianfaces",
    "kpca": "kernel PCA",
    "rpca": "robust PCA",
}
