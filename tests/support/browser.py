"""Chromium, kept off the network, and the command with its page on."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.cli import start

PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

expect.set_options(timeout=20_000)


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def tab_at(browser, link, **options):
    """Fails on a script error, a breach of the content policy or a request to anywhere else."""
    with browser.new_context(**options) as context:
        tab, complaints = context.new_page(), []
        tab.on("pageerror", complaints.append)
        tab.on("console", lambda message: "Content Security" in message.text and complaints.append(message.text))
        tab.on("request", lambda request: request.url.startswith((link, "data:")) or complaints.append(request.url))
        tab.goto(link)
        yield tab
        assert not complaints and not context.cookies()


def assert_fits(tab):
    """Neither the page nor an open dialog scrolls sideways."""
    assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]
    assert tab.locator("dialog[open]").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


def type_name(tab, name):
    expect(tab.locator("#name")).to_be_focused()
    tab.keyboard.type(name)
    tab.keyboard.press("Enter")


def link_of(process):
    """What a command with --view prints."""
    said = ""
    while not (link := re.search(r"page: (http://\S+)", said)):
        line = process.stderr.readline()
        assert line, said
        said += line
    return link[1]


@contextmanager
def started(*arguments):
    """Runs a command with --view, and gives the process and its link."""
    with start(*arguments, "--view", stdout=subprocess.DEVNULL, env=os.environ | {"BROWSER": "true"}) as process:
        try:
            yield process, link_of(process)
        finally:
            process.kill()


@contextmanager
def viewing(*arguments):
    """Runs a command with --view, gives its link, and checks that Ctrl-C ends it cleanly."""
    with started(*arguments) as (process, link):
        yield link
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=30)[1]
        assert process.returncode == 0 and "Traceback" not in said, said
