from copy import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfaces.faces.crops import decode_crops, encode_crop
from streamfaces.faces.geometry import TEMPLATE, chained, moved, similarity, warp
from streamfaces.model import projection
from streamfaces.model.matching.likeness import linked_to, most_varied, surely_one_person
from streamfaces.model.matching.matcher import Matcher, summary_of
from streamfaces.model.matching.metric import Embedded, Metric, unit
from streamfaces.model.matching.sketch import estimated_cosines, sketch
from tests.support.faces import demo_recognizer

seeds = st.integers(0, 2**16)


def embedded(vectors, unusualness=0.0):
    return Embedded.without_covers(vectors, np.full(vectors.shape[:-1], unusualness, np.float32))


def matcher_of(people):
    width, counts = people.shape[-1], {str(number): len(rows) for number, rows in enumerate(people)}
    summaries = (summary_of(embedded(rows)) for rows in people)
    return Matcher.of(replace(Metric.plain(width), noise=0.025), width, counts, summaries)


def test_a_large_gallery_finds_what_an_exhaustive_search_finds():
    random = np.random.default_rng(0)
    people = unit(random.standard_normal((2000, 1, 4096), np.float32))
    matcher = matcher_of(people)
    for person in range(0, 2000, 40):
        probe = unit(0.15 * people[person, 0] + unit(random.standard_normal(4096, np.float32)))
        best = matcher.ranking(embedded(probe), 0.005).closest[0]
        assert best.name == str(person)
        assert abs(best.score - people[person, 0] @ probe) < 0.002


def test_thresholds_rise_with_strictness_with_the_gallery_and_with_what_its_people_share():
    people = unit(np.random.default_rng(0).standard_normal((20, 1, 512), np.float32))
    usual = matcher_of(people).thresholds(0.005)[0]
    assert matcher_of(people).thresholds(0.0001)[0] > usual > matcher_of(people).thresholds(0.05)[0]
    assert usual > matcher_of(people[:2]).thresholds(0.005)[0]
    assert matcher_of(unit(people[1:] + people[0])).thresholds(0.005)[0] > 0.6


@given(seeds, st.floats(0, 0.9), st.floats(0, 0.9))
def test_what_two_faces_share_by_being_unusual_is_not_counted_as_likeness(seed, one, other):
    shared, *own = unit(np.random.default_rng(seed).standard_normal((3, 4096)))
    a, b = (embedded(unit(u * shared + (1 - u**2) ** 0.5 * rest), u) for u, rest in zip((one, other), own, strict=True))
    assert abs(a.likeness(b)) < 0.1
    assert a.likeness(a) == pytest.approx(1, abs=0.01)


def test_the_stored_starter_is_small_and_orthonormal():
    from importlib.resources import files

    assert sum(len(file.read_bytes()) for file in files("streamfaces.faces.starter").iterdir() if file.is_file()) < 6e6
    components = demo_recognizer().model.basis.space.components
    assert np.abs(components @ components.T - np.eye(len(components))).max() < 1e-3


@given(seeds, st.integers(1, 6))
def test_varied_picks_cover_every_cluster_without_duplicates(seed, clusters):
    random = np.random.default_rng(seed)
    members = np.repeat(np.arange(clusters), random.integers(1, 20, clusters))
    picks = most_varied(unit(random.standard_normal((clusters, 64)))[members], 10)
    assert sorted(members[picks]) == list(range(clusters))


@given(st.floats(-3, 3), st.floats(0.1, 20), st.floats(-500, 500))
def test_a_similarity_is_recovered_and_undone(angle, scale, shift):
    cosine, sine = scale * np.cos(angle), scale * np.sin(angle)
    transform = np.array([[cosine, -sine, shift], [sine, cosine, -shift]])
    points = moved(TEMPLATE, transform)
    np.testing.assert_allclose(similarity(TEMPLATE, points), transform, atol=1e-6)
    np.testing.assert_allclose(chained(transform, similarity(points, TEMPLATE)), np.eye(2, 3), atol=1e-6)


@given(st.floats(0.08, 1))
def test_shrinking_keeps_positions(scale):
    image = np.zeros((900, 900), np.float32)
    image[430:471, 380:421] = 1
    cut = warp(image, np.array([[scale, 0, 50 - 400 * scale], [0, scale, 60 - 450 * scale]]), 112)
    centre = [(cut * axis).sum() / cut.sum() for axis in np.mgrid[:112, :112]]
    np.testing.assert_allclose(centre, (60, 50), atol=0.2)


@pytest.mark.parametrize("width", [16, 150, 400, 4096])
def test_sketches_estimate_cosines_at_any_width(width):
    rows = unit(np.random.default_rng(0).standard_normal((501, width)))
    estimates = estimated_cosines(sketch(rows).T, sketch(rows[0]), width)
    assert estimates[0] == 1
    assert abs(estimates[1:].mean()) < 0.05


def test_a_turning_head_is_one_person_and_whoever_takes_its_place_is_not():
    angles = np.radians([0, 40, 80, 120, 200])
    embeddings = np.column_stack([np.cos(angles), np.sin(angles)])
    alike = embeddings @ embeddings.T >= surely_one_person(Metric.plain(128))
    assert linked_to(0, alike).tolist() == [True, True, True, True, False]


@pytest.mark.parametrize("many_people", [0, 1000])
def test_people_projected_in_blocks_are_summarised_as_one_by_one(monkeypatch, many_people):
    model = demo_recognizer().model
    crops = decode_crops(model.gallery.samples())
    people = [
        tuple(encode_crop(np.roll(crops[k % len(crops)], (person % 7, person // 7 + k), (0, 1))) for k in range(count))
        for person, count in enumerate([1, 5, 2] * 12)
    ]
    settings, metric = model.settings, model.matcher.metric
    singly = list(projection.summaries_of(people, settings, metric))
    monkeypatch.setattr(projection, "TRAINING_PEOPLE", 2)
    monkeypatch.setattr(projection, "MANY_PEOPLE", many_people)
    for one, other in zip(singly, projection.summaries_of(people, settings, metric), strict=True):
        assert np.abs(one.template.astype(int) - other.template).max() <= 1
        assert one[1:] == pytest.approx(other[1:], abs=1e-3)
