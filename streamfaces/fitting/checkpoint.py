"""The state of an unfinished fit, and its file. It holds no name and no path."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from streamfaces.errors import StorageError
from streamfaces.fitting.faces import Tally
from streamfaces.fitting.summary import Summary
from streamfaces.storage.arrays import Arrays, json_array, json_value, under, within
from streamfaces.storage.atomic import remove_drafts
from streamfaces.storage.model_file import reading, write_file
from streamfaces.subspace.moments import Moments
from streamfaces.subspace.pca import Eigenspace
from streamfaces.subspace.reservoir import Reservoir

FORMAT = "streamfaces-checkpoint"
VERSION = 1


@dataclass(frozen=True, eq=False)
class State:
    run: str  # the mark of the inputs and options
    stamps: dict[str, str]  # of the datasets, by place
    reservoir: Reservoir  # changes in place; offering it rows again does no harm
    passes: int = 0  # finished
    learned: Summary | None = None  # by those
    current: Summary = field(default_factory=lambda: Summary((0, 0), Tally()))  # of the pass under way


def save_checkpoint(path: Path, state: State) -> None:
    keys, rows = state.reservoir.state()
    facts = {"run": state.run, "stamps": state.stamps, "passes": state.passes, "capacity": state.reservoir.capacity}
    arrays = {"facts": json_array(facts), "keys": keys, "rows": rows, **under("current", _arrays(state.current))}
    write_file(path, FORMAT, VERSION, arrays | (under("learned", _arrays(state.learned)) if state.learned else {}))


def load_checkpoint(path: Path) -> State:
    try:
        with reading(path, FORMAT, VERSION) as arrays:
            facts = json_value(arrays["facts"])
            state = State(facts["run"], facts["stamps"], Reservoir(facts["capacity"]), facts["passes"])
            state.reservoir.absorb(arrays["keys"], arrays["rows"])
            learned = _summary(within(arrays, "learned")) if state.passes else None
            return replace(state, learned=learned, current=_summary(within(arrays, "current")))
    except StorageError as error:
        raise StorageError(f"{error} Deleting it lets the fit begin again.") from error


def remove_checkpoint(path: Path) -> None:
    path.unlink(missing_ok=True)
    remove_drafts(path)


def _arrays(summary: Summary) -> Arrays:
    arrays = {"facts": json_array({"position": summary.position, "tally": asdict(summary.tally)})}
    for name, part in (("space", summary.space), ("sums", summary.sums)):
        if part:
            arrays |= under(name, {key: np.atleast_1d(value) for key, value in vars(part).items()})
    return arrays


def _summary(arrays: Arrays) -> Summary:
    facts, space, sums = json_value(arrays["facts"]), within(arrays, "space"), within(arrays, "sums")
    summary = Summary(tuple(facts["position"]), Tally(**facts["tally"]))
    if space:
        weight, total = space["weight"].item(), space["total_variance"].item()
        return replace(summary, space=Eigenspace(space["mean"], space["components"], space["variances"], weight, total))
    if sums:
        scatter, weight = sums["scatter"].item(), sums["weight"].item()
        return replace(summary, sums=Moments(sums["product"], sums["offset"], scatter, weight))
    return summary
