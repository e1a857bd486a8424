"""A comparison in words and rows, for the terminal and the report alike."""

from pathlib import Path

from streamfaces.evaluation.comparison import Record

TEXT_COLUMNS = 2
UNMEASURED = "-"
# What each column means. A model's three are measured as a model decides, and the others on the method alone.
MEANINGS = {
    "named %": "Test faces of enrolled people that a model gave the right name. Poor faces never get one.",
    "wrong %": "Those that it gave another person's name. The rest stayed unknown.",
    "strangers %": "Faces of people who were not enrolled that got a name. Half of the people are enrolled in turn.",
    "dims": "The number of coordinates that the method gives a face.",
    "nn % (95%)": "Test faces that the nearest neighbour names rightly, with the 95% interval. It always gives a name.",
    "svm % (95%)": "The same for a linear support vector machine. No model uses either classifier.",
    "fit s": "Processor seconds to fit the basis and the method in one fold.",
}
MODEL_COLUMNS = {"named %": "right_names", "wrong %": "wrong_names", "strangers %": "strangers_named"}

type Cells = dict[str, str]  # by heading


def headline(comparison: Record) -> str:
    repeats = len(comparison["duplicates"])
    duplicates = f"{repeats:,} duplicate{'s' * (repeats > 1)} kept beside the original" if repeats else "no duplicates"
    return (
        f"{comparison['faces']:,} faces of {comparison['people']:,} people, {duplicates}. "
        f"Split: {comparison['protocol']}, {comparison['tested']:,} faces tested."
    )


def features_title(features: str) -> str:
    return Path(features).name


def recommendation_title(comparison: Record) -> str:
    chosen = comparison["recommendation"]
    opinion = f"{features_title(chosen['network'])} as its" if chosen["network"] else "no"
    model = f"{chosen['method']} on {features_title(chosen['features'])} features, with {opinion} second opinion"
    return f"Keep the default: {model}" if chosen["is_default"] else f"Use {model}"


def model_cells(entry: Record) -> Cells:
    """For one of the `models` or `results`."""
    figures = entry["open_set"] or {}
    shares = {heading: figures.get(key) for heading, key in MODEL_COLUMNS.items()}
    return {heading: UNMEASURED if share is None else f"{100 * share:.1f}" for heading, share in shares.items()}


def classifier_cells(result: Record) -> Cells:
    cells = {"dims": str(result["dimensions"])}
    for name, scored in result["classifiers"].items():
        low, high = scored["interval"]
        cells[f"{name} % (95%)"] = f"{100 * scored['accuracy']:.1f} ({100 * low:.1f}-{100 * high:.1f})"
    return cells | {"fit s": f"{result['fit_seconds_per_fold']:.2f}"}


def table_of(comparison: Record) -> list[list[str]]:
    """The heading, and a row for each method on each kind of features."""
    rows = [
        {"features": features_title(result["features"]), "method": result["method"]}
        | model_cells(result)
        | classifier_cells(result)
        for result in comparison["results"]
    ]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def unmeasured_lines(comparison: Record) -> list[str]:
    """The reason for each gap in the models' columns."""
    models = comparison["models"]
    lines = [f"{UNMEASURED} in all three: {model['unready']}" for model in models if model["unready"]]
    if any(model["open_set"] and model["open_set"]["strangers_named"] is None for model in models):
        lines.append(f"{UNMEASURED} under strangers: such a model needs more faces or people than half of these.")
    return list(dict.fromkeys(lines))


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[at]) if at < TEXT_COLUMNS else cell.rjust(widths[at]) for at, cell in enumerate(row)
        )
        for row in rows
    )


def skipped_lines(comparison: Record) -> list[str]:
    needs = {entry["method"]: entry["needs"] for entry in comparison["skipped"]}
    return [f"Left out {method}, which needs {what} in every fold." for method, what in needs.items()]
