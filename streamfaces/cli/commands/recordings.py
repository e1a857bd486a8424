import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from streamfaces.cli.console import counted, echo, eprint, progress, stopping_on_signal
from streamfaces.cli.options import FILE, Duration, Speed, follow_links_option, jsonl_option, overwrite_option
from streamfaces.cli.outputs import line_writer
from streamfaces.cli.recording_options import recorder_from, recording_options
from streamfaces.cli.view import replay_in_page, view_option
from streamfaces.errors import StreamfacesError
from streamfaces.system.outputs import (
    EXPLANATION,
    EXPLANATION_NOTE,
    RESULT_LINES,
    STANDARD_OUTPUT,
    VIDEO,
    check_outputs,
)

if TYPE_CHECKING:
    from streamfaces.recording.reader import Recording
    from streamfaces.recording.replay import Replay
    from streamfaces.sources import Frame

TIME_HELP = "90, 1m30s or 1:30 from the source's start, or by the clock: 12:00:05, 2031-05-04T12:00."

recording_argument = click.argument("path", metavar="RECORDING", type=FILE)
other_model_option = click.option("--model", type=FILE, help="Use this model in place of the recorded one.")


@click.command()
@click.argument("spec", metavar="SOURCE")
@recording_argument
@click.option("--duration", type=Duration(), help="Stop after this much of the source, such as 30s.")
@recording_options
@follow_links_option
def record(spec: str, path: Path, duration: float | None, follow_links: bool, **options: Any) -> None:
    """Store a source's frames with their times, until it ends or Ctrl-C.

    `watch --record` also stores what the engine knew and said. No file is ever overwritten.
    """
    from streamfaces.opener import open_source
    from streamfaces.system.process_settings import single_threaded

    with ExitStack() as stack:
        recorder = stack.enter_context(recorder_from(path, **options))
        assert recorder
        stack.enter_context(single_threaded())
        has_face = _face_spotter() if options["around_faces"] else None
        source = stack.enter_context(open_source(spec, follow_links=follow_links))
        stack.enter_context(stopping_on_signal(source.close))
        bar, began = stack.enter_context(progress(source.length, "frames")), None
        for frame in stack.enter_context(closing(recorder.record(source, has_face))):
            bar.update()
            began = frame.time if began is None else began
            if duration and frame.time - began >= duration:
                source.close()


def _face_spotter() -> Callable[[Frame], bool]:
    from streamfaces.faces.detection.detector import choose_detector
    from streamfaces.faces.extractor import FaceExtractor
    from streamfaces.live.spotter import FaceSpotter

    return FaceSpotter(FaceExtractor(choose_detector(None)))


@click.command()
@recording_argument
@other_model_option
@click.option("--speed", type=Speed(0.001), help="Play at this multiple of real time, not at full speed.")
@click.option("--from", "start", metavar="TIME", help=f"Begin here: {TIME_HELP}")
@click.option("--to", "end", metavar="TIME", help="End here.")
@click.option("--verify", is_flag=True, help="Check that the recorded run is reproduced, learning included.")
@click.option("--recorded", is_flag=True, help="Give the recorded results as JSON lines, without a rerun.")
@jsonl_option
@click.option("--output", type=FILE, metavar="VIDEO", help="Write the labelled video here.")
@overwrite_option
@view_option
def replay(
    path: Path,
    model: Path | None,
    speed: float | None,
    start: str | None,
    end: str | None,
    verify: bool,
    recorded: bool,
    jsonl: Path | None,
    output: Path | None,
    overwrite: bool,
    view: bool,
) -> None:
    """Run a recording through the engine again. No model is changed.

    With --model it shows what another model would have said, and sums up the differences.
    """
    from streamfaces.cli.recording_times import positions_between
    from streamfaces.recording.reader import Recording
    from streamfaces.recording.replay import Replay

    if click.get_current_context().get_parameter_source("view") is ParameterSource.DEFAULT:
        view = view and not (verify or recorded or jsonl or output)
    if verify and (model or view):
        raise click.UsageError("--verify reruns the recorded model, without the page. Leave out --model and --view.")
    if recorded and (model or verify or speed or output or view):
        raise click.UsageError("--recorded reruns nothing, and goes with --from, --to and --jsonl only.")
    check_outputs([path, model], (output, VIDEO), (jsonl, RESULT_LINES), overwrite=overwrite)
    with Recording(path) as recording:
        _check_content(recording, model, needs_results=verify or recorded)
        positions = positions_between(recording, start, end) if start or end or view else range(len(recording))
        if recorded:
            with line_writer(jsonl or STANDARD_OUTPUT) as write:
                for position in positions:
                    write(json.dumps(recording.recorded(position)))
            return
    with Replay(path, model, seeking=view) as rerun:
        if not view or jsonl or output or (model and rerun.recording.watched):
            _play(rerun, positions, None if view else speed, verify, jsonl, output)
        if view:
            replay_in_page(rerun, speed, positions.start, positions.stop, model)


