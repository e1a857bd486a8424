"""The network as a second opinion: when it is asked, what is stored of it, and what it makes possible."""

import json

import numpy as np
import pytest

import streamfaces
from benchmarks import clip_trials
from streamfaces import Recognizer, StreamfacesError, open_source
from streamfaces.demo import portrait, scene
from streamfaces.faces.features.neural import Neural
from streamfaces.live.opinions import LONGEST_WAIT
from streamfaces.recording.differences import verify
from streamfaces.recording.replay import Replay
from tests.support import cli
from tests.support.faces import head, names, portrait_file, stage

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture
def asked(monkeypatch):
    """Grows by one for each face that a network is run on."""
    Recognizer.create().model.network.load()
    crops, run = [], Neural._embed
    monkeypatch.setattr(Neural, "_embed", lambda self, crop: crops.append(crop) or run(self, crop))
    return crops


@pytest.fixture
def eileen():
    recognizer = Recognizer.create()
    recognizer.enroll("Eileen", portrait("collins"))
    return recognizer


@pytest.mark.parametrize(
    "settings, network",
    [
        ({}, "sface"),
        ({"network": "none"}, None),
        ({"features": "pixels"}, None),
        ({"features": "pixels", "network": "sface"}, "sface"),
        ({"features": "sface"}, None),
    ],
)
def test_only_the_default_features_get_the_network_unasked(settings, network):
    assert Recognizer.create(**settings).info()["network"] == network


def test_a_users_own_network_is_a_setting_like_the_others(data, tmp_path):
    model, network = tmp_path / "model.h5", data / "weights" / "MobileFaceNet_foamliu.onnx"
    photos = [portrait_file(tmp_path, name) for name in ("collins", "hopper")]
    cli.run("enroll", model, "Eileen", photos[0], "--network", network, "--scaling", "imagenet")
    assert cli.info(model)["network"] == str(network)
    assert [names(result) for result in Recognizer.load(model).identify(*photos)] == [["Eileen"], [None]]
    assert "--network sface" in cli.run("enroll", model, "Grace", photos[1], "--network", "sface", status=1).stderr
    assert "names no network" in cli.run("rebuild", model, "--network", "gabor", status=2).stderr
    cli.run("rebuild", model, "--network", "none")
    assert cli.info(model)["network"] is None


def test_each_sample_is_shown_to_the_network_once(data, tmp_path, asked):
    path = tmp_path / "model.h5"
    ours = Recognizer.open(path)
    ours.enroll("Eileen", portrait("collins"), portrait("collins")[:, ::-1])
    ours.save()
    theirs = Recognizer.load(path)
    theirs.enroll("Grace", portrait("hopper"))
    theirs.save()
    assert len(asked) == 3
    ours.rebuild(method="ppca", components=100)
    ours.save()
    ours.rename("Grace", "Admiral")
    ours.merge("Admiral", "Eileen", save=True)
    assert Recognizer.load(path).people == {"Eileen": 3}
    assert len(asked) == 3


def test_the_network_is_added_to_a_released_model_from_its_crops(tmp_path):
    from tests.test_released_formats import EILEEN, GRACE, VERSION_1

    recognizer = Recognizer.load(VERSION_1 / "ica.h5")
    assert recognizer.info()["network"] is None
    recognizer.rebuild(network="sface")
    faces = [result.faces[0] for result in recognizer.identify(portrait("collins"), portrait("hopper"))]
    assert [face.name for face in faces] == [EILEEN, GRACE]
    assert all(face.opinions_of_best.network > 0.7 for face in faces)


def test_nothing_is_asked_while_nobody_is_enrolled_and_a_still_face_is_only_confirmed(eileen, asked):
    frames = [next(scene())] * round(30 * (2 * LONGEST_WAIT + 1))
    assert all(len(result.faces) == 2 for result in Recognizer.create().watch(frames))
    assert not asked
    assert all("Eileen" in names(result) for result in list(eileen.watch(frames))[1:])
    assert len(asked) == 2 * 3


