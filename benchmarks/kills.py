"""Whether recordings replay exactly, and what survives SIGKILL. `python -m benchmarks.kills 200 10` is the full run."""

import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.common import data_folder, table
from streamfaces import Recognizer, open_source
from tests.support.trials import COMMANDS, LiveRun, kills, live_run


def _live_runs(folder: Path, count: int) -> Iterator[LiveRun]:
    clips = sorted((data_folder() / "signers").glob("*.mkv"))
    for number in range(count):
        chosen = random.Random(number).sample(clips, 8)
        recognizer = Recognizer.create()
        recognizer.enroll("Signer", chosen[0])
        pictures = [frame.image for clip in chosen for frame in islice(open_source(clip), 50)]
        yield live_run(recognizer, pictures, folder / f"live{number}.h5", steps=2, frames=300)


def report(kill_count: int = 15, run_count: int = 2) -> str:
    with tempfile.TemporaryDirectory() as folder:
        runs, killed = list(_live_runs(Path(folder), run_count)), list(kills(Path(folder), kill_count))
    groups = {command: [kill for kill in killed if kill.command == command] for command in COMMANDS}
    return "\n\n".join(
        [
            "## Exact replay and crashes",
            "Each live run watches the signers' clips from a local MJPEG server that sends too fast and hangs up "
            "once, with an enrolment on the way. Its replay must give the same JSON lines.",
            table(
                ["Frames", "Dropped", "Reconnects", "Learning steps", "ICA refreshes", "Identical"],
                [vars(run).values() for run in runs],
            ),
            "Each command gets SIGKILL at a random moment. Every time, the model must open with all finished "
            "enrolments, and the recording must open and, from `watch`, verify.",
            table(
                ["Command", "Kills survived", "With a recording begun", "Most seconds of frames lost"],
                [
                    [
                        f"`{command}`",
                        len(group),
                        sum(kill.had_recording for kill in group),
                        f"{max((kill.seconds_lost for kill in group), default=0):.2f}",
                    ]
                    for command, group in groups.items()
                ],
            ),
        ]
    )


if __name__ == "__main__":
    print(report(*map(int, sys.argv[1:])))
