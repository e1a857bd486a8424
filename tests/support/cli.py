"""Running the real command in its own process."""

import json
import subprocess
import sys
from functools import partial

import pytest

COMMAND = [sys.executable, "-m", "streamfaces"]


def run(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes | options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def info(path):
    return json.loads(run("info", path, "--json").stdout)


def file_size_limit(size):
    """A `preexec_fn` under which no file grows past so many bytes. Skips the test on Windows."""
    resource = pytest.importorskip("resource")
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
