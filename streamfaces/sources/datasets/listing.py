"""Which datasets of a file hold pictures."""

from dataclasses import dataclass

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.layout import Array, layout_name

LISTED_IN_A_MESSAGE = 10
LAYOUTS = "(N, H, W), (N, H, W, C), (N, C, H, W), flat rows, or an encoded picture per row"


@dataclass(frozen=True)
class DatasetInfo:
    """One dataset. `layout` is None unless it can hold pictures."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    layout: str | None
    chunks: tuple[int, ...] | None
    compression: str | None
    problem: str | None = None  # why it cannot be looked at

    @classmethod
    def of(cls, name: str, array: Array) -> DatasetInfo:
        dtype = "variable length" if array.dtype.kind == "O" else str(array.dtype)
        return cls(name, array.shape or (), dtype, layout_name(array), array.chunks, array.compression)


def only_plausible_dataset(found: list[DatasetInfo], file_name: str) -> str:
    """The name of the file's one dataset of pictures."""
    for info in found:
        if info.problem:  # it may be the very dataset that was meant
            raise SourceError(info.problem)
    plausible = [info for info in found if info.layout]
    if len(plausible) == 1:
        return plausible[0].name
    if plausible:
        raise SourceError(
            f"{file_name}: several datasets could hold the pictures: {listed(plausible)}. "
            f"Name one, as in {file_name}:{plausible[0].name}"
        )
    raise SourceError(
        f"{file_name}: no dataset holds pictures; it has {listed(found)}. Pictures are stored as {LAYOUTS}."
    )


def listed(datasets: list[DatasetInfo]) -> str:
    first = ", ".join(f"{info.name} {info.shape} {info.dtype}" for info in datasets[:LISTED_IN_A_MESSAGE])
    more = len(datasets) - LISTED_IN_A_MESSAGE
    return f"{first} and {more} more" if more > 0 else first or "no datasets"
