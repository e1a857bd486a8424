"""What a newcomer meets: the status line, their own paths, and an install without extras."""

import os
import signal
import subprocess
import sys

import pytest

from streamfaces.cli.console import progress
from streamfaces.demo import scene
from tests.support import cli
from tests.support.faces import portrait_file
from tests.support.media import write_video
from tests.support.servers import MjpegServer


def test_progress_in_a_log_is_plain_lines(capsys):
    with progress(2, "frames", delay=1e-9, mininterval=0) as bar:
        bar.update()
        bar.update()
    log = capsys.readouterr().err
    assert [line.split()[1] for line in log.split("\n")[:-1]] == ["1/2", "2/2"]
    assert "\r" not in log and log.isascii()


def test_a_terminal_gets_the_status_line_and_the_pipe_only_json(tmp_path):
    termios = pytest.importorskip("termios")
    cli.run("enroll", tmp_path / "m.h5", "Eileen", portrait_file(tmp_path, "collins"))
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    with (
        MjpegServer(list(scene(30))) as server,
        cli.start("watch", tmp_path / "m.h5", server.url, "--jsonl", "-", stderr=terminal) as process,
    ):
        os.close(terminal)
        shown = b""
        while b" learned | " not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        lines = cli.json_lines(process.communicate(timeout=30)[0])
    os.close(screen)
    assert b"\r" in shown and b"frames/s" in shown
    assert lines and all("faces" in line for line in lines)


def test_enrolling_at_a_camera_gives_directions_and_no_talk_of_cropping(tmp_path):
    with MjpegServer([next(scene())[:, :320]] * 30, loop=False) as server:
        done = cli.run("enroll", tmp_path / "m.h5", "Someone", server.url)
    assert "Look straight at the camera" in done.stderr
    assert "--cropped" not in done.stderr


def test_a_folder_may_be_called_after_its_person(tmp_path):
    (tmp_path / "Eileen M. Collins").mkdir()
    portrait_file(tmp_path / "Eileen M. Collins", "collins")
    assert "1 sample" in cli.run("enroll", "m.h5", "Eileen M. Collins", "Eileen M. Collins", cwd=tmp_path).stdout


def test_percent_signs_and_any_script_do_in_every_path(tmp_path):
    folder = tmp_path / "Zoë 李 100%d %s"
    folder.mkdir()
    clip = write_video(tmp_path / "clip.avi", list(scene(5))).rename(folder / "é%03d.avi")
    model, video, lines, recording, picture = (folder / f"é%d.{end}" for end in ("h5", "mp4", "jsonl", "hdf5", "png"))
    cli.run("enroll", model, "Zoë", portrait_file(folder, "collins"))
    cli.run("watch", model, clip, "--output", video, "--jsonl", lines, "--record", recording)
    assert [line["source"] for line in cli.json_lines(lines.read_text())] == [str(clip)] * 5
    assert "Verified: 5 frames" in cli.run("replay", recording, "--verify").stdout
    assert "Zoë" in cli.run("explain", recording, "--frame", 4, "--output", picture).stdout
    assert video.stat().st_size and picture.stat().st_size


@pytest.mark.parametrize(
    "command, extras",
    [
        ("evaluate people", "sklearn,plot"),
        ("evaluate people --classifiers nn", "plot"),
        ("fit m.h5 people --workers 2", "dask"),
    ],
)
def test_one_install_command_brings_all_that_is_missing(tmp_path, command, extras):
    for person in ("collins", "hopper"):
        (tmp_path / "people" / person).mkdir(parents=True)
        photo = portrait_file(tmp_path / "people" / person, person)
        photo.with_stem("again").write_bytes(photo.read_bytes())
    code = "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'sklearn', 'dask', 'distributed']))\n"
    code += "from streamfaces.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *command.split()], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.rstrip().endswith(f'pip install ".[{extras}]"')
