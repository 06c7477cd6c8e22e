"""A study's figures: size, power and time against n, power against c, or rates by scenario."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from kernstop.report.chart import Chart, build_chart, create_figure
from kernstop.report.mathematics import enable_mathtext
from kernstop.report.method_styles import ENVELOPE, UNATTAINABLE_REGION_STYLE, Style
from kernstop.report.scenario_plot import plot_scenarios
from kernstop.report.style import REFERENCE_LINE_STYLE, set_log_ticks, use_project_style
from kernstop.report.tables import mark_oversized

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults

_LOG_SCALE_RATIO = 20  # An axis is logarithmic if its largest value exceeds its smallest by this.
_FEW_METHODS = 4  # With more methods, the bands are lighter and the panels taller.


def plot_study(
    results: StudyResults,
    x: str | None = None,
    *,
    methods: str | Iterable[str] | None = None,
    bands: bool = True,
    caption: bool = True,
) -> Figure:
    """Plot the rejection rates against `x`: "n", "c", a swept key, or None to choose one.

    `methods` selects methods by name, in the legend's order. `bands` draws the 95% Wilson
    intervals, and `caption` the note below the panels.
    """
    config = results.config
    swept_keys = [key for key in config.get("swept", ()) if key not in ("method", "n", "c")]
    results = replace(results, summary=_format_null_values(results.summary, swept_keys))
    x = x or config.get("x_axis") or config.get("solve") or _select_x_axis(results, swept_keys)
    allowed = ["n", "c", *swept_keys]
    if x not in allowed:
        raise ValueError(f"x must be {' or '.join(map(repr, allowed))}; got {x!r}")
    if config.get("solve") == x:
        # The null cells would stretch the axis away from the solutions.
        results = replace(results, summary=results.summary[results.summary["c"] != 0])
    chart = build_chart(results, methods, bands, caption)
    if x == "n" and not swept_keys and not config.get("solve"):
        figure = plot_scenarios(chart) if config["scenarios"] else _plot_against_n(chart)
    else:
        keys = [*(swept_keys or results.summary.filter(["scenario"]).columns), "n", "c"]
        figure = _plot_against_key(chart, x, [key for key in keys if key != x])
    return _apply_math_labels(figure, results)


def _format_null_values(summary: pd.DataFrame, swept_keys: list[str]) -> pd.DataFrame:
    """Convert each swept key that has a null value to text, as a numeric axis would omit it."""
    return summary.assign(
        **{
            key: ["null" if pd.isna(v) else str(v).removesuffix(".0") for v in summary[key]]
            for key in swept_keys
            if summary[key].isna().any()
        }
    )


def _apply_math_labels(figure: Figure, results: StudyResults) -> Figure:
    if results.config.get("math_labels"):
        enable_mathtext(figure)
    return figure


def _select_x_axis(results: StudyResults, swept_keys: list[str]) -> str:
    """Prefer a numeric swept key, then any swept key, then c for a single power curve, then n."""
    config = results.config
    varied = [key for key in swept_keys if key != "scenario" and results.summary[key].nunique() > 1]
    if varied:
        return max(varied, key=lambda key: is_numeric_dtype(results.summary[key]))
    is_single_curve = len(config["n"]) == 1 and len(config["c"]) > 2 and not config["scenarios"]
    return "c" if is_single_curve else "n"


def _create_panels(chart: Chart, count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count in (1, 2, 4) else 3
    rows = math.ceil(count / columns)
    summary = chart.results.summary
    oversized = set(summary.loc[summary["oversized"], "method"])
    entries = [
        (mark_oversized(label, name in oversized), chart.styles[name])
        for name, label in chart.labels.items()
    ]
    row_height = 2.6 if len(entries) <= _FEW_METHODS else 3.2
    figure, margins = create_figure(chart, entries, 3.1 * columns, row_height * rows)
    grid = figure.add_gridspec(
        rows,
        min(columns, count),
        left=0.2 / columns,
        right=0.98,
        wspace=0.32,
        hspace=0.45,
        **margins,
    )
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]


def _plot_against_key(chart: Chart, x: str, panel_keys: list[str]) -> Figure:
    results = chart.results
    summary = results.summary
    categories = None
    if not is_numeric_dtype(summary[x]):
        codes, categories = pd.factorize(summary[x].map(str))
        summary = summary.assign(**{x: codes})
    groups = summary.groupby(panel_keys, sort=False, dropna=False)
    figure, panels = _create_panels(chart, groups.ngroups)
    for axes, (values, cells) in zip(panels, groups, strict=True):
        fixed = dict(zip(panel_keys, values, strict=True))
        _draw_rate_panel(axes, cells.sort_values(x), chart, x, is_size=fixed.get("c") == 0)
        title_parts = [
            results.scenario_labels[str(value)]
            if key == "scenario"
            else f"{key}\N{NBSP}=\N{NBSP}{value}".removesuffix(".0")
            for key, value in fixed.items()
        ]
        label = {"c": "signal strength c", "n": "sample size n"}.get(x, x)
        title = ", ".join(title_parts)
        # Wrapping could split a formula.
        has_formula = results.config.get("math_labels") and "$" in title
        axes.set(xlabel=label, title=title if has_formula else textwrap.fill(title, 36))
        if categories is not None:
            axes.set_xticks(range(len(categories)), list(categories))
        elif x != "c" and 0 < _LOG_SCALE_RATIO * summary[x].min() < summary[x].max():
            axes.set_xscale("log")
            set_log_ticks(axes.xaxis, math.log10(summary[x].max() / summary[x].min()))
        elif x != "c" and is_integer_dtype(summary[x]) and summary[x].nunique() > 1:
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    return figure


def _plot_against_n(chart: Chart) -> Figure:
    config = chart.results.config
    summary = chart.results.summary.sort_values("n", kind="stable")
    strengths = sorted(config["c"], key=lambda c: (c != 0, c))
    figure, panels = _create_panels(chart, len(strengths) + 1)
    for index, axes in enumerate(panels):
        letter = f"({chr(ord('a') + index)})" if len(panels) <= 26 else ""
        _format_sample_size_axis(axes, config["n"])
        if index == len(strengths):
            _draw_time_panel(axes, chart)
            axes.set_title(f"{letter} Time per test")
        else:
            c = strengths[index]
            _draw_rate_panel(axes, summary[summary["c"] == c], chart, "n", is_size=c == 0)
            axes.set_title(f"{letter} Size, c = 0" if c == 0 else f"{letter} Power, c = {c:g}")
    return figure


def _format_sample_size_axis(axes: Axes, sizes: list[int]) -> None:
    # Fixed label positions avoid measuring every tick label.
    axes.set_xlabel("sample size n")
    axes.xaxis.set_label_coords(0.5, -0.15)
    axes.yaxis.set_label_coords(-0.19, 0.5)
    if max(sizes) > _LOG_SCALE_RATIO * min(sizes):
        axes.set_xscale("log")
        set_log_ticks(axes.xaxis, math.log10(max(sizes) / min(sizes)))
    elif len(sizes) <= 2:
        axes.set_xticks(sizes)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))


def _draw_rate_panel(axes: Axes, cells: pd.DataFrame, chart: Chart, x: str, is_size: bool) -> None:
    level = chart.results.config["level"]
    axes.axhline(level, **REFERENCE_LINE_STYLE)
    for index, name in enumerate(chart.labels):
        subset = cells[cells["method"] == name]
        style = chart.styles[name]
        x_values, rate, low, high = (
            subset[key].to_numpy() for key in (x, "rate", "ci_low", "ci_high")
        )
        if len(x_values) == 1 and name == ENVELOPE:
            axes.axhline(rate[0], **style)
            if not is_size:
                axes.axhspan(rate[0], 1.02, **UNATTAINABLE_REGION_STYLE)
            continue
        if len(x_values) == 1:
            offset = 0.02 * (index - (len(chart.labels) - 1) / 2)
            x_values = x_values + offset * (abs(x_values[0]) or 1)
            if chart.has_bands:
                axes.vlines(x_values, low, high, color=style["color"])
            axes.margins(x=0.5 if len(chart.labels) <= _FEW_METHODS else 0.1)
        elif name == ENVELOPE:
            if not is_size:
                axes.fill_between(x_values, rate, 1.02, **UNATTAINABLE_REGION_STYLE)
        elif chart.has_bands:
            axes.fill_between(x_values, low, high, **_get_band_style(chart, name))
        axes.plot(x_values, rate, **style)
    y_max = np.nanmax([2 * level, *cells["ci_high"]]) * 1.05 if is_size else 1.02
    axes.set(ylim=(0, y_max), ylabel="rejection rate")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))


def _get_band_style(chart: Chart, name: str) -> Style:
    alpha = 0.15 * min(1, _FEW_METHODS / len(chart.labels))
    return {"color": chart.styles[name]["color"], "alpha": alpha, "linewidth": 0}


def _draw_time_panel(axes: Axes, chart: Chart) -> None:
    timing = chart.results.timing.sort_values("n", kind="stable")
    for name in chart.labels:
        subset = timing[timing["method"] == name]
        style = chart.styles[name]
        if len(subset) == 1 and not style["marker"]:
            style = style | {"marker": "_", "markersize": 12, "markeredgewidth": 2}
        axes.plot(subset["n"].to_numpy(), 1000 * subset["seconds"].to_numpy(), **style)
    axes.set_ylabel("milliseconds, one thread")
    spread = timing["seconds"].max() / timing["seconds"].min()
    if spread > _LOG_SCALE_RATIO:
        axes.set_yscale("log")
        set_log_ticks(axes.yaxis, math.log10(spread))
    else:
        axes.set_ylim(bottom=0)


@use_project_style()
def plot_uniformity(results: StudyResults) -> Figure:
    """Plot the p-value discrepancy: the distribution function of null p-values minus uniform."""
    chart = build_chart(results)
    # Lengths are in inches. The legend is to the right of the axes.
    width = 5 + max(2, 0.75 + 0.07 * max(map(len, chart.labels.values())))
    figure = Figure(figsize=(width, max(3, 0.3 + 0.2 * len(chart.labels))))
    axes = figure.add_axes((0.7 / width, 0.16, 4.2 / width, 0.8))
    axes.axhline(0, **REFERENCE_LINE_STYLE)
    lines = []
    for name in chart.labels:
        subset = results.uniformity[results.uniformity["method"] == name]
        nominal = subset["nominal"].to_numpy()
        rate, low, high = (
            subset[key].to_numpy() - nominal for key in ("rate", "ci_low", "ci_high")
        )
        if not results.config["scenarios"]:  # Scenarios share their draws, so no band is valid.
            axes.fill_between(nominal, low, high, **_get_band_style(chart, name))
        lines += axes.plot(nominal, rate, markevery=10, **chart.styles[name])
    axes.set(xlabel="nominal level u", ylabel="share of null p-values ≤ u, minus u", xlim=(0, 1))
    figure.legend(
        lines, list(chart.labels.values()), loc="upper left", bbox_to_anchor=(5 / width, 0.97)
    )
    return _apply_math_labels(figure, results)
