import json
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamfaces.cli.console import counted, echo, eprint, progress, stopping_on_signal
from streamfaces.cli.options import (
    FILE,
    cropped_option,
    follow_links_option,
    jsonl_option,
    keep_option,
    model_argument,
    overwrite_option,
    settings_options,
    wrong_names_option,
)
from streamfaces.cli.outputs import line_writer, warn_if_unready
from streamfaces.cli.recording_options import RECORDING_OPTIONS, recorder_from, recording_options
from streamfaces.cli.view import TOKEN_VARIABLE, service_in_page, token_from_environment, view_option
from streamfaces.system.outputs import EVENT_LINES, RESULT_LINES, STANDARD_OUTPUT, VIDEO, check_outputs

if TYPE_CHECKING:
    from streamfaces.faces.extractor import CroppingNotice
    from streamfaces.live.results import Result
    from streamfaces.live.visits import Event
    from streamfaces.service.camera import Camera, Sink
    from streamfaces.service.events import Line
    from streamfaces.service.service import Service


@click.command()
@model_argument
@click.argument("specs", metavar="[SOURCE]...", nargs=-1)
@click.option("--learn/--no-learn", default=True, help="Whether the basis learns from the stream. It does by default.")
@jsonl_option
@click.option("--events", type=FILE, help="Add a JSON line here when a visit begins or ends; - is standard output.")
@click.option("--output", type=FILE, metavar="VIDEO", help="Write the labelled video here.")
@overwrite_option
@click.option("--history", is_flag=True, help="Store each visit, with its face, in MODEL.history.")
@keep_option
@view_option
@click.option("--host", help=f"Serve the page at this address. Other machines need the token in {TOKEN_VARIABLE}.")
@click.option(
    "--port", type=click.IntRange(1, 65535), help="Serve the page at this port, and not at a new one each run."
)
@click.option("--record", type=FILE, metavar="RECORDING", help="Record the run here, so that `replay` can repeat it.")
@recording_options
@cropped_option
@follow_links_option
@wrong_names_option
@settings_options
def watch(
    model: Path,
    specs: tuple[str, ...],
    learn: bool,
    jsonl: Path | None,
    events: Path | None,
    output: Path | None,
    overwrite: bool,
    history: bool,
    keep: float | None,
    view: bool,
    host: str | None,
    port: int | None,
    record: Path | None,
    cropped: bool | None,
    follow_links: bool,
    wrong_names: float,
    **settings: Any,
) -> None:
    """Label cameras, streams or files, and learn from them.

    SOURCE is camera 0 by default. MODEL is created if it is absent, and saved every minute and at the end.
    With several sources, the files of --output and --record are numbered: run-1.h5, run-2.h5.
    """
    from streamfaces.faces.extractor import CroppingNotice
    from streamfaces.history.database import files_of_history
    from streamfaces.recognizer import Recognizer
    from streamfaces.server.access import LOOPBACK, Access
    from streamfaces.service.service import Service
    from streamfaces.sources.base import DEFAULT_FPS
    from streamfaces.system.process_settings import single_threaded, use_one_heap

    if keep and not history:
        raise click.UsageError("--keep goes with --history.")
    specs = specs or ("0",)
    videos, recordings = _one_each(output, len(specs)), _one_each(record, len(specs))
    outputs = [*((video, VIDEO) for video in videos), (jsonl, RESULT_LINES), (events, EVENT_LINES)]
    check_outputs([model, *files_of_history(model), *specs, *recordings], *outputs, overwrite=overwrite)
    served = host is not None or port is not None
    access = Access(host or LOOPBACK, port or 0, token_from_environment()) if served else Access()
    use_one_heap()
    recording = {name: settings.pop(name) for name in RECORDING_OPTIONS}
    # The run is over, and its files are whole, before the page of a finished file waits to be closed.
    with ExitStack() as stack, ExitStack() as run:
        stack.enter_context(single_threaded())  # once, which saves switching for every frame
        recorders = [run.enter_context(recorder_from(path, **recording)) for path in recordings]
        recognizer = Recognizer.open(model, **settings)
        thorough = view or served or history or events is not None
        service = Service(recognizer, thorough=thorough, learn=learn, cropped=cropped, wrong_names=wrong_names)
        stack.enter_context(service)
        for spec, recorder in zip(specs, recorders, strict=True):
            service.add_camera(spec, patient=len(specs) > 1, follow_links=follow_links, recorder=recorder)
        if history:
            service.keep_history(keep)
        stack.enter_context(stopping_on_signal(service.stop))
        if not recognizer.people:
            how = "Click a face in the page and type a name, or run" if view else "In another terminal, run"
            eprint(f"Nobody is enrolled in {model} yet. {how}: streamfaces enroll {shlex.quote(str(model))} NAME PHOTO")
        warn_if_unready(recognizer.model)
        if learn and recognizer.model.frozen:
            eprint(f"The {recognizer.model.settings.method} method is fitted offline, so it learns nothing here.")
        show_status = run.enter_context(_status(service))
        if events:
            write_event = run.enter_context(line_writer(events, adding_to=EVENT_LINES))
            service.listeners.append(lambda camera, event, line: write_event(json.dumps(line)))
        if STANDARD_OUTPUT not in (jsonl, events):
            service.listeners.append(partial(_tell, len(specs) > 1))
        notice, write_result = CroppingNotice(cropped), run.enter_context(_result_writer(jsonl)) if jsonl else None
        for camera, video in zip(service.cameras, videos, strict=True):
            source = camera.source
            if not source.live:
                camera.add_sink(partial(_mention_cropping, notice))
            if write_result:
                camera.add_sink(write_result, every_frame=True)
            if video:
                from streamfaces.cli.video import labelled_video

                add_frame = run.enter_context(labelled_video(video, source.fps or DEFAULT_FPS, source.live))
                camera.add_sink(add_frame, every_frame=True)
        if view or served:
            stack.enter_context(service_in_page(service, access, browser=view))
        service.run(show_status)


