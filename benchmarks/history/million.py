"""A history of made visits: the time and memory of each use. Takes the number of visits, by default a million."""

import math
import sys
import tempfile
import time
from datetime import date, timedelta
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import best_time, table
from benchmarks.measured import run
from benchmarks.protocols import lfw_split
from streamfaces import Recognizer
from streamfaces.history import History
from streamfaces.history.database import history_path
from streamfaces.history.describing import packed
from streamfaces.history.photos import subject_of
from streamfaces.history.search import sketch_of
from streamfaces.history.sighting import Sighting, prepared
from streamfaces.model.matching.metric import unit
from streamfaces.model.matching.second_opinion import embedding_in
from streamfaces.server.editor import Editor
from streamfaces.server.history_view import HistoryView

PEOPLE, CAMERAS, DAYS = 200, 10, 30
BLOCK = 20_000
SCATTER, COMMON = 0.7, 0.42  # give one person's visits a likeness of 0.67, and strangers 0.1
ADDED = 50


def enrolled(path: Path, people: int = PEOPLE) -> Recognizer:
    recognizer = Recognizer.open(path)
    recognizer.enroll_many({name: photos[:1] for name, photos in islice(lfw_split().training.items(), people)})
    recognizer.save()
    return recognizer


def fill(history: History, recognizer: Recognizer, count: int) -> None:
    """Half of the visits are of the enrolled people, and the others of strangers who come twice."""
    rng, database, people = np.random.default_rng(0), history.database, recognizer.model.gallery.people
    known = recognizer.model.matcher.network.samples.astype(np.float32)
    width, start = embedding_in(known).shape[1], time.time() - DAYS * 86_400
    common = COMMON * unit(embedding_in(known).mean(axis=0))
    crop = cv2.imdecode(np.frombuffer(people[0].samples[0], np.uint8), cv2.IMREAD_COLOR)
    jpeg = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 10])[1].tobytes()
    with history.keeper.transaction():
        for camera in range(CAMERAS):
            database.run("INSERT INTO sources (name) VALUES (?)", str(camera))
        for person in people:
            database.run("INSERT INTO groups (person, named_by) VALUES (?, 'engine')", person.id)
    for first in range(0, count, BLOCK):
        who = np.where(np.arange(BLOCK) % 2, rng.integers(len(people), size=BLOCK), len(people) + np.arange(BLOCK) // 4)
        strangers = unit(common + unit(rng.standard_normal((BLOCK // 4, width), np.float32)))
        faces = np.vstack([embedding_in(known), strangers])[who]
        faces = unit(faces + SCATTER * unit(rng.standard_normal(faces.shape, np.float32)))
        settings = unit(rng.standard_normal((BLOCK, known.shape[1] - width), np.float32))
        groups = 1 + np.where(who < len(people), who, who + first // 4)
        with database.writing():
            for visit, group, face, bits in zip(
                range(first + 1, count + 1),
                groups.tolist(),
                np.hstack([faces, settings]),
                sketch_of(faces),
                strict=False,
            ):
                began = start + visit / count * DAYS * 86_400
                times = began, began + visit % 20, math.inf, 0
                database.run("INSERT OR IGNORE INTO groups (id) VALUES (?)", group)
                row = "?, ?, '', ?, ?, ?, ?, ?, NULL, 0, 0, 90, 110"
                database.run(f"INSERT INTO visits VALUES ({row})", visit, 1 + visit % CAMERAS, group, *times)
                database.run("INSERT INTO crops VALUES (?, 0, ?)", visit, jpeg)
                database.run("INSERT INTO embeddings VALUES (?, ?)", visit, packed(face))
                database.run("INSERT INTO sketches VALUES (NULL, ?, ?)", visit, bits.tobytes())


def adding(history: History, recognizer: Recognizer) -> list[float]:
    """Seconds for each of some real strangers, each in a transaction of its own. The network has been asked before."""
    model, times = recognizer.model, []
    for photo in [photo for photos in lfw_split().enrolled.values() for photo in photos[:2]][: ADDED + 1]:
        sighting = Sighting(time.time(), time.time(), 0, None, None, prepared([subject_of(photo, "yunet")], model))
        began = time.perf_counter()
        with history.keeper.transaction():
            history.keeper.add(1, sighting, math.inf)
        times.append(time.perf_counter() - began)
    return times[1:]  # the first reads the sketches


def measured(path: Path) -> list[list[str]]:
    recognizer, out = Recognizer.load(path), path.with_name("out.jsonl")
    name, photos = next(iter(lfw_split().training.items()))
    rows = []
    with History(path) as history:
        view = HistoryView(history, recognizer, Editor(recognizer))
        for title, work in {
            "A day's timeline in the page": lambda: view.timeline(str(date.today() - timedelta(DAYS // 2))),
            "The strangers in the page": lambda: view.strangers(False, 24),
            "One person's visits, from Python": lambda: list(history.visits(name=name)),
        }.items():
            rows.append([title, f"{best_time(work)[0]:.3f}", ""])
        times = adding(history, recognizer)
        title = f"Adding a stranger's visit, without the network's time: median and slowest of {ADDED}"
        rows.append([title, f"{np.median(times):.4f}, {max(times):.4f}", ""])
    for title, options in {"--name": [name], "--like": photos[:1], "--daily": ["--from", "yesterday"]}.items():
        seconds, peak = min(run("visits", path, title, *options, "--jsonl", out, "--overwrite") for _ in range(3))
        lines = len(out.read_text().splitlines())
        rows.append([f"`visits {title}`, {lines:,} lines", f"{seconds:.2f}", f"{peak:.0f}"])
    for command, argument in (("index", photos[0]), ("forget", name)):
        seconds, peak = run(command, path, argument)
        rows.append([f"`{command}`", f"{seconds:.1f}", f"{peak:.0f}"])
    return rows


def report(count: int = 1_000_000) -> str:
    with tempfile.TemporaryDirectory() as folder:
        recognizer = enrolled(path := Path(folder, "made.h5"))
        with History(path, create=True) as history:
            fill(history, recognizer, count)
        size, rows = history_path(path).stat().st_size, measured(path)
    return f"""## A large history

Made visits of {CAMERAS} cameras in {DAYS} days, half of them by {PEOPLE} enrolled people. Their embeddings scatter \
as the network's do. Each has one small crop, and the file takes {size / 1e9:.1f} GB.

{table([f"{count:,} visits", "Seconds", "MB"], rows)}"""


if __name__ == "__main__":
    print(report(*map(int, sys.argv[1:])))
