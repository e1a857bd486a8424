"""`visits`: its ranges, the attendance sheet, and what spreadsheets make of it."""

import csv
import json
from datetime import datetime
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from streamfaces import Recognizer
from streamfaces.cli import cli
from streamfaces.errors import StreamfacesError
from streamfaces.history.attendance import AWAY, attendance
from tests.support.cli import json_lines, run
from tests.support.history import add_visits


def at(*texts):
    return tuple(datetime.fromisoformat(text).timestamp() for text in texts)


def visits(*arguments):
    return CliRunner().invoke(cli, ["visits", *map(str, arguments)], catch_exceptions=False)


def sheet(model, *options):
    visits(model, "--daily", "--csv", path := model.with_name("sheet.csv"), *options)
    return [row[:1] + row[3:6] for row in csv.reader(path.read_text("utf-8-sig").splitlines())][1:]


def test_looking_away_is_not_leaving_and_two_cameras_count_once(model, berlin):
    spans = [("09:00", "09:30"), ("09:31", "10:00"), ("11:00", "11:15")]
    add_visits(model, [at(f"2027-05-03T{began}", f"2027-05-03T{ended}") for began, ended in spans], "Eileen")
    add_visits(model, [at("2027-05-03T09:10", "2027-05-03T09:20")], "Eileen", camera="desk")
    add_visits(model, [at("2027-05-03T08:00", "2027-05-03T08:01")], face="hopper")
    assert sheet(model) == [["2027-05-03", "09:00:00", "11:15:00", "1:15:00"]]
    assert sheet(model, "--away", "30s") == [["2027-05-03", "09:00:00", "11:15:00", "1:14:00"]]
    assert sheet(model, "--from", "2027-05-03T07:30:30Z") == [["2027-05-03", "09:30:30", "11:15:00", "0:44:30"]]
    assert visits(model, "--daily").stdout.splitlines() == [
        "Day         Who     First seen  Last seen  Present",
        "2027-05-03  Eileen  09:00:00    11:15:00   1:15:00",
    ]


def test_midnight_and_summer_time(model, berlin):
    spans = [at("2027-03-27T23:00", "2027-03-27T23:59:30"), at("2027-03-28T00:00:30", "2027-03-28T04:00")]
    add_visits(model, [*spans, at("2027-10-30T22:00", "2027-11-01T00:00")], "Eileen")
    assert sheet(model) == [
        ["2027-03-27", "23:00:00", "24:00:00", "1:00:00"],
        ["2027-03-28", "00:00:00", "04:00:00", "3:00:00"],
        ["2027-10-30", "22:00:00", "24:00:00", "2:00:00"],
        ["2027-10-31", "00:00:00", "24:00:00", "25:00:00"],
    ]
    for row in sheet(model):
        assert sheet(model, "--from", row[0], "--to", row[0]) == [row]
    assert sheet(model, "--to", "2027-03-26") == []


@given(st.lists(st.tuples(st.integers(0, 3 * 1440), st.integers(0, 2000)), min_size=1, max_size=8))
def test_the_days_add_up_to_the_minutes_present(spans):
    made = [(1, "Ada", 60 * start, 60 * (start + length)) for start, length in spans]
    seen = sorted({minute for start, length in spans for minute in range(start, start + length + 1)})
    present = sum(gap for gap in map(int.__sub__, seen[1:], seen, strict=False) if 60 * gap <= AWAY)
    rows = attendance(SimpleNamespace(spans=lambda **_: sorted(made)))
    assert sum(row.seconds for row in rows) == 60 * present
    assert len({row.day for row in rows}) == len(rows)


@pytest.mark.parametrize(
    "name, cell",
    [("=1+1", "'=1+1"), ("@A1", "'@A1"), ("a;-2+3", "a;'-2+3"), ('Zoë "李", Jr-X', 'Zoë "李", Jr-X')],
)
def test_a_name_stays_text_in_a_spreadsheet(model, tmp_path, name, cell):
    add_visits(model, [(86_400, 86_460)], "Eileen", camera=name)
    Recognizer.load(model).rename("Eileen", name, save=True)
    visits(model, "--csv", path := tmp_path / "out.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbfvisit,") and path.read_bytes().count(b"\r\n") == 2
    (row,) = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert (row["name"], row["source"], row["seconds"]) == (cell, cell, "60.0")


def test_json_lines_have_the_published_fields(model, berlin):
    add_visits(model, [at("2027-05-01T09:02:11.480", "2027-05-01T09:02:23.980")], face="hopper")
    (line,) = json_lines(run("visits", model, "--jsonl", "-").stdout)
    assert len(line.pop("box")) == 4
    assert json.dumps(line) == (
        '{"visit": 1, "name": null, "group": 1, "source": "door", "clock": "2027-05-01T09:02:11.480+02:00", '
        '"time": 0.0, "seconds": 12.5, "score": null}'
    )


def test_mistakes_are_named_and_lose_nothing(model, tmp_path):
    with pytest.raises(StreamfacesError, match="has no history"):
        visits(model)
    add_visits(model, [(0, 1)], "Eileen")
    (notes := tmp_path / "notes.csv").write_text("mine")
    with pytest.raises(StreamfacesError, match="--overwrite"):
        visits(model, "--csv", notes)
    with pytest.raises(StreamfacesError, match="given twice"):
        visits(model, "--jsonl", f"{model}.history", "--overwrite")
    with pytest.raises(StreamfacesError, match="Nobody is enrolled as 'Ada'"):
        visits(model, "--name", "Ada", "--csv", notes, "--overwrite")
    assert notes.read_text() == "mine"
    assert "is no time" in visits(model, "--from", "2027-13-01").stderr
    assert "later than" in visits(model, "--from", "today", "--to", "3d").stderr
    assert "No visit" in visits(model, "--from", "yesterday").stderr
