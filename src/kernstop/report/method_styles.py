"""The colour, marker and line style of each method, which depend on its name."""

import zlib
from collections.abc import Iterable
from typing import Any

from kernstop.report.style import get_caller_colours

type Style = dict[str, Any]  # keyword arguments of `Line2D`

ENVELOPE = "envelope"
UNATTAINABLE_REGION_STYLE: Style = {"color": "0.87", "linewidth": 0, "zorder": 0.5}

_LONG_DASHES = (0, (7, 2))
_DASH_DOT_DOT = (0, (5, 1, 1, 1, 1, 1))
_OPEN: Style = {"markerfacecolor": "white"}


def _build_style(colour: str, marker: Any, linestyle: Any, **changes: Any) -> Style:
    return {"color": colour, "marker": marker, "linestyle": linestyle, **changes}


# No two methods share a marker, so that greyscale loses no information. The classical
# competitors have open markers.
_BUILTIN_STYLES: dict[str, Style] = {
    "es_same_step": _build_style("#0072B2", "o", "-"),
    "es": _build_style("#E69F00", "s", "--"),
    "oracle_es": _build_style("#000000", "^", "-."),
    "cv_ridge": _build_style("#009E73", "D", ":"),
    "adaptive": _build_style("#D55E00", "v", "-"),
    "theory_es": _build_style("#004488", "P", _LONG_DASHES),
    "estimation_es": _build_style("#AA4499", "X", "-."),
    "fixed_es": _build_style("#666666", "d", _DASH_DOT_DOT),
    "holdout": _build_style("#CC6677", "<", "--"),
    "discrepancy": _build_style("#225555", ">", ":"),
    "f_test": _build_style("#332288", "o", _LONG_DASHES, **_OPEN),
    "zheng": _build_style("#56B4E9", "s", "-.", **_OPEN),
    "hardle_mammen": _build_style("#117733", "^", _DASH_DOT_DOT, **_OPEN),
    "stute": _build_style("#CC79A7", "D", "--", **_OPEN),
    "order_selection": _build_style("#999933", "v", ":", **_OPEN),
    "glrt": _build_style("#882255", "<", "-.", **_OPEN),
    "rlrt": _build_style("#44AA99", ">", "-", **_OPEN),
    # The fixed stops of the paper's Figure 3.
    "gamma_2_3": _build_style("#6699CC", "h", "-"),
    "gamma_1": _build_style("#994455", "d", "--", **_OPEN),
    "gamma_4_3": _build_style("#997700", (4, 1, 0), "-.", markersize=6),
    ENVELOPE: _build_style("#8C8C8C", "", "-", linewidth=2.2, zorder=1.5),
}

# For all other methods. No built-in method has any of these colours or markers.
_USER_COLOURS = (
    *("#E6194B", "#7F3FFF", "#8B4513", "#F032E6", "#3CB400"),
    *("#0033FF", "#2F4858", "#00B8C8", "#5A6B00", "#C9B400"),
)
_USER_MARKERS: tuple[Style, ...] = (
    *({"marker": marker, "markersize": 6} for marker in "*x+12"),
    *({"marker": marker, "markersize": 6, **_OPEN} for marker in "*pPX"),
    {"marker": "p", "markersize": 5.5},
)
_USER_LINE_STYLES = ("-", "--", "-.", _LONG_DASHES, _DASH_DOT_DOT)


def assign_method_styles(names: Iterable[str]) -> dict[str, Style]:
    """Return a distinct style for each method in `names`, whatever their order.

    A built-in name has a fixed style. A checksum of any other name selects one of ten styles; if
    two names select the same, the later in alphabetical order gets the next unused one. A colour
    cycle that the caller has set in rcParams replaces the colours.
    """
    names = set(names)
    styles = {name: dict(style) for name, style in _BUILTIN_STYLES.items() if name in names}
    styles |= _assign_user_styles(sorted(names - styles.keys()))
    if colours := get_caller_colours():
        for index, name in enumerate(name for name in styles if name != ENVELOPE):
            styles[name]["color"] = colours[index % len(colours)]
    return styles


def get_method_style(name: str, **changes: Any) -> Style:
    """Return the style of the method `name`, updated by `changes`."""
    return (_BUILTIN_STYLES.get(name) or _assign_user_styles([name])[name]) | changes


def _assign_user_styles(names: list[str]) -> dict[str, Style]:
    count = len(_USER_COLOURS)
    preferred = {name: zlib.crc32(name.encode()) % count for name in names}
    # Assign the first name at each index first, so that a collision displaces only one method.
    first_names = {preferred[name]: name for name in reversed(names)}.values()
    use_counts = [0] * count
    styles = {}
    for name in sorted(names, key=lambda name: name not in first_names):
        candidates = ((preferred[name] + step) % count for step in range(count))
        index = min(candidates, key=use_counts.__getitem__)
        shifted = index + use_counts[index]  # A reused colour gets another marker and line style.
        use_counts[index] += 1
        styles[name] = {
            "color": _USER_COLOURS[index],
            "linestyle": _USER_LINE_STYLES[shifted % len(_USER_LINE_STYLES)],
            **_USER_MARKERS[shifted % count],
        }
    return styles
