"""What every benchmark needs: the data, the machine's description, a stopwatch and a table."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info


def data_folder() -> Path:
    if not os.environ.get("STREAMFACES_DATA"):
        sys.exit("Set STREAMFACES_DATA to the folder of real faces (docs/development.md lists them).")
    return Path(os.environ["STREAMFACES_DATA"])


def machine() -> str:
    kernels = sorted({pool["architecture"] for pool in threadpool_info() if pool.get("architecture")})
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, NumPy {np.__version__}, BLAS kernel {'/'.join(kernels)}"
    )


def best_time(work: Callable[[], object], repeats: int = 3) -> tuple[float, object]:
    """The shortest of several runs in seconds, and the last run's result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def headline(work: str, ours: str, comparison: str = "") -> str:
    """A section's row in the table that leads the performance page. It is a comment, which no reader sees."""
    return f"<!-- headline: {work} | {ours} | {comparison} -->"
