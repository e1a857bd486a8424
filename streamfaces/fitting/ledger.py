"""What a model has been fitted on, so that no face counts twice. It is stored as `Basis.inputs`."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from streamfaces.basis import Basis
from streamfaces.errors import SourceError
from streamfaces.fitting.faces import Tally
from streamfaces.fitting.fingerprints import DIGITS, content_of, mark, place_of
from streamfaces.fitting.inputs import DatasetInput, FileInput, Input
from streamfaces.sources.base import log
from streamfaces.sources.files import printable


@dataclass(frozen=True)
class Entry:
    """The rows of a dataset that have been learned."""

    rows: int
    checksum: int
    first_rows: int  # their checksum, which finds a copy under another name
    stamp: str
    labels: str = ""  # the mark of those that were enrolled


@dataclass(frozen=True)
class Ledger:
    datasets: dict[str, Entry] = field(default_factory=dict)  # by place
    files: dict[str, str] = field(default_factory=dict)  # place to content
    faces: int = 0
    passes: int = 0  # that were made over all of those faces together
    last_run: str = ""

    @classmethod
    def of(cls, basis: Basis) -> Ledger:
        if not basis.inputs:
            return cls()
        facts, packed = json.loads(basis.inputs[0]), basis.inputs[1]
        marks = [packed[first : first + DIGITS] for first in range(0, len(packed), DIGITS)]
        datasets = {place: Entry(**entry) for place, entry in facts.pop("datasets").items()}
        return cls(datasets, dict(zip(marks[::2], marks[1::2], strict=True)), **facts)

    def stored(self) -> tuple[str, ...]:
        facts = asdict(replace(self, files={}))
        del facts["files"]
        return json.dumps(facts), "".join(place + content for place, content in self.files.items())


class Plan:
    """Which parts of the inputs are new. Sets each input's `start` or `paths` accordingly."""

    def __init__(self, inputs: Sequence[Input], ledger: Ledger) -> None:
        self.ledger = ledger
        self.datasets: dict[str, DatasetInput] = {}
        self.files: dict[str, str] = {}
        self.pending: list[Input] = []
        self.finished: list[Input] = []
        self._met = set[str]()  # places and contents of the ledger that the inputs include
        self._contents = set(ledger.files.values())
        self._checksums_before: dict[str, int] = {}
        for source in inputs:
            new = self._add_dataset(source) if isinstance(source, DatasetInput) else self._add_files(source)
            (self.pending if new else self.finished).append(source)

    @property
    def names_all_earlier_inputs(self) -> bool:
        return self._met >= {*self.ledger.datasets, *self.ledger.files.values()}

    @property
    def identity(self) -> str:
        ranges = [(source.start, source.length, getattr(source, "place", None)) for source in self.pending]
        return mark([ranges, self.files])

    def tell(self) -> None:
        for source in self.finished:
            log.info("%s was fitted already, and is not counted again.", source.name)
        for source in self.pending:
            if done := len(source.all_paths) - len(source.paths) if isinstance(source, FileInput) else source.start:
                log.info("%s: %s of its pictures were fitted already, and are left out.", source.name, f"{done:,}")

    def labelled(self, source: DatasetInput, labels: str) -> bool:
        entry = self.ledger.datasets.get(source.place)
        return entry is not None and (entry.stamp, entry.labels) == (source.stamp, mark(labels))

    def entered(self, tally: Tally, labels: str | None) -> Ledger:
        """The ledger once the pending inputs are learned."""
        datasets = dict(self.ledger.datasets)
        for place, source in self.datasets.items():
            checksum = (self._checksums_before[place] + tally.checksums.get(place, 0)) % 2**64
            old = datasets.get(place)
            enrolled = mark(labels) if labels else old.labels if old and old.stamp == source.stamp else ""
            datasets[place] = Entry(source.length, checksum, source.first_rows, source.stamp, enrolled)
        unread = set(tally.unread)
        files = self.ledger.files | {place: content for place, content in self.files.items() if place not in unread}
        return replace(self.ledger, datasets=datasets, files=files, faces=self.ledger.faces + tally.faces)

    def _add_dataset(self, source: DatasetInput) -> bool:
        if source.place in self.datasets:
            return False
        source.start, before = 0, 0
        for place, entry in self.ledger.datasets.items():
            if place != source.place and entry.first_rows != source.first_rows:
                continue
            untouched = (place, entry.stamp) == (source.place, source.stamp)
            if untouched or (entry.rows <= source.length and source.checksum(0, entry.rows) == entry.checksum):
                self._met.add(place)
                source.start, before = max((source.start, before), (entry.rows, entry.checksum))
            elif place == source.place:
                raise _changed(source.name)
        for other in self.datasets.values():
            begins_alike = other.first_rows == source.first_rows and source.start < other.length <= source.length
            if begins_alike and other.checksum(0, other.length) == source.checksum(0, other.length):
                source.start, before = other.length, other.checksum(0, other.length)
        self.datasets[source.place], self._checksums_before[source.place] = source, before
        return source.start < source.length

    def _add_files(self, source: Input) -> bool:
        assert isinstance(source, FileInput)
        new, contents = list[Path](), set[str]()
        for path in source.all_paths:
            place = place_of(path)
            try:
                content = content_of(path)
            except SourceError:
                content = place  # reading it as a picture reports the cause
            if self.ledger.files.get(place, content) != content:
                raise _changed(printable(path))
            self._met.add(content)
            if content not in self._contents and place not in self.files:
                new.append(path)
                contents.add(content)
                self.files[place] = content
        self._contents |= contents
        source.keep(new)
        return bool(new)


def _changed(name: str) -> SourceError:
    return SourceError(
        f"{name} has changed since this model was fitted on it, so its faces could count twice. "
        "Fit a new model, or give the file another name if all its faces are new."
    )
