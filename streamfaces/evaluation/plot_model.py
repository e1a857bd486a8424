"""A picture of what a model has learned: mean face, components, spectrum, reconstructions and telling features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from streamfaces.demo import portrait
from streamfaces.evaluation.figures import new_figure, plain
from streamfaces.faces.crops import decode_crops, window_of
from streamfaces.faces.features.base import Features
from streamfaces.model.matching.methods import FEATURES_KEPT
from streamfaces.model.matching.variants import BlendedMetric
from streamfaces.model.model import Model
from streamfaces.model.projection import rows_of
from streamfaces.model.training import TRAINING_PEOPLE
from streamfaces.subspace.bartlett import independent_images
from streamfaces.subspace.batch import Projection
from streamfaces.subspace.classes import class_statistics, variance_ratios
from streamfaces.subspace.pca import Eigenspace

COLUMNS = 8
UNMIXED = 48  # eigenfaces that architecture I is drawn from
RECONSTRUCTED = 2  # people
METHOD_IMAGES = {"lda": "Fisherfaces", "lpp": "Laplacianfaces"}


@dataclass(frozen=True, eq=False)
class Tile:
    picture: np.ndarray
    caption: str = ""
    colours: str = "gray"
    limits: tuple[float | None, float | None] = (None, None)


type Strip = tuple[str, Sequence[Tile]]


def plot_model(model: Model) -> Any:
    """The figure, for a model whose basis has components."""
    strips, ratios = _strips(model), _ratios(model)
    figure = new_figure(11, 3.2 + 1.62 * len(strips))
    top, *parts = figure.subfigures(1 + len(strips), 1, height_ratios=[3.2, *[1.62] * len(strips)])
    maps = [("Mean face", Tile(model.features.picture(model.basis.space.mean)))]
    if ratios is not None:
        kept = (ratios >= np.quantile(ratios, 1 - FEATURES_KEPT)).astype(np.float32)
        most = float(np.quantile(ratios := model.features.map_of(ratios), 0.99))
        maps += [("Class-variance ratio", Tile(ratios, colours="magma", limits=(None, most)))]
        maps += [("The half that select keeps", Tile(model.features.map_of(kept), limits=(0, 1)))]
    *squares, chart = top.subplots(1, len(maps) + 1, width_ratios=[1] * len(maps) + [4.6 - len(maps)])
    for axes, (title, tile) in zip(squares, maps, strict=True):
        _draw(axes, tile)
        axes.set_title(title, fontsize=11)
    _spectrum(chart, model)
    for part, strip in zip(parts, strips, strict=True):
        draw_strip(part, strip)
    return figure


def draw_strip(part: Any, strip: Strip) -> None:
    title, tiles = strip
    part.suptitle(title, x=0.008, ha="left", fontsize=11)
    for place, axes in enumerate(part.subplots(1, COLUMNS)):
        axes.set_axis_off()
        if place < len(tiles):
            _draw(axes, tiles[place])


def direction(picture: np.ndarray) -> Tile:
    """Zero is mid-grey, so that a local image looks local."""
    peak = float(np.quantile(np.abs(picture), 0.998)) or 1.0
    return Tile(picture, limits=(-peak, peak))


def local_images(features: Features, space: Eigenspace) -> list[np.ndarray]:
    """Architecture I's images, with those inside the face before those of hair and background."""

    def inner_share(picture: np.ndarray) -> float:
        inner = slice(len(picture) // 5, -(len(picture) // 8))
        return float((picture[inner, len(picture) // 6 : -(len(picture) // 6)] ** 4).sum() / (picture**2).sum() ** 2)

    pictures = map(features.picture, independent_images(space.truncated(UNMIXED))[0].images)
    return sorted(pictures, key=inner_share, reverse=True)


def _strips(model: Model) -> list[Strip]:
    space, metric = model.basis.space.truncated(model.settings.components), model.matcher.metric
    directions = {"Eigenfaces": space.components}
    if len(model.basis.unmixing):
        directions["Independent components (architecture II)"] = model.basis.independent_components()
    if (title := METHOD_IMAGES.get(model.settings.method)) and isinstance(metric, BlendedMetric):
        (directions[title],) = (step.filters for step in metric.steps if isinstance(step, Projection))
    picture = model.features.picture
    strips: list[Strip] = [
        (title, [direction(picture(row)) for row in rows[:COLUMNS]]) for title, rows in directions.items()
    ]
    if model.features.reads_window and space.rank > 1:
        local = local_images(model.features, space)[:COLUMNS]
        strips.insert(1, ("Independent images (architecture I)", [direction(image) for image in local]))
    counts = np.unique(np.geomspace(min(2, space.rank), space.rank, COLUMNS - 2).round().astype(int))
    for crop in _examples(model):
        row = model.features(crop[None])[0]
        tiles = [Tile(window_of(crop), "face"), Tile(picture(row), "features")]
        for count in counts:
            part = space.truncated(count)
            tiles.append(Tile(picture(part.reconstruct(part.project(row))), str(count)))
        strips.append(("Reconstruction from more and more components", tiles))
    return strips


def _examples(model: Model) -> np.ndarray:
    """Enrolled faces, or else the demo's."""
    if model.gallery:
        return decode_crops(person.samples[0] for person in model.gallery.people[:RECONSTRUCTED])
    extractor = model.extractor(cropped=False)
    return np.array([face.crop for name in ("collins", "hopper") for face in extractor.in_picture(portrait(name))[:1]])


def _ratios(model: Model) -> np.ndarray | None:
    varied = islice((person for person in model.gallery if len(person.samples) > 1), TRAINING_PEOPLE)
    people = [rows_of(model.settings.features, person.samples) for person in varied]
    if len(people) < 2:
        return None
    labels = np.repeat(np.arange(len(people)), [len(rows) for rows in people])
    return variance_ratios(class_statistics(np.concatenate(people), labels))


def _draw(axes: Any, tile: Tile) -> None:
    axes.imshow(tile.picture, cmap=tile.colours, vmin=tile.limits[0], vmax=tile.limits[1])
    axes.set_axis_off()
    if tile.caption:
        backing = {"color": "black", "alpha": 0.65, "pad": 1.5, "linewidth": 0}
        axes.text(0.03, 0.04, tile.caption, transform=axes.transAxes, color="white", fontsize=8, bbox=backing)


def _spectrum(axes: Any, model: Model) -> None:
    space = model.basis.space.truncated(model.settings.components)
    shares, places = 100 * space.variances / space.total_variance, np.arange(1, space.rank + 1)
    axes.semilogy(places, shares, ".-", ms=2, color="#0072b2", label="each component")
    axes.semilogy(places, shares.cumsum(), color="#d55e00", label=f"together: {shares.sum():.0f}%")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_title("Variance spectrum", fontsize=11)
    axes.legend(frameon=False, loc="center right")
    plain(axes, "components", "variance, %")
