import json
from pathlib import Path

import click

from streamfaces.cli.console import show
from streamfaces.cli.options import FILE


@click.command()
@click.argument("path", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def info(path: Path, as_json: bool) -> None:
    """Describe a model."""
    from streamfaces.recognizer import Recognizer

    facts = Recognizer.load(path).info()
    show(json.dumps(facts) if as_json else "\n".join(f"{key}: {value}" for key, value in facts.items()))
