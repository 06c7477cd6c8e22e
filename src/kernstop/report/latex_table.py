"""Lays out a `MethodTable` as LaTeX floats that need only booktabs.

Without graphicx and longtable, LaTeX can neither scale nor break a table. Methods that exceed the
text width therefore continue in another panel, and rows that exceed the page in another float.
Widths are estimates in units of one digit, and heights are in lines, both at footnote size.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

from kernstop.report.markup import convert_to_latex, escape_dollars, split_markup
from kernstop.report.method_table import Cell, MethodRow, MethodTable

# The smallest text block of the article class at 10, 11 and 12 pt is 77 digits by 45 lines.
_PAGE_WIDTH = 77
_PAGE_HEIGHT = 43
_COLUMN_GAP = 1.8  # twice \tabcolsep
_MARK_WIDTH = 0.9
_RULES_HEIGHT = 2.5  # the three rules of a panel, and the space below it
_GROUP_GAP = 0.5  # \addlinespace
_CAPTION_SCALE = 1.25  # normal size relative to footnote size
_MAX_HEADER_LINES = 3
_MAX_WORD_WIDTH = 30
_FLOATS_PER_FLUSH = 16  # LaTeX holds 18 unplaced floats, or 52 since 2015
_CHARACTER_WIDTHS = (
    dict.fromkeys(" .,:;!'|[]fijl", 0.6)
    | dict.fromkeys("()rstI-", 0.8)
    | dict.fromkeys("0123456789acegoz", 1.0)
    | dict.fromkeys("bdhknpquvxy", 1.12)
    | dict.fromkeys("mMW—", 2.0)
)
_DEFAULT_CHARACTER_WIDTH = 1.56
_CODE_POINT_WIDTH = 8.5  # the extra width of a character that pdflatex prints as [U+XXXX]


class _Column(NamedTuple):
    position: int  # in `MethodRow.cells`
    label: str
    label_line_count: int
    label_width: float
    padding: float  # after each cell, for marks that do not fit in the gap between columns
    width: float


class _Line(NamedTuple):
    """The LaTeX source of one table row, with any scenario heading above it."""

    source: str
    height: float


def format_method_latex(table: MethodTable, label: str) -> str:
    """Return `table` as one or more floats. The first has the caption and the `label`."""
    if not isinstance(label, str) or not re.fullmatch(r"[A-Za-z0-9:._/+-]+", label):
        raise ValueError(f"label must consist of ASCII letters, digits and :._/+-; got {label!r}")
    lines = [r"% Needs \usepackage{booktabs}."]
    for index, body in enumerate(_paginate(table)):
        if index and index % _FLOATS_PER_FLUSH == 0:
            lines.append(r"\clearpage")
        heading = (
            rf"{{\normalsize\tablename~\ref{{{label}}} (continued)\par}}"
            if index
            else rf"\caption{{{convert_to_latex(table.caption)}}}" + "\n" + rf"\label{{{label}}}"
        )
        lines += [r"\begin{table}[tp]", r"\centering", heading]
        lines += [r"\footnotesize\setlength{\tabcolsep}{4pt}", *body, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _paginate(table: MethodTable) -> Iterator[list[str]]:
    """Yield the source lines of each float's panels and notes."""
    panels, has_scenario_column = _arrange_panels(table)
    notes_height = sum(map(_count_lines, table.notes))
    caption_height = _CAPTION_SCALE * _count_lines(f"Table 00: {table.caption}", _CAPTION_SCALE)
    header_height = sum(
        _RULES_HEIGHT + max(column.label_line_count for column in panel) for panel in panels
    )

    def list_scenario_notes(rows: list[MethodRow]) -> list[str]:
        labels = dict.fromkeys(row.scenario for row in rows)
        notes = table.scenario_notes
        return [f"{label}: {notes[label]}" for label in labels if label in notes]

    def measure_rows(rows: list[MethodRow]) -> float:
        lines = (_format_rows(rows, panel, has_scenario_column) for panel in panels)
        height = sum(line.height for panel_lines in lines for line in panel_lines)
        return height + sum(map(_count_lines, list_scenario_notes(rows)))

    start = 0
    while start < len(table.rows):
        available = _PAGE_HEIGHT - header_height - notes_height - (2 if start else caption_height)
        rows = table.rows[start : start + _PAGE_HEIGHT]
        while len(rows) > 1 and measure_rows(rows) > available:
            rows.pop()
        # Break between scenarios, or else between sample sizes, if the float has such a boundary.
        for next_row in table.rows[start + len(rows) :][:1]:
            rows = (
                [row for row in rows if row.scenario != next_row.scenario]
                or [row for row in rows if row.n != next_row.n]
                or rows
            )
        start += len(rows)
        body = [
            line for panel in panels for line in _format_panel(rows, panel, has_scenario_column)
        ]
        notes = [convert_to_latex(note) for note in (*table.notes, *list_scenario_notes(rows))]
        if notes:
            body += [r"\par\smallskip\raggedright", *(rf"{note}\par" for note in notes)]
        yield body


