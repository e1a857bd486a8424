"""Keeping a broker up to date: the events in order, and the retained topics as `topics` says they should be."""

import json
import socket
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from streamfaces.faces.crops import encode_crop
from streamfaces.live.visits import Event, Visit
from streamfaces.model.gallery import Gallery
from streamfaces.service.camera import Camera, topic_id
from streamfaces.service.config import MqttConfig
from streamfaces.service.delivery import Courier, Undelivered
from streamfaces.service.events import Line
from streamfaces.service.service import Service
from streamfaces.service.topics import Messages, Topics
from streamfaces.system.urls import StreamUrl, parse_url

KEEPALIVE_SECONDS = 15
CONNECT_SECONDS = 10.0
POLL_SECONDS = 0.5  # an edit of the people causes no event
UNACKNOWLEDGED = 1000  # messages at most; MQTT has 65,535 numbers for them
LOST = "the connection was lost"


class Mqtt(Courier):
    def __init__(self, config: MqttConfig, service: Service) -> None:
        url = parse_url(config.url)
        assert url
        super().__init__(f"The broker at {url.host}", service.events)
        self._url, self._config, self._service = url, config, service
        self._topics = Topics(config, service.cameras)
        self._faces: dict[Camera, tuple[Visit, bytes]] = {}  # replaced whole, so that it can be read without a lock
        self._announced: tuple[Gallery | None, Messages] = None, {}
        service.listeners.append(self._note_face)

    def deliver(self) -> None:
        with _Session(self._url, self._config.topic, self._topics, self.woken).opened() as session:
            self.succeeded()
            gallery, told = None, 0  # what the retained topics describe: the people, and the events up to this one
            for _ in self.rounds(POLL_SECONDS):
                # The state goes first, so that whatever an event sets off finds its picture.
                latest, count = self._service.recognizer.model.gallery, self._service.events.count
                if session.take_news() or latest is not gallery or count != told:
                    gallery, told = latest, count
                    session.retain(self._retained(gallery))
                for line in self.reader:
                    if self.reader.current > told:
                        break
                    session.send(self._topics.events, json.dumps(line).encode(), retain=False)

    def _note_face(self, camera: Camera, event: Event, line: Line) -> None:
        visit = event.visit
        if event.kind == "begin" and visit.views and (visit.person_id or self._config.stranger_pictures):
            self._faces = self._faces | {camera: (visit, encode_crop(visit.views[-1].crop))}

    def _retained(self, gallery: Gallery) -> Messages:
        if gallery is not self._announced[0]:
            self._announced = gallery, self._topics.announcements(gallery)
        faces = {camera: face for camera, (visit, face) in self._faces.items() if not visit.is_forgotten_in(gallery)}
        return self._announced[1] | self._topics.states(gallery, faces) | {self._topics.status: b"online"}


class _Session:
    """One connection. The callbacks run on paho's thread, and only leave notes."""

    def __init__(self, url: StreamUrl, name: str, topics: Topics, woken: threading.Event) -> None:
        self._url, self._topics, self._woken = url, topics, woken
        self._retained: Messages = {}  # as far as this connection knows
        self._heard: deque[str] = deque()  # topics
        self._answer: ReasonCode | None = None
        self._answered, self._lost = threading.Event(), threading.Event()
        # With a fixed id, the broker drops a half-open connection of an earlier run, whose will would come too late.
        self._client = client = Client(CallbackAPIVersion.VERSION2, topic_id(name), reconnect_on_failure=False)
        client.on_connect, client.on_disconnect, client.on_message = self._on_connect, self._on_lost, self._on_message
        client.will_set(topics.status, b"offline", qos=1, retain=True)
        if url.credentials:
            client.username_pw_set(*url.credentials)
        if url.scheme == "mqtts":
            client.tls_set()

    @contextmanager
    def opened(self) -> Iterator[_Session]:
        client, url = self._client, self._url
        client.connect(url.hostname, url.port or (8883 if url.scheme == "mqtts" else 1883), KEEPALIVE_SECONDS)
        cast(socket.socket, client.socket()).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()  # its thread ends with the connection
        try:
            if not self._answered.wait(CONNECT_SECONDS) or self._answer is None:
                raise Undelivered("it does not answer as a broker. Check the port, and mqtt:// or mqtts://")
            if self._answer.is_failure:
                raise Undelivered(f"it refuses the connection ({self._answer}). Check the user and password")
            client.subscribe([(topic, 0) for topic in (self._topics.home_assistant, *self._topics.own_filters)])
            yield self
            self.send(self._topics.status, b"offline", retain=True)
        finally:
            client.disconnect()
            # Paho closes its last sockets when it is freed, which these references back to us would put off.
            client.on_connect = client.on_disconnect = client.on_message = None

    def take_news(self) -> bool:
        """Takes in what the broker has sent, and says whether the retained topics need another look."""
        self._check()
        has_news = bool(self._heard)
        while self._heard:
            topic = self._heard.popleft()
            if topic == self._topics.home_assistant:
                self._retained = dict.fromkeys(self._retained, b"?")  # it has restarted, so all is sent again
            else:
                self._retained.setdefault(topic, b"?")  # of an earlier run, such as a person who is forgotten by now
        return has_news

    def retain(self, wanted: Messages) -> None:
        """Sends what differs. An empty message clears a topic, and makes Home Assistant remove an entity."""
        gone = {topic: b"" for topic in self._retained if topic not in wanted}
        changed = {topic: new for topic, new in wanted.items() if self._retained.get(topic) != new}
        for count, (topic, payload) in enumerate((gone | changed).items(), 1):
            if count % UNACKNOWLEDGED:
                self._client.publish(topic, payload, qos=1, retain=True)  # if it is lost, the next connection sends all
            else:
                self.send(topic, payload, retain=True)
        self._retained = wanted

    def send(self, topic: str, payload: bytes, retain: bool) -> None:
        """Returns once the broker has acknowledged it."""
        receipt = self._client.publish(topic, payload, qos=1, retain=retain)
        try:
            while not receipt.is_published():
                self._check()
                receipt.wait_for_publish(POLL_SECONDS)
        except RuntimeError:  # paho's way to say that there is no connection
            raise Undelivered(LOST) from None

    def _check(self) -> None:
        if self._lost.is_set():
            raise Undelivered(LOST)

    def _on_connect(self, client: Client, data: Any, flags: Any, answer: ReasonCode, properties: Any) -> None:
        self._answer = answer
        self._answered.set()

    def _on_lost(self, *_: Any) -> None:
        for event in (self._lost, self._answered, self._woken):
            event.set()

    def _on_message(self, client: Client, data: Any, message: MQTTMessage) -> None:
        is_birth = (message.topic, message.payload) == (self._topics.home_assistant, b"online")
        is_left_over = message.retain and message.topic != self._topics.home_assistant
        if is_birth or is_left_over:
            self._heard.append(message.topic)
            self._woken.set()
