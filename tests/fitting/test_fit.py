import os
import shutil

import cv2
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfaces.errors import SourceError, StorageError
from streamfaces.fitting import labels as labelling
from streamfaces.fitting.budget import Budget
from streamfaces.fitting.fingerprints import checksum_of
from streamfaces.model.storage.file import checkpoint_of
from streamfaces.recognizer import Recognizer
from streamfaces.sources.datasets.reader import Block
from tests.support.cli import info, run
from tests.support.fitting import SMALL, SMALL_ARGUMENTS, assert_same_basis, captured, fitted, write_dataset
from tests.support.media import scene, write_video
from tests.support.servers import MjpegServer


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.h5"


def test_the_command_counts_finite_rows_once_and_says_what_it_did(model, tmp_path, faces):
    images = faces[:300] / np.float32(255)
    images[[3, 200], 5, 5] = np.nan, np.inf
    source = write_dataset(tmp_path / "faces.h5", images)
    done = run("fit", model, source, *SMALL_ARGUMENTS)
    assert "298 faces" in done.stdout and "of the variance explained" in done.stdout
    assert "Skipped 2 " in done.stderr and "as cropped" in done.stderr
    saved = model.read_bytes()
    assert "fitted already" in run("fit", model, source).stderr
    assert model.read_bytes() == saved and not checkpoint_of(model).exists()
    facts = info(model)
    assert (facts["faces_seen"], facts["components"], facts["ica_refreshes"]) == (298, 20, 1)


@pytest.mark.parametrize(
    "call, message",
    [
        (["--memory", "lots"], "lots is no size"),
        (["--passes", 0], "'--passes': 0 is not in the range"),
        (["--workers", 2, "--scheduler", "x"], "not both"),
    ],
)
def test_wrong_calls(model, call, message):
    assert message in run("fit", model, "faces.h5", *call, status=2).stderr
    assert not model.exists()


def test_further_passes_reach_exact_pca_of_rows_sorted_by_person(model, tmp_path, labelled):
    faces, _ = labelled
    source = write_dataset(tmp_path / "faces.h5", faces[:1500])
    once = fitted(model, source)
    assert captured(once, faces[:1500]) > 0.998
    np.testing.assert_allclose(once.basis.space.mean, faces[:1500].mean(axis=0).ravel(), atol=1e-2)
    thrice = fitted(model, source, passes=3)
    assert thrice.basis.faces_seen == 1500 and captured(thrice, faces[:1500]) > 0.9999
    assert fitted(model, source, passes=3).basis.generation == thrice.basis.generation


def test_further_passes_over_a_new_input_keep_what_the_model_knew(model, tmp_path, faces):
    fitted(model, write_dataset(tmp_path / "a.h5", faces[:300]))
    both = fitted(model, write_dataset(tmp_path / "b.h5", faces[300:600]), passes=2)
    assert both.basis.faces_seen == 600 and captured(both, faces[:600]) > 0.998


def test_neither_the_layout_nor_the_number_of_threads_changes_the_result(model, tmp_path, faces, monkeypatch):
    plain = fitted(model, write_dataset(tmp_path / "a.h5", faces[:1100]))
    monkeypatch.setattr(Budget, "of", lambda *_: Budget(128, 3, 2048))
    planes = np.repeat(faces[:1100, None], 3, axis=1).astype(">f4") / 255
    other = write_dataset(tmp_path / "b.h5", planes, chunks=(32, 1, 64, 32), compression="lzf")
    assert_same_basis(fitted(tmp_path / "other.h5", other), plain)


def test_copies_count_once_and_appended_rows_continue(model, tmp_path, faces):
    source = write_dataset(tmp_path / "a.h5", faces[:200], maxshape=(None, 64, 64))
    assert fitted(model, source, source, shutil.copy(source, tmp_path / "b.h5")).basis.faces_seen == 200
    os.utime(source, (0, 0))
    assert fitted(model, source, shutil.copy(source, tmp_path / "c.h5")).basis.faces_seen == 200
    with h5py.File(source, "r+") as file:
        file["images"].resize(350, axis=0)
        file["images"][200:] = faces[200:350]
    grown = fitted(model, source)
    assert grown.basis.faces_seen == 350 and captured(grown, faces[:350]) > 0.998
    assert fitted(model, shutil.copy(source, tmp_path / "d.h5")).basis.faces_seen == 350


def test_one_changed_pixel_is_noticed_also_in_a_virtual_source(model, tmp_path, faces):
    part, layout = write_dataset(tmp_path / "part.h5", faces[:200]), h5py.VirtualLayout((200, 64, 64), np.uint8)
    layout[:] = h5py.VirtualSource("part.h5", "images", (200, 64, 64))
    with h5py.File(tmp_path / "whole.h5", "w") as file:
        file.create_virtual_dataset("images", layout)
    fitted(model, tmp_path / "whole.h5")
    saved = model.read_bytes()
    with h5py.File(part, "r+") as file:
        file["images"][117, 30, 30] ^= 1
    with pytest.raises(SourceError, match="has changed"):
        fitted(model, tmp_path / "whole.h5")
    assert model.read_bytes() == saved


