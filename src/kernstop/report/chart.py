"""What every figure of a study shares: the selected methods, the legend and the caption."""

import math
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from kernstop.report.method_styles import (
    ENVELOPE,
    UNATTAINABLE_REGION_STYLE,
    Style,
    assign_method_styles,
)
from kernstop.report.style import REFERENCE_LINE_STYLE, get_text_scale
from kernstop.report.tables import format_caption

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults

type LegendEntry = tuple[str, Style]

# Lengths are in inches at the project's font size.
_CAPTION_CHARACTER_WIDTH = 0.06
_CAPTION_LINE_HEIGHT = 0.14


@dataclass(frozen=True)
class Chart:
    """The content of one figure."""

    results: StudyResults  # with only the rows of the selected methods
    labels: dict[str, str]  # by method name, in the legend's order
    styles: dict[str, Style]  # by method name
    has_bands: bool
    has_caption: bool


def build_chart(
    results: StudyResults,
    methods: str | Iterable[str] | None = None,
    bands: bool = True,
    caption: bool = True,
) -> Chart:
    """Select `methods` from `results`. Labels and styles are those of the whole study."""
    for key, value in {"bands": bands, "caption": caption}.items():
        if value not in (True, False):
            raise ValueError(f"{key} must be True or False; got {value!r}")
    labels = results.labels
    names = _validate_methods(methods, list(labels))
    tables: dict[str, Any] = {
        key: (table := getattr(results, key))[table["method"].isin(names)]
        for key in ("summary", "timing", "failures")
    }
    selected_labels = {name: labels[name] for name in names}
    return Chart(
        replace(results, **tables), selected_labels, assign_method_styles(labels), bands, caption
    )


def _validate_methods(methods: Any, allowed: list[str]) -> list[str]:
    if methods is None:
        return allowed
    is_collection = isinstance(methods, Iterable) and not isinstance(methods, str)
    names = list(methods) if is_collection else [methods]
    if not names or not all(isinstance(name, str) and name in allowed for name in names):
        raise ValueError(f"methods must be one or more of {', '.join(allowed)}; got {methods!r}")
    return list(dict.fromkeys(names))


def create_figure(
    chart: Chart, entries: list[LegendEntry], width: float, height: float
) -> tuple[Figure, dict[str, Any]]:
    """Return a figure with a legend and a caption, and the gridspec margins between them."""
    entries = [*entries, ("nominal level", REFERENCE_LINE_STYLE)]
    labels = [label for label, _ in entries]
    handles: list[Any] = [Line2D([], [], **style) for _, style in entries]
    summary = chart.results.summary
    if ((summary["method"] == ENVELOPE) & (summary["c"] != 0)).any():
        labels.append("above the envelope")
        handles.append(Patch(**UNATTAINABLE_REGION_STYLE))
    column_count = _count_legend_columns(labels, width)
    legend_height = 0.45 + 0.2 * math.ceil(len(labels) / column_count)
    lines = _wrap_caption(chart, width) if chart.has_caption else []
    caption_height = 0.12 + _CAPTION_LINE_HEIGHT * len(lines) if lines else 0.05
    total_height = height + legend_height + caption_height
    figure = Figure(figsize=(width * get_text_scale(), total_height * get_text_scale()))
    figure.set_layout_engine("none")  # The margins are explicit.
    figure.legend(handles, labels, loc="upper center", ncols=column_count, handlelength=3)
    if lines:
        text = "\n".join(lines)
        figure.text(0.015, 0.06 / total_height, text, size=8 * get_text_scale(), color="0.25")
    return figure, {
        "top": 1 - legend_height / total_height,
        "bottom": (0.45 + caption_height) / total_height,
    }


def _count_legend_columns(labels: list[str], width: float) -> int:
    """Return the largest number of columns whose estimated total width is at most `width`."""
    for count in range(len(labels), 1, -1):
        # Matplotlib fills the columns in turn, with the longer columns first.
        columns = np.array_split([len(label) for label in labels], count)
        if sum(0.75 + 0.07 * column.max() for column in columns) <= width:
            return math.ceil(len(labels) / len(columns[0]))
    return 1


def _wrap_caption(chart: Chart, width: float) -> list[str]:
    first_sentence, _, notes = format_caption(chart.results).partition(". ")
    intervals = ", with 95% Wilson intervals" if chart.has_bands else ""
    paragraphs = (f"{first_sentence.removesuffix('.')}{intervals}.", notes)
    line_length = int(width / _CAPTION_CHARACTER_WIDTH)
    return [line for text in paragraphs for line in textwrap.wrap(text, line_length)]
