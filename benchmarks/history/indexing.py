"""The whole `index` command on videos, and on large photos beside an OpenCV loop."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder, headline, table
from benchmarks.measured import run
from benchmarks.protocols import signers
from benchmarks.watch import SFace, ffmpeg, joined_clips
from streamfaces import Recognizer, open_source
from streamfaces.history import History
from streamfaces.history.photos import SEARCHED_SIDE

PHOTOS, PEER_PHOTOS = 100, 20  # the loop's pace is steady, and its start is not counted
WIDTH, HEIGHT = 4000, 3000
ENCODING = ("-r", 30, "-preset", "veryfast", "-pix_fmt", "yuv420p")


def indexed(model: Path, source: Path) -> tuple[float, float, int]:
    """Seconds, peak memory in MB, and visits."""
    Recognizer.create().save(model)
    seconds, peak = run("index", model, source)
    with History(model) as history:
        return seconds, peak, len(list(history.visits()))


def looped(video: Path, times: int) -> Path:
    ffmpeg("-stream_loop", times - 1, "-i", video, "-c", "copy", longer := video.with_stem(f"{video.stem}-{times}"))
    return longer


def doorway(path: Path) -> Path:
    """Each signer stays for 12 seconds, going to and fro in one clip, and the corridor is empty for 12 between two."""
    clips = [clips[0] for clips in signers().values()]
    inputs = [argument for clip in [*clips, data_folder() / "scenes" / "corridor.mp4"] for argument in ("-i", clip)]
    visit = "[{0}:v]split[a{0}][b{0}];[b{0}]reverse[r{0}];[a{0}][r{0}]concat,loop=9:999,setpts=N/30/TB,trim=0:12[v{0}];"
    empty = f"[{len(clips)}:v]trim={{1}}:{{2}},setpts=PTS-STARTPTS,fps=30,scale=640:480,setsar=1[e{{0}}];"
    graph = "".join((visit + empty).format(place, 12 * place, 12 * place + 12) for place in range(len(clips)))
    graph += "".join(f"[v{place}][e{place}]" for place in range(len(clips))) + f"concat=n={2 * len(clips)}"
    ffmpeg(*inputs, "-filter_complex", graph, *ENCODING, path)
    return path


def videos(folder: Path) -> list[list[object]]:
    door, cuts = doorway(folder / "door.mp4"), joined_clips(folder / "cuts.mp4", 4)
    made = {
        "Visits of 12 s, half of the time": looped(door, 2),
        "The same, five times as long": looped(door, 10),
        "Another person every 2 s": cuts,
        "That one, five times as long": looped(cuts, 5),
    }
    rows = []
    for title, video in made.items():
        with open_source(video) as source:
            length = source.length / source.fps
        seconds, peak, visits = indexed(video.with_suffix(".h5"), video)
        rows.append([title, f"{length:.0f}", visits, f"{length / seconds:.0f}", f"{peak:.0f}"])
    return rows


def large_photos(folder: Path) -> list[Path]:
    """A London portrait on a mottled ground, with a sensor's noise, so that each takes 3 MB as a phone's does."""
    rng = np.random.default_rng(0)
    ground = cv2.resize(rng.integers(0, 256, (60, 80, 3), np.uint8), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    noise = rng.normal(0, 4, (HEIGHT, WIDTH, 1)).astype(np.int16).repeat(3, axis=2)
    folder.mkdir()
    for number, portrait in enumerate(sorted(data_folder().glob("london/*/smiling.jpg"))[:PHOTOS]):
        picture, side = ground.copy(), int(rng.integers(600, 2400))
        picture[300 : 300 + side, 800 : 800 + side] = cv2.resize(cv2.imread(str(portrait)), (side, side))
        cv2.imwrite(
            str(folder / f"{number}.jpg"), cv2.add(picture, noise, dtype=cv2.CV_8U), [cv2.IMWRITE_JPEG_QUALITY, 92]
        )
    return sorted(folder.iterdir())


def peer_pace(peer: SFace, paths: list[Path], side: int) -> float:
    """Photos a second, if each is scaled to this width for the detector and the network."""
    began = time.perf_counter()
    for path in paths:
        for face in peer.faces(cv2.resize(cv2.imread(str(path)), (side, side * HEIGHT // WIDTH))):
            peer.predict(face)
    return len(paths) / (time.perf_counter() - began)


def report() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        on_video, paths, peer = videos(folder), large_photos(folder / "photos"), SFace()
        seconds, peak, visits = indexed(folder / "photos.h5", folder / "photos")
        counts = {WIDTH: PEER_PHOTOS // 4, SEARCHED_SIDE: PEER_PHOTOS, SEARCHED_SIDE // 2: PEER_PHOTOS}
        paces = {side: peer_pace(peer, paths[:count], side) for side, count in counts.items()}
    ours, speeds = len(paths) / seconds, sorted((row[3] for row in on_video), key=int)
    on_photos = [[f"`index`, which finds {visits} faces in {peak:.0f} MB", f"{ours:.1f}", ""]]
    on_photos += [[f"The loop, at {side} pixels", f"{pace:.1f}", f"{ours / pace:.1f}"] for side, pace in paces.items()]
    beside_loop = f"{ours / paces[SEARCHED_SIDE]:.1f} times an OpenCV loop of YuNet and SFace"
    return f"""## Indexing

{headline("`index` on 640x480 video, nobody enrolled", f"{speeds[0]} to {speeds[-1]} times real time")}

{headline("`index` on 12-megapixel photos, nobody enrolled", f"{ours:.0f} photos/s", beside_loop)}

The times are of the whole command, with nobody enrolled. The videos are made of the signers' clips and an empty \
corridor.

{table(["640x480 H.264 at 30 frames a second", "Seconds", "Visits", "Times real time", "MB"], on_video)}

The peer is a loop that reads each photo, scales it, and runs YuNet and SFace through OpenCV. `index` searches at \
{SEARCHED_SIDE} pixels, so a loop at fewer is blind to small faces that it finds. Each photo is a 3 MB JPEG of one face.

{table([f"{len(paths)} photos of 12 megapixels", "Photos a second", "`index` is faster by"], on_photos)}"""


if __name__ == "__main__":
    print(report())
