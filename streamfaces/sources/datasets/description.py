"""What somebody else's dataset file holds, and the commands that fit it."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.base import ONLY_DATASET
from streamfaces.sources.datasets.listing import DatasetInfo
from streamfaces.sources.datasets.opening import list_datasets
from streamfaces.sources.datasets.reader import DatasetReader
from streamfaces.system.files import printable
from streamfaces.system.hdf5 import format_of

STUDIED = 20  # datasets of pictures. Some files have one for each picture.


def describe_file(path: Path, dataset: str | None = None, follow_links: bool = False) -> dict[str, Any]:
    """Datasets of pictures come with how they are read, what could label them, and a `command`."""
    found = list_datasets(path, follow_links=follow_links)
    described = {info.name: asdict(info) for info in found}
    ours = (format_of(path) or "").startswith("streamfaces-")  # coefficients or a checkpoint
    for name in [dataset] if dataset else [info.name for info in found if info.layout and not ours][:STUDIED]:
        try:
            with DatasetReader(path, name, follow_links=follow_links) as reader:
                facts = described.setdefault(reader.dataset, asdict(DatasetInfo(name, (), "link", None, None, None)))
                rows = facts["shape"][0] if facts["shape"] else len(reader)
                labels = [info.name for info in found if _could_label(info, rows)]
                facts |= {
                    "rows": len(reader),
                    "picture_shape": reader.picture_shape,
                    "value_range": [float(value) for value in reader.value_range],
                    "labels": labels or list(filter(None, [reader.usual_labels()])),
                    "command": _command(path, reader.dataset, follow_links),
                }
        except SourceError as error:
            if dataset:
                raise
            described[name]["problem"] = str(error)
    return {"file": printable(path), "datasets": list(described.values())}


def _could_label(info: DatasetInfo, rows: int) -> bool:
    return not info.layout and info.shape in ((rows,), (rows, 1), (1, rows))


def _command(path: Path, dataset: str, follow_links: bool) -> str:
    model = next(name for number in range(1, 10**6) if not Path(name := _model_name(number)).exists())
    source = f"{os.curdir}{os.sep}{path}" if str(path).startswith("-") else str(path)
    source += "" if dataset == ONLY_DATASET else f":{dataset}"
    return shlex.join(["streamfaces", "fit", model, source, *["--follow-links"] * follow_links])


def _model_name(number: int) -> str:
    return "model.h5" if number == 1 else f"model-{number}.h5"
