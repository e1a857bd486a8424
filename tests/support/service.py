"""A service as the real command or in this process, and requests to it."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import requests

from streamfaces.demo import scene
from tests.support.cli import start
from tests.support.faces import demo_recognizer
from tests.support.receivers import is_listening
from tests.support.servers import free_port, need_program, wait_until

TOKEN = "Zq7-test-token-4fK9wXb2Lm"


class Client(requests.Session):
    """Takes paths that follow `link`."""

    def __init__(self, link, token=TOKEN):
        super().__init__()
        self.link, self.trust_env = link, False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, url, **options):
        return super().request(method, self.link + url, **{"timeout": 30} | options)

    def events(self, **options):
        """Gives each id and event as it comes. The service is listening when this returns."""
        response = self.get("api/events", stream=True, **options)
        lines = (line.decode() for line in response.iter_lines(chunk_size=None) if line and line[:1] != b":")
        return ((name[4:], json.loads(data[6:])) for name, data in zip(lines, lines, strict=False))


@contextmanager
def serving(folder, cameras, *, port=None, env=None, **tables):
    """Runs `serve` on `home.h5` in the folder, where its messages go to `serve.log`. Gives the process and a client."""
    port = port or free_port()
    cameras = {name: source if isinstance(source, dict) else {"source": source} for name, source in cameras.items()}
    server = {"port": port, "token": TOKEN} | tables.pop("server", {})
    path = Path(folder, "service.toml")
    path.write_text(toml({"model": "home.h5", "cameras": cameras, "server": server} | tables), encoding="utf-8")
    with Path(folder, "serve.log").open("a") as log, start("serve", path, stdout=log, stderr=log, env=env) as process:
        try:
            wait_until(lambda: is_listening(port) or process.poll() is not None, 60)
            assert process.poll() is None, Path(folder, "serve.log").read_text()
            with Client(f"http://127.0.0.1:{port}/") as client:
                yield process, client
        finally:
            process.kill()


@contextmanager
def running(service):
    """Runs a service on a thread of this process."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(service.run)
        try:
            yield service
        finally:
            service.stop()
            run.result()


def saved_recognizer(folder):
    """`home.h5`, which knows Eileen and needs no weights."""
    recognizer = demo_recognizer()
    recognizer.save(Path(folder, "home.h5"))
    return recognizer


@cache
def scenes():
    """An empty room, and Eileen in it beside a stranger."""
    occupied = next(iter(scene(1)))
    return [np.full_like(occupied, 120)], [occupied]


def kinds(events):
    return [event["event"] for event in events]


def toml(table):
    """With every table inline."""

    def written(value):
        if isinstance(value, dict):
            return "{" + ", ".join(pairs(value)) + "}"
        return (
            f"[{', '.join(map(written, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
        )

    def pairs(table):
        return [f"{written(key)} = {written(value)}" for key, value in table.items()]

    return "\n".join(pairs(table))


def certificate_in(folder):
    """The paths of a certificate for 127.0.0.1 and of its key."""
    certificate, key = Path(folder, "certificate.pem"), Path(folder, "key.pem")
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext"
    command = [
        need_program("openssl"),
        *new.split(),
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
