"""Filling a history, and killing the commands that write one."""

import math
import random
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.history import History
from streamfaces.history.database import history_path
from streamfaces.history.indexing import Indexer, files_in
from streamfaces.history.sighting import Sighting
from streamfaces.live.engine import Options
from streamfaces.live.views import View
from tests.support.cli import json_lines, start
from tests.support.faces import demo_recognizer
from tests.support.servers import wait_until


def index(model, *sources, progress=lambda share: None, keep=math.inf):
    """What the command does, in this process."""
    files = files_in(map(str, sources))
    with History(model, create=True) as history:
        indexer = Indexer(history, Recognizer.load(model).store, Options(learn=False), keep, progress)
        indexer.run(files)
    return indexer


def visits_of(model, **wanted):
    with History(model) as history:
        return list(history.visits(**wanted))


def shot(*names, level=0):
    """A 480x270 picture of the demo's portraits side by side. Each `level` makes another file of it."""
    picture = np.full((270, 480, 3), 200 - level, np.uint8)
    for place, name in enumerate(names):
        picture[9:261, 12 + 240 * place : 228 + 240 * place] = cv2.resize(portrait(name), (216, 252))
    return picture


def photo(path, *names, level=0):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", shot(*names, level=level))[1])
    return path


@cache
def view_of(name):
    (face,) = next(demo_recognizer().identify(portrait(name))).faces
    return View(face.crop, face.box)


def add_visits(model, spans, name=None, face="collins", camera="door"):
    """As a camera would, for pairs of Unix times. Gives their ids."""
    person = name and Recognizer.load(model).model.gallery.person(name).id
    with History(model, create=True) as history, history.keeper.transaction():
        source = history.database.value("INSERT INTO sources (name) VALUES (?) RETURNING id", camera)
        sightings = [Sighting(began, ended, 0, person, None, [view_of(face)]) for began, ended in spans]
        return [history.keeper.add(source, sighting, math.inf) for sighting in sightings]


def bytes_of_history(model):
    """With its journal. Another process reads them, since closing the file here would drop SQLite's locks."""
    code = "import sys; [sys.stdout.buffer.write(open(name, 'rb').read()) for name in sys.argv[1:]]"
    return subprocess.check_output([sys.executable, "-c", code, *model.parent.glob(f"{model.name}.history*")])


def _count(model):
    return len(visits_of(model)) if history_path(model).exists() else 0


def killed_index(model, source, seed):
    """Kills `index` soon after it has stored something. Gives whether it was still running."""
    before = _count(model)
    with start("index", model, source) as process:
        wait_until(lambda: process.poll() is not None or _count(model) > before, 60)
        time.sleep(random.Random(seed).uniform(0, 0.3))
        running = process.poll() is None
        process.kill()
    return running


def killed_watch(model, url, events: Path, seed):
    """Kills `watch --history` some time after a visit has begun. Gives its events, its visits and the kill's time."""
    before = _count(model)
    with start("watch", model, url, "--history", "--no-learn", "--events", events) as process:
        wait_until(lambda: _count(model) > before, 60)
        time.sleep(random.Random(seed).uniform(0, 4))
        process.kill()
        killed = time.time()
    return json_lines(events.read_text()), visits_of(model)[before:], killed
