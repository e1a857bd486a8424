"""What two pictures share beside the face gives no stranger a name, with the network or without."""

import cv2
import numpy as np
import pytest

from benchmarks import clip_trials, conditions, protocols
from benchmarks.photo_trials import Trial
from streamfaces import Recognizer, StreamfacesError
from streamfaces.model.creation import new_model
from tests.support.faces import names

pytestmark = pytest.mark.usefixtures("data")
either_way = pytest.mark.parametrize("network", ["sface", "none"])


@pytest.fixture(scope="module")
def london(data):
    return protocols.london()


def signer(data, clip):
    return clip_trials.frames_of(data / "signers" / f"{clip}.mkv")


def said(recognizer, pictures):
    return [next(filter(None, names(result)), None) for result in recognizer.identify(pictures)]


@pytest.mark.parametrize(
    "condition",
    [
        *(conditions.mask, conditions.sunglasses, conditions.close_up),
        *(conditions.overexposed, conditions.from_above, conditions.scanlines),
    ],
    ids=lambda condition: condition.__name__,
)
def test_strangers_under_the_same_odd_condition_stay_unknown(london, condition):
    trial = Trial.of(new_model(), conditions.under(condition, london[:120]))
    for judged, least_right in ((trial, 90), (trial.eigenfaces_alone(), 40)):
        right, strangers_named = judged.at_defaults()
        assert strangers_named <= 1
        assert right >= least_right


@pytest.mark.parametrize(
    "camera", [conditions.unchanged, conditions.overexposed, conditions.murky], ids=lambda camera: camera.__name__
)
def test_several_clips_from_one_camera_lend_no_name_to_its_strangers(camera):
    trial = Trial.of(new_model(), conditions.under(camera, protocols.signer_frames(slice(-1), every=12)))
    for judged, least_right in ((trial, 70), (trial.eigenfaces_alone(), 30)):
        right, strangers_named = judged.at_defaults()
        assert strangers_named <= 1
        assert right >= least_right


def test_a_look_alike_stays_unknown_for_a_whole_visit_at_an_overexposed_camera(data):
    def overexposed(clip):
        return [conditions.overexposed(image, None, None) for image in signer(data, clip)]

    recognizer = Recognizer.create()
    recognizer.enroll("A", overexposed("again"))
    assert not any("A" in names(result) for result in recognizer.watch(overexposed("night")))
    assert all("A" in names(result) for result in recognizer.watch(overexposed("yes")))


@either_way
def test_odd_samples_spoil_neither_their_person_nor_anybody_elses_threshold(london, network):
    recognizer = Recognizer.create(network=network)
    recognizer.enroll_many({photo.person: [photo.image] for photo in london[:8:2]})
    for photo in conditions.under(conditions.mask, london[:8:2]):
        recognizer.enroll(photo.person, photo.image)
    assert said(recognizer, [photo.image for photo in london[1:8:2]]) == [photo.person for photo in london[1:8:2]]
    assert not any(said(recognizer, [photo.image for photo in conditions.under(conditions.mask, london[21:60:2])]))
    before = next(recognizer.identify(london[1].image)).faces[0]
    recognizer.enroll_many(
        {photo.person: [photo.image] for photo in conditions.under(conditions.close_up, london[8:20:2])}
    )
    after = next(recognizer.identify(london[1].image)).faces[0]
    assert after.name == london[1].person and after.threshold < before.threshold + 0.04


@either_way
def test_tight_crops_in_a_model_of_ordinary_photos_do_not_all_look_alike(london, network):
    frontal = [photo for photo in protocols.yale_b() if photo.role == "enrol"]
    recognizer = Recognizer.create(network=network)
    recognizer.enroll("photo", london[0].image)
    recognizer.enroll("tight", *(photo.image for photo in frontal[:3]))
    strangers = {photo.person: photo.image for photo in frontal if photo.person != frontal[0].person}
    assert not any(said(recognizer, strangers.values()))
    assert said(recognizer, [frontal[4].image]) == ["tight"]


