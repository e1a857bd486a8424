"""Several cameras in one service: resting, outages and overload."""

import re
import threading
import time
from itertools import groupby

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfaces.service import camera as camera_module
from streamfaces.service import resting
from streamfaces.service.camera import topic_id
from streamfaces.service.service import Service
from streamfaces.sources import ffmpeg
from streamfaces.sources.connection import Skipped
from streamfaces.sources.live import LiveSource
from tests.support import media
from tests.support.servers import MjpegServer, free_port, wait_until
from tests.support.service import kinds, running, saved_recognizer, scenes


@pytest.fixture
def service(tmp_path):
    with Service(saved_recognizer(tmp_path), learn=False) as service:
        yield service


def events_of(service, camera):
    return [event for event in service.events.reader("test") if event["camera"] == camera]


def test_a_still_scene_gets_few_looks_and_a_change_gets_one_at_once_and_one_later():
    rest, room = resting.Rest(), np.full((720, 1280), 100, np.uint8)
    noise = np.random.default_rng(0).integers(0, 6, (3, 720, 1280), np.uint8)
    entered = room.copy()
    entered[300:350, 600:650] += 12
    frames = ((entered if number >= 450 else room) + noise[number % 3] for number in range(600))
    looks = [number / 15 for number, frame in enumerate(frames) if rest.wants(frame, 100 + number / 15)]
    assert looks == pytest.approx([0, 2, 2 + resting.LONGEST_REST, 30, 32], abs=0.5) and rest.frames == 595


def test_cameras_that_are_down_or_stuck_hold_up_no_other(service, monkeypatch, caplog):
    monkeypatch.setattr(camera_module, "MEASURED_SECONDS", 0.5)
    empty, occupied = scenes()
    with MjpegServer(empty, fps=15) as door, MjpegServer(empty, password="hunter2") as late:
        late.stop()
        service.add_camera(late.url, name="late", patient=True)
        service.add_camera(f"rtsp://127.0.0.1:{free_port()}/never", name="never", patient=True)
        stuck, released = service.add_camera(door.url, name="stuck"), threading.Event()
        stuck.add_sink(lambda result: released.wait(60), every_frame=True)
        watched = service.add_camera(door.url, name="door")
        with running(service):
            try:
                wait_until(lambda: watched.latest and watched.frames > watched.latest.frame + 3)  # it rests
                door.play(occupied)
                wait_until(lambda: kinds(events_of(service, "door")).count("begin") >= 2)
                assert kinds(events_of(service, "late")) == ["offline"] and "refused" in service.cameras[0].problem
                wait_until(lambda: re.search(r"stuck: \d+% of the frames are dropped", caplog.text))
            finally:
                released.set()
            late.play(occupied)
            late.start()
            wait_until(lambda: "begin" in kinds(events_of(service, "late")))
            late.stop()
            wait_until(lambda: {"offline", "end"} <= set(kinds(events_of(service, "late")[1:])))
    assert kinds(events_of(service, "late"))[:3] == ["offline", "online", "begin"]
    numbers = [event["visit"] for event in service.events.reader("test") if event["event"] == "begin"]
    assert sorted(numbers) == list(range(1, len(numbers) + 1)) and "hunter2" not in caplog.text


def test_one_cameras_failure_ends_the_others_in_order(service):
    with MjpegServer(scenes()[1], fps=15) as server:
        first, second = service.add_camera(server.url), service.add_camera(server.url)
        second.add_sink(lambda result: first.visits.present and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            service.run()
    assert first.name != second.name and kinds(events_of(service, first.name))[-1] == "end"


def test_a_patient_source_outlasts_any_failure():
    failures = [KeyError("hunter2")]

    def connect():
        if failures:
            raise failures.pop()
        yield scenes()[0][0]

    with LiveSource("door", connect, patient=True) as source:
        assert next(iter(source)).index == 0 and not failures


def test_decoding_that_falls_behind_skips_to_a_key_frame(tmp_path, monkeypatch):
    media.ffmpeg("-f", "lavfi", "-i", "testsrc=d=12:r=10:s=64x48", "-g", "10", "-bf", "0", path := tmp_path / "a.mp4")
    clock = [time.monotonic()]
    monkeypatch.setattr(ffmpeg, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))

    def decoded_at(seconds_a_frame):
        with av.open(path) as container:
            decoder = ffmpeg.VideoDecoder(container, "test")
            for frame in decoder.live_frames(container.demux()):
                clock[0] += 0 if isinstance(frame, Skipped) else seconds_a_frame
                yield not isinstance(frame, Skipped)

    assert list(decoded_at(0.09)) == [True] * 120
    runs = [(decoded, len(list(run))) for decoded, run in groupby(decoded_at(0.21))]
    assert runs[:5] == [(True, 14), (False, 16), (True, 14), (False, 16), (True, 14)]


@given(st.lists(st.text(min_size=1) | st.text("a/#+ ", min_size=1), unique=True))
def test_names_stay_apart_in_topics(names):
    ids = [topic_id(name) for name in names]
    assert len(set(ids)) == len(names) and all(
        one.isascii() and one.replace("-", "a").replace("_", "a").isalnum() for one in ids
    )
