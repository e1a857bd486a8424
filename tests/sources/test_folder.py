"""Folders that hold videos."""

import cv2
import h5py
import numpy as np
import pytest

from streamfaces import Recognizer, open_source
from streamfaces.demo import portrait, scene
from streamfaces.errors import SourceError
from streamfaces.fitting.transform import transform
from tests.support.cli import run
from tests.support.faces import demo_recognizer, names
from tests.support.fitting import fitted
from tests.support.media import write_video


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    for name in ("Eileen", "Both"):
        (folder / name).mkdir()
    cv2.imwrite(str(folder / "Eileen/photo.jpg"), portrait("collins"))
    write_video(folder / "Eileen/clip.avi", [portrait("collins")] * 2, fps=10)
    write_video(folder / "Both/clip.avi", list(scene(3)), fps=20).rename(folder / "Both/without an ending")
    (folder / "Both/broken.mp4").write_bytes(b"\0\0\0\x20ftypisom" + bytes(99))
    (folder / "notes.txt").write_text("not a picture")
    return folder


def files_of(folder):
    return [folder / name for name in ("Eileen/photo.jpg", "Both/without an ending", "Eileen/clip.avi")]


def test_identify_gives_what_each_file_gives_by_itself(folder, caplog):
    whole, each = (list(demo_recognizer().identify(*sources)) for sources in ([folder], files_of(folder)))
    assert whole == each and [result.frame for result in whole] == [0, 0, 1, 2, 0, 1]
    assert len(caplog.records) == 1 and "broken.mp4" in caplog.text


def test_the_command_tells_photos_from_frames(folder, tmp_path):
    demo_recognizer().save(tmp_path / "model.h5")
    lines = run("identify", tmp_path / "model.h5", "Eileen", cwd=folder).stdout.replace("\\", "/").splitlines()
    places = ["Eileen/photo.jpg", "Eileen/clip.avi frame 0", "Eileen/clip.avi frame 1"]
    assert [line.partition(": Eileen")[0] for line in lines] == places


def test_as_one_stream_its_frames_and_times_run_on(folder):
    source = open_source(folder)
    frames = list(source)
    assert [frame.index for frame in frames] == list(range(6)) and source.damaged == 1
    assert np.diff([frame.time for frame in frames]) == pytest.approx([1 / 30, 0.05, 0.05, 0.05, 0.1])
    assert [frame.gap for frame in frames] == [True, True, False, False, True, False]


def test_closing_ends_the_video_that_is_being_read(folder):
    source = open_source(folder / "Both")
    assert len([source.close() for _ in demo_recognizer().identify(source)]) == 1


def test_enrol_takes_photos_and_clips(folder):
    recognizer = Recognizer.create(detector="cascade", network="none")
    assert recognizer.enroll("Eileen", folder / "Eileen").added > 1
    assert names(*recognizer.identify(portrait("collins"))) == ["Eileen"]


def test_fit_learns_each_file_once_and_transform_names_it(folder, tmp_path):
    model = fitted(tmp_path / "model.h5", folder)
    assert model.basis.faces_seen == fitted(tmp_path / "model.h5", *files_of(folder)).basis.faces_seen == 9
    transform(model, folder, tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["rows"][:].tolist() == [0, 0, 0, 1, 1, 2, 2, 0, 1]
        assert file["labels"].asstr()[:].tolist() == ["Eileen", *["Both"] * 6, "Eileen", "Eileen"]
        assert list(dict.fromkeys(file["files"].asstr()[:])) == list(map(str, files_of(folder)))


def test_a_broken_thumbnail_does_not_hide_the_videos(tmp_path):
    (tmp_path / "clip.jpg").touch()
    write_video(tmp_path / "clip.avi", [portrait("collins")] * 2)
    assert len(list(open_source(tmp_path))) == 2


def test_a_folder_of_unreadable_videos_is_an_error(tmp_path):
    (tmp_path / "empty.mp4").touch()
    with pytest.raises(SourceError, match="none of its videos"):
        list(open_source(tmp_path))
