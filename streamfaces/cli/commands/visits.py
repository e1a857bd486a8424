import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import click

from streamfaces.cli.console import eprint
from streamfaces.cli.options import FILE, Duration, model_argument, overwrite_option
from streamfaces.cli.visit_times import Moment
from streamfaces.system.outputs import STANDARD_OUTPUT, OutputKind, check_outputs

VISIT_LINES = OutputKind(('{"visit": ', '"group": ', '"box": '), lines=True)
ATTENDANCE_LINES = OutputKind(('{"date": ', '"group": ', '"first_seen": '), lines=True)


@click.command()
@model_argument
@click.option("--name", help="Only this enrolled person.")
@click.option("--like", type=FILE, metavar="PHOTO", help="Only the person in this photo, enrolled or not.")
@click.option("--from", "start", type=Moment(end=False), help="Such as 2031-05-04, 2031-05-04T12:00, today or 7d.")
@click.option("--to", "end", type=Moment(end=True), help="The same. A day is included.")
@click.option("--daily", is_flag=True, help="The attendance sheet: a row for each enrolled person and day.")
@click.option("--away", type=Duration(), help="With --daily, how long unseen means having left; 5m by default.")
@click.option("--jsonl", type=FILE, help="Write JSON lines here; - is standard output.")
@click.option("--csv", type=FILE, help="Write a spreadsheet here; - is standard output.")
@overwrite_option
def visits(
    model: Path,
    name: str | None,
    like: Path | None,
    start: float | None,
    end: float | None,
    daily: bool,
    away: float | None,
    jsonl: Path | None,
    csv: Path | None,
    overwrite: bool,
) -> None:
    """List who came and when, from MODEL's history."""
    from streamfaces.cli.visit_tables import print_attendance, print_visits
    from streamfaces.history import History, sheets
    from streamfaces.history.attendance import AWAY, attendance
    from streamfaces.history.database import files_of_history
    from streamfaces.system.atomic import replacing

    start, end = -math.inf if start is None else start, math.inf if end is None else end
    if start > end:
        raise click.UsageError("--from is later than --to.")
    if jsonl and csv:
        raise click.UsageError("Give --jsonl or --csv, not both.")
    if away and not daily:
        raise click.UsageError("--away goes with --daily.")
    lines, columns = (ATTENDANCE_LINES, sheets.ATTENDANCE_COLUMNS) if daily else (VISIT_LINES, sheets.VISIT_COLUMNS)
    inputs = [model, like, *files_of_history(model)]
    check_outputs(inputs, (jsonl, lines), (csv, OutputKind((columns,))), overwrite=overwrite)
    rows: Iterator[Any]
    write_sheet: Callable[..., None] = sheets.write_attendance if daily else sheets.write_visits
    print_table: Callable[..., None] = print_attendance if daily else print_visits
    with History(model) as history:
        if daily:
            rows = iter(attendance(history, away or AWAY, start=start, end=end, name=name, like=like, named=not like))
        else:
            rows = history.visits(name=name, like=like, start=start, end=end)
        if jsonl:
            with _opened(jsonl) as file:
                file.writelines(f"{json.dumps(row.to_dict())}\n" for row in rows)
        elif csv:
            with nullcontext(csv) if csv == STANDARD_OUTPUT else replacing(csv) as draft, _opened(draft) as file:
                write_sheet(file, rows)
        elif first := next(rows, None):
            print_table(chain([first], rows))
        elif daily and not (name or like):
            eprint("No enrolled person was seen. `streamfaces review MODEL` lets you name the strangers.")
        else:
            eprint("No visit was found.")


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    """UTF-8 and with line ends as they are written, whatever the system and the terminal."""
    target = os.dup(sys.stdout.fileno()) if path == STANDARD_OUTPUT else path
    with open(target, "w", encoding="utf-8", newline="", opener=partial(os.open, mode=0o600)) as file:
        yield file
