"""Builds what the package ships: `python -m benchmarks.starter` writes the files of streamfaces/faces/starter/.

The landmark regressions learn from YuNet's landmarks on LFW's training people. The basis learns from all of
LFW; for published figures, `basis_of` makes one from the training people alone.
"""

from copy import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.protocols import lfw_people, lfw_split
from streamfaces.faces.alignment import align_detected, filling_window
from streamfaces.faces.crops import window_of
from streamfaces.faces.detection.base import SEARCH_LANDMARKS, SEARCH_SIDE
from streamfaces.faces.detection.detector import FaceDetector
from streamfaces.faces.detection.yunet import YuNet
from streamfaces.faces.features.classical import Gabor, decoder_axes
from streamfaces.faces.geometry import TEMPLATE, Detection, moved, similarity, warp
from streamfaces.faces.landmarks import VIEWS, guess_for_cropped, mirrored
from streamfaces.faces.starter import STARTER_WEIGHT
from streamfaces.model.basis import Basis, Origin
from streamfaces.model.basis_codec import encode_basis
from streamfaces.model.creation import new_model
from streamfaces.model.model import Model
from streamfaces.subspace.pca import Eigenspace, refined, refinement, update, with_spares
from streamfaces.system.process_settings import single_threaded

FOLDER = Path(__file__).parents[1] / "streamfaces" / "faces" / "starter"
LFW_GUESS = Detection((0, 0, 1, 1), (TEMPLATE - (55.5, 51.6)) * 1.2 + (85, 73))
PHOTOS_PER_PERSON = 20
SPOILED_SHARE = 0.25
DECODED_COMPONENTS = 150
MARGIN = 24
CANVAS = 112 + 2 * MARGIN


def basis_of(people: dict[str, list[Path]]) -> Basis:
    random, finder, gabor = np.random.default_rng(0), FaceDetector("yunet"), Gabor()
    groups = []
    with single_threaded():
        for photos in people.values():
            images = [cv2.imread(str(photo)) for photo in photos[:PHOTOS_PER_PERSON]]
            faces = [(image, finder.near(image, LFW_GUESS)) for image in images]
            crops = [align_detected(image, face, None).crop for image, face in faces if face]
            if crops:
                if random.random() < SPOILED_SHARE * len(crops) ** 0.5:
                    crops.append(_spoiled(crops[0], random))
                groups.append(gabor(np.array(crops)))
                if random.random() < 0.15:
                    groups.append(gabor(_tightly_cut(crops[0], random)[None]))
    rows = np.concatenate(groups)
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
    basis = Basis(space, np.diag(known.variances) - within, np.zeros((0, 0), np.float32), Origin.PACKAGE)
    basis = basis.refreshed(rows, gabor.independent_components)
    space = replace(space, components=_half(space.components), weight=STARTER_WEIGHT)
    return replace(basis, space=space, between=_half(basis.between), ica_refreshes=0)


def held_out_model(**choices: str) -> Model:
    """A new model whose starter has seen none of the LFW people who are enrolled or strangers."""
    model = new_model(**choices)
    return Model.build(model.settings, basis_of(lfw_split().training), model.gallery)


