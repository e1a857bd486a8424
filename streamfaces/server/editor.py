"""The page's edits of the gallery. Each is saved at once, and all but forgetting can be undone."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import count
from typing import Any

from streamfaces.errors import StreamfacesError
from streamfaces.live.enrolment import naming
from streamfaces.live.views import View
from streamfaces.live.visits import Visit
from streamfaces.model.edits import with_edited_gallery
from streamfaces.model.gallery import Gallery
from streamfaces.model.model import Model
from streamfaces.model.undo import Undo
from streamfaces.recognizer import Recognizer
from streamfaces.server.people import described_person
from streamfaces.server.pictures import sample_id, sample_of

UNDOABLE = 64  # edits

type Outcome = dict[str, Any]  # with the number that `undo` takes


class Editor:
    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._undos: dict[int, Sequence[Callable[[], object]]] = {}
        self._numbers, self._lock = count(1), threading.RLock()

    def question(self, views: Sequence[View], name: str, called: str, beside: Collection[str]) -> dict[str, Any] | None:
        """What must be asked before these views get the name, if anything.

        The page has `called` the face so until now, and the people `beside` it were in the same frame.
        """
        model = self._recognizer.model
        current, target = model.gallery.find(called), model.gallery.find(name)
        if current and current is target:
            return None
        doubt = None
        if target and target.name in beside:
            doubt = "beside"
        elif target and not naming.looks_like(target, views, model):
            doubt = "unlike"
        if not current and not doubt:
            return None
        moving = naming.samples_showing(views, current, model) if current else ()
        return {
            "name": target.name if target else name,
            "current": current and described_person(current),
            "moving": [sample_id(sample) for sample in moving],
            "target": target and described_person(target),
            "doubt": doubt,
        }

    def name(self, views: Sequence[View], name: str, called: str, answer: str, visits: Sequence[Visit]) -> Outcome:
        """Gives a face a name, and with it the `visits` that it was seen in.

        If the `answer` is "misspelt", the person that it was `called` is renamed or merged. If it is "other", their
        samples of this face go along with it. After any other, the views are added and that is all.
        """

        def change(model: Model) -> Gallery:
            gallery = model.gallery
            if answer == "misspelt":
                return naming.respelt(gallery, called, name)
            if answer == "other":
                moving = naming.samples_showing(views, gallery.person(called), model)
                gallery = naming.with_samples_moved(gallery, called, moving, name)
            return naming.with_views(gallery, name, views)

        return self._commit(change, name, visits)

    def rename(self, old: str, new: str) -> Outcome:
        """If the name is taken, nothing happens, and the outcome says who has it."""
        new, gallery = naming.typed_name(new), self._recognizer.model.gallery
        if (holder := gallery.find(new)) and holder is not gallery.person(old):
            return {"taken": described_person(holder)}
        return self._commit(lambda model: model.gallery.renamed(old, new), new)

    def merge(self, name: str, into: str) -> Outcome:
        return self._commit(lambda model: model.gallery.merged(name, into), into)

    def remove_sample(self, name: str, sample: str) -> Outcome:
        def change(model: Model) -> Gallery:
            person = model.gallery.person(name)
            if person.samples == (sample_of(person, sample),):
                raise StreamfacesError(f"That is the last sample of {person.name}. Forget them instead.")
            return model.gallery.without_sample(name, sample_of(person, sample))

        return self._commit(change, name)

    def forget(self, name: str) -> None:
        with self._lock:
            self._recognizer.forget(name, save=True)
            self._undos.clear()  # they may hold the person's pictures

    def undo(self, number: int) -> None:
        with self._lock:
            if number not in self._undos:
                raise StreamfacesError("That can no longer be undone.")
            for step in self._undos[number]:
                step()
            del self._undos[number]

    def undoable(self, *steps: Callable[[], object]) -> Outcome:
        """Takes note of an edit, by the steps that take it back."""
        with self._lock:
            number = next(self._numbers)
            self._undos[number] = steps
            self._undos.pop(number - UNDOABLE, None)
        return {"undo": number}

    def _take_back(self, undo: Undo, visits: Sequence[Visit]) -> None:
        self._recognizer.store.commit(lambda model: with_edited_gallery(model, undo.applied_to(model.gallery)))
        for visit in visits:
            visit.taught_as = None

    def _commit(self, change: Callable[[Model], Gallery], name: str, visits: Sequence[Visit] = ()) -> Outcome:
        """`name` is that of the person whom the edit leaves."""
        before = Gallery()

        def edit(model: Model) -> Model:
            nonlocal before  # the store repeats an edit if another process has saved meanwhile
            before = model.gallery
            return with_edited_gallery(model, change(model))

        with self._lock:
            after = self._recognizer.store.commit(edit).gallery
            person = after.person(name)
            outcome = self.undoable(partial(self._take_back, Undo.between(before, after), visits))
            for visit in visits:
                visit.taught_as = person.id
        return {"name": person.name, "samples": len(person.samples)} | outcome
