"""Whether recordings replay exactly, and what survives SIGKILL. `python -m benchmarks.kills 200 10` is the full run."""

import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.common import data_folder
from streamfaces import Recognizer, open_source
from tests.support.trials import LiveRun, kills, live_run


def _live_runs(folder: Path, count: int) -> Iterator[LiveRun]:
    clips = sorted((data_folder() / "signers").glob("*.mkv"))
    for number in range(count):
        chosen = random.Random(number).sample(clips, 8)
        recognizer = Recognizer.create()
        recognizer.enroll("Signer", chosen[0])
        pictures = [frame.image for clip in chosen for frame in islice(open_source(clip), 50)]
        yield live_run(recognizer, pictures, folder / f"live{number}.h5", steps=2, frames=300)


def replays_in_words(runs: list[LiveRun]) -> str:
    total = {field: sum(vars(run)[field] for run in runs) for field in vars(runs[0])}
    return (
        "Live runs watch the signers' clips from a local MJPEG server that sends too fast and hangs up once. Somebody "
        f"is enrolled on the way. **{total['identical']} of {len(runs)} runs replayed to the same JSON lines.** "
        f"Together they had {total['frames']:,} frames and {total['dropped']:,} dropped ones, "
        f"{total['reconnects']} reconnects, {total['learning_steps']} learning steps and "
        f"{total['ica_refreshes']} ICA refreshes."
    )


def kills_in_words(count: int, with_recording: int, seconds_lost: float) -> str:
    return (
        f"`record`, `watch` and `enroll` were killed {count} times in all, by SIGKILL at a random moment. Each time "
        f"the model opened with all finished enrolments. All {with_recording} recordings that had begun opened, and "
        f"those of `watch` verified. At most {seconds_lost:.2f} s of frames were lost."
    )


def report(kill_count: int = 15, run_count: int = 2) -> str:
    with tempfile.TemporaryDirectory() as folder:
        runs = list(_live_runs(Path(folder), run_count))
        killed = list(kills(Path(folder), kill_count))  # raises if a file does not pass its checks
    with_recording, lost = sum(kill.had_recording for kill in killed), max(kill.seconds_lost for kill in killed)
    paragraphs = replays_in_words(runs), kills_in_words(len(killed), with_recording, lost)
    return "\n\n".join(["## Exact replay and crashes", *paragraphs])


if __name__ == "__main__":
    print(report(*map(int, sys.argv[1:])))
