"""Matplotlib helpers for the experiment scripts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kernstop.report.method_styles import assign_method_styles
from kernstop.report.style import get_series_style, set_log_ticks
from kernstop.study.results.monte_carlo import Z_95


def make_panels(row_count: int, column_count: int) -> tuple[Figure, Any]:
    """Return a figure and its axes, as an array of shape (row_count, column_count)."""
    figure = Figure(figsize=(3.3 * column_count, 2.7 * row_count), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False)


def draw_band(axes: Axes, x: pd.Series, y: pd.Series, se: pd.Series, color: str) -> None:
    """Shade the pointwise 95% interval around `y`, whose standard error is `se`."""
    axes.fill_between(x, y - Z_95 * se, y + Z_95 * se, color=color, alpha=0.15, linewidth=0)


def draw_curves(
    axes: Axes, frame: pd.DataFrame, x: str, y: str, by: str, label: str = "{}"
) -> None:
    """Plot column `y` against `x` for each value of `by`, with a band if there is a `{y}_se`."""
    method_styles = assign_method_styles(frame[by]) if by == "method" else {}
    for index, (key, curve) in enumerate(frame.groupby(by, sort=False)):
        style = method_styles.get(str(key)) or get_series_style(index)
        style |= {"markevery": 1 + len(curve) // 12}
        axes.plot(curve[x], curve[y], label=label.format(key), **style)
        if f"{y}_se" in curve:
            draw_band(axes, curve[x], curve[y], curve[f"{y}_se"], style["color"])


def set_log_scale(axes: Axes, axis_names: str) -> None:
    """Make the axes in `axis_names` ("x", "y" or "xy") logarithmic."""
    for name in axis_names:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        set_log_ticks(axis, np.ptp(np.log10(axis.get_view_interval())))
