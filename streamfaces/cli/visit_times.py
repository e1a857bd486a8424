"""The times that `visits --from` and `--to` take."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

import click

from streamfaces.system.clock import time_of_day_in
from streamfaces.system.quantities import seconds_in

DAYS_AGO = {"today": 0, "yesterday": 1}


class Moment(click.ParamType):
    """Gives a Unix time. A day stands for its start, or as the `end` of a range for its end."""

    name = "time"

    def __init__(self, end: bool) -> None:
        self._end = end

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self._moment(str(value).strip()).timestamp()
        except ValueError, OverflowError, OSError:
            self.fail(f"{value} is no time such as 2031-05-04, 2031-05-04T12:00, 12:00, yesterday or 7d.", param, ctx)

    def _moment(self, text: str) -> datetime:
        if text.lower() in DAYS_AGO:
            return self._edge_of(date.today() - timedelta(DAYS_AGO[text.lower()]))
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return self._edge_of(date.fromisoformat(text))
        if time_of_day := time_of_day_in(text):
            return datetime.combine(date.today(), time_of_day)
        if text[-1:].isalpha() and (ago := seconds_in(text)):
            return datetime.now().astimezone() - timedelta(seconds=ago)
        return datetime.fromisoformat(text)

    def _edge_of(self, day: date) -> datetime:
        return datetime.combine(day + timedelta(days=1) if self._end else day, time())
