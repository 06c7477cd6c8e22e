"""A table of text, written as plain text, or as Markdown with users' labels escaped."""

import sys
from typing import NamedTuple

from tabulate import tabulate

from kernstop.report.markup import escape_markdown


class TextTable(NamedTuple):
    """A table of strings. The first `label_count` columns are left-aligned, the rest right."""

    header: list[str]
    rows: list[list[str]]
    label_count: int


def make_printable(text: str) -> str:
    """Return `text` with backslash escapes for the characters that stdout cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def format_text(table: TextTable) -> str:
    """Return `table` as aligned plain text."""
    return tabulate_text(table, "plain")


def format_markdown(table: TextTable, caption: str = "") -> str:
    """Return `table` as a Markdown pipe table, with markup characters in its cells escaped."""
    header, *rows = ([escape_markdown(cell) for cell in row] for row in (table.header, *table.rows))
    text = tabulate_text(TextTable(header, rows, table.label_count), "pipe")
    return f"{text}\n\n{caption}\n" if caption else f"{text}\n"


def tabulate_text(table: TextTable, style: str) -> str:
    """Return `table` in tabulate's `style`, "plain" or "pipe", without escaping its cells."""
    rows = [[" ".join(cell.split()) for cell in row] for row in (table.header, *table.rows)]
    alignment = ["left" if i < table.label_count else "right" for i in range(len(table.header))]
    headers = "firstrow" if style == "pipe" else ()
    return tabulate(rows, headers, tablefmt=style, colalign=alignment, disable_numparse=True)
