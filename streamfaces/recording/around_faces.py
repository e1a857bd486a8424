"""Which frames a recording keeps when it is to keep only those near a face."""

from collections import deque

from streamfaces.recording.writer import Entry

BEFORE_FACES, AFTER_FACES = 1.0, 2.0  # seconds


class AroundFaces:
    """Holds the latest frames back until it is known whether a face follows them."""

    def __init__(self) -> None:
        self._held: deque[Entry] = deque()
        self._skipped = 0  # since the last frame that was kept
        self._face_at = float("-inf")

    @property
    def may_follow_a_gap(self) -> bool:
        """Whether the next frame could be the first that is kept after some were left out."""
        return bool(self._held or self._skipped)

    def offer(self, entry: Entry, has_face: bool) -> list[Entry]:
        """The entries to write now, oldest first."""
        if has_face:
            self._face_at = entry.time
        while self._held and not 0 <= entry.time - self._held[0].time < BEFORE_FACES:
            self._held.popleft()
            self._skipped += 1
        if 0 <= entry.time - self._face_at <= AFTER_FACES:
            return self._release(entry)
        if entry.changes:  # a replay needs every change of the model, but not the empty frames before it
            self.drop_held()
            return self._release(entry)
        self._held.append(entry)
        return []

    def drop_held(self) -> None:
        self._skipped += len(self._held)
        self._held.clear()

    def _release(self, latest: Entry) -> list[Entry]:
        entries = [*self._held, latest]
        entries[0].skipped = self._skipped
        for entry in entries:
            if not entry.skipped:
                entry.tracker = None  # the replay's own follows from the frame before
        self._held.clear()
        self._skipped = 0
        return entries
