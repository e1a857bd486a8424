"""What SIGKILL leaves of a history. Takes the number of kills of each command, by default 100."""

import shutil
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing
from datetime import datetime
from itertools import count, islice
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, table
from benchmarks.protocols import lfw_split, signers
from streamfaces import Recognizer, open_source
from streamfaces.history.database import history_path
from tests.support.history import index, killed_index, killed_watch, visits_of
from tests.support.servers import MjpegServer

SAME_TIME = 0.002  # seconds; events are rounded to milliseconds


def new_model(path: Path) -> Path:
    Recognizer.create().save(path)
    return path


def check_whole(model: Path) -> None:
    with closing(sqlite3.connect(history_path(model))) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def places_in(model: Path) -> Counter:
    return Counter((visit.source, round(visit.time)) for visit in visits_of(model))


def of_index(folder: Path, kills: range) -> Counter:
    """An archive is indexed again and again, each time killed until it is done, and compared with an unbroken run."""
    archive = shutil.copytree(data_folder() / "signers", folder / "archive")
    for photos in islice(lfw_split().enrolled.values(), 20):
        for photo in photos[:5]:
            shutil.copy(photo, archive)
    index(unbroken := new_model(folder / "unbroken.h5"), archive)
    expected, seeds, tally = places_in(unbroken), count(kills.start), Counter()
    while tally["kills"] < len(kills):
        model = new_model(folder / f"{tally['kills']}.h5")
        while tally["kills"] < len(kills) and killed_index(model, archive, next(seeds)):
            check_whole(model)
            tally["kills"] += 1
        index(model, archive)
        found = places_in(model)
        tally.update(visits=expected.total(), lost=(expected - found).total(), twice=(found - expected).total())
    return tally


def of_watch(folder: Path, kills: range) -> tuple[Counter, list[float]]:
    """A camera shows one signer after another. The history must have each visit whose end was told as an event.

    Also gives the seconds from the last stored sighting to each kill.
    """
    clips = [[frame.image for frame in islice(open_source(clips[0]), 0, 45, 3)] for clips in signers().values()]
    model, tally, lags = new_model(folder / "watched.h5"), Counter(kills=len(kills)), []
    with MjpegServer([picture for clip in clips for picture in clip], fps=10) as camera:
        for kill in kills:
            events, visits, killed = killed_watch(model, camera.url, folder / f"{kill}.jsonl", kill)
            check_whole(model)
            for event in events:
                clock, edge = datetime.fromisoformat(event["clock"]).timestamp(), event["event"]
                times = sum(abs((one.ended if edge == "end" else one.began) - clock) < SAME_TIME for one in visits)
                tally.update(visits=int(edge == "end"), lost=int(edge == "end" and not times), twice=int(times > 1))
            lags.append(killed - max(visit.ended for visit in visits))
    return tally, lags


def section(indexed: Counter, watched: Counter, lags: list[float]) -> str:
    tallies = {"`index`, against an unbroken run": indexed, "`watch --history`, against its events": watched}
    rows = [[title, *(tally[key] for key in ("kills", "visits", "lost", "twice"))] for title, tally in tallies.items()]
    return f"""## The history and crashes

{table(["SIGKILL at a random moment", "Kills", "Finished visits", "Lost", "Counted twice"], rows)}

After `watch`, the last stored sighting lay {np.median(lags):.1f} s before the kill in the median, and \
{max(lags):.1f} s at most."""


def report(kills: int = 100) -> str:
    with tempfile.TemporaryDirectory() as name:
        return section(of_index(Path(name), range(kills)), *of_watch(Path(name), range(kills)))


if __name__ == "__main__":
    print(report(*map(int, sys.argv[1:])))
