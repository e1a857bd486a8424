"""The Python interface: enrol people, then label pictures and streams."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from streamfaces.faces.crops import encode_crop
from streamfaces.history.forgetting import Forgetting
from streamfaces.live.engine import Engine, Options
from streamfaces.live.enrolment.collector import Report, SampleCollector
from streamfaces.live.enrolment.enrolling import Enrolment, enrol
from streamfaces.live.learner import Learner
from streamfaces.live.results import Result
from streamfaces.live.stream import Stream, StreamClosedError
from streamfaces.live.verification import Verification, compare, only_face
from streamfaces.model.basis import Origin
from streamfaces.model.creation import new_model, open_model, rebuilt
from streamfaces.model.edits import with_edited_gallery, with_enrolled
from streamfaces.model.gallery import Gallery, Person, clean_name
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES, check_wrong_names
from streamfaces.model.model import Model
from streamfaces.model.settings import Choices, check_choices
from streamfaces.model.storage.file import ModelFile
from streamfaces.model.store import Edit, ModelStore
from streamfaces.opener import open_source
from streamfaces.recording.recorder import Recorder
from streamfaces.sources import Source
from streamfaces.sources.arrays import ArraySource
from streamfaces.sources.opening import SourceSpec
from streamfaces.system.files import printable
from streamfaces.system.log import log
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Progress
from streamfaces.system.urls import without_secrets

type Input = SourceSpec | np.ndarray | Iterable[np.ndarray]
type FilePath = str | os.PathLike[str]


class Recognizer:
    """A model and the file it came from. Any thread may edit or save it, also while streams are open.

    Wherever a source is taken, so is anything that `open_source` opens, a grey, BGR or BGRA uint8 picture, or an
    iterable of such pictures. Mistakes raise `StreamfacesError`.

    Edits stay in memory until `save`. Given `save=True`, an edit acts on the file's latest state and is saved at
    once; if that fails, it has not happened.
    """

    def __init__(self, model: Model | None = None, file: ModelFile | None = None) -> None:
        self._forgetting = Forgetting()
        self.store = ModelStore(model or new_model(), file, self._forgetting.around_save)
        self._learner = Learner(self.store)

    @classmethod
    def create(cls, **settings: Unpack[Choices]) -> Self:
        """A recognizer with nobody enrolled, and no file yet.

        Args:
            features: "gabor" (the default), "pixels", "lighting", "sface" or the path of an ONNX network.
            network: What gives the second opinion: "sface", the path of an ONNX network, or "none". With the
                default features it is SFace, if its weights can be had.
            scaling: The input that a network given by its path wants; "arcface" by default.
            detector: "yunet" or "cascade". By default YuNet, if its weights can be had.
            starter: The path of a model whose basis, features and framing to begin with.
            method: The subspace method; "ica" by default.
            components: The size of the basis.
            ica: The number of independent components; 0 leaves that stage out.
        """
        check_choices(settings)
        return cls(new_model(**settings))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """The model that is saved at `path`."""
        file = ModelFile(path)
        return cls(file.load(), file)

    @classmethod
    def open(cls, path: FilePath, **settings: Unpack[Choices]) -> Self:
        """Loads the model at `path`, or begins one that `save` will put there.

        Args:
            path: The model's file.
            **settings: As for `create`. An existing model must have been made with the same.
        """
        check_choices(settings)
        return cls(*open_model(Path(path), settings))

    def save(self, path: FilePath | None = None) -> None:
        """Writes the model. If that fails, the edits stay in memory, and a later call can save them.

        Args:
            path: By default the recognizer's own file, where the edits of other processes are kept. Any other file
                is replaced, but only if it is a model.
        """
        self.store.save(path)

    @property
    def model(self) -> Model:
        """The present model. It is immutable: edits and learning replace it."""
        return self.store.model

    @property
    def people(self) -> dict[str, int]:
        """Each name with its number of samples."""
        return {person.name: len(person.samples) for person in self.model.gallery}

    def info(self) -> dict[str, Any]:
        """The settings, the state of the basis and the people, as `streamfaces info --json` prints them."""
        settings, basis = self.model.settings, self.model.basis
        components = min(settings.components, basis.space.rank)
        return {
            "features": settings.features.name,
            "network": settings.network.name if settings.network else None,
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

    def enroll(self, name: str, *sources: Input, cropped: bool | None = None, pick: int | None = None) -> Enrolment:
        """Adds a person's good faces, and fails if there is none.

        Args:
            name: A new name, or that of the enrolled person to add to.
            *sources: Photos, clips, folders or a camera.
            cropped: Whether each picture is one cut-out face. By default, those of up to 128 pixels are.
            pick: Which of a clip's people to take, counted from 1 in the order in which they appear, and then from
                the left. By default it is the one who is clearly seen most; if nobody is, the error lists them.
        """
        return self.enroll_many({name: sources}, cropped=cropped, pick=pick)[0]

    def enroll_many(
        self,
        people: Mapping[str, Sequence[Input]],
        *,
        cropped: bool | None = None,
        pick: int | None = None,
        follow_links: bool = False,
        report: Report | None = None,
    ) -> list[Enrolment]:
        """Enrols many people at less cost than one by one. It fails only if nobody has a usable face.

        Args:
            people: Each name with its sources.
            cropped: As for `enroll`.
            pick: As for `enroll`.
            follow_links: Lets an HDF5 file refer to files outside its own folder.
            report: Called with the result of each frame looked at, and with the guide if the source is a camera.
        """
        specs = {name: [_as_spec(source) for source in sources] for name, sources in people.items()}
        opened = partial(_opened, follow_links=follow_links, reconnect=False)
        with single_threaded():
            return enrol(self.store, SampleCollector(self.model, opened, cropped, report, pick), specs)

    def enroll_crops(self, name: str, crops: Iterable[np.ndarray], *, save: bool = False) -> None:
        """Adds faces that this recognizer has already found.

        Args:
            name: A new name, or that of the enrolled person to add to.
            crops: The `crop` of each face.
            save: Whether to save at once.
        """
        addition, framing = Person(clean_name(name), tuple(map(encode_crop, crops))), self.model.settings.framing
        self._edit(lambda model: with_enrolled(model, [addition], framing), save)

    def rename(self, old: str, new: str, *, save: bool = False) -> None:
        """Gives the person called `old` the name `new`, which nobody else may have. `save` saves at once."""
        self._edit_gallery(lambda gallery: gallery.renamed(old, new), save)

    def merge(self, name: str, into: str, *, save: bool = False) -> None:
        """Makes one person of two entries.

        Args:
            name: The entry that goes.
            into: The entry that stays, with the most varied samples of both.
            save: Whether to save at once.
        """
        self._edit_gallery(lambda gallery: gallery.merged(name, into), save)

    def remove_sample(self, name: str, sample: bytes, *, save: bool = False) -> None:
        """Removes one picture of a person. Removing the last one forgets them.

        Args:
            name: The person.
            sample: One of `model.gallery.person(name).samples`.
            save: Whether to save at once.
        """
        self._edit_gallery(lambda gallery: gallery.without_sample(name, sample), save)

    def forget(self, name: str, *, save: bool = False) -> None:
        """Removes the person called `name`. `save` saves at once.

        A basis that was fitted to so few faces that it holds theirs is made anew.
        Saving also deletes their visits from the history, and the checkpoint of an interrupted fit.
        """
        self._edit_gallery(lambda gallery: gallery.without(name), save)

    def rebuild(self, *, progress: Progress | None = None, save: bool = False, **settings: Unpack[Choices]) -> None:
        """Recomputes the model from its stored crops, so that nobody has to enrol again.

        Args:
            progress: Called with 1 for each person done.
            save: Whether to save at once.
            **settings: As for `create`; the others stay. Naming `features` or `starter` replaces the learned basis.
        """
        self._edit(lambda model: rebuilt(model, settings, progress), save)

    def identify(
        self, *sources: Input, cropped: bool | None = None, wrong_names: float = DEFAULT_WRONG_NAMES
    ) -> Iterator[Result]:
        """Labels each picture on its own, and learns nothing.

        Args:
            *sources: Where the pictures come from.
            cropped: Whether each picture is one cut-out face. By default, those of up to 128 pixels are.
            wrong_names: The share of strangers that may get a name.
        """
        return self._identified([_as_spec(source) for source in sources], Options(False, cropped, wrong_names))

    def stream(
        self,
        name: str = "stream",
        *,
        learn: bool = True,
        cropped: bool | None = None,
        wrong_names: float = DEFAULT_WRONG_NAMES,
        autosave: bool = False,
        record: FilePath | Recorder | None = None,
    ) -> Stream:
        """Opens a stream to push frames into with `update`. Edits that other processes save take effect as it runs.

        Args:
            name: The `source` of its results.
            learn: Whether its faces teach the basis.
            cropped: Whether each frame is one cut-out face. By default, those of up to 128 pixels are.
            wrong_names: The share of strangers that may get a name.
            autosave: Whether to save every minute and at the end.
            record: The path of a new recording of the run, or a `Recorder` with its options.
        """
        return self._stream(
            printable(without_secrets(str(name))), Options(learn, cropped, wrong_names), autosave, record
        )

    def watch(
        self,
        source: Input = 0,
        *,
        learn: bool = True,
        cropped: bool | None = None,
        wrong_names: float = DEFAULT_WRONG_NAMES,
        autosave: bool = False,
        record: FilePath | Recorder | None = None,
    ) -> Generator[Result]:
        """Labels each frame of `source`, by default camera 0, through a stream. The options are those of `stream`."""
        return self._watched(_as_spec(source), Options(learn, cropped, wrong_names), autosave, record)

    def _identified(self, specs: list[SourceSpec], options: Options) -> Iterator[Result]:
        engine = Engine(self.model, options)
        for spec in specs:
            with _opened(spec) as source:
                for frame in chain.from_iterable(source.parts()):
                    with single_threaded():
                        result = engine.identify(frame)
                    yield result

    def _watched(
        self, spec: SourceSpec, options: Options, autosave: bool, record: FilePath | Recorder | None
    ) -> Generator[Result]:
        with (
            _opened(spec) as source,
            self._stream(source.name, options, autosave, record, source) as stream,
            suppress(StreamClosedError),  # the program is ending while this runs on a daemon thread
        ):
            for frame in source:
                yield stream.step(frame, source.live)

    def _stream(
        self,
        name: str,
        options: Options,
        autosave: bool,
        record: FilePath | Recorder | None,
        source: Source | None = None,
    ) -> Stream:
        recorder = record if record is None or isinstance(record, Recorder) else Recorder(record)
        return Stream(name, self.store, self._learner, options, autosave=autosave, recorder=recorder, source=source)

    def _edit_gallery(self, change: Callable[[Gallery], Gallery], save: bool) -> None:
        def edit(model: Model) -> Model:
            gallery = change(model.gallery)
            self._forgetting.add(model.gallery.ids - gallery.ids)
            return with_edited_gallery(model, gallery)

        fitted = (Origin.FIT, Origin.STARTER)
        was_fitted = self.model.basis.origin in fitted
        self._edit(edit, save)
        if was_fitted and self.model.basis.origin not in fitted:
            log.warning(
                "The basis was fitted to so few faces that it held that person's, so it has been made anew. "
                "To have your own again, run `streamfaces fit` on pictures without them."
            )

    def _edit(self, edit: Edit, save: bool) -> None:
        if save:
            self.store.commit(edit)
        else:
            self.store.edit(edit)


def verify(
    first: Input,
    second: Input,
    *,
    cropped: bool | None = None,
    wrong_names: float = DEFAULT_WRONG_NAMES,
    network: str | None = None,
    scaling: str | None = None,
) -> Verification:
    """Whether two pictures show one person. It needs no model, and fails if either has no usable face.

    Args:
        first: A picture's path, or a grey, BGR or BGRA uint8 array.
        second: Another.
        cropped: Whether each picture is one cut-out face. By default, those of up to 128 pixels are.
        wrong_names: The share of pairs of strangers that may pass as one person.
        network: As for `Recognizer.create`.
        scaling: As for `Recognizer.create`.
    """
    check_wrong_names(wrong_names)
    with _opened(_as_spec(first)) as one, _opened(_as_spec(second)) as other, single_threaded():
        model = new_model(network=network, scaling=scaling)
        extractor = model.extractor(cropped)
        return compare(model, only_face(one, extractor), only_face(other, extractor), wrong_names)


def _as_spec(source: Input) -> SourceSpec:
    return source if isinstance(source, int | str | os.PathLike | Source) else ArraySource(source)


@contextmanager
def _opened(spec: SourceSpec, **options: bool) -> Iterator[Source]:
    """Closes a source afterwards only if it was opened here."""
    source = open_source(spec, **options)
    try:
        yield source
    finally:
        if source is not spec:
            source.close()
