"""Fits the numbers in streamfaces/model/matching/calibration.py: `python -m benchmarks.calibration`.

They are fitted to the first half of each set's people and to some conditions, for the most right names that keep
strangers within their limit. The other people, and the other conditions, are only reported on.
"""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import replace
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks import conditions, protocols
from benchmarks.common import table
from benchmarks.photo_trials import GALLERY_SIZES, SFACE_ALONE, Trial
from benchmarks.protocols import Photo
from benchmarks.starter import held_out_model
from streamfaces.faces.crops import decode_crops
from streamfaces.model.creation import new_model
from streamfaces.model.describing import retouched
from streamfaces.model.gallery import Gallery
from streamfaces.model.matching.calibration import (
    SFACE,
    STARTER,
    UNUSUAL,
    EigenCalibration,
    NetworkCalibration,
    UnusualnessCalibration,
)
from streamfaces.model.matching.matcher import Matcher, summary_of
from streamfaces.model.matching.metric import Embedded
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model.matching.unusualness import Signs, from_covers, unusualness
from streamfaces.model.model import Model
from streamfaces.system.process_settings import single_threaded

SETS = ("lfw", "yale_b", "london", "orl", "yale", "signer_frames")
# Percent of strangers that the fit may name. The promises are 0.5, and 1 where all share an odd condition.
PLAIN_LIMIT, ODD_LIMIT = 0.35, 0.55
# Without a network, a track's vote takes the best of many frames, and conditions differ more from each other.
LIMITS_WITHOUT_NETWORK = 0.15, 0.2
# What a point of right names is worth, and what a point of strangers over the limit costs. There are many odd
# conditions, so each counts for less. LFW alone stands for people seen in other rooms, so it counts for more.
PLAIN_WORTH, ODD_WORTH, LFW_WORTH = 1, 0.1, 3
PLAIN_PRICE, ODD_PRICE = 40, 20
SOFTNESS = 0.004  # of a threshold during the fit, so that the counts change smoothly
TRIES_PER_NUMBER = 40


class Calibrations(NamedTuple):
    unusual: UnusualnessCalibration
    eigen: EigenCalibration
    network: NetworkCalibration | None  # None for eigenfaces alone


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every photo against every enrolled person. A gallery of n people gives a stranger n such chances."""

    title: str
    odd: bool
    matcher: Matcher
    # Vectors and their signs. Only their part in the span of the samples can count, so that is all that is kept.
    samples: tuple[np.ndarray, Signs]
    faces: tuple[np.ndarray, Signs]
    opinions: np.ndarray
    good: np.ndarray  # (photos,)
    own: np.ndarray  # (photos, people): a probe and its person
    strangers: np.ndarray  # (photos, people)

    @classmethod
    def of(cls, title: str, trial: Trial, names: list[str], odd: bool = False) -> Pairs:
        enrolled = Gallery(tuple(filter(None, map(trial.model.gallery.find, names))))
        model = trial.model.with_gallery(enrolled)
        matcher = model.matcher
        asked = np.isin(trial.people, names) | (trial.roles == "stranger")
        same = trial.people[asked, None] == np.array(matcher.names)
        own = same & (trial.roles[asked, None] == "probe")
        inspected = [_inspected(model, crops) for crops in (decode_crops(enrolled.samples()), trial.crops[asked])]
        span = np.linalg.qr(inspected[0][0].T).Q
        samples, faces = ((vectors @ span, signs) for vectors, signs in inspected)
        return cls(title, odd, matcher, samples, faces, trial.opinions[asked], trial.good[asked], own, ~same)

    def rates(self, calibrations: Calibrations, soft: bool = False) -> np.ndarray:
        """Right names and strangers named, in percent."""
        unusual, eigen, second = calibrations
        matcher, scores = self._under(unusual)
        network = replace(matcher.network, calibration=second) if second else None
        matcher = replace(matcher, calibration=eigen, network=network)
        if second:
            share = second.eigenface_share
            scores = share * scores + (1 - share) * network.scores(self.opinions, slice(None))
        rates = []
        for size in GALLERY_SIZES:
            margins = scores - matcher.thresholds(DEFAULT_WRONG_NAMES * len(matcher.names) / size, joint=bool(second))
            named = (expit(margins / SOFTNESS) if soft else margins >= 0) * self.good[:, None]
            rates.append((named[self.own].mean(), min(size * named[self.strangers].mean(), 1)))
        return 100 * np.mean(rates, axis=0)

    @lru_cache(maxsize=128)  # noqa: B019 - the pairs live as long as the program
    def _under(self, unusual: UnusualnessCalibration) -> tuple[Matcher, np.ndarray]:
        """The matcher, and the eigenfaces' scores."""
        samples, faces = (
            Embedded(vectors, unusualness(signs, unusual), from_covers(signs, unusual))
            for vectors, signs in (self.samples, self.faces)
        )
        ends = np.cumsum(self.matcher.counts)
        summaries = [summary_of(samples[start:end]) for start, end in pairwise([0, *ends])]
        templates, agreements, people, covers = map(np.array, zip(*summaries, strict=True))
        matcher = replace(
            self.matcher, templates=templates, agreements=agreements, unusualness=people, from_covers=covers
        )
        return matcher, matcher.scores(faces).eigenfaces


