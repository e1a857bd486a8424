import json
import os
import random
import shutil
import time
import zlib

import cv2
import h5py
import numpy as np
import pytest

from streamfaces import StreamfacesError, open_source
from streamfaces.recording.layout import row_checks
from streamfaces.recording.reader import Recording, describe_recording
from streamfaces.recording.recorder import Recorder
from streamfaces.recording.replay import Replay
from streamfaces.sources.arrays import ArraySource
from tests.support.cli import file_size_limit, info, json_lines, run, start
from tests.support.media import write_video
from tests.support.servers import MjpegServer, wait_until
from tests.support.trials import kills


def record(path, pictures, **options):
    recorder = Recorder(path, **options)
    list(recorder.record(ArraySource(pictures)))
    return recorder.files.paths


def test_nothing_is_overwritten(tmp_path, pictures):
    (first,) = record(tmp_path / "a.h5", pictures[:2])
    (tmp_path / "notes.h5").write_text("mine")
    content, late = first.read_bytes(), Recorder(tmp_path / "late.h5")
    for path, care in ((first, {}), (tmp_path / "notes.h5", {"roll_time": 1})):
        with pytest.raises(StreamfacesError, match="never overwrites"):
            Recorder(path, **care)
    (tmp_path / "late.h5").write_text("mine")
    with pytest.raises(StreamfacesError, match="exists"):
        list(late.record(ArraySource(pictures)))
    assert record(first, pictures[:2], roll_time=60) == [tmp_path / "a.0002.h5"]
    assert first.read_bytes() == content and (tmp_path / "late.h5").read_text() == "mine"
    assert first.stat().st_mode & 0o777 == 0o600 and not list(tmp_path.glob(".*"))


def test_retention_deletes_only_this_recordings_own_old_files(tmp_path, pictures):
    old = record(tmp_path / "a.h5", pictures[:6], roll_size=30_000)
    (other,) = record(tmp_path / "b.h5", pictures[:1])
    strangers = [other, shutil.copy(old[0], tmp_path / "a.0020.h5"), tmp_path / "a.0021.h5", tmp_path / "a.0022.h5"]
    strangers[2].write_text("mine")
    strangers[3].symlink_to(other)
    for path in old + strangers:
        os.utime(path, (0, time.time() - 7200))
    young = record(tmp_path / "a.h5", pictures[:1], roll_size=30_000)
    assert len(old) > 1 and all(path.exists() for path in old)
    young += record(tmp_path / "a.h5", pictures[:1], keep_time=3600)
    assert set(tmp_path.iterdir()) == {*strangers, *young}
    newest = record(tmp_path / "a.h5", pictures[:3], keep_size=1000)[-1]
    assert set(tmp_path.iterdir()) == {*strangers, newest}


def test_at_the_floor_recording_stops_and_watching_goes_on(recognizer, pictures, tmp_path, monkeypatch, caplog):
    recorder, usage, frames = Recorder(tmp_path / "a.h5"), shutil.disk_usage(tmp_path), 0
    for frames, _ in enumerate(recognizer.watch(pictures[:9], record=recorder), 1):
        if frames == 3:
            wait_until(lambda: recorder.files.frames == 3)
            monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**6))
        if frames == 4:
            wait_until(lambda: recorder.failure)
    assert frames == 9 and describe_recording(tmp_path / "a.h5")["frames"] == 3
    assert caplog.text.count("has stopped") == 1 and "Watching goes on" in caplog.text


@pytest.mark.parametrize("room", [500, 250_000])
def test_a_disk_that_refuses_gives_one_message_and_keeps_what_was_written(tmp_path, pictures, room):
    with MjpegServer(pictures, fps=15) as server:
        done = run("record", server.url, tmp_path / "a.h5", status=1, preexec_fn=file_size_limit(room))
    assert "has stopped: File too large" in done.stderr.splitlines()[-1] and len(done.stderr.splitlines()) <= 2
    for path in tmp_path.iterdir():
        assert len(list(open_source(path))) == describe_recording(path)["frames"] > 0


def test_a_file_is_readable_while_written_and_after_a_kill_and_holds_no_password(tmp_path, pictures):
    path = tmp_path / "a.h5"
    with MjpegServer(pictures, password="hunter2") as server, start("record", server.url, path) as process:
        try:
            wait_until(lambda: path.exists() and describe_recording(path)["frames"])
            frames = info(path)["frames"]
            wait_until(lambda: len(list(open_source(path))) > frames)
        finally:
            process.kill()
        assert "hunter2" not in process.stderr.read()
    with h5py.File(path, "r", swmr=True) as file:
        row = file["index"][-1]
        picture = cv2.imdecode(file["log"][row["offset"] : row["offset"] + row["picture_size"]], cv2.IMREAD_COLOR)
    assert picture.shape == pictures[0].shape and b"hunter2" not in path.read_bytes()