def _one_each(path: Path | None, sources: int) -> list[Path | None]:
    if path is None or sources == 1 or path == STANDARD_OUTPUT or not path.name:
        return [path] * sources
    return [path.with_stem(f"{path.stem}-{number}") for number in range(1, sources + 1)]


@contextmanager
def _result_writer(path: Path) -> Iterator[Sink]:
    """For the threads of all cameras."""
    lock = threading.Lock()
    with line_writer(path) as write:

        def write_result(result: Result) -> None:
            with lock:
                write(result.to_json())

        yield write_result


def _mention_cropping(notice: CroppingNotice, result: Result) -> None:
    """Nobody takes a frame in a video's wide format for a cut-out face, so searching it needs no word."""
    from streamfaces.faces.alignment import CROPPED_UP_TO

    height, width = result.image.shape[:2]
    if width <= max(1.25 * height, CROPPED_UP_TO):
        notice.about(result.image)


def _tell(with_camera: bool, camera: Camera, event: Event, line: Line) -> None:
    echo(f"{line['time']:8.1f} s  {f'{camera.name}: ' if with_camera else ''}{event.in_words()}")


@contextmanager
def _status(service: Service) -> Iterator[Callable[[], None]]:
    """Gives the function that renews the status line, and sums up at the end."""
    recognizer, cameras = service.recognizer, service.cameras
    began, seen = time.monotonic(), recognizer.model.basis.faces_seen
    sources = [camera.source for camera in cameras]

    def total(what: str) -> int:
        return sum(getattr(source, what) for source in sources)

    with progress(total("length") if all(source.length for source in sources) else None, "frames") as bar:

        def update() -> None:
            faces = [face for camera in cameras if camera.latest for face in camera.latest.faces]
            named = [face.name for face in faces if face.name]
            unknown = [f"{len(faces) - len(named)} unknown"] * (len(faces) > len(named))
            names = ", ".join(named + unknown) or "nobody"
            dropped = f" | {total('dropped')} dropped" if any(source.live for source in sources) else ""
            bar.set_postfix_str(f"{names} | {recognizer.model.basis.faces_seen - seen} learned{dropped}", refresh=False)
            bar.update(sum(camera.frames for camera in cameras) - bar.n)

        yield update
    frames = sum(camera.frames for camera in cameras)
    facts = [f"{counted(frames, 'frame')} at {frames / (time.monotonic() - began):.0f} a second"]
    facts += [f"{count:,} {what}" for what in ("dropped", "damaged", "reconnects") if (count := total(what))]
    eprint(f"{', '.join(facts)}; learned from {counted(max(recognizer.model.basis.faces_seen - seen, 0), 'face')}.")
