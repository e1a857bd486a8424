import json
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamfaces.cli.console import counted, echo, eprint, progress, stopping_on_signal
from streamfaces.cli.options import (
    FILE,
    cropped_option,
    follow_links_option,
    jsonl_option,
    model_argument,
    overwrite_option,
    settings_options,
    wrong_names_option,
)
from streamfaces.cli.outputs import line_writer, warn_if_unready
from streamfaces.cli.recording_options import RECORDING_OPTIONS, recorder_from, recording_options
from streamfaces.cli.view import view_option, watch_in_page
from streamfaces.system.outputs import EVENT_LINES, RESULT_LINES, STANDARD_OUTPUT, VIDEO, check_outputs

if TYPE_CHECKING:
    from streamfaces.live.results import Result
    from streamfaces.live.visits import Event, Visits
    from streamfaces.recognizer import Recognizer
    from streamfaces.sources import Source

type Sink = Callable[[Result], object]


@click.command()
@model_argument
@click.argument("spec", metavar="[SOURCE]", default="0")
@click.option("--learn/--no-learn", default=True, help="Whether the basis learns from the stream. It does by default.")
@jsonl_option
@click.option("--events", type=FILE, help="Add a JSON line here when a visit begins or ends; - is standard output.")
@click.option("--output", type=FILE, metavar="VIDEO", help="Write the labelled video here.")
@overwrite_option
@view_option
@click.option("--record", type=FILE, metavar="RECORDING", help="Record the run here, so that `replay` can repeat it.")
@recording_options
@cropped_option
@follow_links_option
@wrong_names_option
@settings_options
def watch(
    model: Path,
    spec: str,
    learn: bool,
    jsonl: Path | None,
    events: Path | None,
    output: Path | None,
    overwrite: bool,
    view: bool,
    record: Path | None,
    cropped: bool | None,
    follow_links: bool,
    wrong_names: float,
    **settings: Any,
) -> None:
    """Label a camera, stream or file, and learn from it.

    SOURCE is camera 0 by default. MODEL is created if it is absent, and saved every minute and at the end.
    """
    from streamfaces.faces.extractor import CroppingNotice
    from streamfaces.opener import open_source
    from streamfaces.recognizer import Recognizer
    from streamfaces.sources.base import DEFAULT_FPS
    from streamfaces.system.process_settings import single_threaded, use_one_heap

    check_outputs(
        [model, spec, record], (output, VIDEO), (jsonl, RESULT_LINES), (events, EVENT_LINES), overwrite=overwrite
    )
    use_one_heap()
    recording = {name: settings.pop(name) for name in RECORDING_OPTIONS}
    # The run is over, and its files are whole, before the page of a finished file waits to be closed.
    with ExitStack() as stack, ExitStack() as run:
        stack.enter_context(single_threaded())  # once, which saves switching for every frame
        recorder = run.enter_context(recorder_from(record, **recording))
        recognizer = Recognizer.open(model, **settings)
        source = stack.enter_context(open_source(spec, follow_links=follow_links))
        stack.enter_context(stopping_on_signal(source.close))
        if not recognizer.people:
            how = "Click a face in the page and type a name, or run" if view else "In another terminal, run"
            eprint(f"Nobody is enrolled in {model} yet. {how}: streamfaces enroll {shlex.quote(str(model))} NAME PHOTO")
        warn_if_unready(recognizer.model)
        if learn and recognizer.model.frozen:
            eprint(f"The {recognizer.model.settings.method} method is fitted offline, so it learns nothing here.")
        notice = CroppingNotice(cropped)
        sinks: list[Sink] = [] if source.live else [lambda result: notice.about(result.image)]
        sinks.append(run.enter_context(_status(recognizer, source)))
        readable, asked_for = STANDARD_OUTPUT not in (jsonl, events), view or events is not None
        visits = run.enter_context(_visits(events, readable, thorough=asked_for, live=source.live))
        if readable or asked_for:
            sinks.append(lambda result: visits.update(result, recognizer.model))
        if jsonl:
            write = run.enter_context(line_writer(jsonl))
            sinks.append(lambda result: write(result.to_json()))
        if output:
            from streamfaces.cli.video import labelled_video

            sinks.append(run.enter_context(labelled_video(output, source.fps or DEFAULT_FPS, source.live)))
        if view:
            sinks.append(stack.enter_context(watch_in_page(recognizer, source, visits)))
        results = recognizer.watch(
            source, learn=learn, cropped=cropped, wrong_names=wrong_names, autosave=True, record=recorder
        )
        for result in run.enter_context(closing(results)):
            for sink in sinks:
                sink(result)


@contextmanager
def _status(recognizer: Recognizer, source: Source) -> Iterator[Sink]:
    """The status line, and a summary at the end."""
    began, seen, frames = time.monotonic(), recognizer.model.basis.faces_seen, 0
    with progress(source.length, "frames") as bar:

        def update(result: Result) -> None:
            nonlocal frames
            frames += 1
            names = ", ".join(face.name or "unknown" for face in result.faces) or "nobody"
            dropped = f" | {source.dropped} dropped" if source.live else ""
            bar.set_postfix_str(f"{names} | {recognizer.model.basis.faces_seen - seen} learned{dropped}", refresh=False)
            bar.update()

        yield update
    facts = [f"{counted(frames, 'frame')} at {frames / (time.monotonic() - began):.0f} a second"]
    facts += [f"{count:,} {what}" for what in ("dropped", "damaged", "reconnects") if (count := getattr(source, what))]
    eprint(f"{', '.join(facts)}; learned from {counted(max(recognizer.model.basis.faces_seen - seen, 0), 'face')}.")


@contextmanager
def _visits(path: Path | None, readable: bool, thorough: bool, live: bool) -> Iterator[Visits]:
    """Visits that are written to `path` as JSON lines, and told in words if `readable`."""
    from streamfaces.live.visits import Visits

    with ExitStack() as stack:
        write = stack.enter_context(line_writer(path, adding_to=EVENT_LINES)) if path else None

        def tell(event: Event) -> None:
            line = event.to_dict()
            if write:
                write(json.dumps(line))
            if readable:
                verb = "arrived" if event.kind == "begin" else f"left after {line['seconds']:.0f} s"
                echo(f"{line['time']:8.1f} s  {line['name'] or 'A stranger'} {verb}")

        visits = Visits(tell, thorough=thorough)
        stack.callback(visits.finish)
        if live:
            stack.enter_context(visits.ticking())
        yield visits
