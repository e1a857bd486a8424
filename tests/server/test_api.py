"""The JSON API of a running service."""

import re

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.errors import StorageError
from streamfaces.server.access import Access
from streamfaces.server.api import transport
from streamfaces.server.api.definitions import OPERATIONS
from streamfaces.server.api.operations import Api
from streamfaces.server.live_page import GalleryPage
from streamfaces.server.page import Page
from streamfaces.service.service import Service
from tests.support.servers import MjpegServer, free_port, wait_until
from tests.support.service import TOKEN, Client, running, saved_recognizer, scenes


def photo(name):
    return cv2.imencode(".jpg", portrait(name))[1].tobytes()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """It has had a visit of Eileen and one of a stranger."""
    empty, occupied = scenes()
    recognizer = saved_recognizer(tmp_path_factory.mktemp("api"))
    with MjpegServer(occupied, fps=10, password="hunter2") as server, Service(recognizer, learn=False) as service:
        service.add_camera(server.url, name="door")
        service.add_camera(f"rtsp://me:hunter2@127.0.0.1:{free_port()}/", name="back/yard", patient=True)
        service.keep_history(None)
        with running(service):
            wait_until(lambda: len(list(service.history.visits())) >= 2)
            server.play(empty)
            yield service


@pytest.fixture(scope="module")
def client(service):
    with Page(GalleryPage(service.recognizer), parts=[Api(service)], access=Access(token=TOKEN)) as page:
        page.start()
        with Client(page.link) as client:
            yield client


def status_of(response):
    """An error must be JSON, and fit for a client that has no command line."""
    if not response.ok:
        assert not re.search(r"--\w|`streamfaces|hunter2", response.json()["error"])
    return response.status_code


def test_cameras_with_their_health(client):
    response = client.get("api/cameras")
    door, yard = response.json()
    assert (door["name"], door["online"], door["problem"]) == ("door", True, None)
    assert (yard["online"], yard["frame"]) == (False, None) and "refused" in yard["problem"]
    assert "hunter2" not in response.text
    assert client.get("api/cameras/door/picture").content.startswith(b"\xff\xd8")
    assert status_of(client.get(f"api/cameras/{yard['id']}/picture")) == 404


def test_a_person_is_enrolled_renamed_merged_and_forgotten(client, service):
    def saved():
        return Recognizer.load(service.recognizer.store.file.path).people

    def identified():
        return [face["name"] for face in client.post("api/identify", data=photo("hopper")).json()["faces"]]

    assert identified() == [None]
    files = [("picture", ("a.jpg", photo("hopper"))), ("picture", ("notes.txt", b"hello"))]
    created = client.post("api/people", data={"name": "Grâce"}, files=files)
    grace = created.json()
    assert (created.status_code, grace["added"]) == (201, 1) and grace["passed_over"][0].startswith("notes.txt: ")
    assert identified() == ["Grâce"] and saved() == {"Eileen": 1, "Grâce": 1}
    assert status_of(client.patch(f"api/people/{grace['id']}", json={"name": "eileen"})) == 409
    assert client.patch(f"api/people/{grace['id']}", json={"name": "G/H"}).json()["name"] == "G/H"
    twin = client.post("api/people?name=Twin", data=photo("hopper")).json()
    assert client.post(f"api/people/{twin['id']}/merge", json={"into": grace["id"]}).json()["name"] == "G/H"
    assert client.get(f"api/people/{twin['id']}/picture").content.startswith(b"\xff\xd8")
    assert client.delete("api/people/G%2FH").status_code == 204
    assert [person["name"] for person in client.get("api/people").json()] == ["Eileen"] == list(saved())


def test_visits_with_their_pictures(client):
    visit = client.get("api/visits?name=eileen&camera=door").json()[-1]
    assert client.get(f"api/{visit['picture']}").content.startswith(b"\xff\xd8")
    day = visit["clock"][:10]
    assert visit["visit"] in [one["visit"] for one in client.get(f"api/visits?from={day}&to={day}").json()]
    assert client.get("api/visits?to=2001-01-01T09:00+02:00").json() == []
    assert len(client.get("api/visits?limit=1").json()) == 1
    assert visit["visit"] in [one["visit"] for one in client.get("api/visits?name=&camera=&from=&to=").json()]


