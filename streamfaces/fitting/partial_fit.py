"""What one pass makes of a partition of the input. Partial fits merge, whichever thread or machine made them."""

from collections.abc import Iterable, Iterator
from copy import replace
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from streamfaces.fitting.budget import Budget
from streamfaces.fitting.inputs import DatasetInput, Input, Partition
from streamfaces.fitting.rows import Counts, FaceRows
from streamfaces.subspace import pca
from streamfaces.subspace.linalg import in_row_order
from streamfaces.subspace.moments import Moments
from streamfaces.subspace.pca import Eigenspace
from streamfaces.subspace.reservoir import Reservoir
from streamfaces.system.pool import on_threads
from streamfaces.system.process_settings import single_threaded

LEAST_GUESS_ROWS, GUESS_ROWS_PER_COMPONENT = 1536, 7
# The rows of the first guess are read again with their partitions. With this weight they do not count twice.
WEIGHTLESS = 1e-6

type Position = tuple[int, int]  # an input's number, and the row, frame or file in it


@dataclass(frozen=True, eq=False)
class PartialFit:
    position: Position  # of what follows
    counts: Counts
    space: Eigenspace | None = None  # from the first pass
    sums: Moments | None = None  # from a further one
    samples: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # the states of reservoirs


@dataclass(frozen=True, eq=False)
class Pass:
    """One reading of all inputs. The first begins each partition from a guess; further ones refine `space`."""

    space: Eigenspace
    first: bool
    rank: int
    budget: Budget

    def summarise(self, number: int, partition: Partition, max_key: int) -> PartialFit:
        """`number` is that of the partition's input, and `max_key` that of the reservoir that all samples go to."""
        counts, reservoir = Counts(), Reservoir(self.budget.sample, max_key=max_key, narrow=True)

        def rows() -> Iterator[np.ndarray]:
            nonlocal counts
            for faces in partition.faces():
                counts += faces.counts
                if self.first and self.budget.sample and len(faces.rows):
                    _offer(reservoir, faces, number)
                yield faces.rows

        with single_threaded():
            blocks = _in_blocks(rows(), self.budget.block_of(partition.expected or self.budget.block))
            if not self.first:
                sums = reduce(_added, map(partial(pca.refinement, self.space), blocks), None)
                return PartialFit((number, partition.stop), counts, sums=sums)
            space = reduce(partial(pca.update, rank=self.rank), blocks, self.space)
        learned = in_row_order(replace(space, weight=float(counts.faces))) if counts.faces else None
        return PartialFit((number, partition.stop), counts, learned, samples=(reservoir.contents(),))

    def merge(self, a: PartialFit, b: PartialFit) -> PartialFit:
        """The fit of `a` and of `b`, which follows it."""
        space = a.space or b.space
        if a.space and b.space:
            with single_threaded():
                space = in_row_order(pca.merge(a.space, b.space, self.rank))
        return PartialFit(b.position, a.counts + b.counts, space, _added(a.sums, b.sums), a.samples + b.samples)


def first_guess(inputs: list[Input], width: int, rank: int, budget: Budget) -> Eigenspace:
    """Rough directions from across a large dataset, which save each of its partitions the search for them."""
    space, source = Eigenspace.empty(width), max(inputs, key=lambda source: source.length - source.start)
    large = sum(source.length - source.start for source in inputs) > 2 * budget.partition
    if not (large and isinstance(source, DatasetInput)) or source.slow:
        return space
    wanted = max(LEAST_GUESS_ROWS, GUESS_ROWS_PER_COMPONENT * rank)
    with source.reader.reopened() as reader:
        tasks = (partial(source.row_maker, block.usable_pictures(), block.rows) for block in reader.sample(wanted))
        rows = (faces.rows for faces in on_threads(tasks, budget.threads))
        for block in _in_blocks(rows, min(budget.block, 2 * wanted)):
            space = pca.update(space, block, rank)
    return replace(space, weight=WEIGHTLESS) if space.rank else Eigenspace.empty(width)


def _added(a: Moments | None, b: Moments | None) -> Moments | None:
    return in_row_order(a + b if a and b else a or b)


def _offer(reservoir: Reservoir, faces: FaceRows, stream: int) -> None:
    # The faces of one picture share its number, and follow each other.
    within = np.arange(len(faces.numbers)) - np.searchsorted(faces.numbers, faces.numbers)
    reservoir.add(faces.rows, faces.numbers + (within << 48), stream=stream)


def _in_blocks(batches: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same rows, `size` at a time. Each block overwrites the one before."""
    block, held = None, 0
    for rows in batches:
        block = np.empty((size, rows.shape[1]), rows.dtype) if block is None else block
        while len(rows):
            taken = min(len(rows), size - held)
            block[held : held + taken] = rows[:taken]
            rows, held = rows[taken:], (held + taken) % size
            if not held:
                yield block
    if block is not None and held:
        yield block[:held]
