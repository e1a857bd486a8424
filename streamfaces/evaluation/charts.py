"""The report's charts: each has a panel for each kind of features, and a colour for each method."""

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
PANELS_ACROSS = 2

type Panel = Callable[[Any, list[Record]], None]


def chart(comparison: Record, panel: Panel) -> bytes:
    kinds = list(dict.fromkeys(result["features"] for result in comparison["results"]))
    across, down = min(len(kinds), PANELS_ACROSS), -(-len(kinds) // PANELS_ACROSS)
    figure, legend = new_figure(10, 3.9 * down), dict[str, Any]()
    for place, features in enumerate(kinds, 1):
        axes = figure.add_subplot(down, across, place, sharex=figure.axes[0] if figure.axes else None)
        axes.set_title(features_title(features), parse_math=False)
        panel(axes, [result for result in comparison["results"] if result["features"] == features])
        handles, labels = axes.get_legend_handles_labels()
        legend |= zip(labels, handles, strict=True)
    figure.legend(legend.values(), legend, loc="outside right center", frameon=False)
    return encoded(figure)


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
    axes.set_xticks([tick for tick in (1, 2, 5, 10, 20, 50, 100, 200, 400) if 1 < tick <= axes.get_xlim()[1]])
    plain(axes, "components", "right, %")


def against_strangers(axes: Any, results: list[Record]) -> None:
    for result in results:
        if opened := result["open_set"]:
            style = {"color": COLOURS[result["method"]], "clip_on": False}
            axes.plot(
                *100 * np.array(opened["right_names_by_strangers_named"]).T, lw=1.2, label=result["method"], **style
            )
            axes.plot(100 * opened["strangers_named"], 100 * opened["right_names"], "o", mec="white", zorder=3, **style)
    axes.set_xscale("symlog", linthresh=0.1, linscale=0.3)
    axes.set(xticks=[0, 0.1, 0.5, 1, 5, 10, 50], xlim=(0, 50), ylim=(0, 102))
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