def test_a_crowd_that_arrives_at_once_is_asked_about_one_face_a_frame(data, asked):
    people, recognizer = ["001", "002", "003", "004"], Recognizer.create()
    recognizer.enroll_many({person: [head(data, person, "neutral")] for person in people[:3]})
    crowd = stage(*((head(data, person), 20 + 150 * place, 90) for place, person in enumerate(people)))
    asked.clear()
    for result in recognizer.watch([crowd] * 5):
        assert len(asked) == min(result.frame + 1, 4)
    assert set(names(result)) == {*people[:3], None}
    assert set(names(next(recognizer.identify(crowd)))) == {*people[:3], None}


def test_two_people_named_in_one_clip_are_known_in_others(data):
    recognizer = Recognizer.create()
    with pytest.raises(StreamfacesError, match=r"--pick N.*1 is first seen on the left.*2 is first seen on the right"):
        recognizer.enroll("someone", data / "scenes" / "both.gif")
    for pick, name in enumerate(("woman", "man"), 1):
        recognizer.enroll(name, data / "scenes" / "both.gif", pick=pick)
    for name in ("woman", "man"):
        results = recognizer.watch(data / "scenes" / f"{name}.gif")
        said = [face.name for result in results for face in result.faces if not face.flaw]
        assert set(said) <= {name, None}
        assert said.count(name) >= 0.9 * len(said)


def test_a_recording_that_leaves_frames_out_asks_at_the_same_frames_in_its_replay(data, tmp_path):
    from streamfaces.recording.recorder import Recorder

    recognizer = clip_trials.enrolled(Recognizer.create().model, {"A": data / "signers" / "again.mkv"})
    known, stranger = (clip_trials.frames_of(data / "signers" / clip) for clip in ("yes.mkv", "eat.mkv"))
    frames = known + [np.zeros_like(known[0])] * 120 + stranger + known
    live = list(recognizer.watch(frames, record=Recorder(tmp_path / "run.h5", around_faces=True)))
    assert "A" in names(live[-1])
    with Replay(tmp_path / "run.h5") as replay:
        assert len(replay) < len(frames)
        for position, result in enumerate(replay.results()):
            verify(replay, position, result)


@pytest.mark.parametrize("network", ["sface", "none"])
def test_embeddings_are_unit_vectors_that_tell_people_apart(data, network):
    recognizer = Recognizer.create(network=network)
    photos = [data / "london" / person / f"{kind}.jpg" for person in ("001", "002") for kind in ("neutral", "smiling")]
    embeddings = np.array([result.faces[0].embedding for result in recognizer.identify(*photos)])
    cosines = embeddings @ embeddings.T
    np.testing.assert_allclose(np.diag(cosines), 1, atol=1e-3)
    assert min(cosines[0, 1], cosines[2, 3]) > 0.35 > cosines[:2, 2:].max()
    (watched,) = recognizer.watch(photos[0], learn=False)
    assert watched.faces[0].embedding @ embeddings[0] > 0.999


def test_verify_tells_one_person_from_two_in_either_order(data):
    one, same, other = (data / "london" / path for path in ("001/neutral.jpg", "001/smiling.jpg", "002/smiling.jpg"))
    assert streamfaces.verify(one, next(iter(open_source(same))).image).same
    assert streamfaces.verify(one, other) == streamfaces.verify(other, one)
    assert not streamfaces.verify(one, other)
    assert streamfaces.verify(one, same, network="none").same
    said = json.loads(cli.run("verify", one, same, "--json").stdout)
    assert said["same"] is True and said["score"] > said["threshold"]
    assert cli.run("verify", one, other).stdout.startswith("Not the same person")


@pytest.mark.parametrize(
    "second, cause",
    [
        (np.zeros((300, 300, 3), np.uint8), "no face found"),
        (next(scene()), "several faces"),
        (scene(3), "not one picture"),
    ],
)
def test_verify_says_why_it_cannot_answer(second, cause):
    with pytest.raises(StreamfacesError, match=cause):
        streamfaces.verify(portrait("collins"), second)


def test_only_eigenfaces_alone_ask_for_more_views(data, tmp_path):
    photo, clip = portrait_file(tmp_path, "collins"), data / "signers" / "again.mkv"
    assert "too few" not in cli.run("enroll", tmp_path / "both.h5", "Eileen", photo).stderr
    advice = cli.run("enroll", tmp_path / "alone.h5", "Eileen", photo, "--network", "none").stderr
    assert "Eileen has too few different views" in advice and "--network sface" in advice
    assert "too few" not in cli.run("enroll", tmp_path / "alone.h5", "A", clip).stderr
