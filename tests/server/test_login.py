"""Who gets into a server that has a token."""

import secrets
from contextlib import contextmanager

import pytest

from streamfaces.errors import ArgumentError, StreamfacesError
from streamfaces.server import login
from streamfaces.server.access import Access, tls_context
from streamfaces.server.api.definitions import OPERATIONS
from streamfaces.server.api.operations import Api
from streamfaces.server.live_page import GalleryPage
from streamfaces.server.page import Page
from streamfaces.service.service import Service
from tests.support.faces import demo_recognizer
from tests.support.service import TOKEN, Client, certificate_in

PROXY = "https://faces.example"


@contextmanager
def served(token=TOKEN, **access):
    recognizer = demo_recognizer()
    with Page(GalleryPage(recognizer), parts=[Api(Service(recognizer))], access=Access(token=token, **access)) as page:
        page.start()
        with Client(page.link, token=None) as client:
            client.port = page.port
            yield client


def log_in(client, token=TOKEN, origin=PROXY):
    return client.post("login", data={"token": token}, headers={"Origin": origin}, allow_redirects=False)


def cookie_of(response):
    return {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}


@pytest.mark.parametrize("token", [None, "secret", "a" * 40, "0123456789" * 4])
def test_other_hosts_need_a_strong_token(token):
    with pytest.raises(ArgumentError, match="needs a token"):
        Access("0.0.0.0", token=token)
    assert Access("0.0.0.0", token=secrets.token_hex(16)) and Access("::1", token=token)


def test_without_the_token_only_the_login_and_the_health_check_answer():
    requests = [(one.method, one.path[1:].replace("{id}", "Eileen")) for one in OPERATIONS]
    requests += [("GET", path) for path in ("main.js", "index.html", "stream", "people", "layout", "login/", "x/y")]
    with served() as client:
        for headers in ({}, {"Authorization": "Bearer é"}, {"Cookie": f"streamfaces-{client.port}=9999999999.a.b"}):
            assert {client.request(*one, headers=headers).status_code for one in [*requests, ("POST", "forget")]} == {
                401
            }
        assert client.get("api/health").json() == {"status": "ok"}
        assert client.get("?camera=door").url == f"{client.link}login?camera=door"


def test_a_login_outlives_a_restart_but_not_its_token_or_its_time(monkeypatch):
    with served() as client:
        answer = log_in(client)
        assert answer.headers["Location"] == "./" and TOKEN not in str(answer.headers)
        assert all(word in answer.headers["Set-Cookie"] for word in ("HttpOnly", "SameSite", "Secure"))
        monkeypatch.setattr(login, "LOGIN_SECONDS", -1)
        assert client.get("api/people", headers=cookie_of(log_in(client))).status_code == 401
    for token, status in ((TOKEN, 200), (TOKEN + "2", 401)):
        with served(token, port=client.port) as again:
            assert again.get("api/people", headers=cookie_of(answer)).status_code == status


def test_other_sites_cannot_act_through_a_browser_whatever_the_proxy_sends_as_host():
    foreign = [{"Origin": origin} for origin in ("null", "https://other.example", f"{PROXY}:8123")]
    with served() as client:
        cookie = cookie_of(log_in(client))
        for headers in (*foreign, {"Sec-Fetch-Site": "same-site"}):
            for request in (("DELETE", "api/people/Eileen"), ("POST", "forget"), ("GET", "stream")):
                assert client.request(*request, headers=cookie | headers).status_code == 401
        assert client.get("", headers=cookie | {"Sec-Fetch-Site": "cross-site"}).url == client.link  # by a link
        assert client.delete("api/people/Eileen", headers=cookie | {"Origin": PROXY}).status_code == 204


def test_guessing_is_slowed_down_and_locks_out_no_browser_that_is_logged_in(monkeypatch):
    def bearing(token):
        return client.get("api/people", headers={"Authorization": f"Bearer {token}", "X-Forwarded-For": token})

    with served() as client:
        cookie = cookie_of(log_in(client))
        assert [log_in(client, "wrong").status_code for _ in range(11)] == [401] * 10 + [429]
        assert int(log_in(client).headers["Retry-After"]) <= 60
        assert {bearing("outdated").status_code for _ in range(20)} == {401} and bearing(TOKEN).ok
        assert [bearing(f"guess{number}").status_code for number in range(10)] == [401] * 9 + [429]
        assert bearing(TOKEN).status_code == 429 and client.get("api/people", headers=cookie).ok
        monkeypatch.setattr(login, "GUESS_SECONDS", 0)
        assert log_in(client).status_code == 303 and bearing(TOKEN).ok


def test_it_serves_tls_and_names_what_stands_in_the_way(tmp_path):
    certificate, key = certificate_in(tmp_path)
    with served(tls=tls_context(certificate, key)) as client:
        assert client.link.startswith("https://") and client.get("api/health", verify=certificate).ok
        with pytest.raises(StreamfacesError, match=f"Cannot listen on 127.0.0.1:{client.port}"):
            Access(port=client.port).listen()
    with pytest.raises(ArgumentError, match="no matching PEM files"):
        tls_context(certificate, certificate)


def test_without_a_token_the_api_lies_behind_the_private_link():
    with served(None) as client, Client(f"http://127.0.0.1:{client.port}/") as other:
        assert client.get("api/people").ok and other.get("api/health").ok
        assert other.get("api/people").status_code == 403 and client.get("api/visits").status_code == 404
