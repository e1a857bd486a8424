"""Builds what the package ships: `python -m benchmarks.starter` writes the files of streamfaces/faces/starter/.

The landmark regressions, the retoucher and the importance of places learn from LFW's training people. The basis learns
from all of LFW; for published figures, `starter_of` makes one from the training people alone.
"""

from copy import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.covers import covered
from benchmarks.landmarks import LFW_GUESS, landmark_regressions
from benchmarks.protocols import lfw_people, lfw_split
from benchmarks.retouching import retoucher_of
from streamfaces.faces.alignment import align_detected, filling_window
from streamfaces.faces.crops import grey, window_of
from streamfaces.faces.detection.detector import FaceDetector
from streamfaces.faces.features.classical import Gabor, decoder_axes
from streamfaces.faces.geometry import TEMPLATE, similarity, warp
from streamfaces.faces.starter import STARTER_WEIGHT
from streamfaces.model.basis import Basis, Origin
from streamfaces.model.creation import new_model
from streamfaces.model.matching.metric import fit_metric
from streamfaces.model.model import Model
from streamfaces.model.starter import Starter
from streamfaces.subspace.linalg import spectrum
from streamfaces.subspace.pca import Eigenspace, merge, refined, refinement, update, with_spares
from streamfaces.system.process_settings import single_threaded

FOLDER = Path(__file__).parents[1] / "streamfaces" / "faces" / "starter"
PHOTOS_PER_PERSON = 20
SPOILED_SHARE = 0.25
COVERED_FACES = 6000  # from which the starter learns what covers do
COVERED_SHARE = 0.4  # their weight, beside the bare faces' one
LANDMARK_ERROR = 2.0  # pixels of the crop
EXAMPLES, EXAMPLE_WIDTH, COVERED_EXAMPLES = 4000, 64, 0.4
DECODED_COMPONENTS = 150
IMPORTANCE_POWER = 0.25  # a higher one gains little more on news photos, and loses under harsh light


def starter_of(people: dict[str, list[Path]]) -> Starter:
    random, finder, gabor = np.random.default_rng(0), FaceDetector("yunet"), Gabor()
    groups, portraits = [], []
    with single_threaded():
        for photos in people.values():
            if crops := _crops_of(photos[:PHOTOS_PER_PERSON], finder):
                portraits += crops
                if random.random() < SPOILED_SHARE * len(crops) ** 0.5:
                    crops.append(_spoiled(crops[0], random))
                groups.append(gabor(np.array(crops)))
                if random.random() < 0.15:
                    groups.append(gabor(_tightly_cut(crops[0], random)[None]))
        changes = _changes_by_covers(portraits, random)
    return _taught_covers(_basis_of_bare_faces(groups), np.concatenate(groups), changes, random)


