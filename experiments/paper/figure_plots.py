"""Draw Figures 1 to 3 in the paper's panel layout, with a row for each choice of settings."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from experiments.paper import published
from experiments.plots import draw_band, make_panels, set_log_scale
from kernstop.report.method_styles import Style, assign_method_styles
from kernstop.report.style import REFERENCE_LINE_STYLE, get_series_style

PUBLISHED_STYLE = {"linestyle": "none", "markerfacecolor": "white", "markersize": 5, "zorder": 3}
KERNEL_BY_PANEL = {"1a": "Sobolev", "3a": "Sobolev", "3b": "Sobolev"}


def draw_figures(points: pd.DataFrame) -> dict[str, Figure]:
    """Return the figures by file name."""
    figures = {}
    for number, figure_points in points.groupby(points["panel"].str[0]):
        rows = figure_points.groupby("settings", sort=False)
        figure, grid = make_panels(len(rows), figure_points["panel"].nunique())
        draw_panel = draw_against_step if number == "1" else draw_against_n
        for row, (settings, row_points) in zip(grid, rows, strict=True):
            for axes, (panel, panel_points) in zip(row, row_points.groupby("panel"), strict=True):
                handles = draw_panel(axes, panel, panel_points)
                kernel = KERNEL_BY_PANEL.get(panel, "Gaussian")
                axes.set_title(f"({panel[1]}) {kernel}, {settings} settings")
        handles += [
            Line2D([], [], color="0.4", label="lines: ours, with 95% bands"),
            Line2D([], [], color="0.4", marker="o", label="markers: published", **PUBLISHED_STYLE),
        ]
        figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), fontsize=8)
        figures[f"figure{number}"] = figure
    return figures


def draw_curve(axes: Axes, points: pd.DataFrame, x: str, style: Style, label: str) -> Line2D:
    """Draw our line with its band, and return its legend handle."""
    draw_band(axes, points[x], points["value"], points["se"], style["color"])
    axes.plot(points[x], points["value"], **style | {"marker": ""})
    return Line2D([], [], label=label, **style | {"markerfacecolor": "white"})


def draw_against_step(axes: Axes, panel: str, points: pd.DataFrame) -> list[Line2D]:
    axes.spines["right"].set_visible(True)
    axes.set_xlabel("step")
    handles = []
    quantities = (("mse", "mean squared error", axes), ("power", "power", axes.twinx()))
    for index, (quantity, label, y_axes) in enumerate(quantities):
        curve = points[points["quantity"] == quantity]
        handles.append(draw_curve(y_axes, curve, "steps", get_series_style(index), label))
        extreme = published.read_extremes().loc[panel, quantity]
        y_axes.plot(
            extreme["steps"], extreme["value"], **get_series_style(index, **PUBLISHED_STYLE)
        )
        y_axes.set_ylabel(label, color=get_series_style(index)["color"])
        y_axes.set_ylim(0, 1.05 if quantity == "power" else 0.16)
    return handles


def draw_against_n(axes: Axes, panel: str, points: pd.DataFrame) -> list[Line2D]:
    handles = []
    styles = assign_method_styles(points["method"])
    for method, curve in points.groupby("method", sort=False):
        style = styles[str(method)]
        handles.append(draw_curve(axes, curve, "n", style, curve["label"].iloc[0]))
        axes.plot(published.get_curve(panel, method), **style | PUBLISHED_STYLE)
    quantity = points["quantity"].iloc[0]
    axes.set(xlabel="sample size n", ylabel=quantity)
    if quantity == "seconds":
        set_log_scale(axes, "y")
    else:
        axes.axhline(0.05, **REFERENCE_LINE_STYLE)
        axes.set_ylim(0, 1.03 if quantity == "power" else 0.16)
    return handles
