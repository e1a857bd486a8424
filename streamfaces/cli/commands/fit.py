import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import click

from streamfaces.cli.console import counted, echo, eprint, progress
from streamfaces.cli.options import (
    FILE,
    Size,
    cropped_option,
    follow_links_option,
    model_argument,
    settings_options,
    size_options,
)
from streamfaces.cli.outputs import warn_if_unready
from streamfaces.system.outputs import COEFFICIENTS, STANDARD_OUTPUT, check_outputs

if TYPE_CHECKING:
    from streamfaces.fitting.rows import Counts
    from streamfaces.model.settings import Choices
    from streamfaces.system.progress import Progress


LABELS_HELP = (
    "a dataset of the same file, a second .npy file, or for an archive `folders`, an ending such as `cls`, "
    "or `json:FIELD`."
)

memory_option = click.option(
    "--memory",
    type=Size(least=10**6),
    default="400MB",
    show_default=True,
    help="For blocks and caches, beside the program itself. More lets more cores work.",
)


@click.command()
@model_argument
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@size_options
@click.option("--labels", metavar="NAME", help=f"Also enrol the people that these labels name: {LABELS_HELP}")
@click.option("--resume", is_flag=True, help="Go on from the checkpoint of an interrupted fit.")
@memory_option
@click.option("--passes", type=click.IntRange(1), default=1, metavar="N", help="Three come close to exact PCA.")
@click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Start a local Dask cluster.")
@click.option("--scheduler", metavar="ADDRESS", help="Join a Dask cluster whose workers see the same files.")
@cropped_option
@follow_links_option
@settings_options
def fit(
    model: Path,
    sources: tuple[str, ...],
    labels: str | None,
    resume: bool,
    memory: int,
    passes: int,
    workers: int | None,
    scheduler: str | None,
    cropped: bool | None,
    follow_links: bool,
    **settings: Unpack[Choices],
) -> None:
    """Learn a basis from datasets, archives, folders or videos of any size.

    MODEL is created if it is absent, from nothing unless --starter is given. Otherwise it is continued with
    the faces that it has not seen.
    """
    if workers and scheduler:
        raise click.UsageError("Give --workers for a local cluster or --scheduler for an existing one, not both.")
    from streamfaces.fitting import fit as fitting
    from streamfaces.fitting.cluster import dask_cluster
    from streamfaces.model.creation import open_model
    from streamfaces.recognizer import Recognizer
    from streamfaces.system.process_settings import use_one_heap

    use_one_heap()
    began = time.monotonic()
    recognizer = Recognizer(*open_model(model, settings, from_nothing=True))
    options = fitting.FitOptions(cropped, follow_links, labels, resume, memory, passes)
    cluster = dask_cluster(workers, scheduler) if workers or scheduler else None
    outcome = fitting.fit(recognizer.store, sources, options, cluster=cluster, stage=_stage)
    _say_what_was_left_out(outcome.counts)
    facts = recognizer.info()
    if outcome.counts.faces:
        echo(f"Learned from {counted(outcome.counts.faces, 'face')} in {time.monotonic() - began:.1f} s.")
    if outcome.enrolled:
        echo(f"Enrolled {counted(outcome.enrolled, 'person', 'people')}.")
    echo(
        f"{model}: {counted(facts['faces_seen'], 'face')} seen, {counted(facts['components'], 'component')}, "
        f"{facts['variance_explained']:.1%} of the variance explained."
    )
    warn_if_unready(recognizer.model)


@click.command()
@model_argument
@click.argument("source")
@click.argument("output", metavar="OUT.h5", type=FILE)
@click.option("--ica", is_flag=True, help="Write the independent components in place of the principal ones.")
@click.option("--labels", metavar="NAME", help=f"Carry these labels along, not the usual ones: {LABELS_HELP}")
@click.option("--overwrite", "--force", is_flag=True, help="Replace OUT.h5 if it exists.")
@memory_option
@cropped_option
@follow_links_option
def transform(model: Path, source: str, output: Path, **options: Any) -> None:
    """Write each face's coefficients to an HDF5 file.

    The dataset `coefficients` has a row per face, and `rows` says where in SOURCE each came from.
    Where SOURCE has labels or a subfolder per person, `labels` has each face's.
    """
    from streamfaces.fitting import transform as transforming
    from streamfaces.fitting.projection import check_can_project
    from streamfaces.model.storage.file import load_model

    if output == STANDARD_OUTPUT:
        raise click.UsageError("HDF5 cannot be written to standard output. Name a file.")
    check_outputs([model, source], (output, COEFFICIENTS), overwrite=options["overwrite"])
    loaded = load_model(model)
    check_can_project(loaded, model, options["ica"])
    counts = transforming.transform(loaded, source, output, stage=_stage, **options)
    _say_what_was_left_out(counts)
    echo(f"{output}: the coefficients of {counted(counts.faces, 'face')}.")


@contextmanager
def _stage(total: int, unit: str, done: int) -> Iterator[Progress]:
    with progress(total or None, unit, initial=done, smoothing=0, unit_scale=not 0 < total < 1000) as bar:
        yield bar.update


def _say_what_was_left_out(counts: Counts) -> None:
    if counts.skipped:
        eprint(
            f"Skipped {counted(counts.skipped, 'row or file', 'rows or files')}: not finite, or no readable picture."
        )
    if counts.poor:
        eprint(f"Left out {counted(counts.poor, 'face')} of poor quality.")
