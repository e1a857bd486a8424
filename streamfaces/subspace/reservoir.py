"""A bounded uniform sample of a stream: the rows whose numbers have the smallest hashes.

The sample depends only on the seed and on which numbered rows were offered: not on their order, on how they
were cut into blocks, or on which worker saw them. Offering a row twice changes nothing.
"""

import numpy as np

HIGHEST_KEY = 2**64 - 1


class Reservoir:
    """Changes in place, because copying a large sample for every block would cost more than the PCA.

    `Reservoir(capacity, seed).absorb(*other.state())` restores a checkpoint; `absorb` also merges. One that will be
    merged into another can take that one's `max_key`, and so holds no row that is certain to lose. `narrow` keeps
    single-precision rows in half precision.
    """

    def __init__(self, capacity: int, seed: int = 0, max_key: int = HIGHEST_KEY, narrow: bool = False) -> None:
        self.capacity = capacity
        self.seed = seed
        self._first_max_key, self._narrow = max_key, narrow
        self._keys = np.zeros(0, np.uint64)
        self._rows = np.zeros((0, 0), np.uint8)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def max_key(self) -> int:
        """The highest key that may still get in."""
        return int(self._keys.max(initial=0)) if len(self) == self.capacity else self._first_max_key

    def add(self, rows: np.ndarray, numbers: int | np.ndarray, *, stream: int = 0) -> None:
        """Offer rows, given each one's number or the first of consecutive numbers.

        Inputs that each count their rows from zero need a `stream` number each.
        """
        if np.ndim(numbers) == 0:
            numbers = numbers + np.arange(len(rows))
        salt = _hash(_hash(np.array([self.seed], np.uint64)) + np.uint64(stream))
        self.absorb(_hash(np.asarray(numbers).astype(np.uint64) + salt), rows)

    def absorb(self, keys: np.ndarray, rows: np.ndarray) -> None:
        """Take in the state of a reservoir with the same seed."""
        held = len(self)
        offered = np.flatnonzero(keys <= self.max_key)
        if not len(offered):
            return
        if len(offered) > self.capacity:
            offered = offered[np.argpartition(keys[offered], self.capacity)[: self.capacity]]
        winners = np.unique(np.concatenate([self._keys, keys[offered]]), return_index=True)[1][: self.capacity]
        incoming = offered[winners[winners >= held] - held]
        free = np.ones(len(winners), bool)
        free[winners[winners < held]] = False
        dtype = np.result_type(self._rows, rows) if held else rows.dtype
        if self._narrow and dtype == np.float32:
            dtype = np.dtype(np.float16)
        if len(self._rows) < self.capacity or dtype != self._rows.dtype:
            # Pages of an empty array cost no memory until they are written.
            storage = np.empty((self.capacity, *rows.shape[1:]), dtype)
            storage[:held] = self._rows[:held] if held else 0
            self._rows = storage
        self._keys = np.resize(self._keys, len(winners))
        self._keys[free] = keys[incoming]
        self._rows[np.flatnonzero(free)] = rows[incoming]

    def state(self) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the keys and rows, in the order of the keys, which is a random one."""
        order = np.argsort(self._keys)
        return self._keys[order], self._rows[order]

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        """The same in any order and not copied, for a reservoir that takes no more rows."""
        return self._keys, self._rows[: len(self)]

    def sample(self) -> np.ndarray:
        return self.state()[1]


def _hash(values: np.ndarray) -> np.ndarray:
    """SplitMix64's mixer. It is one-to-one, so the rows of a stream never tie."""
    values = values + np.uint64(1)
    for factor, shift in (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31):
        values *= np.uint64(factor)
        values ^= values >> np.uint64(shift)
    return values
