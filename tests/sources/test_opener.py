import os
from pathlib import Path

import cv2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfaces.errors import SourceError
from streamfaces.opener import open_source
from streamfaces.sources import camera, network
from streamfaces.system.urls import parse_url, without_secrets
from tests.support.media import scene

PIECES = [
    "rtsp://",
    "http://",
    "://",
    ":",
    "/",
    "@",
    "%",
    "0",
    "99",
    "-1",
    "a.h5",
    ":/",
    "\0",
    "\udcff",
    "[",
    "~",
]
PIECES += ["/dev/video", "?", "=", " ", "\n", "²", "x" * 300]


def test_an_open_source_is_handed_back(tmp_path):
    cv2.imwrite(str(tmp_path / "a:b.png"), scene())
    source = open_source(str(tmp_path / "a:b.png"))
    assert open_source(source) is source


def test_number_that_is_also_a_folder_is_not_guessed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("1").mkdir()
    cv2.imwrite("1/a.png", scene())
    with pytest.raises(SourceError, match=r"Write \./1"):
        open_source("1")
    assert open_source("./1").still
    assert open_source(Path("1")).still


def test_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SourceError, match="not a regular file"):
        open_source(tmp_path / "pipe")


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join).filter(lambda text: text.strip("/~")) | st.integers())
def test_any_syntax_ends_in_a_printable_message(spec):
    def refuse(name, *_, **__):
        raise SourceError(name)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SourceError) as caught:
        for module in (camera, network):  # nothing may be contacted
            patch.setattr(module, "LiveSource", refuse)
        open_source(spec)
    assert str(caught.value).encode()


@settings(max_examples=300)
@given(
    st.text("@:/?#=&%[] 1a", max_size=4),
    st.text("@:/?#=&%[] 1a", max_size=4),
    st.sampled_from(["rtsp://admin:{}@camera:554/a", "rtsp:/admin:{}@camera", "admin:{}@camera/a"]),
)
def test_no_part_of_a_password_is_shown(before, between, form):
    assert "Q" not in without_secrets(form.format(f"{before}Q{between}Q"))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://a:b@camera/live?channel=1&subtype=0", "rtsp://camera/live?channel=1&subtype=0"),
        ("http://camera/video.cgi?usr=me&p=secret", "http://camera/video.cgi?usr=***&p=***"),
        ("rtsp://camera/user=admin_password=secret_channel=1", "rtsp://camera/user=***"),
        ("http://camera/video?pwd=sec@ret", "http://***"),
        ("rtsp://admin:secret/live", "rtsp://***"),
        ("photos/split=train/a@2x.png", "photos/split=train/a@2x.png"),
        (r"C:\photos\a@2x.png", r"C:\photos\a@2x.png"),
    ],
)
def test_shown_name(url, shown):
    assert without_secrets(url) == shown


def test_password_is_escaped_for_the_server():
    url = parse_url("RTSP://admin:p@s/s%23@[::1]:8554/a b")
    assert url.with_credentials == "rtsp://admin:p%40s%2Fs%23@[::1]:8554/a%20b"
    assert "admin" not in repr(url)
