import gc
import logging
import os
import select
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress

import cv2
import numpy as np
import pytest

from streamfaces.errors import SourceError
from streamfaces.opener import open_source
from streamfaces.sources import camera, network
from tests.support.camera import FakeCamera
from tests.support.media import difference, ffmpeg, scene
from tests.support.servers import MjpegServer, RtspServer, free_port, need_program, sending, wait_until

SECRET = "hunter2secret"
HTTP_OK = b"HTTP/1.0 200 OK\r\n\r\n"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(network, "STALL_SECONDS", 1.0)
    monkeypatch.setattr(camera, "WARM_UP_SECONDS", 0.2)
    monkeypatch.setattr(camera, "LOST_SECONDS", 0.1)


def first(source, condition=lambda frame: True, seconds=20):
    """The next frame that meets a condition."""
    watchdog = threading.Timer(seconds, source.close)
    watchdog.start()
    try:
        return next(filter(condition, source))
    finally:
        watchdog.cancel()


def is_gap(frame):
    return frame.gap


def test_slow_consumer_gets_the_newest_frame_and_the_rest_are_counted():
    pictures = [np.full((16, 16, 3), 10 * level, np.uint8) for level in range(20)]
    with (
        MjpegServer(pictures, fps=500, loop=False) as server,
        open_source(server.url, reconnect=False) as source,
    ):
        wait_until(lambda: not any(thread.name == "streamfaces receiver" for thread in threading.enumerate()))
        (frame,) = source
    assert source.live
    assert frame.image.mean() == pytest.approx(190, abs=1)
    assert (frame.index, source.dropped) == (0, 19)
    assert 0 < frame.time < frame.arrived <= time.monotonic()


