"""The accuracy targets, on as much of each set as a test has time for."""

from contextlib import closing
from itertools import islice

import h5py
import numpy as np
import pytest

from benchmarks import clip_trials, protocols
from benchmarks.photo_trials import Trial
from streamfaces import Recognizer
from streamfaces.model.creation import new_model
from streamfaces.model.gallery import Gallery
from tests.support.servers import MjpegServer

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture
def settings(request, data):
    network = {"features": str(data / "weights" / "MobileFaceNet_foamliu.onnx"), "scaling": "imagenet"}
    return network if request.param == "network" else {"detector": request.param}


@pytest.mark.parametrize(
    "settings, photos, least_right",
    [
        ("yunet", protocols.orl, 85),
        ("yunet", protocols.london, 85),
        ("cascade", protocols.london, 75),
        ("network", protocols.orl, 95),
        ("network", protocols.london, 98),
    ],
    indirect=["settings"],
)
def test_photos_at_defaults(settings, photos, least_right):
    some = photos()[: 120 if photos is protocols.london else 300]  # sixty people, or thirty
    trial = Trial.of(new_model(**settings), some)
    right, strangers_named = trial.at_defaults()
    assert right >= least_right
    assert strangers_named <= 1
    assert trial.rank_one() >= 98


@pytest.mark.parametrize("features", ["pixels", "lighting"])
@pytest.mark.parametrize("people", [10, 20])
def test_features_without_a_starter_name_few_strangers(features, people):
    photos = protocols.orl()
    recognizer = Recognizer.create(features=features)
    for first in range(0, 10 * people, 10):
        recognizer.enroll(photos[first].person, *(photo.image for photo in photos[first : first + 5]))
    said = [result.faces[0].name for result in recognizer.identify(photo.image for photo in photos)]
    known = zip(said, photos[: 10 * people], strict=False)
    probes = [name == photo.person for name, photo in known if photo.role == "probe"]
    assert np.mean(probes) >= 0.2
    assert np.mean([name is not None for name in said[10 * people :]]) <= 0.01


def test_rank_one_under_changing_light():
    assert Trial.of(new_model(), protocols.yale()).rank_one() >= 98


def test_learning_from_other_people_pays_under_harsh_light():
    photos = [photo for number, photo in enumerate(protocols.yale_b()) if photo.role == "enrol" or number % 2]
    trial = Trial.of(new_model(network="none"), photos)
    assert trial.rank_one() >= 96
    watcher, others = Recognizer(trial.model.with_gallery(Gallery())), set(trial.names[::2])
    for _ in watcher.watch(photo.image for photo in photos if photo.person in others):
        pass
    held_out = trial.only(trial.names[1::2])
    assert held_out.under(watcher.model).dir_at_one_percent() >= held_out.dir_at_one_percent() + 20


def test_one_photo_from_the_room_among_snapshots_opens_no_door(data):
    """Varied snapshots lower a threshold, and one studio photo among them must not exploit that."""
    photos, named = protocols.london(), []
    snapshots = list(protocols.lfw_split().enrolled.values())
    for person in range(0, 14, 2):
        recognizer = Recognizer.create()
        recognizer.enroll("mixed", photos[person].image, *snapshots[person][:2])
        named += [result.faces[0].name for result in recognizer.identify(photo.image for photo in photos[100:160:2])]
    assert np.mean([name is not None for name in named]) <= 0.01


@pytest.mark.parametrize(
    "settings, pair", [("yunet", 0), ("yunet", 8), ("cascade", 4), ("network", 3)], indirect=["settings"]
)
def test_signers_with_learning_on(settings, pair):
    gallery = clip_trials.galleries(2)[pair]
    tally = clip_trials.watched(clip_trials.enrolled(new_model(**settings), gallery), gallery)
    assert tally.right >= 90
    assert tally.strangers_named <= 1
    assert tally.confused == 0


def test_the_same_clips_from_hdf5_and_from_a_stream(data, tmp_path):
    known, stranger = (clip_trials.frames_of(data / "signers" / clip) for clip in ("yes.mkv", "eat.mkv"))
    model = clip_trials.enrolled(new_model(), {"A": data / "signers" / "again.mkv"}).model
    with h5py.File(tmp_path / "clips.h5", "w") as file:
        file["frames"] = np.array(known + stranger)[..., ::-1]
    from_file = list(Recognizer(model).watch(tmp_path / "clips.h5"))
    assert [result.faces for result in from_file] == [r.faces for r in Recognizer(model).watch(known + stranger)]
    assert [result.faces[0].name for result in from_file[14:]] == ["A"] * (len(known) - 14) + [None] * len(stranger)
    for frames, name in ((known, "A"), (stranger, None)):
        # Which frames of a live stream arrive depends on the load, so this asks only what holds for any of them.
        with MjpegServer(frames) as server, closing(Recognizer(model).watch(server.url)) as results:
            said = {face.name for result in islice(results, 30) for face in result.faces}
        assert said | {None} == {name, None} and name in said


def test_loose_crops_in_a_model_of_tight_ones_do_not_all_look_alike():
    recognizer = Recognizer.create()
    recognizer.enroll("tight", *(photo.image for photo in protocols.yale_b()[:4]))
    assert recognizer.model.settings.framing is not None
    right, strangers_named = Trial.of(recognizer.model, protocols.orl()[:200]).at_defaults()
    assert right >= 60
    assert strangers_named <= 1