def _check_content(recording: Recording, model: Path | None, needs_results: bool) -> None:
    if recording.watched:
        return
    if needs_results:
        raise StreamfacesError(
            f"{recording.name} holds frames but no results. `streamfaces watch MODEL SOURCE --record RECORDING` "
            "records those too."
        )
    if model is None:
        eprint(f"{recording.name} holds no model, so every face is unknown. --model MODEL gives them names.")


def _play(
    rerun: Replay, positions: range, speed: float | None, verify: bool, jsonl: Path | None, output: Path | None
) -> None:
    from streamfaces.cli.video import labelled_video
    from streamfaces.live.pacing import Pacer
    from streamfaces.recording import differences
    from streamfaces.sources.base import DEFAULT_FPS

    recording, began, pacer, names = rerun.recording, time.monotonic(), Pacer(), Counter[str | None]()
    changes = differences.NameChanges() if recording.watched and not rerun.as_recorded else None
    with ExitStack() as stack:
        write = stack.enter_context(line_writer(jsonl)) if jsonl else None
        video = output and labelled_video(output, recording.about.fps or DEFAULT_FPS, live=not recording.about.fps)
        draw = stack.enter_context(video) if video else None
        bar = stack.enter_context(progress(positions.stop, "frames"))
        results = stack.enter_context(closing(rerun.results(positions.start, positions.stop, bar.update)))
        for position, result in enumerate(results, positions.start):
            if verify:
                differences.verify(rerun, position, result)
            if changes:
                changes.add(recording.notes(position).faces or [], result)
            if speed:
                time.sleep(pacer.wait_for(result.time, speed))
            if write:
                write(result.to_json())
            if draw:
                draw(result)
            names.update({face.name for face in result.faces})
    eprint(f"{counted(len(positions), 'frame')} at {positions.stop / (time.monotonic() - began):.0f} a second.")
    tell = eprint if jsonl == STANDARD_OUTPUT else echo
    for name, frames in names.most_common():
        tell(f"{name or 'unknown'}: {frames:,} of {counted(len(positions), 'frame')}")
    for line in changes.lines() if changes else ():
        tell(line)
    if verify:
        steps = counted(
            sum(len(steps) for position, steps in rerun.learned.items() if position in positions), "learning step"
        )
        checked = counted(len(positions), "frame") + (f" and {steps}" if recording.has_learning_steps else "")
        tell(f"Verified: {checked} are identical to the recorded run.")


@click.command()
@recording_argument
@click.option("--frame", type=click.IntRange(0, 2**62), help="The frame's number, as in the JSON lines.")
@click.option("--at", metavar="TIME", help=TIME_HELP)
@click.option("--track", type=int, help="Only the face with this track number.")
@other_model_option
@click.option("--output", "-o", type=FILE, help="The picture to write; NAME-frame-N.png by default.")
@overwrite_option
def explain(
    path: Path,
    frame: int | None,
    at: str | None,
    track: int | None,
    model: Path | None,
    output: Path | None,
    overwrite: bool,
) -> None:
    """Draw why each face in one frame of a recording got its name, or none."""
    import numpy as np
    from PIL import ExifTags, Image

    from streamfaces.cli.recording_times import position_at, position_of
    from streamfaces.recording.decision import reason
    from streamfaces.recording.differences import difference
    from streamfaces.recording.explain import explanation
    from streamfaces.recording.replay import Replay
    from streamfaces.system.atomic import replacing

    if (frame is None) == (at is None):
        raise click.UsageError("Choose the frame with either --frame N or --at TIME.")
    if output and output.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise click.UsageError(f"The name {output} must end in .png, .jpg or .webp.")
    with Replay(path, model, seeking=False) as rerun:
        recording = rerun.recording
        _check_content(recording, model, needs_results=False)
        position = position_of(recording, frame or 0) if at is None else position_at(recording, at)
        output = output or Path(f"{path.stem}-frame-{recording.index['frame'][position]}.png")
        check_outputs([path, model], (output, EXPLANATION), overwrite=overwrite)
        with progress(position + 1, "frames") as bar:
            (result,) = rerun.results(position, position + 1, bar.update)
        if rerun.as_recorded and (cause := difference(rerun, position, result)):
            eprint(f"On this machine or version the rerun is not quite the recorded run: {cause}.")
        faces = [face for face in result.faces if track in (None, face.track)]
        if track is not None and not faces:
            tracks = ", ".join(str(face.track) for face in result.faces) or "none"
            raise StreamfacesError(f"Frame {result.frame} of {path} has no track {track}. Its tracks: {tracks}.")
        sheets = [explanation(rerun.model, result, face) for face in faces] or [result.image]
        picture, notes = Image.fromarray(np.vstack(sheets)[..., ::-1]), Image.Exif()
        notes[ExifTags.Base.Software] = EXPLANATION_NOTE
        with replacing(output) as draft:
            picture.save(draft, Image.registered_extensions()[output.suffix.lower()], exif=notes, quality=95)
        place = f"Frame {result.frame} at {result.time:.2f} s"
        for line in [f", track {face.track}. {reason(rerun.model, face)}" for face in faces] or [" has no face."]:
            echo(place + line)
        echo(f"Picture: {output}")
