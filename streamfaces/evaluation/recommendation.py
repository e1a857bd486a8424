"""Which model to make for these faces: the default, unless another is clearly better."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from streamfaces.errors import StreamfacesError
from streamfaces.evaluation.comparison import Record, thread_count
from streamfaces.evaluation.faces import LabelledFaces
from streamfaces.evaluation.model_trials import Decisions, ModelTrials, limited
from streamfaces.evaluation.splits import Fold
from streamfaces.evaluation.tables import features_title
from streamfaces.faces.features.choice import DEFAULT_FEATURES, DEFAULT_NETWORK, NO_NETWORK
from streamfaces.model.matching.method_names import DEFAULT_METHOD
from streamfaces.model.settings import Settings
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Progress

STRANGER_SHARES = (0.0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
CHANCE = 0.05  # that any of the other models passes for better by luck
LEAST_GAIN = 0.02  # of the test faces; less is not worth leaving the default for


class Choice(NamedTuple):
    features: str
    method: str

    def __str__(self) -> str:
        return f"{self.method} on {features_title(self.features)}"


DEFAULT = Choice(DEFAULT_FEATURES, DEFAULT_METHOD)


def choices_among(faces: LabelledFaces, methods: Sequence[str]) -> list[Choice]:
    return list(dict.fromkeys([DEFAULT, *(Choice(kind, method) for kind in faces.features for method in methods)]))


def with_recommendation(
    comparison: Record, faces: LabelledFaces, fold: Fold, choices: Sequence[Choice], progress: Progress
) -> Record:
    """The comparison of classifiers, with the trials of real models and what follows from them."""
    fold = limited(fold, faces.labels)
    if not len(fold.test):
        raise StreamfacesError(f"{faces.source} has nobody with two different faces. Add pictures.")
    trials, outcomes = ModelTrials(faces, fold, thread_count()), dict[Choice, Decisions | str]()
    with single_threaded():
        for features, cut in faces.cuts.items():
            own = [choice for choice in choices if choice.features == features]
            for choice, outcome in zip(own, trials.run(cut, [choice.method for choice in own]), strict=True):
                outcomes[choice] = outcome
                progress(1)
    tried = {choice: outcome for choice, outcome in outcomes.items() if isinstance(outcome, Decisions)}
    figures = {choice: _figures(decisions) for choice, decisions in tried.items()}
    best, reason = recommended(tried)
    settings = faces.cuts[best.features].model.settings
    recommendation = {
        **best._asdict(),
        "network": settings.network.name if settings.network else None,
        "is_default": best == DEFAULT,
        "reason": reason,
        **_commands(best, settings, faces),
        "people": len(np.unique(faces.labels[fold.test])),
        "enrolled": len(fold.train),
    }
    models = [
        choice._asdict() | {"open_set": figures.get(choice), "unready": None if choice in tried else outcomes[choice]}
        for choice in choices
    ]
    results = [
        result | {"open_set": figures.get(Choice(result["features"], result["method"]))}
        for result in comparison["results"]
    ]
    return comparison | {"recommendation": recommendation, "models": models, "results": results}


def recommended(tried: dict[Choice, Decisions]) -> tuple[Choice, str]:
    """A rival must make clearly fewer mistakes than the default on the same faces, and give no more false names."""
    default = tried[DEFAULT]
    rivals = {
        choice: decisions
        for choice, decisions in tried.items()
        if choice != DEFAULT and decisions.stranger_margins is not None and default.stranger_margins is not None
    }
    ranked = sorted(rivals, key=lambda choice: _mistakes(rivals[choice]).sum())
    better = [choice for choice in ranked if _mistakes(rivals[choice]).sum() < _mistakes(default).sum()]
    for choice in better:
        if _false_names(rivals[choice]) <= _false_names(default) and _is_clear(rivals[choice], default, len(rivals)):
            return choice, (
                f"It {_told(rivals[choice])}. The default {_told(default)}. The difference is too large to be chance."
            )
    if not better:
        verdict = "No other model that was tried does better." if rivals else "No other model could be tried in full."
    elif _false_names(rivals[better[0]]) > _false_names(default):
        verdict = f"Its closest rival, {better[0]}, gives more false names: it {_told(rivals[better[0]])}."
    else:
        verdict = f"Its closest rival, {better[0]}, is ahead by too little to count: it {_told(rivals[better[0]])}."
    return DEFAULT, f"It {_told(default)}. {verdict}"


def _named_rightly(decisions: Decisions) -> np.ndarray:
    return decisions.right & (decisions.margins >= 0)


def _named_wrongly(decisions: Decisions) -> np.ndarray:
    return ~decisions.right & (decisions.margins >= 0)


def _strangers_named(decisions: Decisions) -> np.ndarray:
    return np.zeros(0, bool) if decisions.stranger_margins is None else decisions.stranger_margins >= 0


def _false_names(decisions: Decisions) -> int:
    return int(_named_wrongly(decisions).sum() + _strangers_named(decisions).sum())


def _mistakes(decisions: Decisions) -> np.ndarray:
    return np.concatenate([~_named_rightly(decisions), _strangers_named(decisions)])


def _is_clear(rival: Decisions, default: Decisions, rivals: int) -> bool:
    """A sign test on the faces that just one of the two gets right, corrected for the number of rivals."""
    ours, theirs = _mistakes(rival), _mistakes(default)
    wins, losses = int((theirs & ~ours).sum()), int((ours & ~theirs).sum())
    is_large = wins - losses >= LEAST_GAIN * len(default.margins)
    return is_large and binomtest(wins, wins + losses, alternative="greater").pvalue <= CHANCE / rivals


def _told(decisions: Decisions) -> str:
    right, wrong, strangers = _named_rightly(decisions), _named_wrongly(decisions), _strangers_named(decisions)
    told = f"names {right.sum():,} of {len(right):,} test faces rightly and {wrong.sum():,} wrongly"
    return told + (f", and {strangers.sum():,} of {len(strangers):,} strangers' faces" if len(strangers) else "")


def _figures(decisions: Decisions) -> Record:
    strangers, curve = _strangers_named(decisions), []
    if decisions.stranger_margins is not None:
        highest = np.sort(decisions.stranger_margins)[::-1]
        for share in STRANGER_SHARES:
            passed = decisions.margins > highest[int(share * len(highest))]
            curve.append([share, float(np.mean(decisions.right & passed))])
    return {
        "probes": len(decisions.margins),
        "strangers": len(strangers),
        "right_names": float(_named_rightly(decisions).mean()),
        "wrong_names": float(_named_wrongly(decisions).mean()),
        "strangers_named": float(strangers.mean()) if len(strangers) else None,
        "right_names_by_strangers_named": curve,
    }


def _commands(choice: Choice, settings: Settings, faces: LabelledFaces) -> Record:
    """One that makes the model, and for any but the default one that changes a model that has the defaults."""
    options = [] if choice.features == DEFAULT_FEATURES else ["--features", choice.features]
    options += [] if choice.method == DEFAULT_METHOD else ["--method", choice.method]
    network = settings.network.name if settings.network else NO_NETWORK
    if network != (DEFAULT_NETWORK if choice.features == DEFAULT_FEATURES else NO_NETWORK):
        options += ["--network", network]
    if scaling := settings.features.scaling or (settings.network and settings.network.scaling):
        options += ["--scaling", scaling]
    people = ["--tree", faces.source] if faces.is_tree else ["NAME", "PHOTO"]
    cropped = [] if faces.cropped is None else ["--cropped" if faces.cropped else "--detect"]
    return {
        "command": shlex.join(["streamfaces", "enroll", "people.h5", *people, *cropped, *options]),
        "rebuild_command": None if choice == DEFAULT else shlex.join(["streamfaces", "rebuild", "MODEL", *options]),
    }
