import sys
import threading
import tracemalloc
from copy import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from streamfaces import Recognizer, StreamfacesError, open_source
from streamfaces.cli.video import labelled_video
from streamfaces.demo import scene
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.storage.file import ModelFile
from streamfaces.system import atomic
from streamfaces.system.arrays import CHUNK_BYTES, read_arrays, write_arrays
from tests.support.faces import demo_recognizer


@pytest.fixture
def reader_on_windows(monkeypatch):
    """Until the event is set, renaming fails as it does on Windows while the target is open."""
    closed, rename = threading.Event(), Path.replace

    def refusing(draft, path):
        if closed.is_set():
            return rename(draft, path)
        error = PermissionError(13, "Access is denied")
        error.winerror = 5
        raise error

    monkeypatch.setattr(Path, "replace", refusing)
    return closed


def test_a_save_waits_for_a_reader(tmp_path, reader_on_windows):
    recognizer = demo_recognizer()
    threading.Timer(0.5, reader_on_windows.set).start()
    recognizer.save(tmp_path / "model.h5")
    assert list(Recognizer.load(tmp_path / "model.h5").people) == ["Eileen"]


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, reader_on_windows, monkeypatch):
    monkeypatch.setattr(atomic, "READER_SECONDS", 0.05)
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(StreamfacesError, match="open in another program"), atomic.replacing(path) as draft:
        draft.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_saving_copies_no_gallery(tmp_path):
    model = demo_recognizer().model
    samples = model.gallery.people[0].samples[:1] * 20_000
    tracemalloc.start()
    ModelFile(tmp_path / "model.h5").write(replace(model, gallery=Gallery((Person("Eileen", samples),))))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < sum(map(len, samples)) / 4
    assert ModelFile(tmp_path / "model.h5").load().gallery.people[0].samples == samples


@pytest.mark.parametrize("sizes", [[], [1], [CHUNK_BYTES] * 2, [5, 3 * CHUNK_BYTES, 0, 7]])
def test_pieces_are_stored_end_to_end(tmp_path, sizes):
    pieces = list(map(np.random.default_rng(0).bytes, sizes))
    with h5py.File(tmp_path / "pieces.h5", "w") as file:
        write_arrays(file, {"pieces": pieces})
        assert read_arrays(file)["pieces"].tobytes() == b"".join(pieces)


LINUX_ONLY = ["pipe:1", "caf\udce9"] if sys.platform == "linux" else []  # the second is not UTF-8


@pytest.mark.parametrize("name", ["100%d %03d", "Zoë 李", *LINUX_ONLY], ids=ascii)
def test_a_video_is_written_under_any_name(tmp_path, name):
    (tmp_path / name).mkdir()
    path = tmp_path / name / f"{name}.mp4"
    with labelled_video(path, 30, live=False) as add:
        for result in demo_recognizer().watch(scene(3)):
            add(result)
    assert list(path.parent.iterdir()) == [path]
    assert len(list(open_source(path))) == 3
