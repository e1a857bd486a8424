import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamfaces.cli.console import counted, echo, eprint, progress
from streamfaces.cli.options import FILE, cropped_option, follow_links_option, model_argument, settings_options
from streamfaces.cli.outputs import warn_if_unready
from streamfaces.errors import SourceError

if TYPE_CHECKING:
    from streamfaces.live.enrolment.guide import Guide
    from streamfaces.live.results import Result


@click.command()
@model_argument
@click.argument("name", required=False)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--tree", type=FILE, metavar="FOLDER", help="Enrol everyone in a folder with one subfolder per person.")
@click.option(
    "--pick",
    type=click.IntRange(1),
    metavar="N",
    help="Take the Nth person to appear in a clip. By default it is the one who is clearly seen most.",
)
@cropped_option
@follow_links_option
@settings_options
def enroll(
    model: Path,
    name: str | None,
    sources: tuple[str, ...],
    tree: Path | None,
    pick: int | None,
    cropped: bool | None,
    follow_links: bool,
    **settings: Any,
) -> None:
    """Add a person from photos, clips, folders or a camera.

    MODEL is created if it is absent. With a camera (SOURCE 0), follow the instructions that appear.
    """
    if (name is not None) == bool(tree) or (name is not None and not sources):
        raise click.UsageError("Give a NAME and at least one SOURCE (0 is the camera), or --tree FOLDER.")
    if name and _is_a_source(name):
        raise click.UsageError(f"{name} is a source, where the person's name belongs. Give MODEL NAME SOURCE...")
    from streamfaces.faces.extractor import CroppingNotice
    from streamfaces.recognizer import Recognizer

    people = _people_in(tree) if tree else {name or "": list(sources)}
    recognizer = Recognizer.open(model, **settings)
    notice, instruction = CroppingNotice(cropped), ""
    with progress(None, "pictures") as bar:

        def report(result: Result, guide: Guide | None) -> None:
            nonlocal instruction
            if guide:
                if guide.instruction != instruction:
                    instruction = guide.instruction
                    eprint(f"{guide.progress:4.0%}  {instruction}")
                bar.set_postfix_str(f"{guide.progress:.0%} done", refresh=False)
            else:
                notice.about(result.image)
            bar.update()

        enrolments = recognizer.enroll_many(
            people, cropped=cropped, pick=pick, follow_links=follow_links, report=report
        )
    recognizer.save()
    for enrolment in enrolments:
        for reason in enrolment.passed_over:
            eprint(f"Passed over {reason}")
        for source, other in enrolment.lookalikes.items():
            eprint(f"{source} looks like {other}, who is also enrolled. Check that it shows {enrolment.name}.")
        if enrolment.samples:
            echo(f"{enrolment.name}: {counted(enrolment.added, 'sample')} added, {enrolment.samples} in all")
        else:
            eprint(f"{enrolment.name} has no usable picture and was not enrolled.")
    _advise_more_views(model, [enrolment.name for enrolment in enrolments if enrolment.needs_more_views])
    warn_if_unready(recognizer.model)


def _advise_more_views(model: Path, names: list[str]) -> None:
    if names:
        who = f"{names[0]} has" if len(names) == 1 else f"{len(names):,} of these people have"
        eprint(
            f"{who} too few different views for eigenfaces alone to know them in another room. Enrol five photos "
            "from different days or a clip from the camera that will watch, or add the network, which needs one photo: "
            f"streamfaces rebuild {shlex.quote(str(model))} --network sface"
        )


def _is_a_source(name: str) -> bool:
    """As when the name is left out before `*.jpg`. A folder that is simply called after the person does not count."""
    path = Path(name)
    is_file, exists = os.path.isfile(name), os.path.exists(name)  # noqa: PTH110, PTH113 - Path raises on a long name
    return "://" in name or (is_file and bool(path.suffix)) or (exists and len(path.parts) > 1)


def _people_in(tree: Path) -> dict[str, list[Any]]:
    from streamfaces.sources.pictures import is_litter, natural_order

    entries = sorted((path for path in tree.iterdir() if not is_litter(path.name)), key=lambda p: natural_order(p.name))
    people = {path.name: [path] for path in entries if path.is_dir()}
    if not people:
        raise SourceError(f"{tree} has no subfolders. --tree wants one per person; for one person, give NAME {tree}.")
    if loose := len(entries) - len(people):
        eprint(f"Passed over {counted(loose, 'file')} in {tree} that no person's subfolder holds.")
    return people
