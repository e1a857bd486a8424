import functools
import http.server
import logging
import os
import shutil
import threading
import traceback

import cv2
import numpy as np
import pytest

from benchmarks import protocols
from benchmarks.photo_trials import Trial
from streamfaces import Recognizer, StreamfacesError
from streamfaces.demo import portrait
from streamfaces.faces import weights
from streamfaces.faces.detection.yunet import YuNet
from streamfaces.faces.features import choice
from streamfaces.faces.features.choice import FeatureChoice
from streamfaces.faces.features.neural import Scaling
from tests.support import cli
from tests.support.faces import names, portrait_file

NETWORK = "MobileFaceNet_foamliu.onnx"


class Hub(http.server.SimpleHTTPRequestHandler):
    failures = ()  # what the next downloads meet: a status, or None for a connection that breaks

    def do_GET(self):
        if not self.failures:
            super().do_GET()
        elif status := self.failures.pop(0):
            self.send_error(status)
        else:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 1000\r\n\r\nthe beginning")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A loopback server in the hub's place, and an empty cache. Gives the path that it serves YuNet from."""
    monkeypatch.setattr(weights, "RETRY_WAITS", (0, 0))
    monkeypatch.setattr(Hub, "failures", [])
    choice._load.cache_clear()  # an earlier test may have loaded the network
    handler = functools.partial(Hub, directory=tmp_path / "hub")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path / "home"))
        for name in ("HF_HUB_OFFLINE", "STREAMFACES_WEIGHTS"):
            monkeypatch.delenv(name, raising=False)
        folder = tmp_path / "hub" / weights.YUNET.repository / "resolve" / "main"
        folder.mkdir(parents=True)
        yield folder / weights.YUNET.file
        server.shutdown()


def test_weights_are_downloaded_once(data, hub):
    shutil.copy(data / "weights" / hub.name, hub)
    assert Recognizer.create().info()["detector"] == "yunet"
    hub.unlink()
    assert Recognizer.create().info()["detector"] == "yunet"


@pytest.mark.parametrize("failures, detector", [([503, None], "yunet"), ([None] * 3, "cascade"), ([403], "cascade")])
def test_a_download_is_tried_again_if_that_may_help(data, hub, failures, detector):
    shutil.copy(data / "weights" / hub.name, hub)
    Hub.failures += failures
    assert Recognizer.create(network="none").info()["detector"] == detector


def test_no_message_or_traceback_holds_a_mirrors_login(hub, monkeypatch, caplog):
    monkeypatch.setenv("HF_ENDPOINT", os.environ["HF_ENDPOINT"].replace("//", "//ada:" + "hunter" * 2 + "@"))
    with caplog.at_level(logging.INFO, "streamfaces"), pytest.raises(StreamfacesError) as failure:
        Recognizer.create(network="sface")
    assert "404" in str(failure.value)
    assert "hunter" * 2 not in caplog.text + "".join(traceback.format_exception(failure.value))


def test_a_later_run_says_which_missing_weights_can_be_had_until_the_user_chooses(data, hub, tmp_path):
    model, photo = tmp_path / "model.h5", portrait_file(tmp_path, "collins")
    assert "Using eigenfaces alone" in cli.run("enroll", model, "Eileen", photo).stderr
    assert "can be had" not in cli.run("enroll", model, "Eileen", photo).stderr
    sface = hub.parents[4] / weights.SFACE.repository / "resolve" / "main" / weights.SFACE.file
    sface.parent.mkdir(parents=True)
    for file in (hub, sface):
        shutil.copy(data / "weights" / file.name, file)
    said = cli.run("enroll", model, "Eileen", photo).stderr
    assert f"rebuild {model} --network sface" in said and f"rebuild {model} --detector yunet" in said
    cli.run("rebuild", model, "--network", "sface", "--detector", "cascade")
    assert cli.info(model)["network"] == "sface"
    assert "can be had" not in cli.run("enroll", model, "Eileen", photo).stderr


@pytest.mark.parametrize("content, cause", [(None, "404"), (b"something else", "wrong SHA-256")])
def test_without_good_weights_a_model_does_without_and_says_so(hub, caplog, content, cause):
    if content:
        hub.write_bytes(content)
    with caplog.at_level(logging.WARNING, "streamfaces"):
        assert Recognizer.create().info()["detector"] == "cascade"
    detector, network = caplog.messages
    assert "cascade" in detector and cause in detector and "\n" not in detector
    assert "eigenfaces alone" in network and "--network sface" in network
    with pytest.raises(StreamfacesError, match=r"face_recognition_sface.*STREAMFACES_WEIGHTS"):
        Recognizer.create(features="sface")


