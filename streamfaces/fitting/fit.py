"""A whole fit: find what is new, learn it, and put it into the model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import replace
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.fitting.budget import DEFAULT_MEMORY, Budget
from streamfaces.fitting.checkpoint import starting_point
from streamfaces.fitting.fingerprints import digest_of
from streamfaces.fitting.inputs import DatasetInput, Input, open_inputs, prepared
from streamfaces.fitting.install import FitResult, with_fit
from streamfaces.fitting.labels import Labels
from streamfaces.fitting.partial_fit import PartialFit
from streamfaces.fitting.passes import PassRunner
from streamfaces.fitting.plan import Plan, plan_for
from streamfaces.fitting.rows import Counts
from streamfaces.model.creation import framed_for
from streamfaces.model.gallery import Person
from streamfaces.model.manifest import FitManifest
from streamfaces.model.model import Model
from streamfaces.model.settings import Settings
from streamfaces.model.storage.file import checkpoint_of, fit_lock, remove_checkpoint
from streamfaces.model.store import ModelStore
from streamfaces.sources.datasets.kinds import dataset_kind
from streamfaces.subspace.pca import with_spares
from streamfaces.system.atomic import remove_drafts
from streamfaces.system.pool import Runner
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Stage, silent_stage


@dataclass(frozen=True)
class FitOptions:
    cropped: bool | None = None
    follow_links: bool = False
    labels: str | None = None  # the dataset that names each row's person
    resume: bool = False
    memory: int = DEFAULT_MEMORY
    passes: int = 1


@dataclass(frozen=True)
class Outcome:
    counts: Counts
    enrolled: int


def fit(
    store: ModelStore,
    sources: Sequence[str | Path],
    options: FitOptions,
    *,
    cluster: AbstractContextManager[Runner] | None = None,
    stage: Stage = silent_stage,
) -> Outcome:
    """Continues the store's model with whatever is new in the sources, and saves it.

    Args:
        store: The model, which must have a file.
        sources: Datasets, folders, pictures and clips.
        options: As those of the command.
        cluster: Where to do the work; by default on this machine's threads.
        stage: Hears of the progress.
    """
    assert store.file
    with fit_lock(store.file.path).held(), single_threaded():
        run = _Run(store.model, checkpoint_of(store.file.path), sources, options)
        run.plan.tell()
        if not run.plan.pending and not run.labels:
            return Outcome(Counts(), 0)
        learned = run.learn(cluster, stage)
        try:
            people = run.labelled_people(stage)
            result = FitResult(run.model, learned, run.sample(), run.plan.anew, run.manifest_after(learned), people)
            store.commit(lambda model: with_fit(model, result, stage))
        except BaseException:
            run.keep_progress()
            raise
        if run.plan.pending:
            remove_checkpoint(run.checkpoint)
    return Outcome(learned.counts, len(people))


class _Run:
    """One call of `fit`. Making it checks the inputs, the labels and the checkpoint, before any long work."""

    def __init__(self, model: Model, checkpoint: Path, sources: Sequence[str | Path], options: FitOptions) -> None:
        remove_drafts(checkpoint)
        inputs = open_inputs(sources, options.follow_links, options.memory)
        if model.blank:
            samples = (source.survey(options.cropped).ready_cut for source in inputs)
            model = framed_for(model, next(filter(None, samples), []))
        self.model, self.checkpoint, self._options = model, checkpoint, options
        self.plan = plan_for(inputs, model.basis, options.passes)
        self.labels = _labels(inputs, self.plan, options.labels)
        self._id = _run_id(self.plan, model.settings, options)

        budget = Budget.of(options.memory, model.settings)
        last_run = model.basis.manifest.last_run if model.basis.manifest else ""
        state = starting_point(checkpoint, self._id, last_run, self.plan, budget, options.resume)
        self._pending = prepared(self.plan.pending, model.settings, options.cropped)
        rank = with_spares(model.settings.components, options.passes)
        self._passes = PassRunner(self._pending, rank, budget, state, checkpoint)

    def learn(self, cluster: AbstractContextManager[Runner] | None, stage: Stage) -> PartialFit:
        state, passes = self._passes.state, self._options.passes
        if not self._pending:
            return state.current
        length = sum(source.length - source.start for source in self._pending)
        unit = "pictures" if any(source.searched for source in self._pending) else "faces"
        done = state.passes * length + state.current.counts.read
        with cluster or nullcontext() as runner, stage(passes * length, unit, done) as progress:
            learned = self._passes.run(passes, runner, progress)
        # A folder that was fitted before may have gained nothing but a damaged file, which is no failure.
        only_damaged_news = learned.counts.skipped == learned.counts.read and self.plan.manifest.faces
        if not learned.space and not only_damaged_news:
            remove_checkpoint(self.checkpoint)
            raise _no_faces(self._pending, learned.counts)
        return learned

    def labelled_people(self, stage: Stage) -> list[Person]:
        if not self.labels:
            return []
        with stage(self.labels.wanted, "samples", 0) as progress:
            return self.labels.people(self.model.extractor(self._options.cropped), progress)

    def sample(self) -> np.ndarray:
        return self._passes.state.reservoir.sample()

    def manifest_after(self, learned: PartialFit) -> FitManifest:
        manifest = self.plan.entered(learned.counts, self._options.labels)
        if not learned.space:
            return manifest
        passes = 1 if self.plan.manifest.faces else self._options.passes
        return replace(manifest, last_run=self._id, passes=passes)

    def keep_progress(self) -> None:
        self._passes.keep()


def _run_id(plan: Plan, settings: Settings, options: FitOptions) -> str:
    """What a checkpoint must have been made with. It is stored, so its parts are spelled out."""
    features = settings.features
    described = {
        "features": {"name": features.name, "scaling": features.scaling, "sha256": features.sha256},
        "detector": settings.detector,
        "components": settings.components,
        "ica": settings.ica,
        "method": settings.method,
        # A new model's exact framing comes from a sample, which changes when a damaged file is restored.
        "framing": bool(settings.framing),
    }
    return digest_of([plan.identity, described, options.cropped, options.passes])


def _labels(inputs: list[Input], plan: Plan, dataset: str | None) -> Labels | None:
    if dataset is None:
        return None
    for source in inputs:
        if not isinstance(source, DatasetInput):
            raise SourceError(
                f"{source.name} is no dataset or archive, so it has no --labels. "
                "`streamfaces enroll MODEL --tree FOLDER` enrols a folder's people."
            )
    lone_arrays = [source for source in plan.datasets.values() if dataset_kind(source.reader.path) == "npy"]
    if len(lone_arrays) > 1:
        raise SourceError(f"{dataset} can label one .npy file only. Fit them one by one, each with its own labels.")
    wanted = [source for source in plan.datasets.values() if not plan.labelled(source, dataset)]
    return Labels(wanted, dataset) if wanted else None


def _no_faces(inputs: list[Input], counts: Counts) -> SourceError:
    cause = "If each picture is one cut-out face, pass --cropped."
    if counts.skipped == counts.read:
        cause = "All its pictures are unreadable or not finite. Check the program that made them."
    return SourceError(f"{inputs[0].name}: no usable face, so the model is unchanged. {cause}")
