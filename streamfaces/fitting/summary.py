"""What one pass makes of a piece of the input. Summaries merge, whichever thread or machine made them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from streamfaces.fitting.budget import Budget
from streamfaces.fitting.faces import Faces, Tally
from streamfaces.fitting.inputs import DatasetInput, Input, Piece
from streamfaces.subspace import pca
from streamfaces.subspace.moments import Moments
from streamfaces.subspace.pca import Eigenspace
from streamfaces.subspace.reservoir import Reservoir
from streamfaces.threads import single_threaded

GUESS_ROWS = 1536
WEIGHTLESS = 1e-6  # a guess lends its directions, and none of its faces

type Position = tuple[int, int]  # an input's number, and the row, frame or file in it


@dataclass(frozen=True, eq=False)
class Summary:
    position: Position  # of what follows
    tally: Tally
    space: Eigenspace | None = None  # from the first pass
    sums: Moments | None = None  # from a further one
    samples: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # the states of reservoirs


@dataclass(frozen=True, eq=False)
class Pass:
    """One reading of all inputs. The first begins each piece from a guess; further ones refine `space`."""

    space: Eigenspace
    first: bool
    rank: int
    budget: Budget

    def summarise(self, number: int, piece: Piece, bar: int) -> Summary:
        """`number` is that of the piece's input, and `bar` that of the reservoir that all samples go to."""
        tally, reservoir = Tally(), Reservoir(self.budget.sample, bar=bar, narrow=True)

        def rows() -> Iterator[np.ndarray]:
            nonlocal tally
            for faces in piece.faces():
                tally += faces.tally
                if self.first and self.budget.sample and len(faces.rows):
                    _offer(reservoir, faces, number)
                yield faces.rows

        with single_threaded():
            blocks = _in_blocks(rows(), self.budget.block)
            if not self.first:
                sums = reduce(_added, map(partial(pca.refinement, self.space), blocks), None)
                return Summary((number, piece.stop), tally, sums=sums)
            space = reduce(partial(pca.update, rank=self.rank), blocks, self.space)
        learned = in_row_order(replace(space, weight=float(tally.faces))) if tally.faces else None
        return Summary((number, piece.stop), tally, learned, samples=(reservoir.state(),))

    def merge(self, a: Summary, b: Summary) -> Summary:
        """The summary of `a` and of `b`, which follows it."""
        space = a.space or b.space
        if a.space and b.space:
            with single_threaded():
                space = in_row_order(pca.merge(a.space, b.space, self.rank))
        return Summary(b.position, a.tally + b.tally, space, _added(a.sums, b.sums), a.samples + b.samples)


def first_guess(inputs: list[Input], width: int, rank: int, budget: Budget) -> Eigenspace:
    """Rough directions from across a large dataset, which save each of its pieces the search for them."""
    space, source = Eigenspace.empty(width), max(inputs, key=lambda source: source.length - source.start)
    large = sum(source.length - source.start for source in inputs) > 2 * budget.piece
    if not (large and isinstance(source, DatasetInput)) or source.searched or source.cutter.settings.features.neural:
        return space
    with source.reader.reopened() as reader:
        rows = (source.cutter(block.usable_pictures(), block.rows).rows for block in reader.sample(GUESS_ROWS))
        for block in _in_blocks(rows, min(budget.block, 2 * GUESS_ROWS)):
            space = pca.update(space, block, rank)
    return replace(space, weight=WEIGHTLESS) if space.rank else Eigenspace.empty(width)


def in_row_order(space: Eigenspace) -> Eigenspace:
    """Laid out as when read from a checkpoint, since the layout decides how matrix products round."""
    return replace(space, components=np.ascontiguousarray(space.components))


def _added(a: Moments | None, b: Moments | None) -> Moments | None:
    sums = a + b if a and b else a or b
    return sums and replace(sums, product=np.ascontiguousarray(sums.product))


def _offer(reservoir: Reservoir, faces: Faces, stream: int) -> None:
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
