from copy import replace

import cv2
import numpy as np
import pytest

from streamfaces.evaluation import splits
from streamfaces.evaluation.comparison import compare
from streamfaces.evaluation.faces import read_faces
from streamfaces.evaluation.labelled import open_labelled
from streamfaces.evaluation.trials import closed_trial
from streamfaces.model.matching.methods import METHODS


@pytest.fixture(scope="module")
def yale(data):
    return read_faces(open_labelled(str(data / "yale")), ["pixels"], network="none")


@pytest.fixture(scope="module")
def fold(yale):
    (fold,) = splits.first_of_each(yale.labels, yale.groups, 3).folds
    return fold


def test_eigenfaces_and_fisherfaces_keep_up_with_opencv(yale):
    protocol = splits.k_fold(yale.labels, yale.groups, 3)
    results = compare(yale, protocol, ["eigenfaces", "lda"], ["nn"])["results"]
    pictures = yale.features["pixels"].rows.round().astype(np.uint8).reshape(-1, 64, 64)
    peers = cv2.face.EigenFaceRecognizer_create, cv2.face.FisherFaceRecognizer_create
    for result, create in zip(results, peers, strict=True):
        right = []
        for fold in protocol.folds:
            peer = create()
            peer.train(list(pictures[fold.train]), yale.labels[fold.train].astype(np.int32))
            right += [peer.predict(pictures[face])[0] == yale.labels[face] for face in fold.test]
        assert result["classifiers"]["nn"]["accuracy"] >= np.mean(right) - 0.03


def test_an_answer_depends_on_no_other_test_face_and_on_no_test_label(yale, fold):
    kind, asked = yale.features["pixels"], fold.test[::2]
    rows, labels = kind.rows.copy(), yale.labels.copy()
    rows[fold.test[1::2]], labels[fold.test] = np.nan, 0
    whole = closed_trial(kind, yale.labels, fold, list(METHODS), ["nn", "svm"], False)
    blind = closed_trial(
        replace(kind, rows=rows), labels, replace(fold, test=asked), list(METHODS), ["nn", "svm"], False
    )
    for method in METHODS:
        for classifier, named in whole[method].predictions.items():
            assert named[::2].tolist() == blind[method].predictions[classifier].tolist()
            assert np.mean(named == yale.labels[fold.test]) > 0.4


def test_a_method_that_cannot_be_fitted_is_left_out_with_the_reason(yale):
    comparison = compare(yale, splits.first_of_each(yale.labels, yale.groups, 1), ["pca", "lda"], ["nn"])
    assert [result["method"] for result in comparison["results"]] == ["pca"]
    assert comparison["skipped"][0]["needs"] == "two people with two samples each"
