import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from streamfaces.evaluation import duplicates, splits
from streamfaces.evaluation.comparison import interval
from streamfaces.evaluation.duplicates import duplicate_groups, fingerprint
from streamfaces.evaluation.labelled import open_labelled


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=1, max_size=40), st.integers(2, 12))
def test_no_picture_is_on_both_sides_and_none_is_tested_twice(faces, count):
    labels, photos = np.array(faces).T
    groups = np.array([photos.tolist().index(photo) for photo in photos])
    for protocol in (
        splits.k_fold(labels, groups, count),
        splits.leave_one_out(labels, groups),
        splits.first_of_each(labels, groups, count // 2),
    ):
        for fold in (*protocol.folds, *protocol.coarse, protocol.enrolment):
            assert not set(photos[fold.train]) & set(photos[fold.test])
            assert set(labels[fold.test]) <= set(labels[fold.train])
        tested = [face for fold in protocol.folds for face in fold.test]
        assert len(tested) == len(set(tested))


def test_folds_hold_everybody_alike():
    labels = np.arange(60) % 6
    folds = splits.k_fold(labels, np.arange(60), 5).folds
    assert [np.bincount(labels[fold.test]).tolist() for fold in folds] == [[2] * 6] * 5


@pytest.mark.parametrize(("right", "count"), [(0, 7), (180, 200), (50, 50)])
def test_intervals_are_wilsons(right, count):
    assert interval(right, count) == pytest.approx(binomtest(right, count).proportion_ci(method="wilson"), abs=1e-4)


def test_yale_has_nine_duplicates_and_a_copy_saved_again_is_one_more(data, monkeypatch):
    monkeypatch.setattr(duplicates, "BLOCK", 16)
    images = [picture.image for picture in open_labelled(str(data / "yale")).pictures]
    darker = cv2.resize(cv2.convertScaleAbs(images[3], alpha=0.8), (640, 486))
    images.append(cv2.imdecode(cv2.imencode(".jpg", darker)[1], cv2.IMREAD_COLOR))
    groups = duplicate_groups(np.array([fingerprint(image) for image in images]))
    assert len(set(groups)) == 165 - 9
    assert groups[-1] == 3
