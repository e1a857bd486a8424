import json
from pathlib import Path
from typing import Any

import click

from streamfaces.cli.console import counted, echo
from streamfaces.cli.options import FILE, follow_links_option

LISTED = 20  # people or datasets, unless --json asks for all


@click.command()
@click.argument("path", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@follow_links_option
def info(path: Path, as_json: bool, follow_links: bool) -> None:
    """Describe a model, a recording or a dataset: an HDF5 or NumPy file, or an archive of pictures."""
    facts = _facts(path, follow_links)
    echo(json.dumps(facts) if as_json else "\n".join(_dataset_lines(facts) if "datasets" in facts else _lines(facts)))


def _facts(spec: Path, follow_links: bool) -> dict[str, Any]:
    from streamfaces.errors import SourceError
    from streamfaces.sources.datasets.kinds import dataset_kind
    from streamfaces.sources.opening import split_dataset
    from streamfaces.system.hdf5 import MODEL_FORMAT, RECORDING_FORMAT, format_of

    path, dataset = split_dataset(spec) if ":" in str(spec) else (spec, None)
    path.stat()
    if not dataset_kind(path):
        raise SourceError(
            f"{path} is no HDF5 file, NumPy file or archive, or its beginning is damaged. "
            "Name a model, recording or dataset."
        )
    kind = format_of(path)
    if kind == MODEL_FORMAT:
        from streamfaces.model.storage.file import checkpoint_of
        from streamfaces.recognizer import Recognizer

        return Recognizer.load(path).info() | {"unfinished_fit": checkpoint_of(path).exists()}
    if kind == RECORDING_FORMAT:
        from streamfaces.recording.reader import describe_recording

        return describe_recording(path)
    from streamfaces.sources.datasets.description import describe_file

    return describe_file(path, dataset, follow_links)


def _lines(facts: dict[str, Any]) -> list[str]:
    lines = [f"{key.replace('_', ' ')}: {_text(value)}" for key, value in facts.items() if key != "people"]
    if "people" in facts:
        people = facts["people"]
        lines.append(f"people: {len(people):,}, with {counted(sum(people.values()), 'sample')}")
        lines += [f"  {name}: {counted(count, 'sample')}" for name, count in list(people.items())[:LISTED]]
        if len(people) > LISTED:
            lines.append(f"  and {len(people) - LISTED:,} more; `streamfaces people` lists them all")
    return lines


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else str(value)


def _dataset_lines(facts: dict[str, Any]) -> list[str]:
    datasets, lines = sorted(facts["datasets"], key=lambda dataset: "command" not in dataset), []
    for dataset in datasets[:LISTED]:
        storage = [f"{key} {dataset[key]}" for key in ("chunks", "compression") if dataset[key]]
        name = facts["file"] if dataset["name"] == "/" else dataset["name"]
        lines.append(", ".join([f"{name}: {dataset['shape']} {dataset['dtype']}", *storage]))
        if dataset["problem"]:
            lines.append(f"  {dataset['problem']}")
        if "command" in dataset:
            (height, width, *colour), (black, white) = dataset["picture_shape"], dataset["value_range"]
            lines.append(
                f"  {counted(dataset['rows'], 'picture')} of {width}x{height}, {'colour' if colour else 'grey'}, "
                f"from {black:g} to {white:g}"
            )
    if len(datasets) > LISTED:
        lines.append(f"and {len(datasets) - LISTED:,} more; --json lists them all")
    commands = [f"  {dataset['command']}" for dataset in datasets[:LISTED] if "command" in dataset]
    if not commands:
        return [*lines, "No dataset holds pictures that can be read."]
    labels = dict.fromkeys(name for dataset in datasets for name in dataset.get("labels", ()))
    hint = [f"--labels also enrols the people. It could name {', '.join(list(labels)[:LISTED])}."] if labels else []
    return [*lines, "To fit it:", *commands, *hint]