def decoder_of(basis: Basis, people: dict[str, list[Path]]) -> np.ndarray:
    """From a face's leading Gabor coefficients to the left half of its symmetric, contrast-normalised pixels."""
    finder, images = FaceDetector("yunet"), (cv2.imread(str(photos[0])) for photos in people.values())
    crops = [align_detected(image, face, None).crop for image in images if (face := finder.near(image, LFW_GUESS))]
    windows = np.array([window_of(crop) for crop in crops])
    axes = decoder_axes(basis.space.components[:DECODED_COMPONENTS], basis.space.mean)
    inputs = Gabor().of_windows(windows) @ axes.T
    halves = (windows + windows[..., ::-1])[..., : windows.shape[2] // 2].reshape(len(windows), -1)
    halves = (halves - halves.mean(axis=1, keepdims=True)) / halves.std(axis=1, keepdims=True)
    return np.linalg.lstsq(inputs.astype(np.float64), halves)[0].astype(np.float16)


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


def landmark_regressions(photos: list[Path]) -> list[np.ndarray]:
    random, detector = np.random.default_rng(0), YuNet()
    shadings = [_shading(random) for _ in range(300)]
    examples = []
    for photo in photos:
        image, truth = cv2.imread(str(photo)), LFW_GUESS
        for _ in range(2):
            to_window = similarity(truth.landmarks, SEARCH_LANDMARKS)
            if not (found := detector.central(warp(image, to_window, SEARCH_SIDE))):
                break
            truth = found.transformed(cv2.invertAffineTransform(to_window))
        else:
            examples += [_example(image[..., 0].copy(), truth.landmarks, shadings, random) for _ in range(10)]
    images, truths, guesses = zip(*examples, strict=True)
    regressions = []
    for stage, view in enumerate(VIEWS):
        if stage >= 2:  # these also start from a detector's landmarks, which err in other ways
            guesses = [_shaken(guess, 1 / (stage - 1), random) for guess in guesses]
        descriptions, transforms = zip(*map(view.look, images, guesses, strict=False), strict=True)
        errors = [moved(truth, to_view) - view.landmarks for truth, to_view in zip(truths, transforms, strict=True)]
        regressions.append(_ridge(np.array(descriptions), np.array(errors, np.float32).reshape(-1, 10)))
        guesses = [view.corrected(*seen, regressions[-1]) for seen in zip(descriptions, transforms, strict=True)]
    return regressions


def _ridge(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    sizes = np.linalg.norm(outputs, axis=1, keepdims=True)
    weights = 1 / np.maximum(sizes / np.median(sizes), 1)  # lost faces must not lead
    centre, offset = inputs.mean(axis=0), np.average(outputs, 0, weights[:, 0] ** 2)
    inputs = (inputs - centre) * weights
    penalty = 0.002 * len(inputs) * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ ((outputs - offset) * weights))
    return np.vstack([slopes, offset - centre @ slopes]).astype(np.float32)


def _shaken(landmarks: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    angle, scale = random.normal(0, 3 * strength), random.normal(1, 0.05 * strength)
    turn = cv2.getRotationMatrix2D(landmarks.mean(axis=0).tolist(), angle, scale)
    return moved(landmarks, turn) + random.normal(0, 2 * strength, 2)


def _example(
    image: np.ndarray, landmarks: np.ndarray, shadings: list[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A picture, perhaps mirrored, harshly lit or cut tight, with its landmarks and a rough guess at them."""
    upright = similarity(landmarks, TEMPLATE + MARGIN)
    image, truth = warp(image, upright, CANVAS), moved(landmarks, upright)
    if random.random() < 0.5:
        image, truth = image[:, ::-1], mirrored(truth, CANVAS)
    if random.random() < 0.25:
        lit = image * shadings[random.integers(len(shadings))] * random.uniform(0.3, 1.2)
        image = (lit + random.normal(random.uniform(0, 8), random.uniform(0, 1.5), lit.shape)).clip(0, 255)
    side, stretch = np.exp(random.uniform(np.log(60), np.log(128))), np.exp(random.uniform(0, 0.13))
    width, height = int(side / stretch), int(side * stretch)
    left = max(int(random.normal(79.5, 4) - width / 2), 0)
    top = max(int(random.normal(87, 5) - (side - 92) * 0.2 - height / 2), 0)
    guess = guess_for_cropped(height, width)
    if random.random() < 0.6:
        image, truth = image[top : top + height, left : left + width], truth - (left, top)
    else:
        guess += (left, top)
    tilt = cv2.getRotationMatrix2D(guess.mean(axis=0).tolist(), random.normal(0, 7), 1)
    return image.astype(np.uint8, order="C"), truth, moved(guess, tilt)


def _shading(random: np.random.Generator) -> np.ndarray:
    """One lamp's light and shadows on a crude head: an ellipsoid with a nose, eye sockets and lips."""
    y, x = np.mgrid[:CANVAS, :CANVAS] - MARGIN
    relief = 45 * np.sqrt(np.maximum(1 - ((x - 55.5) / 46) ** 2 - ((y - 58) / 75) ** 2, 0))
    bumps = [
        (13, 55.5, 70, 5.5, 6),
        (7, 55.5, 58, 3.5, 9),
        (-6, 38, 51, 8, 5),
        (-6, 73, 51, 8, 5),
        (3, 55.5, 91, 11, 5),
    ]
    for rise, across, down, width, height in bumps:
        relief += rise * np.exp(-0.5 * (((x - across) / width) ** 2 + ((y - down) / height) ** 2))
    azimuth, elevation = np.clip(random.normal((0, -0.2), (1.1, 0.6)), (-2, -1.4), (2, 1.4))
    lamp = np.array([np.sin(azimuth), np.tan(elevation), np.cos(azimuth)]) * np.cos(elevation)
    slope_down, slope_across = np.gradient(relief)
    normals = np.dstack([-slope_across, -slope_down, np.ones_like(relief)])
    light = np.maximum(normals @ lamp, 0) / np.linalg.norm(normals, axis=2)
    for step in range(2, 40, 2):
        towards = cv2.warpAffine(relief, np.column_stack([np.eye(2), -step * lamp[:2]]), relief.shape)
        light *= towards < relief + step * lamp[2] + 1
    return cv2.GaussianBlur(light, (0, 0), 1) + random.uniform(0.01, 0.15)


if __name__ == "__main__":
    training = [photo for photos in lfw_split().training.values() for photo in photos]
    stages = landmark_regressions(training)
    np.savez(FOLDER / "landmarks.npz", **{f"stage{stage}": matrix for stage, matrix in enumerate(stages)})
    starter = basis_of(lfw_people())
    np.savez(FOLDER / "gabor.npz", **encode_basis(starter))
    np.savez(FOLDER / "decoder.npz", pixels=decoder_of(starter, lfw_people()))
