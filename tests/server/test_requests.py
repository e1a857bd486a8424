"""Who is refused, and what odd requests lead to."""

import asyncio
import json
import socket
import time
from urllib.parse import quote, urlsplit

import aiohttp
import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.limits import MAX_NAME_LENGTH, MAX_REQUEST_BYTES
from streamfaces.live.results import Result
from streamfaces.live.visits import Visits
from streamfaces.server import routes
from streamfaces.server.guard import private_link
from streamfaces.server.live_page import LivePage
from streamfaces.server.page import Page
from tests.support.faces import demo_recognizer
from tests.support.page import act, ask, person_called, state_when

READS = ["", "main.js", "stream", "people", "person", "sample", "basis", "portrait", "held"]
FIELDS = {
    "hold": {"track": int, "frame": int},
    "release": {"key": int},
    "enroll": {"key": int, "name": str, "called": str, "answer": str},
    "hold_visit": {"visit": int},
    "merge": {"name": str, "into": str},
    "undo": {"number": int},
    "photo": {},
    "rename": {"old": str, "new": str},
    "forget": {"name": str},
    "remove_sample": {"name": str, "sample": str},
}
UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


@pytest.fixture(scope="module")
def page():
    recognizer = Recognizer.create(detector="cascade")
    recognizer.enroll("Eileen", portrait("collins"))
    feed = LivePage(recognizer, Visits(), live=True)
    feed.add(Result("door", 0, 0.0, (), portrait("hopper")))
    with Page(feed) as page:
        page.start()
        yield page


def is_intact(page):
    return [person["name"] for person in json.loads(ask(page.link, "people").body)["people"]] == ["Eileen"]


def test_it_listens_on_loopback_alone(page):
    assert page.socket.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize("prefix", ["/", "/guess/", "/{short}/", "/{token}x/", "//{token}/", "/%C3%A9/"])
def test_every_request_needs_the_token(page, prefix):
    prefix = prefix.format(token=page.token, short=page.token[:-1])
    responses = [ask(page.link, prefix + path, headers=UPGRADE if path == "stream" else {}) for path in READS]
    responses += [ask(page.link, prefix + action, {"name": "Eileen"}) for action in FIELDS]
    assert {response.status for response in responses} == {403}
    assert all(page.token not in f"{response.headers}{response.body}" for response in responses)
    assert is_intact(page)


@pytest.mark.parametrize(
    "header",
    [("Host", "other.invalid"), ("Origin", "http://other.invalid"), ("Origin", "null"), ("Origin", "http://127.0.0.1")],
)
def test_other_hosts_and_origins_are_refused_even_with_the_token(page, header):
    assert ask(page.link, "people", headers=[header]).status == 403
    assert ask(page.link, "stream", headers=[header, *UPGRADE.items()]).status == 403
    assert ask(page.link, "forget", {"name": "Eileen"}, headers=[header]).status == 403
    assert is_intact(page)


def test_a_browser_leaves_out_port_80():
    async def answer(request):
        return "let in"

    request = make_mocked_request("GET", "/token/", headers={"Host": "127.0.0.1"})
    assert asyncio.run(private_link("127.0.0.1:80", "token")(request, answer)) == "let in"
    with pytest.raises(web.HTTPForbidden):
        asyncio.run(private_link("127.0.0.1:8080", "token")(request, answer))


def test_a_file_may_end_while_a_browser_is_at_an_earlier_frame():
    recognizer = demo_recognizer()
    state = LivePage(recognizer, Visits(), live=False)
    with recognizer.stream(learn=False) as stream:
        state.add(stream.update(portrait("hopper"), 0))
        earlier = state.snapshot
        state.add(stream.update(np.zeros((240, 320, 3), np.uint8), 1))
    state.finished = True
    assert len(state.state(earlier)["faces"]) == 1


def test_answers_are_not_kept_or_shared(page):
    for path in ("", "people", "missing", "/"):
        headers = ask(page.link, path).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "same-origin")
        assert "Set-Cookie" not in headers
    assert ask(page.link, f"/{page.token}").headers["Location"] == urlsplit(page.link).path
    assert ask(page.link, "..%2Fserver.py").status == 404


