import re
from concurrent.futures import ThreadPoolExecutor
from copy import replace
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

from streamfaces import Recognizer, StreamfacesError, open_source
from streamfaces.demo import portrait
from streamfaces.live import learner
from streamfaces.model import changes
from streamfaces.recording import replay
from streamfaces.recording.differences import difference, verify
from streamfaces.recording.explain import explanation
from streamfaces.recording.reader import Recording, describe_recording
from streamfaces.recording.recorder import Recorder
from streamfaces.recording.replay import Replay
from tests.support.faces import demo_recognizer
from tests.support.models import edit_json
from tests.support.trials import live_run

SAMPLE = Path(__file__).parents[2] / "recordings" / "sample.h5"


def replayed(*paths):
    """Results compare by every bit of their scores."""
    results = []
    for path in paths:
        with Replay(path) as rerun:
            for position, result in enumerate(rerun.results()):
                verify(rerun, position, result)
                results.append(result)
            assert rerun.inexact is None
    return results


def test_a_live_run_with_drops_learning_and_a_reconnect_replays_identically(recognizer, pictures, tmp_path):
    run = live_run(recognizer, pictures, tmp_path / "live.h5", steps=2, frames=45)
    assert run.dropped and run.reconnects and run.learning_steps >= 2 and run.ica_refreshes
    assert run.identical


def test_edits_and_a_rebuild_replay_and_an_edit_stores_only_what_is_new(recognizer, pictures, tmp_path):
    edits = {
        4: lambda: recognizer.enroll("Hopper", portrait("hopper")),
        12: lambda: recognizer.rename("Hopper", "Grace"),
        16: lambda: recognizer.forget("Collins"),
        20: lambda: recognizer.rebuild(method="pca"),
        26: lambda: recognizer.rebuild(features="pixels"),
    }
    results = []
    for result in recognizer.watch(pictures[:40], record=tmp_path / "a.h5"):
        results.append(result)
        edits.get(result.frame, int)()
    assert {face.name for result in results for face in result.faces} == {None, "Collins", "Hopper", "Grace"}
    assert replayed(tmp_path / "a.h5") == results
    with Recording(tmp_path / "a.h5") as recording:
        sizes = recording.index["arrays_size"]
    assert sizes[13] < 3000 < sizes[5] < 20_000 < sizes[21]


def test_a_failed_learning_step_is_reported_and_replayed_as_failed(recognizer, pictures, tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(learner, "learn", lambda *_: 1 / 0)
        results = list(recognizer.watch(pictures[:22], record=tmp_path / "a.h5"))
    assert "learning step failed" in caplog.text and recognizer.model.basis.faces_seen == 0
    assert replayed(tmp_path / "a.h5") == results


def test_each_rolled_file_replays_by_itself(recognizer, pictures, tmp_path):
    recorder = Recorder(tmp_path / "a.h5", roll_time=0.4)
    results = list(recognizer.watch(pictures[:45], record=recorder))
    assert len(recorder.files.paths) >= 3 and recognizer.model.basis.faces_seen
    assert replayed(*recorder.files.paths) == results


@pytest.mark.parametrize("care", [{}, {"roll_time": 2.5}])
def test_recording_around_faces_leaves_frames_out_and_still_verifies(recognizer, pictures, wall, tmp_path, care):
    recorder, results = Recorder(tmp_path / "a.h5", around_faces=True, **care), []
    for result in recognizer.watch([wall] * 40 + pictures[:6] + [wall] * 150 + pictures[6:12], record=recorder):
        results.append(result)
        if result.frame == 130:
            recognizer.enroll("Hopper", portrait("hopper"))
    kept = replayed(*recorder.files.paths)
    assert kept == [results[result.frame] for result in kept]
    frames = {result.frame for result in kept}
    assert frames >= {result.frame for result in results if result.faces} | {30, 90, 180}
    assert not frames & {0, 120, 150}
    assert "Hopper" in [face.name for face in kept[-1].faces]


@pytest.mark.parametrize("as_recorded", [True, False])
def test_seeking_gives_the_results_and_models_of_a_straight_run(
    model, recognizer, pictures, tmp_path, monkeypatch, as_recorded
):
    for name, value in {"BOOKMARK_EVERY": 4, "BOOKMARKS": 5, "REMEMBERED_FRAMES": 3}.items():
        monkeypatch.setattr(replay, name, value)
    results = list(recognizer.watch(pictures[:36], record=tmp_path / "a.h5"))
    with Replay(tmp_path / "a.h5", None if as_recorded else model) as rerun:
        seen = [rerun.model.basis.faces_seen for _ in rerun.results()]
        paused = rerun.results(10)
        assert next(paused) == results[10] and seen[-1]
        for start in (33, 2, 17, 16, 29):
            assert list(rerun.results(start, start + 2)) == results[start : start + 2]
            assert rerun.model.basis.faces_seen == seen[start + 1]
        assert next(paused) == results[11]


def test_the_engine_labels_the_stored_pixels_and_a_recording_is_a_source(recognizer, pictures, tmp_path):
    results = list(recognizer.watch(pictures[:3], record=tmp_path / "a.h5"))
    for result, frame in zip(results, open_source(tmp_path / "a.h5"), strict=True):
        assert np.array_equal(result.image, frame.image) and (result.frame, result.time) == (frame.index, frame.time)


def test_verify_names_the_first_frame_that_differs(watched):
    with Replay(watched[0]) as rerun:
        (result,) = rerun.results(5, 6)
        assert difference(rerun, 5, result) is None
        with pytest.raises(StreamfacesError, match=r"frame 5 .*name of track 1 is 'X'"):
            verify(rerun, 5, replace(result, faces=(replace(result.faces[0], name="X"), *result.faces[1:])))


def test_one_stream_among_several_replays_exactly_and_stores_no_model_for_a_learning_step(pictures, tmp_path):
    recognizer, path = demo_recognizer(), tmp_path / "door.h5"
    with recognizer.stream("door", record=path) as door, recognizer.stream("desk") as desk:
        results = []
        for number, picture in enumerate(pictures):
            desk.update(picture[:, ::-1], number / 30)
            if number == 30:
                recognizer.enroll("Hopper", portrait("hopper"))
            if not 3 < number < 45:  # several steps and an edit come between two of its frames
                results.append(door.update(picture, number / 30))
    assert replayed(path) == results
    with Replay(path) as rerun:
        list(rerun.results())
        assert max(map(len, rerun.learned.values())) > 1
        row_bytes = 2 * rerun.model.features.width
        assert rerun.recording.index["arrays_size"].sum() < 1.2 * row_bytes * rerun.model.basis.faces_seen + 20_000


def test_streams_on_threads_each_replay_exactly(recognizer, pictures, tmp_path):
    def run(number):
        with recognizer.stream(f"camera {number}", record=tmp_path / f"{number}.h5") as stream:
            return [stream.update(picture) for picture in pictures[10 * number : 10 * number + 40]]

    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(run, range(3)))
    assert [replayed(tmp_path / f"{number}.h5") for number in range(3)] == runs


