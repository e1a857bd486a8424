"""Visits and attendance as tables to read in a terminal."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import batched, chain

from streamfaces.cli.console import echo
from streamfaces.history.attendance import Attendance
from streamfaces.history.history import StoredVisit, hours_of
from streamfaces.system.clock import local_time

ROWS_AT_ONCE = 2000  # a column is as wide as the rows so far have needed


def print_visits(visits: Iterable[StoredVisit]) -> None:
    _print_table(("When", "For", "Who", "Where"), map(_cells_of_visit, visits))


def print_attendance(rows: Iterable[Attendance]) -> None:
    _print_table(("Day", "Who", "First seen", "Last seen", "Present"), map(_cells_of_attendance, rows))


def _cells_of_visit(visit: StoredVisit) -> tuple[str, ...]:
    length = hours_of(visit.ended - visit.began) if visit.ended > visit.began else ""
    return f"{local_time(visit.began):%Y-%m-%d %H:%M:%S}", length, _who(visit), visit.place


def _cells_of_attendance(row: Attendance) -> tuple[str, ...]:
    return str(row.day), _who(row), *map(row.time_of_day, (row.first_seen, row.last_seen)), hours_of(row.seconds)


def _who(row: StoredVisit | Attendance) -> str:
    return row.name or f"stranger {row.group}"


def _print_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    widths = [0] * (len(titles) - 1)  # the last column is not padded
    for some in batched(chain([titles], rows), ROWS_AT_ONCE, strict=False):
        widths = [max(width, *(_width(row[place]) for row in some)) for place, width in enumerate(widths)]
        echo("\n".join("".join(map(_padded, row[:-1], widths, strict=True)) + row[-1] for row in some))


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - _width(cell) + 2)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
