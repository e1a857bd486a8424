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
from streamfaces.demo import portrait, scene
from tests.support import cli
from tests.support.faces import demo_recognizer, portrait_file
from tests.support.media import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "recordings" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [code for kind, code in FENCE.findall((ROOT / page).read_text("utf-8")) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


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
    with h5py.File("faces.h5", "w") as file:
        file["images"] = np.random.default_rng(0).integers(0, 256, (60, 64, 64), np.uint8)
    return tmp_path


def test_the_readmes_commands_run(folder):
    lines = [line for code in blocks("README.md", "sh") for line in code.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("streamfaces ")]
    for endless in (["watch", "home.h5"], ["serve", "home.toml"], ["review", "home.h5"]):
        commands.remove(endless)
    said = {command[0]: cli.run(*command).stdout for command in commands}
    assert "Ada" in said["identify"]
    assert "Ada" in [face["name"] for face in cli.json_lines(said["watch"])[-1]["faces"]]
    assert "Ada" in said["visits"]
    assert "60 faces" in said["fit"]
    assert "Eileen Collins" in said["replay"]


@pytest.mark.parametrize(
    "page, printed",
    [("README.md", "'Eileen'"), ("docs/reference.md", "'Eileen'"), ("docs/migrating.md", "Grace (")],
)
def test_the_python_examples_run(folder, monkeypatch, capsys, page, printed):
    demo_recognizer().save("home.h5")
    open_source = streamfaces.open_source
    monkeypatch.setattr(streamfaces, "open_source", lambda spec: open_source("door.mp4" if spec == 0 else spec))
    for code in blocks(page, "python"):
        exec(code, {})
    assert printed in capsys.readouterr().out


def test_the_history_guide_runs(folder, capsys):
    demo_recognizer().save("home.h5")
    for line in blocks("docs/history.md", "sh")[0].splitlines():
        if "review" not in line:  # it waits for Ctrl-C
            cli.run(*shlex.split(line)[1:])
    assert ",Eileen," in Path("attendance.csv").read_text("utf-8")
    exec(*blocks("docs/history.md", "python"), {})
    assert "collins.png" in capsys.readouterr().out


def test_the_replay_example_runs(folder):
    demo_recognizer().save("home.h5")
    (code,) = blocks("docs/replay.md", "python")
    exec(code, variables := {})
    assert len(variables["pictures"]) == 2


def test_the_greeter_greets(folder):
    demo_recognizer().save("home.h5")
    (code,) = blocks("docs/webcam.md", "python")
    events = cli.run("watch", "home.h5", "door.mp4", "--events", "-").stdout
    greeting, summary = subprocess.check_output([sys.executable, "-c", code], input=events, text=True).splitlines()
    assert greeting == "Hello, Eileen!"
    assert summary.startswith("Eileen: first seen")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
