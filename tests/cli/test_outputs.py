"""One rule for every output: our own is replaced, and anything else only with --overwrite."""

import json
import shutil
from copy import replace
from pathlib import Path

import av
import h5py
import pytest
from click import BadParameter
from click.testing import CliRunner

from streamfaces import StreamfacesError, open_source
from streamfaces.cli import cli
from streamfaces.cli.outputs import line_writer
from streamfaces.cli.video import CODECS, labelled_video
from streamfaces.demo import portrait, scene
from streamfaces.errors import ArgumentError
from streamfaces.system.outputs import EVENT_LINES, RESULT_LINES, VIDEO, check_outputs
from tests.support.faces import demo_recognizer, portrait_file
from tests.support.media import difference, write_video


def call(command):
    return CliRunner().invoke(cli, command.split(), catch_exceptions=False, standalone_mode=False)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    demo_recognizer().save(folder / "model.h5")
    write_video(folder / "clip.avi", list(scene(12)))
    list(demo_recognizer().watch(scene(3), record=folder / "run.h5"))
    portrait_file(folder, "collins")
    return folder


@pytest.fixture
def folder(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def results():
    return list(demo_recognizer().watch(scene(8)))


@pytest.mark.parametrize(
    "command",
    [
        "identify model.h5 collins.png --jsonl out.json",
        "watch model.h5 clip.avi --no-learn --jsonl out.jsonl",
        "watch model.h5 clip.avi --no-learn --events out.jsonl",
        "watch model.h5 clip.avi --no-learn --output out.mp4",
        "replay run.h5 --jsonl out.jsonl",
        "replay run.h5 --recorded --jsonl out.jsonl",
        "replay run.h5 --output out.mkv",
        *(f"explain run.h5 --frame 1 --output out.{ending}" for ending in ("png", "jpg", "webp")),
    ],
)
def test_a_foreign_file_needs_overwrite_and_our_own_does_not(folder, command):
    (output := Path(command.split()[-1])).write_text(mine := '{"important": "settings"}\n')
    with pytest.raises(StreamfacesError, match="--overwrite"):
        call(command)
    assert output.read_text() == mine
    call(f"{command} --overwrite")
    first = output.read_bytes()
    assert first and b"important" not in first
    call(command)
    assert output.stat().st_size == pytest.approx(len(first) * (2 if "--events" in command else 1), rel=0.1)


@pytest.mark.parametrize("ending", ["png", "jpg", "svg", "pdf"])
def test_a_plot_is_known_again(folder, ending, monkeypatch):
    from streamfaces.evaluation import figures, plot_model

    monkeypatch.setattr(plot_model, "plot_model", lambda model: figures.new_figure(1, 1))  # drawing takes seconds
    Path(f"out.{ending}").write_bytes(figures.encoded(figures.new_figure(1, 1), ending))
    with pytest.raises(StreamfacesError, match="--overwrite"):
        call(f"plot model.h5 out.{ending}")
    call(f"plot model.h5 out.{ending} --overwrite")
    call(f"plot model.h5 out.{ending}")


def test_an_evaluation_is_known_again(folder, data):
    for person in ("s1", "s2", "s3"):
        shutil.copytree(data / "orl" / person, folder / "faces" / person)
    command = "evaluate faces --methods pca --features pixels --classifiers nn --json {} --html {}"
    for _ in range(2):
        call(command.format("a.json", "a.html"))
    for swapped in (("a.html", "b.html"), ("b.json", "a.json")):
        with pytest.raises(StreamfacesError, match="--overwrite"):
            call(command.format(*swapped))


@pytest.mark.parametrize("command", ["replay run.h5 --output clip.avi", "demo --output clip.avi"])
def test_somebody_elses_video_is_kept(folder, command):
    before = Path("clip.avi").read_bytes()
    with pytest.raises(StreamfacesError, match="--overwrite"):
        call(command)
    assert Path("clip.avi").read_bytes() == before


def test_not_even_overwrite_replaces_an_input(folder):
    with h5py.File("faces.h5", "w") as file:
        file["images"] = portrait("collins")[None]
    with pytest.raises(ArgumentError, match="given twice"):
        call("identify model.h5 faces.h5:/images --jsonl faces.h5 --overwrite")


@pytest.mark.parametrize("model", ["", ".", "/"])
@pytest.mark.parametrize("command", ["watch clip.avi", "index clip.avi", "enroll Ada collins.png", "visits"])
def test_a_folder_is_no_model(command, model):
    name, *rest = command.split()
    with pytest.raises(StreamfacesError, match="is a folder"):
        CliRunner().invoke(cli, [name, model, *rest], catch_exceptions=False, standalone_mode=False)


@pytest.mark.parametrize(("source", "is_told"), [("clip.avi", False), ("collins.png", True)])
def test_watch_mentions_cropping_only_for_what_could_be_one_face(folder, caplog, source, is_told):
    with caplog.at_level("INFO", "streamfaces"):
        call(f"watch model.h5 {source} --no-learn")
    assert ("--cropped" in caplog.text) == is_told


def test_a_speed_is_a_number():
    with pytest.raises(BadParameter, match="no number"):
        call("replay run.h5 --speed nan")


def test_a_name_may_begin_with_a_tilde(folder):
    Path("model.h5").rename("~model.h5")
    call("identify ~model.h5 collins.png --jsonl ~out.jsonl")
    assert "Eileen" in Path("~out.jsonl").read_text()


def test_lines_are_ours_only_if_all_of_them_are(tmp_path, results):
    result = results[0].to_json() + "\n"
    event = json.dumps({"event": "begin", "visit": 1, "source": "door"}) + "\n"
    for content, kinds in {
        result * 3: [RESULT_LINES],
        result * 3 + result[:20]: [RESULT_LINES],
        event * 2: [EVENT_LINES],
        result + event + result: [],
        result + "my remark": [],
        '{"source": "a settings file"}': [],
        json.dumps(results[0].to_dict(), indent=1): [],
    }.items():
        (tmp_path / "lines").write_text(content)
        assert [kind for kind in (RESULT_LINES, EVENT_LINES) if kind.is_in(tmp_path / "lines")] == kinds


@pytest.mark.parametrize(("cut", "whole_lines"), [(0, 3), (1, 3), (9, 2)])
def test_events_go_on_after_a_line_that_was_cut_off(tmp_path, cut, whole_lines):
    event = json.dumps({"event": "begin", "visit": 1, "source": "door"})
    (path := tmp_path / "events.jsonl").write_text((f"{event}\n" * 2)[: -cut or None])
    with line_writer(path, adding_to=EVENT_LINES) as write:
        write(event)
    assert path.read_text().splitlines() == [event] * whole_lines


@pytest.mark.parametrize("ending", CODECS)
def test_every_kind_of_video_keeps_its_colours_and_is_known_again(tmp_path, results, ending):
    unlabelled = [replace(result, faces=()) for result in results]
    with labelled_video(path := tmp_path / f"out{ending}", 29.97, live=False) as add:
        list(map(add, unlabelled))
    check_outputs([], (path, VIDEO))
    source = open_source(path)
    assert source.fps == pytest.approx(29.97, abs=0.01)
    assert all(difference(frame.image, result.image) < 4 for frame, result in zip(source, results, strict=True))


def test_a_live_video_runs_at_the_speed_of_life_in_a_codec_that_browsers_play(tmp_path, results):
    with labelled_video(path := tmp_path / "out.mp4", 10, live=True) as add:
        for result, time in zip(results, [5, 5.1, 5.11, 5.5, 60, 60.1], strict=False):
            add(replace(result, time=time))
    assert [frame.time for frame in open_source(path)] == pytest.approx([0, 0.1, 0.5, 1.5, 1.6])
    with av.open(path) as video:
        assert (video.streams[0].codec_context.name, video.streams[0].codec_context.pix_fmt) == ("h264", "yuv420p")


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("share_that_fits", [0.1, 0.9999])  # the last bytes fail only when the file is closed
def test_a_video_that_cannot_be_written_whole_replaces_nothing(tmp_path, results, ending, share_that_fits):
    def write():
        with labelled_video(path, 30, live=False) as add:
            list(map(add, results * 3))

    resource, path = pytest.importorskip("resource"), tmp_path / f"out{ending}"
    write()
    before, usual = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share_that_fits * len(before)), usual[1]))
    try:
        with pytest.raises(StreamfacesError, match="cannot be written: File too large"):
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
