"""Writes docs/methods.md and its picture: every method on ORL, Yale and Yale B. Takes about ten minutes."""

from copy import replace
from pathlib import Path

import cv2
import h5py
import numpy as np
from scipy.stats import binomtest, kurtosis

from benchmarks.common import data_folder, table
from streamfaces.evaluation import splits
from streamfaces.evaluation.comparison import compare
from streamfaces.evaluation.faces import read_faces
from streamfaces.evaluation.figures import encoded, new_figure
from streamfaces.evaluation.labelled import open_labelled
from streamfaces.evaluation.plot_model import COLUMNS, UNMIXED, direction, draw_strip, local_images
from streamfaces.faces.crops import WINDOW_SIDE
from streamfaces.faces.features.classical import Pixels
from streamfaces.model.matching.method_names import METHOD_TITLES
from streamfaces.subspace.batch import fit_pca
from streamfaces.subspace.robust import fit_robust_pca

DOCS = Path(__file__).parent.parent / "docs"
PICTURE = "images/components.png"
FEATURES = ("pixels", "gabor")
CLASSIFIERS = ("nn", "svm")
# Each ICA beside the PCA that scales its coefficients alike.
RIVALS = (("ica1", "eigenfaces"), ("ica2", "pca"))
SIGNIFICANT = 0.05
ROBUST_RANK = 20
COVERS = ("black patch", "white patch", "grey patch", "noise patch", "black bar over the eyes", "textured patch")


def load(name, features=FEATURES):
    return read_faces(open_labelled(str(data_folder() / name)), features)


def protocols(sets):
    with h5py.File(data_folder() / "yaleb.h5") as file:
        frontal = file["light_angle"][:] <= 12
    orl, yale, yale_b = sets.values()
    return {
        "ORL": splits.first_of_each(orl.labels, orl.groups, 5),
        "Yale": splits.k_fold(yale.labels, yale.groups, 10),
        "Yale B": splits.fixed("frontal light", yale_b.labels, yale_b.groups, frontal),
    }


def scored(comparison, features, method, classifier):
    (result,) = (each for each in comparison["results"] if (each["features"], each["method"]) == (features, method))
    return result["classifiers"][classifier]


def percent(share):
    return f"{100 * share:.1f}"


def accuracy_table(comparisons, features):
    columns = [(name, classifier) for name in comparisons for classifier in CLASSIFIERS]
    rows = [
        [f"`{method}`", *(percent(scored(comparisons[name], features, method, by)["accuracy"]) for name, by in columns)]
        for method in METHOD_TITLES
    ]
    return table(["Method", *(f"{name}, {by}" for name, by in columns)], rows)


def gain(comparison, features, ica, pca):
    """ICA's gain under the SVM in points, and whether McNemar's exact test takes it for real."""
    ours, theirs = (
        {wrong["face"] for wrong in scored(comparison, features, method, "svm")["confusions"]} for method in (ica, pca)
    )
    differing = len(ours ^ theirs)
    real = bool(differing and binomtest(len(ours - theirs), differing).pvalue < SIGNIFICANT)
    return 100 * (len(theirs) - len(ours)) / comparison["tested"], real


def ica_section(comparisons):
    gains = {
        (features, ica, pca): {name: gain(comparison, features, ica, pca) for name, comparison in comparisons.items()}
        for features in FEATURES
        for ica, pca in RIVALS
    }
    rows = [
        [features, f"`{ica}` - `{pca}`", *(f"{points:+.1f}{' *' * real}" for points, real in by_set.values())]
        for (features, ica, pca), by_set in gains.items()
    ]
    wins = {
        name: [f"`{ica}` on {features}" for (features, ica, _), by in gains.items() if by[name][1] and by[name][0] > 0]
        for name in comparisons
    }
    holds = " and ".join(name for name in wins if not wins[name])
    verdict = [f"**It holds on {holds}**: no ICA is significantly ahead."] if holds else []
    verdict += [f"**It does not hold on {name}**, for {', '.join(won)}." for name, won in wins.items() if won]
    return f"""Deniz et al. (2003) found that ICA gains nothing over PCA once the classifier is an SVM.
{" ".join(verdict)}

The table gives ICA's gain in points over the matching PCA. A star means that McNemar's exact test finds the
difference at 5%, uncorrected for the number of tests. `ica1` and `ica2` keep only their best components, which also
plays a part. The default `ica` is left out, because it also learns from the labels.
[Accuracy](accuracy.md#covered-faces) measures its ICA stage.

{table(["Features", "Under the SVM", *comparisons], rows)}"""


