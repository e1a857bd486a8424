"""`serve`, and `watch` with several sources, as real processes."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
from playwright.sync_api import expect

from streamfaces.history import History
from streamfaces.service.config_file import read_config
from tests.support import media
from tests.support.browser import PHONE, assert_fits, type_name
from tests.support.cli import json_lines, run
from tests.support.receivers import Broker, Hook, Subscriber
from tests.support.servers import MjpegServer, RtspServer, free_port, need_program, wait_until
from tests.support.service import TOKEN, kinds, saved_recognizer, scenes, serving
from tests.test_docs import blocks

PASSWORD = "hunter2-Xq"


def test_from_a_camera_to_broker_hook_and_history_through_a_kill_and_a_stop(tmp_path):
    saved_recognizer(tmp_path)
    video = media.write_video(tmp_path / "plain.avi", scenes()[1] * 10, fps=10)
    media.ffmpeg("-i", video, "-g", "5", "-bf", "0", "-pix_fmt", "yuv420p", tmp_path / "door.mp4")
    with (
        RtspServer(tmp_path / "door.mp4", tmp_path, password=PASSWORD) as camera,
        Broker(tmp_path, PASSWORD) as broker,
        Subscriber(broker) as subscriber,
        Hook() as hook,
    ):
        door = {"source": camera.url.replace(PASSWORD, "${SECRET}"), "record": "door.h5", "min_free": 0}
        settings = {
            "cameras": {"door": door, "down": f"rtsp://me:${{SECRET}}@127.0.0.1:{free_port()}/${{SECRET}}"},
            "env": os.environ | {"SECRET": PASSWORD, "TOKEN": TOKEN},
            "server": {"token": "${TOKEN}"},
            "history": {},
            "mqtt": {"url": broker.url.replace(PASSWORD, "${SECRET}")},
            "webhooks": [{"url": hook.url + "/${SECRET}"}],
        }
        with serving(tmp_path, **settings) as (process, client):
            wait_until(lambda: client.get("api/visits?name=Eileen").json(), 60)
            wait_until(lambda: subscriber.latest.get("streamfaces/status") == b"online")
            said = [*psutil.Process(process.pid).cmdline(), client.get("api/cameras").text]
        wait_until(lambda: subscriber.latest["streamfaces/status"] == b"offline")  # the last will
        subscriber.messages.clear()
        with serving(tmp_path, **settings) as (process, client):
            wait_until(lambda: "Eileen" in [event.get("name") for event in subscriber.events], 60)
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
        wait_until(lambda: subscriber.latest["streamfaces/status"] == b"offline")
    events = subscriber.events
    assert events == hook.events[-len(events) :] and kinds(events).count("begin") == kinds(events).count("end")
    with History(tmp_path / "home.h5") as history:
        assert len(list(history.visits(name="Eileen", source="door"))) >= 2
    files = [*tmp_path.glob("home.h5*"), *tmp_path.glob("door*.h5"), tmp_path / "serve.log"]
    everything = b"".join([*map(Path.read_bytes, files), json.dumps([said, hook.events]).encode()])
    assert (tmp_path / "door.0002.h5") in files and b"Traceback" not in everything
    assert PASSWORD.encode() not in everything and TOKEN.encode() not in everything


def test_a_phone_logs_in_chooses_a_camera_and_names_a_face(browser, tmp_path):
    saved_recognizer(tmp_path)
    empty, occupied = scenes()
    with MjpegServer(empty, fps=10) as yard, MjpegServer(occupied, fps=10) as door, browser.new_page(**PHONE) as tab:
        cameras = {"yard": yard.url, "<b>Tür/1": door.url, "shed": f"rtsp://127.0.0.1:{free_port()}/"}
        with serving(tmp_path, cameras, port=(port := free_port())) as (process, client):
            tab.goto(client.link)
            for token in ("wrong", TOKEN):
                expect(tab.get_by_role("alert")).to_have_count(int(token == TOKEN))
                tab.get_by_label("Token").fill(token)
                tab.keyboard.press("Enter")
            expect(tab.locator("#cameras bdi")).to_have_text(list(cameras))
            expect(tab.locator("#cameras small")).to_have_text(
                ["Nobody", re.compile("Eileen.*1 stranger"), "No signal"]
            )
            assert_fits(tab)
            tab.get_by_role("link", name="shed").click()
            expect(tab.locator("#notice")).to_contain_text("refused")
            tab.get_by_role("link", name="Tür").click()
            tab.locator("#present .unknown button").click()
            type_name(tab, "Grace")
            expect(tab.locator("#people bdi")).to_have_text(["Eileen", "Grace"])
            assert TOKEN not in tab.content() + json.dumps(tab.context.cookies())
            process.terminate()
            expect(tab.locator("#status")).to_have_text("Stopped")
            process.wait(30)
        with serving(tmp_path, cameras, port=port, server={"token": TOKEN + "2"}):
            expect(tab.get_by_label("Token")).to_be_visible()


def test_watch_takes_several_files(tmp_path):
    saved_recognizer(tmp_path)
    videos = [media.write_video(tmp_path / name, scenes()[1] * 12).name for name in ("a.avi", "b.avi")]
    outputs = ["--events", "-", "--jsonl", "all.jsonl", "--output", "out.avi", "--record", "run.h5", "--history"]
    events = json_lines(run("watch", "home.h5", *videos, *outputs, "--no-learn", cwd=tmp_path).stdout)
    begins = [event for event in events if event["event"] == "begin" and event["name"] == "Eileen"]
    assert sorted(event["camera"] for event in begins) == videos and all(event["score"] > 0.5 for event in begins)
    assert set(kinds(events)) == {"begin", "end"} and begins[0]["visit"] != begins[1]["visit"]
    assert len(json_lines((tmp_path / "all.jsonl").read_text())) == 24
    assert {"out-1.avi", "out-2.avi", "run-1.h5", "run-2.h5"} <= {path.name for path in tmp_path.iterdir()}
    with History(tmp_path / "home.h5") as history:
        assert len(list(history.visits(name="Eileen"))) == 2


def test_nothing_starts_without_a_strong_token_for_other_machines(tmp_path):
    (path := tmp_path / "a.toml").write_text(
        'model = "m.h5"\ncameras.a.source = 0\n[server]\nhost = "0.0.0.0"\ntoken = "1234"'
    )
    assert "needs a token" in run("serve", path, "--check", status=2).stderr
    assert list(tmp_path.iterdir()) == [path]


def test_the_guides_configuration_is_right(tmp_path, monkeypatch):
    text = "\n".join(blocks("docs/service.md", "toml"))
    for name in re.findall(r"\$\{(\w+)", text):
        monkeypatch.setenv(name, "x")
    (tmp_path / "home.toml").write_text(text)
    config = read_config(tmp_path / "home.toml")
    assert list(config.cameras) == ["door", "yard"] and config.mqtt and config.webhooks


def test_systemd_accepts_the_guides_unit(tmp_path):
    (unit,) = blocks("docs/service.md", "ini")
    (path := tmp_path / "streamfaces.service").write_text(
        unit.replace("/opt/streamfaces/bin/streamfaces", sys.executable)
    )
    done = subprocess.run([need_program("systemd-analyze"), "verify", path], capture_output=True, text=True)
    assert done.returncode == 0 and path.name not in done.stderr, done.stderr
