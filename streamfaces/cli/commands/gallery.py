import json
from pathlib import Path
from typing import Any

import click

from streamfaces.cli.console import counted, progress, say, show
from streamfaces.cli.options import model_argument, settings_options
from streamfaces.cli.outputs import warn_if_unready


@click.command()
@model_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object: name to number of samples.")
def people(model: Path, as_json: bool) -> None:
    """List who is enrolled."""
    from streamfaces.recognizer import Recognizer

    enrolled = Recognizer.load(model).people
    if as_json:
        show(json.dumps(enrolled))
    elif enrolled:
        show("\n".join(f"{name}\t{counted(enrolled[name], 'sample')}" for name in sorted(enrolled, key=str.casefold)))
    else:
        say(f"Nobody is enrolled in {model}. Add someone with `streamfaces enroll {model} NAME PHOTO`.")


@click.command()
@model_argument
@click.argument("old")
@click.argument("new")
def rename(model: Path, old: str, new: str) -> None:
    """Change a person's name."""
    from streamfaces.recognizer import Recognizer

    recognizer = Recognizer.load(model)
    with recognizer.keeper.transaction():
        recognizer.rename(old, new)
    say(f"Renamed {old} to {new}.")


@click.command()
@model_argument
@click.argument("name")
def forget(model: Path, name: str) -> None:
    """Remove a person's pictures and name from MODEL."""
    from streamfaces.recognizer import Recognizer

    recognizer = Recognizer.load(model)
    with recognizer.keeper.transaction():
        recognizer.forget(name)
    say(f"Forgot {name}. Recordings and copies of {model} are not changed.")


@click.command()
@model_argument
@settings_options
def rebuild(model: Path, **settings: Any) -> None:
    """Recompute MODEL from its stored crops, with other settings.

    Nobody has to enrol again. Naming features or a starter replaces the basis that MODEL has learned.
    """
    from streamfaces.recognizer import Recognizer

    recognizer = Recognizer.load(model)
    with progress(len(recognizer.people), "people") as bar:
        recognizer.rebuild(progress=bar.update, **settings)
    recognizer.save()
    facts = recognizer.info()
    enrolled = counted(len(recognizer.people), "person", "people")
    say(f"Rebuilt {model} with {facts['features']} features and the {facts['method']} method: {enrolled}.")
    warn_if_unready(recognizer.model)
