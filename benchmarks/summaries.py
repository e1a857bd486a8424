"""Writes the tables that repeat figures: the performance page's first, and the README's.

`benchmarks.performance` and `benchmarks.accuracy` end with this, so it needs running only after a merge.
"""

import re
from pathlib import Path

from benchmarks.common import table

ROOT = Path(__file__).parents[1]
README, PERFORMANCE, ACCURACY = ROOT / "README.md", ROOT / "docs/performance.md", ROOT / "docs/accuracy.md"
HEADER = ["Work", "streamfaces", "Compared with"]
IN_README = ("watch", "cameras", "history.indexing", "fit")  # each with its first headline
INTRODUCTION = """# Performance

A *peer* is the usual tool for the same work. It is timed at its best settings, in the same run as streamfaces. Each
section gives its method and its machine, so compare ratios rather than times. The *signers* and the other sets of faces
are [described with the accuracy](accuracy.md#sets-and-protocols).

{}

`python -m benchmarks.performance` writes this page in over an hour.
"""


def sections_of(page: str) -> dict[str, str]:
    """The performance page's sections, by the names of the benchmarks that wrote them."""
    parts = re.split(r"<!-- ([\w.]+) -->\n", page)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def headlines_of(section: str) -> list[list[str]]:
    return [row.split(" | ") for row in re.findall(r"<!-- headline: (.*?) -->", section)]


def anchor_of(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def performance_page(sections: dict[str, str]) -> str:
    rows = []
    for section in sections.values():
        anchor = anchor_of(re.search(r"^## (.+)", section, re.MULTILINE)[1])
        rows += [[f"[{work}](#{anchor})", *figures] for work, *figures in headlines_of(section)]
    body = "".join(f"\n<!-- {name} -->\n{section.strip()}\n" for name, section in sections.items())
    return INTRODUCTION.format(table(HEADER, rows)) + body


def readme_with_figures(readme: str, performance: str, accuracy: str) -> str:
    sections = sections_of(performance)
    tables = {
        "accuracy": re.search(r"(?:^\|.*\n)+", accuracy, re.MULTILINE)[0].strip(),
        "speed": table(HEADER, [row for name in IN_README for row in headlines_of(sections.get(name, ""))[:1]]),
    }
    return re.sub(r"(<!-- (accuracy|speed) -->\n\n)(?:\|.*\n)+", lambda old: f"{old[1]}{tables[old[2]]}\n", readme)


def pages() -> dict[Path, str]:
    """What these files should hold, given the measurements on the two pages."""
    readme, performance, accuracy = (path.read_text("utf-8") for path in (README, PERFORMANCE, ACCURACY))
    return {
        PERFORMANCE: performance_page(sections_of(performance)),
        README: readme_with_figures(readme, performance, accuracy),
    }


def write() -> None:
    for path, text in pages().items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    write()
