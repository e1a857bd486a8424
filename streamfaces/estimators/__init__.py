"""The methods of `streamfaces.subspace`, and a fitted model, as scikit-learn estimators."""

from streamfaces.system.extras import require

require("sklearn", "sklearn")

from streamfaces.estimators.embedding import LDA, LPP, GraphEmbedding  # noqa: E402
from streamfaces.estimators.faces import FaceTransformer  # noqa: E402
from streamfaces.estimators.ica import BartlettICA, MiniBatchFastICA  # noqa: E402
from streamfaces.estimators.pca import IncrementalPCA  # noqa: E402
from streamfaces.estimators.pca_variants import KernelPCA, ProbabilisticPCA, RobustPCA  # noqa: E402
from streamfaces.estimators.selection import VarianceRatioSelector  # noqa: E402

__all__ = [
    "LDA",
    "LPP",
    "BartlettICA",
    "FaceTransformer",
    "GraphEmbedding",
    "IncrementalPCA",
    "KernelPCA",
    "MiniBatchFastICA",
    "ProbabilisticPCA",
    "RobustPCA",
    "VarianceRatioSelector",
]
