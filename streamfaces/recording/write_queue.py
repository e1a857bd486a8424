"""The thread that writes a recording, so that the frame loop does not wait for the disk."""

import os
import re
import threading
import time
from contextlib import suppress
from itertools import groupby

from streamfaces.recording.rotation import RotatingFiles
from streamfaces.recording.writer import Entry, Start
from streamfaces.system.background import start_thread, wait_for

FLUSH_SECONDS = 0.2
TIDY_SECONDS = 5.0
MOST_WAITING_BYTES = 32 * 2**20  # beyond this the frame loop waits, rather than memory grows


class WriteQueue:
    def __init__(self, files: RotatingFiles) -> None:
        self.files = files
        self.failure: str | None = None  # why nothing more is written
        self._changed = threading.Condition()
        self._waiting: list[Entry | Start] = []
        self._waiting_bytes = 0
        self._closing = False
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._thread = start_thread("recording", self._run, self._stop)

    def put(self, item: Entry | Start) -> None:
        with self._changed:
            if self._closing:
                return  # the program is ending
            if self._waiting_bytes > MOST_WAITING_BYTES:
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting_bytes <= MOST_WAITING_BYTES or self.failure)
            self._waiting.append(item)
            self._waiting_bytes += len(item.picture) if isinstance(item, Entry) else MOST_WAITING_BYTES // 2

    def close(self) -> None:
        """Waits until all is written."""
        self._stop()
        if self._thread:
            wait_for(self._thread)

    def fail(self, error: Exception) -> None:
        """Stops recording for good, and says so."""
        name = self.files.paths[-1] if self.files.paths else self.files.path
        kept = f" The {self.files.frames:,} frames so far are kept." if self.files.frames else ""
        message = f"Recording to {name} has stopped: {_cause(error)}.{kept} Free some space, or record elsewhere."
        with self._changed:
            self.failure, self._waiting = message, []
            self._changed.notify_all()

    def _stop(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def _run(self) -> None:
        try:
            self._write_until_closed()
            self.files.close()
            self.files.tidy()
        except Exception as error:  # whatever went wrong, watching can go on
            self.fail(error)
            with suppress(Exception):
                self.files.close()

    def _write_until_closed(self) -> None:
        closing, tidied = False, time.monotonic()
        while not closing and not self.failure:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or self._waiting_bytes > MOST_WAITING_BYTES, FLUSH_SECONDS)
                items, closing = self._waiting, self._closing
                self._waiting, self._waiting_bytes = [], 0
                self._changed.notify_all()
            for start, entries in groupby(items, lambda item: item if isinstance(item, Start) else None):
                if isinstance(start, Start):
                    self.files.begin(start)
                else:
                    self.files.append([entry for entry in entries if isinstance(entry, Entry)])
            if time.monotonic() - tidied > TIDY_SECONDS:
                self.files.tidy()
                tidied = time.monotonic()


def _cause(error: Exception) -> str:
    """HDF5 buries the system's error in a page of detail."""
    buried = re.search(r"errno = (\d+)", str(error))
    number = int(buried[1]) if buried else getattr(error, "errno", None)
    return os.strerror(number) if number else str(error)
