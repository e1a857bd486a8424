"""Writes docs/accuracy.md: `python -m benchmarks.accuracy`. Takes about twenty minutes on two cores."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from copy import replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import conditions, protocols, summaries
from benchmarks.clip_trials import ClipScore, enrolled, enrolled_from_one_frame, frames_of, galleries, watched
from benchmarks.common import data_folder, machine, table
from benchmarks.history import grouping
from benchmarks.photo_trials import GALLERY_SIZES, Trial
from benchmarks.starter import held_out_model
from streamfaces import Recognizer
from streamfaces.faces.crops import window_of
from streamfaces.model.creation import new_model
from streamfaces.model.gallery import Gallery
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.sources.arrays import ArraySource

SETS = {
    "LFW": protocols.lfw,
    "London": protocols.london,
    "ORL": protocols.orl,
    "Yale": protocols.yale,
    "Yale B": protocols.yale_b,
    "Signers": protocols.signer_frames,
}
OPINIONS = {"Eigenfaces alone": Trial.eigenfaces_alone, "SFace alone": Trial.network_alone, "Both": lambda trial: trial}
CONFIGURATIONS = {
    "Defaults": {},
    "`--network none`": {"network": "none"},
    "And the cascade": {"network": "none", "detector": "cascade"},
}
ENROLMENTS = {"a clip": enrolled, "one frame": enrolled_from_one_frame}
PEERS = {"Eigenfaces": "EigenFaceRecognizer", "Fisherfaces": "FisherFaceRecognizer", "LBPH": "LBPHFaceRecognizer"}
ROT_FRAMES, ROT_RUNS = 50_000, 10
WORST_SHOWN = 2  # conditions, by each of a row's four figures

type Figures = dict[str, dict[str, object]]  # for each table, one column's cells by the titles of their rows


class Outcome(NamedTuple):
    """Percentages: of the enrolled people's faces that got the right name, and of strangers' faces that got any."""

    right: float
    named: float

    def __str__(self) -> str:
        return f"{self.right:.1f} / {self.named:.2f}"


def photo_figures(name: str) -> Figures:
    photos = SETS[name]()
    trial = Trial.of(held_out_model() if name == "LFW" else new_model(), photos)
    figures = {
        key: {title: Outcome(*judge(enrolment).at_defaults()) for title, judge in OPINIONS.items()}
        for key, enrolment in (("one", trial.from_one_photo()), ("several", trial))
    }
    if name == "London":
        del figures["several"]
    if name == "Signers":
        return figures
    alone = trial.eigenfaces_alone()
    pixels = Trial.of(new_model(features="pixels"), [photo for photo in photos if photo.role != "stranger"])
    figures["closest"] = {title: _closest(judge(trial)) for title, judge in OPINIONS.items()} | {
        "Pixels": f"{pixels.rank_one():.1f}",
        **_peers(trial),
    }
    if name in ("London", "ORL", "Yale B"):
        before, after = _learning(alone, photos)
        figures["learning"] = {"With the starter": f"{before:.1f}", "After watching": f"{after:.1f}"}
    return figures


def _closest(trial: Trial) -> str:
    return f"{trial.rank_one():.1f} / {trial.dir_at_one_percent():.1f}"


def _without_ica(trial: Trial) -> Trial:
    return trial.under(replace(trial.model, settings=replace(trial.model.settings, ica=0)))


def _peers(trial: Trial) -> dict[str, str]:
    windows = np.array([window_of(crop).round() for crop in trial.crops], np.uint8)
    labels = np.unique(trial.people, return_inverse=True)[1].astype(np.int32)
    gallery, probes, figures = (trial.roles == "enrol") & trial.found, trial.roles == "probe", {}
    for title, kind in PEERS.items():
        if title == "Fisherfaces" and gallery.sum() <= len(trial.names):
            continue  # it needs several photos of a person
        peer = getattr(cv2.face, kind).create()
        peer.train(list(windows[gallery]), labels[gallery])
        said = np.array([peer.predict(window)[0] for window in windows[probes]])
        figures[f"OpenCV {title}"] = f"{100 * np.mean((said == labels[probes]) & trial.found[probes]):.1f}"
    return figures


def _learning(trial: Trial, photos: list[protocols.Photo]) -> tuple[float, float]:
    """DIR@1% on one half of the people, before and after watching the other half; the mean of both ways."""
    pairs = []
    for half in (0, 1):
        watcher, others = Recognizer(trial.model.with_gallery(Gallery())), set(trial.names[half::2])
        source = ArraySource([photo.image for photo in photos if photo.person in others])
        source.still = True
        for _ in watcher.watch(source):
            pass
        held_out = trial.only(trial.names[1 - half :: 2])
        pairs.append([held_out.dir_at_one_percent(), held_out.under(watcher.model).dir_at_one_percent()])
    return tuple(np.mean(pairs, axis=0))


def clip_row(configuration: str, enrolment: str) -> list[object]:
    model, enrol = new_model(**CONFIGURATIONS[configuration]), ENROLMENTS[enrolment]
    scores = {size: [watched(enrol(model, gallery), gallery) for gallery in galleries(size)] for size in (1, 2, 4)}
    pooled = sum((score for group in scores.values() for score in group), ClipScore(Counter()))
    worst = min(score.right for score in scores[2]), max(score.strangers_named for score in scores[2])
    cells = Outcome(pooled.right, pooled.strangers_named), Outcome(*worst), f"{pooled.prompt:.0f}", pooled.confused
    return [configuration, enrolment, *cells]


def other_clips() -> list[list[str]]:
    """Two people are named in one scene, and then each is watched in a scene of their own."""
    scenes, names, rows = data_folder() / "scenes", ("woman", "man"), []
    for configuration in list(CONFIGURATIONS)[:2]:
        recognizer, cells = Recognizer.create(**CONFIGURATIONS[configuration]), []
        for pick, name in enumerate(names, 1):
            recognizer.enroll(name, scenes / "both.gif", pick=pick)
        for name in names:
            results = recognizer.watch(scenes / f"{name}.gif")
            said = [face.name for result in results for face in result.faces if not face.flaw]
            cells.append(f"{100 * said.count(name) / len(said):.0f}")
        rows.append([configuration, *cells])
    return rows


def condition_row(condition: conditions.Condition) -> list:
    trial = Trial.of(new_model().with_framing(None), conditions.under(condition, protocols.london()))
    return _shared_row(condition, trial, conditions.FITTED)


def camera_row(condition: conditions.Condition) -> list:
    trial = Trial.of(new_model(), conditions.under(condition, protocols.signer_frames(slice(-1))))
    return _shared_row(condition, trial, conditions.FITTED_CAMERAS)


def _shared_row(condition: conditions.Condition, trial: Trial, fitted: list[conditions.Condition]) -> list:
    title = condition.__name__.replace("_", " ").capitalize() + "*" * (condition in fitted)
    return [title, *(Outcome(*judged.at_defaults()) for judged in (trial.eigenfaces_alone(), trial))]


def cover_row(condition: conditions.Condition) -> list[str]:
    photos = [photo for photo in protocols.lfw() if photo.role != "stranger"]
    covered = conditions.under(condition, [photo for photo in photos if photo.role == "probe"])
    trial = Trial.of(held_out_model(), [photo for photo in photos if photo.role == "enrol"] + covered)
    alone = trial.eigenfaces_alone()
    return [
        condition.__name__.capitalize(),
        *(f"{judged.rank_one():.1f} / {judged.true_pairs():.1f}" for judged in (_without_ica(alone), alone, trial)),
        f"{np.mean([alone.only(list(third)).rank_one() for third in np.array_split(alone.names, 3)]):.1f}",
    ]


def lightness_rows() -> list[list[object]]:
    photos, rows = protocols.london(), []
    fifths = [list(fifth) for fifth in np.array_split(protocols.london_by_lightness(), 5)]
    for light, condition in (("Studio", conditions.unchanged), ("Dim", conditions.dim)):
        probes = conditions.under(condition, [photo for photo in photos if photo.role == "probe"])
        trial = Trial.of(new_model(), [photo for photo in photos if photo.role == "enrol"] + probes)
        for title in ("Eigenfaces alone", "Both"):
            cells = (Outcome(*OPINIONS[title](trial.only(fifth)).at_defaults()) for fifth in fifths)
            rows.append([light, title, *cells])
    return rows


def long_watch() -> list[list[object]]:
    people, gallery = protocols.signers(), galleries(2)[0]
    recognizer, rows = enrolled(new_model(network="none"), gallery), []
    strangers = [clip for name, clips in people.items() if name not in gallery for clip in clips]
    stages = {"At the start": [], "After one enrolled person": people["A"], "Then after strangers": strangers}
    for stage, clips in stages.items():
        frames = cycle(image for clip in clips for image in frames_of(clip))
        # Separate runs learn more than one long run, as each begins with an empty reservoir.
        for _ in range(ROT_RUNS):
            for _ in recognizer.watch(islice(frames, ROT_FRAMES // ROT_RUNS)):
                pass
        tally = watched(recognizer, gallery, learn=False)
        rows.append([stage, f"{recognizer.model.basis.faces_seen:,}", Outcome(tally.right, tally.strangers_named)])
    return rows


def _table_of(key: str, figures: dict[str, Figures]) -> str:
    columns = {name: own[key] for name, own in figures.items() if key in own}
    titles = dict.fromkeys(title for column in columns.values() for title in column)
    return table(["", *columns], [[title, *(column.get(title, "") for column in columns.values())] for title in titles])


def _on_one_core() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)


def measure() -> dict:
    with ProcessPoolExecutor(2, initializer=_on_one_core) as pool:
        photos = pool.map(photo_figures, SETS)
        single = {"rot": long_watch, "scenes": other_clips, "lightness": lightness_rows, "groups": grouping.report}
        running = {name: pool.submit(work) for name, work in single.items()}
        ways = [(configuration, "a clip") for configuration in CONFIGURATIONS] + [("Defaults", "one frame")]
        covers = conditions.unchanged, conditions.mask, conditions.sunglasses, conditions.hand
        rows = {
            "clips": pool.map(clip_row, *zip(*ways, strict=True)),
            "covers": pool.map(cover_row, covers),
            "cameras": pool.map(camera_row, conditions.FITTED_CAMERAS + conditions.HELD_OUT_CAMERAS),
            "shared": pool.map(condition_row, conditions.FITTED + conditions.HELD_OUT),
        }
    return {
        "photos": dict(zip(SETS, photos, strict=True)),
        **{name: future.result() for name, future in running.items()},
        **{name: list(made) for name, made in rows.items()},
    }


def _leading_table(lfw: Figures, clips: list[list]) -> str:
    video = {(configuration, enrolment): pooled for configuration, enrolment, pooled, *_ in clips}
    rows = [
        ("Webcam video", "Defaults", "One frame", video["Defaults", "one frame"]),
        ("News photos (LFW)", "Defaults", "One photo", lfw["one"]["Both"]),
        ("Webcam video", "Eigenfaces alone", "One clip", video["`--network none`", "a clip"]),
        ("News photos (LFW)", "Eigenfaces alone", "Five photos", lfw["several"]["Eigenfaces alone"]),
    ]
    return table(
        ["Faces in", "Judged by", "Enrolled from", "Right name", "Strangers named"],
        [[*words, f"{outcome.right:.1f}%", f"{outcome.named:.2f}%"] for *words, outcome in rows],
    )


def _worst_conditions(rows: list[list]) -> str:
    """The rows with the fewest right names or the most named strangers, and a sentence that bounds the others."""
    worst = set()
    for column in (1, 2):
        outcomes = {row[0]: row[column] for row in rows}
        worst.update(sorted(outcomes, key=lambda title: outcomes[title].right)[:WORST_SHOWN])
        worst.update(sorted(outcomes, key=lambda title: -outcomes[title].named)[:WORST_SHOWN])
    others = [row for row in rows if row[0] not in worst]
    alone, both = (
        f"at least {min(row[column].right for row in others):.1f}% of faces rightly and at most "
        f"{max(row[column].named for row in others):.2f}% of strangers"
        for column in (1, 2)
    )
    return (
        table(["London", "Eigenfaces alone", "Both"], [row for row in rows if row[0] in worst])
        + f"\n\nThose are the worst of {len(rows)} conditions. Under the others, both together name {both}. "
        f"Eigenfaces alone name {alone}."
    )


def page(measured: dict) -> str:
    both_ways = ["Eigenfaces alone", "Both"]
    headers = {
        "clips": ["", "Enrolled from", "All galleries", "Worst pair", "Named in the fifth frame", "Frames confused"],
        "scenes": ["", "The woman", "The man"],
        "cameras": ["Signers", *both_ways],
        "covers": ["", "Eigenfaces without the ICA stage", *both_ways, "Eigenfaces alone, 37 people"],
        "lightness": ["Light", "", "Darkest", "2", "3", "4", "Lightest"],
        "rot": ["", "Faces learned", "Right name / strangers named"],
    }
    template = Path(__file__).with_name("accuracy_page.md").read_text("utf-8")
    return template.format(
        machine=machine(),
        leading=_leading_table(measured["photos"]["LFW"], measured["clips"]),
        shared=_worst_conditions(measured["shared"]),
        groups=measured["groups"].strip(),
        wrong_names=DEFAULT_WRONG_NAMES,
        gallery_sizes=", ".join(map(str, GALLERY_SIZES[:-1])) + f" and {GALLERY_SIZES[-1]}",
        rot_frames=ROT_FRAMES,
        rot_runs=ROT_RUNS,
        **{key: _table_of(key, measured["photos"]) for key in ("one", "several", "closest", "learning")},
        **{key: table(header, measured[key]) for key, header in headers.items()},
    )


if __name__ == "__main__":
    summaries.ACCURACY.write_text(page(measure()), "utf-8")
    summaries.write()
