"""The whole `watch` command beside an OpenCV loop of YuNet and LBPH."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder, table
from benchmarks.protocols import signers
from streamfaces import Recognizer, open_source
from streamfaces.faces.weights import YUNET

COMMAND = [sys.executable, "-m", "streamfaces"]
PEER_FRAMES = 1300  # its pace is steady, and its start is not counted
PEER_CROPS = 20


def network() -> dict[str, str]:
    return {"features": str(data_folder() / "weights" / "MobileFaceNet_foamliu.onnx"), "scaling": "imagenet"}


def joined_clips(path: Path, repeats: int, *filters: str) -> Path:
    """All the signers' clips end to end, as H.264 like the originals."""
    clips = sorted(clip for clips in signers().values() for clip in clips)
    inputs = [argument for clip in clips for argument in ("-i", str(clip))]
    graph = ",".join([f"concat=n={len(clips)}", "setpts=N/30/TB", *filters])
    once = path.with_name(f"once-{path.name}")
    ffmpeg(*inputs, "-filter_complex", graph, "-r", "30", "-preset", "veryfast", "-pix_fmt", "yuv420p", once)
    ffmpeg("-stream_loop", repeats - 1, "-i", once, "-c", "copy", path)
    return path


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def signers_model(path: Path, **settings: str) -> Path:
    recognizer = Recognizer.create(**settings)
    recognizer.enroll_many({name: clips[:1] for name, clips in list(signers().items())[:2]})
    recognizer.save(path)
    return path


def ours(model: Path, video: Path) -> tuple[float, list[bool]]:
    """Frames per second of the command from start to exit, and which frames have a face."""
    copy, lines = model.with_name("watched.h5"), model.with_name("watched.jsonl")
    copy.write_bytes(model.read_bytes())
    start = time.perf_counter()
    subprocess.run([*COMMAND, "watch", copy, video, "--jsonl", lines], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    found = [bool(json.loads(line)["faces"]) for line in lines.read_text().splitlines()]
    return len(found) / seconds, found


class Peer:
    def __init__(self) -> None:
        weights = Path(os.environ["STREAMFACES_WEIGHTS"], YUNET.file)
        self.detector = cv2.FaceDetectorYN.create(str(weights), "", (640, 480))
        self.recogniser = cv2.face.LBPHFaceRecognizer.create()
        crops, labels = [], []
        for label, clips in enumerate(list(signers().values())[:2]):
            faces = [crop for frame in open_source(clips[0]) for crop in self.faces(frame.image)[:1]]
            crops += [faces[index] for index in np.linspace(0, len(faces) - 1, PEER_CROPS).astype(int)]
            labels += [label] * PEER_CROPS
        self.recogniser.train(crops, np.array(labels))

    def faces(self, image: np.ndarray) -> list[np.ndarray]:
        self.detector.setInputSize(image.shape[1::-1])
        found = self.detector.detect(image)[1]
        boxes: Iterable = [] if found is None else found[:, :4].clip(0).astype(int)
        cuts = (image[y : y + height, x : x + width] for x, y, width, height in boxes)
        return [cv2.resize(cv2.cvtColor(cut, cv2.COLOR_BGR2GRAY), (64, 64)) for cut in cuts if cut.size]

    def run(self, video: Path, limit: int) -> tuple[float, list[bool]]:
        capture, found, start = cv2.VideoCapture(str(video)), [], time.perf_counter()
        while len(found) < limit and (read := capture.read())[0]:
            found.append(bool([self.recogniser.predict(face) for face in self.faces(read[1])]))
        return len(found) / (time.perf_counter() - start), found

    def at_its_best(self, video: Path, limit: int) -> tuple[float, list[bool]]:
        threads = []
        for count in (1, os.cpu_count() or 1):
            cv2.setNumThreads(count)
            threads.append((self.run(video, 30)[0], count))
        cv2.setNumThreads(max(threads)[1])
        return self.run(video, limit)


def report() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, scenes, peer = Path(name), data_folder() / "scenes", Peer()
        default, clips = signers_model(folder / "default.h5"), joined_clips(folder / "signers.mp4", 4)
        large = joined_clips(folder / "large.mp4", 1, "scale=1440:1080", "pad=1920:1080:240:0")
        neural = signers_model(folder / "neural.h5", **network())
        cascade = signers_model(folder / "cascade.h5", detector="cascade")
        cases = [
            ("Signers, 640x480", default, clips, PEER_FRAMES),
            ("The same with MobileFaceNet", neural, clips, PEER_FRAMES),
            ("The same with the cascade", cascade, clips, PEER_FRAMES),
            ("Signers, 1920x1080", default, large, 150),
            ("`corridor.mp4`, mostly empty", default, scenes / "corridor.mp4", 1400),
            ("`classroom.gif`, four tiny faces", default, scenes / "classroom.gif", 45),
        ]
        rows, peers = [], {}
        for label, model, video, limit in cases:
            peer_rate, peer_found = peers[video] = peers.get(video) or peer.at_its_best(video, limit)
            rate, found = ours(model, video)
            both = np.array(found[: len(peer_found)])[peer_found]
            share = f"{100 * both.mean():.1f}% of {len(both):,}" if len(both) else "it finds none"
            rows.append(
                [label, f"{len(found):,}", f"{rate:.0f}", f"{peer_rate:.0f}", f"{rate / peer_rate:.1f}x", share]
            )
    header = ["Video", "Frames", "streamfaces, frames/s", "OpenCV loop", "Ratio", "The peer's frames with a face found"]
    return (
        "## Watching\n\n"
        "The whole `watch --jsonl` command with learning on and two people enrolled, from the start of Python to the "
        "saved model. The peer is a bare loop of OpenCV's YuNet and LBPH (20 crops of 64x64 a person) on every frame, "
        "with its best number of threads and YuNet's default confidence; its start is not counted. On a clip as "
        f"short as the classroom's, our time is nearly all start-up.\n\n{table(header, rows)}"
    )


if __name__ == "__main__":
    print(report())
