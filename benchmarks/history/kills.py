"""What SIGKILL leaves of a history. Takes `index` or `watch` and a number of kills, by default 100 of each."""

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

from benchmarks.common import data_folder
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


def of_index(folder: Path, kills: int) -> str:
    """An archive is indexed again and again, each time killed until it is done, and compared with an unbroken run."""
    archive = shutil.copytree(data_folder() / "signers", folder / "archive")
    for photos in islice(lfw_split().enrolled.values(), 20):
        for photo in photos[:5]:
            shutil.copy(photo, archive)
    index(unbroken := new_model(folder / "unbroken.h5"), archive)
    expected, seeds, done, lost, twice = places_in(unbroken), count(), 0, 0, 0
    while done < kills:
        model = new_model(folder / f"{done}.h5")
        while done < kills and killed_index(model, archive, next(seeds)):
            check_whole(model)
            done += 1
        index(model, archive)
        lost, twice = lost + (expected - places_in(model)).total(), twice + (places_in(model) - expected).total()
    return f"`index`: {done} kills, of runs over {expected.total()} visits: {lost} lost, {twice} counted twice."


def of_watch(folder: Path, kills: int) -> str:
    """A camera shows one signer after another. The history must have each visit whose end was told as an event."""
    clips = [[frame.image for frame in islice(open_source(clips[0]), 0, 45, 3)] for clips in signers().values()]
    model, ended, lost, twice, lags = new_model(folder / "watched.h5"), 0, 0, 0, []
    with MjpegServer([picture for clip in clips for picture in clip], fps=10) as camera:
        for kill in range(kills):
            events, visits, killed = killed_watch(model, camera.url, folder / f"{kill}.jsonl", kill)
            check_whole(model)
            for event in events:
                clock, edge = datetime.fromisoformat(event["clock"]).timestamp(), event["event"]
                times = sum(abs((one.ended if edge == "end" else one.began) - clock) < SAME_TIME for one in visits)
                ended, lost = ended + (edge == "end"), lost + (edge == "end" and not times)
                twice += times > 1
            lags.append(killed - max(visit.ended for visit in visits))
    return (
        f"`watch --history`: {kills} kills after {ended} finished visits: {lost} lost, {twice} counted twice. "
        f"The last stored sighting lay {np.median(lags):.2f} s before the kill, and at most {max(lags):.2f} s."
    )


if __name__ == "__main__":
    for command in sys.argv[1:2] or ["index", "watch"]:
        with tempfile.TemporaryDirectory() as name:
            print({"index": of_index, "watch": of_watch}[command](Path(name), int((*sys.argv[2:], 100)[0])))
