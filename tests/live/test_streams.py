"""Pushing frames, several streams on one model, and a program that ends in the middle."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from streamfaces import Recognizer, StreamfacesError, open_source
from streamfaces.demo import portrait, scene
from streamfaces.recording.reader import describe_recording
from tests.support.faces import demo_recognizer, names
from tests.support.media import write_video


def test_pushing_a_clips_frames_gives_the_results_of_watch(tmp_path):
    clip = write_video(tmp_path / "clip.avi", [*scene(), *scene(60)])
    watcher, pusher = demo_recognizer(), demo_recognizer()
    with pusher.stream(str(clip)) as stream:
        pushed = [stream.update(frame.image, frame.time) for frame in open_source(clip)]
        assert pusher.info()["faces_seen"]  # so the labels went through a learning step
    assert pushed == list(watcher.watch(clip))
    assert np.array_equal(pusher.model.basis.space.components, watcher.model.basis.space.components)


def test_without_a_time_frames_are_timed_from_the_first():
    with demo_recognizer().stream("rtsp://user:hunter2@door/stream") as stream:
        first, second = (stream.update(picture) for picture in scene(2))
    assert (first.frame, first.time, second.frame) == (0, 0, 1) and 0 < second.time < 60
    assert "Eileen" in names(second) and "hunter2" not in second.to_json()


FORMS = {
    "BGRA": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA),
    "grey": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY),
    "one channel": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)[..., None],
    "a mirrored view": lambda picture: picture[:, ::-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_picture_is_taken_everywhere(form):
    recognizer, picture = demo_recognizer(), FORMS[form](portrait("collins"))
    with recognizer.stream() as stream:
        results = [stream.update(picture), *recognizer.identify(picture), *recognizer.watch([picture])]
    assert [names(result) for result in results] == [["Eileen"]] * 3
    assert recognizer.enroll("Other", picture).added == 1


WRONG = {
    "float": np.zeros((200, 200, 3), np.float32),
    "16 bits": np.zeros((200, 200), np.uint16),
    "two channels": np.zeros((200, 200, 2), np.uint8),
    "flat": np.zeros(200, np.uint8),
    "empty": np.zeros((0, 200, 3), np.uint8),
    "failed read": None,
    "Pillow": Image.new("RGB", (200, 200)),
    "file content": b"\xff\xd8",
}


@pytest.mark.parametrize("kind", WRONG)
def test_anything_else_gets_a_message_that_says_what_to_pass(kind):
    recognizer, wrong = demo_recognizer(), WRONG[kind]
    with recognizer.stream() as stream:
        for call in (stream.update, recognizer.identify, lambda one: list(recognizer.watch([one]))):
            with pytest.raises(StreamfacesError, match=r"Pass a uint8 NumPy array.*BGRA"):
                call(wrong)
        assert stream.update(portrait("collins")).frame == 0


@pytest.mark.parametrize("time", [float("nan"), float("inf"), "12:00"])
def test_a_time_that_is_no_number_is_refused(time):
    with demo_recognizer().stream() as stream, pytest.raises(StreamfacesError, match="is no time"):
        stream.update(portrait("collins"), time)


def test_a_closed_stream_takes_no_frame_and_closes_again():
    with demo_recognizer().stream("door") as stream:
        pass
    with pytest.raises(StreamfacesError, match="door is closed"):
        stream.update(portrait("collins"))
    stream.close()


@pytest.mark.parametrize("way", ["in turn", "on threads"])
def test_two_streams_teach_as_many_faces_as_the_two_would_alone(way):
    clips = [list(scene(100)), [picture[:, ::-1] for picture in scene(100)]]

    def faces_taught(*watched):
        recognizer = demo_recognizer()
        runs = [recognizer.watch(clip) for clip in watched]
        if way == "in turn":
            list(zip(*runs, strict=True))
        else:
            with ThreadPoolExecutor() as pool:
                list(pool.map(list, runs))
        assert recognizer.model.basis.recent is None
        return recognizer.info()["faces_seen"]

    assert faces_taught(*clips) == faces_taught(clips[0]) + faces_taught(clips[1]) > 32


def test_a_suspended_watch_leaves_blas_to_the_program():
    code = """
import streamfaces, streamfaces.demo, threadpoolctl, numpy
threadpoolctl.threadpool_limits(2)
results = streamfaces.Recognizer.create(detector="cascade").watch(streamfaces.demo.scene())
next(results)
assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if "numpy" in pool["filepath"]} == {2}
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


ENDINGS = {
    "an abandoned watch": "results = recognizer.watch(scene(), **options); list(islice(results, 60)); edit()",
    "an open stream": "stream = recognizer.stream(**options); list(map(stream.update, scene(60))); edit()",
    "a daemon thread": "in_thread(True, cycle(scene(60))); sixty.wait(); edit()",
    "a thread that outlives the main one": "edit(); in_thread(False, scene(80))",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_program_may_end_in_the_middle_and_loses_nothing(tmp_path, ending):
    code = f"""
import threading
from itertools import cycle, islice
from streamfaces import Recognizer
from streamfaces.demo import scene

recognizer, options, sixty = Recognizer.load("model.h5"), dict(autosave=True, record="run.h5"), threading.Event()
edit = lambda: recognizer.rename("Eileen", "Commander")

def in_thread(daemon, frames):
    run = lambda: [result.frame == 60 and sixty.set() for result in recognizer.watch(frames, **options)]
    threading.Thread(target=run, daemon=daemon).start()

{ENDINGS[ending]}
"""
    demo_recognizer().save(tmp_path / "model.h5")
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    saved = Recognizer.load(tmp_path / "model.h5")
    assert list(saved.people) == ["Commander"] and saved.info()["faces_seen"] > 16
    assert describe_recording(tmp_path / "run.h5")["frames"] >= 60
