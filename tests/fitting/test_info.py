import json
import shlex

import h5py
import numpy as np

from streamfaces.cli.commands.info import _lines
from tests.support.cli import info, run
from tests.support.fitting import SMALL_ARGUMENTS, write_dataset
from tests.support.media import scene, write_video


def test_the_printed_command_fits_a_file_with_an_awkward_name(tmp_path, faces):
    name = "-it's $HOME; faces.h5"
    with h5py.File(write_dataset(tmp_path / name, faces[:50], np.arange(50) // 10), "r+") as file:
        file["other set/flat"] = faces[:20].reshape(20, -1) / 255
    text = run("info", "--", name, cwd=tmp_path).stdout
    assert "50 pictures of 64x64" in text and "/labels" in text
    commands = [shlex.split(line) for line in text.splitlines() if line.startswith("  streamfaces fit")]
    run(*commands[1][1:], *SMALL_ARGUMENTS, cwd=tmp_path)
    assert info(tmp_path / "model.h5")["faces_seen"] == 20
    (images, *_) = json.loads(run("info", f"{tmp_path / name}:/images", "--json", cwd=tmp_path).stdout)["datasets"]
    assert images["labels"] == ["/labels"] and "model-2.h5" in images["command"]


def test_a_recording_and_a_file_of_another_kind(tmp_path):
    clip = write_video(tmp_path / "clip.avi", [scene(seed=seed) for seed in range(5)])
    run("record", clip, tmp_path / "run.h5")
    assert info(tmp_path / "run.h5")["frames"] == 5
    assert "no HDF5 file" in run("info", clip, status=1).stderr


def test_ten_thousand_people_fit_a_screen():
    lines = _lines({"faces_seen": 1, "people": {f"person {number}": 3 for number in range(10_000)}})
    assert len(lines) < 25 and "people: 10,000, with 30,000 samples" in lines