def opencv_accuracy(create, faces, protocol):
    pictures = faces.features["pixels"].rows.round().astype(np.uint8).reshape(-1, WINDOW_SIDE, WINDOW_SIDE)
    right = []
    for fold in protocol.folds:
        recogniser = create()
        recogniser.train(list(pictures[fold.train]), faces.labels[fold.train].astype(np.int32))
        right += [recogniser.predict(pictures[face])[0] == faces.labels[face] for face in fold.test]
    return np.mean(right)


def leave_one_out_table(yale):
    yale, rows = replace(yale, features={"pixels": yale.features["pixels"]}), []
    variants = {
        f"With the {len(yale.repeats)} duplicates, each free to meet its twin": replace(
            yale, groups=np.arange(len(yale.labels))
        ),
        "Without the duplicates": yale.without_repeats(),
    }
    for title, faces in variants.items():
        protocol = splits.leave_one_out(faces.labels, faces.groups)
        ours = compare(faces, protocol, ["eigenfaces", "pca", "lda"], ["nn"])
        eigen, whitened, fisher = (result["classifiers"]["nn"]["accuracy"] for result in ours["results"])
        peers = cv2.face.EigenFaceRecognizer_create, cv2.face.FisherFaceRecognizer_create
        peer_eigen, peer_fisher = (opencv_accuracy(create, faces, protocol) for create in peers)
        rows.append([title, len(faces.labels), *map(percent, (eigen, whitened, peer_eigen, fisher, peer_fisher))])
    rows.append(["Published, in Wagner's guide to OpenCV, on its own crops", "", "", "", "81.8", "", "96.4"])
    return table(["", "Faces", "`eigenfaces`", "`pca`", "OpenCV Eigenfaces", "`lda`", "OpenCV Fisherfaces"], rows)


def draw_components():
    """Returns the mean kurtosis of the eigenfaces and of the independent images."""
    rows = load("london", ["pixels"]).features["pixels"].rows
    space, features = fit_pca(rows, UNMIXED), Pixels()
    strips = {
        "Eigenfaces": [features.picture(row) for row in space.components],
        "Independent images (ICA architecture I)": local_images(features, space),
    }
    figure = new_figure(9, 2.8)
    for part, (title, pictures) in zip(figure.subfigures(2, 1), strips.items(), strict=True):
        draw_strip(part, (title, [direction(picture) for picture in pictures[:COLUMNS]]))
    (DOCS / PICTURE).parent.mkdir(exist_ok=True)
    grey = cv2.imdecode(np.frombuffer(encoded(figure), np.uint8), cv2.IMREAD_GRAYSCALE)
    cv2.imwrite(str(DOCS / PICTURE), grey, [cv2.IMWRITE_PNG_COMPRESSION, 9])
    return [np.mean([kurtosis(picture, axis=None) for picture in pictures]) for pictures in strips.values()]


