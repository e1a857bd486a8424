"""Finding the visits that may show a face, among millions.

Each embedding has a sketch: on which side it lies of 512 fixed planes (Charikar 2002). The number of bits in which two
sketches differ estimates their angle. A million sketches take 64 MB, and OpenCV compares one with all of them quickly
enough that no second file is needed for an index, which `forget` would have to clear too.
"""

import hashlib
import math
from functools import cache

import cv2
import numpy as np

from streamfaces.history.database import LIST, Database, listed
from streamfaces.model.matching.sketch import sketch

BITS = 512
READ_AT_ONCE = 50_000
# Deviations by which a sketch may seem further away than it is. So 99.4% of the visits at a search's very edge are
# found, and more of the closer ones. A wider margin lets in so many strangers that reading them takes all the time.
MARGIN = 2.5


def sketch_of(direction: np.ndarray) -> np.ndarray:
    return sketch(direction @ _planes(direction.shape[-1])).view(np.uint8)


@cache
def _planes(width: int) -> np.ndarray:
    """From a hash, since NumPy does not promise the same random numbers in every release."""
    signs = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(width * BITS // 8), np.uint8))
    return signs.reshape(width, BITS).astype(np.float32) - 0.5


class Sketches:
    """A copy in memory of the table of sketches. Each search first reads the rows that any process has added."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids, self._bits = np.empty(0, np.int64), np.empty((0, BITS // 8), np.uint8)
        self._count = self._last_id = 0

    def __len__(self) -> int:
        return self._count

    def nearest(self, direction: np.ndarray, count: int) -> list[int]:
        """The visits that are most like it."""
        self._read_new()
        wanted = sketch_of(direction)[None]
        while self._count:
            _, (places,) = cv2.batchDistance(
                wanted, self._bits[: self._count], cv2.CV_32S, normType=cv2.NORM_HAMMING, K=min(count, self._count)
            )
            visits = self._visits_at(places)
            if len(visits) == len(places):
                return visits
        return []

    def within(self, direction: np.ndarray, cosine: float) -> list[int]:
        """The visits that may be at least this like it."""
        self._read_new()
        if not self._count:
            return []
        differing = math.acos(cosine) / math.pi  # the chance of each bit
        radius = BITS * differing + MARGIN * math.sqrt(BITS * differing * (1 - differing))
        wanted = sketch_of(direction)[None]
        (matches,) = cv2.BFMatcher(cv2.NORM_HAMMING).radiusMatch(wanted, self._bits[: self._count], radius)
        return self._visits_at(np.array([match.trainIdx for match in matches], np.intp))

    def _visits_at(self, places: np.ndarray) -> list[int]:
        """Sketches that turn out to have been deleted are dropped."""
        ids = self._ids[places].tolist()
        visits = dict(self._database.rows(f"SELECT id, visit FROM sketches WHERE id IN {LIST}", listed(ids)))
        for place in sorted(places[[id_ not in visits for id_ in ids]], reverse=True):
            self._count -= 1
            self._ids[place], self._bits[place] = self._ids[self._count], self._bits[self._count]
        return list(visits.values())

    def _read_new(self) -> None:
        # SQLite joins the rows several times as fast as Python fetches them.
        query = """
            SELECT group_concat(id), CAST(group_concat(bits, '') AS BLOB)
            FROM (SELECT id, bits FROM sketches WHERE id > ? ORDER BY id LIMIT ?)
        """
        while (row := self._database.rows(query, self._last_id, READ_AT_ONCE)[0])[0]:
            ids, bits = np.fromstring(row[0], np.int64, sep=","), np.frombuffer(row[1], np.uint8)
            start, end = self._count, self._count + len(ids)
            if end > len(self._ids):
                self._ids, self._bits = _with_room(self._ids[:start], 2 * end), _with_room(self._bits[:start], 2 * end)
            self._ids[start:end], self._bits[start:end] = ids, bits.reshape(len(ids), -1)
            self._count, self._last_id = end, int(ids.max())


def _with_room(rows: np.ndarray, count: int) -> np.ndarray:
    larger = np.empty((count, *rows.shape[1:]), rows.dtype)
    larger[: len(rows)] = rows
    return larger
