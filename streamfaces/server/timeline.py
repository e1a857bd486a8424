"""Who was present at each frame of a replay. It is worked out once and in order, so a frame has one state."""

from typing import Any

import numpy as np

from streamfaces.faces.crops import encode_crop
from streamfaces.live.results import Result
from streamfaces.live.views import best_view
from streamfaces.live.visits import Visit, Visits
from streamfaces.live.visits.following import ABSENCE
from streamfaces.model.model import Model
from streamfaces.recording.reader import Recording
from streamfaces.server.state import Row

MARKS = 400  # places along the slider

type Rows = tuple[Row, ...]


class Timeline:
    def __init__(self, recording: Recording) -> None:
        self.portraits: dict[int, bytes] = {}  # by visit
        self._visits = Visits()
        self._lists: list[tuple[Rows, Rows]] = []  # by position: who is present, and who has left
        self._recent: tuple[Visit, ...] = ()
        self._last_faces: dict[int, tuple[int, int | None]] = {}
        index = recording.index
        self._has_faces = index["faces"] > 0  # as recorded, until a frame has been run
        self._gaps = (index["skipped"] > 0) | (np.diff(index["time"], prepend=index["time"][:1]) > ABSENCE)
        if not recording.about.still:
            self._gaps[1:] |= index["gap"][1:] > 0

    def __len__(self) -> int:
        return len(self._lists)

    def __getitem__(self, position: int) -> tuple[Rows, Rows]:
        return self._lists[position]

    def add(self, result: Result, model: Model) -> None:
        """Takes the result that follows the last one."""
        position, visits, tracks = len(self), self._visits, {face.track for face in result.faces}
        visits.update(result, model)
        for visit in visits.present:
            if visit.track in tracks:
                self._last_faces[visit.number] = position, visit.track
            if visit.number not in self.portraits:
                self.portraits[visit.number] = encode_crop(best_view(visit.views, model).crop)
        unchanged = self._lists and visits.recent is self._recent
        lately = self._lists[-1][1] if unchanged else tuple(map(self._row, visits.recent))
        self._recent, self._has_faces[position] = visits.recent, bool(tracks)
        self._lists.append((tuple(map(self._row, visits.present)), lately))

    def marks(self, start: int, stop: int) -> dict[str, Any]:
        """The stretches with faces and the gaps between two positions, as shares of the way."""
        places = min(stop - start, MARKS)
        firsts = np.arange(places) * (stop - start) // places
        faces, gaps = (np.logical_or.reduceat(flags[start:stop], firsts) for flags in (self._has_faces, self._gaps))
        edges = np.flatnonzero(np.diff(faces, prepend=False, append=False))
        return {"visits": (edges.reshape(-1, 2) / places).tolist(), "gaps": (np.flatnonzero(gaps) / places).tolist()}

    def _row(self, visit: Visit) -> Row:
        return Row(visit.number, visit.person_id, visit.first_seen, visit.last_seen, self._last_faces.get(visit.number))
