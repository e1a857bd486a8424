"""The page's requests, the API's and the history's Python calls, at a usual size and at ten times that."""

import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.common import best_time, table
from benchmarks.history.million import DAYS, enrolled, fill
from benchmarks.protocols import lfw_split
from streamfaces import verify
from streamfaces.history import History
from tests.support.servers import MjpegServer
from tests.support.service import Client, scenes, serving

PEOPLE, VISITS = 20, 10_000


def requests_of(client: Client, name: str, photos: list[Path]) -> dict[str, Callable[[], object]]:
    def page(action: str, **arguments: object) -> dict:
        return client.post(f"history/{action}", json=arguments).json()

    def upload(path: str) -> object:
        return client.post(path, files={"picture": photos[0].read_bytes()})

    def groups(count: int) -> list[int]:
        return [card["group"] for card in page("strangers", dismissed=False, count=count)["groups"]]

    day = str(date.today() - timedelta(DAYS // 2))
    reads = "cameras", "people", "visits", f"visits?name={name}", "visits?camera=1", f"visits?from={day}&to={day}"
    return {
        "Page: the strangers": partial(groups, 24),
        "Page: a day's timeline": partial(page, "timeline", day=day),
        "Page: a person's faces": partial(page, "visits", name=name, group=0, count=48),
        "Page: the sheet of all days": partial(client.get, "history/attendance.csv"),
        "Page: joining two groups": lambda: page("join", groups=groups(2), sure=True),
        "Page: naming a group": lambda: page("name", group=groups(1)[0], name="Ada", sure=True),
        **{
            f"`GET /api/{path}`".replace(name, "NAME").replace(day, "DAY"): partial(client.get, f"api/{path}")
            for path in reads
        },
        "`POST /api/identify`": partial(upload, "api/identify"),
        "`POST /api/people`": partial(upload, "api/people?name=Grace"),
        "`PATCH /api/people/NAME`": partial(client.patch, "api/people/Grace", json={"name": "Grace Hopper"}),
        "`DELETE /api/people/NAME`": partial(client.delete, f"api/people/{name}"),
    }


def times_at(scale: int) -> dict[str, float]:
    """In the order in which they are made, so that a call pays for whatever an earlier edit has left undone."""
    with tempfile.TemporaryDirectory() as folder, MjpegServer(scenes()[0], fps=1) as camera:
        recognizer = enrolled(path := Path(folder, "home.h5"), PEOPLE * scale)
        name, photos = next(iter(recognizer.people)), next(iter(lfw_split().enrolled.values()))
        with History(path, create=True) as history:
            fill(history, recognizer, VISITS * scale)
            calls = {
                "Python: `verify`": partial(verify, *photos[:2]),
                "Python: `History.visits(like=...)`": lambda: list(history.visits(like=photos[0])),
                "Python: `History.visits()`, all of them": lambda: list(history.visits()),
            }
            times = {title: best_time(call, 2)[0] for title, call in calls.items()}
            newcomers = islice(lfw_split().strangers.items(), PEOPLE * scale)
            recognizer.enroll_many({newcomer: theirs[:1] for newcomer, theirs in newcomers})
            recognizer.save()
            times["Python: finding the earlier visits of as many new people"] = best_time(history.refresh, 1)[0]
        with serving(folder, {"door": camera.url}, history={"keep": "forever"}) as (_, client):
            client.hooks["response"].append(lambda response, **_: response.raise_for_status())
            return times | {title: best_time(call, 1)[0] for title, call in requests_of(client, name, photos).items()}


def report() -> str:
    usual, larger = times_at(1), times_at(10)
    rows = [[title, f"{usual[title] * 1e3:,.0f}", f"{larger[title] * 1e3:,.0f}"] for title in usual]
    return (
        f"## The page, the API and Python\n\nThe usual size is {PEOPLE} people and {VISITS:,} made visits. Requests go "
        f"to `serve`, once each.\n\n{table(['Milliseconds', 'Usual', 'Ten times as much'], rows)}"
    )


if __name__ == "__main__":
    print(report())
