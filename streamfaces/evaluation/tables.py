"""A comparison in words and rows, for the terminal and the report alike."""

from pathlib import Path

from streamfaces.evaluation.comparison import Record

TEXT_COLUMNS = 2


def headline(comparison: Record) -> str:
    repeats = len(comparison["duplicates"])
    duplicates = f"{repeats:,} duplicate{'s' * (repeats > 1)} kept beside the original" if repeats else "no duplicates"
    return (
        f"{comparison['faces']:,} faces of {comparison['people']:,} people, {duplicates}. "
        f"Split: {comparison['protocol']}, {comparison['tested']:,} faces tested."
    )


def features_title(features: str) -> str:
    return Path(features).name


def table_of(comparison: Record) -> list[list[str]]:
    """The heading, and a row for each method on each kind of features."""
    classifiers = list(comparison["results"][0]["classifiers"])
    heading = ["features", "method", "dims", *(f"{name} % (95%)" for name in classifiers)]
    rows = [[*heading, "named %", "strangers %", "fit s"]]
    for result in comparison["results"]:
        scores = [
            f"{100 * scored['accuracy']:.1f} ({100 * scored['interval'][0]:.1f}-{100 * scored['interval'][1]:.1f})"
            for scored in result["classifiers"].values()
        ]
        opened = result["open_set"]
        shares = [f"{100 * opened[key]:.1f}" if opened else "-" for key in ("right_names", "strangers_named")]
        name = [features_title(result["features"]), result["method"]]
        rows.append([*name, str(result["dimensions"]), *scores, *shares, f"{result['fit_seconds_per_fold']:.2f}"])
    return rows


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