@pytest.mark.parametrize("content_length", [True, False])
def test_damaged_frames_are_skipped_and_counted(content_length):
    whole = cv2.imencode(".jpg", scene())[1].tobytes()
    parts = [b"junk", whole, whole[: len(whole) * 3 // 4], b"\0" * 500, whole]
    server = MjpegServer(parts, fps=200, loop=False, content_length=content_length)
    with server, open_source(server.url, reconnect=False) as source:
        frames = list(source)
    assert (source.damaged, len(frames) + source.dropped) == (3, 2)
    assert all(difference(frame.image, scene()) < 3 and not frame.gap for frame in frames)


def test_stream_comes_back_after_a_drop_a_restart_and_a_stall(impatient, caplog):
    with MjpegServer([scene()]) as server, open_source(server.url) as source:
        assert not first(source).gap
        server.drop()
        first(source, is_gap)
        server.stop()
        wait_until(lambda: "refused" in caplog.text)
        server.start()
        first(source, is_gap)
        server.stall()
        wait_until(lambda: server.connections == 4)
        server.resume()
        first(source, is_gap)
        assert source.reconnects == 3
        assert not first(source).gap


def test_change_of_size_is_a_gap_even_if_its_first_frame_is_dropped():
    with MjpegServer([scene()], fps=200) as server, open_source(server.url) as source:
        first(source)
        server.play([scene(90, 60)])
        sent = server.sent
        wait_until(lambda: server.sent > sent + 10)
        frame = first(source, lambda frame: frame.image.shape == (90, 60, 3))
    assert frame.gap


@pytest.mark.parametrize("fault", ["stall", "stop"])
def test_close_from_another_thread_ends_a_blocked_loop(fault, monkeypatch):
    monkeypatch.setattr(network, "STALL_SECONDS", 600)
    with MjpegServer([scene()]) as server:
        source = open_source(server.url)
        getattr(server, fault)()
        consumer = threading.Thread(target=list, args=[source])
        consumer.start()
        time.sleep(0.2)
        assert consumer.is_alive()
        source.close()
        consumer.join(5)
        assert not consumer.is_alive()


@pytest.mark.skipif(sys.platform == "win32", reason="there SIGTERM cannot be handled")
def test_close_from_a_signal_handler_ends_the_program_cleanly():
    program = (
        "import signal, sys; from streamfaces import open_source\n"
        "source = open_source(sys.argv[1]); signal.signal(signal.SIGTERM, lambda *_: source.close())\n"
        "for frame in source: print(frame, source, flush=True)"
    )
    with MjpegServer([scene()], password=SECRET) as server:
        command = [sys.executable, "-c", program, server.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            output = process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            output += process.communicate(timeout=20)[0]
    assert process.returncode == 0
    assert "127.0.0.1" in output
    assert SECRET not in output


@pytest.mark.parametrize("password", ["p@ss/w#rd?", "a:b c", "plain"])
def test_password_works_as_people_type_it(password):
    with MjpegServer([scene()], password=password) as server, open_source(server.url) as source:
        assert first(source).source == "http://" + server.url.rpartition("@")[2]


@pytest.mark.parametrize("algorithms", [["MD5"], ["SHA-256"], ["SHA-512-256", "SHA-256", "MD5"]])
def test_digest_login(algorithms):
    with MjpegServer([scene()], password=SECRET, digest=algorithms) as server:
        with open_source(server.url) as source:
            assert difference(first(source).image, scene()) < 3
        for login in ("", "admin:wrong@"):
            with pytest.raises(SourceError, match="user and password"):
                open_source(server.url.replace(f"admin:{SECRET}@", login))


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_an_unknown_host_is_named(monkeypatch, scheme):
    def unknown(*_):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(SourceError, match="host name is unknown"):
        open_source(f"{scheme}://localhost:{free_port()}/video")


def test_a_login_of_an_unknown_kind_is_named():
    with (
        MjpegServer([scene()], password=SECRET, digest=["SHA-3"]) as server,
        pytest.raises(SourceError, match="kind of Digest"),
    ):
        open_source(server.url)


@pytest.fixture(scope="module")
def half_width(tmp_path_factory):
    """A second of `scene()` in pixels that are twice as wide as high, in the forms that cameras send."""
    folder = tmp_path_factory.mktemp("half")
    cv2.imwrite(str(folder / "a.png"), scene(96, 128))
    squeeze = ["-loop", "1", "-i", folder / "a.png", "-frames", "25", "-vf", "scale=64:96,setsar=2", "-q:v", "2"]
    return {
        kind: ffmpeg(*squeeze, "-f", kind, folder / kind).read_bytes() for kind in ("mpegts", "mpjpeg", "h264", "mjpeg")
    }


@pytest.mark.parametrize(
    ("scheme", "kind"), [("http", "mpegts"), ("http", "mpjpeg"), ("tcp", "h264"), ("tcp", "mjpeg")]
)
def test_a_stream_gets_square_pixels_and_goes_through_no_proxy(half_width, monkeypatch, scheme, kind):
    with (
        sending(HTTP_OK * (scheme == "http"), half_width[kind], 0.1) as port,
        socket.create_server(("127.0.0.1", 0)) as proxy,
    ):
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with open_source(f"{scheme}://127.0.0.1:{port}", reconnect=False) as source:
            assert difference(first(source).image, scene(96, 128)) < 5
        assert select.select([proxy], [], [], 0)[0] == []


def test_a_password_in_the_query_reaches_no_librarys_log(caplog):
    caplog.set_level(logging.DEBUG)
    with MjpegServer([scene()]) as server, open_source(f"{server.url}?pwd={SECRET}") as source:
        first(source)
    assert SECRET not in caplog.text


def test_https_trusts_what_ssl_cert_file_names(half_width, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=camera -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [need_program("openssl"), *request.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with sending(HTTP_OK, half_width["mpjpeg"], 0.1, tls=tls) as port:
        with pytest.raises(SourceError, match="not trusted"):
            open_source(f"https://127.0.0.1:{port}/")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with open_source(f"https://127.0.0.1:{port}/", reconnect=False) as source:
            assert first(source).image.shape == (96, 128, 3)


@pytest.mark.parametrize(
    ("scheme", "before", "after"),
    [("http", b"", HTTP_OK), ("http", HTTP_OK, b""), ("tcp", b"", b"")],
    ids=["header", "body", "tcp"],
)
def test_opening_is_more_patient_than_a_running_stream(half_width, monkeypatch, scheme, before, after):
    monkeypatch.setattr(network, "STALL_SECONDS", 0.2)
    with sending(before, 0.7, after + half_width["mpjpeg" if scheme == "http" else "mpegts"], 0.1) as port:
        with open_source(f"{scheme}://127.0.0.1:{port}", reconnect=False) as source:
            first(source)
        monkeypatch.setattr(network, "OPEN_SECONDS", 0.1)
        with pytest.raises(SourceError, match="does not answer"):
            open_source(f"{scheme}://127.0.0.1:{port}")


def test_ffmpeg_as_the_mjpeg_server():
    url = f"http://127.0.0.1:{free_port()}/"
    command = [need_program("ffmpeg"), "-nostdin", "-v", "quiet", "-f", "lavfi", "-i", "testsrc=64x48:d=1"]
    opened = []

    def connect():
        with suppress(SourceError):
            opened.append(open_source(url, reconnect=False))
        return opened

    with subprocess.Popen([*command, "-f", "mpjpeg", "-listen", "1", url]) as server:
        try:
            wait_until(connect)
            assert len(list(opened[0])) + opened[0].dropped == 25
        finally:
            server.kill()


def test_first_failure_names_its_cause_and_no_password(capfd):
    closed = f"admin:{SECRET}@127.0.0.1:{free_port()}/video?pwd={SECRET}"
    with MjpegServer([b"junk"], fps=5000, password=SECRET) as server:
        for url, cause in {
            server.url.replace(SECRET, SECRET + "x"): "user and password",
            server.url.replace("video", "nothing"): "404",
            server.url.replace("video", ""): "web page",
            server.url: "no picture that can be decoded",
            f"http://{closed}": "refused",
            f"rtsp://{closed}": "does not answer" if sys.platform == "win32" else "refused",
            f"rstp://{closed}": "not a stream URL",
            f"rtsp:/{closed}": "no such file",
            closed: "no such file",
        }.items():
            with pytest.raises(SourceError, match=cause) as caught:
                open_source(url)
            assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("used_before", [False, True])
def test_libraries_stay_silent_whatever_the_environment_asks(tmp_path, used_before):
    program = (
        "import contextlib, sys, cv2; from streamfaces import open_source\n"
        "if sys.argv[2]: cv2.VideoWriter(sys.argv[2], cv2.VideoWriter.fourcc(*'mp4v'), 30, (64, 48))\n"
        "print('ours follows', flush=True); print('ours follows', flush=True, file=sys.stderr)\n"
        "with contextlib.suppress(Exception): open_source(sys.argv[1])"
    )
    url = f"rtsp://admin:{SECRET}@127.0.0.1:{free_port()}/"
    verbose = {"OPENCV_FFMPEG_LOGLEVEL": "56", "OPENCV_FFMPEG_DEBUG": "1", "OPENCV_VIDEOIO_DEBUG": "1"}
    command = [sys.executable, "-c", program, url, tmp_path / "a.mp4" if used_before else ""]
    result = subprocess.run(command, env=os.environ | verbose, capture_output=True, timeout=60)
    assert result.returncode == 0
    assert [output.partition(b"ours follows\n")[2] for output in (result.stdout, result.stderr)] == [b"", b""]


def test_rtsp_server_is_stopped_frozen_and_restarted(tmp_path, impatient, capfd, caplog):
    video = ffmpeg(
        "-f",
        "lavfi",
        "-i",
        "testsrc=160x120:d=2",
        "-g",
        "25",
        "-bf",
        "0",
        "-pix_fmt",
        "yuv420p",
        tmp_path / "a.mp4",
    )
    with RtspServer(video, tmp_path, password=SECRET) as server, open_source(server.url) as source:
        assert first(source).image.shape == (120, 160, 3)
        server.stop()
        wait_until(lambda: "refused" in caplog.text)
        server.start()
        first(source, is_gap)
        server.freeze()
        wait_until(lambda: caplog.text.count("Reconnecting") == 2)
        server.thaw()
        first(source, is_gap)
        assert source.reconnects == 2
        with pytest.raises(SourceError, match="password") as caught:
            open_source(server.url.replace("admin", "guest"))
    assert capfd.readouterr() == ("", "")
    assert SECRET not in f"{caplog.text} {caught.value} {source!r}"


def test_busy_camera_fails_at_once_and_is_released(monkeypatch, impatient):
    fake = FakeCamera(monkeypatch, [scene()], busy=True)
    with pytest.raises(SourceError, match=r"camera 0: .*busy.*Close other programs"):
        open_source(0)
    assert fake.open_captures == 0


@pytest.mark.parametrize(
    ("system", "way_out"),
    [("linux", "no /dev/video87"), ("darwin", "System Settings"), ("win32", "desktop apps")],
)
def test_camera_that_does_not_open_gets_its_systems_advice(monkeypatch, system, way_out):
    FakeCamera(monkeypatch, [scene()], plugged_in=False)
    with monkeypatch.context() as patch, pytest.raises(SourceError, match=way_out):
        patch.setattr(sys, "platform", system)
        open_source("87")


def test_a_raspberry_pi_gets_advice_on_its_camera_module(monkeypatch, impatient, tmp_path):
    FakeCamera(monkeypatch, [scene()], busy=True)
    monkeypatch.setattr(camera, "BOARD_NAME", tmp_path / "model")
    camera.BOARD_NAME.write_bytes(b"Raspberry Pi 5 Model B Rev 1.0\0")
    with pytest.raises(SourceError, match="rpicam-vid"):
        open_source(0)


def test_black_frames_of_warming_up_are_left_out(monkeypatch):
    FakeCamera(monkeypatch, [scene()], black_frames=5)
    with open_source(0) as source:
        assert np.array_equal(first(source).image, scene())


def test_camera_that_stays_black_is_used_with_a_warning(monkeypatch, impatient, caplog):
    FakeCamera(monkeypatch, [scene()], black_frames=10**9)
    with open_source(0) as source:
        assert not first(source).image.any()
    assert "lens cover" in caplog.text


def test_camera_is_unplugged_and_plugged_in_again(monkeypatch, impatient, caplog):
    fake = FakeCamera(monkeypatch, [scene()])
    with open_source(0) as source:
        first(source)
        fake.plugged_in = False
        wait_until(lambda: "Still trying" in caplog.text)
        fake.plugged_in = True
        first(source, is_gap)
        assert (source.reconnects, source.damaged, fake.open_captures) == (1, 0, 1)
    wait_until(lambda: fake.open_captures == 0)


def test_without_reconnecting_an_unplugged_camera_ends_the_source(monkeypatch, impatient):
    fake = FakeCamera(monkeypatch, [scene()])
    for _ in open_source(0, reconnect=False):
        fake.plugged_in = False
    assert fake.open_captures == 0


def test_forgotten_source_switches_the_camera_off(monkeypatch):
    fake = FakeCamera(monkeypatch, [scene()])
    next(iter(open_source(0)))
    gc.collect()
    wait_until(lambda: fake.open_captures == 0)
