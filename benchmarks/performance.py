"""Writes docs/performance.md on an idle machine: `python -m benchmarks.performance [SECTION...]`."""

import subprocess
import sys

from benchmarks import summaries
from benchmarks.common import machine

# Each module in benchmarks/ that prints a section, with its arguments.
SECTIONS = {
    "watch": [],
    "latency": [],
    "identify": [],
    "crowd": [],
    "cameras": [],
    "pca": [],
    "ica": [],
    "fit": [],
    "methods": [],
    "gallery": [],
    "recording": [],
    "history.indexing": [],
    "history.million": [],
    "commands": [],
    "calls": [],
    "kills": ["200", "10"],
    "history.kills": [],
    "soak": ["500000"],
    "service_soak": [],
}


def measure(name: str) -> None:
    # A process each, so that no section inherits another's threads or memory.
    text = subprocess.check_output([sys.executable, "-m", f"benchmarks.{name}", *SECTIONS[name]], text=True)
    sections = summaries.sections_of(summaries.PERFORMANCE.read_text("utf-8"))
    sections[name] = f"{text}\nMachine: {machine()}."
    in_order = {name: sections[name] for name in SECTIONS if name in sections}
    summaries.PERFORMANCE.write_text(summaries.performance_page(in_order), "utf-8")
    summaries.write()


if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        measure(name)
