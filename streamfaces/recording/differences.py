"""How a replay's results compare with the recorded ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from streamfaces.errors import StreamfacesError
from streamfaces.faces.detection.detector import SAME_PLACE
from streamfaces.faces.geometry import overlap
from streamfaces.live.results import Result
from streamfaces.recording.layout import LearningRecord
from streamfaces.recording.recorder import environment
from streamfaces.recording.replay import Replay

EXACT = ("track", "box", "name", "best", "flaw")
CLOSE = ("score", "threshold")
TOLERANCE = 0.001  # another processor rounds otherwise

type Labelled = Mapping[str, Any]  # a face as in the JSON lines


def difference(replay: Replay, position: int, result: Result) -> str | None:
    """The first way in which the replay of this frame is not what was recorded."""
    notes = replay.recording.notes(position)
    recorded_steps = [record for record, _ in notes.changes if isinstance(record, LearningRecord)]
    for step, recorded_step in zip(replay.learned.get(position, ()), recorded_steps, strict=False):
        if step != recorded_step:
            return f"its learning step ended with {_counts(step)}, and was recorded with {_counts(recorded_step)}"
    recorded = notes.faces or []
    if len(recorded) != len(result.faces):
        return f"the number of faces is {len(result.faces)}, and was recorded as {len(recorded)}"
    for recorded_face, face in zip(recorded, result.faces, strict=True):
        then: Labelled = recorded_face
        now = face.to_dict()
        for key in (*EXACT, *CLOSE):
            close = key in CLOSE and None not in (now[key], then[key]) and abs(now[key] - then[key]) <= TOLERANCE
            if now[key] != then[key] and not close:
                return f"the {key} of track {then['track']} is {now[key]!r}, and was recorded as {then[key]!r}"
    return None


def verify(replay: Replay, position: int, result: Result) -> None:
    """Raises if this frame's replay differs, with the likely reason."""
    if cause := difference(replay, position, result):
        reason = replay.inexact or (
            "A replay is exact with the same libraries on the same kind of processor. It was recorded by "
            f"{replay.recording.about.made_by}, and this is {environment()}"
        )
        raise StreamfacesError(
            f"{replay.recording.name} differs first at frame {result.frame} ({result.time:.2f} s): {cause}. {reason}. "
            "`replay --recorded` gives the results as they were."
        )


def _counts(step: LearningRecord) -> str:
    return f"{step.faces_seen} faces seen and {step.ica_refreshes} ICA refreshes"


def changed_names(recorded: Sequence[Labelled], result: Result) -> list[tuple[str, str]]:
    """Each recorded label with the different one that it has now. Faces are paired by their boxes."""
    others, pairs = [face.to_dict() for face in result.faces], list[tuple[str, str]]()
    for then in recorded:
        now = next((face for face in others if overlap(face["box"], then["box"]) >= SAME_PLACE), None)
        others = [face for face in others if face is not now]
        pairs.append((_label(then), _label(now)))
    pairs += [(_label(None), _label(face)) for face in others]
    return [pair for pair in pairs if pair[0] != pair[1]]


class NameChanges:
    """What another model says where the recorded one said something else."""

    def __init__(self) -> None:
        self.frames = self.frames_changed = 0
        self.counts = Counter[tuple[str, str]]()
        self.first_frames: dict[tuple[str, str], int] = {}

    def add(self, recorded: Sequence[Labelled], result: Result) -> None:
        changed = changed_names(recorded, result)
        self.frames += 1
        self.frames_changed += bool(changed)
        self.counts.update(changed)
        for pair in changed:
            self.first_frames.setdefault(pair, result.frame)

    def lines(self) -> list[str]:
        summary = [f"The names differ from the recorded ones in {self.frames_changed:,} of {self.frames:,} frames."]
        for (then, now), count in self.counts.most_common():
            summary.append(f"  {then} -> {now}: {count:,}, first at frame {self.first_frames[then, now]}")
        return summary


def _label(face: Labelled | None) -> str:
    return "(no face)" if face is None else face["name"] or "(unknown)"
