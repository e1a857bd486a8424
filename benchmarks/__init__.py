"""Measurements beside the peers. Run each as `python -m benchmarks.NAME` from the project's root."""

import os

# These pin OpenBLAS to an old kernel at half the speed. They must go before NumPy loads.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
