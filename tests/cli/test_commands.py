import os
import shutil
import signal
import stat
import subprocess
import sys

import cv2
import pytest

from streamfaces import Recognizer, open_source
from streamfaces.cli.video import CODECS
from streamfaces.demo import FRAMES, scene
from tests.support import cli
from tests.support.faces import demo_recognizer, names, portrait_file
from tests.support.media import write_video
from tests.support.servers import MjpegServer


@pytest.fixture
def model(tmp_path):
    demo_recognizer().save(tmp_path / "model.h5")
    return tmp_path / "model.h5"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "scene.avi"
    write_video(path, list(scene(40)))
    return path


def test_the_demo_names_one_portrait_and_not_the_other(tmp_path):
    bare = {name: value for name, value in os.environ.items() if not name.startswith("STREAMFACES")}
    done = cli.run("demo", cwd=tmp_path, env=bare)
    counts = {line.split(":")[0]: int(line.split()[-4]) for line in done.stdout.splitlines()[:2]}
    assert counts.keys() == {"Eileen Collins", "unknown"}
    assert min(counts.values()) > 0.95 * FRAMES
    assert [path.name for path in tmp_path.iterdir()] == ["streamfaces-demo.mp4"]
    assert sum(1 for _ in open_source(tmp_path / "streamfaces-demo.mp4")) == FRAMES


def test_help_loads_nothing_heavy():
    code = "import sys, streamfaces.cli; print({'numpy', 'cv2', 'h5py', 'aiohttp', 'tqdm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_watch_writes_lines_and_a_video_and_saves_what_it_learned(model, video, tmp_path):
    output = tmp_path / "100%d labelled.mp4"
    lines = cli.json_lines(cli.run("watch", model, video, "--jsonl", "-", "--output", output).stdout)
    assert [(line["source"], line["frame"]) for line in lines] == [(str(video), index) for index in range(40)]
    assert lines[30]["time"] == pytest.approx(1)
    faces = sorted(lines[30]["faces"], key=lambda face: face["box"])
    assert [(face["name"], face["best"]) for face in faces] == [("Eileen", "Eileen"), (None, "Eileen")]
    assert {face["track"] for face in faces} == {1, 2}
    assert cli.info(model)["faces_seen"] > 0
    assert sum(1 for _ in open_source(output)) == 40
    assert stat.S_IMODE(output.stat().st_mode) == 0o600


def test_identify_and_no_learn_leave_the_model_alone(model, video, tmp_path):
    before = model.read_bytes(), model.stat().st_mtime_ns
    cli.run("watch", model, video, "--no-learn")
    cli.run("identify", model, portrait_file(tmp_path, "collins"), "--jsonl", tmp_path / "out.jsonl")
    (line,) = cli.json_lines((tmp_path / "out.jsonl").read_text())
    assert [(face["track"], face["name"]) for face in line["faces"]] == [(None, "Eileen")]
    assert stat.S_IMODE((tmp_path / "out.jsonl").stat().st_mode) == 0o600
    assert (model.read_bytes(), model.stat().st_mtime_ns) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, "closed pipe"])
def test_a_stopped_watch_learns_its_last_block_and_saves(model, stop):
    with MjpegServer(list(scene(30))) as server, cli.start("watch", model, server.url, "--jsonl", "-") as process:
        for _ in range(12):
            process.stdout.readline()
        if stop == "closed pipe":
            process.stdout.close()
            process.wait(30)
            assert "Traceback" not in process.stderr.read()
        else:
            process.send_signal(stop)
            process.communicate(timeout=30)
            assert process.returncode == 0
    assert cli.info(model)["faces_seen"] > 0


def test_a_tree_enrols_everyone_usable_and_names_the_rest(data, tmp_path):
    tree, model = tmp_path / "people", tmp_path / "new.h5"
    shutil.copytree(data / "awkward", tree / "Zoë 李", copy_function=shutil.copyfile)
    (tree / "Nobody").mkdir()
    (tree / "__MACOSX").mkdir()
    done = cli.run("enroll", model, "--tree", tree)
    for part in ("bad_empty.jpg: the file is empty", "bad_truncated.jpg", "bad_all_black.png", "Nobody has no usable"):
        assert part in done.stderr
    assert "._plain" not in done.stderr and "MACOSX" not in done.stderr
    assert list(cli.info(model)["people"]) == ["Zoë 李"]
    assert cli.run("people", model).stdout.startswith("Zoë 李\t")