def test_a_stream_that_was_away_for_many_steps_takes_the_model_in_their_place(
    recognizer, pictures, tmp_path, monkeypatch
):
    monkeypatch.setattr(changes, "MOST_ROWS_KEPT", 5)
    with recognizer.stream(record=tmp_path / "a.h5") as stream:
        results = [stream.update(pictures[0], 0)]
        list(recognizer.watch(pictures))
        results += [stream.update(picture, 60 + number / 30) for number, picture in enumerate(pictures[:25])]
    assert replayed(tmp_path / "a.h5") == results


def test_a_recording_names_no_module_or_class(recognizer, pictures, tmp_path):
    recorder = Recorder(tmp_path / "a.h5", roll_time=0.1)
    list(recognizer.watch(pictures[:6], record=recorder))
    assert not re.search(rb"streamfaces\.|Tracker|Observation|Record", recorder.files.paths[1].read_bytes())


def test_other_rules_are_named_as_the_cause_of_a_difference(watched, caplog):
    edit_json(watched[0], "about", lambda about: about.update(rules=1, made_by="streamfaces 0.0.9, OpenCV 5"))
    with (
        Replay(watched[0]) as rerun,
        pytest.raises(StreamfacesError, match=r"streamfaces 0.0.9\), which decided by other"),
    ):
        verify(rerun, 0, replace(next(rerun.results()), faces=()))
    assert "may be inexact" in caplog.text


def test_a_recording_from_a_newer_release_says_so(watched):
    with h5py.File(watched[0], "r+") as file:
        file.attrs["version"] = 3
    for reader in (Replay, open_source):
        with pytest.raises(StreamfacesError, match=r"newer release: it has format version 3"):
            reader(watched[0])


@pytest.mark.parametrize("features", ["gabor", "pixels", "weights/*obile*.onnx"])
def test_explanations_are_drawn_for_every_kind_of_features(request, pictures, features):
    if "*" in features:
        features = str(next(request.getfixturevalue("data").glob(features)))
    recognizer = Recognizer.create(detector="cascade", features=features, components=8)
    sheets = []
    for name in ("<李> " + "long " * 35, "Other"):
        (result,) = recognizer.watch(pictures[:1], learn=False)
        sheets.append(explanation(recognizer.model, result, result.faces[0]))
        recognizer.enroll_crops(name, [result.faces[0].crop])
    assert all(sheet.dtype == np.uint8 and cv2.Canny(sheet, 50, 150).any() for sheet in sheets)
    assert not np.array_equal(*sheets)


def test_the_sample_holds_what_todays_code_decides():
    """If this fails after a change to the engine, raise RULES_VERSION and run benchmarks/sample.py."""
    with Replay(SAMPLE) as rerun:
        assert rerun.inexact is None
        now = [face.to_dict() for result in rerun.results() for face in result.faces]
        then = [face for at in range(len(rerun)) for face in rerun.recording.notes(at).faces]
    assert [face["name"] for face in now] == [face["name"] for face in then]
    assert {face["name"] for face in now} == {None, "Eileen Collins", "Grace Hopper"}
    # Another processor can move a box by a pixel, and that face's score with it.
    for key, tolerance in (("threshold", 0.001), ("score", 0.01)):
        assert [face[key] for face in now] == pytest.approx([face[key] for face in then], abs=tolerance)
    assert describe_recording(SAMPLE)["bytes"] < 1_100_000
