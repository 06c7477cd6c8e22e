"""Renders the self-contained report.html."""

import base64
import io
from typing import TYPE_CHECKING

import jinja2
import yaml

from kernstop.report.planning_tables import build_planning_sections
from kernstop.report.study_plots import plot_uniformity
from kernstop.report.tables import (
    build_rate_table,
    format_caption,
    format_limit_note,
    list_caveats,
    pivot_by_strength,
)
from kernstop.report.text_table import TextTable

if TYPE_CHECKING:
    from kernstop.study.results.description import Section
    from kernstop.study.results.study_results import StudyResults


def format_config(config: dict[str, object]) -> str:
    """Return the contents of config.yaml."""
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)


def render_page(results: StudyResults, figure_png: bytes, description: list[Section]) -> str:
    """Return the HTML of the report, with the main figure `figure_png` embedded."""
    uniformity_png = io.BytesIO()
    if len(results.uniformity):
        plot_uniformity(results).savefig(uniformity_png, format="png", dpi=130)
    loader = jinja2.PackageLoader("kernstop.report", "")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html.jinja")
    extra_names = [name for name in results.summary if f"{name}_se" in results.summary]
    return template.render(
        results=results,
        description=description,
        figure=base64.b64encode(figure_png).decode(),
        uniformity=base64.b64encode(uniformity_png.getvalue()).decode(),
        rates=build_rate_table(results, "{rate:.3f} [{ci_low:.3f}, {ci_high:.3f}]"),
        differences=_build_difference_table(results),
        planning=build_planning_sections(results),
        stops=_build_statistic_table(
            results, ["steps_median", "steps_q1", "steps_q3"], "{:.6g} [{:.6g}, {:.6g}]"
        ),
        extras={
            name: _build_statistic_table(results, [name, f"{name}_se"], "{:.4g} ({:.2g})")
            for name in extra_names
        },
        caveats=list_caveats(results),
        timing=_build_timing_table(results),
        failures=results.failures.to_dict("records"),
        config=format_config(results.config),
        caption=format_caption(results) + format_limit_note(results),
    )


def _build_difference_table(results: StudyResults) -> TextTable:
    labels = results.labels
    rows = list(results.differences.itertuples())
    cells = [f"{row.difference:+.3f} ({row.se:.3f})" if row.pairs else "failed" for row in rows]
    pairs = [f"{labels[row.method]} − {labels[row.versus]}" for row in rows]
    return pivot_by_strength(results.differences, cells, pairs, label_header="methods")


def _build_statistic_table(results: StudyResults, columns: list[str], template: str) -> TextTable:
    """Tabulate the summary's `columns`, omitting the rows in which the first is NaN."""
    frame = results.summary.dropna(subset=columns[0])
    cells = [template.format(*values) for values in frame[columns].to_numpy()]
    return pivot_by_strength(frame, cells, frame["method"].map(results.labels), null_header="c = 0")


def _build_timing_table(results: StudyResults) -> TextTable:
    labels = results.labels
    medians = 1000 * results.timing.groupby(["n", "method"])["seconds"].median()
    rows = [
        [str(n), *(f"{medians[n, name]:.2f}" if (n, name) in medians else "" for name in labels)]
        for n in dict.fromkeys(results.timing["n"])
    ]
    return TextTable(["n", *labels.values()], rows, 1)
