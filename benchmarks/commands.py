"""Every command from start to exit, on a usual input and on one ten times as large."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import data_folder, table
from benchmarks.measured import run
from benchmarks.protocols import lfw_people
from benchmarks.watch import COMMAND, ffmpeg, joined_clips

PEOPLE, FRAMES = 15, 300
STEPS = {
    "`enroll --tree`": "enroll model.h5 --tree tree",
    "`enroll` from a clip": "enroll model.h5 signer clip.mp4 --pick 1",
    "`identify` a folder": "identify model.h5 tree",
    "`verify`": "verify first.jpg second.jpg",
    "`watch`": "watch model.h5 clip.mp4",
    "`watch --output`": "watch model.h5 clip.mp4 --output labelled.mp4",
    "`watch --record`": "watch model.h5 clip.mp4 --record run.h5",
    "`record`": "record clip.mp4 frames.h5",
    "`replay --verify`": "replay run.h5 --verify",
    "`explain` the last frame": "explain run.h5 --frame LAST",
    "`index` a folder": "index model.h5 tree",
    "`index` it again": "index model.h5 tree",
    "`index` a clip": "index model.h5 clip.mp4",
    "`visits`": "visits model.h5",
    "`visits --like`": "visits model.h5 --like first.jpg",
    "`visits --daily`": "visits model.h5 --daily --csv sheet.csv",
    "`info`": "info model.h5",
    "`people`": "people model.h5",
    "`rename`": "rename model.h5 signer someone",
    "`forget`": "forget model.h5 someone",
    "`plot`": "plot model.h5 plot.png",
    "`rebuild --features`": "rebuild model.h5 --features lighting",
    "`fit` a folder": "fit fitted.h5 tree",
    "`transform` a folder": "transform fitted.h5 tree coefficients.h5",
    "`evaluate`": "evaluate tree",
}


def cost(arguments: str, folder: Path) -> str:
    seconds, peak = run(*arguments.split(), cwd=folder)
    return f"{seconds:.2f} s, {peak:.0f} MB"


def costs(folder: Path, video: Path, scale: int) -> list[str]:
    several = [(name, photos[:4]) for name, photos in lfw_people().items() if len(photos) >= 4]
    for name, photos in several[: PEOPLE * scale]:
        (folder / "tree" / name).mkdir(parents=True)
        for photo in photos:
            shutil.copyfile(photo, folder / "tree" / name / photo.name)
    for name, photo in zip(("first.jpg", "second.jpg"), several[0][1], strict=False):
        shutil.copyfile(photo, folder / name)
    ffmpeg("-i", video, "-frames:v", FRAMES * scale, "-preset", "veryfast", folder / "clip.mp4")
    return [cost(arguments.replace("LAST", str(FRAMES * scale - 1)), folder) for arguments in STEPS.values()]


def first_result(folder: Path) -> float:
    start, clip = time.perf_counter(), data_folder() / "signers" / "book.mkv"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "watch", folder / "first.h5", clip, "--jsonl", "-"], **pipes) as process:
        process.stdout.readline()
        seconds = time.perf_counter() - start
        process.communicate()
    return seconds


def report() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = joined_clips(folder / "signers.mp4", 3)
        rows = list(zip(STEPS, *(costs(folder / str(scale), video, scale) for scale in (1, 10)), strict=True))
        rows += [(f"`{arguments}`", cost(arguments, folder).split(",")[0], "") for arguments in ("--help", "demo")]
        new, saved = first_result(folder), first_result(folder)
    return (
        f"## Every command\n\nTime and peak memory from start to exit. The usual input is {PEOPLE} people with four "
        f"LFW photos each, and {FRAMES} frames of the signers.\n\n{table(['', 'Usual', 'Ten times as much'], rows)}\n\n"
        f"`watch` prints its first result {saved:.2f} s after the command starts, or {new:.2f} s if it "
        "has to create the model."
    )


if __name__ == "__main__":
    print(report())
