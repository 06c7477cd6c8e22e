"""Writes a study's tables, figure, provenance and report into a directory."""

import functools
import io
import json
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.figure import Figure

from kernstop.report.page import format_config, render_page
from kernstop.report.study_plots import plot_study
from kernstop.report.style import merge_glyph_warnings, save_figure, use_project_style
from kernstop.study.results.csv_text import escape_formula
from kernstop.study.results.description import describe_study
from kernstop.study.storage.outputs import TABLE_NAMES

if TYPE_CHECKING:
    from kernstop.study.results.study_results import StudyResults


@functools.cache
def warm_up_matplotlib() -> None:
    """Load the fonts and the PNG and PDF backends ahead of the first figure."""
    with use_project_style():
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0, "n")
        for file_format in ("png", "pdf"):
            figure.savefig(io.BytesIO(), format=file_format)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    text_columns = frame.select_dtypes(["str", object])
    frame = frame.assign(**{name: frame[name].map(escape_formula) for name in text_columns})
    frame.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


@merge_glyph_warnings()
def write_figure(results: StudyResults, directory: Path, x: str | None = None) -> None:
    """Write figure.png and figure.pdf, with the key `x` on the horizontal axis."""
    with use_project_style():
        figure = plot_study(results, x)
    save_figure(figure, directory / "figure.png")
    save_figure(figure, directory / "figure.pdf")


@merge_glyph_warnings()
def write_files(results: StudyResults, directory: Path) -> None:
    """Write every output file except replications.csv, which the caller streams or copies."""
    for name in TABLE_NAMES:
        write_csv(getattr(results, name), directory / f"{name}.csv")
    write_figure(results, directory)
    provenance = {"command": results.command, "environment": results.environment}
    contents = {
        "table.md": results.to_markdown(),
        "table.tex": results.to_latex(),
        "config.yaml": format_config(results.config),
        "provenance.json": json.dumps(provenance, indent=2) + "\n",
        "report.html": render_page(
            results, (directory / "figure.png").read_bytes(), describe_study(results)
        ),
    }
    for name, text in contents.items():
        (directory / name).write_text(text, encoding="utf-8")
