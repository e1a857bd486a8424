"""What a new model knows before it has seen anyone: statistics of many faces, and no picture."""

from importlib.resources import files

import numpy as np

from streamfaces.basis import Basis
from streamfaces.storage.model_arrays import basis_from

# A starter counts as this many faces at most, so that a few hundred people from one place can move it.
STARTER_WEIGHT = 2000.0


def packaged_basis() -> Basis:
    """For the Gabor features. `benchmarks/starter.py` builds it."""
    with (files(__name__) / "gabor.npz").open("rb") as file, np.load(file) as arrays:
        return basis_from(dict(arrays))
