"""Real stream servers on loopback."""

import base64
import hashlib
import itertools
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler
from urllib.request import parse_http_list, parse_keqv_list

import cv2
import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=20):
    """Poll until `condition()` holds, or fail the test."""
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.01)


def need_program(name):
    """The path of an outside program; skips the test without it."""
    return shutil.which(name) or pytest.skip(f"needs the program {name} on PATH")


class MjpegServer:
    """Serves BGR pictures at `url` as a network camera does. A `bytes` item is sent as it is.

    Like a camera it carries on where it was when a client comes back. With `loop=False` it hangs up after
    the last picture. `password` asks for the user "admin"; `url` includes the login. `digest` lists the algorithms
    that it offers in place of Basic.
    """

    def __init__(self, pictures, *, fps=30.0, loop=True, password=None, digest=(), content_length=True):
        self.fps = fps
        self.password = password
        self.sent = 0
        self.connections = 0
        self._loop = loop
        self._digest = digest
        self._content_length = content_length
        self._epoch = 0
        self._flowing = threading.Event()
        self._flowing.set()
        self._port = 0
        self._server = None
        self.play(pictures)

    @property
    def url(self):
        login = f"admin:{self.password}@" if self.password else ""
        return f"http://{login}127.0.0.1:{self._port}/video"

    def play(self, pictures):
        """Go on with other pictures, of any size, on the same connection."""
        parts = [
            picture if isinstance(picture, bytes) else cv2.imencode(".jpg", picture)[1].tobytes()
            for picture in pictures
        ]
        self._parts = itertools.cycle(parts) if self._loop else iter(parts)

    def drop(self):
        """Hang up on the present clients."""
        self._epoch += 1

    def stall(self):
        """Keep the connections open and send nothing, until `resume`."""
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def start(self):
        """Listen; after `stop`, on the same port."""
        serve = self._serve

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    serve(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        self._port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        """Hang up and refuse connections."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        self.drop()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _admits(self, login):
        if not self._digest:
            return login == "Basic " + base64.b64encode(f"admin:{self.password}".encode()).decode()
        fields = parse_keqv_list(parse_http_list(login.removeprefix("Digest "))) if login.startswith("Digest ") else {}
        if (algorithm := fields.get("algorithm")) not in self._digest:
            return False

        def hashed(*parts):
            return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

        secret, request = hashed("admin", "camera", self.password), hashed("GET", fields["uri"])
        return fields["response"] == hashed(secret, "n", fields["nc"], fields["cnonce"], "auth", request)

    def _serve(self, request):
        epoch = self._epoch
        if self.password and not self._admits(request.headers.get("Authorization", "")):
            challenges = [f'Digest realm="camera", nonce="n", qop="auth", algorithm={name}' for name in self._digest]
            return _answer(request, 401, {"WWW-Authenticate": ", ".join(challenges) or 'Basic realm="camera"'})
        if request.path == "/":
            return _answer(request, 200, {"Content-Type": "text/html"})
        if not request.path.startswith("/video"):
            return _answer(request, 404, {})
        self.connections += 1
        _answer(request, 200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
        request.wfile.write(b"--frame\r\n")
        due = time.monotonic()
        while epoch == self._epoch:
            if not self._flowing.wait(0.02):
                continue
            if (part := next(self._parts, None)) is None:
                break
            length = b"Content-Length: %d\r\n" % len(part) if self._content_length else b""
            request.wfile.write(b"Content-Type: image/jpeg\r\n%b\r\n%b\r\n--frame\r\n" % (length, part))
            self.sent += 1
            due = max(due + 1 / self.fps, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))
        return None


def _answer(request, status, headers):
    request.send_response(status)
    for header in headers.items():
        request.send_header(*header)
    request.end_headers()


@contextmanager
def sending(*pieces, tls=None):
    """The port of a server that sends each client these bytes, and waits where a piece is a number of seconds."""

    class Handler(StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                for piece in pieces:
                    self.wfile.write(piece) if isinstance(piece, bytes) else time.sleep(piece)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


class RtspServer:
    """MediaMTX, fed an H.264 video in a loop by ffmpeg. Skips the test where either is missing.

    Without a video, the caller publishes to `publish_url`.
    """

    def __init__(self, video, folder, *, password=None):
        self._programs = need_program("mediamtx"), need_program("ffmpeg")
        self._video = video
        self._port = free_port()
        self._processes = []
        address = f"127.0.0.1:{self._port}"
        self.publish_url = f"rtsp://{address}/camera"
        self.url = f"rtsp://admin:{password}@{address}/camera" if password else self.publish_url
        reader = f"user: admin, pass: '{password}'" if password else "user: any"
        self._log = Path(folder) / "mediamtx.log"
        self._settings = Path(folder) / "mediamtx.yml"
        self._settings.write_text(
            f"rtspAddress: {address}\nrtspTransports: [tcp]\nrtmp: no\nhls: no\nwebrtc: no\nsrt: no\n"
            "authInternalUsers:\n- {user: any, permissions: [{action: publish}]}\n"
            f"- {{{reader}, permissions: [{{action: read}}]}}\npaths: {{camera: {{}}}}\n"
        )

    def start(self):
        """Return once the video is being served."""
        mediamtx, ffmpeg = self._programs
        with self._log.open("w") as log:
            self._processes = [subprocess.Popen([mediamtx, self._settings], stdout=log, stderr=log)]
        wait_until(lambda: "listener opened" in self._log.read_text())
        if self._video is None:
            return
        feed = ["-re", "-stream_loop", "-1", "-i", self._video, "-an", "-c:v", "copy"]
        target = ["-f", "rtsp", "-rtsp_transport", "tcp", self.publish_url]
        self._processes.append(subprocess.Popen([ffmpeg, "-nostdin", "-v", "quiet", *feed, *target]))
        wait_until(lambda: "is publishing" in self._log.read_text())

    def stop(self):
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()

    def freeze(self):
        for process in self._processes:
            process.send_signal(signal.SIGSTOP)

    def thaw(self):
        for process in self._processes:
            process.send_signal(signal.SIGCONT)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
