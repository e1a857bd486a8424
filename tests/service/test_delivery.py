"""Events on their way to a real broker and to webhooks, which come and go."""

import gc
import json
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfaces.demo import portrait
from streamfaces.service import delivery, events, webhooks
from streamfaces.service.config import MqttConfig, WebhookConfig
from streamfaces.service.delivery import delivering
from streamfaces.service.events import EventLog
from streamfaces.service.mqtt import Mqtt
from streamfaces.service.service import Service
from streamfaces.service.webhooks import Webhook
from tests.support.receivers import Broker, Hook, Subscriber
from tests.support.servers import MjpegServer, wait_until
from tests.support.service import certificate_in, kinds, running, saved_recognizer, scenes


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(delivery, "LAST_RETRY_SECONDS", 0.05)


@pytest.fixture
def service(tmp_path):
    with Service(saved_recognizer(tmp_path), learn=False) as service:
        yield service


def add(log, numbers, kind="begin"):
    for number in numbers:
        log.add({"event": kind, "visit": number})


def visits(received):
    return [event["visit"] for event in received]


def retained(broker):
    """What a client that comes now is given."""
    with Subscriber(broker) as fresh:
        fresh.client.publish("last", "x", qos=1)
        wait_until(lambda: "last" in fresh.latest)
        return {topic: payload for topic, payload in fresh.latest.items() if topic != "last"}


@given(st.lists(st.integers(0, 12), max_size=8))
def test_a_reader_gets_the_latest_events_once_and_in_order(bursts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "KEPT_EVENTS", 5)
        log = EventLog()
    reader = log.reader("test")
    for burst in bursts:
        add(log, added := range(log.count, log.count + burst))
        next(iter(reader), None)  # as a failed attempt does
        assert visits(reader) == list(added[-5:]) and not reader.waiting


def test_a_hook_gets_all_in_order_after_any_failure_and_holds_up_no_other(monkeypatch, caplog):
    log = EventLog()
    with Hook() as flaky, Hook() as steady:
        flaky.stop()
        flaky.statuses = [500, None, 404, 302, 200, 422]
        second = Webhook(WebhookConfig(steady.url, ["end"], {"X-Key": "1"}), 2, log)
        monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 1.0)
        first = Webhook(WebhookConfig(flaky.url.replace("//", "//me:hunter2@") + "/hunter2"), 1, log)
        with delivering([first, second]):
            add(log, range(5))
            add(log, [5], "end")
            wait_until(lambda: steady.events and "refused" in caplog.text)
            flaky.start()
            wait_until(lambda: not first.reader.waiting)
            add(log, [6], "end")  # as the service ends
    assert list(dict.fromkeys(visits(flaky.events))) == [0, 2, 3, 4, 5, 6] and visits(steady.events) == [5, 6]
    assert flaky.headers[0]["Authorization"] == "Basic bWU6aHVudGVyMg==" and steady.headers[0]["X-Key"] == "1"
    assert "status 422" in caplog.text and "hunter2" not in caplog.text


def test_a_full_queue_and_a_dead_hook_are_told_of(monkeypatch, caplog):
    monkeypatch.setattr(events, "KEPT_EVENTS", 3)
    add(log := EventLog(), range(5))
    with delivering([Webhook(WebhookConfig(Hook().url), 1, log)]):
        wait_until(lambda: "refused" in caplog.text)
    assert caplog.text.count("the oldest are lost") == 1 and "never delivered: 5" in caplog.text


def test_a_broker_that_restarts_gets_every_event_in_order(service, tmp_path, caplog):
    with Broker(tmp_path, "hunter2") as broker, Subscriber(broker, "lasting") as subscriber:
        with delivering([Mqtt(MqttConfig(broker.url), service)]):
            add(service.events, range(3))
            wait_until(lambda: len(subscriber.events) == 3)
            broker.stop()
            add(service.events, range(3, 40))
            wait_until(lambda: "refused" in caplog.text)
            broker.start()
            wait_until(lambda: 39 in visits(subscriber.events))
            assert retained(broker)["streamfaces/status"] == b"online"
        assert retained(broker)["streamfaces/status"] == b"offline"
        with delivering([Mqtt(MqttConfig(broker.url.replace("hunter2", "hunter3")), service)]):
            wait_until(lambda: "Check the user and password" in caplog.text)
    assert list(dict.fromkeys(visits(subscriber.events))) == list(range(40)) and "hunter" not in caplog.text


