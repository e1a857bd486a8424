"""Chromium, kept off the network, and the command with its page on."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.cli import start

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def viewing(*arguments):
    """Runs a command with --view, gives its link, and checks that Ctrl-C ends it cleanly."""
    process = start(*arguments, "--view", stdout=subprocess.DEVNULL, env=os.environ | {"BROWSER": "true"})
    try:
        said = ""
        while not (link := re.search(r"page: (http://\S+)", said)):
            line = process.stderr.readline()
            assert line, said
            said += line
        yield link[1]
        process.send_signal(signal.SIGINT)
        said += process.communicate(timeout=30)[1]
        assert process.returncode == 0 and "Traceback" not in said, said
    finally:
        process.kill()
        process.wait()
