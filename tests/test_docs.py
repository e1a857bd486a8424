"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

import streamfaces
from benchmarks import summaries
from streamfaces.cli import cli as group
from streamfaces.demo import portrait, scene
from tests.support import cli
from tests.support.faces import demo_recognizer, portrait_file
from tests.support.media import write_video
from tests.support.models import model_arrays

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "recordings/README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [code for kind, code in FENCE.findall((ROOT / page).read_text("utf-8")) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return set(map(summaries.anchor_of, headings))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with the files that the manual supposes a reader to have."""
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("ada.jpg", portrait("collins"))
    for name in ("holiday", "recordings"):
        Path(name).mkdir()
    portrait_file(tmp_path / "holiday", "collins")
    shutil.copy(ROOT / "recordings" / "sample.h5", "recordings")
    write_video("door.mp4", list(scene(12)), codec="mp4v")
    return tmp_path


def follow(page, *left_out):
    """Runs a guide's commands in order, and gives what each printed. Those with any of the given words are left out."""
    lines = [line for code in blocks(page, "sh") for line in code.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines]
    return {words[0]: cli.run(*words).stdout for words in commands if not {*words} & {*left_out}}


def test_the_webcam_guide_runs(folder):
    said = follow("docs/webcam.md", "watch")
    assert "Ada Lovelace" in said["identify"] and "Ada Lovelace" in said["people"]
    assert not streamfaces.Recognizer.load("home.h5").people


def test_the_greeter_greets(folder):
    demo_recognizer().save("home.h5")
    (code,) = blocks("docs/webcam.md", "python")
    events = cli.run("watch", "home.h5", "door.mp4", "--events", "-").stdout
    assert subprocess.check_output([sys.executable, "-c", code], input=events, text=True) == "Hello, Eileen!\n"


def test_the_history_guide_runs(folder, capsys):
    demo_recognizer().save("home.h5")
    follow("docs/history.md", "review")
    assert ",Eileen," in Path("attendance.csv").read_text("utf-8")
    exec(*blocks("docs/history.md", "python"), {})
    assert "collins.png" in capsys.readouterr().out


def test_the_dataset_guide_runs(folder):
    with h5py.File("faces.h5", "w") as file:
        names, noise = ["collins", "hopper"] * 30, np.random.default_rng(0).normal(0, 3, (60, 112, 112))
        results = demo_recognizer().identify(*map(portrait, names[:2]))
        crops = [cv2.cvtColor(result.faces[0].crop, cv2.COLOR_BGR2GRAY) for result in results]
        file["images"], file["names"] = (crops * 30 + noise).clip(0, 255).astype(np.uint8), names
    follow("docs/large-datasets.md", "--workers", "--scheduler")
    assert sorted(streamfaces.Recognizer.load("basis.h5").people) == ["collins", "hopper"]
    with h5py.File("out.h5") as file:
        assert len(file["coefficients"]) == len(file["labels"]) == 60


def test_the_replay_guide_runs(folder):
    demo_recognizer().save("home.h5")
    said = follow("docs/replay.md", "rtsp://camera/stream")
    assert "Eileen" in said["replay"] and "Eileen" in said["explain"] and Path("door-frame-10.png").exists()
    exec(*blocks("docs/replay.md", "python"), variables := {})
    assert len(variables["pictures"]) == 2


@pytest.mark.parametrize(
    "page, printed",
    [
        ("README.md", "'Eileen'"),
        ("docs/reference.md", "'Eileen'"),
        ("docs/migrating.md", "Grace ("),
        ("docs/sources.md", "(360, 640, 3)"),
        ("docs/formats.md", "Eileen Collins"),
    ],
)
def test_the_python_examples_run(folder, monkeypatch, capsys, page, printed):
    demo_recognizer().save("home.h5")
    open_source = streamfaces.open_source
    monkeypatch.setattr(streamfaces, "open_source", lambda spec: open_source("door.mp4" if spec == 0 else spec))
    for code in blocks(page, "python"):
        exec(code, {})
    assert printed in capsys.readouterr().out


def test_the_tables_that_repeat_figures_are_up_to_date():
    """If this fails, run `python -m benchmarks.summaries`."""
    for path, text in summaries.pages().items():
        assert path.read_text("utf-8") == text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_options_that_a_page_names_exist(page):
    options = [option for command in group.commands.values() for option in command.params]
    known = {name for option in options for name in (*option.opts, *option.secondary_opts)} | {"--help"}
    ours = [
        line for line in page.read_text("utf-8").splitlines() if not re.search(r"sudo|curl|^api|rpicam|CHECK", line)
    ]
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", "\n".join(ours))) <= known


def test_the_formats_page_lists_every_array_of_a_model():
    page = prose(ROOT / "docs" / "formats.md")
    assert not [name for name in model_arrays(demo_recognizer().model) if f"`{name}`" not in page]


def test_the_source_files_that_the_design_names_exist():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", prose(ROOT / "docs" / "architecture.md"))
    assert paths and not [path for path in paths if not any((ROOT / "streamfaces").rglob(path))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
