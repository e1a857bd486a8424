"""One decision as a picture: the face, what the basis makes of it, the closest people and the track's votes."""

import cv2
import numpy as np

from streamfaces.faces.crops import WINDOW, decode_crops
from streamfaces.live.drawing import NAMED, POOR, UNKNOWN
from streamfaces.live.results import Face, Result
from streamfaces.live.track import VOTES
from streamfaces.model.model import Model

WIDTH, MARGIN, TILE, ROW, CHART = 760, 20, 168, 52, 110
PAPER, INK, FAINT, LIMIT = (250, 250, 250), (35, 35, 35), (222, 222, 222), (40, 40, 200)  # BGR


def reason(model: Model, face: Face) -> str:
    """Why the face has its name, or has none."""
    if face.best is None or face.score is None or face.threshold is None:
        return "Unknown: nobody is enrolled."
    score, threshold = f"{face.score:.3f}", f"{face.threshold:.3f}"
    if face.name:
        return f"{face.name}: the score {score} reaches the threshold {threshold}."
    if face.flaw:
        return f"No name: the face is too poor ({face.flaw})."
    if model.unready:
        return f"No name. {model.unready.partition('. ')[0]}."
    if face.score < face.threshold:
        return f"Unknown: {face.best} is closest, but {score} is under the threshold {threshold}."
    if model.network and face.opinions[0].network is None:
        return "No name yet: the network has not been asked about this view."
    return f"No name: the votes are for {face.best}, but this frame disagrees or another face fits better."


def explanation(model: Model, result: Result, face: Face) -> np.ndarray:
    """A BGR picture of how one face was decided.

    Args:
        model: The one that was in force at the frame, such as `replay.model`.
        result: The frame's result.
        face: One of its faces.
    """
    people_top = 110 + TILE + 50
    votes_top = people_top + max(len(face.closest), 1) * ROW + 45
    sheet = np.full((votes_top + CHART + MARGIN, WIDTH, 3), PAPER, np.uint8)
    colour = NAMED if face.name else POOR if face.flaw else UNKNOWN
    _write(sheet, reason(model, face), MARGIN, 36, 0.62, colour)
    _write(sheet, f"Frame {result.frame} at {result.time:.2f} s, track {face.track}", MARGIN, 64)
    for place, (title, tile) in enumerate(_tiles(model, result, face, colour)):
        left = MARGIN + place * (TILE + 16)
        _write(sheet, title, left, 100, width=TILE)
        sheet[110 : 110 + TILE, left : left + TILE] = tile
    scores = [number for person in face.closest for number in person[1:]]
    full = max([*scores, *face.votes, 0.5]) * 1.08
    _write(sheet, "The closest people in this frame. Red marks the score that each needs.", MARGIN, people_top - 12)
    _draw_people(sheet, model, face, people_top, full)
    title = f"The track's last {len(face.votes)} votes for {face.best}. Black is the score that they give."
    _write(sheet, title if face.votes else "The track has no votes.", MARGIN, votes_top - 12)
    _draw_votes(sheet, face, votes_top, full)
    return sheet


def _tiles(model: Model, result: Result, face: Face, colour: tuple[int, ...]) -> list[tuple[str, np.ndarray]]:
    x, y, width, height = face.box
    reach = max(width, height, 1)
    scale = TILE / (2.5 * reach)
    shift = TILE / 2 - scale * np.array([x + width / 2, y + height / 2])
    around = cv2.warpAffine(result.image, np.column_stack([scale * np.eye(2), shift]), (TILE, TILE), borderValue=FAINT)
    corners = np.rint(scale * np.array([[x, y], [x + width, y + height]]) + shift).astype(int).tolist()
    cv2.rectangle(around, corners[0], corners[1], colour, 2)
    row, space = model.features(face.crop[None])[0], model.basis.space.truncated(model.settings.components)
    rebuilt = space.reconstruct(space.project(row))
    kept = 1 - float(np.square(row - rebuilt).sum() / max(np.square(row - space.mean).sum(), 1e-20))
    pictures = np.array([model.features.picture(row), model.features.picture(rebuilt)])
    low, high = np.percentile(pictures[0], (0.5, 99.5))
    seen, again = np.clip((pictures - low) * (255 / max(high - low, 1e-12)), 0, 255).astype(np.uint8)[..., None]
    return [
        ("In the frame", around),
        _aligned_tile(model, face.crop, row),
        ("Its features", _sized(seen, TILE)),
        (f"From the basis: {kept:.0%}", _sized(again, TILE)),
    ]


