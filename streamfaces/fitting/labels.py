"""Enrolling the people of labelled datasets, from a few rows each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from streamfaces.errors import SourceError, StreamfacesError
from streamfaces.faces.crops import encode_crop
from streamfaces.faces.extractor import FaceExtractor, NoUsableFace
from streamfaces.fitting.inputs import DatasetInput
from streamfaces.limits import MAX_PEOPLE
from streamfaces.model.edits import MAX_SAMPLES
from streamfaces.model.gallery import Person, clean_name, name_key
from streamfaces.sources.pixels import to_bgr
from streamfaces.system.log import log
from streamfaces.system.progress import Progress

LABEL_ROWS = 65_536
SAMPLES_IN_ALL = 30_000  # shared out among the people, which bounds the model's size
FEWEST_SAMPLES = 3
ROUNDS = 4  # of candidates, for people whose first ones were poor
NAMED_IN_A_MESSAGE = 10


class Labels:
    """Counts the people at once, so that unusable labels stop a fit before it begins."""

    def __init__(self, inputs: Sequence[DatasetInput], dataset: str) -> None:
        self._inputs, self._dataset = inputs, dataset
        self._key = lru_cache(2 * MAX_PEOPLE)(name_key)
        self._names: dict[str, str] = {}
        self._counts = Counter[str]()
        for source in inputs:
            for _, labels in self._read(source):
                for label, count in Counter(filter(None, labels)).items():
                    self._add(source, label, count)
        self._each = min(max(SAMPLES_IN_ALL // max(len(self._names), 1), FEWEST_SAMPLES), MAX_SAMPLES)
        self.wanted = sum(min(count, self._each) for count in self._counts.values())

    def people(self, extractor: FaceExtractor, progress: Progress) -> list[Person]:
        """Everyone with good faces, taken at even distances among their rows."""
        samples = {key: dict[bytes, None]() for key in self._names}
        for turn in range(ROUNDS):
            short = [key for key, count in self._counts.items() if len(samples[key]) < min(count, self._each)]
            picks = {key: self._picks(key, turn) for key in short}
            for key, picture in self._pictures({key: ordinals for key, ordinals in picks.items() if ordinals}):
                if len(samples[key]) < self._each:
                    with suppress(NoUsableFace):
                        samples[key][encode_crop(extractor.subject_of(to_bgr(picture)).crop)] = None
                        progress(1)
        if missing := [self._names[key] for key, found in samples.items() if not found]:
            more = len(missing) - NAMED_IN_A_MESSAGE
            listed = ", ".join(missing[:NAMED_IN_A_MESSAGE]) + (f" and {more:,} more" if more > 0 else "")
            log.warning("Not enrolled, for lack of a usable picture: %s.", listed)
        return [Person(self._names[key], tuple(found)) for key, found in samples.items() if found]

    def _add(self, source: DatasetInput, label: str, count: int) -> None:
        try:
            self._names.setdefault(self._key(label), clean_name(label))
        except StreamfacesError as error:
            raise SourceError(f"{source.name}: a label in {self._dataset} is no name. {error}") from None
        self._counts[self._key(label)] += count
        if len(self._names) > MAX_PEOPLE:
            raise SourceError(
                f"{source.name}: {self._dataset} names more than the limit of {MAX_PEOPLE:,} people. "
                "Check that it holds each row's person, or fit without --labels."
            )

    def _picks(self, key: str, turn: int) -> set[int]:
        """Which of a person's rows to try in this round, counted from their first."""
        count = self._counts[key]
        step = max(count / self._each, 1)
        shift = turn * max(step / ROUNDS, 1)
        return {int(place * step + shift) for place in range(min(count, self._each))} if shift < step else set()

    def _pictures(self, picks: dict[str, set[int]]) -> Iterator[tuple[str, np.ndarray]]:
        seen = dict.fromkeys(picks, 0)
        for source in self._inputs if picks else ():
            with source.reader.reopened() as reader:
                for start, labels in self._read(source):
                    for row, key in enumerate(map(self._key, labels), start):
                        if key in picks:
                            if seen[key] in picks[key]:
                                yield from ((key, picture) for picture in reader.read(row, row + 1).usable_pictures())
                            seen[key] += 1

    def _read(self, source: DatasetInput) -> Iterator[tuple[int, list[str]]]:
        with source.reader.reopened() as reader:
            for start in range(0, source.length, LABEL_ROWS):
                yield start, reader.labels(self._dataset, start, start + LABEL_ROWS)
