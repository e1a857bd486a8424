"""Posting each event to an address."""

import json
from base64 import b64encode
from contextlib import closing

import urllib3

from streamfaces.service.config import WebhookConfig
from streamfaces.service.delivery import Courier, Undelivered
from streamfaces.service.events import EventLog, Line
from streamfaces.system.log import log
from streamfaces.system.urls import parse_url

TIMEOUT_SECONDS = 10.0
# These find fault with the event itself. After any other error, such as a proxy's 404, a later try may succeed.
REJECTIONS = (400, 409, 413, 415, 422)


class Webhook(Courier):
    """It follows no redirect and uses no proxy, so events go only where the configuration says."""

    def __init__(self, config: WebhookConfig, number: int, events: EventLog) -> None:
        url = parse_url(config.url)
        assert url
        super().__init__(f"Webhook {number} at {url.host}", events)  # its path is often its only password
        self._url, self._kinds, self._run = url.without_credentials, config.events, events.run
        self._headers = urllib3.HTTPHeaderDict({"Content-Type": "application/json", "User-Agent": "streamfaces"})
        if url.credentials:
            self._headers["Authorization"] = "Basic " + b64encode(":".join(url.credentials).encode()).decode()
        self._headers.update(config.headers)
        self._pool = urllib3.PoolManager(retries=False, timeout=TIMEOUT_SECONDS)

    def deliver(self) -> None:
        for _ in self.rounds():
            for line in self.reader:
                if self._kinds is None or line["event"] in self._kinds:
                    self._post(line)

    def _post(self, line: Line) -> None:
        headers = self._headers | {"Idempotency-Key": f"{self._run}-{self.reader.current}"}
        response = self._pool.request("POST", self._url, json.dumps(line), headers=headers, preload_content=False)
        with closing(response):  # unread, since it could be endless
            status = response.status
        if status in REJECTIONS:
            log.warning(
                "%s: it rejects an event (%s) with status %d, so that is left out.", self.name, line["event"], status
            )
        elif status >= 300:
            raise Undelivered(f"it answers with status {status}")
        self.succeeded()
