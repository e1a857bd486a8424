import json
from typing import Any

import click

from streamfaces.cli.console import echo
from streamfaces.cli.options import cropped_option, network_options, wrong_names_option


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object: same, score and threshold.")
@cropped_option
@wrong_names_option
@network_options
def verify(first: str, second: str, as_json: bool, **options: Any) -> None:
    """Say whether two pictures show one person. Needs no model."""
    from streamfaces import recognizer

    result = recognizer.verify(first, second, **options)
    if as_json:
        echo(
            json.dumps({"same": result.same, "score": round(result.score, 4), "threshold": round(result.threshold, 4)})
        )
    elif result.same:
        echo(f"The same person: the score {result.score:.2f} reaches the threshold {result.threshold:.2f}.")
    else:
        echo(f"Not the same person: the score {result.score:.2f} is under the threshold {result.threshold:.2f}.")
