import re
import time
from datetime import datetime

import click
import cv2
import pytest

from streamfaces import StreamfacesError
from streamfaces.cli.options import Size
from streamfaces.cli.recording_times import position_at, position_of, positions_between
from streamfaces.recording.reader import Recording
from streamfaces.recording.recorder import Recorder
from streamfaces.sources.arrays import ArraySource
from streamfaces.system.quantities import seconds_in
from tests.support.cli import json_lines, run
from tests.support.media import write_video


def test_replay_verifies_and_gives_the_recorded_lines(watched):
    path, lines = watched
    began = time.monotonic()
    done = run("replay", path, "--verify", "--jsonl", "-", "--from", "0.1", "--to", "0.3", "--speed", "0.1")
    assert json_lines(done.stdout) == lines[3:10] and "Verified: 7 frames" in done.stderr
    assert time.monotonic() - began > 1.8
    assert json_lines(run("replay", path, "--recorded").stdout) == lines


def test_another_model_is_summed_up_and_left_unchanged(watched, recognizer, tmp_path):
    recognizer.rename("Collins", "Eileen")
    recognizer.save(other := tmp_path / "other.h5")
    content = other.read_bytes()
    # A network is asked about one of the two faces in each frame, so with one the name may come a frame later.
    said = run("replay", watched[0], "--model", other).stdout
    assert re.search("Collins -> Eileen: (12, first at frame 0|11, first at frame 1)", said)
    assert other.read_bytes() == content


def test_explain_draws_and_says_each_decision(watched, tmp_path):
    done = run("explain", watched[0], "--frame", 4, cwd=tmp_path)
    assert "Collins: the track's vote" in done.stdout and "under the threshold" in done.stdout
    assert cv2.imread(str(tmp_path / "run-frame-4.png")).std() > 10


def test_frames_alone_replay_with_a_model_but_do_not_verify(pictures, recognizer, tmp_path):
    run("record", write_video(tmp_path / "in.avi", pictures[:4]), path := tmp_path / "a.h5")
    recognizer.save(model := tmp_path / "model.h5")
    assert re.search("Collins: [34] of 4 frames", run("replay", path, "--model", model).stdout)
    assert "no results" in run("replay", path, "--verify", status=1).stderr
    assert "not a streamfaces recording" in run("replay", model, status=1).stderr


def test_times_go_by_the_source_or_the_clock(watched):
    with Recording(watched[0]) as recording:
        clock = datetime.fromtimestamp(recording.index["clock"][7])
        for text in ("0.23", "0.23s", "0:00.23", clock.isoformat(), clock.time().isoformat()):
            assert position_at(recording, text) == 7
        assert positions_between(recording, None, "0.1") == range(4)
        for beyond in (lambda: position_at(recording, "1h"), lambda: position_of(recording, 12)):
            with pytest.raises(StreamfacesError, match="holds frames 0 to 11"):
                beyond()
        with pytest.raises(click.UsageError):
            position_at(recording, "noon")


def test_a_moment_in_another_file_of_the_series_names_that_file(pictures, tmp_path):
    list(Recorder(tmp_path / "a.h5", roll_time=0.5).record(ArraySource(pictures)))
    with Recording(tmp_path / "a.h5") as recording:
        for elsewhere in (lambda: position_at(recording, "1.9"), lambda: position_of(recording, 57)):
            with pytest.raises(StreamfacesError, match=r"a\.0004\.h5"):
                elsewhere()


def test_sizes_and_durations():
    assert [seconds_in(text) for text in ("90", "1m30s", "1.5 h", "7d", "-1", "")] == [90, 90, 5400, 604800, None, None]
    assert [Size(least=1000).convert(text, None, None) for text in ("2GB", "1.5 MiB")] == [2 * 10**9, 3 * 2**19]
    with pytest.raises(click.BadParameter):
        Size(least=1000).convert("500", None, None)  # more likely meant as megabytes
