"""From enrolled people's stored samples to their summaries under a metric."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, pairwise

import numpy as np

from streamfaces.faces.crops import decode_crops
from streamfaces.faces.features.choice import FeatureChoice
from streamfaces.model.describing import describe
from streamfaces.model.matching.matcher import Summary, summary_of
from streamfaces.model.matching.metric import Embedded, Metric
from streamfaces.model.settings import Settings
from streamfaces.model.training import TRAINING_PEOPLE
from streamfaces.system.pool import on_threads

type Samples = tuple[bytes, ...]  # of one person

SMALL_BLOCK, LARGE_BLOCK = 8, 64  # samples that are described together; the larger is quicker and takes more memory
MANY_PEOPLE = 1000  # fewer take under a second on one core, and leave the others to the cameras


@lru_cache(maxsize=TRAINING_PEOPLE)
def rows_of(features: FeatureChoice, samples: Samples) -> np.ndarray:
    """One person's feature rows. They are cached, because every learning step projects them again."""
    return features.load()(decode_crops(samples))


def describe_samples(settings: Settings, metric: Metric, samples: Samples) -> Embedded:
    """One person's, from the cached rows."""
    return describe(settings, metric, rows_of(settings.features, samples), lambda row: decode_crops([samples[row]])[0])


def summaries_of(people: Sequence[Samples], settings: Settings, metric: Metric) -> Iterator[Summary]:
    """The first people's rows come from the cache. The others' are worked out in blocks."""
    for samples in people[:TRAINING_PEOPLE]:
        yield summary_of(describe_samples(settings, metric, samples))
    many = len(people) > MANY_PEOPLE
    blocks = _blocks(people[TRAINING_PEOPLE:], LARGE_BLOCK if many else SMALL_BLOCK)
    tasks = (partial(_summaries_of_block, block, settings, metric) for block in blocks)
    for summaries in on_threads(tasks, os.process_cpu_count() or 1) if many else (task() for task in tasks):
        yield from summaries


def _blocks(people: Sequence[Samples], size: int) -> Iterator[Sequence[Samples]]:
    first = samples = 0
    for end, person in enumerate(people, 1):
        samples += len(person)
        if samples >= size or end == len(people):
            yield people[first:end]
            first, samples = end, 0


def _summaries_of_block(people: Sequence[Samples], settings: Settings, metric: Metric) -> list[Summary]:
    crops = decode_crops(chain.from_iterable(people))
    described = describe(settings, metric, settings.features.load()(crops), crops.__getitem__)
    ends = np.cumsum([0, *map(len, people)])
    return [summary_of(described[start:end]) for start, end in pairwise(ends)]
