"""What is known before anyone has been seen: statistics of many faces, and no picture of any."""

from importlib.resources import files

import numpy as np

# A starter counts as this many faces at most, so that a few hundred people from one place can move it.
STARTER_WEIGHT = 2000.0


def packaged_arrays(name: str) -> dict[str, np.ndarray]:
    """`lenses` comes from benchmarks/lenses.py, and the others from benchmarks/starter.py."""
    with (files(__name__) / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
