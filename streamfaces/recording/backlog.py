"""The thread that writes a recording, so that the frame loop does not wait for the disk."""

import os
import re
import threading
import time
from contextlib import suppress
from itertools import groupby

from streamfaces.storage.recording_series import Series
from streamfaces.storage.recording_writer import Entry, Start

FLUSH_SECONDS = 0.2
TIDY_SECONDS = 5.0
MOST_WAITING_BYTES = 32 * 2**20  # beyond this the frame loop waits, rather than memory grows


class WriteQueue:
    def __init__(self, series: Series) -> None:
        self.series = series
        self.failure: str | None = None  # why nothing more is written
        self._changed = threading.Condition()
        self._waiting: list[Entry | Start] = []
        self._waiting_bytes = 0
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="recording", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, item: Entry | Start) -> None:
        with self._changed:
            if self._waiting_bytes > MOST_WAITING_BYTES:
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting_bytes <= MOST_WAITING_BYTES or self.failure)
            self._waiting.append(item)
            self._waiting_bytes += len(item.picture) if isinstance(item, Entry) else MOST_WAITING_BYTES // 2

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        if self._thread.is_alive():
            self._thread.join()

    def fail(self, error: Exception) -> None:
        """Stops recording for good, and says so."""
        name = self.series.paths[-1] if self.series.paths else self.series.path
        kept = f" The {self.series.frames:,} frames so far are kept." if self.series.frames else ""
        message = f"Recording to {name} has stopped: {_cause(error)}.{kept} Free some space, or record elsewhere."
        with self._changed:
            self.failure, self._waiting = message, []
            self._changed.notify_all()

    def _run(self) -> None:
        try:
            self._write_until_closed()
            self.series.close()
            self.series.tidy()
        except Exception as error:  # whatever went wrong, watching can go on
            self.fail(error)
            with suppress(Exception):
                self.series.close()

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
                    self.series.begin(start)
                else:
                    self.series.append([entry for entry in entries if isinstance(entry, Entry)])
            if time.monotonic() - tidied > TIDY_SECONDS:
                self.series.tidy()
                tidied = time.monotonic()


def _cause(error: Exception) -> str:
    """HDF5 buries the system's error in a page of detail."""
    buried = re.search(r"errno = (\d+)", str(error))
    number = int(buried[1]) if buried else getattr(error, "errno", None)
    return os.strerror(number) if number else str(error)