def covered(rows, cover):
    """A fifth of the faces, each with a fifth of its pixels hidden."""
    random = np.random.default_rng(0)
    faces = rows.reshape(-1, WINDOW_SIDE, WINDOW_SIDE).copy()
    for face in random.choice(len(faces), len(faces) // 5, replace=False):
        top, left = random.integers(0, WINDOW_SIDE - 28, 2)
        hidden = faces[face, 16:29] if "bar" in cover else faces[face, top : top + 28, left : left + 28]
        shade = {"black": 0, "white": 255, "grey": 128, "noise": random.integers(0, 256, hidden.shape)}
        shade["textured"] = (
            255 - rows[random.integers(len(rows))].reshape(faces[0].shape).T[: len(hidden), : hidden.shape[1]]
        )
        hidden[:] = shade[cover.split()[0]]
    return faces.reshape(rows.shape)


def robust_table(sets):
    def distance(a, b):
        return np.linalg.norm(a - a @ b.T @ b)

    ratios = {cover: [] for cover in COVERS}
    for faces in sets.values():
        rows = faces.features["pixels"].rows
        clean = fit_pca(rows, ROBUST_RANK).components
        for cover in COVERS:
            spoiled = covered(rows, cover)
            robust, plain = fit_robust_pca(spoiled, ROBUST_RANK)[0].space, fit_pca(spoiled, ROBUST_RANK)
            robust, plain = distance(robust.components, clean), distance(plain.components, clean)
            ratios[cover].append(f"{robust:.2f} / {plain:.2f} = {robust / plain:.2f}")
    return table(["Cover", *sets], [[cover, *row] for cover, row in ratios.items()])


def page():
    sets = {"ORL": load("orl"), "Yale": load("yale"), "Yale B": load("yaleb.h5")}
    comparisons = {
        name: compare(sets[name], protocol, list(METHOD_TITLES), CLASSIFIERS)
        for name, protocol in protocols(sets).items()
    }
    tested = [f"{comparison['tested']:,}" for comparison in comparisons.values()]
    eigen, independent = draw_components()
    return f"""# The methods compared

This page compares [the methods](evaluate.md#the-methods) on public faces. Each is fitted on the training faces alone,
with no starter and no network. `python -m benchmarks.comparison` writes it.

| Set | Credit | Split | Faces tested |
| --- | --- | --- | --- |
| ORL | Samaria and Harter 1994 | Photos 1-5 against 6-10 | {tested[0]} |
| Yale | Belhumeur et al. 1997 | 10-fold on detected faces, duplicates on one side | {tested[1]} |
| Yale B | Georghiades et al. 2001, Lee et al. 2005 | Light within 12° of frontal against the rest | {tested[2]} |

Figures are the percentage named rightly by nearest neighbour (nn) and by a linear SVM. On ORL and Yale, differences
of up to about four points are within chance. Yale B's test faces are lit unlike any training face, and there the SVM
often falls far behind the nearest neighbour, so its verdict says less.

## Pixels

{accuracy_table(comparisons, "pixels")}

## Gabor features

{accuracy_table(comparisons, "gabor")}

## Does ICA beat PCA?

{ica_section(comparisons)}

## Yale, leave-one-out, beside OpenCV

Pixels and nearest neighbour. OpenCV's recognisers get the same crops and splits, and keep all their components.
For its Fisherfaces that leaves a singular scatter within the classes when there are duplicates.

{leave_one_out_table(sets["Yale"])}

## Eigenfaces and independent images

![Eigenfaces cover the whole face, and each independent image a part of it]({PICTURE})

Both rows come from one space of {UNMIXED} components. The mean excess kurtosis of the pixels, which grows with
sparseness, is {eigen:.1f} for the eigenfaces and {independent:.1f} for the independent images. Computed from the Face
Research Lab London Set (DeBruine and Jones 2017, CC BY 4.0), aligned and turned grey.

## Robust PCA

A fifth of the faces have a fifth of their pixels covered. Each cell says how far the robust basis lies from the clean
one, divided by the same for plain PCA.
The distance is the root of the summed squared sines of the angles, for {ROBUST_RANK} components.
A textured patch is part of another face, turned and in negative.
The aim is 0.5 or less, and [Estimators](estimators.md#covered-faces) says where that fails.

{robust_table(sets)}
"""


if __name__ == "__main__":
    (DOCS / "methods.md").write_text(page(), encoding="utf-8")