def _aligned_tile(model: Model, crop: np.ndarray, row: np.ndarray) -> tuple[str, np.ndarray]:
    """The crop, tinted where the eigenfaces leave it out. Gabor features are mirrored, so both sides go."""
    left, top, width, height = WINDOW
    hidden = np.zeros(crop.shape[:2], np.float32)
    if model.features.reads_window:
        places = model.features.map_of(1 - model.matcher.metric.visibility(row))
        hidden[top : top + height, left : left + width] = cv2.resize(places.astype(np.float32), (width, height))
    tinted = crop + 0.7 * hidden[..., None] * (np.array(LIMIT) - crop)
    return "Aligned; red is left out" if hidden.max() > 0.3 else "Aligned", _sized(tinted.astype(np.uint8), TILE)


def _draw_people(sheet: np.ndarray, model: Model, face: Face, top: int, full: float) -> None:
    left, length = 290, WIDTH - 290 - MARGIN - 60
    for place, (person, opinions) in enumerate(zip(face.closest, face.opinions, strict=True)):
        y, side = top + place * ROW, ROW - 6
        if enrolled := model.gallery.find(person.name):
            sheet[y : y + side, MARGIN : MARGIN + side] = _sized(decode_crops(enrolled.samples[:1])[0], side)
        parts = f"eigenfaces {opinions.eigenfaces:.2f}"
        parts += "" if opinions.network is None else f", network {opinions.network:.2f}"
        _write(sheet, person.name, MARGIN + ROW + 4, y + 19, width=left - MARGIN - ROW - 14)
        _write(sheet, parts, MARGIN + ROW + 4, y + 38, 0.42, width=left - MARGIN - ROW - 14)
        end, limit = (left + round(length * max(number, 0) / full) for number in person[1:])
        cv2.rectangle(sheet, (left, y + 13), (left + length, y + 33), FAINT, cv2.FILLED)
        cv2.rectangle(sheet, (left, y + 13), (end, y + 33), NAMED if end >= limit else POOR, cv2.FILLED)
        cv2.line(sheet, (limit, y + 6), (limit, y + 40), LIMIT, 2)
        _write(sheet, f"{person.score:.3f}", left + length + 10, y + 29)


def _draw_votes(sheet: np.ndarray, face: Face, top: int, full: float) -> None:
    if not face.votes or face.score is None or face.threshold is None:
        return
    bottom, step = top + CHART, (WIDTH - 2 * MARGIN) // max(VOTES, len(face.votes))

    def level(score: float) -> int:
        return bottom - round(CHART * max(score, 0) / full)

    cv2.rectangle(sheet, (MARGIN, top), (WIDTH - MARGIN, bottom), FAINT, 1)
    for place, vote in enumerate(face.votes):
        x, colour = MARGIN + place * step, NAMED if vote >= face.threshold else POOR
        cv2.rectangle(sheet, (x + 2, level(vote)), (x + step - 2, bottom), colour, cv2.FILLED)
    for score, colour in ((face.threshold, LIMIT), (face.score, INK)):
        cv2.line(sheet, (MARGIN, level(score)), (WIDTH - MARGIN, level(score)), colour, 2)


def _sized(picture: np.ndarray, side: int) -> np.ndarray:
    kind = cv2.INTER_AREA if len(picture) > side else cv2.INTER_LINEAR
    return cv2.resize(picture, (side, side), interpolation=kind).reshape(side, side, -1)


def _write(
    sheet: np.ndarray,
    text: str,
    x: int,
    y: int,
    size: float = 0.5,
    colour: tuple[int, ...] = INK,
    width: int = WIDTH - 2 * MARGIN,
) -> None:
    """Text that is too long shrinks a little, and is then cut."""
    needed = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)[0][0]
    size *= min(max(width / max(needed + 10, 1), 0.7), 1)
    cv2.putText(sheet[:, x : x + width], text, (0, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
