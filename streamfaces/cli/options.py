"""Arguments and options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.model.matching.method_names import DEFAULT_METHOD, METHOD_TITLES
from streamfaces.system.files import with_home
from streamfaces.system.quantities import bytes_in, keep_time_in, seconds_in, share_in

type Decorator = Callable[[Any], Any]


class FilePath(click.ParamType):
    """A path that is no stream URL, which happens when arguments are swapped and may hold a password."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if "://" in str(value):
            self.fail("a file is wanted here, not a URL. Check the order of the arguments.", param, ctx)
        return Path(with_home(value))


class ModelPath(FilePath):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        """An empty name, as a script's unset variable gives, is the present folder."""
        path = super().convert(value, param, ctx)
        if path.is_dir():
            raise StorageError(f"{path} is a folder, not a model. Name a file such as home.h5, before any source.")
        return path


class Speed(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        speed = super().convert(value, param, ctx)
        return self.fail(f"{value} is no number.", param, ctx) if math.isnan(speed) else speed


class Percentage(click.ParamType):
    name = "percent"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        return share_in(str(value)) or self.fail(f"{value} is not a percentage above 0 and up to 50.", param, ctx)


class Size(click.ParamType):
    name = "size"

    def __init__(self, least: int) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        size = bytes_in(str(value))
        if size is None or size < self.least:
            self.fail(f"{value} is no size such as 500MB or 2GB.", param, ctx)
        return size


class Duration(click.ParamType):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        return seconds_in(str(value)) or self.fail(f"{value} is no duration such as 30s, 10m, 12h or 7d.", param, ctx)


class KeepTime(Duration):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = keep_time_in(str(value))
        return seconds or self.fail(f"{value} is no time with a unit, such as 12h or 30d, nor forever.", param, ctx)


class FeatureName(click.ParamType):
    name = "kind"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            self.check(value)
        except StreamfacesError as error:
            self.fail(str(error), param, ctx)
        return str(value)

    def check(self, name: str) -> None:
        from streamfaces.faces.features.choice import check_feature_name

        check_feature_name(name)


class NetworkName(FeatureName):
    def check(self, name: str) -> None:
        from streamfaces.faces.features.choice import check_network_name

        check_network_name(name)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


FILE = FilePath()

model_argument = click.argument("model", type=ModelPath())
cropped_option = click.option(
    "--cropped/--detect",
    default=None,
    help="Each picture is one cut-out face, or faces must be found. By default, pictures of up to 128 pixels "
    "a side count as cropped.",
)
detector_option = click.option(
    "--detector", type=click.Choice(["yunet", "cascade"]), help="By default YuNet, if it can be had."
)
follow_links_option = click.option(
    "--follow-links", is_flag=True, help="Let an HDF5 file refer to files outside its own folder."
)
jsonl_option = click.option("--jsonl", type=FILE, help="Write a JSON line per frame here; - is standard output.")
keep_option = click.option(
    "--keep",
    type=KeepTime(),
    help="How long the history keeps cameras' visits, such as 7d or forever. It remembers this; at first it is 30d.",
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Let an output replace a file that is no earlier output of its kind."
)
wrong_names_option = click.option(
    "--wrong-names",
    type=Percentage(),
    default="0.5%",
    show_default=True,
    help="The share of strangers that may get a name. Less means that more known people stay unknown.",
)
network_options = together(
    click.option(
        "--network",
        type=NetworkName(),
        metavar="NAME",
        help="The second opinion: sface, PATH.onnx or none. With gabor features it is sface, if that can be had.",
    ),
    click.option(
        "--scaling",
        help="The input that PATH.onnx wants: arcface (default), imagenet, unit, raw or MEAN/DEVIATION; "
        "add :bgr for blue first.",
    ),
)
# These reach a command as keyword arguments that `Recognizer.open` and `Recognizer.rebuild` take as they are.
settings_options = together(
    click.option(
        "--features",
        type=FeatureName(),
        metavar="KIND",
        help="gabor (default), pixels, lighting, sface or PATH.onnx.",
    ),
    network_options,
    detector_option,
    click.option("--starter", type=FILE, metavar="MODEL", help="Begin with this model's basis."),
    click.option(
        "--method",
        type=click.Choice(list(METHOD_TITLES), case_sensitive=False),
        metavar="NAME",
        help=f"The subspace method; {DEFAULT_METHOD} by default. `evaluate --help` lists them.",
    ),
)
size_options = together(
    click.option("--components", type=click.IntRange(1), metavar="K", help="The size of the basis."),
    click.option("--ica", type=click.IntRange(0), metavar="N", help="Independent components; 0 leaves the stage out."),
)
