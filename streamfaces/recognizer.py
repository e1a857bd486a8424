"""The Python interface: enrol people, then label pictures and streams."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamfaces import creation, live
from streamfaces.engine.core import Engine, Options
from streamfaces.enrolment.guide import Guide
from streamfaces.enrolment.harvest import Harvester, SourceLike
from streamfaces.enrolment.samples import Enrolment, lookalikes, with_samples
from streamfaces.errors import StreamfacesError
from streamfaces.gallery import Gallery, clean_name, encode_crop
from streamfaces.keeper import Keeper
from streamfaces.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model import Model, Progress, rows_of
from streamfaces.recording.recorder import Recorder
from streamfaces.results import Result
from streamfaces.sources import Source, open_source
from streamfaces.sources.arrays import ArraySource
from streamfaces.storage.atomic import remove_drafts
from streamfaces.storage.model_file import ModelFile, checkpoint_of
from streamfaces.threads import single_threaded

type Input = SourceLike | np.ndarray | Iterable[np.ndarray]


class Recognizer:
    """A model and the file it came from. Any thread may edit or save it, also while it watches.

    Wherever a source is taken, so is anything that `open_source` opens, a BGR or grey uint8 picture, or an
    iterable of such pictures.
    """

    def __init__(self, model: Model | None = None, file: ModelFile | None = None) -> None:
        self.keeper = Keeper(model or creation.new_model(), file)

    @classmethod
    def create(cls, **settings: Any) -> Self:
        """Takes `features`, `scaling`, `detector`, `starter`, `components`, `ica` and `method`."""
        return cls(creation.new_model(**settings))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        file = ModelFile(path)
        return cls(file.load(), file)

    @classmethod
    def open(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Loads the model at `path`, or begins one with these settings that `save` will put there."""
        if not Path(path).exists():
            return cls(creation.new_model(**settings), ModelFile(path))
        recognizer = cls.load(path)
        creation.check_same_settings(recognizer.model, Path(path), **settings)
        return recognizer

    def save(self, path: str | os.PathLike[str] | None = None) -> None:
        """Saving to its own file keeps the edits that other processes have made there."""
        self.keeper.save(path)

    @property
    def model(self) -> Model:
        return self.keeper.model

    @property
    def people(self) -> dict[str, int]:
        """Each name with its number of samples."""
        return {person.name: len(person.samples) for person in self.model.gallery}

    def info(self) -> dict[str, Any]:
        settings, basis = self.model.settings, self.model.basis
        components = min(settings.components, basis.space.rank)
        return {
            "features": settings.features.name,
            "detector": settings.detector,
            "method": settings.method,
            "components": components,
            "variance_explained": round(basis.variance_explained(components), 4),
            "independent_components": len(basis.unmixing),
            "faces_seen": basis.faces_seen,
            "faces_needed": self.model.faces_needed,
            "ica_refreshes": basis.ica_refreshes,
            "people": self.people,
        }

    def enroll(self, name: str, *sources: Input, cropped: bool | None = None) -> Enrolment:
        """Adds the person's good faces from the sources, and fails if there is none."""
        return self.enroll_many({name: sources}, cropped=cropped)[0]

    def enroll_many(
        self,
        people: Mapping[str, Sequence[Input]],
        *,
        cropped: bool | None = None,
        follow_links: bool = False,
        report: Callable[[Result, Guide | None], object] | None = None,
    ) -> list[Enrolment]:
        """Fails only if nobody has a usable face. `report` is called with each frame looked at."""
        names = [clean_name(name) for name in people]
        before, found = self.model, []
        with single_threaded():
            harvester = Harvester(before, cropped, follow_links, report)
            for name, sources in zip(names, people.values(), strict=True):
                harvest = harvester.harvest([_source_like(source) for source in sources])
                found.append(
                    (
                        name,
                        [encode_crop(crop) for crop in harvest.crops],
                        harvest.origins,
                        harvest.passed_over,
                    )
                )
            additions = dict[str, list[bytes]]()
            for name, samples, _, _ in found:
                additions.setdefault(name, []).extend(samples)
            if not any(additions.values()):
                reasons = [reason for *_, passed_over in found for reason in passed_over] or ["There is no picture"]
                more = f" (and {len(reasons) - 3} more)" if len(reasons) > 3 else ""
                raise StreamfacesError(
                    f"No usable face, so nobody was enrolled. {'; '.join(reasons[:3]).rstrip('.')}{more}. "
                    "Give a sharp, well-lit photo or clip of one person facing the camera."
                )
            self.keeper.adopt(before, with_samples(harvester.model, additions))
            model, enrolments = self.model, []
            for name, samples, origins, passed_over in found:
                now, old = model.gallery.find(name), before.gallery.find(name)
                kept = set(now.samples if now else ())
                added = len(kept.intersection(samples).difference(old.samples if old else ()))
                others = lookalikes(model, name, samples, origins)
                enrolments.append(Enrolment(now.name if now else name, added, len(kept), passed_over, others))
        return enrolments

    def enroll_crops(self, name: str, crops: Iterable[np.ndarray]) -> None:
        """Adds faces that this recognizer has already found: the `crop` of each."""
        additions = {name: [encode_crop(crop) for crop in crops]}
        self.keeper.edit(lambda model: with_samples(model, additions))

    def rename(self, old: str, new: str) -> None:
        self._edit_gallery(lambda gallery: gallery.renamed(old, new))

    def remove_sample(self, name: str, sample: bytes) -> None:
        """`sample` is one of `model.gallery.person(name).samples`. The last one takes the person with it."""
        self._edit_gallery(lambda gallery: gallery.without_sample(name, sample))

    def forget(self, name: str) -> None:
        """Removes the person. An unfinished fit's checkpoint goes too, since its reservoir may hold them."""
        self.keeper.edit(lambda model: creation.without_person(model, name))
        rows_of.cache_clear()
        if self.keeper.file:
            checkpoint = checkpoint_of(self.keeper.file.path)
            checkpoint.unlink(missing_ok=True)
            remove_drafts(checkpoint)

    def rebuild(self, *, progress: Progress | None = None, **settings: Any) -> None:
        """Recomputes from the stored crops. Takes `features`, `scaling`, `detector`, `starter` and `method`."""
        before = self.model
        self.keeper.adopt(before, creation.rebuilt(before, progress=progress, **settings))

    def identify(
        self, *sources: Input, cropped: bool | None = None, wrong_names: float = DEFAULT_WRONG_NAMES
    ) -> Iterator[Result]:
        """Labels each picture on its own, and learns nothing."""
        engine = Engine(self.model, Options(False, cropped, wrong_names))
        with single_threaded():
            for spec in sources:
                with _opened(spec) as source:
                    yield from map(engine.identify, source)

    def watch(
        self,
        source: Input = 0,
        *,
        learn: bool = True,
        cropped: bool | None = None,
        wrong_names: float = DEFAULT_WRONG_NAMES,
        autosave: bool = False,
        record: str | os.PathLike[str] | Recorder | None = None,
    ) -> Generator[Result]:
        """Labels a stream and learns from it. `wrong_names` is the share of strangers that may get a name.

        Edits that other processes save take effect as it runs. `autosave` saves every minute and at the end.
        `record` is the path of a new recording of the run, or a `Recorder` with its options.
        """
        recorder = record if record is None or isinstance(record, Recorder) else Recorder(record)
        with ExitStack() as stack:
            opened = stack.enter_context(_opened(source))
            if autosave:
                self.keeper.check_writable(learn)
                stack.callback(self.save)
            stack.enter_context(self.keeper.in_step_with_file(autosave))
            yield from live.watch(self.keeper, opened, Options(learn, cropped, wrong_names), recorder)

    def _edit_gallery(self, change: Callable[[Gallery], Gallery]) -> None:
        self.keeper.edit(lambda model: model.with_gallery(change(model.gallery)))


def _source_like(source: Input) -> SourceLike:
    return source if isinstance(source, int | str | os.PathLike | Source) else ArraySource(source)


@contextmanager
def _opened(spec: Input) -> Iterator[Source]:
    """Closes a source afterwards only if it was opened here."""
    source = open_source(_source_like(spec))
    try:
        yield source
    finally:
        if source is not spec:
            source.close()