def test_files_open_and_verify_after_kills(tmp_path, monkeypatch):
    """`kills` checks each file. How much a kill loses depends on the load, so benchmarks/kills.py has that."""
    monkeypatch.undo()  # the commands learn at the usual pace
    assert [kill.command for kill in kills(tmp_path, 3, seed=2)] == ["record", "watch", "enroll"]


def test_a_damaged_frame_stops_a_replay_and_is_skipped_by_a_source(watched):
    path, lines = watched
    with Recording(path) as recording:
        piece = recording.picture(5)[3000:3020]
    path.write_bytes(path.read_bytes().replace(piece, bytes(20)))
    done = run("replay", path, "--jsonl", "-", status=1)
    assert json_lines(done.stdout) == lines[:5] and "damaged at frame 5" in done.stderr
    source = open_source(path)
    assert [frame.index for frame in source] == [*range(5), *range(6, 12)] and source.damaged == 1


def test_flipped_and_cut_files_give_a_message_or_the_right_content(recognizer, pictures, tmp_path):
    path = tmp_path / "a.h5"
    list(recognizer.watch([pictures[0][60:170, 70:180]] * 3, record=path))

    def content():
        with Recording(path) as recording:
            frames = [(recording.picture(at), recording.recorded(at)) for at in range(len(recording))]
            start = {name: array.tobytes() for name, array in recording.start().items()}
            return frames, start, recording.about, recording.index.tobytes()

    whole, right, rng, refused = path.read_bytes(), content(), random.Random(0), 0
    # HDF5's own structures are few bytes of the file, so they are aimed at.
    marks = [whole.find(mark) for mark in (b"\x89HDF", b"OHDR", b"EAHD", b"EAIB", b"FAHD", right[3][:20])]
    places = [mark + rng.randrange(60) for mark in marks * 3 if mark >= 0] + rng.sample(range(len(whole)), 30)
    changes = [whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :] for at in places]
    for changed in changes + [whole[: rng.randrange(len(whole))] for _ in range(8)]:
        path.write_bytes(changed)
        try:
            assert content() == right
        except StreamfacesError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("seed", range(12))
def test_nonsense_under_right_checksums_ends_in_a_message(watched, seed):
    path, rng = watched[0], random.Random(seed)

    def spoiled(value):
        if isinstance(value, dict | list) and value and rng.random() < 0.85:
            key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
            value[key] = spoiled(value[key])
            return value
        return rng.choice([None, -1, 1e308, "x", [], {"class": "os:system", "fields": {}}, [[2**70]]])

    with h5py.File(path, "r+") as file:
        name = ["about", "start/tracker/facts", "start/model/gallery/people", "start/model/settings"][seed % 4]
        text = json.dumps(spoiled(json.loads(file.pop(name)[()].tobytes())))
        file[name] = np.frombuffer(text.encode(), np.uint8)
    try:
        describe_recording(path)
        with Replay(path) as rerun:
            assert len(list(rerun.results(0, 2))) == 2
    except StreamfacesError as error:
        assert str(path) in str(error)


def test_declared_sizes_and_links_are_not_trusted(watched):
    path = watched[0]
    with h5py.File(path, "r+") as file:
        rows, log = file["index"][()], file["log"]
        picture = bytearray(log[: rows["picture_size"][0]].tobytes())
        at = picture.index(b"\xff\xc0") + 5
        picture[at : at + 4] = b"\x7d\x00" * 2
        log[: len(picture)] = np.frombuffer(picture, np.uint8)
        rows["picture_crc"][0], rows["arrays_size"][1] = zlib.crc32(picture), 2**60
        rows["check"] = row_checks(rows)
        file["index"][:] = rows
    with pytest.raises(StreamfacesError, match="past the limit"), Replay(path) as rerun:
        next(rerun.results())
    with pytest.raises(StreamfacesError, match="damaged at frame 1"), Recording(path) as recording:
        recording.notes(1)
    with h5py.File(path, "r+") as file:
        file["index"].resize((10**12,))
    with pytest.raises(StreamfacesError, match="declares more"):
        Recording(path)
    with h5py.File(path, "r+") as file:
        del file["index"]
        file["index"] = h5py.ExternalLink("other.h5", "index")
    with pytest.raises(StreamfacesError, match="link"):
        Recording(path)


def test_record_around_faces_and_for_a_duration(tmp_path, pictures, wall):
    video = write_video(tmp_path / "in.avi", [wall] * 20 + pictures[:5] + [wall] * 30, fps=5)
    done = run("record", video, tmp_path / "a.h5", "--around-faces", "--duration", "9s")
    facts = describe_recording(tmp_path / "a.h5")
    assert "a day" in done.stderr and 14 < facts["first_frame"] < 20 and 24 < facts["last_frame"] < 40