def _arrange_panels(table: MethodTable) -> tuple[list[tuple[_Column, ...]], bool]:
    """Return the columns of each panel, and whether scenarios fit as a column, not as headings."""
    columns = [_build_column(table, position) for position in range(len(table.method_labels))]
    scenario_width, *key_widths = (
        max(_measure_width(row[index]) for row in table.rows)  # type: ignore[arg-type]
        for index in range(3)
    )
    available = _PAGE_WIDTH - sum(key_widths) - _COLUMN_GAP
    for panel_count in range(1, len(columns) + 1):
        panels = list(batched(columns, math.ceil(len(columns) / panel_count), strict=False))
        width = max(sum(column.width for column in panel) for panel in panels)
        if width <= available:
            break
    if not scenario_width:
        return panels, False
    scenario_width = max(scenario_width, _measure_width("Scenario"))
    return panels, width + scenario_width + _COLUMN_GAP <= available


def _build_column(table: MethodTable, position: int) -> _Column:
    cells = [row.cells[position] for row in table.rows]
    padding = _MARK_WIDTH * max(len(cell.marks[1:]) for cell in cells)
    width = max(_measure_width(cell.text) for cell in cells) + padding
    label = table.method_labels[position]
    limit = width
    while len(lines := _wrap_markup(label, limit)) > _MAX_HEADER_LINES and limit < _MAX_WORD_WIDTH:
        limit += 1
    label_width = max(map(_measure_width, lines))
    width = max(width, label_width) + _COLUMN_GAP
    return _Column(position, label, len(lines), label_width, padding, width)


def _format_header(column: _Column) -> str:
    text = convert_to_latex(column.label)
    if column.label_line_count == 1:
        return text
    text = re.sub(r"\\_|\\textendash\{\}", r"\g<0>\\allowbreak{}", text)
    width = max(column.label_width, column.width - _COLUMN_GAP) / 2
    return rf"\parbox[b]{{{width:.1f}em}}{{\centering\strut\hspace{{0pt}}{text}}}"


def _format_panel(
    rows: list[MethodRow], columns: tuple[_Column, ...], has_scenario_column: bool
) -> list[str]:
    header = ["Scenario"] * has_scenario_column + ["$n$", "$c$"]
    header += map(_format_header, columns)
    alignment = "l" * has_scenario_column + "rr" + "c" * len(columns)
    return [
        r"\par\medskip",
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
        r"\midrule",
        *(line.source for line in _format_rows(rows, columns, has_scenario_column)),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _format_rows(
    rows: list[MethodRow], columns: tuple[_Column, ...], has_scenario_column: bool
) -> Iterator[_Line]:
    """Yield the body of a panel, in which a repeated scenario or n is blank."""
    has_groups = len({row[:2] for row in rows}) < len(rows)
    for previous, row in zip([None, *rows], rows, strict=False):
        is_new_scenario = previous is None or row.scenario != previous.scenario
        is_new_size = previous is None or row[:2] != previous[:2]
        has_heading = is_new_scenario and row.scenario and not has_scenario_column
        if previous and (has_heading or (has_groups and is_new_size)):
            yield _Line(r"\addlinespace", _GROUP_GAP)
        if has_heading:
            width = max(sum(column.width for column in columns), _PAGE_WIDTH / 2)
            for line in _wrap_markup(row.scenario, width):
                text = rf"\textit{{{convert_to_latex(line)}}}"
                yield _Line(rf"\multicolumn{{{len(columns) + 2}}}{{@{{}}l@{{}}}}{{{text}}} \\", 1)
        cells = [row.n if is_new_size else "", f"${row.c}$" if row.c[0] == "-" else row.c]
        if has_scenario_column:
            cells.insert(0, convert_to_latex(row.scenario) if is_new_scenario else "")
        cells += [_format_cell(row.cells[column.position], column) for column in columns]
        yield _Line(" & ".join(cells) + r" \\", 1)


def _format_cell(cell: Cell, column: _Column) -> str:
    """Return `cell` with equal space for marks throughout its column, so that digits align."""
    if not (cell.marks or column.padding):
        return cell.text
    marks = convert_to_latex(f"$^{{{cell.marks}}}$") if cell.marks else ""
    return rf"{cell.text}\makebox[{column.padding / 2:g}em][l]{{{marks}}}"


@lru_cache(maxsize=1024)
def _measure_width(markup: str) -> float:
    width = 0.0
    for source, is_math in split_markup(markup):
        # Count a command as one symbol, and each relation or operator with the space around it.
        text = re.sub(r"\\[A-Za-z]+", "X", source) if is_math else source
        text = re.sub(r"[=<>+-]", "XX", re.sub(r"[{}^_ ]", "", text)) if is_math else text
        width += _CODE_POINT_WIDTH * convert_to_latex(escape_dollars(text)).count("[U+")
        width += sum(_CHARACTER_WIDTHS.get(each, _DEFAULT_CHARACTER_WIDTH) for each in text)
    return width


def _count_lines(markup: str, scale: float = 1) -> int:
    return math.ceil(scale * _measure_width(markup) / (0.95 * _PAGE_WIDTH))


def _wrap_markup(markup: str, width: float) -> list[str]:
    """Break `markup` into lines at spaces, hyphens and underscores outside its formulas."""
    lines = [""]
    can_break = False
    for source, is_math in split_markup(markup):
        words = re.findall(rf"[^ _–-]{{1,{_MAX_WORD_WIDTH}}}[ _–-]*|[ _–-]+", source)
        for word in [f"${source}$"] if is_math else map(escape_dollars, words):
            is_overlong = _measure_width(lines[-1]) > _MAX_WORD_WIDTH
            if (can_break or is_overlong) and _measure_width(lines[-1] + word) > width:
                lines.append("")
            lines[-1] += word
            can_break = word[-1] in " _–-"
    return [line.strip() for line in lines]