def test_a_model_never_switches_its_detector_or_network_silently(data, tmp_path, request):
    model, photo = tmp_path / "model.h5", portrait_file(tmp_path, "collins")
    cli.run("enroll", model, "Eileen", photo)
    request.getfixturevalue("hub")
    assert "--detector cascade" in cli.run("identify", model, photo, status=1).stderr
    cli.run("rebuild", model, "--detector", "cascade")
    assert "--network none" in cli.run("identify", model, photo, status=1).stderr
    cli.run("rebuild", model, "--network", "none")
    assert "Eileen" in cli.run("identify", model, photo).stdout


def test_our_yunet_finds_what_opencvs_finds(data):
    image = cv2.resize(portrait("hopper"), (256, 288))
    theirs = cv2.FaceDetectorYN.create(str(data / "weights" / weights.YUNET.file), "", (256, 288)).detect(image)[1]
    (ours,) = YuNet().scan(image)
    np.testing.assert_allclose([*ours.box, *ours.landmarks.ravel()], theirs[0, :14], atol=0.05)


def test_a_network_is_found_again_after_a_move_and_refused_if_changed(data, tmp_path):
    network, model, photo = tmp_path / NETWORK, tmp_path / "model.h5", portrait_file(tmp_path, "collins")
    network.write_bytes((data / "weights" / NETWORK).read_bytes())
    cli.run("enroll", model, "Eileen", photo, "--features", network, "--scaling", "imagenet")
    network.write_bytes(b"changed")
    assert "not the network" in cli.run("identify", model, photo, status=1).stderr
    network.unlink()
    assert "Eileen" in cli.run("identify", model, photo).stdout


@pytest.mark.parametrize(
    "file, cause",
    [("awkward/bad_lfs_pointer.onnx", "Git LFS"), (f"weights/{weights.YUNET.file}", "112x112"), ("x.onnx", "missing")],
)
def test_a_file_that_is_no_face_network_is_refused(data, file, cause):
    with pytest.raises(StreamfacesError, match=cause):
        FeatureChoice.parse(str(data / file))


def test_scalings():
    assert Scaling.parse("127.5/128:BGR") == Scaling((127.5,), (128.0,), bgr=True)
    for text in ("", "1", "1/0", "1,2/3", "nan/1", "a/b"):
        with pytest.raises(StreamfacesError, match="imagenet"):
            Scaling.parse(text)


def test_embeddings_go_through_pca_and_ica_once_there_are_enough_faces(data):
    recognizer = Recognizer.create(features=str(data / "weights" / NETWORK), scaling="imagenet")
    photos = protocols.london()[:80]
    recognizer.enroll_many({photo.person: [photo.image] for photo in photos[:20:2]})
    assert not len(recognizer.model.matcher.metric.gains)
    crowd = (cv2.imread(str(paths[0]))[20:150, 20:150] for paths in list(protocols.lfw_people().values())[:1200])
    for _ in recognizer.watch(crowd, cropped=True):
        pass
    assert len(recognizer.model.matcher.metric.gains) and recognizer.info()["ica_refreshes"]
    said = [names(result) for result in recognizer.identify(photo.image for photo in photos[1::2])]
    assert said == [[photo.person] for photo in photos[1:20:2]] + [[None]] * 30


def test_rebuild_keeps_everyone_through_other_features(data):
    photos = protocols.orl()[:100]
    recognizer = Recognizer.create(features="pixels")
    assert "40 more faces" in recognizer.model.unready
    for first in range(0, 100, 10):
        recognizer.enroll(photos[first].person, *(photo.image for photo in photos[first : first + 5]))
    people, probes = recognizer.people, [photo for photo in photos if photo.role == "probe"]
    network = {"features": str(data / "weights" / NETWORK), "scaling": "imagenet"}
    # Fine pixel detail copes poorly with the turned heads of this set.
    for settings, least in (({"features": "gabor"}, 0.9), (network, 0.9), ({"features": "lighting"}, 0.6)):
        recognizer.rebuild(**settings)
        best = [result.faces[0].best for result in recognizer.identify(photo.image for photo in probes)]
        assert np.mean([name == photo.person for name, photo in zip(best, probes, strict=True)]) >= least
        assert recognizer.people == people


def test_a_network_aligns_even_tight_crops_and_so_keeps_strangers_unknown(data):
    model = Recognizer.create(features=str(data / "weights" / NETWORK), scaling="imagenet").model
    trial = Trial.of(model, [photo for photo in protocols.yale_b() if photo.role == "enrol"][:140])
    assert trial.model.settings.framing is None
    first = Recognizer(trial.only(trial.names[:1]).model)
    strangers = [photo.image for photo in protocols.yale_b()[64::40]]
    assert not any(any(names(result)) for result in first.identify(strangers))
