"""A comparison as one HTML page that loads nothing and runs nothing."""

from base64 import b64encode
from collections import Counter
from html import escape

from streamfaces.evaluation import charts
from streamfaces.evaluation.comparison import Record
from streamfaces.evaluation.faces import LabelledFaces
from streamfaces.evaluation.tables import headline, skipped_lines, table_of
from streamfaces.model.matching.method_names import METHOD_TITLES

SHOWN_CONFUSIONS = 24
SHOWN_LINES = 200
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2.5rem 0 0.3rem } p, small, dd { color: #555 } .chart { width: 100% } .wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; white-space: nowrap; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.6rem; text-align: right; border-bottom: 1px solid #e4e4e4 }
:is(th, td):nth-child(-n + 2) { text-align: left } .best { background: #e8f3fa; font-weight: 600 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1rem } dd { margin: 0 }
.faces { display: grid; grid-template-columns: repeat(auto-fill, minmax(14rem, 1fr)); gap: 1rem }
figure { margin: 0; font-size: 0.85rem } figure img { width: 31%; margin-right: 2%; border-radius: 4px }
figure img:last-of-type { outline: 2px solid #d55e00; outline-offset: -2px } small { display: block }
"""


def html_report(comparison: Record, faces: LabelledFaces) -> str:
    source = escape(comparison["source"])
    methods = dict.fromkeys(result["method"] for result in comparison["results"])
    glossary = "".join(f"<dt>{method}<dd>{METHOD_TITLES[method]}" for method in methods)
    repeats = [f"{again} repeats {first}" for first, again in comparison["duplicates"]]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>Methods compared on {source}</title><style>{STYLE}</style>
<h1>Methods compared on {source}</h1>
<p>{escape(" ".join([headline(comparison), *skipped_lines(comparison)]))}</p>
{_table(comparison)}
<p>nn is the nearest neighbour and svm a linear support vector machine, both on cosines. The best row of each kind
of features is marked. "named" and "strangers" are explained below.</p>
<details><summary>The methods</summary><dl>{glossary}</dl></details>
<h2>Accuracy</h2><p>With 95% intervals. Small differences within them are not to be trusted.</p>
{_chart(comparison, charts.accuracies, "Accuracy of each method")}
<h2>Accuracy against the number of components</h2>
<p>By nearest neighbour. ica, ppca and select also keep what their components leave out.</p>
{_chart(comparison, charts.by_components, "Accuracy against the number of components")}
<h2>Right names against strangers named</h2>
<p>Half of the people are enrolled and matched as in a model; the others are strangers. Then the halves swap.
A dot marks the self-set threshold, and its line shows what moving that threshold gives. No starter basis is
used here; with one, a gabor model names many more at that threshold.</p>
{_chart(comparison, charts.against_strangers, "Right names against strangers named")}
<h2>Confusions</h2>{_confusions(comparison, faces)}
<h2>Times</h2><p>On one core. "fit" includes the PCA, and each classifier the projection of all faces.
The whole comparison took {comparison["seconds"]:.1f} s.</p>
{_chart(comparison, charts.times, "Time per fold")}
{_listing("Duplicates", repeats)}{_listing("Passed over", comparison["passed_over"])}
</html>
"""


def _table(comparison: Record) -> str:
    heading, *rows = table_of(comparison)
    results = comparison["results"]
    peaks = [max(scored["accuracy"] for scored in result["classifiers"].values()) for result in results]
    best = {result["features"]: peak for peak, result in sorted(zip(peaks, results, strict=True), key=lambda p: p[0])}
    lines = ["<tr>" + "".join(f"<th>{escape(cell)}" for cell in heading)]
    for row, result, peak in zip(rows, results, peaks, strict=True):
        opening = '<tr class="best">' if peak == best[result["features"]] else "<tr>"
        lines.append(opening + "".join(f"<td>{escape(cell)}" for cell in row))
    return f'<div class="wide"><table>{"".join(lines)}</table></div>'


def _chart(comparison: Record, panel: charts.Panel, text: str) -> str:
    return f'<img class="chart" alt="{text}" src="{_address(charts.chart(comparison, panel), "png")}">'


def _confusions(comparison: Record, faces: LabelledFaces) -> str:
    """The faces that the most runs get wrong, each with the name it gets most often."""
    runs = [(result, scored) for result in comparison["results"] for scored in result["classifiers"].values()]
    wrong: dict[str, Counter[str]] = {}
    for _, scored in runs:
        for confusion in scored["confusions"]:
            wrong.setdefault(confusion["face"], Counter())[confusion["named"]] += 1
    if not wrong:
        return "<p>Every method named every face rightly.</p>"
    numbers = {origin: face for face, origin in enumerate(faces.origins)}
    cards = []
    for origin, names in sorted(wrong.items(), key=lambda entry: -entry[1].total())[:SHOWN_CONFUSIONS]:
        face, named = numbers[origin], names.most_common(1)[0][0]
        shown = face, _closest(faces, face, faces.labels[face]), _closest(faces, face, faces.names.index(named))
        pictures = "".join(f'<img alt="" src="{_address(faces.portraits[each], "jpeg")}">' for each in shown)
        cards.append(
            f"<figure>{pictures}<figcaption><bdi>{escape(faces.names[faces.labels[face]])}</bdi> taken for "
            f"<bdi>{escape(named)}</bdi><small>{escape(origin)}: wrong in {names.total()} of {len(runs)}</small>"
            "</figcaption></figure>"
        )
    return (
        f"<p>{len(cards)} of the {len(wrong):,} faces that any method and classifier got wrong, the hardest first. "
        f"Beside each are the most alike face of the right person "
        f'and, framed, of the wrong one.</p><div class="faces">{"".join(cards)}</div>'
    )


def _closest(faces: LabelledFaces, face: int, person: int) -> int:
    rows = next(iter(faces.features.values())).rows
    (others,) = ((faces.labels == person) & (faces.groups != faces.groups[face])).nonzero()
    return int(others[((rows[others] - rows[face]) ** 2).sum(axis=1).argmin()])


def _listing(title: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - SHOWN_LINES:,} more, which the JSON file lists"] if len(lines) > SHOWN_LINES else []
    items = "".join(f"<li>{escape(line)}" for line in [*lines[:SHOWN_LINES], *more])
    return f"<h2>{title}</h2><ul>{items}</ul>" if lines else ""


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