def _basis_of_bare_faces(groups: list[np.ndarray]) -> Basis:
    """`groups` holds each person's feature rows."""
    gabor, rows = Gabor(), np.concatenate(groups)
    space = update(Eigenspace.empty(gabor.width), rows, with_spares(gabor.default_components(gabor.width)))
    for _ in range(3):
        space = refined(space, refinement(space, rows))
    known = space.truncated(gabor.default_components(gabor.width))
    deviations = np.concatenate([group - group.mean(axis=0) for group in groups if len(group) > 1])
    coefficients = deviations @ known.components.T
    within = coefficients.T @ coefficients
    # Scaled so that the weakest directions, which the metric leaves alone, count as varying within people.
    tail = slice(gabor.default_components(gabor.width) // 2, None)
    within *= known.variances[tail].sum() / np.diag(within)[tail].sum()
    between, no_unmixing = np.diag(known.variances) - within, np.zeros((0, 0), np.float32)
    return Basis(replace(space, weight=STARTER_WEIGHT), between, no_unmixing, Origin.PACKAGE)


def _changes_by_covers(crops: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """What a cover does to a face's features. It also misleads the landmarks, so the covered crop is a little off."""
    gabor, changes = Gabor(), []
    for crop in (crops[index] for index in random.integers(len(crops), size=COVERED_FACES)):
        misplaced = similarity(TEMPLATE + random.normal(0, LANDMARK_ERROR, (5, 2)), TEMPLATE)
        hidden = warp(covered(grey(crop), random), misplaced, len(crop))
        changes.append(np.subtract(*gabor(np.array([hidden, grey(crop)]))))
    return np.array(changes)


def _taught_covers(bare: Basis, rows: np.ndarray, changes: np.ndarray, random: np.random.Generator) -> Starter:
    """`rows` are the bare faces. The covers add to the basis's variance, and leave its mean and weight as they are."""
    faces = bare.space
    covers = update(Eigenspace.empty(len(faces.mean)), np.concatenate([changes, -changes]), faces.rank)
    both = merge(faces, replace(covers, mean=faces.mean, weight=COVERED_SHARE * faces.weight), faces.rank)
    growth = both.weight / faces.weight
    space = Eigenspace(
        faces.mean, _half(both.components), both.variances * growth, faces.weight, both.total_variance * growth
    )
    taught = bare.moved_to(space, 0)
    covariance = np.cov(space.project(rows).T)
    variances, axes = spectrum(covariance)

    leading = slice(EXAMPLE_WIDTH)
    examples = random.multivariate_normal(np.zeros(EXAMPLE_WIDTH), covariance[leading, leading], EXAMPLES)
    wearers = slice(int(COVERED_EXAMPLES * EXAMPLES))
    examples[wearers] += changes[wearers] @ space.components[leading].T

    basis = replace(taught, between=_half(taught.between))
    starter = Starter(basis, _half(axes), variances.astype(np.float32), faces.total_variance, _half(examples))
    basis = basis.refreshed(rows[:0], Gabor.independent_components, starter.examples_among(space))
    assert len(basis.unmixing), "ICA did not settle"
    return replace(starter, basis=replace(basis, ica_refreshes=0))


def held_out_model(**choices: str) -> Model:
    """A new model whose starter has seen none of the LFW people who are enrolled or strangers."""
    model = new_model(**choices)
    return Model.build(model.settings, _held_out_basis(), model.gallery)


@cache
def _held_out_basis() -> Basis:
    return starter_of(lfw_split().training).basis


def importance_of(basis: Basis, people: dict[str, list[Path]]) -> np.ndarray:
    """Each place's weight, from how well two photos of one person agree there, once whitened."""
    finder, gabor = FaceDetector("yunet"), Gabor()
    metric, (shared, total) = fit_metric(basis, gabor.default_components(gabor.width)), np.zeros((2, gabor.width))
    for photos in people.values():
        if len(crops := _crops_of(photos, finder)) > 1:
            vectors = metric.embed(gabor(np.array(crops)))
            own = np.square(vectors).sum(axis=0)
            shared += (vectors.sum(axis=0) ** 2 - own) / (len(crops) - 1)
            total += own
    agreement = np.divide(*(part.reshape(-1, *gabor.grid).sum(axis=0) for part in (shared, total)))
    weights = agreement**IMPORTANCE_POWER
    return (weights / np.sqrt(np.mean(weights**2))).astype(np.float32)


def decoder_of(basis: Basis, people: dict[str, list[Path]]) -> np.ndarray:
    """From a face's leading Gabor coefficients to the left half of its symmetric, contrast-normalised pixels."""
    crops = _crops_of([photos[0] for photos in people.values()], FaceDetector("yunet"))
    random = np.random.default_rng(0)
    crops += [covered(grey(crop), random) for crop in crops[::2]]  # so that the components of covers can be drawn
    windows = np.array([window_of(crop) for crop in crops])
    axes = decoder_axes(basis.space.components[:DECODED_COMPONENTS], basis.space.mean)
    inputs = Gabor().of_windows(windows) @ axes.T
    halves = (windows + windows[..., ::-1])[..., : windows.shape[2] // 2].reshape(len(windows), -1)
    halves = (halves - halves.mean(axis=1, keepdims=True)) / halves.std(axis=1, keepdims=True)
    return np.linalg.lstsq(inputs.astype(np.float64), halves)[0]


def _crops_of(photos: list[Path], finder: FaceDetector) -> list[np.ndarray]:
    images = (cv2.imread(str(photo)) for photo in photos)
    return [align_detected(image, face, None).crop for image in images if (face := finder.near(image, LFW_GUESS))]


def _half(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float16).astype(np.float32)


def _spoiled(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As a poor camera shows it. Otherwise two people on the same poor camera would look alike."""
    image, fault = crop.astype(np.float32), random.integers(5)
    if fault == 0:
        image = cv2.GaussianBlur(image, (0, 0), random.uniform(1.2, 3))
    elif fault == 1:
        streak, angle = np.zeros((21, 21), np.float32), random.uniform(0, np.pi)
        end = np.rint(random.uniform(3, 8) * np.array([np.cos(angle), np.sin(angle)])).astype(int)
        cv2.line(streak, (10 - end).tolist(), (10 + end).tolist(), 1)
        image = cv2.filter2D(image, -1, streak / streak.sum())
    else:
        side = int(random.integers(24, 48) if fault == 2 else random.integers(36, 100))
        image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
        if fault == 3:
            image = image * random.uniform(0.2, 0.6) + random.normal(0, random.uniform(2, 7), (side, side, 1))
        if fault == 4:
            file = cv2.imencode(".jpg", image.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, random.integers(15, 50)])[1]
            image = cv2.imdecode(file, cv2.IMREAD_COLOR)
        image = cv2.resize(image, crop.shape[:2])
    return image.clip(0, 255).astype(np.uint8)


def _tightly_cut(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shown some of these, the basis knows that tight framing is nobody's distinguishing mark."""
    width = random.uniform(26, 40)
    height, middle = width * random.uniform(1, 1.2), random.normal(72, 3)
    tight = crop[int(middle - height) : int(middle + height), int(56 - width) : int(56 + width)]
    return warp(tight, filling_window(*tight.shape[:2]), len(crop))


def _save_small(name: str, arrays: dict[str, np.ndarray]) -> None:
    """All the files together must stay under 6 MB."""
    np.savez_compressed(FOLDER / f"{name}.npz", **{key: array.astype(np.float16) for key, array in arrays.items()})


if __name__ == "__main__":
    training = [photo for photos in lfw_split().training.values() for photo in photos]
    stages = landmark_regressions(training)
    _save_small("landmarks", {f"stage{stage}": matrix for stage, matrix in enumerate(stages)})
    np.savez(FOLDER / "places.npz", importance=importance_of(_held_out_basis(), lfw_split().training))
    starter = starter_of(lfw_people())
    np.savez(FOLDER / "gabor.npz", **starter.arrays())
    _save_small("decoder", {"pixels": decoder_of(starter.basis, lfw_people())})
    _save_small("retouching", vars(retoucher_of(training)))
