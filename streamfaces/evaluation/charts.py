"""The report's charts: one for each kind of features, with a colour for each method."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamfaces.evaluation.comparison import Record
from streamfaces.evaluation.figures import encoded, new_figure, plain
from streamfaces.evaluation.tables import features_title
from streamfaces.model.matching.method_names import METHOD_TITLES

PALETTE = "#000000 #0072b2 #56b4e9 #999999 #d55e00 #e69f00 #8c564b #009e73 #8bc34a #cc79a7 #7b3fb5".split()  # noqa: SIM905
COLOURS = dict(zip(METHOD_TITLES, PALETTE, strict=True))
CLASSIFIER_STYLES = {"nn": ("#0072b2", "o"), "svm": ("#d55e00", "s")}
SIZE, DOTS_PER_INCH = (4.0, 4.4), 190  # inches

type Panel = Callable[[Any, list[Record]], None]


def charts(entries: list[Record], panel: Panel) -> dict[str, bytes]:
    """One for each kind of features, and small, so that its text can be read on a phone. They share their scale."""
    figures, drawn = {}, []
    for features in dict.fromkeys(entry["features"] for entry in entries):
        figures[features_title(features)] = figure = new_figure(*SIZE, DOTS_PER_INCH)
        axes = figure.add_subplot()
        axes.set_title(features_title(features), parse_math=False)
        panel(axes, [entry for entry in entries if entry["features"] == features])
        figure.legend(loc="outside lower center", ncols=3, frameon=False, columnspacing=1, handlelength=1.5)
        drawn.append(axes)
    lows, highs = zip(*(axes.get_xlim() for axes in drawn), strict=True)
    for axes in drawn:
        axes.set_xlim(min(lows), max(highs))
    return {title: encoded(figure) for title, figure in figures.items()}


def accuracies(axes: Any, results: list[Record]) -> None:
    classifiers = list(results[0]["classifiers"])
    for place, classifier in enumerate(classifiers):
        scores = [result["classifiers"][classifier] for result in results]
        middles = 100 * np.array([scored["accuracy"] for scored in scores])
        reaches = np.abs(100 * np.array([scored["interval"] for scored in scores]).T - middles)
        heights = np.arange(len(results)) + 0.3 * (place - (len(classifiers) - 1) / 2)
        colour, marker = CLASSIFIER_STYLES[classifier]
        axes.errorbar(middles, heights, xerr=reaches, fmt=marker, color=colour, ms=4, lw=1, label=classifier)
    _list_methods(axes, results)
    plain(axes, "right, %")


def by_components(axes: Any, results: list[Record]) -> None:
    for result in results:
        counts, shares = np.reshape(result["accuracy_by_components"], (-1, 2)).T
        axes.plot(counts, 100 * shares, ".-", color=COLOURS[result["method"]], lw=1.2, label=result["method"])
    axes.set(xscale="log", ylim=(0, 102))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set_xticks([tick for tick in (2, 5, 10, 20, 50, 100, 400) if tick <= axes.get_xlim()[1]])
    plain(axes, "components", "right, %")


def against_strangers(axes: Any, results: list[Record]) -> None:
    for result in results:
        opened, style = result["open_set"], {"color": COLOURS[result["method"]], "clip_on": False}
        axes.plot(*100 * np.array(opened["right_names_by_strangers_named"]).T, lw=1.2, label=result["method"], **style)
        axes.plot(100 * opened["strangers_named"], 100 * opened["right_names"], "o", mec="white", zorder=3, **style)
    axes.set_xscale("symlog", linthresh=0.1, linscale=0.3)
    axes.set(xticks=[0, 0.1, 1, 10, 50], xlim=(0, 50), ylim=(0, 102))
    axes.xaxis.set_major_formatter("{x:g}")
    plain(axes, "strangers named, %", "right names, %")


def times(axes: Any, results: list[Record]) -> None:
    parts = {"fit": ("#777777", [result["fit_seconds_per_fold"] for result in results])}
    for name in results[0]["classifiers"]:
        parts[name] = (
            CLASSIFIER_STYLES[name][0],
            [result["classifiers"][name]["seconds_per_fold"] for result in results],
        )
    for place, (name, (colour, seconds)) in enumerate(parts.items()):
        heights = np.arange(len(results)) + 0.27 * (place - (len(parts) - 1) / 2)
        axes.barh(heights, 1000 * np.array(seconds), 0.25, color=colour, label=name)
    _list_methods(axes, results)
    plain(axes, "milliseconds per fold")


def _list_methods(axes: Any, results: list[Record]) -> None:
    axes.set_yticks(range(len(results)), [result["method"] for result in results])
    axes.set_ylim(len(results) - 0.4, -0.6)
