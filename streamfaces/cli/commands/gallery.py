import json
from pathlib import Path
from typing import Any

import click

from streamfaces.cli.console import counted, echo, eprint, progress
from streamfaces.cli.options import model_argument, settings_options, size_options
from streamfaces.cli.outputs import warn_if_unready


@click.command()
@model_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object: name to number of samples.")
def people(model: Path, as_json: bool) -> None:
    """List who is enrolled."""
    from streamfaces.recognizer import Recognizer

    enrolled = Recognizer.load(model).people
    if as_json:
        echo(json.dumps(enrolled))
    elif enrolled:
        echo("\n".join(f"{name}\t{counted(enrolled[name], 'sample')}" for name in sorted(enrolled, key=str.casefold)))
    else:
        eprint(f"Nobody is enrolled in {model}. Add someone with `streamfaces enroll {model} NAME PHOTO`.")


@click.command()
@model_argument
@click.argument("old")
@click.argument("new")
def rename(model: Path, old: str, new: str) -> None:
    """Change a person's name."""
    from streamfaces.recognizer import Recognizer

    Recognizer.load(model).rename(old, new, save=True)
    eprint(f"Renamed {old} to {new}.")


@click.command()
@model_argument
@click.argument("name")
@click.argument("into")
def merge(model: Path, name: str, into: str) -> None:
    """Make one person of two entries.

    NAME goes, and INTO keeps the most varied samples of both.
    """
    from streamfaces.recognizer import Recognizer

    recognizer = Recognizer.load(model)
    recognizer.merge(name, into, save=True)
    person = recognizer.model.gallery.person(into)
    eprint(f"Merged {name} into {person.name}, who now has {counted(len(person.samples), 'sample')}.")


@click.command()
@model_argument
@click.argument("name")
def forget(model: Path, name: str) -> None:
    """Remove a person from MODEL, and their visits from its history."""
    from streamfaces.recognizer import Recognizer

    Recognizer.load(model).forget(name, save=True)
    eprint(f"Forgot {name}. Recordings and copies of {model} are not changed.")


@click.command()
@model_argument
@settings_options
@size_options
def rebuild(model: Path, **settings: Any) -> None:
    """Recompute MODEL from its stored crops, with other settings.

    Nobody has to enrol again. Naming features or a starter replaces the basis that MODEL has learned.
    """
    from streamfaces.recognizer import Recognizer

    recognizer = Recognizer.load(model)
    with progress(len(recognizer.people), "people") as bar:
        recognizer.rebuild(progress=bar.update, save=True, **settings)
    facts = recognizer.info()
    enrolled = counted(len(recognizer.people), "person", "people")
    network = f"the network {facts['network']}" if facts["network"] else "no network"
    eprint(
        f"Rebuilt {model} with {facts['features']} features, the {facts['method']} method and {network}: {enrolled}."
    )
    warn_if_unready(recognizer.model)
