import json
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from streamfaces.cli.console import echo, eprint, progress
from streamfaces.cli.options import (
    FILE,
    NetworkName,
    cropped_option,
    detector_option,
    follow_links_option,
    overwrite_option,
)
from streamfaces.errors import StreamfacesError
from streamfaces.model.matching.method_names import METHOD_TITLES
from streamfaces.system.extras import require
from streamfaces.system.outputs import EVALUATION_HTML, EVALUATION_JSON, STANDARD_OUTPUT, check_outputs

if TYPE_CHECKING:
    from streamfaces.evaluation.comparison import Record
    from streamfaces.evaluation.faces import LabelledFaces

CLASSIFIER_NAMES = ("nn", "svm")
QUICK_FOLDS = 20  # beyond these, slow methods are run only if asked for
METHOD_LIST = "\b\nMethods:\n" + "\n".join(f"  {name:<12}{title}" for name, title in METHOD_TITLES.items())


def _list_option(*names: str, choices: tuple[str, ...] = (), text: str) -> Any:
    """An option that takes a list with commas, and may be repeated."""

    def parse(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
        items = [item.strip() for value in values for item in value.split(",") if item.strip()]
        if choices:
            choice = click.Choice([*choices, "all"], case_sensitive=False)
            items = [choice.convert(item, option, context) for item in items]
        return list(choices if choices and "all" in items else dict.fromkeys(items))

    return click.option(*names, multiple=True, metavar="A,B", callback=parse, help=text)


@click.command(epilog=METHOD_LIST)
@click.argument("source")
@click.option("--labels", metavar="DATASET", help="Each row's person in an HDF5 file; `labels` by default.")
@_list_option("--methods", "--method", choices=tuple(METHOD_TITLES), text="Some of those below; all by default.")
@_list_option("--features", text="Of gabor, pixels, lighting, sface and PATH.onnx; pixels,gabor by default.")
@_list_option("--classifiers", "--classifier", choices=CLASSIFIER_NAMES, text="nn, svm or, by default, both.")
@click.option("--folds", type=click.IntRange(2), metavar="K", help="Cross-validate in K folds; 5 by default.")
@click.option("--leave-one-out", is_flag=True, help="Test each face against all the others.")
@click.option("--train", type=click.IntRange(1), metavar="N", help="Fit each person's first N faces, test the rest.")
@click.option("--components", type=click.IntRange(1), metavar="K", help="The size of the basis, at most.")
@click.option("--drop-duplicates", is_flag=True, help="Count a repeated picture only once.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Shuffles the folds.")
@click.option("--json", "json_path", type=FILE, help="evaluation.json by default; - is standard output.")
@click.option("--html", "html_path", type=FILE, help="The report; evaluation.html by default.")
@click.option("--network", type=NetworkName(), metavar="NAME", help="The models' second opinion, as for `enroll`.")
@click.option("--scaling", help="The input that PATH.onnx wants, as for `enroll`.")
@detector_option
@overwrite_option
@cropped_option
@follow_links_option
def evaluate(
    source: str,
    labels: str | None,
    methods: list[str],
    features: list[str],
    classifiers: list[str],
    folds: int | None,
    leave_one_out: bool,
    train: int | None,
    drop_duplicates: bool,
    seed: int,
    json_path: Path | None,
    html_path: Path | None,
    overwrite: bool,
    follow_links: bool,
    **reading: Any,
) -> None:
    """Recommend a model for labelled faces, and compare the methods.

    SOURCE is a folder with one subfolder per person, or FILE.h5[:/dataset]. Prints a table, and writes the
    figures as JSON and as an HTML report. The default names are numbered on, so that no earlier result is lost.
    """
    if bool(folds) + leave_one_out + bool(train) > 1:
        raise click.UsageError("Give only one of --folds, --leave-one-out and --train.")
    if html_path == STANDARD_OUTPUT:
        raise click.UsageError("The report goes to a file. For standard output, use --json -.")
    from streamfaces.evaluation import splits
    from streamfaces.evaluation.comparison import compare, trial_count
    from streamfaces.evaluation.faces import read_faces
    from streamfaces.evaluation.labelled import open_labelled
    from streamfaces.evaluation.recommendation import choices_among, with_recommendation
    from streamfaces.evaluation.report import html_report
    from streamfaces.system.atomic import write_whole

    labelled, features = open_labelled(source, labels, follow_links), features or ["pixels", "gabor"]
    stem = _unused_stem()
    json_path, html_path = json_path or Path(f"{stem}.json"), html_path or Path(f"{stem}.html")
    outputs = (json_path, EVALUATION_JSON), (html_path, EVALUATION_HTML)
    check_outputs([*labelled.files, *features], *outputs, overwrite=overwrite)
    uses_svm = "svm" in (classifiers or CLASSIFIER_NAMES)
    require("matplotlib.figure", "sklearn,plot" if uses_svm else "plot")  # so that one command installs both
    if uses_svm:
        require("sklearn.svm", "sklearn")
    with progress(labelled.count, "pictures") as bar:
        faces = read_faces(labelled, features, progress=bar.update, **reading)
    if drop_duplicates:
        faces = faces.without_repeats()
    if train:
        protocol = splits.first_of_each(faces.labels, faces.groups, train)
    elif leave_one_out:
        protocol = splits.leave_one_out(faces.labels, faces.groups, seed)
    elif labelled.training and not folds:
        protocol = splits.fixed(
            "the train folder against the rest", faces.labels, faces.groups, faces.among(labelled.training)
        )
    else:
        protocol = splits.k_fold(faces.labels, faces.groups, folds or 5, seed)
    methods, classifiers = methods or _usual_methods(len(protocol.folds)), _possible(classifiers, faces)
    choices = choices_among(faces, methods)
    with progress(trial_count(faces, protocol) + len(choices), "trials") as bar:
        comparison = compare(faces, protocol, methods, classifiers, bar.update)
        comparison = with_recommendation(comparison, faces, protocol.enrolment, choices, bar.update)
    _tell(comparison, with_table=json_path != STANDARD_OUTPUT)
    if json_path == STANDARD_OUTPUT:
        echo(json.dumps(comparison))
    else:
        write_whole(json_path, json.dumps(comparison, indent=1).encode())
    write_whole(html_path, html_report(comparison, faces).encode(errors="replace"))
    eprint(f"Wrote {'' if json_path == STANDARD_OUTPUT else f'{json_path} and '}{html_path}, which shows faces.")


def _unused_stem() -> str:
    """The first of evaluation, evaluation-2 and so on that names neither a JSON nor an HTML file here."""
    stems = chain(["evaluation"], (f"evaluation-{number}" for number in count(2)))
    return next(stem for stem in stems if not any(Path(f"{stem}.{kind}").exists() for kind in ("json", "html")))


def _tell(comparison: Record, with_table: bool) -> None:
    """Standard output gets the table alone."""
    from streamfaces.evaluation import tables

    chosen = comparison["recommendation"]
    eprint(f"\n{tables.recommendation_title(comparison)}.\n{chosen['reason']}\n  {chosen['command']}")
    if chosen["rebuild_command"]:
        eprint(f"Or, for a model that you have:\n  {chosen['rebuild_command']}")
    eprint("\n".join(["", tables.headline(comparison), *tables.skipped_lines(comparison)]))
    if with_table:
        table = tables.table_of(comparison)
        echo(tables.aligned(table))
        meanings = [f"{heading}: {tables.MEANINGS[heading]}" for heading in table[0][tables.TEXT_COLUMNS :]]
        eprint("\n".join(["", *meanings, *tables.unmeasured_lines(comparison)]))


def _usual_methods(folds: int) -> list[str]:
    from streamfaces.model.matching.methods import METHODS

    slow = [name for name, method in METHODS.items() if method.slow and folds > QUICK_FOLDS]
    if slow:
        eprint(f"Leaving out {', '.join(slow)}, which are slow over {folds} folds (--methods all runs them).")
    return [name for name in METHODS if name not in slow]


def _possible(classifiers: list[str], faces: LabelledFaces) -> list[str]:
    from streamfaces.evaluation.classifiers import SVM_MAX_FACES, SVM_MAX_PEOPLE

    if classifiers == ["nn"] or (len(faces.labels) <= SVM_MAX_FACES and len(faces.names) <= SVM_MAX_PEOPLE):
        return classifiers or list(CLASSIFIER_NAMES)
    limit = f"svm takes at most {SVM_MAX_FACES:,} faces of {SVM_MAX_PEOPLE} people, and {faces.source} has more"
    if classifiers:
        raise StreamfacesError(f"{limit}. Use --classifiers nn, or give a part of it.")
    eprint(f"{limit}, so only nn is run.")
    return ["nn"]
