"""Measurements beside the peers. Run each as `python -m benchmarks.NAME` from the project's root."""

import os
import sys

# These pin OpenBLAS to an old kernel at half the speed. They go only for a benchmark's own run, before NumPy
# loads, and stay when a test borrows from here.
if "numpy" not in sys.modules and "pytest" not in sys.modules:
    for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(_name, None)
