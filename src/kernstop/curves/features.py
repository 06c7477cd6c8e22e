"""The kernel features of a curve, on a scale of x that spreads the observations evenly."""

import numpy as np
lazy from scipy.interpolate import PchipInterpolator

from kernstop.curves.terms import PredictionGrid
from kernstop.inference.arrays import Array
from kernstop.inference.kernel.axis import Axis
from kernstop.inference.kernel.kernels import Sobolev
from kernstop.inference.linalg.block_matrix import stack_features
from kernstop.inference.linalg.factors import Features
from kernstop.inference.null.adjustment import build_indicators

_KERNEL_RANK = 43
_MAX_BINS = 1024
# Ranks get a weight that rises from 0 to _MAX_RANK_WEIGHT as the smallest gap between quartiles
# falls from _MIN_QUARTILE_GAP of the range, which is about its value in a normal sample, to 0.
_MIN_QUARTILE_GAP = 0.1
_MAX_RANK_WEIGHT = 2 / 3
# Keeps the growth rate of the shifted logarithm finite.
_MIN_MEDIAN = 1e-100
# The last features of each block are logarithms with a pole just outside each end of the data.
SINGULAR_FEATURE_COUNT = 2
# The pole is offset by _POLE_OFFSET times the mean of the _POLE_GAP_COUNT outermost gaps between
# distinct values. Tuned on log x.
_POLE_OFFSET = 0.1
_POLE_GAP_COUNT = 5
# Keeps the singular features out of the fit, as their eigenvalues are below rounding error.
_SINGULAR_SCALE = 1e-10


def build_features(x: Array, by: Array | None, grid: PredictionGrid) -> tuple[Features, Array]:
    """Return the features at the observations and on the grid, with one block per group.

    They are the Sobolev features of the warped x; x itself, so that a line has no bias; and the
    singular features, which only the band uses.
    """
    scaled = (np.append(x, grid.points) - x.min()) / (np.ptp(x) or 1)
    warped = warp_points(scaled.clip(0, 1), len(x))
    bin_points, bin_index = Axis(warped[: len(x)], "none").compute_points(_MAX_BINS)
    explicit = np.vstack([scaled - 0.5, _build_singular_features(warped, len(x))])
    bin_means = explicit[:, : len(x)]
    if bin_index is not None:
        counts = np.bincount(bin_index, minlength=len(bin_points))
        bin_means = np.array([np.bincount(bin_index, row, len(bin_points)) for row in bin_means])
        bin_means /= counts.clip(1)
    factor = np.column_stack(
        [
            Sobolev().factor(np.append(bin_points, warped[len(x) :]), _KERNEL_RANK),
            np.hstack([bin_means, explicit[:, len(x) :]]).T,
        ]
    )
    features = Features(factor[: len(bin_points)], bin_index)
    grid_features = factor[len(bin_points) :]
    if by is None:
        return features, grid_features
    indicators = build_indicators(by)
    grid_blocks = [grid_features * (grid.group_codes == k)[:, None] for k in range(len(indicators))]
    return stack_features([features.scale_rows(row) for row in indicators]), np.hstack(grid_blocks)


def _build_singular_features(points: Array, n: int) -> Array:
    """Return the logarithm of the distance to each pole, for `points` in [0, 1].

    The first `n` points are observed. The result has shape (2, len(points)).
    """
    distinct = np.unique(points[:n])
    gap_count = min(_POLE_GAP_COUNT, len(distinct) - 1)
    spans = np.array([[distinct[gap_count]], [1 - distinct[-1 - gap_count]]])
    distances = np.array([points, 1 - points]) + _POLE_OFFSET * spans / max(gap_count, 1)
    return _SINGULAR_SCALE * np.log(distances)


def warp_points(points: Array, n: int) -> Array:
    """Map `points` in [0, 1], of which the first `n` are observed, monotonically onto [0, 1].

    A shifted logarithm removes the skewness. If the tails still take most of the range, a monotone
    spline through the quartiles compresses them. The rank transform would make the curves rough.
    """
    quartiles = np.unique(np.sort(points[:n])[np.linspace(0, n - 1, 5).round().astype(int)])
    if len(quartiles) == 1:
        return np.full(len(points), 0.5)
    median = float(np.median(quartiles))
    knots = np.unique(_remove_skewness(quartiles, median))
    rank_weight = _MAX_RANK_WEIGHT * max(0, 1 - np.diff(knots).min() / _MIN_QUARTILE_GAP)
    levels = (1 - rank_weight) * knots + rank_weight * np.linspace(0, 1, len(knots))
    return PchipInterpolator(knots, levels)(_remove_skewness(points, median)).clip(0, 1)


def _remove_skewness(points: Array, median: float) -> Array:
    """Apply the shifted logarithm that maps 0, `median` and 1 to 0, ½ and 1."""
    if median > 0.5:
        return 1 - _remove_skewness(1 - points, 1 - median)
    growth = (1 / max(median, _MIN_MEDIAN) - 1) ** 2 - 1
    return np.log1p(growth * points) / np.log1p(growth) if growth > 0 else points
