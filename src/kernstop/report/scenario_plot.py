"""The dot plot of a study's rejection rates, with a row for each scenario."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kernstop.report.chart import Chart, create_figure
from kernstop.report.method_styles import ENVELOPE, UNATTAINABLE_REGION_STYLE, Style
from kernstop.report.style import REFERENCE_LINE_STYLE, get_text_scale
from kernstop.report.tables import mark_oversized

_MARKER_SCALE = 0.9  # relative to the markers on curves
_MAX_LABEL_LENGTH = 30  # in characters, if a row has space for two lines
# Lengths are in inches at the project's font size.
_PANEL_WIDTH = 3.2
_PRINTED_RATE_WIDTH = 0.5
_PRINTED_RATE_HEIGHT = 0.12

type _RatesByRow = dict[int, list[tuple[float, Style]]]


class _Series(NamedTuple):
    label: str
    style: Style
    cells: pd.DataFrame  # with the column `row`
    is_bound: bool


class _Panel(NamedTuple):
    c: float
    prefix: str  # of the summary's columns
    level: float

    @property
    def x_max(self) -> float:
        """The end of the axis, beyond which a size is printed so as not to compress the others."""
        return 1.02 if self.c else min(1, 0.03 + 2 * self.level)


def plot_scenarios(chart: Chart) -> Figure:
    """Plot a panel for each c. With several methods, each n of a scenario has its own row."""
    config = chart.results.config
    summary = chart.results.summary
    has_row_per_n = len(chart.labels) > 1 and len(config["n"]) > 1
    rows = summary.groupby(["scenario", "n"] if has_row_per_n else ["scenario"], sort=False)
    scenario_labels = chart.results.scenario_labels
    row_labels = [
        mark_oversized(", n = ".join([scenario_labels[name], *map(str, n)]), any(oversized))
        for (name, *n), oversized in rows["oversized"]
    ]
    series = _build_series(chart, summary.assign(row=rows.ngroup()))
    panels = [_Panel(c, "", config["level"]) for c in config["c"]]
    if config["c"] == [0]:
        panels.append(_Panel(0, "strict_", config["strict_level"]))

    row_height = max(0.2, min(0.065 * len(series), 0.12 + 0.03 * len(series)))
    line_count = int(row_height / _PRINTED_RATE_HEIGHT)
    clipped_rates = [_collect_clipped_rates(series, panel) for panel in panels]
    panel_widths = [
        _PANEL_WIDTH
        + _PRINTED_RATE_WIDTH * math.ceil(max(map(len, rates.values()), default=0) / line_count)
        for rates in clipped_rates
    ]
    if line_count > 1:
        row_labels = list(map(_wrap_label, row_labels))
    margin = 0.2 + 0.065 * max(len(line) for label in row_labels for line in label.split("\n"))
    width = margin + sum(panel_widths)
    entries = [(each.label, each.style) for each in series]
    figure, margins = create_figure(chart, entries, width, 0.7 + len(row_labels) * row_height)
    grid = figure.add_gridspec(
        1,
        len(panels),
        left=margin / width,
        right=0.98,
        wspace=0.15,
        width_ratios=panel_widths,
        **margins,
    )
    for column, panel in enumerate(panels):
        axes = figure.add_subplot(grid[column])
        axes.axvline(panel.level, **REFERENCE_LINE_STYLE)
        _draw_series(axes, series, panel, chart.has_bands)
        _print_clipped_rates(axes, clipped_rates[column], panel.x_max, line_count)
        x_limit = panel.x_max * panel_widths[column] / _PANEL_WIDTH
        _format_axes(axes, len(row_labels), panel.x_max, x_limit)
        if column == 0:
            axes.set_yticks(range(len(row_labels)), row_labels)
        title = f"Power, c = {panel.c:g}" if panel.c else f"Size at level {panel.level:g}"
        axes.set_title(f"{title}, n = {config['n'][0]}" if len(config["n"]) == 1 else title)
    return figure


def _wrap_label(label: str) -> str:
    """Break a long label into two lines, at the "; " nearest its middle that is not in `$…$`."""
    breaks = [m.end() for m in re.finditer("; ", label) if label.count("$", 0, m.end()) % 2 == 0]
    if len(label) <= _MAX_LABEL_LENGTH or not breaks:
        return label
    index = min(breaks, key=lambda index: abs(index - len(label) / 2))
    return f"{label[: index - 1]}\n{label[index:]}"


def _format_axes(axes: Axes, row_count: int, x_max: float, x_limit: float) -> None:
    """Draw the axis up to `x_max`. The interval from there to `x_limit` is for printed rates."""
    axes.hlines(np.arange(row_count) - 0.5, 0, x_limit, color="0.75", linewidth=0.4)
    ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, x_max)
    axes.set_xticks([tick for tick in ticks if tick <= x_max + 1e-9])
    axes.set_yticks([])
    axes.spines["bottom"].set_bounds(0, x_max)
    axes.tick_params("y", length=0, labelsize=8 * get_text_scale())
    axes.grid(axis="x", color="0.92", linewidth=0.5)
    axes.set(ylim=(row_count - 0.5, -0.5), xlim=(0, x_limit), axisbelow=True)
    axes.set_xlabel("rejection rate", x=0.5 * x_max / x_limit)


def _build_series(chart: Chart, summary: pd.DataFrame) -> list[_Series]:
    """Return a series for each method or, for a single method, one for each n."""
    sizes = sorted(chart.results.config["n"])
    series = []
    for name, label in chart.labels.items():
        cells = summary[summary["method"] == name]
        style: dict[str, Any] = chart.styles[name] | {"linestyle": "none"}
        if name == ENVELOPE:
            style |= {"marker": "|", "markersize": 9, "markeredgewidth": 2}
        size = _MARKER_SCALE * style.get("markersize", 4)
        if len(chart.labels) > 1 or len(sizes) == 1:
            series.append(_Series(label, style | {"markersize": size}, cells, name == ENVELOPE))
            continue
        for n, scale in zip(sizes, np.linspace(0.65, 1.35, len(sizes)), strict=True):
            scaled_style = style | {"markersize": size * scale}
            series.append(_Series(f"{label}, n = {n}", scaled_style, cells[cells["n"] == n], False))
    return series


def _draw_series(axes: Axes, series: list[_Series], panel: _Panel, has_bands: bool) -> None:
    dot_count = sum(not each.is_bound for each in series)
    offsets = iter(0.84 * ((np.arange(dot_count) + 0.5) / max(dot_count, 1) - 0.5))
    for _, style, all_cells, is_bound in series:
        cells = all_cells[all_cells["c"] == panel.c]
        rate, low, high = (cells[panel.prefix + key] for key in ("rate", "ci_low", "ci_high"))
        rows, rates = cells["row"].to_numpy(), rate.where(rate <= panel.x_max).to_numpy()
        if is_bound:
            axes.vlines(rates, rows - 0.5, rows + 0.5, color=style["color"], linewidth=2, zorder=1)
            if panel.c:
                axes.barh(rows, panel.x_max - rates, 1, rates, **UNATTAINABLE_REGION_STYLE)
            continue
        positions = rows + next(offsets)
        if has_bands:
            ends = (limit.clip(upper=panel.x_max) for limit in (low, high))
            axes.hlines(positions, *ends, color=style["color"], linewidth=0.7)
        axes.plot(rates, positions, clip_on=False, zorder=3, **style)


def _collect_clipped_rates(series: list[_Series], panel: _Panel) -> _RatesByRow:
    clipped_rates: _RatesByRow = {}
    column = panel.prefix + "rate"
    for _, style, cells, _ in series:
        clipped = cells[(cells["c"] == panel.c) & (cells[column] > panel.x_max)]
        for row, rate in zip(clipped["row"], clipped[column], strict=True):
            clipped_rates.setdefault(row, []).append((rate, style))
    return clipped_rates


def _print_clipped_rates(
    axes: Axes, clipped_rates: _RatesByRow, x_max: float, max_line_count: int
) -> None:
    """Print the rates to the right of `x_max`, each after its marker."""
    column_width = x_max * _PRINTED_RATE_WIDTH / _PANEL_WIDTH
    for row, rates in clipped_rates.items():
        line_count = min(len(rates), max_line_count)
        for index, (rate, style) in enumerate(rates):
            column, line = divmod(index, line_count)
            x = x_max + column_width * (column + 0.2)
            y = row + (line - (line_count - 1) / 2) / max_line_count
            axes.plot(x, y, **style)
            size = 7 * get_text_scale()
            axes.text(x + 0.17 * column_width, y, f"{rate:.2f}", va="center_baseline", size=size)
