"""The whole `watch` command beside OpenCV loops of YuNet and SFace, and of YuNet and LBPH."""

import json
import os
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder, headline, table
from benchmarks.measured import run
from benchmarks.protocols import lfw_people, signers
from streamfaces import Recognizer, open_source
from streamfaces.faces.geometry import TEMPLATE, similarity
from streamfaces.faces.weights import SFACE, YUNET

COMMAND = [sys.executable, "-m", "streamfaces"]
PEER_FRAMES = 1300  # its pace is steady, and its start is not counted
PEER_CROPS = 20
ROUNDS = 3
FRAMES_PER_FACE = 75
MORE_PEOPLE = 150


def joined_clips(path: Path, repeats: int, *filters: str, frames_each: int | None = None) -> Path:
    """All the signers' clips end to end, as H.264 like the originals. One that is too short runs on backwards."""
    clips = sorted(clip for clips in signers().values() for clip in clips)
    inputs = [argument for clip in clips for argument in ("-i", str(clip))]
    graph = ",".join([f"concat=n={len(clips)}", "setpts=N/30/TB", *filters])
    if frames_each:
        there_and_back = "[{0}:v]split[a{0}][b{0}];[b{0}]reverse[r{0}];[a{0}][r{0}]concat,trim=end_frame={1}[c{0}];"
        numbers = range(len(clips))
        cuts = "".join(there_and_back.format(number, frames_each) for number in numbers)
        graph = cuts + "".join(f"[c{number}]" for number in numbers) + graph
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


def ours(model: Path, video: Path) -> tuple[float, list[bool], float]:
    """Frames per second of the command from start to exit, which frames have a face, and its peak memory in MB."""
    copy, lines = model.with_name("watched.h5"), model.with_name("watched.jsonl")
    copy.write_bytes(model.read_bytes())
    seconds, peak = run("watch", copy, video, "--jsonl", lines)
    found = [bool(json.loads(line)["faces"]) for line in lines.read_text().splitlines()]
    return len(found) / seconds, found, peak


def with_more_people(model: Path, path: Path) -> Path:
    recognizer = Recognizer.load(model)
    recognizer.enroll_many({name: photos[:2] for name, photos in islice(lfw_people().items(), MORE_PEOPLE)})
    recognizer.save(path)
    return path


