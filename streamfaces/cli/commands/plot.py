from pathlib import Path

import click

from streamfaces.cli.console import eprint
from streamfaces.cli.options import FILE, model_argument, overwrite_option
from streamfaces.errors import StreamfacesError
from streamfaces.system.outputs import PLOT, PLOT_NOTE, check_outputs

PICTURE_KINDS = ("png", "svg", "pdf", "jpg", "jpeg")


@click.command()
@model_argument
@click.argument("out", metavar="OUT.png", type=FILE)
@overwrite_option
def plot(model: Path, out: Path, overwrite: bool) -> None:
    """Draw what MODEL has learned.

    Shows the mean face, eigenfaces, independent components, the variance spectrum, reconstructions of enrolled
    faces and the map of the features that tell people apart. OUT may also end in .svg, .pdf or .jpg.
    """
    if (kind := out.suffix.lower().removeprefix(".")) not in PICTURE_KINDS:
        raise click.UsageError(f"{out} does not end in .png, .svg, .pdf or .jpg. The model comes first.")
    from streamfaces.evaluation.figures import encoded
    from streamfaces.evaluation.plot_model import plot_model
    from streamfaces.model.storage.file import load_model
    from streamfaces.system.atomic import write_whole

    check_outputs([model], (out, PLOT), overwrite=overwrite)
    loaded = load_model(model)
    if not loaded.basis.space.rank:
        raise StreamfacesError(f"{model} has no basis to draw yet. Teach it one with `streamfaces fit`.")
    write_whole(out, encoded(plot_model(loaded), kind, PLOT_NOTE))
    eprint(f"Wrote {out}.")
