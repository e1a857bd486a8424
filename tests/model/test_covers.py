"""The independent components find a mask or dark glasses, and the rest of the face is compared."""

from copy import replace

import numpy as np
import pytest

from benchmarks import conditions, protocols
from benchmarks.photo_trials import Trial
from streamfaces import Recognizer
from streamfaces.faces.crops import decode_crops, encode_crop
from streamfaces.faces.extractor import FaceExtractor
from streamfaces.faces.retouching import packaged_retoucher
from streamfaces.model.creation import new_model, rebuilt
from streamfaces.model.describing import retouched, visibility_of
from streamfaces.model.forgetting import made_anew
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.learning import TrainingBatch, learn
from streamfaces.model.matching.covers import Covers
from streamfaces.model.starter import packaged_starter
from streamfaces.model.training import TRAINING_PEOPLE
from streamfaces.subspace.pca import merge
from tests.support.faces import clip, demo_recognizer

EYES, MOUTH = (slice(5, 8), slice(3, 6)), (slice(11, 14), slice(5, 8))  # among the 16x8 places of half a face


@pytest.fixture(scope="module")
def trials(data):
    """Forty LFW people, enrolled bare, with their other photos bare, masked and in sunglasses."""
    photos = [
        protocols.Photo(name, "enrol" if number < 5 else "probe", protocols.read_picture(path))
        for name, paths in list(protocols.lfw_split().enrolled.items())[:40]
        for number, path in enumerate(paths[:9])
    ]
    enrolled, probes = ([photo for photo in photos if photo.role == role] for role in ("enrol", "probe"))
    model = new_model(network="none")
    kinds = (conditions.unchanged, conditions.mask, conditions.sunglasses)
    return {kind: Trial.of(model, enrolled + conditions.under(kind, probes)) for kind in kinds}


def probes_of(trial):
    return trial.crops[trial.found & (trial.roles == "probe")]


def painted_share(model, crops):
    _, unpainted = retouched(model.settings, model.matcher.metric, model.features(crops), crops.__getitem__)
    return 0 if unpainted is None else (unpainted < 1).any(axis=1).mean()


def hidden(model, trial, places):
    crops = probes_of(trial)[::3]
    shown = visibility_of(model.settings, model.matcher.metric, model.features(crops), crops.__getitem__)
    return 1 - shown.reshape(len(crops), -1, 16, 8)[:, 0, *places].mean()


def assert_finds_the_covers(model, trials):
    masked, in_glasses = trials[conditions.mask], trials[conditions.sunglasses]
    assert hidden(model, masked, MOUTH) > 0.8 and hidden(model, masked, EYES) < 0.15
    assert hidden(model, in_glasses, EYES) > 0.6 and hidden(model, in_glasses, MOUTH) < 0.15


@pytest.mark.parametrize("ica", [None, 16, 48])
def test_the_hidden_part_is_where_the_cover_is(trials, ica):
    assert_finds_the_covers(new_model(network="none", ica=ica), trials)


def test_ica_helps_covered_faces_and_costs_bare_ones_nothing(trials):
    without = new_model(network="none", ica=0)
    gains = {kind: trial.true_pairs() - trial.under(without).true_pairs() for kind, trial in trials.items()}
    assert gains[conditions.mask] >= 5 and gains[conditions.sunglasses] >= 5
    assert gains[conditions.unchanged] >= -1
    assert trials[conditions.mask].rank_one() >= 85
    assert trials[conditions.sunglasses].rank_one() >= 78


def test_a_mask_is_discounted_against_masked_samples_and_hardly_against_bare_ones(trials):
    trial = trials[conditions.mask]
    matcher, masked = trial.model.matcher, trial.model.describe(probes_of(trial))
    with_bare = masked.in_common_with(matcher.unusualness, matcher.from_covers)
    assert np.median(with_bare) < 0.3 * np.median(np.outer(masked.unusualness, matcher.unusualness))
    assert np.median(masked.in_common_with(masked.unusualness, masked.from_covers)) > 0.1


@pytest.mark.parametrize("cover", [conditions.mask, conditions.sunglasses])
def test_nearly_every_covered_face_is_found_and_painted_over(trials, cover):
    trial = trials[cover]
    assert trial.found[trial.roles == "probe"].mean() >= 0.97
    assert painted_share(trial.model, probes_of(trial)) >= 0.9


@pytest.mark.parametrize("condition", [conditions.unchanged, conditions.spectacles, conditions.overexposed])
def test_what_leaves_a_face_to_read_is_not_painted_over(data, condition):
    trial = Trial.of(new_model(network="none"), conditions.under(condition, protocols.london()[:40]))
    assert painted_share(trial.model, probes_of(trial)) == 0


