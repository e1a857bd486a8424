"""Who is enrolled, who is probed and who is a stranger, in each set of real faces."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import h5py
import numpy as np

from benchmarks.common import data_folder
from streamfaces import open_source
from streamfaces.sources.pictures import read_picture

type People = dict[str, list[Path]]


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
    folder, people = data_folder() / "signers", dict[str, list[Path]]()
    with (folder / "labels.csv").open() as file:
        for row in csv.DictReader(file):
            people.setdefault(row["person"], []).append(folder / row["clip"])
    return people


@dataclass(frozen=True, eq=False)
class Photo:
    person: str
    role: str  # "enrol", "probe" or "stranger"
    image: np.ndarray


def _photo(person: str, enrolled: bool, path: Path) -> Photo:
    return Photo(person, "enrol" if enrolled else "probe", read_picture(path))


def orl() -> list[Photo]:
    folder = data_folder() / "orl"
    return [_photo(f"s{n}", k <= 5, folder / f"s{n}" / f"{k}.pgm") for n in range(1, 41) for k in range(1, 11)]


def london() -> list[Photo]:
    paths = sorted((data_folder() / "london").glob("*/*.jpg"))
    return [_photo(path.parent.name, path.stem == "neutral", path) for path in paths]


def london_by_lightness() -> list[str]:
    """The people from the darkest skin to the lightest, by the grey level of nose and cheeks in the neutral photo."""
    neutral = [photo for photo in london() if photo.role == "enrol"]
    neutral.sort(key=lambda photo: cv2.cvtColor(photo.image[215:275, 175:275], cv2.COLOR_BGR2GRAY).mean())
    return [photo.person for photo in neutral]


def yale() -> list[Photo]:
    """Without the nine probes that duplicate an enrolled photo."""
    paths = sorted((data_folder() / "yale").glob("subject*"))
    photos = [_photo(path.stem, path.suffix in (".normal", ".happy"), path) for path in paths]
    enrolled = {photo.image.tobytes() for photo in photos if photo.role == "enrol"}
    return [photo for photo in photos if photo.role == "enrol" or photo.image.tobytes() not in enrolled]


def yale_b() -> list[Photo]:
    with h5py.File(data_folder() / "yaleb.h5") as file:
        rows = zip(file["labels"][:], file["light_angle"][:], file["images"][:], strict=True)
    return [
        Photo(str(label), "enrol" if angle <= 12 else "probe", cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
        for label, angle, image in rows
    ]


def signer_frames(enrolled: slice = slice(1), every: int = 4) -> list[Photo]:
    """`enrolled` picks among each person's clips."""
    return [
        Photo(person, "enrol" if clip in clips[enrolled] else "probe", frame.image)
        for person, clips in signers().items()
        for clip in clips
        for frame in open_source(clip)
        if frame.index % every == 0
    ]


def lfw() -> list[Photo]:
    split = lfw_split()
    known = [_photo(name, k < 5, path) for name, paths in split.enrolled.items() for k, path in enumerate(paths[:15])]
    strangers = [(name, path) for name, paths in split.strangers.items() for path in paths]
    return known + [Photo(name, "stranger", read_picture(path)) for name, path in strangers]
