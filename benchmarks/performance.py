"""Writes docs/performance.md on an idle machine: `python -m benchmarks.performance [SECTION...]`."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.common import machine

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
SECTIONS = {
    "watch": [],
    "latency": [],
    "cameras": [],
    "pca": [],
    "ica": [],
    "fit": [],
    "methods": [],
    "gallery": [],
    "recording": [],
    "commands": [],
    "kills": ["200", "10"],
    "soak": ["500000"],
    "service_soak": [],
}


def write(sections: dict[str, str]) -> None:
    PAGE.write_text(
        "# Performance\n\n`python -m benchmarks.performance` writes this page in about an hour, with each peer "
        "in the same run as streamfaces. Each section names its machine, so compare ratios rather than times.\n\n"
        + "".join(f"<!-- {name} -->\n{sections[name].strip()}\n\n" for name in SECTIONS if name in sections).rstrip()
        + "\n"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        # A process each, so that no section inherits another's threads or memory.
        text = subprocess.check_output([sys.executable, "-m", f"benchmarks.{name}", *SECTIONS[name]], text=True)
        parts = re.split(r"<!-- (\w+) -->\n", PAGE.read_text() if PAGE.exists() else "")
        write(dict(zip(parts[1::2], parts[2::2], strict=True)) | {name: f"{text}\nMachine: {machine()}."})
