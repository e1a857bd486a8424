"""Who is enrolled, who is probed and who is a stranger, in each set of real faces."""

import csv
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import data_folder

People = dict[str, list[Path]]


@dataclass(frozen=True)
class LfwSplit:
    enrolled: People  # ten photos or more
    strangers: People
    training: People


def lfw_people() -> People:
    folders = sorted(folder for folder in (data_folder() / "lfw").iterdir() if folder.is_dir())
    return {folder.name: sorted(folder.glob("*.jpg")) for folder in folders}


def lfw_split() -> LfwSplit:
    people = lfw_people()
    few = [(name, photos) for name, photos in people.items() if len(photos) < 10]
    enrolled = {name: photos for name, photos in people.items() if len(photos) >= 10}
    return LfwSplit(enrolled, dict(few[::2]), dict(few[1::2]))


def signers() -> People:
    folder, people = data_folder() / "signers", People()
    with (folder / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            people.setdefault(row["person"], []).append(folder / row["clip"])
    return people