class Peer(ABC):
    """A bare OpenCV loop that detects and recognises on every frame."""

    name: str

    def __init__(self) -> None:
        self.detector = cv2.FaceDetectorYN.create(str(YUNET.path), "", (640, 480))
        crops, labels = [], []
        for label, clips in enumerate(list(signers().values())[:2]):
            faces = [crop for frame in open_source(clips[0]) for crop in self.faces(frame.image)[:1]]
            crops += [faces[index] for index in np.linspace(0, len(faces) - 1, PEER_CROPS).astype(int)]
            labels += [label] * PEER_CROPS
        self.train(crops, np.array(labels))

    @abstractmethod
    def cut(self, image: np.ndarray, found: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def train(self, crops: list[np.ndarray], labels: np.ndarray) -> None: ...

    @abstractmethod
    def predict(self, crop: np.ndarray) -> int: ...

    def faces(self, image: np.ndarray) -> list[np.ndarray]:
        self.detector.setInputSize(image.shape[1::-1])
        found = self.detector.detect(image)[1]
        return [] if found is None else [self.cut(image, face) for face in found]

    def label(self, image: np.ndarray) -> list[int]:
        return [self.predict(face) for face in self.faces(image)]

    def run(self, video: Path, limit: int) -> tuple[float, list[bool]]:
        capture, found, start = cv2.VideoCapture(str(video)), [], time.perf_counter()
        while len(found) < limit and (read := capture.read())[0]:
            found.append(bool(self.label(read[1])))
        return len(found) / (time.perf_counter() - start), found

    def at_its_best(self, video: Path, limit: int) -> tuple[float, list[bool]]:
        threads = []
        for count in (1, os.cpu_count() or 1):
            cv2.setNumThreads(count)
            threads.append((self.run(video, 30)[0], count))
        cv2.setNumThreads(max(threads)[1])
        return self.run(video, limit)


class Lbph(Peer):
    name = "LBPH"

    def cut(self, image: np.ndarray, found: np.ndarray) -> np.ndarray:
        x, y, width, height = found[:4].clip(0).astype(int)
        return cv2.resize(cv2.cvtColor(image[y : y + height, x : x + width], cv2.COLOR_BGR2GRAY), (64, 64))

    def train(self, crops: list[np.ndarray], labels: np.ndarray) -> None:
        self.recogniser = cv2.face.LBPHFaceRecognizer.create()
        self.recogniser.train(crops, labels)

    def predict(self, crop: np.ndarray) -> int:
        return self.recogniser.predict(crop)[0]


class SFace(Peer):
    """Through `cv2.dnn`, since `FaceRecognizerSF` cannot run the quantised file."""

    name = "SFace"

    def cut(self, image: np.ndarray, found: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(image, similarity(found[4:14].reshape(5, 2).astype(float), TEMPLATE), (112, 112))

    def train(self, crops: list[np.ndarray], labels: np.ndarray) -> None:
        self.network = cv2.dnn.readNetFromONNX(str(SFACE.path))
        self.known, self.labels = np.array([self._embedding(crop) for crop in crops]), labels

    def predict(self, crop: np.ndarray) -> int:
        return self.labels[(self.known @ self._embedding(crop)).argmax()]

    def _embedding(self, crop: np.ndarray) -> np.ndarray:
        self.network.setInput(cv2.dnn.blobFromImage(crop, swapRB=True), "data")
        return cv2.normalize(self.network.forward(), None).ravel()


def report() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, scenes, sface, lbph = Path(name), data_folder() / "scenes", SFace(), Lbph()
        default = signers_model(folder / "default.h5")
        clips = joined_clips(folder / "signers.mp4", 4, frames_each=FRAMES_PER_FACE)
        crowded = with_more_people(default, folder / "crowded.h5")
        large = joined_clips(folder / "large.mp4", 1, "scale=1440:1080", "pad=1920:1080:240:0")
        alone = signers_model(folder / "alone.h5", network="none")
        cascade = signers_model(folder / "cascade.h5", detector="cascade", network="none")
        cases = [
            ("Signers, 640x480", default, sface, clips, PEER_FRAMES),
            (f"The same, with {MORE_PEOPLE} more people enrolled", crowded, sface, clips, 300),
            ("Two people, `--network none`", alone, lbph, clips, PEER_FRAMES),
            ("The same, and the cascade", cascade, lbph, clips, PEER_FRAMES),
            ("Signers, 1920x1080", default, sface, large, 150),
            ("`corridor.mp4`, mostly empty", default, sface, scenes / "corridor.mp4", 1400),
            ("`classroom.gif`, four tiny faces", default, sface, scenes / "classroom.gif", 45),
        ]
        rows, speeds = [], {}
        for label, model, peer, video, limit in cases:
            turns = ROUNDS if model in (default, alone) and video == clips else 1
            runs = [(peer.at_its_best(video, limit), ours(model, video)) for _ in range(turns)]
            (peer_rate, peer_found), (rate, found, peak) = map(max, zip(*runs, strict=True))
            if video == clips:
                speeds[model] = f"{rate:.0f} frames/s", f"{rate / peer_rate:.1f} times a loop of YuNet and {peer.name}"
            both = np.array(found[: len(peer_found)])[peer_found]
            share = f"{100 * both.mean():.1f}% of {len(both):,}" if len(both) else "it finds none"
            theirs = f"{peer_rate:.0f}, with {peer.name}"
            rows.append(
                [label, f"{len(found):,}", f"{rate:.0f}", theirs, f"{rate / peer_rate:.1f}x", share, f"{peak:.0f} MB"]
            )
    header = [
        "Video",
        "Frames",
        "streamfaces, frames/s",
        "OpenCV loop",
        "Ratio",
        "The peer's frames with a face found",
        "Peak memory",
    ]
    return "\n\n".join(
        [
            "## Watching",
            headline("`watch` at 640x480 with learning on, two people enrolled", *speeds[default]),
            headline("The same on eigenfaces alone", *speeds[alone]),
            headline("The same offline, with the cascade detector", *speeds[cascade]),
            "This times the whole `watch --jsonl` command, from the start of Python to the saved model. Learning is on "
            f"and two people are enrolled. Among the signers, a new face comes every {FRAMES_PER_FACE} frames. On a "
            "clip as short as the classroom's, our time is nearly all start-up.",
            f"The peer is a bare OpenCV loop that runs YuNet, and SFace or LBPH with {PEER_CROPS} crops a person, on "
            "every frame. It has its best number of threads, and its start is not counted. In the first and third "
            f"rows, each side has the best of {ROUNDS} turns.",
            table(header, rows),
        ]
    )


if __name__ == "__main__":
    print(report())
