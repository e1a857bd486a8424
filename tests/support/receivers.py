"""A real broker and a webhook's server on loopback, which can be stopped and started again."""

import getpass
import json
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.servers import free_port, need_program, wait_until


class Restartable:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Broker(Restartable):
    """Mosquitto, which keeps retained messages and lasting sessions over a restart. `password` is that of "admin".

    With `tls`, the paths of a certificate and its key, it also listens at `tls_port`.
    """

    def __init__(self, folder, password=None, tls=None):
        self._program, self.password = need_program("mosquitto"), password
        self.port, self.tls_port, self.process = free_port(), free_port(), None
        self.url = f"mqtt://{f'admin:{password}@' if password else ''}127.0.0.1:{self.port}"
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
        ]
        if password:
            passwords = Path(folder, "passwords")
            subprocess.run([need_program("mosquitto_passwd"), "-c", "-b", passwords, "admin", password], check=True)
        lines += [f"password_file {passwords}" if password else "allow_anonymous true", "max_queued_messages 0"]
        lines += [f"listener {self.port} 127.0.0.1"]
        if tls:
            lines += [f"listener {self.tls_port} 127.0.0.1", f"certfile {tls[0]}", f"keyfile {tls[1]}"]
        self._settings = Path(folder, "mosquitto.conf")
        self._settings.write_text("\n".join(lines) + "\n")

    def start(self):
        self.process = subprocess.Popen([self._program, "-c", self._settings], stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self.process.terminate()
        self.process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Subscriber(Restartable):
    """Hears every topic. With a `name`, the broker keeps its messages while it is away."""

    def __init__(self, broker, name=""):
        self.messages = []  # each a time, a topic and a payload
        self._broker = broker
        self.client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not name)
        self.client.on_message = lambda _, __, got: self.messages.append((time.monotonic(), got.topic, got.payload))
        self.client.reconnect_delay_set(0.1, 0.1)
        if broker.password:
            self.client.username_pw_set("admin", broker.password)

    def start(self):
        subscribed = threading.Event()
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", self._broker.port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        assert subscribed.wait(20)

    def stop(self):
        self.client.disconnect()

    @property
    def events(self):
        return [json.loads(payload) for _, topic, payload in self.messages.copy() if topic.endswith("/events")]

    @property
    def latest(self):
        """The last message of each topic, without those that were cleared."""
        latest = {topic: payload for _, topic, payload in self.messages.copy()}
        return {topic: payload for topic, payload in latest.items() if payload}


class Hook(Restartable):
    """Keeps what is posted to `url`. Its next answers are taken from `statuses`, where None stands for silence."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.events, self.headers, self.statuses = [], [], []

    def start(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = hook.statuses.pop(0) if hook.statuses else 200
                if status is None:
                    self.rfile.read()  # until the client gives up
                    return
                if status == 200:
                    hook.headers.append(self.headers)
                    hook.events.append(event)
                self.send_response(status)
                self.send_header("Location", hook.url)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
