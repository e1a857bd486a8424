"""Writes docs/accuracy.md: `python -m benchmarks.accuracy`. Takes about ten minutes on two cores."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from copy import replace
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import protocols
from benchmarks.clip_trials import ClipScore, enrolled, frames_of, galleries, watched
from benchmarks.common import machine, table
from benchmarks.photo_trials import Trial
from benchmarks.starter import basis_of
from benchmarks.watch import network
from streamfaces import Recognizer
from streamfaces.faces.crops import window_of
from streamfaces.model.creation import new_model
from streamfaces.model.gallery import Gallery
from streamfaces.model.model import Model
from streamfaces.sources.arrays import ArraySource
from streamfaces.system.process_settings import single_threaded

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
SETS = {
    "London": protocols.london,
    "ORL": protocols.orl,
    "Yale": protocols.yale,
    "Yale B": protocols.yale_b,
    "LFW": protocols.lfw,
}
CONFIGURATIONS = ("Gabor, YuNet", "Gabor, cascade", "MobileFaceNet")
PEERS = {"Eigenfaces": "EigenFaceRecognizer", "Fisherfaces": "FisherFaceRecognizer", "LBPH": "LBPHFaceRecognizer"}
ROT_FRAMES = 100_000


def blank_model(configuration: str) -> Model:
    if configuration == "MobileFaceNet":
        return new_model(**network())
    return new_model(detector=configuration.removeprefix("Gabor, ").lower())


def photo_figures(configuration: str, name: str) -> dict[str, object]:
    model, photos = blank_model(configuration), SETS[name]()
    if name == "LFW" and configuration != "MobileFaceNet":
        model = Model.build(model.settings, basis_of(protocols.lfw_split().training), model.gallery)
    with single_threaded():
        trial = Trial.of(model, photos)
        figures = {"defaults": trial.at_defaults(), configuration: _closest(trial)}
        if configuration == CONFIGURATIONS[0]:
            figures |= {"Gabor without the ICA stage": _closest(_without_ica(trial))} | _peers(trial)
            pixels = Trial.of(new_model(features="pixels"), [photo for photo in photos if photo.role != "stranger"])
            figures["Pixels"] = f"{pixels.rank_one():.1f}"
            figures["Pixels without the ICA stage"] = f"{_without_ica(pixels).rank_one():.1f}"
            if name in ("London", "ORL", "Yale B"):
                figures["learning"] = _learning(trial, photos)
    return figures


def _closest(trial: Trial) -> str:
    return f"{trial.rank_one():.1f} / {trial.dir_at_one_percent():.1f}"


def _without_ica(trial: Trial) -> Trial:
    return trial.under(replace(trial.model, basis=trial.model.basis.limited(trial.model.basis.space.rank, 0)))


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


def clip_figures(configuration: str) -> dict[int, list[ClipScore]]:
    model = blank_model(configuration)
    return {size: [watched(enrolled(model, gallery), gallery) for gallery in galleries(size)] for size in (1, 2, 4)}


def long_watch() -> list[list[object]]:
    people, gallery = protocols.signers(), galleries(2)[0]
    recognizer, rows = enrolled(new_model(), gallery), []
    strangers = [clip for name, clips in people.items() if name not in gallery for clip in clips]
    stages = {"At the start": [], "After one enrolled person": people["A"], "Then after strangers": strangers}
    for stage, clips in stages.items():
        frames = cycle(image for clip in clips for image in frames_of(clip))
        for _ in range(20):  # separate runs learn more than one long run, as each begins with an empty reservoir
            for _ in recognizer.watch(islice(frames, ROT_FRAMES // 20)):
                pass
        tally = watched(recognizer, gallery, learn=False)
        rows.append([stage, f"{recognizer.model.basis.faces_seen:,}", _pair(tally.right, tally.strangers_named)])
    return rows


def _pair(right: float, named: float) -> str:
    return f"{right:.1f} / {named:.2f}"


def page() -> str:
    with ProcessPoolExecutor(2) as pool:
        rot = pool.submit(long_watch)
        clip_jobs = {kind: pool.submit(clip_figures, kind) for kind in CONFIGURATIONS}
        jobs = {
            (kind, name): pool.submit(photo_figures, kind, name) for name in reversed(SETS) for kind in CONFIGURATIONS
        }
        photos = {key: job.result() for key, job in jobs.items()}
    defaults, pairs = [], []
    for kind, job in clip_jobs.items():
        tallies = job.result()
        pooled = sum((tally for group in tallies.values() for tally in group), ClipScore(Counter()))
        cells = [_pair(*photos[kind, name]["defaults"]) for name in SETS]
        defaults.append([kind, _pair(pooled.right, pooled.strangers_named), *cells])
        worst = min(tally.right for tally in tallies[2]), max(tally.strangers_named for tally in tallies[2])
        pairs.append([kind, _pair(*worst), pooled.confused])
    figures = {name: {k: v for kind in CONFIGURATIONS for k, v in photos[kind, name].items()} for name in SETS}
    titles = [*CONFIGURATIONS, "Gabor without the ICA stage", "Pixels", "Pixels without the ICA stage"]
    titles += [f"OpenCV {title}" for title in PEERS]
    learning = [
        [name, *(f"{x:.1f}" for x in found["learning"])] for name, found in figures.items() if "learning" in found
    ]
    return (
        Path(__file__)
        .with_name("accuracy_page.md")
        .read_text()
        .format(
            machine=machine(),
            defaults=table(["", "Signers", *SETS], defaults),
            pairs=table(
                ["", "Worst of the ten pairs", "Frames with another enrolled person's name, all galleries"], pairs
            ),
            closest=table(["", *SETS], [[title, *(figures[name].get(title, "") for name in SETS)] for title in titles]),
            learning=table(["", "Starter", "After watching"], learning),
            rot=table(["", "Faces learned", "Right name / strangers named"], rot.result()),
        )
    )


if __name__ == "__main__":
    PAGE.write_text(page())
