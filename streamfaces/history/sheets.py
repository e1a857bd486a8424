"""Visits and attendance as CSV that spreadsheets open correctly."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

from streamfaces.history.attendance import Attendance
from streamfaces.history.history import StoredVisit, hours_of
from streamfaces.system.clock import local_time

VISIT_COLUMNS = "visit,name,group,source,began,ended,clock,time,seconds,score,x,y,width,height"
ATTENDANCE_COLUMNS = "date,name,group,first_seen,last_seen,present,seconds"
BYTE_ORDER_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"  # without it, Excel reads UTF-8 as the system's code page
# Where a formula could start. In much of Europe, Excel takes a semicolon for the end of a cell.
FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-+=@\uff0d\uff0b\uff1d\uff20])")


def write_visits(file: TextIO, visits: Iterable[StoredVisit]) -> None:
    _write(file, VISIT_COLUMNS, map(_cells_of_visit, visits))


def write_attendance(file: TextIO, rows: Iterable[Attendance]) -> None:
    _write(file, ATTENDANCE_COLUMNS, map(_cells_of_attendance, rows))


def _cells_of_visit(visit: StoredVisit) -> list[object]:
    """Excel takes no time with an offset for a time, so the local ones stand beside `clock`."""
    line, times = visit.to_dict(), [f"{local_time(clock):%Y-%m-%d %H:%M:%S}" for clock in (visit.began, visit.ended)]
    return [
        *(visit.id, _as_text(visit.name), visit.group, _as_text(visit.source), *times),
        *(line["clock"], line["time"], line["seconds"], line["score"], *visit.box),
    ]


def _cells_of_attendance(row: Attendance) -> list[object]:
    times = row.time_of_day(row.first_seen), row.time_of_day(row.last_seen), hours_of(row.seconds)
    return [row.day, _as_text(row.name), row.group, *times, round(row.seconds)]


def _as_text(text: str | None) -> str:
    return FORMULA_START.sub("'", text or "")


def _write(file: TextIO, columns: str, rows: Iterable[list[object]]) -> None:
    """The file is UTF-8, and must leave line ends as they are."""
    file.write(BYTE_ORDER_MARK)
    writer = csv.writer(file)
    writer.writerow(columns.split(","))
    writer.writerows(rows)
