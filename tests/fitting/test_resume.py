from functools import partial

import cv2
import h5py
import numpy as np
import pytest

from streamfaces.errors import SourceError, StorageError
from streamfaces.model.storage.file import checkpoint_of, load_model
from streamfaces.recognizer import Recognizer
from tests.support.cli import file_size_limit, run
from tests.support.fitting import (
    SMALL_ARGUMENTS,
    assert_same_basis,
    fitted,
    interrupt_after,
    paused_at_checkpoint,
    write_dataset,
)
from tests.support.media import write_video


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.h5"


def interrupted(partitions, *arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        fitted(*arguments, after_partition=interrupt_after(partitions), **options)


def test_killed_processes_resume_to_the_unbroken_result(model, tmp_path, faces):
    source = write_dataset(tmp_path / "faces.h5", np.tile(faces, (3, 1, 1)))
    command = ["fit", model, source, *SMALL_ARGUMENTS, "--memory", "4M", "--resume"]
    for checkpoint in (2, 1, 3):
        process = paused_at_checkpoint(checkpoint, *command)
        process.kill()
        process.communicate()
        assert checkpoint_of(model).stat().st_mode & 0o777 == 0o600
    run(*command)
    assert_same_basis(load_model(model), fitted(tmp_path / "unbroken.h5", source))
    assert not [path for path in tmp_path.iterdir() if "checkpoint" in path.name]


def test_every_partition_of_every_pass_and_kind_of_input_resumes(model, tmp_path, faces):
    clip = write_video(tmp_path / "clip.avi", [cv2.cvtColor(face, cv2.COLOR_GRAY2BGR) for face in faces[:150]])
    sources = [write_dataset(tmp_path / "Lovelace.h5", faces[150:1200], ["Lovelace"] * 1050), clip]
    for _ in range(2 * (3 + 2)):
        interrupted(1, model, *sources, passes=2, resume=True)
        assert b"Lovelace" not in checkpoint_of(model).read_bytes()
    resumed = fitted(model, *sources, passes=2, resume=True, after_partition=pytest.fail)
    assert_same_basis(resumed, fitted(tmp_path / "unbroken.h5", *sources, passes=2))


def test_a_checkpoint_is_neither_dropped_nor_used_for_other_work(model, tmp_path, faces):
    source = write_dataset(tmp_path / "faces.h5", faces[:1100])
    interrupted(1, model, source)
    kept = checkpoint_of(model).read_bytes()
    with pytest.raises(StorageError, match="Add --resume"):
        fitted(model, source)
    with pytest.raises(StorageError, match="other options"):
        fitted(model, source, passes=2, resume=True)
    with pytest.raises(StorageError, match="changed inputs"):
        fitted(model, write_dataset(tmp_path / "other.h5", faces[1100:2200]), resume=True)
    with h5py.File(source, "r+") as file:
        file["images"][300] = 0
    with pytest.raises(SourceError, match="has changed"):
        fitted(model, source, resume=True)
    assert checkpoint_of(model).read_bytes() == kept


def test_a_checkpoint_that_outlived_its_fit_counts_nothing_again(model, tmp_path, faces):
    source = write_dataset(tmp_path / "faces.h5", faces[:600])
    interrupted(1, model, source)
    left = checkpoint_of(model).read_bytes()
    fitted(model, source, resume=True)
    checkpoint_of(model).write_bytes(left)
    assert fitted(model, source, resume=True).basis.faces_seen == 600
    assert not checkpoint_of(model).exists()


def test_a_damaged_chunk_is_named_and_the_fit_resumes_once_it_is_restored(model, tmp_path, faces):
    source = write_dataset(tmp_path / "faces.h5", faces[:1280], chunks=(64, 64, 64), compression="gzip")
    sound = source.read_bytes()
    with h5py.File(source) as file:
        offset = file["images"].id.get_chunk_info(17).byte_offset + 100
    source.write_bytes(sound[:offset] + bytes(500) + sound[offset + 500 :])
    with pytest.raises(SourceError, match="rows 1088 to 1151"):
        fitted(model, source)
    source.write_bytes(sound)
    partitions = []
    assert fitted(model, source, resume=True, after_partition=partial(partitions.append, 1)).basis.faces_seen == 1280
    assert len(partitions) == 2  # of four


def test_a_full_disk_loses_nothing(model, tmp_path, faces):
    fitted(model, write_dataset(tmp_path / "a.h5", faces[:100]))
    source = write_dataset(tmp_path / "b.h5", faces[100:1200])
    interrupted(1, model, source)
    saved = model.read_bytes(), checkpoint_of(model).read_bytes()
    small = file_size_limit(100_000)
    assert "cannot be written" in run("fit", model, source, "--resume", status=1, preexec_fn=small).stderr
    assert (model.read_bytes(), checkpoint_of(model).read_bytes()) == saved
    assert fitted(model, source, resume=True).basis.faces_seen == 1200


@pytest.mark.parametrize("removal", ["forget", "last sample"])
def test_removing_a_person_deletes_a_checkpoint_when_it_is_saved_and_not_before(model, tmp_path, faces, removal):
    fitted(model, write_dataset(tmp_path / "a.h5", faces[:100], ["Ada"] + ["Bob"] * 99), labels="labels")
    interrupted(1, model, write_dataset(tmp_path / "b.h5", faces[100:1200]))
    recognizer = Recognizer.load(model)
    recognizer.merge("Bob", "Ada")
    recognizer.save()
    assert checkpoint_of(model).exists()
    if removal == "forget":
        recognizer.forget("Ada")
    for sample in recognizer.model.gallery.samples():
        recognizer.remove_sample("Ada", sample)
    assert checkpoint_of(model).exists()
    recognizer.save()
    assert not checkpoint_of(model).exists()


def test_forget_does_not_disturb_a_running_fit_which_does_not_undo_it(model, tmp_path, faces):
    fitted(model, write_dataset(tmp_path / "a.h5", faces[:100], ["Ada", "Bob"] * 50), labels="labels")
    process = paused_at_checkpoint(2, "fit", model, write_dataset(tmp_path / "b.h5", faces[100:1200]), "--memory", "4M")
    assert "its fit is running" in run("forget", model, "Ada").stderr
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert list(Recognizer.load(model).people) == ["Bob"] and load_model(model).basis.faces_seen == 1200
    assert not checkpoint_of(model).exists()
