"""The state of an unfinished fit, its file, and taking it up again. It holds no name and no path."""

from copy import replace
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec import Struct

from streamfaces.errors import SourceError, StorageError
from streamfaces.fitting.budget import Budget
from streamfaces.fitting.inputs import DatasetInput
from streamfaces.fitting.partial_fit import PartialFit
from streamfaces.fitting.plan import Plan
from streamfaces.fitting.rows import Counts
from streamfaces.model.basis_codec import decode_eigenspace, encode_eigenspace
from streamfaces.model.storage.file import remove_checkpoint
from streamfaces.subspace.moments import Moments
from streamfaces.subspace.reservoir import Reservoir
from streamfaces.system.array_files import read_file, write_file
from streamfaces.system.arrays import Arrays, json_array, json_value, under, within
from streamfaces.system.hdf5 import CHECKPOINT_FORMAT
from streamfaces.system.log import log

VERSION = 1


@dataclass(frozen=True, eq=False)
class Checkpoint:
    run: str  # the digest of the inputs and options
    stat_ids: dict[str, str]  # of the datasets, by path id
    reservoir: Reservoir  # changes in place; offering it rows again does no harm
    passes: int = 0  # finished
    learned: PartialFit | None = None  # by those
    current: PartialFit = field(default_factory=lambda: PartialFit((0, 0), Counts()))  # of the pass under way


class _CheckpointRecord(Struct, rename={"stat_ids": "stamps"}):
    run: str
    stat_ids: dict[str, str]
    passes: int
    capacity: int


class _CountsRecord(Struct):
    faces: int
    read: int
    skipped: int
    poor: int
    checksums: dict[str, int]
    unread: tuple[str, ...]


class _PartialFitRecord(Struct, rename={"counts": "tally"}):
    position: tuple[int, int]
    counts: _CountsRecord


def starting_point(path: Path, run: str, last_run: str, plan: Plan, budget: Budget, resume: bool) -> Checkpoint:
    """The checkpoint at `path` if this run may take it up, or else an empty one."""
    stat_ids = {path_id: source.stat_id for path_id, source in plan.datasets.items()}
    state = load_checkpoint(path) if path.exists() else None
    if state and state.run == last_run:  # killed between saving the model and clearing up
        remove_checkpoint(path)
        state = None
    if state is None or not plan.pending:
        return Checkpoint(run, stat_ids, Reservoir(budget.sample))
    if state.run != run:
        raise StorageError(
            f"{path} holds an unfinished fit with other options, or other or changed inputs. "
            "Repeat that command with --resume, or delete the checkpoint."
        )
    if not resume:
        raise StorageError(f"{path} holds this fit, unfinished. Add --resume, or delete it to begin again.")
    _check_learned_rows(path, state, plan)
    log.info("Resuming in pass %d, after %s faces.", state.passes + 1, f"{state.current.counts.faces:,}")
    return replace(state, stat_ids=stat_ids)


def save_checkpoint(path: Path, state: Checkpoint) -> None:
    keys, rows = state.reservoir.state()
    record = _CheckpointRecord(state.run, state.stat_ids, state.passes, state.reservoir.capacity)
    arrays = {
        "facts": json_array(record),
        "keys": keys,
        "rows": rows,
        **under("current", _encode_partial(state.current)),
    }
    if state.learned:
        arrays |= under("learned", _encode_partial(state.learned))
    write_file(path, CHECKPOINT_FORMAT, VERSION, arrays)


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        return read_file(path, CHECKPOINT_FORMAT, VERSION, lambda arrays, _: _decode(arrays))
    except StorageError as error:
        raise StorageError(f"{error} Deleting it lets the fit begin again.") from error


def _check_learned_rows(path: Path, state: Checkpoint, plan: Plan) -> None:
    """A dataset that has been written to since may have grown, but must still hold the rows that were learned."""
    read = state.learned or state.current
    last_input, row = read.position
    for number, source in enumerate(plan.pending[: last_input + 1]):
        if isinstance(source, DatasetInput) and source.stat_id != state.stat_ids[source.path_id]:
            checksum = source.checksum(source.start, row if number == last_input else source.length)
            if checksum != read.counts.checksums.get(source.path_id, 0):
                raise SourceError(
                    f"{source.name} has changed in rows that the unfinished fit has learned. "
                    f"Restore the file, or delete {path} to begin again."
                )


def _decode(arrays: Arrays) -> Checkpoint:
    record = json_value(arrays["facts"], _CheckpointRecord)
    reservoir = Reservoir(record.capacity)
    reservoir.absorb(arrays["keys"], arrays["rows"])
    learned = _decode_partial(within(arrays, "learned")) if record.passes else None
    current = _decode_partial(within(arrays, "current"))
    return Checkpoint(record.run, record.stat_ids, reservoir, record.passes, learned, current)


def _encode_partial(fit: PartialFit) -> Arrays:
    counts = fit.counts
    record = _CountsRecord(counts.faces, counts.read, counts.skipped, counts.poor, counts.checksums, (*counts.unread,))
    arrays = {"facts": json_array(_PartialFitRecord(fit.position, record))}
    if fit.space:
        arrays |= under("space", encode_eigenspace(fit.space))
    if sums := fit.sums:
        numbers = {"scatter": np.array([sums.scatter]), "weight": np.array([sums.weight])}
        arrays |= under("sums", {"product": sums.product, "offset": sums.offset, **numbers})
    return arrays


def _decode_partial(arrays: Arrays) -> PartialFit:
    record = json_value(arrays["facts"], _PartialFitRecord)
    stored = record.counts
    fit = PartialFit(
        record.position, Counts(stored.faces, stored.read, stored.skipped, stored.poor, stored.checksums, stored.unread)
    )
    if space := within(arrays, "space"):
        return replace(fit, space=decode_eigenspace(space))
    if sums := within(arrays, "sums"):
        return replace(
            fit, sums=Moments(sums["product"], sums["offset"], sums["scatter"].item(), sums["weight"].item())
        )
    return fit