def _inspected(model: Model, crops: np.ndarray) -> tuple[np.ndarray, Signs]:
    metric = model.matcher.metric
    rows, unpainted = retouched(model.settings, metric, model.features(crops), crops.__getitem__)
    return metric.inspect(rows, metric.usual, unpainted)


def halves(title: str, trial: Trial, odd: bool = False) -> list[Pairs]:
    names = trial.names
    if len(names) < 10:  # too few to split
        return [Pairs.of(title, trial, names, odd)]
    return [Pairs.of(title, trial, part, odd) for part in (names[: len(names) // 2], names[len(names) // 2 :])]


def of_set(name: str) -> list[list[Pairs]]:
    with single_threaded():
        trial = Trial.of(held_out_model() if name == "lfw" else new_model(), getattr(protocols, name)())
        several = [] if name == "london" else [halves(f"{name}, several photos", trial)]
        return [halves(f"{name}, one photo", trial.from_one_photo()), *several]


def of_condition(condition: conditions.Condition) -> list[list[Pairs]]:
    """Everyone under the condition, enrolled in it alone, and with a plain photo too."""
    plain = _london()
    odd = conditions.under(condition, plain)
    extra = [photo for photo in plain if photo.role == "enrol"]
    with single_threaded():
        model = new_model().with_framing(None)
        trial = Trial.of(model, [*odd, *extra])
        title = condition.__name__.replace("_", " ")
        return [halves(title, trial.from_one_photo(), odd=True), halves(f"{title} and plain", trial, odd=True)]


def of_camera(condition: conditions.Condition) -> list[list[Pairs]]:
    """The signers, enrolled from their first clip, their last, and all but the last. They are too few to split."""
    ways = {"first clip": slice(1), "last clip": slice(-1, None), "several clips": slice(-1)}
    title, pairs = condition.__name__.replace("_", " "), []
    for way, clips in ways.items():
        with single_threaded():
            trial = Trial.of(new_model(), conditions.under(condition, protocols.signer_frames(clips)))
        pairs.append(halves(f"{title} camera, {way}", trial, odd=condition is not conditions.unchanged))
    return pairs


def of_snapshots(count: int) -> list[list[Pairs]]:
    """Varied snapshots lower a threshold, and one photo from the strangers' own studio must not exploit that."""
    snapshots = (photos[:count] for photos in protocols.lfw_split().enrolled.values())
    people = dict.fromkeys(photo.person for photo in _london())
    others = [
        Photo(person, "enrol", protocols.read_picture(path))
        for person, paths in zip(people, snapshots, strict=False)
        for path in paths
    ]
    with single_threaded():
        return [halves(f"one studio photo and {count} snapshots", Trial.of(new_model(), _london() + others), odd=True)]


@cache
def _london() -> list[Photo]:
    return protocols.london()


def all_pairs() -> tuple[list[Pairs], list[Pairs]]:
    """Those to fit to, and those to report on."""
    with ProcessPoolExecutor(2) as pool:
        jobs = [pool.submit(of_set, name) for name in SETS] + [pool.submit(of_snapshots, count) for count in (2, 4)]
        jobs += [pool.submit(of_condition, condition) for condition in conditions.FITTED]
        jobs += [pool.submit(of_camera, condition) for condition in conditions.FITTED_CAMERAS]
        unseen = [pool.submit(of_condition, condition) for condition in conditions.HELD_OUT]
        unseen += [pool.submit(of_camera, condition) for condition in conditions.HELD_OUT_CAMERAS]
        split, others = ([parts for job in group for parts in job.result()] for group in (jobs, unseen))
    return [first for first, *_ in split], [second for _, *rest in split for second in rest] + [
        parts[-1] for parts in others
    ]


def fitted(trials: list[Pairs], start: Calibrations, **fields: tuple[str, ...]) -> Calibrations:
    """`start` with the best values for these fields of the named calibrations."""
    places = [(kind, field) for kind, names in fields.items() for field in names]
    odd = np.array([pairs.odd for pairs in trials])
    plain_limit, odd_limit = (PLAIN_LIMIT, ODD_LIMIT) if start.network else LIMITS_WITHOUT_NETWORK
    limits = np.where(odd, odd_limit, plain_limit)
    worth = [ODD_WORTH if pairs.odd else LFW_WORTH if "lfw" in pairs.title else PLAIN_WORTH for pairs in trials]

    def with_values(values: np.ndarray) -> Calibrations:
        result = start
        for (kind, field), value in zip(places, np.abs(values).tolist(), strict=True):
            result = result._replace(**{kind: replace(getattr(result, kind), **{field: value})})
        return result

    def cost(values: np.ndarray) -> float:
        calibrations = with_values(values)
        right, named = np.transpose([pairs.rates(calibrations, soft=True) for pairs in trials])
        return float(np.where(odd, ODD_PRICE, PLAIN_PRICE) @ np.maximum(named - limits, 0) - right @ worth)

    values = np.array([getattr(getattr(start, kind), field) for kind, field in places])
    simplex = values + np.eye(len(values) + 1, len(values)) * np.maximum(0.15 * values, 0.02)
    options = {"initial_simplex": simplex, "maxfev": TRIES_PER_NUMBER * len(values), "adaptive": True}
    return with_values(minimize(cost, values, method="Nelder-Mead", options=options).x.round(3))


def rows(trials: list[Pairs], calibrations: Calibrations) -> Iterator[list[str]]:
    both_ways = calibrations._replace(network=None), calibrations
    for pairs in trials:
        yield [pairs.title, *("{:.1f} / {:.2f}".format(*pairs.rates(way)) for way in both_ways)]


def main() -> None:
    seen, unseen = all_pairs()
    eigen_fields = ("least_agreement", "fall_with_samples", "most_agreement", "per_unusualness")
    own = fitted(seen, Calibrations(UNUSUAL, STARTER, None), unusual=tuple(vars(UNUSUAL)), eigen=eigen_fields)
    both, alone = (
        fitted(seen, own._replace(network=start), network=("mean", "same_setting")) for start in (SFACE, SFACE_ALONE)
    )
    print(f"UNUSUAL = {own.unusual}\nSTARTER = {own.eigen}\nSFACE = {both.network}\nSFACE_ALONE = {alone.network}")
    for title, trials in (("Fitted to", seen), ("Held out", unseen)):
        print(f"\n{table([title, 'Eigenfaces alone', 'With SFace'], rows(trials, both))}")


if __name__ == "__main__":
    main()