def test_a_hand_before_the_mouth_is_not_painted_over(data):
    """Paint that comes and goes would break the face's track."""
    extractor, frames = FaceExtractor("yunet"), clip(data, "signers/bird.mkv")[12:42:2]
    crops = np.array([face.crop for frame in frames for face in extractor.in_picture(frame)])
    assert len(crops) > 10 and painted_share(new_model(network="none"), crops) == 0


def test_a_covered_sample_is_described_as_the_same_face_in_a_frame_is(trials):
    trial = trials[conditions.sunglasses]
    samples = [encode_crop(crop) for crop in probes_of(trial)[: TRAINING_PEOPLE + 4]]  # beyond the cached rows
    model = trial.model.with_gallery(Gallery(tuple(Person(f"P{n}", (sample,)) for n, sample in enumerate(samples))))
    assert np.diag(model.matcher.scores(model.describe(decode_crops(samples))).undiscounted).min() > 0.99


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_crop_that_is_all_cover_is_still_a_picture(level):
    retoucher, face = packaged_retoucher(), np.full((112, 112), level, np.uint8)
    for guess in np.zeros(face.shape, np.float32), np.ones(face.shape, np.float32):
        assert np.isfinite(retoucher.traced(face, guess)).all()
        assert np.isfinite(retoucher.realignment(retoucher.painted_over(face, guess), guess)).all()


def test_many_refreshes_without_a_cover_in_view_do_not_unlearn_them(trials):
    bare, model = trials[conditions.unchanged].rows.astype(np.float16), new_model(network="none")
    for _ in range(8):
        model = learn(model, TrainingBatch(bare, np.full(len(bare), 0.1, np.float32)))
    assert model.basis.ica_refreshes >= 6
    assert_finds_the_covers(model, trials)


def test_a_camera_full_of_sunglasses_does_not_unlearn_them(trials):
    """A few people's like frames can draw the component of the sunglasses towards their room."""
    frames = [photo for photo in protocols.signer_frames(every=40) if photo.role == "probe"]
    rows = Trial.of(
        new_model(network="none"), protocols.london()[:1] + conditions.under(conditions.sunglasses, frames)
    ).rows
    for first in range(1, 13, 3):
        like_frames = np.repeat(rows[first : first + 3], 150, axis=0).astype(np.float16)
        model = learn(new_model(network="none"), TrainingBatch(like_frames, np.full(450, 0.1, np.float32)))
        assert painted_share(model, probes_of(trials[conditions.sunglasses])[:30]) >= 0.9


def test_very_many_bare_faces_do_not_drown_the_covers(trials):
    model, bare = new_model(network="none"), replace(packaged_starter("gabor").bare_faces, weight=50_000)
    basis = model.basis.moved_to(merge(model.basis.space, bare, model.basis.space.rank), 50_000)
    assert painted_share(model.with_basis(basis), probes_of(trials[conditions.mask])[:30]) >= 0.9


def test_a_mask_does_not_pass_for_a_shaken_camera(data):
    masked = conditions.under(conditions.mask, protocols.signer_frames(every=20))
    flaws = [face.flaw for photo in masked for face in FaceExtractor("yunet").in_picture(photo.image)]
    assert len(flaws) > 60 and flaws.count("blurred") <= 0.07 * len(flaws)


def test_a_basis_that_has_seen_no_cover_takes_none_of_its_components_for_one():
    starter = packaged_starter("gabor")
    bare = replace(starter.basis, space=starter.bare_faces)
    assert Covers.known_to(bare, starter.bare_faces, (16, 8)) is None


def test_the_covers_are_saved_with_the_model_and_go_with_the_ica_stage(tmp_path):
    recognizer = demo_recognizer()
    recognizer.save(tmp_path / "model.h5")
    stored, loaded = (
        each.model.matcher.metric.usual.covers for each in (recognizer, Recognizer.load(tmp_path / "model.h5"))
    )
    assert np.array_equal(stored.filters, loaded.filters) and np.array_equal(stored.patterns, loaded.patterns)
    without = rebuilt(recognizer.model, {"ica": 0})
    assert without.matcher.metric.usual.covers is None
    assert rebuilt(without, {"ica": 32}).matcher.metric.usual.covers is not None


def test_a_basis_made_anew_has_the_models_number_of_independent_components():
    assert len(made_anew(new_model(detector="cascade", network="none", ica=16)).unmixing) == 16