@given(st.integers(0, 20), st.sampled_from([(8, 8), (5, 7)]))
def test_checksums_add_up_wherever_rows_are_cut_and_depend_on_their_order(cut, shape):
    rows = np.random.default_rng(cut).integers(0, 256, (20, *shape), np.uint8)

    def checksum(start, pictures):
        return checksum_of(Block(start, pictures, np.ones(len(pictures), bool)))

    assert (checksum(0, rows[:cut]) + checksum(cut, rows[cut:])) % 2**64 == checksum(0, rows)
    assert checksum(0, rows) not in (checksum(0, rows[::-1]), checksum(0, rows[:, ::-1]))


def test_folders_pictures_and_videos_count_each_picture_once(model, tmp_path, faces):
    folder = tmp_path / "photos" / "Ada Lovelace"
    folder.mkdir(parents=True)
    for number in range(30):
        cv2.imwrite(str(folder / f"{number}.png"), faces[number])
    (folder / "30.png").write_bytes(b"cut off")
    clip = write_video(tmp_path / "clip.avi", [cv2.cvtColor(face, cv2.COLOR_GRAY2BGR) for face in faces[100:250]])
    assert fitted(model, folder.parent, folder, folder / "1.png", clip).basis.faces_seen == 180
    cv2.imwrite(str(folder / "30.png"), faces[30])
    assert fitted(model, folder, clip).basis.faces_seen == 181
    assert b"Lovelace" not in model.read_bytes()
    cv2.imwrite(str(folder / "3.png"), faces[31])
    with pytest.raises(SourceError, match=r"3\.png has changed"):
        fitted(model, folder)


def test_faces_are_detected_in_large_pictures_and_the_gallery_stays(model, data, caplog):
    photos = sorted(path for path in (data / "london").rglob("*.jpg"))[:7]
    recognizer = Recognizer.open(model)
    recognizer.enroll("Ada", photos[0])
    recognizer.save()
    with caplog.at_level("INFO", "streamfaces"):
        after = fitted(model, *photos[1:], settings={})
    assert "Detecting faces" in caplog.text
    assert after.basis.faces_seen == recognizer.model.basis.faces_seen + 6
    assert after.gallery == recognizer.model.gallery
    assert next(Recognizer(after).identify(photos[0])).faces[0].name == "Ada"


def test_an_input_without_faces_makes_no_model(model, tmp_path):
    source = write_dataset(tmp_path / "walls.h5", np.full((2, 200, 200), 90, np.uint8))
    with pytest.raises(SourceError, match="--cropped"):
        fitted(model, source)
    assert not model.exists() and not checkpoint_of(model).exists()


def test_labels_enrol_people_without_teaching_twice(model, tmp_path, labelled, monkeypatch):
    monkeypatch.setattr(labelling, "SAMPLES_IN_ALL", 60)
    monkeypatch.setattr("streamfaces.model.forgetting.LARGE_FIT", 100)  # so that forgetting keeps the basis
    faces, names = (part[:320] for part in labelled)
    source = write_dataset(tmp_path / "faces.h5", faces[::2], names[::2])
    fitted(model, source, settings=SMALL | {"features": "gabor", "components": 40})
    after = fitted(model, source, settings={}, labels="labels")
    assert after.basis.faces_seen == 160
    assert [(person.name, len(person.samples)) for person in after.gallery] == [
        (name.decode(), 12) for name in np.unique(names)
    ]
    best = [result.faces[0].best for result in Recognizer(after).identify(faces[1::8])]
    assert np.mean(np.array(best, "S") == names[1::8]) > 0.8
    recognizer = Recognizer.load(model)
    recognizer.forget(names[0].decode())
    recognizer.save()
    assert len(fitted(model, source, settings={}, labels="labels").gallery) == len(after.gallery) - 1


def test_unusable_labels_stop_the_fit_before_it_begins(model, tmp_path, faces):
    source = write_dataset(tmp_path / "faces.h5", faces[:100], np.arange(99))
    with pytest.raises(SourceError, match="one label for each"):
        fitted(model, source, labels="labels", after_partition=pytest.fail)


def test_edits_made_during_a_fit_survive_and_a_second_fit_is_refused(model, tmp_path, faces):
    fitted(model, write_dataset(tmp_path / "a.h5", faces[:100], ["Ada"] * 3 + [""] * 97), labels="labels")

    def meanwhile():
        other = Recognizer.load(model)
        other.rename("Ada", "Grace")
        other.rebuild(method="pca")
        other.save()
        with pytest.raises(StorageError, match="being fitted"):
            fitted(model, tmp_path / "b.h5")

    after = fitted(model, write_dataset(tmp_path / "b.h5", faces[100:200]), after_partition=meanwhile)
    assert [person.name for person in after.gallery] == ["Grace"] and after.basis.faces_seen == 200
    assert after.settings.method == "pca"


@pytest.mark.parametrize("count", [1, 3])
def test_very_few_or_identical_faces(model, tmp_path, faces, count):
    assert fitted(model, write_dataset(tmp_path / "a.h5", faces[[0] * count])).basis.faces_seen == count
    assert fitted(model, write_dataset(tmp_path / "b.h5", faces[1:4])).basis.faces_seen == count + 3


def test_a_stream_is_refused_without_showing_its_password(model):
    with MjpegServer([scene()], password="hunter2") as server, pytest.raises(SourceError, match="no end") as refusal:
        fitted(model, server.url)
    assert "hunter2" not in str(refusal.value)
