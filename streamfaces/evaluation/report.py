"""A comparison as one HTML page that loads nothing and runs nothing."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from html import escape

from streamfaces.evaluation import charts
from streamfaces.evaluation.comparison import Record
from streamfaces.evaluation.faces import LabelledFaces
from streamfaces.evaluation.tables import (
    MEANINGS,
    Cells,
    classifier_cells,
    features_title,
    headline,
    model_cells,
    recommendation_title,
    skipped_lines,
    unmeasured_lines,
)
from streamfaces.model.matching.method_names import METHOD_TITLES

SHOWN_CONFUSIONS = 24
SHOWN_LINES = 200
NETWORK_NOTE = "The network decides most of a score, so the methods differ more under --network none."
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; line-height: 1.25 } h2 { margin: 2.5rem 0 0.3rem; line-height: 1.25 }
h3 { margin: 2rem 0 0.3rem } p, small, dd { color: #555 }
#recommendation { padding: 0.2rem 1rem; border: 2px solid #0072b2; border-radius: 10px }
#recommendation h2 { margin-top: 0.8rem; font-size: 1.25rem }
pre { padding: 0.6rem 0.8rem; border-radius: 6px; background: #f1f3f4; white-space: pre-wrap; user-select: all }
.beside { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 24rem), 1fr)); gap: 1rem 2rem;
  align-items: start }
.chart { width: 100%; max-width: 28rem } .wide { overflow-x: auto }
table { border-spacing: 0; width: 100%; white-space: nowrap; font-size: 0.9rem; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.4rem; text-align: right; border-bottom: 1px solid #e4e4e4 }
thead { white-space: normal; overflow-wrap: normal; vertical-align: bottom }
tr { background: #fff } tr.best { background: #e8f3fa; font-weight: 600 } tbody th { font-weight: inherit }
th:first-child { position: sticky; left: 0; background: inherit; text-align: left }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.2rem 1rem; font-size: 0.9rem } dd { margin: 0 }
.faces { display: grid; grid-template-columns: repeat(auto-fill, minmax(14rem, 1fr)); gap: 1rem }
figure { margin: 0; font-size: 0.85rem } figure img { width: 31%; margin-right: 2%; border-radius: 4px }
figure img:last-of-type { outline: 2px solid #d55e00; outline-offset: -2px } small { display: block }
"""


def html_report(comparison: Record, faces: LabelledFaces) -> str:
    source, chosen = escape(comparison["source"]), comparison["recommendation"]
    models, results = comparison["models"], comparison["results"]
    methods = {model["method"]: METHOD_TITLES[model["method"]] for model in models}
    repeats = [f"{again} repeats {first}" for first, again in comparison["duplicates"]]
    rebuild = chosen["rebuild_command"]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>Methods compared on {source}</title><style>{STYLE}</style>
<h1>Methods compared on {source}</h1>
<section id="recommendation"><h2>{escape(recommendation_title(comparison))}</h2>
<p>{escape(chosen["reason"])}</p><pre>{escape(chosen["command"])}</pre>
{f"<p>Or, for a model that you have:</p><pre>{escape(rebuild)}</pre>" if rebuild else ""}</section>
<h2>As a model decides</h2>
<p>A new model of each kind was given {chosen["enrolled"]:,} faces of {chosen["people"]:,} people, and shown their
others at the threshold that it set itself. The recommended one is marked.
{NETWORK_NOTE if chosen["network"] else ""}</p>
{_tables(models, model_cells, chosen)}
{"".join(f"<p>{escape(line)}</p>" for line in unmeasured_lines(comparison))}
<details><summary>The methods</summary>{_glossary(methods)}</details>
{_against_strangers(models)}
<h2>The methods alone, under two classifiers</h2>
<p>This shows how well each method's coordinates set these people apart, with no starter, network or threshold.
It does not say which model is best.</p>
<p>{escape(" ".join([headline(comparison), *skipped_lines(comparison)]))}</p>
{_tables(results, classifier_cells)}
<h3>Accuracy</h3><p>With 95% intervals. Small differences within them are not to be trusted.</p>
{_charts(results, charts.accuracies, "Accuracy of each method")}
<h3>Accuracy against the number of components</h3>
<p>By nearest neighbour. ica, ppca and select also keep what their components leave out.</p>
{_charts(results, charts.by_components, "Accuracy against the number of components")}
<h3>Confusions</h3>{_confusions(comparison, faces)}
<h3>Times</h3><p>On one core. "fit" includes the PCA, and each classifier the projection of all faces.
All folds together took {comparison["seconds"]:.1f} s.</p>
{_charts(results, charts.times, "Time per fold")}
{_listing("Duplicates", repeats)}{_listing("Passed over", comparison["passed_over"])}
</html>
"""


def _tables(entries: list[Record], cells_of: Callable[[Record], Cells], marked: Record | None = None) -> str:
    """One for each kind of features, and then what their columns mean."""
    headings, tables = list(cells_of(entries[0])), []
    for features in dict.fromkeys(entry["features"] for entry in entries):
        rows = []
        for entry in (entry for entry in entries if entry["features"] == features):
            is_marked = marked and (marked["features"], marked["method"]) == (features, entry["method"])
            cells = "".join(f"<td>{cell}" for cell in cells_of(entry).values())
            rows.append(f"""<tr{' class="best"' if is_marked else ""}><th scope="row">{entry["method"]}{cells}""")
        heading = "".join(f'<th scope="col">{escape(text)}' for text in (features_title(features), *headings))
        tables.append(f'<div class="wide" tabindex="0"><table><thead><tr>{heading}<tbody>{"".join(rows)}</table></div>')
    meanings = _glossary({heading: MEANINGS[heading] for heading in headings})
    return f'<div class="beside">{"".join(tables)}</div>{meanings}'


def _against_strangers(models: list[Record]) -> str:
    measured = [model for model in models if model["open_set"] and model["open_set"]["strangers"]]
    if not measured:
        return ""
    return f"""<h3>Right names against strangers named</h3>
<p>A dot marks the model's own threshold, and its line shows what moving that threshold gives.</p>
{_charts(measured, charts.against_strangers, "Right names against strangers named")}"""


def _glossary(meanings: dict[str, str]) -> str:
    return f"<dl>{''.join(f'<dt>{word}<dd>{escape(meaning)}' for word, meaning in meanings.items())}</dl>"


def _charts(entries: list[Record], panel: charts.Panel, text: str) -> str:
    pictures = (
        f'<img class="chart" alt="{text}, on {escape(title)}" src="{_address(picture, "png")}">'
        for title, picture in charts.charts(entries, panel).items()
    )
    return f'<div class="beside">{"".join(pictures)}</div>'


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
