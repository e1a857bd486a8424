"""Matplotlib figures that need no display and leave its global state alone."""

import io
from typing import Any

from streamfaces.system.extras import require

DOTS_PER_INCH = 130


def new_figure(width: float, height: float, dots_per_inch: int = DOTS_PER_INCH) -> Any:
    return require("matplotlib.figure", "plot").Figure((width, height), dots_per_inch, layout="constrained")


def plain(axes: Any, across: str, up: str = "") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e4e4", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.set(xlabel=across, ylabel=up)


def encoded(figure: Any, kind: str = "png", made_by: str = "streamfaces") -> bytes:
    content = io.BytesIO()
    notes = {"pil_kwargs": {"comment": made_by}} if kind in ("jpg", "jpeg") else {"metadata": {"Creator": made_by}}
    figure.savefig(content, format=kind, **notes)
    return content.getvalue()
