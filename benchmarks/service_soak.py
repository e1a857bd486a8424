"""`serve` while all around it restarts, and when it is killed: `python -m benchmarks.service_soak [MINUTES]`."""

import json
import os
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
import psutil
import requests

from benchmarks.common import table
from benchmarks.rtsp_cameras import FPS, RtspCamera, save_model, video_of
from streamfaces import Recognizer, open_source
from streamfaces.history import History
from tests.support.receivers import Broker, Hook, Subscriber
from tests.support.servers import MjpegServer, wait_until
from tests.support.service import TOKEN, serving

SIZE = (640, 360)
PASSWORD = "Soak-pw-81xQ"
DOWN_SECONDS, UP_SECONDS = 12, 18
EARLY_KILLS, EARLY_LIFE = 3, 20  # seconds
PARTS = 4


def follow(events, heard: list) -> None:
    with suppress(requests.RequestException):  # the service is killed in the end
        heard.extend(event for _, event in events)


def restarting(parts: list, process: psutil.Process, client, minutes: float) -> tuple[int, np.ndarray]:
    """The number of restarts, and each second's memory, open files and threads."""
    samples, restarts, end = [], 0, time.monotonic() + 60 * minutes

    def watch(seconds: int) -> None:
        for _ in range(seconds):
            samples.append((process.memory_info().rss / 1e6, process.num_fds(), process.num_threads()))
            client.get("api/cameras/door/picture")
            time.sleep(1)

    for part in cycle(parts):
        if time.monotonic() >= end:
            break
        part.stop()
        watch(DOWN_SECONDS)
        part.start()
        watch(UP_SECONDS)
        restarts += 1
    return restarts, np.array(samples)


def compared(sent: list[dict], received: list[dict]) -> str:
    received = [event for event in received if event in sent]
    once = [event for event, _ in groupby(received)]
    lost = sum(event not in received for event in sent)
    return f"{lost} lost, {len(received) - len(once)} repeated, {'in order' if once == sent else 'NOT in order'}"


def report(folder: Path, minutes: float = 20) -> str:
    save_model(model := folder / "home.h5")
    video = video_of("visits", folder, SIZE)
    with ExitStack() as stack:
        broker, hook = stack.enter_context(Broker(folder, PASSWORD)), stack.enter_context(Hook())
        subscriber = stack.enter_context(Subscriber(broker, "soak"))
        cameras = {
            "door": RtspCamera(video, folder / "door", password=PASSWORD),
            "yard": RtspCamera(video, folder / "yard", 40 * FPS, password=PASSWORD),
            "desk": MjpegServer((frame.image for frame in open_source(video)), fps=FPS, password=PASSWORD),
        }
        urls = {
            name: stack.enter_context(camera).url.replace(PASSWORD, "${SECRET}") for name, camera in cameras.items()
        }
        sources = urls | {
            "door": {"source": urls["door"], "record": "door.h5", "around_faces": True, "keep_size": "50MB"}
        }
        settings = {
            "env": os.environ | {"SECRET": PASSWORD, "TOKEN": TOKEN},
            "server": {"token": "${TOKEN}"},
            "history": {},
            "mqtt": {"url": broker.url.replace(PASSWORD, "${SECRET}")},
            "webhooks": [{"url": hook.url}],
        }
        for kill in range(EARLY_KILLS):
            with serving(folder, sources, **settings):
                time.sleep(EARLY_LIFE + kill / 3)
        with serving(folder, sources, **settings) as (process, client):
            heard: list[dict] = []
            events = client.events(headers={"Last-Event-ID": "an-earlier-run"})
            threading.Thread(target=follow, args=(events, heard), daemon=True).start()
            service = psutil.Process(process.pid)
            restarts, samples = restarting([broker, hook, *cameras.values()], service, client, minutes)
            sent = heard.copy()
            wait_until(lambda: sent[-1] in hook.events and sent[-1] in subscriber.events)
            said = [" ".join(service.cmdline()), client.get("api/cameras").text, client.get("api/visits").text]
        wait_until(lambda: subscriber.latest["streamfaces/status"] == b"offline")
    with History(model) as history:
        stored = list(history.visits())
        pictures = sum(history.picture(visit.id) is not None for visit in stored)
        integrity = history.database.value("PRAGMA integrity_check")
    clocks = {(visit.source, visit.name, round(visit.ended, 1)) for visit in stored}
    ends = [event for event in sent if event["event"] == "end" and event["name"]]
    unstored = sum(
        not any((event["camera"], event["name"]) == one[:2] and abs(one[2] - _unix(event)) < 0.2 for one in clocks)
        for event in ends
    )
    files = [path for pattern in ("home.h5*", "door*.h5", "serve.log", "*.toml") for path in folder.glob(pattern)]
    texts = [*(path.read_bytes() for path in files), *(payload for *_, payload in subscriber.messages)]
    texts += [text.encode() for text in (*said, json.dumps(hook.events))]
    outcomes = [
        ("Events", f"{len(sent):,}, of which {sum(event['event'] == 'offline' for event in sent)} `offline`"),
        ("At the broker", compared(sent, subscriber.events)),
        ("At the webhook", compared(sent, hook.events)),
        ("The model after the kills", f"opens, with {len(Recognizer.load(model).people)} people"),
        ("The history", f"{len(stored):,} visits, {pictures:,} with a picture; SQLite's check: {integrity}"),
        ("Ended visits of enrolled people that it lacks", f"{unstored} of {len(ends):,}"),
        ("Passwords or tokens found", sum(secret.encode() in text for text in texts for secret in (PASSWORD, TOKEN))),
    ]
    parts = [np.median(part, axis=0) for part in np.array_split(samples, PARTS)]
    levels = [[number, *(f"{value:.0f}" for value in part)] for number, part in enumerate(parts, 1)]
    return (
        f"## A service through restarts\n\n`serve` with two RTSP cameras and an MJPEG one at 640x360, a history and a "
        f"recording. It is killed {EARLY_KILLS} times, runs for {minutes:.0f} minutes, and is killed again. Meanwhile "
        f"the broker, the webhook and each camera in turn are down for {DOWN_SECONDS} s, {restarts} times in all. "
        "What the receivers got is compared with the API's stream of events. Secrets are sought in the log, the "
        "command line, all messages, the API's answers and the service's files.\n\n"
        + table(["", "Measured"], outcomes)
        + "\n\n"
        + table(["Quarter of the run, medians", "Memory, MB", "Open files", "Threads"], levels)
    )


def _unix(event: dict) -> float:
    return datetime.fromisoformat(event["clock"]).timestamp()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(report(Path(name), *map(float, sys.argv[1:])))
