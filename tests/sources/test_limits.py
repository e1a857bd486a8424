"""Each stated limit through the real command, with too little memory and processor time to take the input in."""

import os
import re

import cv2
import h5py
import numpy as np
import pytest

from streamfaces import Recognizer, limits
from streamfaces.demo import portrait
from streamfaces.sources.pictures import read_picture
from tests.support import cli
from tests.support.faces import demo_recognizer, head, portrait_file
from tests.support.page import ask
from tests.support.servers import MjpegServer

resource = pytest.importorskip("resource", reason="Windows has no limits on a process")

MEMORY = 512 * 2**20
CPU_SECONDS = 15


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def capped():
    """Options for a process. Thread pools reserve memory by the number of cores, so there are none."""
    return {"preexec_fn": _cap, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}}


def assert_refused(limit, *arguments):
    message = cli.run(*arguments, status=1, **capped()).stderr
    assert str(limit) in message.replace(",", "")


@pytest.fixture
def model(tmp_path):
    demo_recognizer().save(tmp_path / "model.h5")
    return tmp_path / "model.h5"


@pytest.mark.parametrize(
    ("limit", "start", "size"),
    [
        (limits.MAX_PICTURE_PIXELS, b"P6 16000 16000 255\n", 3 * 16000**2 + 19),
        (limits.MAX_PICTURE_BYTES, b"P6 100 100 255\n", limits.MAX_PICTURE_BYTES + 1),
        (limits.MAX_FRAME_PIXELS, b"YUV4MPEG2 W12000 H8000 F25:1 C420\nFRAME\n", 10**9),
    ],
    ids=["picture pixels", "picture bytes", "frame pixels"],
)
def test_a_file(model, tmp_path, limit, start, size):
    (tmp_path / "huge").write_bytes(start)
    os.truncate(tmp_path / "huge", size)
    assert_refused(limit, "identify", model, tmp_path / "huge")


@pytest.mark.parametrize(
    ("limit", "shape", "chunks"),
    [
        (limits.MAX_DATASET_ROWS, (10**11, 64, 64), (1, 64, 64)),
        (limits.MAX_ROW_BYTES, (4, 10**6, 10**6), (1, 64, 64)),
        (limits.MAX_CHUNK_BYTES, (10**6, 64, 64), (2**19, 64, 64)),
        (limits.MAX_UNWRITTEN_ROWS, (10**9, 64, 64), (1, 64, 64)),
    ],
    ids=["rows", "row bytes", "chunk bytes", "unwritten rows"],
)
def test_a_dataset(model, tmp_path, limit, shape, chunks):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        images = file.create_dataset("images", shape, np.uint8, chunks=chunks)
        if limit == limits.MAX_UNWRITTEN_ROWS:
            images[-1] = 1
    assert_refused(limit, "fit", model, tmp_path / "huge.h5")


def test_people(model, tmp_path):
    with h5py.File(tmp_path / "crowd.h5", "w") as file:
        file["labels"] = np.arange(2 * limits.MAX_PEOPLE)
        file["images"] = np.random.default_rng(0).integers(0, 256, (2 * limits.MAX_PEOPLE, 16, 16), np.uint8)
    assert_refused(limits.MAX_PEOPLE, "fit", model, tmp_path / "crowd.h5", "--labels", "/labels")


@pytest.mark.parametrize("content_length", [True, False])
def test_a_stream_frame(tmp_path, content_length):
    with MjpegServer([bytes(limits.MAX_STREAM_FRAME_BYTES + 2**20)], content_length=content_length) as server:
        assert_refused(limits.MAX_STREAM_FRAME_BYTES, "record", server.url, tmp_path / "run.h5")


def test_a_name(model):
    assert_refused(limits.MAX_NAME_LENGTH, "rename", model, "Eileen", "x" * 100_000)


def test_components(tmp_path):
    photo = portrait_file(tmp_path, "collins")
    assert_refused(limits.MAX_COMPONENTS, "fit", tmp_path / "new.h5", photo, "--components", 10**9)


def test_a_request(model):
    with (
        MjpegServer([portrait("collins")], fps=5) as camera,
        cli.start("watch", model, camera.url, "--view", **capped()) as process,
    ):
        try:
            link = next(found[1] for line in process.stderr if (found := re.search(r"page: (\S+)", line)))
            endless = {"Content-Length": str(10**12)}
            assert ask(link, "forget", b" " * 2 * limits.MAX_REQUEST_BYTES, headers=endless).status == 413
        finally:
            process.kill()


def test_faces_in_a_frame(data, tmp_path):
    small = cv2.resize(head(data, "001"), (52, 68), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(crowd := tmp_path / "crowd.png"), np.tile(small, (16, 20, 1)))
    Recognizer.create().save(tmp_path / "model.h5")
    (line,) = cli.json_lines(cli.run("watch", tmp_path / "model.h5", crowd, "--jsonl", "-", **capped()).stdout)
    assert len(line["faces"]) == limits.MAX_FACES_PER_FRAME


def test_a_large_picture_within_the_limits_is_read(tmp_path):
    cv2.imwrite(str(tmp_path / "large.bmp"), np.full((3000, 4000, 3), 7, np.uint8))
    assert np.array_equal(read_picture(tmp_path / "large.bmp"), np.full((3000, 4000, 3), 7))


def test_a_network(tmp_path):
    (network := tmp_path / "huge.onnx").touch()
    os.truncate(network, limits.MAX_NETWORK_BYTES + 1)
    photo = portrait_file(tmp_path, "collins")
    done = cli.run("enroll", tmp_path / "new.h5", "Eileen", photo, "--features", network, status=1, **capped())
    assert "huge.onnx" in done.stderr and "out of memory" not in done.stderr
