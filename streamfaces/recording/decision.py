"""How one face was decided, as plain data. The replay page and the picture of `explain` both show just this."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from streamfaces.faces.crops import WINDOW, decode_crops
from streamfaces.live.drawing import colour_of
from streamfaces.live.results import Face, Result
from streamfaces.model.describing import visibility_of
from streamfaces.model.model import Model

TILE = 168  # the side of each picture
BEYOND_FRAME, LEFT_OUT = (222, 222, 222), (40, 40, 200)  # BGR


@dataclass(frozen=True, eq=False)
class Picture:
    title: str
    image: np.ndarray  # (TILE, TILE, 3) BGR


@dataclass(frozen=True, eq=False)
class Closest:
    """One of the people who are most like the face, in this frame alone."""

    name: str
    portrait: np.ndarray | None
    score: float
    threshold: float
    opinions: str  # the parts of the score


@dataclass(frozen=True, eq=False)
class Decision:
    outcome: Literal["named", "unknown", "poor"]
    headline: str
    note: str  # how the headline's number relates to the bars; empty if it has none
    place: str  # the frame, time and track
    pictures: tuple[Picture, ...]
    closest_title: str
    closest: tuple[Closest, ...]
    votes_title: str
    votes: tuple[float, ...]  # the oldest first
    vote: float | None  # the score that those give
    threshold: float | None
    full_scale: float  # of the bars


def decision_about(model: Model, result: Result, face: Face) -> Decision:
    """`model` is the one that was in force at the frame, such as `replay.model`."""
    scores = [number for person in face.closest for number in (person.score, person.threshold)]
    return Decision(
        outcome="named" if face.name else "poor" if face.flaw else "unknown",
        headline=reason(model, face),
        note="The vote is taken over the track's recent frames, so it can differ from this frame's scores below."
        if face.votes
        else "",
        place=f"Frame {result.frame} at {result.time:.2f} s, track {face.track}",
        pictures=_pictures(model, result, face),
        closest_title="The closest people in this frame alone. Red marks the score that each needs."
        if face.closest
        else "There is nobody to compare it with.",
        closest=tuple(_closest(model, face)),
        votes_title=f"The track's last {len(face.votes)} scores for {face.best}. Blue is their vote, red the threshold."
        if face.votes
        else "The track has no votes.",
        votes=face.votes,
        vote=face.score,
        threshold=face.threshold,
        full_scale=max([*scores, *face.votes, 0.5]) * 1.08,
    )


def reason(model: Model, face: Face) -> str:
    """Why the face has its name, or has none."""
    if face.best is None or face.score is None or face.threshold is None:
        return "Unknown: nobody is enrolled."
    score = f"the track's vote {face.score:.3f}" if face.votes else f"the score {face.score:.3f}"
    threshold = f"the threshold {face.threshold:.3f}"
    if face.name:
        return f"{face.name}: {score} reaches {threshold}."
    if face.flaw:
        return f"No name: the face is too poor ({face.flaw})."
    if model.unready:
        return f"No name. {model.unready.partition('. ')[0]}."
    if face.score < face.threshold:
        return f"Unknown: {face.best} is closest, but {score} is under {threshold}."
    if model.network and face.opinions[0].network is None:
        return "No name yet: the network has not been asked about this view."
    return f"No name: the votes are for {face.best}, but this frame disagrees or another face fits better."


def _closest(model: Model, face: Face) -> list[Closest]:
    people = []
    for person, opinions in zip(face.closest, face.opinions, strict=True):
        enrolled = model.gallery.find(person.name)
        portrait = decode_crops(enrolled.samples[:1])[0] if enrolled else None
        parts = f"eigenfaces {opinions.eigenfaces:.2f}"
        parts += "" if opinions.network is None else f", network {opinions.network:.2f}"
        people.append(Closest(person.name, portrait, person.score, person.threshold, parts))
    return people


def _pictures(model: Model, result: Result, face: Face) -> tuple[Picture, ...]:
    row, space = model.features(face.crop[None])[0], model.basis.space.truncated(model.settings.components)
    rebuilt = space.reconstruct(space.project(row))
    kept = 1 - float(np.square(row - rebuilt).sum() / max(np.square(row - space.mean).sum(), 1e-20))
    pictures = np.array([model.features.picture(row), model.features.picture(rebuilt)])
    low, high = np.percentile(pictures[0], (0.5, 99.5))
    seen, again = np.clip((pictures - low) * (255 / max(high - low, 1e-12)), 0, 255).astype(np.uint8)
    return (
        Picture("In the frame", _surroundings(result, face)),
        _aligned(model, face.crop, row),
        Picture("Its features", _tile(cv2.cvtColor(seen, cv2.COLOR_GRAY2BGR))),
        Picture(f"From the basis: {kept:.0%}", _tile(cv2.cvtColor(again, cv2.COLOR_GRAY2BGR))),
    )


def _surroundings(result: Result, face: Face) -> np.ndarray:
    x, y, width, height = face.box
    scale = TILE / (2.5 * max(width, height, 1))
    shift = TILE / 2 - scale * np.array([x + width / 2, y + height / 2])
    transform = np.column_stack([scale * np.eye(2), shift])
    around = cv2.warpAffine(result.image, transform, (TILE, TILE), borderValue=BEYOND_FRAME)
    corners = np.rint(scale * np.array([[x, y], [x + width, y + height]]) + shift).astype(int).tolist()
    return cv2.rectangle(around, corners[0], corners[1], colour_of(face), 2)


def _aligned(model: Model, crop: np.ndarray, row: np.ndarray) -> Picture:
    """The crop, tinted where the eigenfaces leave it out. Gabor features are mirrored, so both sides go."""
    left, top, width, height = WINDOW
    hidden = np.zeros(crop.shape[:2], np.float32)
    if model.features.reads_window:
        metric = model.matcher.metric
        places = model.features.map_of(1 - visibility_of(model.settings, metric, row[None], lambda _: crop)[0])
        hidden[top : top + height, left : left + width] = cv2.resize(places.astype(np.float32), (width, height))
    tinted = crop + 0.7 * hidden[..., None] * (np.array(LEFT_OUT) - crop)
    return Picture("Aligned; red is left out" if hidden.max() > 0.3 else "Aligned", _tile(tinted.astype(np.uint8)))


def _tile(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (TILE, TILE))
