"""Regression splines, evaluated at every observation or on bins of observations."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, repeat
from math import factorial
from operator import mul
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.interpolate import BSpline

from kernstop.inference.arrays import Array
from kernstop.inference.kernel.axis import find_bin_indices
from kernstop.inference.linalg.least_squares import orthonormalise
from kernstop.inference.null.fractional_polynomials import FractionalPolynomials

# A log or a reciprocal has unbounded curvature at one end. So each extra tail knot divides the
# number of rows beyond it by this ratio, down to a minimum. Tuned on confounding by log z.
_TAIL_KNOT_RATIO = 5
_MIN_TAIL_ROWS = 5
# Bin edges are the union of: quantiles within each knot interval; an equally spaced grid, which
# splits gaps in the data; and the most extreme values, which may be far apart.
_BINS_PER_INTERVAL = 5
_GRID_BINS = 16
_TAIL_BINS = 24


class Bins(NamedTuple):
    """A partition of one variable into non-empty bins, in increasing order."""

    bin_index: Array  # (n,)
    counts: Array  # (n_bins,)
    means: Array  # (n_bins,)


class BinnedSpline(NamedTuple):
    """An exact spline basis, stored as a Taylor expansion about the mean of each bin."""

    bin_index: Array  # (n,)
    taylor: Array  # (degree + 1, n_bins, n_columns)
    offsets: Array  # (n,): each value minus the mean of its bin

    def combine(self, coefficients: Array) -> Array:
        """Return basis @ `coefficients`, of shape (n,), by Horner's method."""
        *lower_orders, highest_order = self.taylor @ coefficients
        curve = highest_order.take(self.bin_index)
        for bin_coefficients in reversed(lower_orders):
            curve *= self.offsets
            curve += bin_coefficients.take(self.bin_index)
        return curve

    def project(self, values: Array) -> Array:
        """Return basisᵀ @ `values`, of shape (n_columns,)."""
        moments = accumulate(repeat(self.offsets, len(self.taylor) - 1), mul, initial=values)
        sums = [np.bincount(self.bin_index, moment) for moment in moments]
        return np.tensordot(sums, self.taylor)


@dataclass(frozen=True, eq=False)
class Spline:
    """Cubic B-splines with knots at quantiles. They span the constant and `df` more dimensions."""

    values: Array  # of order 1, if they are to be binned
    base_df: int  # from knots at equally spaced quantiles
    max_df: int  # including the extra knots in the tails

    @cached_property
    def _distinct_and_ranks(self) -> tuple[Array, Array]:
        """The distinct values, and their mid-ranks from 0.

        A tie counts for at most one knot interval, so that knots do not coincide.
        """
        sorted_values = np.sort(self.values)
        n = len(sorted_values)
        starts = np.flatnonzero(np.append(True, sorted_values[1:] > sorted_values[:-1]))
        if len(starts) == n or len(starts) <= self.base_df + 1:
            return sorted_values[starts], np.arange(len(starts), dtype=float)
        counts = np.minimum(np.diff(starts, append=n), n / self.base_df)
        return sorted_values[starts], counts.cumsum() - (counts + counts[0]) / 2

    @cached_property
    def _degree(self) -> int:
        return min(3, self.base_df, len(self._distinct_and_ranks[0]) - 1)

    @property
    def df(self) -> int:
        return self._degree + len(self._knot_ranks) - 2

    @cached_property
    def _knot_ranks(self) -> Array:
        _, ranks = self._distinct_and_ranks
        interval_count = min(self.base_df, len(ranks) - 1) - self._degree + 1
        tail_ranks: list[float] = []
        tail_rows = ranks[-1] / interval_count / _TAIL_KNOT_RATIO
        while tail_rows >= _MIN_TAIL_ROWS and self.base_df + len(tail_ranks) + 2 <= self.max_df:
            tail_ranks += [tail_rows, ranks[-1] - tail_rows]
            tail_rows /= _TAIL_KNOT_RATIO
        base_ranks = np.arange(interval_count + 1) * ranks[-1] / interval_count
        return np.sort(np.append(base_ranks, tail_ranks))

    def _compute_quantiles(self, ranks: Array) -> Array:
        distinct_values, distinct_ranks = self._distinct_and_ranks
        return np.interp(ranks, distinct_ranks, distinct_values)

    @cached_property
    def _bspline(self) -> Any:
        padded_indices = np.arange(-self._degree, len(self._knot_ranks) + self._degree)
        knots = self._compute_quantiles(self._knot_ranks).take(padded_indices, mode="clip")
        return BSpline.construct_fast(knots, np.eye(self.df + 1), self._degree)

    def build_columns(self) -> Array:
        """Return the basis at `values`, of shape (df + 1, n), or no rows if df is 0."""
        return self._bspline(self.values).T if self.df > 0 else np.empty((0, len(self.values)))

    @cached_property
    def bins(self) -> Bins:
        """Every knot is a bin edge, so the spline is a polynomial within each bin."""
        distinct_values, _ = self._distinct_and_ranks
        fractions = np.arange(_BINS_PER_INTERVAL) / _BINS_PER_INTERVAL
        ranks = self._knot_ranks[:-1, None] + np.diff(self._knot_ranks)[:, None] * fractions
        tails = distinct_values[: _TAIL_BINS + 1], distinct_values[-_TAIL_BINS:]
        grid = np.linspace(distinct_values[0], distinct_values[-1], _GRID_BINS + 1)
        edges = np.unique(np.concatenate([self._compute_quantiles(ranks).ravel(), *tails, grid]))
        bin_index = find_bin_indices(edges[1:], self.values)
        counts = np.bincount(bin_index)
        if not counts.all():
            bin_index = (np.cumsum(counts > 0) - 1).take(bin_index)
            counts = counts[counts > 0]
        return Bins(bin_index, counts, np.bincount(bin_index, self.values) / counts)

    def find_quantile_bins(self, max_count: int) -> Array:
        """Return each row's index in up to `max_count` bins with equally many distinct values."""
        distinct_values, _ = self._distinct_and_ranks
        ranks = np.linspace(0, len(distinct_values), max_count + 1).round().astype(int)
        return find_bin_indices(distinct_values[np.unique(ranks)[1:-1]], self.values)

    @cached_property
    def bin_basis(self) -> Array:
        """Orthonormal rows that span the spline at the bin means, weighted by the bin counts."""
        return orthonormalise(self._bspline(self.bins.means).T * np.sqrt(self.bins.counts))

    @cached_property
    def fractional_polynomials(self) -> FractionalPolynomials:
        return FractionalPolynomials(self._distinct_and_ranks[0])

    @cached_property
    def binned(self) -> BinnedSpline:
        bin_index, _, means = self.bins
        taylor = [self._bspline(means, k) / factorial(k) for k in range(self._degree + 1)]
        return BinnedSpline(bin_index, np.array(taylor), self.values - means.take(bin_index))


def build_spline_basis(values: Array, df: int) -> Array:
    """Return a B-spline basis in `values` without tail knots, with at most `df` + 1 rows."""
    return Spline(values, df, df).build_columns()
