"""A whole fit: find what is new, learn it, and put it into the model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from streamfaces.basis import Basis
from streamfaces.creation import framed_for
from streamfaces.errors import SourceError, StorageError
from streamfaces.fitting.budget import DEFAULT_MEMORY, Budget
from streamfaces.fitting.checkpoint import State, load_checkpoint, remove_checkpoint
from streamfaces.fitting.faces import Tally
from streamfaces.fitting.fingerprints import mark
from streamfaces.fitting.inputs import DatasetInput, Input, open_inputs, prepare
from streamfaces.fitting.install import Fitted, install
from streamfaces.fitting.labels import Labels
from streamfaces.fitting.ledger import Ledger, Plan
from streamfaces.fitting.passes import Learner
from streamfaces.fitting.runners import Runner
from streamfaces.fitting.stages import Stage, unseen
from streamfaces.keeper import Keeper
from streamfaces.sources.base import log
from streamfaces.storage.atomic import remove_drafts
from streamfaces.storage.locks import Lock
from streamfaces.storage.model_file import checkpoint_of
from streamfaces.subspace.pca import with_spares
from streamfaces.subspace.reservoir import Reservoir
from streamfaces.threads import single_threaded


@dataclass(frozen=True)
class Options:
    cropped: bool | None = None
    follow_links: bool = False
    labels: str | None = None
    resume: bool = False
    memory: int = DEFAULT_MEMORY
    passes: int = 1


@dataclass(frozen=True)
class Outcome:
    tally: Tally
    enrolled: int


def fit(
    keeper: Keeper,
    sources: Sequence[str | Path],
    options: Options,
    *,
    cluster: AbstractContextManager[Runner] | None = None,
    stage: Stage = unseen,
) -> Outcome:
    """Continues the keeper's model with whatever is new in the sources, and saves it."""
    assert keeper.file
    checkpoint, model = checkpoint_of(keeper.file.path), keeper.model
    with Lock(keeper.file.path, "fit.lock", 0, "being fitted").held(), single_threaded():
        remove_drafts(checkpoint)
        inputs = open_inputs(sources, options.follow_links, options.memory)
        if model.blank:
            model = framed_for(model, next(filter(None, (one.ready_cut(options.cropped) for one in inputs)), []))
        settings = model.settings
        plan, anew = _plan(inputs, model.basis, options.passes)
        labels = _labels(inputs, plan, options.labels)
        budget, rank = Budget.of(options.memory, settings), with_spares(settings.components, options.passes)
        # A new model's exact framing comes from a sample, which changes when a damaged file is restored.
        run = mark(
            [plan.identity, asdict(settings) | {"framing": bool(settings.framing)}, options.cropped, options.passes]
        )
        state = _state(checkpoint, run, Ledger.of(model.basis).last_run, plan, budget, options.resume)
        plan.tell()
        if not plan.pending and not labels:
            return Outcome(Tally(), 0)
        prepare(plan.pending, settings, options.cropped)
        learner, learned = Learner(plan.pending, rank, budget, state, checkpoint), state.current
        if plan.pending:
            length = sum(source.length - source.start for source in plan.pending)
            unit = "pictures" if any(source.searched for source in plan.pending) else "faces"
            done = state.passes * length + state.current.tally.read
            with cluster or nullcontext() as runner, stage(options.passes * length, unit, done) as progress:
                learned = learner.run(options.passes, runner, progress)
            if not learned.space and not (learned.tally.skipped == learned.tally.read and plan.ledger.faces):
                remove_checkpoint(checkpoint)
                raise _no_faces(plan.pending, learned.tally)
        try:
            people = []
            if labels:
                with stage(labels.wanted, "samples", 0) as progress:
                    people = labels.people(model, options.cropped, progress)
            ledger = plan.entered(learned.tally, options.labels)
            if learned.space:
                ledger = replace(ledger, last_run=run, passes=1 if plan.ledger.faces else options.passes)
            install(keeper, Fitted(settings, learned, state.reservoir.sample(), anew, ledger, people), stage)
        except BaseException:
            learner.keep()
            raise
        if plan.pending:
            remove_checkpoint(checkpoint)
    return Outcome(learned.tally, len(people))


def _plan(inputs: list[Input], basis: Basis, passes: int) -> tuple[Plan, bool]:
    """Also whether the basis is learned anew, which further passes do if they can reach all that it knows."""
    ledger = Ledger.of(basis)
    plan = Plan(inputs, ledger)
    if passes == 1 or not basis.space.weight or (not plan.pending and passes <= ledger.passes):
        return plan, False
    if plan.names_all_earlier_inputs and ledger.faces == basis.space.weight:
        return Plan(inputs, Ledger()), True
    log.info("The model knows other faces too, so further passes refine only what the new inputs add.")
    return plan, False


def _labels(inputs: list[Input], plan: Plan, dataset: str | None) -> Labels | None:
    if dataset is None:
        return None
    for source in inputs:
        if not isinstance(source, DatasetInput):
            raise SourceError(
                f"{source.name} is no HDF5 file, and --labels names a dataset in one. "
                "`streamfaces enroll MODEL --tree FOLDER` enrols a folder's people."
            )
    wanted = [source for source in plan.datasets.values() if not plan.labelled(source, dataset)]
    return Labels(wanted, dataset) if wanted else None


def _state(checkpoint: Path, run: str, last_run: str, plan: Plan, budget: Budget, resume: bool) -> State:
    stamps = {place: source.stamp for place, source in plan.datasets.items()}
    state = load_checkpoint(checkpoint) if checkpoint.exists() else None
    if state and state.run == last_run:  # killed between saving the model and clearing up
        remove_checkpoint(checkpoint)
        state = None
    if state is None or not plan.pending:
        return State(run, stamps, Reservoir(budget.sample))
    if state.run != run:
        raise StorageError(
            f"{checkpoint} holds an unfinished fit with other options, or other or changed inputs. "
            "Repeat that command with --resume, or delete the checkpoint."
        )
    if not resume:
        raise StorageError(f"{checkpoint} holds this fit, unfinished. Add --resume, or delete it to begin again.")
    (last, row), tally = (read := state.learned or state.current).position, read.tally
    for number, source in enumerate(plan.pending[: last + 1]):
        if isinstance(source, DatasetInput) and source.stamp != state.stamps[source.place]:
            checksum = source.checksum(source.start, row if number == last else source.length)
            if checksum != tally.checksums.get(source.place, 0):
                raise SourceError(
                    f"{source.name} has changed in rows that the unfinished fit has learned. "
                    f"Restore the file, or delete {checkpoint} to begin again."
                )
    log.info("Resuming in pass %d, after %s faces.", state.passes + 1, f"{state.current.tally.faces:,}")
    return replace(state, stamps=stamps)


def _no_faces(inputs: list[Input], tally: Tally) -> SourceError:
    cause = "If each picture is one cut-out face, pass --cropped."
    if tally.skipped == tally.read:
        cause = "All its pictures are unreadable or not finite. Check the program that made them."
    return SourceError(f"{inputs[0].name}: no usable face, so the model is unchanged. {cause}")