def test_connections_that_have_ended_leave_no_open_file(service, tmp_path):
    def sockets():
        return len(psutil.Process().net_connections())

    with Broker(tmp_path) as broker:
        gc.collect()
        before = sockets()
        gc.disable()
        try:
            with delivering([courier := Mqtt(MqttConfig(broker.url), service)]):
                add(service.events, [1])
                wait_until(lambda: not courier.reader.waiting)
            wait_until(lambda: sockets() <= before, 5)
        finally:
            gc.enable()


def test_a_brokers_certificate_is_checked(service, tmp_path, monkeypatch, caplog):
    with (
        Broker(tmp_path, tls=(tls := certificate_in(tmp_path))) as broker,
        Subscriber(broker) as subscriber,
        delivering([Mqtt(MqttConfig(f"mqtts://127.0.0.1:{broker.tls_port}"), service)]),
    ):
        wait_until(lambda: "not trusted" in caplog.text)
        monkeypatch.setenv("SSL_CERT_FILE", str(tls[0]))
        wait_until(lambda: subscriber.latest.get("streamfaces/status") == b"online")


def test_home_assistant_follows_people_and_a_forgotten_one_leaves_no_topic(service, tmp_path):
    recognizer, name = service.recognizer, "A/B #1 + é"
    recognizer.rename("Eileen", name)
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber, MjpegServer(scenes()[1], fps=10) as server:

        def entity(called):
            configs = [json.loads(payload) for topic, payload in subscriber.latest.items() if topic.endswith("/config")]
            return next((SimpleNamespace(**config) for config in configs if config["name"] == called), None)

        service.add_camera(server.url, name="door/#")
        with delivering([Mqtt(MqttConfig(broker.url), service)]), running(service):
            wait_until(
                lambda: (
                    entity(name) and subscriber.latest.get(entity("door/#").state_topic) == f"{name}, stranger".encode()
                )
            )
            wait_until(lambda: subscriber.latest.get(entity(name).state_topic) == b"ON")
            assert {subscriber.latest[one["topic"]] for one in entity("door/#").availability} == {b"online"}
            wait_until(lambda: kinds(subscriber.events).count("begin") >= 2)
            pictures = [
                payload for _, topic, payload in subscriber.messages if topic == entity("door/# face").image_topic
            ]
            named = [event for event in service.events.reader("test") if event["event"] == "begin" and event["name"]]
            assert pictures[0].startswith(b"\xff\xd8") and len(set(pictures)) <= len(named)  # none of the stranger
            presence = entity(name)
            subscriber.messages.clear()
            subscriber.client.publish("homeassistant/status", "online")
            wait_until(lambda: entity(name) == presence and subscriber.latest.get(presence.state_topic) == b"ON")
            recognizer.rename(name, "Eileen")
            wait_until(lambda: entity("Eileen") and entity("Eileen").unique_id == presence.unique_id)
            recognizer.forget("Eileen")
            wait_until(lambda: not entity("Eileen") and b"Eileen" not in b"".join(retained(broker).values()))
            assert not [topic for topic in retained(broker) if "person" in topic or topic.endswith("/face")]


def test_what_an_earlier_run_left_is_cleared_and_strangers_are_sent_if_asked_for(service, tmp_path):
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber, MjpegServer([portrait("hopper")]) as server:
        for topic in ("streamfaces", "other"):
            with delivering([Mqtt(MqttConfig(broker.url, topic), service)]):
                wait_until(lambda topic=topic: f"{topic}/status" in subscriber.latest)
        service.recognizer.forget("Eileen")
        service.add_camera(server.url, name="door")
        with delivering([Mqtt(MqttConfig(broker.url, stranger_pictures=True), service)]), running(service):
            wait_until(lambda: "streamfaces/camera/door/face" in subscriber.latest)
            wait_until(lambda: not [topic for topic in subscriber.latest if "streamfaces/person" in topic])
        assert len([topic for topic in retained(broker) if "other/person" in topic]) == 3
