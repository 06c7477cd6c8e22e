"""The table of table.md and table.tex: a row per scenario, n and c, and a column per method."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from kernstop.report.markup import convert_to_markdown, escape_dollars
from kernstop.report.tables import LIMIT_MARK, OVERSIZED_MARK, describe_caveats, list_calibrations
from kernstop.report.text_table import TextTable, tabulate_text

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults


class Cell(NamedTuple):
    """A formatted rate, and its footnote marks."""

    text: str = ""
    marks: str = ""


class MethodRow(NamedTuple):
    """The cells of all methods at one scenario, n and c."""

    scenario: str  # the label, which is empty if the study has no scenarios
    n: str
    c: str
    cells: list[Cell]


class MethodTable(NamedTuple):
    """A table whose labels, caption and notes are markup; see `kernstop.report.markup`."""

    method_labels: list[str]
    rows: list[MethodRow]
    caption: str
    notes: list[str]
    scenario_notes: dict[str, str]  # by scenario label


def build_method_table(
    results: StudyResults,
    methods: str | Sequence[str] | None = None,
    caption: str | None = None,
    adjusted: bool = False,
    standard_errors: bool = True,
) -> MethodTable:
    """Tabulate the rejection rates. `StudyResults.to_latex` describes the parameters."""
    names = _select_methods(methods, list(results.labels))
    if not isinstance(caption, str | None):
        raise ValueError(f"caption must be a string or None; got {caption!r}")
    frame = results.summary[results.summary["method"].isin(names)]
    if adjusted:
        frame = _substitute_adjusted_power(frame, results.adjusted_power())

    to_markup = str if results.config.get("math_labels") else escape_dollars
    method_labels = {name: to_markup(results.labels[name]) for name in names}
    scenario_labels = {name: to_markup(label) for name, label in results.scenario_labels.items()}
    cells: dict[tuple[str, int, float], dict[str, Cell]] = {}
    for record in frame.to_dict("records"):
        key = (scenario_labels.get(record.get("scenario"), ""), record["n"], record["c"])
        cells.setdefault(key, {})[record["method"]] = _format_cell(record, standard_errors)
    rows = [
        MethodRow(scenario, str(n), f"{c:g}", [row.get(name, Cell()) for name in names])
        for (scenario, n, c), row in cells.items()
    ]
    caveats = {
        scenario_labels.get(name, ""): sentence
        for name, sentence in describe_caveats(results, method_labels, escape_dollars).items()
    }
    notes = _build_notes(frame, method_labels)
    notes += _describe_method_properties(results.config.get("method_properties", {}), method_labels)
    if "" in caveats:
        notes.append(caveats.pop(""))
    caption = _format_caption(frame, results.config, caption, adjusted, standard_errors)
    return MethodTable(list(method_labels.values()), rows, caption, notes, caveats)


def format_method_markdown(table: MethodTable) -> str:
    """Return `table` as a Markdown pipe table, followed by its caption and notes."""
    rows = [["Scenario", "$n$", "$c$", *table.method_labels]]
    rows += [[*row[:3], *(" ".join(cell) for cell in row.cells)] for row in table.rows]
    label_count = int(any(row.scenario for row in table.rows))
    header, *body = ([convert_to_markdown(cell) for cell in row[1 - label_count :]] for row in rows)
    notes = [*table.notes, *(f"{label}: {note}" for label, note in table.scenario_notes.items())]
    paragraphs = [
        tabulate_text(TextTable(header, body, label_count), "pipe"),
        *map(convert_to_markdown, [table.caption, *notes]),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _select_methods(methods: Any, available: list[str]) -> list[str]:
    if methods is None:
        return available
    is_collection = hasattr(methods, "__iter__") and not isinstance(methods, str)
    names = list(methods) if is_collection else [methods]
    if not names or any(name not in available for name in names) or len(set(names)) < len(names):
        raise ValueError(
            f"methods must be distinct names among {', '.join(available)}; got {methods!r}"
        )
    return names


def _substitute_adjusted_power(summary: pd.DataFrame, power: pd.DataFrame) -> pd.DataFrame:
    """Return `summary` with the `rate` and `se` of `power` in the rows with c ≠ 0."""
    keys = [key for key in power if key not in ("rate", "se")]
    # replications.csv rounds c to ten significant digits at most, so compare it as text.
    left, right = (frame.assign(c=frame["c"].map("{:.10g}".format)) for frame in (summary, power))
    matched = left[keys].merge(right, how="left", on=keys).set_axis(summary.index)
    is_null = summary["c"] == 0
    return summary.assign(
        rate=summary["rate"].where(is_null, matched["rate"]),
        se=summary["se"].where(is_null, matched["se"]),
        oversized=summary["oversized"] & is_null,
    )


def _format_cell(record: dict[Any, Any], standard_errors: bool) -> Cell:
    if math.isnan(record["rate"]):
        return Cell("failed")
    error = f" ({record['se']:.3f})" if standard_errors else ""
    marks = OVERSIZED_MARK * record["oversized"] + LIMIT_MARK * (record["at_limit"] > 0)
    return Cell(f"{record['rate']:.3f}{error}", marks)


def _format_caption(
    frame: pd.DataFrame,
    config: dict[str, Any],
    title: str | None,
    adjusted: bool,
    standard_errors: bool,
) -> str:
    sentences = []
    if title and title.strip():
        title = title.strip()
        sentences.append(title if title.endswith((".", "?", "!")) else f"{title}.")
    measure = "Size-adjusted power" if adjusted else "Rejection rates"
    sentences.append(
        f"{measure} at level {config['level']:g}, from {config['replications']:,} replications, "
        "by sample size $n$ and signal strength $c$."
    )
    if adjusted:
        sentences.append("Rows with $c = 0$ give the unadjusted size.")
    elif (frame["c"] == 0).any():
        sentences.append("Rows with $c = 0$ give the size.")
    else:
        sentences.append("Size was not checked, as $c = 0$ was not run.")
    if standard_errors:
        sentences.append("Monte Carlo standard errors are in parentheses.")
    elif frame["se"].notna().any():
        bound = math.ceil(round(1000 * frame["se"].max(), 6)) / 1000
        sentences.append(f"Monte Carlo standard errors are at most {bound:.3f}.")
    return " ".join(sentences)


def _build_notes(frame: pd.DataFrame, method_labels: dict[str, str]) -> list[str]:
    notes = []
    if frame["oversized"].any():
        notes.append(
            f"{OVERSIZED_MARK} Size significantly above the level, "
            "so the method's unadjusted power is not comparable."
        )
    if (frame["at_limit"] > 0).any():
        notes.append(
            f"{LIMIT_MARK} The stopping rule reached the end of its search in some replications "
            f"(at most {100 * frame['at_limit'].max():.3g}% of a cell)."
        )
    counts = frame.groupby("method", sort=False)[["failures", "replications"]].sum()
    failures = [
        f"{failed:,} of {failed + completed:,} for {method_labels[name]}"
        for name, failed, completed in counts.itertuples()
        if failed
    ]
    if failures:
        notes.append(f"Failed replications are left out: {'; '.join(failures)}.")
    return notes


def _describe_method_properties(
    properties: dict[str, Any], method_labels: dict[str, str]
) -> list[str]:
    """Name each statistic's calibration and, unless all or none know σ, the methods that do."""
    notes = []
    labels_by_calibration: dict[str, list[str]] = {}
    for name, label in method_labels.items():
        calibrations = list_calibrations(properties, name)
        if calibrations:
            text = " or ".join(calibrations) + ", by scenario" * (len(calibrations) > 1)
            labels_by_calibration.setdefault(escape_dollars(text), []).append(label)
    if labels_by_calibration:
        groups = (f"{text} ({'; '.join(labels)})" for text, labels in labels_by_calibration.items())
        notes.append(f"Calibration: {'; '.join(groups)}.")
    informed_names = [
        method_labels.keys() & names for names in properties.get("knowing_sigma", {}).values()
    ]
    if any(0 < len(names) < len(method_labels) for names in informed_names):
        informed = set.union(*informed_names)
        labels = [label for name, label in method_labels.items() if name in informed]
        scope = " in some scenarios" * any(names != informed for names in informed_names)
        notes.append(f"Given σ as known{scope}: {'; '.join(labels)}.")
    return notes
