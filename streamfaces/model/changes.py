"""How a model came from an earlier one, in the few steps from which a replay can make it again."""

import threading
from dataclasses import dataclass

from streamfaces.model.gallery import Gallery
from streamfaces.model.learning import TrainingBatch, learn
from streamfaces.model.model import Model

# A stream whose camera is away for long would collect batches without end. Past this, the model itself is smaller.
MOST_ROWS_KEPT = 1024


@dataclass(frozen=True, eq=False)
class GalleryChange:
    """People changed, and neither the basis nor the metric."""

    before: Gallery
    after: Gallery


@dataclass(frozen=True, eq=False)
class LearningStep:
    batch: TrainingBatch
    faces_seen: int  # afterwards; this and the next let a replay check its own step
    ica_refreshes: int


@dataclass(frozen=True, eq=False)
class Replacement:
    """Any other change, such as a rebuild."""

    model: Model


type Change = GalleryChange | LearningStep | Replacement


def applied(model: Model, change: Change) -> Model:
    match change:
        case GalleryChange():
            return model.with_gallery(change.after)
        case LearningStep():
            return learn(model, change.batch)
        case Replacement():
            return change.model


class ChangeLog:
    """The changes to a store's model since its one reader last looked."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._changes: list[Change] = []
        self._lock = threading.Lock()

    def add(self, model: Model, batch: TrainingBatch | None) -> None:
        """`model` follows the last one, by learning `batch` if one is given."""
        with self._lock:
            before, self._model = self._model, model
            rows = sum(len(change.batch.rows) for change in self._changes if isinstance(change, LearningStep))
            if batch and rows < MOST_ROWS_KEPT:
                self._changes.append(LearningStep(batch, model.basis.faces_seen, model.basis.ica_refreshes))
            elif not _differs_in_people_only(before, model):
                self._changes = [Replacement(model)]
            elif self._changes and isinstance(last := self._changes[-1], GalleryChange):
                self._changes[-1] = GalleryChange(last.before, model.gallery)
            else:
                self._changes.append(GalleryChange(before.gallery, model.gallery))

    def take(self) -> tuple[Model, list[Change]]:
        """The latest model, and the changes that lead to it from the one taken before."""
        with self._lock:
            changes, self._changes = self._changes, []
            return self._model, changes


def _differs_in_people_only(before: Model, after: Model) -> bool:
    same_metric = after.matcher.metric is before.matcher.metric
    return same_metric and after.basis is before.basis and after.settings == before.settings
