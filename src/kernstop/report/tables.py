"""A study's results as text tables with one column per signal strength."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from kernstop.report.text_table import TextTable, format_text

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults

OVERSIZED_MARK = "†"
LIMIT_MARK = "‡"


def mark_oversized(label: str, is_oversized: bool) -> str:
    return f"{label} {OVERSIZED_MARK}" if is_oversized else label


def format_caption(results: StudyResults) -> str:
    """Return the caption of a table or figure of rejection rates."""
    config = results.config
    text = (
        f"Rejection rates at level {config['level']:g}, of {config['replications']:,} replications."
    )
    if results.summary["oversized"].any():
        text += f" {OVERSIZED_MARK} Size significantly above the level,"
        text += " so its power is not comparable."
    if 0 not in config["c"]:
        text += " Size was not checked, as c = 0 was not run."
    if len(results.failures):
        text += " Failed replications are left out."
    return text


def format_limit_note(results: StudyResults) -> str:
    """Return the footnote on stopping rules that reached their step limit, if any did."""
    text = f" {LIMIT_MARK} The share of stops at the end of the search."
    return text if (results.summary["at_limit"] > 0).any() else ""


def describe_caveats(
    results: StudyResults, method_labels: dict[str, str], escape: Callable[[str], str] = str
) -> dict[str, str]:
    """Describe each σ mismatch, and each method in `method_labels` that is not told the null.

    The keys are scenario names, or only "" if all scenarios have the same text.
    """
    mismatches = results.config.get("sigma_mismatch", {})
    texts = {scenario: escape(sentence) for scenario, sentence in mismatches.items()}
    without_null = results.config.get("method_properties", {}).get("without_null", {})
    for scenario, names in without_null.items():
        labels = "; ".join(method_labels[name] for name in names if name in method_labels)
        if labels:
            sentence = f"Not given the whole null model, so may test another hypothesis: {labels}."
            texts[scenario] = f"{texts.get(scenario, '')} {sentence}".strip()
    if len(set(texts.values())) == 1 and set(results.scenario_labels) <= set(texts):
        return {"": next(iter(texts.values()))}
    return texts


def list_calibrations(method_properties: dict[str, Any], name: str) -> list[str]:
    """Return the distinct calibrations of the method `name`, or none if it is not a statistic."""
    by_scenario = method_properties.get("statistic_calibrations", {}).values()
    return list(dict.fromkeys(by_name[name] for by_name in by_scenario if name in by_name))


def list_caveats(results: StudyResults) -> list[str]:
    """Return the output of `describe_caveats` as lines of text."""
    caveats = describe_caveats(results, results.labels)
    return [f"{scenario}: {text}" if scenario else text for scenario, text in caveats.items()]


def format_table_note(results: StudyResults) -> str:
    """Return the caption and footnotes of the default rate table."""
    caption = format_caption(results)
    return f"{caption} Standard errors are in parentheses.{format_limit_note(results)}"


def pivot_by_strength(
    frame: pd.DataFrame,
    cells: list[str],
    labels: Any,
    label_header: str = "method",
    null_header: str = "size",
) -> TextTable:
    """Arrange `cells` with a row per scenario, n and label, and a column per c.

    `cells` and `labels` have one entry per row of `frame`. `null_header` heads the column c = 0.
    """
    keys = {name: frame[name] for name in ("scenario", "n") if name in frame}
    keys[label_header] = labels
    rows: dict[tuple[str, ...], dict[float, str]] = {}
    for *key, c, cell in zip(*keys.values(), frame["c"], cells, strict=True):
        rows.setdefault(tuple(map(str, key)), {})[c] = cell
    strengths = list(dict.fromkeys(frame["c"]))
    header = [*keys, *(null_header if c == 0 else f"c = {c:g}" for c in strengths)]
    body = [[*key, *(row.get(c, "") for c in strengths)] for key, row in rows.items()]
    return TextTable(header, body, len(keys))


def build_rate_table(
    results: StudyResults,
    template: str = "{rate:.3f} ({se:.3f})",
    sample_sizes: list[int] | None = None,
) -> TextTable:
    """Tabulate the summary rows formatted by `template`, at `sample_sizes` or at every n."""
    frame = results.summary
    if sample_sizes:
        frame = frame[frame["n"].isin(sample_sizes)]
    method_labels = results.labels
    cells = []
    labels = []
    for row in frame.to_dict("records"):
        suffix = f" {LIMIT_MARK}{100 * row['at_limit']:.3g}%" if row["at_limit"] > 0 else ""
        cells.append(template.format_map(row) + suffix if row["replications"] else "failed")
        labels.append(mark_oversized(method_labels[row["method"]], row["oversized"]))
    return pivot_by_strength(frame, cells, labels)


def format_overview(results: StudyResults) -> str:
    """Return the rates at the smallest, median and largest n as plain text."""
    sizes = sorted(results.config["n"])
    selected_sizes = [sizes[0], sizes[(len(sizes) - 1) // 2], sizes[-1]]
    table = build_rate_table(results, sample_sizes=selected_sizes)
    return f"{format_text(table)}\n{format_table_note(results)}"
