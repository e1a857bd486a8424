from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from streamfaces import Recognizer, StreamfacesError, open_source
from streamfaces.demo import portrait
from streamfaces.engine import session, tracking
from streamfaces.engine.core import Options
from streamfaces.recording import replay
from streamfaces.recording.differences import difference, verify
from streamfaces.recording.explain import explanation
from streamfaces.recording.recorder import Recorder
from streamfaces.recording.replay import Replay
from streamfaces.storage.recording import Recording, describe_recording
from streamfaces.storage.values import value_arrays, value_from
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
        patch.setattr(session, "learn", lambda *_: 1 / 0)
        results = list(recognizer.watch(pictures[:22], record=tmp_path / "a.h5"))
    assert "learning step failed" in caplog.text and recognizer.model.basis.faces_seen == 0
    assert replayed(tmp_path / "a.h5") == results


def test_each_rolled_file_replays_by_itself(recognizer, pictures, tmp_path):
    recorder = Recorder(tmp_path / "a.h5", roll_time=0.4)
    results = list(recognizer.watch(pictures[:45], record=recorder))
    assert len(recorder.series.paths) >= 3 and recognizer.model.basis.faces_seen
    assert replayed(*recorder.series.paths) == results


@pytest.mark.parametrize("care", [{}, {"roll_time": 2.5}])
def test_recording_around_faces_leaves_frames_out_and_still_verifies(recognizer, pictures, wall, tmp_path, care):
    recorder, results = Recorder(tmp_path / "a.h5", around_faces=True, **care), []
    for result in recognizer.watch([wall] * 40 + pictures[:6] + [wall] * 150 + pictures[6:12], record=recorder):
        results.append(result)
        if result.frame == 130:
            recognizer.enroll("Hopper", portrait("hopper"))
    kept = replayed(*recorder.series.paths)
    assert kept == [results[result.frame] for result in kept]
    frames = {result.frame for result in kept}
    assert frames >= {result.frame for result in results if result.faces} | {30, 90, 180}
    assert not frames & {0, 120, 150}
    assert "Hopper" in [face.name for face in kept[-1].faces]


def test_seeking_gives_the_results_and_models_of_a_straight_run(recognizer, pictures, tmp_path, monkeypatch):
    for name, value in {"CHECKPOINT_EVERY": 4, "CHECKPOINTS": 5, "REMEMBERED_FRAMES": 3}.items():
        monkeypatch.setattr(replay, name, value)
    results = list(recognizer.watch(pictures[:36], record=tmp_path / "a.h5"))
    with Replay(tmp_path / "a.h5") as rerun:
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


def test_the_stored_state_is_all_that_the_engine_holds(model):
    running = session.Session(model, Options())
    assert vars(running.engine).keys() == {*session.ENGINE_STATE, "reservoir", "eyes", "options"}


def test_values_come_back_with_their_types_order_and_sharing():
    shared = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
    value = {"a": [shared, shared], 3: (np.float32(0.1), np.array([True, False]), np.zeros((2, 0)), float("inf"))}
    back = value_from(value_arrays(value))
    assert repr(back) == repr(value) and back["a"][0] is back["a"][1] and back["a"][0].flags.f_contiguous


def test_the_state_of_another_version_is_done_without(recognizer, pictures, tmp_path, monkeypatch, caplog):
    recorder = Recorder(tmp_path / "a.h5", roll_time=0.1)
    lines = [result.to_dict() for result in recognizer.watch(pictures[:6], record=recorder)]

    @dataclass
    class Track:
        other: int

    monkeypatch.setattr(tracking, "Track", Track)
    with Replay(recorder.series.paths[1]) as rerun:
        assert "Collins" in [face.name for face in next(rerun.results()).faces]
        assert rerun.recording.recorded(len(rerun) - 1) == lines[-1]
    assert "another version" in caplog.text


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


def test_the_sample_replays_on_any_machine():
    """Another processor moves boxes by a pixel or two, so names are compared."""
    with Replay(SAMPLE) as rerun:
        assert rerun.inexact is None, "remake it with benchmarks/sample.py"
        now = [{face.name for face in result.faces} for result in rerun.results()]
        then = [{face["name"] for face in rerun.recording.notes(at).faces} for at in range(len(rerun))]
    assert np.mean([one == other for one, other in zip(now, then, strict=True)]) >= 0.9
    assert {None, "Eileen Collins"} in now[:25] and {"Grace Hopper", "Eileen Collins"} in now[25:]
    assert describe_recording(SAMPLE)["bytes"] < 1_100_000