def test_the_request_limit_lies_above_the_longest_names(page):
    longest = "😀" * MAX_NAME_LENGTH
    assert act(page.link, "rename", old="Eileen", new=longest)["name"] == longest
    assert person_called(page.link, longest)["name"] == longest
    assert act(page.link, "rename", old=longest, new=longest)["name"] == longest
    act(page.link, "rename", old=longest, new="Eileen")
    assert ask(page.link, "forget", b" " * MAX_REQUEST_BYTES + b'{"name": "Eileen"}').status == 413
    assert is_intact(page)


text = st.text(st.characters(exclude_categories=()))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=200)
@given(st.sampled_from(sorted(FIELDS)), st.data())
def test_odd_edits_end_in_messages(page, action, data):
    typed = {name: text if kind is str else st.integers() for name, kind in FIELDS[action].items()}
    shaped = st.fixed_dictionaries(typed) | st.fixed_dictionaries(dict.fromkeys(typed, values))
    raw = st.binary() | st.sampled_from([b"[" * 9000, b"9" * 9000, b""])
    body = data.draw((shaped | values).map(lambda value: json.dumps(value).encode()) | raw)
    response = ask(page.link, action, body)
    if not (action == "release" and response.status == 200):
        assert response.status == 400 and json.loads(response.body)["error"]
    assert is_intact(page)


@settings(max_examples=200)
@given(
    st.sampled_from(["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"]),
    st.sampled_from(READS) | st.binary(max_size=12).map(quote),
    st.dictionaries(
        st.sampled_from(["name", "id", "find", "visit", "key"]),
        st.sampled_from(["Eileen", "9" * 4400]) | st.integers().map(str) | st.binary().map(quote),
    ),
)
def test_odd_addresses_end_in_messages(page, method, path, query):
    target = f"/{page.token}/{path}?" + "&".join(f"{key}={value}" for key, value in query.items())
    assert ask(page.link, target, method=method).status in (200, 400, 404, 405)


@given(st.binary(min_size=1))
def test_noise_on_the_port_leaves_the_page_working(page, noise):
    with socket.create_connection(("127.0.0.1", page.port)) as connection:
        connection.sendall(noise)
    assert state_when(page.link, bool)["source"] == "door"


def test_only_what_a_browser_asks_for_is_encoded(page, monkeypatch):
    encoded, jpeg = [], routes.jpeg
    monkeypatch.setattr(routes, "jpeg", lambda image: encoded.append(image) or jpeg(image))

    def add_frames():
        for index in range(20):
            page.states[0].add(Result("door", index, 0.0, (), np.full((48, 64, 3), index, np.uint8)))
            time.sleep(0.002)

    async def slow_browser():
        async with aiohttp.ClientSession() as session, session.ws_connect(page.link + "stream") as ws:
            for _ in range(2):
                add_frames()
                await ws.send_str("next")
                await ws.receive_bytes()
                assert (await ws.receive_json())["frame"] == 19

    add_frames()
    asyncio.run(slow_browser())
    assert len(encoded) == 2


def test_a_browser_that_stops_reading_holds_up_neither_frames_nor_the_end():
    feed = LivePage(Recognizer.create(detector="cascade"), Visits(), live=True)
    noise = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    with socket.socket() as stuck, Page(feed) as page:
        page.start()
        stuck.connect(("127.0.0.1", page.port))
        headers = "".join(f"{name}: {value}\r\n" for name, value in UPGRADE.items())
        stuck.sendall(f"GET /{page.token}/stream HTTP/1.1\r\nHost: 127.0.0.1:{page.port}\r\n{headers}\r\n".encode())
        assert stuck.recv(12) == b"HTTP/1.1 101"
        stuck.sendall(b"\x81\x80\0\0\0\0" * 100)  # empty messages, each of which asks for a picture
        for index in range(40):
            feed.add(Result("door", index, 0.0, (), noise))
            time.sleep(0.025)
        assert state_when(page.link, bool)["frame"] == 39
    with pytest.raises(ConnectionRefusedError):
        ask(page.link)
