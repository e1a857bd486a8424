"""The options with which `record` and `watch --record` look after the disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamfaces.cli.console import counted, eprint
from streamfaces.cli.options import Duration, Size, together
from streamfaces.system.outputs import STANDARD_OUTPUT

if TYPE_CHECKING:
    from streamfaces.recording.recorder import Recorder

RECORDING_OPTIONS = ("around_faces", "quality", "roll_size", "roll_time", "keep_size", "keep_time", "min_free")
recording_options = together(
    click.option("--around-faces", is_flag=True, default=None, help="Record only while faces are in view."),
    click.option("--quality", type=click.IntRange(1, 100), help="The recorded frames' JPEG quality; 90 by default."),
    click.option("--roll-size", type=Size(least=1000), help="Begin a new file after this much of frames, such as 2GB."),
    click.option("--roll-time", type=Duration(), help="Begin a new file after this long, such as 1h."),
    click.option("--keep-size", type=Size(least=1000), help="Delete this recording's oldest files beyond this total."),
    click.option("--keep-time", type=Duration(), help="Delete this recording's files at this age, such as 7d."),
    click.option("--min-free", type=Size(least=0), help="Stop recording at this much free space; 1GB by default."),
)


@contextmanager
def recorder_from(path: Path | None, **options: Any) -> Iterator[Recorder | None]:
    """Takes the values of `recording_options`, and sums up at the end. Without a path, nothing is recorded."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    if path is None:
        if given:
            raise click.UsageError(f"--{next(iter(given)).replace('_', '-')} goes with --record RECORDING.")
        yield None
        return
    if path == STANDARD_OUTPUT:
        raise click.UsageError("A recording cannot go to standard output. Name a file.")
    from streamfaces.recording.recorder import Recorder
    from streamfaces.recording.rotation import size_text

    recorder = Recorder(path, **given)
    yield recorder
    if paths := recorder.files.paths:
        where = paths[0] if len(paths) == 1 else f"{len(paths)} files, {paths[0]} to {paths[-1]}"
        eprint(f"Recorded {counted(recorder.files.frames, 'frame')} ({size_text(recorder.files.bytes)}) in {where}.")
