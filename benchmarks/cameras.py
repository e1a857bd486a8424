"""`serve` with twelve cameras, and what an idle one costs: `python -m benchmarks.cameras [SECONDS]`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.common import headline, table
from benchmarks.rtsp_cameras import EMPTY, FPS, PRESENT, RtspCamera, save_model, video_of, visitors
from benchmarks.watch import SFace
from tests.support.receivers import Broker, Subscriber
from tests.support.servers import wait_until
from tests.support.service import serving

IDLE_SCENES = {"still": "Still", "clock": "Still, with a clock in the picture", "moving": "A sixth of it always moves"}
FROZEN = {"frozen": "One picture without noise, which takes the least decoding"}
WITH_FACES, IDLE_EACH = 3, 3
IDLE_CAMERAS = 6
SETTLING, IDLE_SECONDS = 4, 20
PEER_FRAMES = 2 * (EMPTY + PRESENT)
DECODE_ONLY = """
import sys, threading, av
def decode():
    with av.open(sys.argv[1], container_options={"rtsp_transport": "tcp"}) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for frame in container.decode(video=0):
            pass
for _ in range(int(sys.argv[2])):
    threading.Thread(target=decode).start()
"""


def cores_used(pids: list[int], seconds: float) -> list[float]:
    def spent() -> np.ndarray:
        return np.array([sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids])

    before = spent()
    time.sleep(seconds)
    return list((spent() - before) / seconds)


def settle(client) -> None:
    wait_until(lambda: all(camera["frame"] is not None for camera in client.get("api/cameras").json()), 60)
    time.sleep(SETTLING)


def twelve_cameras(folder: Path, seconds: float) -> dict[str, str]:
    cast = visitors()
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(folder))
        subscriber = stack.enter_context(Subscriber(broker))
        step = len(cast) // WITH_FACES * (EMPTY + PRESENT) + 2 * FPS
        doors = {
            f"door{n}": stack.enter_context(RtspCamera(video_of("visits", folder), folder / f"door{n}", n * step))
            for n in range(WITH_FACES)
        }
        sources = {name: door.url for name, door in doors.items()}
        for kind in IDLE_SCENES:
            camera = stack.enter_context(RtspCamera(video_of(kind, folder), folder / kind))
            sources |= {f"{kind}{n}": camera.url for n in range(IDLE_EACH)}
        process, client = stack.enter_context(serving(folder, sources, mqtt={"url": broker.url}, history={}))
        settle(client)
        began, before = time.monotonic(), client.get("api/cameras").json()
        (cores,) = cores_used([process.pid], seconds)
        ended, after = time.monotonic(), client.get("api/cameras").json()
        peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    heard = [(at, json.loads(payload)) for at, topic, payload in subscriber.messages if topic.endswith("/events")]
    begins = [(at, event) for at, event in heard if event["event"] == "begin" and began <= at]
    delays: dict[bool, list[float]] = {True: [], False: []}
    for camera, door in doors.items():
        for sent, number in door.sent:
            if number % (EMPTY + PRESENT) == EMPTY and began <= sent <= ended - 2:
                name = cast[number // (EMPTY + PRESENT)][0]
                own = [at - sent for at, event in begins if (event["camera"], event["name"]) == (camera, name)]
                delays[bool(name)].append(min((one for one in own if 0 < one < PRESENT / FPS), default=np.inf))
    every = delays[True] + delays[False]
    dropped = sum(camera["dropped"] for camera in after) - sum(camera["dropped"] for camera in before)
    return {
        "Visits, and those missed or misnamed": f"{len(every)}, {np.isinf(every).sum()}",
        "`begin` of an enrolled person: median, slowest": f"{np.median(delays[True]):.2f} s, {max(delays[True]):.2f} s",
        "`begin` of a stranger, which first waits for a name: slowest": f"{max(delays[False], default=np.nan):.2f} s",
        "Frames dropped": f"{dropped / (len(sources) * FPS * seconds):.1%}",
        "Cores used": f"{cores:.2f}",
        "Peak memory": f"{peak:.0f} MB",
    }


def peer_cameras(folder: Path) -> float:
    """Cameras of the same mix, if each core ran loops on one thread, and nothing else ran."""
    peer, costs = SFace(), []
    cv2.setNumThreads(1)
    for kind in ("visits", "still"):
        began = time.process_time()
        frames = len(peer.run(video_of(kind, folder), PEER_FRAMES)[1])
        costs.append((time.process_time() - began) / frames)
    return os.cpu_count() / (FPS * np.average(costs, weights=[WITH_FACES, len(IDLE_SCENES) * IDLE_EACH]))


def idle_cost(folder: Path, kind: str) -> list[str]:
    with (
        RtspCamera(video_of(kind, folder), folder / kind) as camera,
        serving(folder, {f"idle{n}": camera.url for n in range(IDLE_CAMERAS)}) as (process, client),
        subprocess.Popen([sys.executable, "-c", DECODE_ONLY, camera.url, str(IDLE_CAMERAS)]) as bare,
    ):
        try:
            settle(client)
            ours, decoding = cores_used([process.pid, bare.pid], IDLE_SECONDS)
        finally:
            bare.kill()
    return [
        (IDLE_SCENES | FROZEN)[kind],
        f"{decoding / IDLE_CAMERAS:.1%}",
        f"{ours / IDLE_CAMERAS:.1%}",
        f"{ours / decoding:.2f}",
    ]


def report(folder: Path, seconds: float = 45) -> str:
    save_model(folder / "home.h5")
    rows = twelve_cameras(folder, seconds)
    rows["Cameras that an OpenCV loop of YuNet and SFace carries"] = carried = f"{peer_cameras(folder):.1f}"
    summary = headline(
        "`serve` with twelve 720p cameras",
        f"{rows['Cores used']} cores, {rows['Peak memory']}",
        f"An OpenCV loop of YuNet and SFace carries {carried} cameras",
    )
    idle = [idle_cost(folder, kind) for kind in IDLE_SCENES | FROZEN]
    return (
        f"## Twelve cameras\n\n{summary}\n\n"
        f"`serve` runs at its defaults with a history, for {seconds:.0f} s, on twelve 1280x720 H.264 "
        f"streams of {FPS} frames a second and 2 Mbit/s. "
        "At three of them a signer comes for four seconds in every eight, "
        "and three each show one of the idle scenes below. MediaMTX and Mosquitto run on the same cores. A delay runs "
        "from when the camera sends the visit's first frame to when a subscriber has the event. The OpenCV loop's "
        "figure comes from its processor time for a frame of the same videos.\n\n"
        + table(["", "Measured"], rows.items())
        + f"\n\nThe share of a core that an idle camera takes: the whole process with {IDLE_CAMERAS} of them, beside a "
        "process that only receives and decodes the same streams at the same time, and converts no frame.\n\n"
        + table(["Scene", "Decoding alone", "`serve`", "Ratio"], idle)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print(report(Path(name), *map(float, sys.argv[1:])))