@either_way
@pytest.mark.parametrize(
    "frames, enrolled, seen, strangers",
    [
        (6, "again", "yes", ["milk", "learn", "night", "want"]),
        (15, "bird", "milk", ["yes", "night"]),
        (45, "eat", "night", ["yes", "milk"]),
    ],
)
def test_a_name_is_gone_for_good_soon_after_a_dissolve(data, network, frames, enrolled, seen, strangers):
    recognizer = Recognizer.create(network=network)
    recognizer.enroll("A", signer(data, enrolled))
    known = signer(data, seen)[:15][::-1]
    x, y, width, height = next(recognizer.identify(known[-1])).faces[0].box
    for clip in strangers:
        other = next(recognizer.identify(signer(data, clip)[0])).faces[0].box
        scale = width / other[2]
        shift = np.array([x + width / 2, y + height / 2]) - scale * (np.array(other[:2]) + np.array(other[2:]) / 2)
        in_place = np.column_stack([scale * np.eye(2), shift])
        stranger = [cv2.warpAffine(image, in_place, (640, 480)) for image in signer(data, clip)[:45]]
        fade = [cv2.addWeighted(known[-1], 1 - share, stranger[0], share, 0) for share in np.linspace(0, 1, frames)]
        results = list(recognizer.watch(known + fade + stranger, learn=False))
        assert names(results[len(known)]) == ["A"]
        assert not any("A" in names(result) for result in results[len(known) + frames + 5 :])


@either_way
def test_in_dim_light_dark_skin_is_named_as_often_as_light(london, network):
    by_lightness = protocols.london_by_lightness()
    recognizer = Recognizer.create(network=network)
    groups = by_lightness[:10], by_lightness[-10:]
    recognizer.enroll_many({p.person: [p.image] for p in london[::2] if p.person in groups[0] + groups[1]})
    for group in groups:
        probes = conditions.under(conditions.dim, [photo for photo in london[1::2] if photo.person in group])
        right = np.equal(said(recognizer, [photo.image for photo in probes]), [photo.person for photo in probes])
        assert right.mean() >= (0.9 if network == "sface" else 0.7)


@pytest.mark.parametrize("gain, flaw", [(0.2, None), (0.02, "too dark"), (1.6, None), (30, "too bright")])
def test_only_a_face_without_signal_is_too_dark_or_too_bright(london, gain, flaw):
    recognizer = Recognizer.create(network="none")
    crop = next(recognizer.identify(london[0].image)).faces[0].crop
    assert next(recognizer.identify(cv2.convertScaleAbs(crop, alpha=gain))).faces[0].flaw == flaw


@either_way
def test_a_clip_enrols_whoever_is_seen_most_over_all_its_shots(data, network):
    shots = [signer(data, clip)[:length] for clip, length in (("again", 30), ("bird", 45), ("help", 30), ("no", 30))]
    recognizer = Recognizer.create(network=network)
    recognizer.enroll("A", shots[0] + shots[1] + shots[2] + [np.zeros_like(shots[0][0])] * 36 + shots[3])
    assert said(recognizer, [signer(data, "yes")[5], signer(data, "milk")[5]]) == ["A", None]


@either_way
def test_a_clip_that_nobody_dominates_lists_its_people_and_enrols_the_one_picked(data, network):
    clip, recognizer = signer(data, "again")[:40] + signer(data, "bird")[:45], Recognizer.create(network=network)
    with pytest.raises(StreamfacesError, match=r"nobody is clearly seen most.*1 is .* at 0.0 s.*2 is .* at 1.3 s"):
        recognizer.enroll("B", clip)
    with pytest.raises(StreamfacesError, match="there is no person 9"):
        recognizer.enroll("B", clip, pick=9)
    assert not recognizer.people
    recognizer.enroll("B", clip, pick=2)
    assert said(recognizer, [signer(data, "yes")[5], signer(data, "milk")[5]]) == [None, "B"]
