"""The matplotlib style that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# Okabe and Ito's palette. Markers and dashes also distinguish the series in greyscale.
_COLOURS = ("#0072B2", "#E69F00", "#000000", "#009E73", "#D55E00", "#CC79A7", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
_LINE_STYLES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))

REFERENCE_LINE_STYLE: dict[str, Any] = {
    "color": "0.4",
    "linewidth": 0.8,
    "linestyle": (0, (2, 2)),
    "zorder": 1,
}

# Fonts for the scripts that DejaVu Sans lacks, as Linux, macOS and Windows name them.
_FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Hiragino Sans GB", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)
_INSTALLED_FONTS = frozenset(fontManager.get_font_names())
_MISSING_GLYPH_PREFIXES = ("Glyph ", "Matplotlib currently does not support")
_MISSING_GLYPH_MESSAGE = (
    "the figure's fonts lack some characters of its labels, which are drawn as boxes. For Chinese, "
    "Japanese or Korean, install Noto Sans CJK and delete Matplotlib's font cache"
)

_RC_PARAMS: Any = {
    "font.family": ["sans-serif", *(name for name in _FALLBACK_FONTS if name in _INSTALLED_FONTS)],
    "font.size": 9,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    # A fixed title position skips automatic placement, which takes a third of the drawing time.
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 160,
}
# Dollar signs in users' labels are literal unless `math_labels` is set.
_PLAIN_TEXT: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
}


@contextmanager
def use_project_style() -> Iterator[None]:
    """Apply the project's rcParams."""
    with mpl.rc_context(_RC_PARAMS | _PLAIN_TEXT):
        yield


@contextmanager
def use_caller_style() -> Iterator[None]:
    """Apply only those of the project's rcParams that the caller has left at their defaults."""
    parameters: Any = {
        k: v for k, v in _RC_PARAMS.items() if mpl.rcParams[k] == mpl.rcParamsDefault[k]
    }
    if "font.size" not in parameters:
        parameters.pop("axes.titlesize", None)  # The default title size scales with font.size.
    with mpl.rc_context(parameters | _PLAIN_TEXT):
        yield


def get_text_scale() -> float:
    """Return the ratio of the current font size to the project's, which the layouts assume."""
    return mpl.rcParams["font.size"] / _RC_PARAMS["font.size"]


def get_caller_colours() -> list[Any]:
    """Return the colour cycle in rcParams, or [] if it is the project's or Matplotlib's default."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    is_default = cycle in (_RC_PARAMS["axes.prop_cycle"], mpl.rcParamsDefault["axes.prop_cycle"])
    return [] if is_default else cycle.by_key().get("color", [])


def get_series_style(index: int, **changes: Any) -> dict[str, Any]:
    """Return the colour, marker and line style of series `index`, updated by `changes`."""
    colours = mpl.rcParams["axes.prop_cycle"].by_key().get("color", _COLOURS)
    return {
        "color": colours[index % len(colours)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)],
        **changes,
    }


def set_log_ticks(axis: Axis, decades: float) -> None:
    """Set plain-text ticks on a log axis that spans `decades` powers of ten."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2 else (1,), numticks=9))
    axis.set_major_formatter(FuncFormatter(_format_log_tick))
    axis.set_minor_formatter(NullFormatter())
    axis.minorticks_off()


def _format_log_tick(value: float, _: Any) -> str:
    if 1e-3 <= value < 1e4:
        return f"{value:g}"
    digit, exponent = f"{value:.0e}".split("e")
    superscript = str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"10{superscript}" if digit == "1" else f"{digit}·10{superscript}"


@contextmanager
def merge_glyph_warnings() -> Iterator[None]:
    """Replace Matplotlib's warnings about missing glyphs, one per character, by a single one."""
    with warnings.catch_warnings(record=True, action="always") as records:
        yield
    prefixes = (*_MISSING_GLYPH_PREFIXES, _MISSING_GLYPH_MESSAGE)
    others = [record for record in records if not str(record.message).startswith(prefixes)]
    for record in others:
        warnings.warn_explicit(record.message, record.category, record.filename, record.lineno)
    if len(others) < len(records):
        warnings.warn(_MISSING_GLYPH_MESSAGE, stacklevel=3)


def save_figure(figure: Figure, path: Path) -> None:
    """Write the figure without a creation date, so that the file is reproducible."""
    with use_project_style(), merge_glyph_warnings():
        figure.savefig(path, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)
