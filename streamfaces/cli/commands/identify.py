from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamfaces.cli.console import echo, eprint, progress, stopping_on_signal
from streamfaces.cli.options import (
    cropped_option,
    follow_links_option,
    jsonl_option,
    model_argument,
    overwrite_option,
    wrong_names_option,
)
from streamfaces.cli.outputs import line_writer, warn_if_unready
from streamfaces.errors import SourceError
from streamfaces.system.outputs import RESULT_LINES, STANDARD_OUTPUT, check_outputs

if TYPE_CHECKING:
    from streamfaces.live.results import Face, Result


@click.command()
@model_argument
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@jsonl_option
@overwrite_option
@cropped_option
@follow_links_option
@wrong_names_option
def identify(
    model: Path,
    sources: tuple[str, ...],
    jsonl: Path | None,
    overwrite: bool,
    cropped: bool | None,
    follow_links: bool,
    wrong_names: float,
) -> int:
    """Say who is in each picture. Never changes MODEL."""
    from streamfaces.faces.extractor import CroppingNotice
    from streamfaces.model.defaults import mention_weights
    from streamfaces.opener import open_source
    from streamfaces.recognizer import Recognizer

    check_outputs([model, *sources], (jsonl, RESULT_LINES), overwrite=overwrite)
    recognizer = Recognizer.load(model)
    mention_weights(recognizer.model.settings, model, ask_hub=False)
    warn_if_unready(recognizer.model)
    notice, failed = CroppingNotice(cropped), False
    with ExitStack() as stack:
        write = stack.enter_context(line_writer(jsonl)) if jsonl else None
        bar = stack.enter_context(progress(None, "pictures"))

        def report(result: Result, is_picture: bool) -> None:
            notice.about(result.image)
            bar.update()
            if write:
                write(result.to_json())
            if jsonl != STANDARD_OUTPUT:
                place = result.source if is_picture else f"{result.source} frame {result.frame}"
                echo(f"{place}: {', '.join(map(_described, result.faces)) or 'no face found'}")

        for spec in sources:
            try:
                with open_source(spec, follow_links=follow_links) as source, stopping_on_signal(source.close):
                    for part in source.parts():
                        for result in recognizer.identify(part, cropped=cropped, wrong_names=wrong_names):
                            report(result, part.still)
                    if source.closed:
                        raise click.Abort
            except SourceError as error:  # the other sources still get their answer
                eprint(f"Error: {error}")
                failed = True
    return int(failed)


def _described(face: Face) -> str:
    if face.name:
        return f"{face.name} ({face.score:.2f})"
    return f"unknown ({face.flaw})" if face.flaw else "unknown"
