"""The sdist, and the wheel built from it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OWN_FILES = ["ada.jpg", "home.h5", "visits.jsonl", "evaluation.html", "recordings/door.h5", "holiday/beach.png"]


def build(folder, target):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", target], cwd=folder, check=True)
    (built,) = (folder / "dist").iterdir()
    return built


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    """Unpacked. It is built from a checkout in which somebody has tried the commands."""
    used, unpacked = tmp_path_factory.mktemp("used"), tmp_path_factory.mktemp("sdist")
    shutil.copytree(ROOT / "streamfaces", used / "streamfaces")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, used)
    for name in OWN_FILES:
        (used / name).parent.mkdir(exist_ok=True)
        (used / name).write_text("private")
    shutil.unpack_archive(build(used, "sdist"), unpacked)
    (folder,) = unpacked.iterdir()
    return folder


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    with zipfile.ZipFile(build(sdist, "wheel")) as archive:
        archive.extractall(folder)
    return folder


def test_the_sdist_holds_none_of_the_users_own_files(sdist):
    assert "streamfaces/recognizer.py" in files_in(sdist)
    assert not files_in(sdist).intersection(OWN_FILES)


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    package, facts = sorted(wheel.iterdir())
    assert files_in(package) == {name for name in files_in(ROOT / "streamfaces") if "__pycache__" not in name}
    assert {"py.typed", "faces/starter/gabor.npz", "server/static/index.html"} <= files_in(package)
    assert {Path(name).name for name in files_in(facts / "licenses")} == {"LICENSE", "CREDITS.md"}
    assert "streamfaces = streamfaces.cli:main" in (facts / "entry_points.txt").read_text()


def test_the_wheel_runs_the_demo_without_weights_or_network(wheel, tmp_path):
    code = f"""
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit("used the network"))
import streamfaces.cli
assert streamfaces.__file__.startswith({str(wheel)!r})
streamfaces.cli.main()
"""
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("STREAMFACES", "HF_"))}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, "demo"],
        cwd=tmp_path,
        env=bare | {"PYTHONPATH": str(wheel)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Eileen Collins" in done.stdout
    assert (tmp_path / "streamfaces-demo.mp4").stat().st_size
