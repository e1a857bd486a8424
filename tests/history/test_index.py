"""`index`: what it finds in files, when it says they were taken, and what it does with them a second time."""

import io
import os
import shutil
import sqlite3
import stat
import sys
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from streamfaces import Recognizer, StreamfacesError, open_source
from streamfaces.cli.console import progress
from streamfaces.history import History
from streamfaces.history.catalogue import Outcome
from streamfaces.history.database import history_path
from streamfaces.sources.decoding import load_rarer_formats
from streamfaces.system.pool import on_threads
from tests.support.cli import run, start
from tests.support.history import index, killed_index, photo, shot, view_of, visits_of
from tests.support.media import ffmpeg, scene, write_video

Tag = ExifTags.Base
WRITTEN = datetime(2020, 2, 2, 12, tzinfo=UTC).timestamp()


def save(path, picture, notes=(), orientation=1):
    load_rarer_formats()
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif).update(notes)
    Image.fromarray(picture[..., ::-1]).save(path, exif=exif.tobytes())
    os.utime(path, (WRITTEN, WRITTEN))
    return path


def comings_and_goings(path):
    """At 5 frames a second: Eileen from 0 to 2 s, a stranger from 5 to 7 s, and Eileen again from 10 to 12 s."""
    scenes = [(["collins"], 10), ([], 15), (["hopper"], 10), ([], 15), (["collins"], 10)]
    return write_video(path, [shot(*names) for names, frames in scenes for _ in range(frames)], fps=5)


def story_of(model):
    return [(visit.name, round(visit.time), round(visit.ended - visit.began)) for visit in visits_of(model)]


STORY = [("Eileen", 0, 2), (None, 5, 2), ("Eileen", 10, 2)]


def test_a_photos_time_is_when_it_was_taken(model, tmp_path, berlin):
    noon = {Tag.DateTimeOriginal: "2019:07:01 12:00:00"}
    cases = {
        "local.jpg": (noon, "2019-07-01T12:00:00.000+02:00"),
        "tokyo.jpg": (noon | {Tag.OffsetTimeOriginal: "+09:00"}, "2019-07-01T05:00:00.000+02:00"),
        "phone.heic": (noon | {Tag.OffsetTimeOriginal: "-04:00"}, "2019-07-01T18:00:00.000+02:00"),
        "burst.png": (noon | {Tag.SubsecTimeOriginal: "25"}, "2019-07-01T12:00:00.250+02:00"),
        "no offset.jpg": (noon | {Tag.OffsetTimeOriginal: "   :  "}, "2019-07-01T12:00:00.000+02:00"),
        "scan.jpg": ({Tag.DateTimeDigitized: "2001/01/05 08:00:00"}, "2001-01-05T08:00:00.000+01:00"),
        "no clock.jpg": ({Tag.DateTimeOriginal: "0000:00:00 00:00:00"}, "2020-02-02T13:00:00.000+01:00"),
    }
    index(model, *(save(tmp_path / name, shot("collins"), notes) for name, (notes, _) in cases.items()))
    found = {Path(visit.source).name: visit.to_dict() for visit in visits_of(model)}
    assert {name: line["clock"] for name, line in found.items()} == {name: case[1] for name, case in cases.items()}
    assert {(line["name"], line["seconds"], line["time"]) for line in found.values()} == {("Eileen", 0, 0)}


@pytest.mark.parametrize("scale", [1, 6])
def test_a_box_is_in_the_upright_pixels_of_a_large_sideways_photo(model, tmp_path, scale):
    """The large JPEG is decoded at half its size, and then whole if the face turns out small."""
    picture = np.full((1620, 2880, 3), 200, np.uint8)
    picture[: 270 * scale, : 480 * scale] = cv2.resize(shot("collins"), None, fx=scale, fy=scale)
    index(
        model, save(tmp_path / "sideways.jpg", np.rot90(picture), orientation=6), photo(tmp_path / "a.jpg", "collins")
    )
    large, small = visits_of(model)
    assert large.name == "Eileen"
    assert np.divide(large.box, scale) == pytest.approx(small.box, abs=12)


def test_a_small_picture_is_a_visit_only_if_it_shows_a_face(model, tmp_path):
    index(model, save(tmp_path / "icon.png", scene(64, 64)), save(tmp_path / "face.png", view_of("collins").crop))
    assert [Path(visit.source).name for visit in visits_of(model)] == ["face.png"]


def test_a_file_counts_once_however_it_is_moved_copied_or_changed(model, tmp_path):
    album = tmp_path / "Zoë 李"
    one, other = photo(album / "one.jpg", "collins"), photo(album / "other.jpg", "hopper")
    photo(album / "empty.jpg")

    def after(**expected):
        assert index(model, album).outcomes == {Outcome[name]: count for name, count in expected.items()}
        return {Path(visit.source).name: (visit.id, visit.name) for visit in visits_of(model)}

    first = after(INDEXED=3)
    assert after(UNCHANGED=3) == first
    shutil.copy(one, album / "copy.jpg")
    assert after(UNCHANGED=3, COPY=1) == first
    (album / "copy.jpg").unlink()
    one.rename(spare := tmp_path / "spare")
    other.rename(one)
    spare.rename(other)
    assert after(UNCHANGED=1, MOVED=2) == {"one.jpg": first["other.jpg"], "other.jpg": first["one.jpg"]}
    album = album.rename(tmp_path / "renamed")
    after(UNCHANGED=1, MOVED=2)
    photo(album / "one.jpg", "collins", level=1)
    assert after(UNCHANGED=2, INDEXED=1) == {"one.jpg": (3, "Eileen"), "other.jpg": first["one.jpg"]}
    assert all(visit.source.startswith(str(album)) for visit in visits_of(model))