def test_events_come_as_they_happen_and_go_on_after_a_break(client, service):
    events = client.events()
    for number in (1, 2):
        service.events.add({"event": "test", "camera": "a\nb", "visit": number})
    last, first = next(found for found in events if found[1]["event"] == "test")
    again = client.events(headers={"Last-Event-ID": last})
    assert (first["visit"], next(event["visit"] for _, event in again if event["event"] == "test")) == (1, 2)


@pytest.mark.parametrize(
    ("request_line", "body", "status"),
    [
        ("GET people/nobody", None, 404),
        ("PUT people", None, 405),
        ("GET visits?name=nobody", None, 404),
        ("GET visits?from=yesterday", None, 422),
        ("GET visits?limit=0", None, 422),
        ("GET visits/99999999999999999999999/picture", None, 422),
        ("GET visits/99999/picture", None, 404),
        ("PATCH people/Eileen", b"{", 400),
        ("PATCH people/Eileen", b'{"nam": "A"}', 422),
        ("PATCH people/Eileen", b'{"name": " "}', 422),
        ("PATCH people/Eileen", b" " * 20_000, 413),
        ("POST people/Eileen/merge", b'{"into": "Eileen"}', 409),
        ("POST people", b"x", 422),
        ("POST people?name=A", b"x", 422),
        ("POST identify", b"", 422),
        ("POST identify", b"\xff\xd8\xff\xe0 cut off", 422),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_request_gets_its_status(client, request_line, body, status):
    method, path = request_line.split()
    assert status_of(client.request(method, f"api/{path}", data=body)) == status


def test_uploads_are_limited_also_without_a_declared_length(client, monkeypatch):
    monkeypatch.setattr(transport, "MAX_UPLOAD_BYTES", 1000)
    part = b'--a\r\nContent-Disposition: form-data; name="picture"\r\n\r\n' + b"x" * 600 + b"\r\n"
    form = {"Content-Type": "multipart/form-data; boundary=a"}
    assert status_of(client.post("api/identify", data=b"x" * 1001)) == 413
    assert status_of(client.post("api/identify", data=iter([b"x" * 1001]))) == 413
    assert status_of(client.post("api/identify", data=iter([part * 2 + b"--a--\r\n"]), headers=form)) == 413


def test_a_failed_save_changes_nothing_and_its_advice_goes_to_the_log(client, service, monkeypatch, caplog):
    def write(model):
        raise StorageError("The disk is full. Run `streamfaces rebuild --small`.")

    monkeypatch.setattr(service.recognizer.store.file, "write", write)
    assert status_of(client.delete("api/people/Eileen")) == 500
    assert "disk is full" in caplog.text and "Eileen" in service.recognizer.people


@settings(max_examples=120)
@given(
    st.sampled_from([one for one in OPERATIONS if one.path != "/api/events"]),
    st.dictionaries(
        st.sampled_from(["name", "from", "to", "limit", "offset", "width", "camera"]), st.text() | st.integers()
    ),
    st.binary() | st.sampled_from([b"[" * 9000, b'{"name": "\\ud800"}', b"--a\r\n\r\nx\r\n--a--", b"--a\r\nx"]),
    st.sampled_from(["multipart/form-data; boundary=a", "multipart/form-data", "application/json"]),
)
def test_odd_requests_end_in_messages(client, operation, query, body, kind):
    path = operation.path[1:].replace("{id}", "0")
    assert (
        status_of(client.request(operation.method, path, params=query, data=body, headers={"Content-Type": kind})) < 500
    )


def test_the_description_has_every_operation_and_no_loose_reference(client):
    response = client.get("api/openapi.json")
    described = response.json()
    assert all(one.method.lower() in described["paths"][one.path] for one in OPERATIONS)
    assert set(re.findall(r"#/components/schemas/(\w+)", response.text)) == set(described["components"]["schemas"])
    assert set(client.get("api/cameras").json()[0]) == set(described["components"]["schemas"]["Camera"]["required"])
    assert "from" in [parameter["name"] for parameter in described["paths"]["/api/visits"]["get"]["parameters"]]
