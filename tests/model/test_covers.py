"""The independent components find a mask or dark glasses, and the rest of the face is compared."""

from copy import replace

import numpy as np
import pytest

from benchmarks import conditions, protocols
from benchmarks.photo_trials import Trial
from streamfaces import Recognizer
from streamfaces.model.creation import new_model, rebuilt
from streamfaces.model.forgetting import made_anew
from streamfaces.model.learning import TrainingBatch, learn
from streamfaces.model.matching.covers import Covers
from streamfaces.model.starter import packaged_starter
from tests.support.faces import demo_recognizer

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


def hidden(model, trial, places):
    rows = trial.rows[trial.found & (trial.roles == "probe")]
    return 1 - model.matcher.metric.visibility(rows).reshape(len(rows), -1, 16, 8)[:, 0, *places].mean()


def assert_finds_the_covers(model, trials):
    masked, in_glasses = trials[conditions.mask], trials[conditions.sunglasses]
    assert hidden(model, masked, MOUTH) > 0.4 and hidden(model, masked, EYES) < 0.15
    assert hidden(model, in_glasses, EYES) > 0.4 and hidden(model, in_glasses, MOUTH) < 0.15


@pytest.mark.parametrize("ica", [None, 16, 48])
def test_the_hidden_part_is_where_the_cover_is(trials, ica):
    assert_finds_the_covers(new_model(network="none", ica=ica), trials)


def test_ica_helps_covered_faces_and_costs_bare_ones_nothing(trials):
    without = new_model(network="none", ica=0)
    gains = {kind: trial.true_pairs() - trial.under(without).true_pairs() for kind, trial in trials.items()}
    assert gains[conditions.mask] >= 5
    assert gains[conditions.unchanged] >= -1
    assert trials[conditions.mask].rank_one() >= 75
    assert trials[conditions.sunglasses].rank_one() >= 70


def test_a_mask_is_discounted_against_masked_samples_and_hardly_against_bare_ones(trials):
    trial = trials[conditions.mask]
    matcher, rows = trial.model.matcher, trial.rows[trial.found & (trial.roles == "probe")]
    masked = matcher.metric.describe(rows)
    with_bare = masked.in_common_with(matcher.unusualness, matcher.from_covers)
    assert np.median(with_bare) < 0.3 * np.median(np.outer(masked.unusualness, matcher.unusualness))
    assert np.median(masked.in_common_with(masked.unusualness, masked.from_covers)) > 0.15


def test_nearly_every_face_in_sunglasses_is_found(trials):
    trial = trials[conditions.sunglasses]
    assert trial.found[trial.roles == "probe"].mean() >= 0.97


def test_many_refreshes_without_a_cover_in_view_do_not_unlearn_them(trials):
    bare, model = trials[conditions.unchanged].rows.astype(np.float16), new_model(network="none")
    for _ in range(8):
        model = learn(model, TrainingBatch(bare, np.full(len(bare), 0.1, np.float32)))
    assert model.basis.ica_refreshes >= 6
    assert_finds_the_covers(model, trials)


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
