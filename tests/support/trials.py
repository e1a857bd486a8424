"""Live runs and kills, for the tests in a quick form and for the benchmarks in full."""

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from streamfaces import Recognizer, open_source
from streamfaces.demo import portrait, scene
from streamfaces.recording.differences import verify
from streamfaces.recording.reader import Recording
from streamfaces.recording.replay import Replay
from tests.support.cli import COMMAND
from tests.support.servers import MjpegServer, wait_until

COMMANDS = ("record", "watch", "enroll")


@dataclass(frozen=True)
class LiveRun:
    frames: int
    dropped: int
    reconnects: int
    learning_steps: int
    ica_refreshes: int
    identical: bool


@dataclass(frozen=True)
class Kill:
    command: str
    had_recording: bool = False
    seconds_lost: float = 0.0


def live_run(recognizer: Recognizer, pictures: list[np.ndarray], path: Path, steps: int, frames: int) -> LiveRun:
    """Watches a camera that is too fast and hangs up once, until enough has happened, and replays that."""
    results, learned, refreshes = [], {recognizer.model.basis.faces_seen}, recognizer.model.basis.ica_refreshes
    with MjpegServer(pictures, fps=120) as server, open_source(server.url) as source:
        enough = False
        for result in recognizer.watch(source, record=path):
            if enough:  # a frame later, so that the recording holds the last learning step that was counted
                source.close()
            results.append(result.to_dict())
            learned.add(recognizer.model.basis.faces_seen)
            refreshed = recognizer.model.basis.ica_refreshes - refreshes
            if len(results) % 25 == 0:  # falls behind, so that frames are dropped
                sent = server.sent
                wait_until(lambda: server.sent > sent + 5)  # noqa: B023
            if len(results) == 20:
                server.drop()
            if len(results) == 40:
                recognizer.enroll("Hopper", portrait("hopper"))
            enough = (
                source.dropped and source.reconnects and refreshed and len(learned) > steps and len(results) >= frames
            )
            enough = enough or len(results) > 20 * frames
    with Replay(path, seeking=False) as replay:
        same = [result.to_dict() for result in replay.results()] == results
        return LiveRun(len(results), source.dropped, source.reconnects, len(replay.learned), refreshed, same)


def kills(folder: Path, count: int, seed: int = 0) -> Iterator[Kill]:
    """Raises if a file does not open or verify, or if a finished enrolment is gone."""
    rng, model, photo = random.Random(seed), folder / "model.h5", folder / "photo.png"
    cv2.imwrite(str(photo), portrait("collins"))
    began = time.monotonic()
    subprocess.run([*COMMAND, "enroll", model, "first", photo], check=True, capture_output=True)
    usual, enrolled = time.monotonic() - began, {"first"}
    with MjpegServer(list(scene())) as server:
        for number in range(count):
            command, name, path = COMMANDS[number % 3], f"person {number}", folder / f"{number}.h5"
            arguments = {
                "record": [server.url, path],
                "watch": [model, server.url, "--record", path, "--jsonl", "-"],
                "enroll": [model, name, photo],
            }[command]
            # An enrolment writes at its end.
            delay = usual * rng.uniform(0.6, 1.3) if command == "enroll" else rng.uniform(0.2, usual + 3)
            with tempfile.TemporaryFile("w+") as output:
                process = subprocess.Popen([*COMMAND, command, *arguments], stdout=output, stderr=subprocess.DEVNULL)
                time.sleep(delay)
                killed_at = time.time()
                process.kill()
                status = process.wait()
                output.seek(0)
                lines = output.read().split("\n")[:-1]
            assert status <= 0, f"{command} failed by itself"
            if command == "enroll":
                enrolled |= {name} if lines else set()
                usual *= 0.95 if status == 0 else 1.03  # follows the machine's load
            assert enrolled <= set(Recognizer.load(model).people)
            assert path.exists() or not lines or command == "enroll"
            yield Kill(command, True, _seconds_lost(path, killed_at, lines)) if path.exists() else Kill(command)
            path.unlink(missing_ok=True)


def _seconds_lost(path: Path, killed_at: float, lines: list[str]) -> float:
    with Recording(path) as recording:
        index, watched = recording.index, recording.watched
    assert sum(1 for _ in open_source(path)) == len(index)
    if not watched:
        return killed_at - (index["clock"][-1] if len(index) else path.stat().st_mtime)
    with Replay(path, seeking=False) as replay:
        for position, result in enumerate(replay.results()):
            verify(replay, position, result)
    times = [json.loads(line)["time"] for line in lines]
    return max(times[-1] - (index["time"][-1] if len(index) else times[0]), 0) if times else 0.0