def test_the_command_passes_over_damaged_files_and_a_second_run_waits(tmp_path):
    album, model = tmp_path / "album", tmp_path / "new.h5"
    name = os.fsdecode(b"caf\xe9.jpg") if sys.platform == "linux" else "café.jpg"
    whole = photo(album / name, "collins", "hopper").read_bytes()
    (album / "cut.jpg").write_bytes(whole[:2000])
    (album / "noise.mp4").write_bytes(whole[700:3000])
    arguments = "index", model, album, "--network", "none", "--detector", "cascade"
    with start(*arguments) as one, start(*arguments) as other:
        said = [process.communicate(timeout=120)[1] for process in (one, other)]
    assert (one.returncode, other.returncode) == (0, 0), said
    assert sorted("Found 2 visits in 1 new file; 2 could not be read." in text for text in said) == [False, True]
    assert all("cut.jpg: this JPEG picture is cut off" in text and "noise.mp4: " in text for text in said)
    assert len({visit.group for visit in visits_of(model)}) == len(visits_of(model)) == 2
    assert os.name == "nt" or stat.S_IMODE(history_path(model).stat().st_mode) == 0o600
    assert "watch --history" in run("index", model, "rtsp://admin:secret@127.0.0.1/door", status=2).stderr


def test_progress_into_a_closed_pipe_holds_no_thread_up(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w"), write_through=True) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", pipe)
        with progress(2, "files", delay=0, mininterval=0) as bar:
            assert list(on_threads([bar.update], 1)) == [True]


def test_a_video_gives_its_visits_at_the_time_when_it_was_filmed(model, tmp_path):
    plain = comings_and_goings(tmp_path / "plain.avi")
    index(model, ffmpeg("-i", plain, "-r", "30", "-metadata", "creation_time=2020-02-02T12:00:00Z", tmp_path / "a.mp4"))
    assert story_of(model) == STORY
    assert visits_of(model)[0].began == WRITTEN
    assert visits_of(model)[1].place.endswith("a.mp4, 0:00:05 to 0:00:07")


def test_somebody_who_passes_in_a_second_is_found_whenever_they_come(blank, tmp_path):
    empty, passing = shot(), [np.roll(shot("hopper"), 5 * step, axis=1) for step in range(32)]
    frames = [frame for wait in (4, 67, 70, 73) for frame in [empty] * wait + passing]
    index(blank, write_video(tmp_path / "door.avi", frames))
    visits = visits_of(blank)
    assert [visit.time for visit in visits] == pytest.approx(np.divide([4, 103, 205, 310], 30), abs=0.35)
    assert len({visit.group for visit in visits}) == 1


def test_an_interrupted_video_goes_on_and_counts_nothing_twice(model, tmp_path):
    video = comings_and_goings(tmp_path / "door.avi")
    os.utime(video, (WRITTEN, WRITTEN))

    def interrupt(share):
        if len(visits_of(model)) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(model, video, progress=interrupt)
    before = visits_of(model)
    assert index(model, video).visits == 1
    assert story_of(model) == STORY and visits_of(model)[:2] == before
    assert before[0].began == pytest.approx(WRITTEN - 12)  # it has no note of its time, and was written as it ended


@pytest.mark.parametrize("name", ["a.jpg", "a.gif", "a.avi"])
def test_a_run_that_ends_just_after_storing_a_visit_does_not_store_it_again(model, tmp_path, name):
    path = tmp_path / name
    write_video(path, [shot("collins")] * 3) if name == "a.avi" else save(path, shot("collins"))

    def interrupt(share):
        if visits_of(model):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(model, path, progress=interrupt)
    assert index(model, path).visits == 0 and len(visits_of(model)) == 1


def test_a_killed_run_is_finished_by_the_next(model, tmp_path):
    for level in range(12):
        photo(tmp_path / "album" / f"{level}.jpg", "collins", "hopper", level=level)
    killed_index(model, tmp_path / "album", seed=1)
    index(model, tmp_path / "album")
    visits = visits_of(model)
    assert len(visits) == len({(visit.source, visit.name) for visit in visits}) == 24


def test_recordings_in_a_folder_and_named_archives_are_read(model, tmp_path):
    (folder := tmp_path / "takes").mkdir()
    with Recognizer.load(model).stream(learn=False, record=folder / "take.h5") as stream:
        for frame in open_source(write_video(tmp_path / "a.avi", [shot("collins")] * 10, fps=5)):
            stream.update(frame.image, frame.time)
    with zipfile.ZipFile(tmp_path / "album.zip", "w") as archive:
        for level in range(2):
            archive.write(photo(tmp_path / "a.jpg", "hopper", level=level), f"{level}.jpg")
    shutil.copy(model, folder)  # another HDF5 file, which is no recording
    assert index(model, folder, tmp_path / "album.zip").outcomes == {Outcome.INDEXED: 2}
    recorded, first, second = sorted(visits_of(model), key=lambda visit: (not visit.name, visit.source))
    assert (recorded.name, round(recorded.ended - recorded.began)) == ("Eileen", 2)
    assert (first.source, first.group) == (f"{tmp_path / 'album.zip'}/0.jpg", second.group)


@pytest.mark.parametrize(
    "change, cause",
    [("PRAGMA user_version = 99", "newer"), ("PRAGMA application_id = 1", "another program's"), (None, "damaged")],
)
def test_a_file_that_is_not_ours_to_use_is_left_alone(model, change, cause):
    History(model, create=True).close()
    if change:
        with closing(sqlite3.connect(history_path(model))) as connection:
            connection.execute(change)
    else:
        history_path(model).write_text("My notes. " * 100)
    before = history_path(model).read_bytes()
    with pytest.raises(StreamfacesError, match=cause):
        History(model, create=True)
    assert history_path(model).read_bytes() == before
