"""`watch` with its page on: opening it, pacing, and edits from everywhere."""

import json
import os
import re
import shlex
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import cv2
import pytest

from streamfaces import Recognizer
from streamfaces.live import pacing
from streamfaces.live.visits import Visits
from streamfaces.server import page
from streamfaces.server.live_page import LivePage
from tests.support.browser import viewing
from tests.support.cli import COMMAND, info, json_lines, run, start
from tests.support.faces import demo_recognizer
from tests.support.media import write_video
from tests.support.page import act, ask, name_face, names_in, person_called, state_when
from tests.support.servers import MjpegServer, wait_until

RUN_EACH = """
import json, sys
from streamfaces.cli import cli
for arguments in json.loads(sys.argv[1]):
    cli.main(arguments, standalone_mode=False)
"""


def test_in_a_terminal_the_browser_gets_a_private_file_and_no_token(camera, tmp_path):
    pty = pytest.importorskip("pty")
    browser, called = tmp_path / "browser", tmp_path / "called"
    browser.write_text(f'#!/bin/sh\n[ -t 0 ] || [ -t 1 ] || [ -n "$TERM" ] || echo "$@" > {shlex.quote(str(called))}\n')
    browser.chmod(0o700)
    environment = os.environ | {"BROWSER": str(browser), "HOME": str(tmp_path), "TERM": "xterm"}
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([*COMMAND, "watch", tmp_path / "m.h5", camera.url], env=environment, **streams) as process:
        try:
            wait_until(lambda: called.exists() and called.read_text())
            said = os.read(screen, 4096).decode()
            link = re.search(r"page: (\S+)", said)[1]
            signpost = Path(url2pathname(urlsplit(called.read_text().strip()).path))
            assert "Click a face" in said and urlsplit(link).path.strip("/") not in called.read_text()
            assert link in signpost.read_text() and stat.S_IMODE(signpost.stat().st_mode) == 0o600
            state_when(link, bool)
            assert not signpost.exists()
        finally:
            process.terminate()
    os.close(screen)
    os.close(terminal)


def test_outside_a_terminal_there_is_no_page_and_no_aiohttp(pictures, tmp_path):
    video = write_video(tmp_path / "door.avi", pictures[:5])
    done = run("watch", tmp_path / "m.h5", video, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "streamfaces.live.engine" in done.stderr and "aiohttp" not in done.stderr and "http://" not in done.stderr


def test_a_page_that_nobody_has_open_stops_pacing_the_file(monkeypatch):
    with page.Page(LivePage(Recognizer.create(detector="cascade"), Visits(), live=False)) as opened:
        assert opened.watched
        monkeypatch.setattr(page, "UNWATCHED_AFTER", 0)
        opened.browser_came()
        assert opened.watched
        opened.browser_left()
        assert not opened.watched


def test_a_finished_file_waits_only_for_a_page_that_is_open_or_reloading(monkeypatch):
    with page.Page(LivePage(demo_recognizer(), Visits(), live=False)) as opened:
        assert not opened.open
        opened.browser_came()
        opened.browser_left()
        assert opened.open
        monkeypatch.setattr(page, "RELOAD", 0)
        assert not opened.open


def test_a_file_is_paced_by_its_own_times(monkeypatch):
    monkeypatch.setattr(pacing.time, "monotonic", lambda: 100.0)
    pacer = pacing.Pacer()
    waits = [pacer.wait_for(time, speed=2) for time in (0, 0.4, 0.8, 3600, 0)]
    assert waits == pytest.approx([0, 0.1, 0.3, 0.8, 0.8])


def test_a_file_plays_in_real_time_while_the_page_is_open(pictures, tmp_path):
    with viewing("watch", tmp_path / "m.h5", write_video(tmp_path / "door.avi", pictures, fps=10)) as link:
        state = state_when(link, lambda state: state["frame"] >= 15)
    assert state["mode"] == "file" and state["rate"] < 13


def test_even_one_picture_waits_to_be_seen(pictures, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "two.png"), pictures[0])
    with start("watch", tmp_path / "m.h5", photo, "--view", env=os.environ | {"BROWSER": "true"}) as process:
        link = next(found[1] for line in process.stderr if (found := re.search(r"page: (\S+)", line)))
        assert len(state_when(link, bool)["faces"]) == 2
        assert process.wait(30) == 0


def test_a_run_with_page_edits_replays_exactly(camera, tmp_path):
    model, recording = tmp_path / "m.h5", tmp_path / "run.h5"
    camera.fps = 30
    with viewing("watch", model, camera.url, "--record", recording) as link:
        name_face(link, 0, "Eileen")
        name_face(link, 1, "Grace")
        state_when(link, lambda state: names_in(state) == ["Eileen", "Grace"])
        act(link, "remove_sample", name="Grace", sample=person_called(link, "Grace")["samples"][0])
        act(link, "rename", old="Grace", new="Admiral Hopper")
        act(link, "forget", name="Eileen")
        state_when(link, lambda state: names_in(state) == [None, "Admiral Hopper"])
    assert b"Eileen" not in model.read_bytes()
    replayed = json_lines(run("replay", recording, "--verify", "--jsonl", "-").stdout)
    assert ["Eileen", "Grace"] in map(names_in, replayed) and names_in(replayed[-1]) == [None, "Admiral Hopper"]


def test_twenty_enrolments_from_other_processes_survive_a_learning_watch(data, tmp_path):
    model, photos = tmp_path / "m.h5", sorted((data / "london").rglob("*neutral*"))
    crowd = [cv2.imread(str(photo)) for photo in photos[20:] for _ in range(3)]
    names = [f"Person {number}" for number in range(20)]
    with MjpegServer(crowd, fps=15) as camera, viewing("watch", model, camera.url) as link:
        state_when(link, bool)
        calls = [["enroll", str(model), name, str(photo)] for name, photo in zip(names, photos, strict=False)]
        others = [subprocess.Popen([sys.executable, "-c", RUN_EACH, json.dumps(calls[k::4])]) for k in range(4)]
        assert [process.wait(120) for process in others] == [0] * 4
        wait_until(lambda: json.loads(ask(link, "people").body)["total"] == 20)
        wait_until(lambda: json.loads(ask(link, "basis").body)["faces_seen"])
    facts = info(model)
    assert sorted(facts["people"]) == sorted(names) and facts["faces_seen"]