def test_small_pictures_count_as_cropped_and_pixels_say_what_they_need(data, tmp_path):
    done = cli.run("enroll", tmp_path / "new.h5", "one", data / "orl" / "s1", "--features", "pixels")
    assert "as cropped faces" in done.stderr
    assert "needs 30 more faces" in done.stderr


def test_a_fitted_starter_begins_a_new_model(data, tmp_path):
    starter, model = tmp_path / "starter.h5", tmp_path / "new.h5"
    cli.run("fit", starter, *(data / "orl" / f"s{person}" for person in range(11, 41)), "--features", "lighting")
    cli.run(
        "enroll", model, "one", *(data / "orl" / "s2" / f"{photo}.pgm" for photo in (1, 2, 3)), "--starter", starter
    )
    assert (cli.info(model)["features"], cli.info(model)["faces_needed"]) == ("lighting", 0)
    results = Recognizer.load(model).identify(data / "orl" / "s2" / "4.pgm", data / "orl" / "s3" / "4.pgm")
    assert [names(result) for result in results] == [["one"], [None]]


MISTAKES = [
    ("enroll MODEL Grace missing.jpg", 1, "missing.jpg: no such file"),
    ("enroll MODEL Grace hopper.png missing.jpg", 1, "missing.jpg: no such file"),
    ("enroll MODEL Grace wall.png", 1, "wall.png: no face found"),
    ("enroll MODEL Grace hopper.png --features pixels", 1, "streamfaces rebuild"),
    ("enroll MODEL hopper.png wall.png", 2, "where the person's name belongs"),
    ("enroll Grace hopper.png hopper.png", 2, "where the person's name belongs"),
    ("enroll MODEL rtsp://me:secret@127.0.0.1/ hopper.png", 2, "where the person's name belongs"),
    ("enroll MODEL Grace", 2, "SOURCE"),
    ("enroll hopper.png Grace hopper.png", 1, "not a streamfaces model"),
    ("enroll nowhere/new.h5 Grace hopper.png --detector cascade", 1, "cannot be written"),
    ("enroll new.h5 Grace hopper.png --features sift", 2, "gabor"),
    ("identify absent.h5 hopper.png", 1, "absent.h5 does not exist"),
    ("identify MODEL hopper.png --jsonl hopper.png", 2, "overwrite"),
    ("identify MODEL hopper.png --jsonl wall.png", 1, "overwrite"),
    ("identify MODEL hopper.png --wrong-names 0", 2, "percentage"),
    ("watch MODEL hopper.png --output MODEL", 2, "overwrite"),
    ("watch MODEL hopper.png --output out.txt", 1, ".mp4"),
    ("watch rtsp://me:secret@127.0.0.1/ MODEL", 2, "order of the arguments"),
    ("people MODEL rtsp://me:secret@127.0.0.1/", 2, "unexpected extra argument"),
    ("forget MODEL Grace", 1, "streamfaces people"),
]


@pytest.mark.parametrize("command, status, cause", MISTAKES)
def test_a_mistake_gets_one_message_and_changes_nothing(model, tmp_path, command, status, cause):
    cv2.imwrite(str(tmp_path / "wall.png"), next(scene())[:200, :30].repeat(8, axis=1))
    portrait_file(tmp_path, "hopper")
    before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    done = cli.run(*command.replace("MODEL", model.name).split(), status=status, cwd=tmp_path)
    assert cause in done.stderr
    assert done.stderr.count("Error") == 1
    assert "secret" not in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before


@pytest.mark.parametrize(
    "shadow",
    ["raise ImportError('libGL.so.1: cannot open shared object file', name='cv2')", None],
    ids=["windowed", "plain"],
)
def test_another_opencv_wheel_is_named(tmp_path, shadow):
    code = "from streamfaces.cli import main; main()"
    if shadow:
        (tmp_path / "cv2.py").write_text(shadow)
    else:
        code = f"import cv2; del cv2.CascadeClassifier; {code}"
    done = subprocess.run([sys.executable, "-c", code, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip uninstall opencv-python" in done.stderr


@pytest.mark.parametrize("ending", CODECS)
def test_no_kind_of_video_makes_a_library_speak(model, tmp_path, ending):
    done = cli.run("watch", model, portrait_file(tmp_path, "collins"), "--output", tmp_path / f"out{ending}")
    assert "OpenCV" not in done.stderr
    assert sum(1 for _ in open_source(tmp_path / f"out{ending}")) == 1
