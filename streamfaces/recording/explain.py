"""One decision as a picture: the face, what the basis makes of it, the closest people and the track's votes."""

import cv2
import numpy as np

from streamfaces.live.drawing import NAMED, POOR, colour_of
from streamfaces.live.lettering import lettering, stamp
from streamfaces.live.results import Face, Result
from streamfaces.live.track import VOTES
from streamfaces.model.model import Model
from streamfaces.recording.decision import TILE, Decision, decision_about

WIDTH, MARGIN, ROW, CHART = 760, 20, 52, 110
PICTURES_TOP = 124
PAPER, INK, FAINT, LIMIT, VOTE = (250, 250, 250), (35, 35, 35), (222, 222, 222), (40, 40, 200), (200, 100, 20)  # BGR


def explanation(model: Model, result: Result, face: Face) -> np.ndarray:
    """A BGR picture of how one face was decided.

    Args:
        model: The one that was in force at the frame, such as `replay.model`.
        result: The frame's result.
        face: One of its faces.
    """
    decision = decision_about(model, result, face)
    people_top = PICTURES_TOP + TILE + 50
    votes_top = people_top + max(len(decision.closest), 1) * ROW + 45
    sheet = np.full((votes_top + CHART + MARGIN, WIDTH, 3), PAPER, np.uint8)
    _write(sheet, decision.headline, MARGIN, 14, 18, colour_of(face))
    _write(sheet, decision.place, MARGIN, 44)
    _write(sheet, decision.note, MARGIN, 66)
    for place, picture in enumerate(decision.pictures):
        left = MARGIN + place * (TILE + 16)
        _write(sheet, picture.title, left, PICTURES_TOP - 24, width=TILE)
        sheet[PICTURES_TOP : PICTURES_TOP + TILE, left : left + TILE] = picture.image
    _write(sheet, decision.closest_title, MARGIN, people_top - 28)
    _draw_people(sheet, decision, people_top)
    _write(sheet, decision.votes_title, MARGIN, votes_top - 28)
    _draw_votes(sheet, decision, votes_top)
    return sheet


def _draw_people(sheet: np.ndarray, decision: Decision, top: int) -> None:
    left, length, side = 290, WIDTH - 290 - MARGIN - 60, ROW - 6
    for place, person in enumerate(decision.closest):
        y = top + place * ROW
        if person.portrait is not None:
            portrait = cv2.resize(person.portrait, (side, side), interpolation=cv2.INTER_AREA)
            sheet[y : y + side, MARGIN : MARGIN + side] = portrait
        _write(sheet, person.name, MARGIN + ROW + 4, y + 3, width=left - MARGIN - ROW - 14)
        _write(sheet, person.opinions, MARGIN + ROW + 4, y + 25, 12, width=left - MARGIN - ROW - 14)
        end, limit = (
            left + round(length * max(score, 0) / decision.full_scale) for score in (person.score, person.threshold)
        )
        cv2.rectangle(sheet, (left, y + 13), (left + length, y + 33), FAINT, cv2.FILLED)
        cv2.rectangle(sheet, (left, y + 13), (end, y + 33), NAMED if end >= limit else POOR, cv2.FILLED)
        cv2.line(sheet, (limit, y + 6), (limit, y + 40), LIMIT, 2)
        _write(sheet, f"{person.score:.3f}", left + length + 10, y + 13, width=50)


def _draw_votes(sheet: np.ndarray, decision: Decision, top: int) -> None:
    if not decision.votes or decision.vote is None or decision.threshold is None:
        return
    bottom, step = top + CHART, (WIDTH - 2 * MARGIN) // max(VOTES, len(decision.votes))

    def level(score: float) -> int:
        return bottom - round(CHART * max(score, 0) / decision.full_scale)

    cv2.rectangle(sheet, (MARGIN, top), (WIDTH - MARGIN, bottom), FAINT, 1)
    for place, vote in enumerate(decision.votes):
        x, colour = MARGIN + place * step, NAMED if vote >= decision.threshold else POOR
        cv2.rectangle(sheet, (x + 2, level(vote)), (x + step - 2, bottom), colour, cv2.FILLED)
    for score, colour in ((decision.threshold, LIMIT), (decision.vote, VOTE)):
        cv2.line(sheet, (MARGIN, level(score)), (WIDTH - MARGIN, level(score)), colour, 2)


def _write(
    sheet: np.ndarray,
    text: str,
    left: int,
    top: int,
    size: int = 14,
    colour: tuple[int, ...] = INK,
    width: int = WIDTH - 2 * MARGIN,
) -> None:
    """Text that is too long shrinks a little, and is then cut."""
    fitting = int(size * width / max(lettering(text, size).shape[1], width))
    stamp(sheet, lettering(text, max(fitting, round(0.7 * size)))[:, :width], left, top, colour)
