"""Messages and progress on standard error, and readable results on standard output."""

import io
import logging
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

# A file's name must not be able to send commands to the terminal.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def eprint(message: str) -> None:
    _print(message, sys.stderr)


def echo(line: str) -> None:
    _print(line, sys.stdout)


def _print(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    text = UNPRINTABLE.sub("?", text).encode(encoding, "backslashreplace").decode(encoding)
    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")  # the progress bar's line; it draws itself again below
        sys.stderr.flush()
    print(text, file=stream, flush=True)


class ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        eprint(record.getMessage())


class _LogLines(io.TextIOBase):
    """Turns each drawing of a progress bar into a line, since a log cannot be drawn over."""

    def write(self, text: str) -> int:
        if text.strip():
            # tqdm keeps its lock if this fails, and another thread would then wait for it for ever.
            with suppress(OSError):
                eprint(text.strip())
        return len(text)


def progress(total: int | None, unit: str, **style: Any) -> Any:
    """A progress bar that appears once the work turns out to be long. In a log it takes a line now and then."""
    from tqdm import tqdm

    if sys.stderr.isatty():
        style = {"delay": 0.5, "mininterval": 0.2, "dynamic_ncols": True} | style
    else:
        style = {"delay": 5, "mininterval": 5, "ncols": 0, "file": _LogLines()} | style
    return tqdm(total=total, unit=f" {unit}", leave=False, **style)


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


@contextmanager
def stopping_on_signal(stop: Callable[[], object]) -> Iterator[None]:
    """Ctrl-C, SIGTERM or a closed terminal calls `stop`, so that the work can end in order. A second insists."""

    def handle(*_: object) -> None:
        for number in previous:
            signal.signal(number, signal.default_int_handler)
        stop()

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    # Under nohup a closed terminal is meant to be ignored.
    numbers = [number for number in numbers if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
