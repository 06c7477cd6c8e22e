"""Text tables of size-adjusted power, and of the n or c that reaches a target power."""

import math
from typing import TYPE_CHECKING

import pandas as pd

from kernstop.report.tables import (
    format_overview,
    list_caveats,
    mark_oversized,
    pivot_by_strength,
)
from kernstop.report.text_table import TextTable, format_text

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults

# Size-adjusted power reads every test into memory, so larger reports omit it.
_MAX_TESTS = 2 * 10**6


def format_headline(results: StudyResults) -> str:
    """Return the printed summary: the solutions if `solve` is set, else the rejection rates."""
    key = results.config.get("solve")
    text = _format_solutions(results, key) if key else format_overview(results)
    return "\n".join([text, *list_caveats(results)])


def _format_solutions(results: StudyResults, key: str) -> str:
    table = _build_solution_table(results, key)
    lines = [f"{_format_title(results, key)}, with a 95% interval:", format_text(table)]
    if results.summary["oversized"].any():
        lines.append("† Size significantly above the level.")
    if (results.reaching(key)[key] == math.inf).any():
        lines.append(
            f"The target is not reached everywhere by {key} = {max(results.config[key]):.7g}; "
            f"give a larger {key}, or a lower target_power."
        )
    return "\n".join(lines)


def build_planning_sections(results: StudyResults) -> list[tuple[str, str, TextTable | None]]:
    """Return the heading, note and table of each planning section of the report."""
    summary = results.summary
    solved_key = results.config.get("solve")
    note = (
        "Interpolated linearly between the simulated values. "
        "Brackets hold the values at which the 95% Wilson limits reach that power."
    )
    keys = [solved_key] if solved_key else [key for key in ("n", "c") if summary[key].nunique() > 1]
    sections: list[tuple[str, str, TextTable | None]] = []
    for key in keys:
        table = _build_solution_table(results, key)
        if table.rows:
            sections.append((_format_title(results, key), note, table))
    is_null = summary.loc[summary["replications"] > 0, "c"] == 0
    if is_null.all() or not is_null.any():
        return sections
    if summary["replications"].sum() > _MAX_TESTS:
        note = "Left out of so large a run; kernstop.load(out).adjusted_power() computes it."
        return [*sections, ("Size-adjusted power", note, None)]
    frame = results.adjusted_power()
    cells = [f"{row.rate:.3f} ({row.se:.3f})" for row in frame.itertuples()]
    table = pivot_by_strength(frame, cells, frame["method"].map(results.labels))
    note = "Each method's null p-values set its critical value. With bootstrap standard errors."
    return [*sections, ("Size-adjusted power", note, table)]


def _format_title(results: StudyResults, key: str) -> str:
    return f"The {key} for {100 * results.target_power:g}% power"


def _build_solution_table(results: StudyResults, key: str) -> TextTable:
    solutions = results.reaching(key)
    fixed_key = "c" if key == "n" else "n"
    curve_keys = [name for name in ("scenario", "method", fixed_key) if name in solutions]
    curves = results.summary[results.summary[key] >= 0].groupby(curve_keys)
    rows = []
    for solution in solutions.to_dict("records"):
        curve = curves.get_group(tuple(solution[name] for name in curve_keys))
        value, low, high = (
            _format_solution(solution[name], curve[key]) for name in (key, "low", "high")
        )
        if math.isinf(solution[key]):
            value = f"not reached by {curve[key].max():.7g}"
        label = mark_oversized(results.labels[solution["method"]], curve["oversized"].iloc[0])
        cells = solution | {"method": label, fixed_key: f"{solution[fixed_key]:.7g}"}
        rows.append([*(cells[name] for name in curve_keys), value, f"[{low}, {high}]"])
    return TextTable([*curve_keys, key, "interval"], rows, len(curve_keys))


def _format_solution(value: float, grid: pd.Series) -> str:
    if math.isinf(value):
        return f"> {grid.max():.7g}"
    if value == grid.min():
        return f"≤ {value:.7g}"
    return f"{value:.0f}" if grid.name == "n" else f"{value:.3g}"
